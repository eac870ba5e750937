"""A caller who makes one call the moment that another returns, while the queue has yet to act on the first."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....model import Call
from .scenario import NEW, NEWEST, WORK_WAITS, Scenario, add, each, reset, tune


def back_to_back(delay: float) -> Iterator[Scenario]:
    """A script, and the calls to which its last one is chained in turn."""
    work_or_halt = each(*WORK_WAITS, "pause_and_wait")
    scripts: dict[str, tuple[list[Call], list[Call]]] = {
        "add": ([reset(), add()], each(*WORK_WAITS, "pause_and_wait", "stop_and_wait", "wait_and_stop", "purge")),
        "resume": ([reset(), Call("pause"), add(), Call("resume")], work_or_halt),
        "start": ([reset(auto_run=False), add(), Call("start")], work_or_halt),
        "run_now": ([reset(), add(delay=delay), Call("run_now", job=NEWEST)], each("wait")),
        "publish": ([reset(), Call("subscribe"), Call("publish", job=NEW)], each("wait")),
        "pause": ([reset(), Call("pause")], [add(), Call("resume")]),
        "stop": ([reset(), Call("stop")], [add(), Call("start")]),
        "tune": ([reset(2), add(), *tune(1)], [add()]),
    }
    for op, ((*before, first), followers) in scripts.items():
        openings = [[*before, replace(first, chained=True), follower] for follower in followers]
        yield Scenario(f"in haste after {op}", openings, needs=(op,))
