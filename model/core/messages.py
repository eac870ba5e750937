"""What the model is told: a target's description, the calls made to it, and its answers."""

from math import inf
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(ge=0)]
Outcome = Literal["ok", "error", "panic", "skip_retry", "revoke"]
Strategy = Literal["rank", "round_robin", "longest", "shortest"]

LONGEST_REAL_WAIT = 3.0
"""A real timer that is longer than this is never waited out."""
SHORTEST_REST = 0.1
"""A job that backs off for less than this is in `retry` only in passing."""
SHORTEST_UNSEEN_REST = 15.0
"""The same, where only a long silence can show that its failure has been recorded."""
_DAY = 24 * 3600


class Hello(Struct, frozen=True):
    """What a target says of itself."""

    name: str
    ops: tuple[str, ...]
    profile: str = "common"
    choices: dict[str, str | bool] = {}
    add_fields: tuple[str, ...] = ()
    reset_fields: tuple[str, ...] = ()
    panic: bool = False
    skip_retry: bool = False
    revoke: bool = False
    results: bool = False
    retry_delay: Seconds = 0
    backoffs: tuple[tuple[Seconds, Seconds], ...] = ()
    timer_resolution: Seconds = 0
    lease: Seconds | None = None
    max_recoveries: Annotated[int, Meta(ge=0)] | None = None
    priorities: Annotated[int, Meta(ge=2, le=9)] = 9
    reserves: Annotated[int, Meta(ge=0)] = 0
    lag: dict[str, Annotated[float, Meta(ge=0, le=LONGEST_REAL_WAIT)]] = {}
    undefined: dict[str, tuple[str, ...]] = {}
    parallel: bool = False
    chains: bool = False
    pipelining: bool = False

    @property
    def is_exact(self) -> bool:
        """Whether the queue can be seen to rest and its clock moved, so that nothing needs waiting out."""
        return "settle" in self.ops and "advance" in self.ops

    @property
    def recovery_time(self) -> float | None:
        """The lease. A queue that names none, but can be moved on and seen to rest, is given a day."""
        return _DAY if self.lease is None and self.is_exact else self.lease

    def back_off(self, retried: int) -> tuple[float, float]:
        """The shortest and the longest back-off of a job that has been retried so often."""
        if not self.backoffs:
            return self.retry_delay, self.retry_delay
        return self.backoffs[retried] if retried < len(self.backoffs) else (0, inf)

    @property
    def longest_back_off(self) -> float:
        return max((high for _, high in self.backoffs), default=self.retry_delay)

    def sets_real_timer(self, call: Call) -> bool:
        """Whether a call may leave the queue with something to do later, at a time that no `advance` brings on."""
        backs_off = call.max_retry and (self.longest_back_off or self.timer_resolution)
        timed = call.delay or call.retention or call.timeout or backs_off
        return bool(timed or call.op == "crash") and "advance" not in self.ops

    def features(self) -> frozenset[str]:
        """All that a transition can need: ops, fields, outcomes, and what the target's clock lets a test reach."""
        own_clock = "advance" in self.ops

        def can_outlast(seconds: float | None) -> bool:
            return seconds is not None and (own_clock or seconds <= LONGEST_REAL_WAIT)

        shortest_rest = SHORTEST_REST if {"advance", "settle", "observe"} & {*self.ops} else SHORTEST_UNSEEN_REST
        has_backlog = self.choices.get("backlog") != "none"
        flags = {
            "reserves": self.reserves,
            "timed jobs that stay in the store": not self.reserves,
            "max_recoveries": self.max_recoveries is not None,
            "a backlog": has_backlog,
            "an order": has_backlog and self.choices.get("order") != "any",
            "capacity": not has_backlog,
            "a stop": any("stop" in op.split("_") for op in self.ops),
            "panic": self.panic,
            "skip_retry": self.skip_retry,
            "revoke": self.revoke,
            "results": self.results,
            "a halt": any(not {"pause", "stop", "start"}.isdisjoint(op.split("_")) for op in self.ops),
            "a way to see a completed job": bool({"observe", "run_now", "archive", "delete"} & {*self.ops}),
            "a finish with no lag": "finish" not in self.lag,
            "timers": bool({"delay", "retention"} & {*self.add_fields}),
            "a lasting back-off": self.back_off(0)[0] - self.timer_resolution >= shortest_rest,
            "a back-off that ends": can_outlast(self.back_off(0)[1]),
            "a lease that ends": can_outlast(self.recovery_time),
        }
        return frozenset((*self.ops, *self.add_fields, *self.reset_fields, *(flag for flag in flags if flags[flag])))


class QueueSpec(Struct, frozen=True, omit_defaults=True):
    name: str
    rank: int | None = None


class Call(Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """One call, with the fields of every op. `id` tells open calls apart, and `t` is when it was made."""

    op: str
    id: int = -1
    t: float = 0
    job: str = ""
    worker: Annotated[int, Meta(ge=0)] = 0
    queue: str | None = None
    chained: bool = False
    """The next call is made the moment that this one returns."""
    # add
    delay: Seconds = 0
    absolute: bool = False
    """The library is given the end of the delay, as a time of day."""
    max_retry: Annotated[int, Meta(ge=0)] = 0
    retention: Seconds = 0
    timeout: Seconds = 0
    key: str | None = None
    priority: bool | int = 0
    # finish
    outcome: Outcome | None = None
    value: str | None = None
    # advance
    seconds: Seconds = 0
    # reset and tune
    concurrency: Annotated[int, Meta(ge=1)] | None = None
    auto_run: bool = True
    capacity: Annotated[int, Meta(ge=1)] | None = None
    queues: tuple[QueueSpec, ...] = ()
    strategy: Strategy = "rank"
    workers: Annotated[int, Meta(ge=1, le=64)] = 1

    @property
    def sets_timer(self) -> bool:
        """Whether it may leave the queue with something to do later."""
        return bool(self.delay or self.retention or self.timeout or self.max_retry) or self.op == "crash"


class Answer(Struct, frozen=True):
    """What a call returned. The fields from `status` on are those of `observe`."""

    error: str | None = None
    result: Any = None
    failure: Any = None
    status: str | None = None
    pending: int | None = None
    processing: int | None = None
    jobs: dict[str, str] | None = None
    lengths: dict[str, int] | None = None
    submitted: int | None = None
    completed: int | None = None
    successful: int | None = None
    failed: int | None = None
    context: str | None = None
