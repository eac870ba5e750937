"""What came of the rules that users add to the state machine."""

import traceback
from pathlib import Path

from ..errors import InputError
from ..failures.witnesses import standalone, without_observations
from ..oracle.explain import tell
from ..protocol.wire import ProtocolError
from ..report import Failure, RuleVerdict
from ..runner.driver import Driver

LONGEST_MESSAGE = 2_000


class OwnRules:
    """An assertion is Python, which no history can replay or shrink. The shortest run that broke it is kept instead."""

    def __init__(self, sentences: dict[str, str]) -> None:
        self._sentences = sentences
        self._held: set[str] = set()
        self._shortest: dict[tuple[str, str], Failure] = {}
        self._reported: set[tuple[str, str]] = set()

    def note_held(self, rule: str) -> None:
        self._held.add(rule)

    def note_broken(self, rule: str, error: AssertionError, driver: Driver, last_answer: str) -> None:
        history = standalone(driver.link.opening, without_observations(driver.instance.lines), driver.options.choices)
        assertion = traceback.extract_tb(error.__traceback__)[-1].line or "the assertion holds"
        failure = Failure(
            rule=rule,
            message=self._sentences[rule],
            expected=assertion,
            observed="\n".join(filter(None, (str(error), last_answer)))[:LONGEST_MESSAGE] or "it does not hold",
            steps=tell(history)[0],
            history=history,
        )
        earlier = self._shortest.get((rule, assertion), failure)
        self._shortest[rule, assertion] = min(earlier, failure, key=lambda each: len(each.history))

    def new_failures(self) -> list[Failure]:
        new = [failure for fault, failure in self._shortest.items() if fault not in self._reported]
        self._reported.update(self._shortest)
        return new

    def verdicts(self) -> dict[str, RuleVerdict]:
        broken = {rule for rule, _ in self._shortest}
        return {
            rule: "fail" if rule in broken else "pass" if rule in self._held else "not_exercised"
            for rule in self._sentences
        }

    def unexercised(self) -> list[str]:
        return [rule for rule, verdict in self.verdicts().items() if verdict == "not_exercised"]


def mistake_in(rule: str, error: Exception) -> InputError:
    """Any exception but a failed assertion is a mistake in the rule, and no verdict on the queue."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = Path(__file__).parents[1]
    place = next((frame for frame in reversed(frames) if not Path(frame.filename).is_relative_to(ours)), frames[-1])
    cause = str(error) if isinstance(error, InputError | ProtocolError) else f"{type(error).__name__}: {error}"
    return InputError(f"the rule {rule} could not be run: {cause} ({Path(place.filename).name}, line {place.lineno})")
