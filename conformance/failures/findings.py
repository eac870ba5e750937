"""From a violation to a reported failure: is it the queue's doing, and is it a fault that has not been seen yet?

A fault is distinguished from others by its rule and by its trigger, the call at which it shows.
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
from ..protocol.programs import calls_in, is_race
from ..protocol.wire import as_answer
from ..report import Failure, Line
from ..runner.driver import MOST_STATES_AT_REST, Driver, RunOptions, run
from ..runner.instance import SETTLE_ADVICE
from ..runner.link import Link
from .reproducer import Reproducer
from .witnesses import Witnesses, both_ways, standalone, without_looks

TIME_TO_SHRINK = 12.0
TIME_TO_SHRINK_ANOTHER = 2.0
"""Seconds for the first fault of a rule, and for each later one."""
SEARCHES_FOR_A_RULE = 5
SEARCHES_FOR_A_TRIGGER = 2
LATE_LINE_WAIT = 0.1

_EXCUSABLE = {
    *(reading.rule for reading in observations.READINGS.values()),
    *(transition.rule for transition in waits.WAITS if transition.when),
    *waits.NOT_EARLY.values(),
}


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
        self._reported: set[Fault] = set()
        self._searches: Counter[Fault | Rule] = Counter()
        self._settle_is_trusted = False

    @property
    def broken(self) -> frozenset[str]:
        return frozenset(failure.rule for failure in self.failures)

    def is_accepted(self, rule: Rule) -> bool:
        """Whether the rule is broken, but only by known failures."""
        return {bool(failure.known) for failure in self.failures if failure.rule == rule.id} == {True}

    def add(self, failure: Failure) -> None:
        """The callback may interrupt the check at once, so it is kept first."""
        self.failures.append(self._mark(failure))
        self._on_failure(failure)

    def consider(self, found: Driver) -> None:
        """Report the violation that ended a run, unless its fault has been reported."""
        assert found.violation
        rule, trigger = fault = found.violation.fault
        if rule.id not in self.broken:
            self._blame_the_adapter_if_settle_was_early(found)
            reproducer = self._reproducer(found.link, rule, TIME_TO_SHRINK)
            if earlier := reproducer.earlier_symptom(found):
                self.consider(earlier)
                return
            if not (witness := reproducer.confirmed(reproducer.shrink(found), found)):
                silence = found.link.pace.deadline
                self.doubts.append(
                    f"{rule.id} seemed broken, since nothing happened for {silence:g} s, but the same calls passed "
                    "when replayed. Run the check on a less busy machine, or serve settle"
                )
                return
            self._report(witness, reproducer)
        if self._may_be_another(fault, found):
            self._searches.update((rule, fault))
            reproducer = self._reproducer(found.link, rule, TIME_TO_SHRINK_ANOTHER)
            shrunk = reproducer.shrink(found, trigger)
            if not reproducer.can_lose_a_call(shrunk.program) and (witness := reproducer.confirmed(shrunk)):
                self._report(witness, reproducer)
        elif rule in _EXCUSABLE:
            self.excused |= {fault}

    def _reproducer(self, link: Link, rule: Rule, seconds: float) -> Reproducer:
        excused = {fault for fault in self.excused if fault[0] is not rule}
        options = RunOptions(self._learning.possible, excused, hurried_by={rule.id}, most_states=MOST_STATES_AT_REST)
        return Reproducer(link, options, rule, seconds)

    def _may_be_another(self, fault: Fault, found: Driver) -> bool:
        """A race shows at whichever call comes last, so its trigger tells nothing. A known fault must hide no other."""
        rule, _ = fault
        if fault in self._reported or self._searches[fault] >= SEARCHES_FOR_A_TRIGGER:
            return False
        if self.is_accepted(rule):
            return True
        rare = any(each.rule == rule.id and each.reproduced < each.replays for each in self.failures)
        return self._searches[rule] < SEARCHES_FOR_A_RULE and not rare and not is_race(found.program[-1])

    def _blame_the_adapter_if_settle_was_early(self, found: Driver) -> None:
        """If the queue goes on after `settle`, then what was missing was only late."""
        violation, hello = found.violation, found.link.hello
        assert violation
        timed = any(map(hello.sets_real_timer, calls_in(found.program)))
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
        link = witness.link
        failure = failure_of(witness, self._state_after(link, witness))
        failure.reproduced, failure.replays = reproducer.rate(witness.program)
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
        self.add(failure)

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
    for candidate in (without_looks(lines), lines):
        history = standalone(link.opening, candidate, options.choices)
        found_again = first_violation(history[2:], link.hello, options.choices, options.excused)
        if isinstance(found_again, Violation) and found_again.rule is violation.rule:
            return explain(found_again, history[: found_again.number + 3], afterwards)
    return explain(violation, [*link.opening, *lines], afterwards)
