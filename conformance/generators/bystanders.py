"""Each action beside jobs in every state, which it must leave alone unless the model says otherwise.

Every job has a key, a retry, a priority, and timers that fall due at times of their own. Each of those is probed after
the action, so that it shows if one was lost, kept or set anew.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from msgspec.structs import replace

from ...model import CLOSED, OPS_MAKING_A_JOB, OPS_ON_A_JOB, PASSIVE_OPS, STAGES, Call, Choices
from ...model.core.state import find
from ..protocol.programs import Step
from .alphabet import Alphabet
from .probes import probed
from .program_builder import ProgramBuilder

SLOTS = 2
PRIORITIES = (3, 2, 3, 1)
"""Of the pending jobs, so that their order is neither that of their arrival nor its reverse."""
_REUSED_KEY = "k"
"""That of each job that is deleted, and then of a pending one."""


def among_bystanders(alphabet: Alphabet, choices: Choices) -> Iterator[list[Step]]:
    """A call on a job is made on one job of each state, while another of that state stands by."""
    for call in alphabet.calls:
        if call.op in (*PASSIVE_OPS, *OPS_MAKING_A_JOB, *STAGES, "finish", "advance"):
            continue
        crowd = _Crowd(alphabet, choices, copies=2 if call.op in OPS_ON_A_JOB else 1)
        calls = [replace(call, job=name) for name in crowd.subjects] if call.op in OPS_ON_A_JOB else [call]
        if [each for each in calls if crowd.builder.append(each)]:
            yield probed(crowd.builder)
    crowd = _Crowd(alphabet, choices, copies=1)
    for call in alphabet.calls:
        if call.op == "finish" and (newest := next(reversed(crowd.builder.held), None)):
            crowd.builder.append(replace(call, job=newest))
    yield probed(crowd.builder)


class _Crowd:
    def __init__(self, alphabet: Alphabet, choices: Choices, copies: int) -> None:
        reset = Call("reset", concurrency=SLOTS, priority=True, capacity=len(PRIORITIES) + 1)
        self.builder = ProgramBuilder(alphabet, choices, reset)
        self.subjects: list[str] = []
        self._alphabet = alphabet
        self._moves = [call for call in alphabet.calls if call.op == "finish" or call.op in OPS_ON_A_JOB - PASSIVE_OPS]
        self._bring_to("archived", is_subject=True, ways=[(Call("advance"),)], max_retry=0)  # Its handler runs on.
        for state, copy in product((*CLOSED, "retry"), range(copies)):
            self._bring_to(state, is_subject=not copy)
        for copy in range(copies * ("delay" in alphabet.job_options)):
            self._add(is_subject=not copy, delay=alphabet.times.even)
        for slot in range(SLOTS):
            self._add(is_subject=not slot)
        for move in self._moves:
            self._bring_to("deleted", is_subject=True, ways=[(move,)])
        for place, priority in enumerate(PRIORITIES):
            self._add(is_subject=place == 1, priority=priority, **{} if place else {"key": _REUSED_KEY, "timeout": 0})
        for call in self.builder.waits_to_block():
            self.builder.append(call)

    def _job(self, **options: object) -> Call:
        label = f"{self.builder.length:03}"
        return replace(self._alphabet.full_job, **{"job": label, "key": f"k{label}", "delay": 0, **options})

    def _add(self, is_subject: bool, **options: object) -> None:
        self.builder.append(job := self._job(**options))
        self._note(job, is_subject)

    def _bring_to(self, state: str, is_subject: bool, ways: Sequence[Step] = (), **options: object) -> None:
        """Add a job and move it there, if some way does."""
        job = self._job(**{"key": _REUSED_KEY} if state == "deleted" else options)
        for way in ways or (*product(self._moves), *product(self._moves, repeat=2)):
            onward = self.builder.fork()
            made = all(onward.append(replace(call, job=job.job * (call.op != "advance"))) for call in (job, *way))
            if made and job.job in onward.added and find(onward.state, job.job).state == state:
                self.builder = onward
                return self._note(job, is_subject)
        return None

    def _note(self, job: Call, is_subject: bool) -> None:
        self.subjects += [job.job] * is_subject
        if find(self.builder.state, job.job).timer:
            self.builder.tick()
