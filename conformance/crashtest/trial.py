"""What a trial is: a scenario, and the faults to inject at named points of it. A saved failure holds one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ...model.delivery import FaultKind

Side = Literal["before", "after"]
Place = Literal["worker", "enqueue", "cancel", "handler", "idle", "start"]
Variant = Literal["", "outlasts", "overlap", "long", "terminate"]

JOBS = ("alpha", "bravo", "charlie")
PROBE = "zulu"
"""The job that is added after a fault, to see whether a worker still takes jobs."""
DELAY = 1
"""Seconds, for a delayed job."""


class Scenario(Struct, frozen=True):
    name: str
    jobs: Annotated[int, Meta(ge=0, le=len(JOBS))] = 1
    failures: int | None = 0
    """How many attempts of the first job fail before one succeeds. None means that all fail."""
    delayed: bool = False
    long: bool = False
    """The first attempt runs for longer than `recovery`, while a second worker starts."""
    cancel: Literal["", "waiting", "running"] = ""
    """When the job is cancelled."""

    @property
    def commands(self) -> list[str]:
        """The optional commands that it needs."""
        return ["enqueue_delayed"] * self.delayed + ["cancel"] * bool(self.cancel)


def scenarios(retries: int) -> dict[str, Scenario]:
    every = (
        Scenario("succeeds"),
        Scenario("retried", failures=1),
        Scenario("last-retry", failures=retries),
        Scenario("exhausted", failures=None),
        Scenario("delayed", delayed=True),
        Scenario("long", long=True),
        Scenario("backlog", jobs=len(JOBS)),
        Scenario("long-backlog", jobs=len(JOBS), long=True),
        Scenario("cancelled", failures=min(1, retries), cancel="waiting"),
        Scenario("cancelled-running", failures=min(1, retries), cancel="running"),
        Scenario("cancelled-delayed", delayed=True, cancel="waiting"),
        Scenario("idle", jobs=0),
    )
    return {scenario.name: scenario for scenario in every}


class Point(Struct, frozen=True, omit_defaults=True):
    """A fault point. It is named by what happens there, because polls and heartbeats come at random times."""

    place: Place
    """The process that sends a request; or else a running handler, an idle worker or a worker about to start."""
    phase: int = 0
    """How many attempts have been told to end, since the trial began or since its previous fault."""
    command: str = ""
    words: tuple[str, ...] = ()
    """The words in the request's arguments that are the same in every run."""
    job: str = ""
    returns_job: bool = False
    occurrence: int = 1
    during_handler: bool = False
    label: str = ""
    """The request, for people."""

    @property
    def where(self) -> str:
        return self.label or self.place


class Fault(Struct, frozen=True, omit_defaults=True):
    kind: FaultKind
    point: Point
    side: Side = "after"
    """At a request: before the store gets it, or after that and before the reply arrives."""
    variant: Variant = ""
    """`outlasts`: the handler outlasts a terminate's grace period. `overlap`: a frozen attempt ends while the new one
    runs. `long`: an outage outlasts clients' timeouts. `terminate`: the worker is terminated during an outage."""
    poll: str = ""
    """For a hold: the label of the poll that leads to the point. Two workers are made to send it together."""

    def __str__(self) -> str:
        point = self.point
        words = [self.kind, self.variant and f"({self.variant})", self.side if point.command else "at", point.where]
        words += [f"#{point.occurrence}" * (point.occurrence > 1), f"[phase {point.phase}]" * bool(point.phase)]
        return " ".join(filter(None, words))


class Trial(Struct, frozen=True, omit_defaults=True):
    scenario: Scenario
    faults: tuple[Fault, ...] = ()
    standby: Annotated[int, Meta(ge=0, le=3)] = 0
    """The workers that are running before the job is added. With none, one starts after that."""

    @property
    def kind(self) -> str:
        return self.faults[-1].kind if self.faults else "none"

    @property
    def where(self) -> str:
        """With `kind`, what tells one failure of a rule from another."""
        return self.faults[-1].point.where if self.faults else self.scenario.name

    def __str__(self) -> str:
        workers = f" with {self.standby} workers" if self.standby > 1 else ""
        return f"{self.scenario.name}{workers}: {', then '.join(map(str, self.faults)) or 'no fault'}"
