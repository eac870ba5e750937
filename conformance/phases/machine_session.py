"""Where the state machine runs: one instance of the queue after another, with nothing raised into Hypothesis."""

from collections.abc import Generator
from contextlib import contextmanager

from msgspec import to_builtins

from ...model import Call
from ..errors import AdapterError, InputError, QueuespecError
from ..generators.alphabet import Alphabet
from ..protocol.programs import Step, calls_in, validated_call
from ..report import Line
from ..runner.driver import Driver
from ..wording import suggestion
from .campaign import Campaign
from .own_rules import OwnRules, mistake_in


class Over(Exception):
    """The instance has failed, or time is up, so there is no queue to ask."""


class MachineSession:
    """An error is kept from Hypothesis, which would take it for a failure to repeat."""

    def __init__(self, campaign: Campaign, own_rules: OwnRules) -> None:
        self.campaign, self.own_rules = campaign, own_rules
        self.alphabet, self.choices = Alphabet(campaign.hello), campaign.learning.possible.likeliest
        self.error: QueuespecError | None = None
        self.driver: Driver | None = None
        self._in_own_rule, self._last_answer = False, ""

    @property
    def calls(self) -> list[Call]:
        return list(calls_in(self.driver.program)) if self.driver else []

    @property
    def live(self) -> Driver | None:
        return self.driver if self.driver and not self.driver.over else None

    def begin(self, reset: Call) -> None:
        self.driver = None
        if not self.error and self.campaign.goes_on() and not self.campaign.is_decided:
            with self._keeping_errors():
                self.driver = Driver(self.campaign.pool.first, reset, self.campaign.options())

    def do(self, step: Step) -> None:
        if self._in_own_rule:
            step = tuple(validated_call({**to_builtins(call), "id": call.id}) for call in step)
        if self.driver:
            with self._keeping_errors():
                self.driver.do(step)
        if self.live and self.live.cut_short:
            self.end()

    def ask(self, op: str, fields: Line) -> Line:
        askable = [each for each in self.campaign.hello.ops if each == "observe" or each.startswith("x_")]
        if op not in askable:
            hint = suggestion(op, askable) if askable else "This one serves none."
            raise InputError(f"ask takes observe, or an op of the adapter's own, named x_…, and not {op!r}. {hint}")
        answer = self.live.call_unjudged(op, fields) if self.live else None
        if answer is None:
            raise Over
        self._last_answer = f"{op} gave {answer}"
        return answer

    def end(self) -> None:
        if driver := self.driver:
            self.driver = None
            with self._keeping_errors():
                self.campaign.take_in(driver.end())

    @contextmanager
    def judging(self, rule: str, passed_on: type[Exception]) -> Generator[None]:
        """Run a rule of the user's own. It has no verdict unless the queue was there, and sound, from start to end."""
        self._in_own_rule, self._last_answer = True, ""
        try:
            yield
        except passed_on:
            raise
        except AdapterError as error:
            self.error, self.driver = error, None
        except AssertionError as error:
            if self.live:
                self.own_rules.note_broken(rule, error, self.live, self._last_answer)
        except Exception as error:
            if self.live:
                self.error, self.driver = mistake_in(rule, error), None
        else:
            if self.live:
                self.own_rules.note_held(rule)
        finally:
            self._in_own_rule = False

    @contextmanager
    def _keeping_errors(self) -> Generator[None]:
        try:
            yield
        except AdapterError as error:
            self.error, self.driver = error, None
