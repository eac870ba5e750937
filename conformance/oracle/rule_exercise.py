"""Which rules a history has put to the test. A rule passes only if some line of it could have broken the rule."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from ...model import (
    BLOCKING_OPS,
    CALLS,
    CLOSED,
    MODEL,
    OPS_ON_A_JOB,
    RULES,
    STEPS,
    Call,
    Job,
    Rule,
    State,
    Transition,
    under_each_choice,
)
from ...model.core.state import OpenCall, nodes
from ...model.core.transitions import ANY
from ...model.features import dispatch, observations, outcomes, waits
from .state_set import BITS, StateSet


class _Evidence:
    """Some transitions, by rule. Taking one tests its rule once a line of the right kind has followed."""

    def __init__(self, transitions: Iterable[Transition]) -> None:
        self._masks: dict[Rule, int] = {}
        for transition in transitions:
            self._masks[transition.rule] = self._masks.get(transition.rule, 0) | BITS[transition]
        self._any = sum(self._masks.values())

    def is_news(self, state_set: StateSet) -> bool:
        return bool(self._any & next(iter(state_set.candidates.values())))

    def new_rules(self, state_set: StateSet) -> list[Rule]:
        masks = state_set.candidates.values()
        found = [rule for rule, bits in tuple(self._masks.items()) if all(mask & bits for mask in masks)]
        for rule in found:
            self._any &= ~self._masks.pop(rule, 0)
        return found


class RuleExercise:
    """The oracle tells it of each line that it has accepted. Once a rule is tested, it costs nothing more."""

    def __init__(self, features: Collection[str]) -> None:
        self.tested: set[Rule] = set()
        self.untested = {rule for rule in RULES.values() if rule.tested_by and set(rule.needs) <= set(features)}
        """Of the rules that no transition carries, those that apply."""
        self._orderings = [rule for rule in self.untested if rule.orders_starts]
        # A transition from `ANY`, such as closing a queue, only prepares a test.
        testing = [each for each in (*CALLS, *STEPS) if each.source != ANY]
        answered = [
            each for each in testing if each in CALLS and (each.errors or each.blocks or each.graph == "worker")
        ]
        effects = [each for each in testing if each not in answered]
        self._answered, self._effects = _Evidence(answered), _Evidence(effects)
        self._halts = _Evidence(each for each in effects if each.graph == "worker")
        self._job_moves = _Evidence(each for each in effects if each.graph != "worker" and not _is_unseen(each))

    def before_call(self, state_set: StateSet) -> list[Rule]:
        """The rules that the next start will test, since it must be picked from several jobs."""
        return [rule for rule in self._orderings if rule in self.untested and _forbids_something(rule, state_set)]

    def on_start(self, state_set: StateSet, orderings: Sequence[Rule]) -> None:
        self._credit(self._job_moves, state_set)
        self._note(orderings)

    def on_return(self, state_set: StateSet, call: Call) -> None:
        """A wait or a call on one job shows what has become of the jobs."""
        self._credit(self._answered, state_set)
        if call.op in BLOCKING_OPS or call.op in OPS_ON_A_JOB:
            self._credit(self._effects, state_set)
        if call.op not in BLOCKING_OPS:
            self.tested.add(waits.RETURNS)
        elif call.op in waits.IN_STAGES:
            self.tested.add(waits.IN_STAGES[call.op])
        elif not self.tested.issuperset(_WAIT_RULES[call.op]):
            self._note_wait([nodes(state)[call.worker] for state in state_set.states], call)

    def on_observation(self, state_set: StateSet, reads: Sequence[observations.Read]) -> None:
        for read in reads:
            reading = observations.READINGS[read.field]
            if reading.rule not in self.tested and _everywhere(partial(_is_judged, read), state_set):
                self.tested.add(reading.rule)
        if reads:
            self._credit(self._effects, state_set)

    def on_rest(self, state_set: StateSet) -> None:
        """At rest, a job that was wrongly left pending would have started, if there was a slot for it."""
        rules = (rule for rule in tuple(self.untested) if not rule.orders_starts)
        self._note([rule for rule in rules if _forbids_something(rule, state_set)])
        self._credit(self._job_moves, state_set, _has_a_free_slot)
        self._credit(self._halts, state_set, lambda state: state.store.pending)

    def _note_wait(self, states: list[State], call: Call) -> None:
        opened = OpenCall(call, (call.op,))
        ends = (end for state in states for _, end in under_each_choice(state, lambda s: MODEL.holds(s, opened)))
        if len(rules := {end.rule for end in ends if end}) == 1:
            self._note([*rules])
        if call.op in outcomes.RESULT.needs and all(outcomes.result_of(state, call.job) for state in states):
            self._note([outcomes.RESULT])

    def _credit(self, evidence: _Evidence, state_set: StateSet, where: Callable[[State], object] | None = None) -> None:
        if evidence.is_news(state_set) and (where is None or _everywhere(where, state_set)):
            self._note(evidence.new_rules(state_set))

    def _note(self, rules: Sequence[Rule]) -> None:
        self.tested.update(rules)
        self.untested.difference_update(rules)


_WAIT_RULES = {
    op: {each.rule for each in waits.WAITS if each.trigger == op}
    | {outcomes.RESULT for _ in {op} & {*outcomes.RESULT.needs}}
    for op in waits.NOT_EARLY
}


def _is_judged(read: observations.Read, state: State) -> bool:
    return observations.READINGS[read.field].values(state, read.key) is not None


def _has_a_free_slot(state: State) -> object:
    return dispatch.startable(state, (Job("", "pending", state.setup.queues[0]),), surely=True)


def _is_unseen(transition: Transition) -> bool:
    """Whether the job would not have started even without it, so that only a question about the job can show it."""
    return transition.target in CLOSED and transition.source not in ("pending", "active")


def _forbids_something(rule: Rule, state_set: StateSet) -> bool:
    return (tests := rule.tested_by) is not None and _everywhere(lambda state: any(map(tests, nodes(state))), state_set)


def _everywhere(holds: Callable[[State], object], state_set: StateSet) -> bool:
    return all(answer for each in state_set.candidates for _, answer in under_each_choice(each.state, holds))
