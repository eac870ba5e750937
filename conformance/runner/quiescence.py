"""Waiting without `settle`, or for a real timer: for exactly what must come, and briefly for what must not.

A second oracle follows the history as if the queue came to rest after every step. It says what to wait for, and judges
nothing: only the instance's own oracle does that, and it hears of a silence only when the long deadline has passed.
"""

import time
from collections.abc import Container

from ...model import ADAPTER_OPS
from ...model.core.state import nodes
from ...model.features import clock
from ..oracle.oracle import Oracle
from ..oracle.violation import Violation
from ..protocol.programs import Step
from .instance import Instance


def waited() -> float:
    """A clock that stands still while this thread works, so that judging never passes for the target's slowness."""
    return time.monotonic() - time.thread_time()


class Quiescence:
    def __init__(self, instance: Instance, suspected: Container[str], slowness: float) -> None:
        self.is_unreliable = False
        """Whether a short silence was written as `quiet`, so that the history proves nothing."""
        self._instance, self._pace = instance, instance.link.pace
        self._suspected, self._slowness = suspected, slowness
        self._start_afresh()

    def await_rest(self, since: float) -> None:
        """Hear all that is owed for a step that was made when `waited` gave `since`."""
        heard, last = waited(), since
        while owed := self._owed():
            silence = waited() - heard
            if self._gives_up_on(owed, silence):
                self._start_afresh()
                continue
            patience = self._pace.suspicion if silence < self._pace.suspicion else self._pace.deadline
            if self._instance.hear(patience - silence):
                heard = last = waited()
        if last != since:
            self._pace.note(last - since)

    @property
    def holds_something_back(self) -> bool:
        """Whether there is a job that may not start yet, or a call that may not return yet."""
        states = self._prompt.state_set.states
        return any(node.store.pending or node.store.stored or node.calls for s in states for node in nodes(s))

    def listen(self, patiently: bool) -> None:
        """Hear what comes although it is not owed: for a quiet period, or else just what has come already."""
        while self._instance.hear(self._pace.quiet * self._slowness * patiently):
            self.await_rest(waited())

    def observe(self) -> None:
        """Observe the queue until it shows what it would at rest."""
        began, pause = waited(), self._pace.quiet
        while lag := self._lag_in_observation():
            if self._gives_up_on(lag, waited() - began):
                self._instance.exchange([self._instance.ask("observe")])
                return self._start_afresh()
            self._instance.hear(pause)
            pause = min(2 * pause, 0.5)
        return None

    def sleep(self, seconds: float) -> None:
        """Let real time pass, in place of `advance`."""
        deadline = time.monotonic() + seconds
        self._caught_up().state_set.change_states(lambda state: clock.elapse(state, seconds))
        self._instance.log({"event": "slept", "seconds": seconds, "t": self._instance.link.now()})
        while (left := deadline - time.monotonic()) > 0:
            self._instance.hear(left)

    def wait_out_lag(self, step: Step) -> None:
        """Until its lag is over, a call may take effect after the next one, and so nothing could be shown of it."""
        lags = self._instance.link.hello.lag
        lag = max(0 if call.op in ADAPTER_OPS else lags.get(call.op, 0) for call in step)
        deadline = time.monotonic() + lag * self._slowness
        while (left := deadline - time.monotonic()) > 0:
            self._instance.hear(left)

    def wait_out_silence(self) -> None:
        self.is_unreliable |= bool(self._suspected)
        silence = self._pace.suspicion if self._suspected else self._pace.deadline
        while self._instance.hear(silence):
            pass
        self._write_quiet(silence)

    def _owed(self) -> Violation | None:
        try:
            self._caught_up().rest({})
        except Violation as owed:
            return owed
        return None

    def _lag_in_observation(self) -> Violation | None:
        self._instance.exchange([call := self._instance.ask("observe")])
        answer = self._instance.lines[-1]
        if self._caught_up().foresaw(answer):
            return None
        trial = self._prompt.likeliest()
        try:
            trial.feed(call)
            trial.feed(answer)
        except Violation as lag:
            return lag
        self._prompt = trial
        return None

    def _gives_up_on(self, owed: Violation, silence: float) -> bool:
        if silence < self._pace.deadline:
            if silence < self._pace.suspicion or owed.rule.id not in self._suspected:
                return False
            self.is_unreliable = True
        self._write_quiet(silence)
        return True

    def _write_quiet(self, silence: float) -> None:
        self._instance.log({"quiet": round(silence, 3), "t": self._instance.link.now()})

    def _start_afresh(self) -> None:
        self._prompt = self._instance.oracle.likeliest()
        self._fed = len(self._instance.lines)

    def _caught_up(self) -> Oracle:
        lines, self._fed = self._instance.lines[self._fed :], len(self._instance.lines)
        asked = {line["id"] for line in lines if line.get("op") in ("observe", "settle")}
        try:
            for line in lines:
                if "event" in line or line.get("id") not in asked:
                    self._prompt.feed(line)
        except Violation:  # The queue was not at rest when we went on, or has made another choice.
            self._pace.note(2 * self._pace.quiet)
            self._start_afresh()
        return self._prompt
