"""From a violation to a reported failure: is it the queue's doing, and is it a fault that has not been seen yet?

New failures are grouped by cause. A known failure must hide no other, so beside one, a fault is distinguished from
others by its rule and by its trigger, the call at which it shows.
"""

import shlex
from collections import Counter
from collections.abc import Callable

from ...model import CHOICES, Answer, Rule
from ...model.features import observations, waits
from ..oracle.choice_learning import ChoiceLearning
from ..oracle.explain import explain
from ..oracle.verification import first_violation
from ..oracle.violation import Fault, Violation
from ..protocol.programs import sets_real_timer
from ..protocol.wire import as_answer
from ..report import Failure, Line
from ..runner.driver import MOST_STATES_AT_REST, Driver, RunOptions, run
from ..runner.instance import SETTLE_ADVICE
from ..runner.link import Link
from .causes import Cause
from .reproducer import REPLAYS_IF_RARE, Reproducer
from .witnesses import Witnesses, both_ways, standalone, without_observations

TIME_TO_SHRINK = 12.0
TIME_TO_SHRINK_ANOTHER = 2.0
"""Seconds for the first fault of a rule, and for each later one."""
SEARCHES_FOR_A_TRIGGER = 2
LATE_LINE_WAIT = 0.1

_WAIT_RULES = {*(transition.rule for transition in waits.WAITS if transition.when), *waits.NOT_EARLY.values()}
_EXCUSABLE = {*(reading.rule for reading in observations.READINGS.values()), *_WAIT_RULES}


