"""The peer: a plain Hypothesis state machine that compares a queue with a model after each call, at default settings.

It is lent our model as its judge, so it knows every rule and makes every call that a check does. What it lacks is the
tours, the races and the reducer. `python -m benchmarks.plain_machine MODULE:CLASS` prints its shrunk failure.
"""

import pkgutil
import sys
from contextlib import closing
from itertools import count

from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from queuespec.adapters.reference import HOUR
from queuespec.conformance.kit import Adapter
from queuespec.conformance.protocol.programs import DRAIN, nth
from queuespec.conformance.runner.driver import Driver, RunOptions
from queuespec.conformance.runner.link import Link
from queuespec.model import STAGES, Call, QueueSpec

PEER = "plain Hypothesis"
NAP = 0.1
"""How long it sleeps after each call to a queue with no `settle`: long enough for a loaded CI machine."""
QUEUES = (QueueSpec("q1"), QueueSpec("q2", rank=1))

limits = st.integers(1, 3)
indexes = st.integers(0, 7)
hours = st.sampled_from((0, HOUR, 2 * HOUR))
workers = st.sampled_from((0, 0, 0, 1))


class PlainMachine(RuleBasedStateMachine):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self.link, self.labels = link, map(str, count())

    def do(self, op: str, **fields: object) -> None:
        self.driver.do((Call(op, **fields),))
        self.compare()

    def compare(self) -> None:
        violation = self.driver.violation
        assert not violation, violation.rule.id

    def teardown(self) -> None:
        if hasattr(self, "driver") and not self.driver.over:
            self.driver.do(DRAIN)
            self.driver.end()
            self.compare()

    @initialize(
        concurrency=limits,
        auto_run=st.sampled_from((True, True, True, False)),
        priority=st.booleans(),
        capacity=st.sampled_from((None, None, None, 2)),
        queues=st.sampled_from(((), QUEUES)),
        strategy=st.sampled_from(("rank", "round_robin", "longest", "shortest")),
        workers=st.sampled_from((1, 1, 1, 2)),
    )
    def reset(self, **fields: object) -> None:
        self.driver = Driver(self.link, Call("reset", **fields), RunOptions(self.link.choices))

    @rule(priority=limits, queue=st.sampled_from(("q1", "q2")), key=st.sampled_from((None, None, "k")))
    def add(self, **fields: object) -> None:
        self.do("add", job=next(self.labels), **fields)

    @rule(
        delay=hours,
        max_retry=st.sampled_from((0, 1, 1, 2, 4)),
        retention=hours,
        timeout=hours,
        key=st.sampled_from((None, "k")),
    )
    def add_with_options(self, **fields: object) -> None:
        self.do("add", job=next(self.labels), **fields)

    @precondition(lambda self: self.driver.instance.oracle.held)
    @rule(
        index=indexes, outcome=st.sampled_from(("ok", "ok", "error", "error", "error", "panic", "skip_retry", "revoke"))
    )
    def finish(self, index: int, outcome: str) -> None:
        self.do("finish", job=nth(index), outcome=outcome)

    @rule(op=st.sampled_from(("pause", "stop", *STAGES)), worker=workers)
    def halt(self, op: str, worker: int) -> None:
        self.do(op, worker=worker)

    @rule(op=st.sampled_from(("start", "resume")), worker=workers)
    def go_on(self, op: str, worker: int) -> None:
        self.do(op, worker=worker)

    @rule(concurrency=limits)
    def tune(self, concurrency: int) -> None:
        self.do("tune", concurrency=concurrency)

    @rule(op=st.sampled_from(("wait", "wait_until_idle", "wait_until_paused", "wait_until_stopped")))
    def wait(self, op: str) -> None:
        self.do(op)

    @precondition(lambda self: self.driver.instance.resolver.names)
    @rule(op=st.sampled_from(("wait_job", "cancel", "run_now", "archive", "delete")), index=indexes)
    def name_a_job(self, op: str, index: int) -> None:
        self.do(op, job=nth(index))

    @rule(seconds=st.sampled_from((HOUR, HOUR - 10)))
    def advance(self, seconds: int) -> None:
        self.do("advance", seconds=seconds)

    @rule(queue=st.sampled_from((None, "q2")))
    def purge(self, queue: str | None) -> None:
        self.do("purge", queue=queue)

    @precondition(lambda self: "publish" in self.link.hello.ops)
    @rule(op=st.sampled_from(("subscribe", "publish", "unsubscribe")), worker=workers)
    def use_the_topic(self, op: str, worker: int) -> None:
        self.do(op, job=next(self.labels)) if op == "publish" else self.do(op, worker=worker)

    @precondition(lambda self: len(self.driver.program) > 10)  # Most of these leave little more to test.
    @rule(op=st.sampled_from(("crash", "cancel_context", "close_queue", "close_topic")))
    def disturb(self, op: str) -> None:
        reset = self.driver.instance.reset
        if op != "crash" or (reset.auto_run and not reset.queues):  # Elsewhere a crash is not specified.
            self.do(op)


def plain_failure(adapter: type[Adapter], random_seed: int = 0, shrink: bool = True) -> BaseException | None:
    phases = tuple(Phase) if shrink else (Phase.generate,)
    with closing(Link(adapter)) as link:
        try:
            run_state_machine_as_test(
                seed(random_seed)(lambda: PlainMachine(link)),
                settings=settings(PlainMachine.TestCase.settings, phases=phases, report_multiple_bugs=False),
            )
        except (AssertionError, Flaky) as failure:
            return failure
    return None


if __name__ == "__main__":
    failure = plain_failure(pkgutil.resolve_name(sys.argv[1]))
    print("\n".join((f"FAIL {failure}", *failure.__notes__)) if failure else "PASS", flush=True)
