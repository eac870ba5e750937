"""A short first phase that tells the usual mistakes of an adapter from faults of its queue."""

from dataclasses import replace

from ...model import BLOCKING_OPS, RULES, STAGES, Call
from ..oracle.adapter_warnings import hello_warnings, keys_observed_in
from ..protocol.programs import nth
from .driver import Driver, RunOptions
from .link import Link

_ADD = [(Call("add", job=label),) for label in "abc"]
_FINISH = (Call("finish", job=nth(0), outcome="ok"),)


def preflight(link: Link) -> list[str]:
    """Raise `AdapterError`, saying how to fix it, if the adapter cannot be checked. Gives the keys of `observe`."""
    ops = link.hello.ops
    if missing := [op for op in ("reset", "add", "finish") if op not in ops]:
        problem = f"hello's ops must list {', '.join(missing)}: every adapter serves reset, add and finish"
        raise link.broken("\n".join([problem, *hello_warnings(link.opening[1], link.hello)]))
    first = _dirty_an_instance(link)
    keys = keys_observed_in(first.instance.lines)
    if not first.violation:
        _check_the_next_is_clean(link, first)
    return list(keys)


def _dirty_an_instance(link: Link) -> Driver:
    """This also hangs, and says why, if a call that blocks holds up the others."""
    driver = Driver(link, Call("reset", concurrency=1), RunOptions(link.choices, suspected=tuple(RULES)))
    waits = [
        (Call(op, job=nth(-1) * (op == "wait_job")),)
        for op in sorted(BLOCKING_OPS & {*link.hello.ops})
        if op not in STAGES
    ]
    for step in (*_ADD, *waits[-1:], _FINISH, (Call("pause"),)):
        driver.do(step)
    return driver


def _check_the_next_is_clean(link: Link, first: Driver) -> None:
    second = Driver(link, Call("reset", concurrency=1), first.options)
    second.do(_ADD[0])
    violation = second.end().violation
    if not violation:
        return
    again = Driver(link, Call("reset", concurrency=1), replace(first.options, suspected=()))
    again.do(_ADD[0])
    if again.end().violation:
        raise link.broken(
            "state survives reset: adding one job worked in the first instance, and in later ones it does not "
            f"({violation.rule.text}). reset must release every held handler, discard the old queue with its jobs, "
            "counts and pause, and make a new one"
        )