class Findings:
    def __init__(
        self,
        learning: ChoiceLearning,
        witnesses: Witnesses | None,
        replay_arguments: str,
        mark: Callable[[Failure], Failure],
        on_failure: Callable[[Failure], None],
    ) -> None:
        self.failures: list[Failure] = []
        self.doubts: list[str] = []
        self.excused: frozenset[Fault] = frozenset()
        """Faults in waits and readings, which the oracle can overlook and go on."""
        self._learning, self._witnesses, self._replay_arguments = learning, witnesses, replay_arguments
        self._mark, self._on_failure = mark, on_failure
        self._causes: list[Cause] = []
        self._reported: set[Fault] = set()
        self._searches: Counter[Fault] = Counter()
        self._settle_is_trusted = False

    @property
    def broken(self) -> frozenset[str]:
        return frozenset(rule for failure in self.failures for rule in (failure.rule, *failure.symptoms))

    @property
    def has_new(self) -> bool:
        return any(not failure.known for failure in self.failures)

    def is_accepted(self, rule: Rule) -> bool:
        """Whether the rule is broken, but only by known failures."""
        return {bool(failure.known) for failure in self.failures if failure.rule == rule.id} == {True}

    def add(self, failure: Failure) -> None:
        self._announce(self._mark(failure))

    def _announce(self, failure: Failure) -> None:
        """The callback may interrupt the check at once, so it is kept first."""
        self.failures.append(failure)
        self._on_failure(failure)

    def consider(self, found: Driver) -> None:
        """Report the violation that ended a run, unless its cause has been reported."""
        assert found.violation
        rule, trigger = fault = found.violation.fault
        if rule.id not in self.broken:
            reproducer = self._reproducer(found.link, rule, TIME_TO_SHRINK)
            if found.is_pipelined and found.violation.is_omission:  # It is too late to ask whether settle was early.
                if again := reproducer.any_failure(found.program):
                    return self.consider(again)
                return self.doubts.append(
                    f"{rule.id} seemed broken once, and the same calls passed {REPLAYS_IF_RARE} times. "
                    "Either the queue has a rare race, or settle sometimes returns early"
                )
            self._blame_the_adapter_if_settle_was_early(found)
            shrunk = reproducer.shrink(found)
            if shrunk.violation and shrunk.violation.rule is not rule:
                return self.consider(shrunk)
            if not (witness := reproducer.confirmed(shrunk, found)):
                return self.doubts.append(
                    f"{rule.id} seemed broken, since nothing happened for {found.link.pace.deadline:g} s, but the same "
                    "calls passed when replayed. Run the check on a less busy machine, or serve settle"
                )
            if rule in _WAIT_RULES and (other := reproducer.without_waits(witness.program)):
                self.consider(other)  # The wait may be right, and the queue's state wrong.
            self._report(witness, reproducer)
        if fault not in self._reported and self._searches[fault] < SEARCHES_FOR_A_TRIGGER:
            self._searches[fault] += 1
            reproducer = self._reproducer(found.link, rule, TIME_TO_SHRINK_ANOTHER)
            if other := self._without_reported_causes(found, reproducer):
                shrunk = reproducer.shrink(other, trigger)
                if not reproducer.can_lose_a_call(shrunk.program) and (witness := reproducer.confirmed(shrunk)):
                    self._report(witness, reproducer)
        elif rule in _EXCUSABLE:
            self.excused |= {fault}
        return None

    def _reproducer(self, link: Link, rule: Rule, seconds: float) -> Reproducer:
        excused = {fault for fault in self.excused if fault[0] is not rule}
        options = RunOptions(self._learning.possible, excused, suspected={rule.id}, most_states=MOST_STATES_AT_REST)
        return Reproducer(link, options, rule, seconds)

    def _without_reported_causes(self, found: Driver, reproducer: Reproducer) -> Driver | None:
        """A run that still breaks the rule with each of its reported causes avoided, if there is one."""
        assert found.violation
        rule, other = found.violation.rule.id, found
        for cause in self._causes:
            if other and rule in (cause.failure.rule, *cause.failure.symptoms) and cause.is_in(other.program):
                other = reproducer.replay(cause.avoided_in(other.program)) if cause.features else None
        return other

    def _blame_the_adapter_if_settle_was_early(self, found: Driver) -> None:
        """If the queue goes on after `settle`, then what was missing was only late."""
        violation, hello = found.violation, found.link.hello
        assert violation
        timed = sets_real_timer(found.program, hello)
        if not violation.is_omission or "settle" not in hello.ops or timed:
            return
        late, seen = found.afterwards(LATE_LINE_WAIT / (10 if self._settle_is_trusted else 1))
        if late or (violation.mismatch.read and seen and seen != as_answer("observe", violation.line)):
            what = f"{late} came" if late else "observe gave another answer"
            raise found.link.broken(f"settle returned early: {what} after it, with no call in between. {SETTLE_ADVICE}")
        self._settle_is_trusted = True

    def _report(self, witness: Driver, reproducer: Reproducer) -> None:
        assert witness.violation
        if witness.violation.fault in self._reported:
            return
        self._reported.add(witness.violation.fault)
        link, rule = witness.link, witness.violation.rule
        failure = failure_of(witness, self._state_after(link, witness))
        failure.reproduced, failure.replays = reproducer.rate(witness.program)
        cause = next((cause for cause in self._causes if cause.explains(witness.program)), None)
        if not self._mark(failure).known and cause:
            cause.failure.symptoms += [rule.id] * (rule.id not in self.broken)
            return
        unlearnt = first_violation(failure.history[2:], link.hello, self._learning.declared, witness.options.excused)
        saved = failure.history
        if isinstance(unlearnt, set) and (found := self._learning.contradiction(unlearnt)):
            choice, value, lines = found
            failure.observed += f"; that would be the choice {choice}={value}, which another history rules out"
            failure.contradicts = standalone(link.opening, lines, self._learning.declared)
            saved = both_ways(failure.contradicts, failure.history, choice)
        elif found := _declared_only_explanation(failure, witness):
            failure.observed += f"; if this is by design, declare the choice {found}"
        if self._witnesses and (file := self._witnesses.save(failure.rule, saved)):
            failure.file = str(file)
            failure.replay = f"queuespec replay {shlex.quote(failure.file)} {self._replay_arguments}"
        self._announce(failure)
        if not failure.known:
            self._causes.append(Cause.of(failure, witness.program, rule in _WAIT_RULES))

    def _state_after(self, link: Link, witness: Driver) -> Answer | None:
        if "settle" in link.hello.ops and "observe" in link.hello.ops:
            again = run(link, witness.program, witness.options)
            return again.afterwards(0)[1] if again.violation else None
        return None


def _declared_only_explanation(failure: Failure, witness: Driver) -> str | None:
    """A value of a choice that is never learnt, and under which the failure's history would be sound."""
    hello, options = witness.link.hello, witness.options
    for name, value in ((each.name, value) for each in CHOICES.values() for value in each.declared_only):
        choices = options.choices.narrowed({name: value})
        if isinstance(first_violation(failure.history[2:], hello, choices, options.excused), set):
            return f"{name}={value}"
    return None


def failure_of(driver: Driver, afterwards: Answer | None = None) -> Failure:
    """A run's violation, described by the shortest history that shows it."""
    violation, link, options = driver.violation, driver.link, driver.options
    assert violation
    lines: list[Line] = driver.instance.lines[: violation.number + 1]
    for candidate in (without_observations(lines), lines):
        history = standalone(link.opening, candidate, options.choices)
        found_again = first_violation(history[2:], link.hello, options.choices, options.excused)
        if isinstance(found_again, Violation) and found_again.rule is violation.rule:
            return explain(found_again, history[: found_again.number + 3], afterwards)
    return explain(violation, [*link.opening, *lines], afterwards)
