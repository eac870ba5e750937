"""What a check, a replay or a verification found. These structures are also the JSON report."""

from typing import Any, Literal

from msgspec import Struct

Line = dict[str, Any]
"""One line of the protocol."""
Verdict = Literal["pass", "fail", "inconclusive"]
RuleVerdict = Literal["pass", "fail", "not_applicable", "not_exercised"]
Basis = Literal["observed", "declared", "assumed"]
"""Where a choice's value comes from: the queue's behaviour, its adapter or profile, or the checker's default."""

OWN = "own."
"""How the id of a rule begins if a user added it to the state machine."""
INTERRUPTED = "the check was interrupted"
"""The note that says so."""


class FailureStep(Struct, frozen=True):
    """One step of a failure, in words."""

    call: str
    outcome: str


class Failure(Struct, kw_only=True):
    rule: str
    message: str
    """The rule's sentence."""
    expected: str
    observed: str
    steps: list[FailureStep]
    history: list[Line]
    """`hello`, one `reset`, and the lines after it. The last is the one at which the rule was broken."""
    row: str | None = None
    """The id of the transition that went wrong, where there is one."""
    line: int | None = None
    """For a history that was read from a file, the number of the offending line."""
    reproduced: int = 0
    replays: int = 0
    """How often the calls were made again. `reproduced` of those runs broke the rule."""
    contradicts: list[Line] | None = None
    """Where another value of a choice would explain `history`, the history that ruled that value out."""
    file: str | None = None
    replay: str | None = None
    """The command that shows it again."""
    known: str | None = None
    """The reason for which this failure is accepted."""
    symptoms: list[str] = []
    """Other rules that were broken by calls which seem to share its cause."""


class Coverage(Struct, kw_only=True):
    """Transitions, by their ids."""

    covered: int
    total: int
    taken: list[str]
    missed: list[str]
    left_out: dict[str, str]
    """The transitions that are not in `total`, each with the reason."""
    assumed: dict[str, str] = {}
    """Those of `taken` that depend on a choice which the queue never showed, each with the value assumed."""
    unit: Literal["transitions", "trials"] = "transitions"
    """A crash test counts its trials here."""


class Combinations(Struct, kw_only=True):
    """The pairs that a check must cover, and the triples that it went on to."""

    covered: int
    total: int
    untried: int
    """How many of those that are not covered were never sent."""
    missed: list[str]
    """The first few that are not covered."""
    triples: int


class MissedTransition(Struct, kw_only=True):
    row: str
    rule: str
    steps: list[FailureStep]
    """The calls that were meant to reach it, with their outcomes if they were made."""
    cause: str
    advice: str


class Addition(Struct):
    """Ops or options that an adapter lacks, and the rules that would apply if it served them."""

    serve: list[str]
    rules: list[str]


class Report(Struct, kw_only=True):
    target: str
    verdict: Verdict
    steps: int
    seconds: float
    coverage: Coverage
    rules: dict[str, RuleVerdict]
    choices: dict[str, str]
    """`choice_basis` says where each comes from. One that is learnt from behaviour is absent until it is shown."""
    failures: list[Failure]
    seed: int | None = None
    notes: list[str] = []
    """Why the verdict is inconclusive, and anything else that a reader should know."""
    outdated: dict[str, str] = {}
    """The rules with a known failure that now passes, each with what to do. Any such fails the check."""
    release: str | None = None
    """For a bundled target, the release that was checked."""
    not_applicable: dict[str, str] = {}
    """The rules that do not apply, each with the reason."""
    additions: list[Addition] = []
    """What would make the most rules apply. Each is counted on top of those before it."""
    choice_basis: dict[str, Basis] = {}
    missed: list[MissedTransition] = []
    """Unless the check failed, why each transition in `coverage.missed` was not covered."""
    warnings: list[str] = []
    """Those of `notes` that name a likely mistake in the adapter."""
    combinations: Combinations | None = None
    """Only a check that ran the tours has them."""
