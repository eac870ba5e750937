"""Telling whether two failures have one cause, from the calls that each of them needs."""

from dataclasses import dataclass

from msgspec.structs import replace

from ...model import PASSIVE_OPS, STAGES, Call
from ..protocol.programs import ADD_FIELDS, DEFAULTS, Program, calls_in, without
from ..report import Failure

_PLAIN_WORK = frozenset(("reset", "add", "finish", "ok", "advance", "quiet"))
"""What nearly every witness has."""


@dataclass(frozen=True)
class Cause:
    failure: Failure
    features: tuple[str, ...]
    """What its shrunk witness needs beyond plain work, in order. The last is taken to set the fault off."""

    @staticmethod
    def of(failure: Failure, witness: Program, is_in_a_wait: bool) -> Cause:
        """Unless the fault is in a wait, a wait is only how it shows."""
        return Cause(failure, tuple(each for each in _features(witness) if is_in_a_wait or each not in PASSIVE_OPS))

    def is_in(self, program: Program) -> bool:
        return {*self.features} <= {*_features(program)}

    def explains(self, witness: Program) -> bool:
        """Whether another shrunk witness needs all that this one does, and is set off by the same thing."""
        return bool(self.features) and self.is_in(witness) and _trigger(_features(witness)) == _trigger(self.features)

    def avoided_in(self, program: Program) -> Program:
        trigger = _trigger(self.features)

        def kept(call: Call) -> Call | None:
            if call.outcome == trigger:
                return replace(call, outcome="ok")
            if call.op == "add" and trigger in ADD_FIELDS:
                return without(call, trigger)
            return None if trigger in _features_of(call) else call

        return [*filter(None, (tuple(filter(None, map(kept, step))) for step in program))]


def _features_of(call: Call) -> list[str]:
    options = [field for field in ADD_FIELDS if call.op == "add" and getattr(call, field) != getattr(DEFAULTS, field)]
    return [each for each in (*STAGES.get(call.op, (call.outcome or call.op,)), *options) if each not in _PLAIN_WORK]


def _features(program: Program) -> tuple[str, ...]:
    return tuple(feature for call in calls_in(program) for feature in _features_of(call))


def _trigger(features: tuple[str, ...]) -> str:
    """The last that changes anything, or else the last wait."""
    return next(reversed([each for each in features if each not in PASSIVE_OPS] or features), "")
