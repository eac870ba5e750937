"""The triples that walks meet too seldom, in full: two attempts, two timers, and a timer under a halt or a limit."""

from collections.abc import Iterator
from itertools import chain, product

from msgspec.structs import replace

from ...model import OPS_ON_A_JOB, PASSIVE_OPS, Call, Choices, ops_that
from ...model.core.state import find
from ..protocol.programs import Step
from .alphabet import Alphabet
from .program_builder import ENDINGS, NEWEST, OLDEST, ProgramBuilder
from .random_walks import has_effect
from .situations import of_the_worker

_ADD, _ADVANCE = Call("add"), Call("advance")


class Triples:
    def __init__(self, alphabet: Alphabet, choices: Choices) -> None:
        self._alphabet, self._choices = alphabet, choices
        self._finishes = [replace(call, job=NEWEST) for call in alphabet.calls if call.op == "finish"]
        on_a_job = [replace(call, job=OLDEST) for call in alphabet.calls if call.op in OPS_ON_A_JOB]
        self._waits = [call for call in on_a_job if call.op in PASSIVE_OPS]
        self._moves = [call for call in on_a_job if call.op not in PASSIVE_OPS]
        self._ways_on = [_ADVANCE, *(call for call in self._moves if call.op in ops_that("makes_work"))]
        self._timers = alphabet.timer_options

    def programs(self) -> Iterator[list[Step]]:
        yield from self._two_attempts()
        yield from self._timers_through_halts()
        for builder in chain(self._two_timers(), self._limits()):
            yield builder.end(careful=True)

    def _built(self, *calls: Call, concurrency: int = 1, capacity: int | None = None) -> ProgramBuilder:
        reset = Call("reset", concurrency=concurrency, capacity=capacity)
        builder = ProgramBuilder(self._alphabet, self._choices, reset)
        for call in calls:
            builder.append(call)
        return builder

    def _two_attempts(self) -> Iterator[list[Step]]:
        """Each way to end an attempt, each way to start the job again, and each ending of that. Time passes between."""
        delay = self._alphabet.times.delay
        moment = replace(_ADVANCE, seconds=delay // 8)
        killers = [call for call in self._alphabet.calls if call.op in ops_that("kills_handlers")]
        plain = Call("add", key="k", max_retry=2)
        timed = replace(plain, **{field: delay for field in self._timers if field != "delay"})
        jobs = {plain: ENDINGS[:1], timed: ENDINGS}
        for (job, endings), first in product(jobs.items(), (*self._finishes, _ADVANCE, *killers)):
            ended = self._built(job, moment)
            if not ended.append(first):
                continue
            again = [self._built(job, moment, first, moment, _ADD, self._finishes[0], way) for way in self._ways_on]
            again = [each for each in again if each.started_at == each.length]
            yield from [] if again else [ended.end()]
            for builder, ending in product(again, endings):
                onward = builder.fork()
                for call in self._waits:
                    onward.append(call)
                yield onward.end(ending, careful=True)

    def _timers_through_halts(self) -> Iterator[list[Step]]:
        """A job is added in each halt, and time passes before and after. It is then left to each of its timers."""
        alphabet, job = self._alphabet, self._alphabet.full_job
        halts = (each for each in of_the_worker(alphabet, self._choices) if _ADD not in each.calls)
        for halt, add in product(halts, dict.fromkeys((job, replace(job, delay=0)))):
            builder = halt.build(alphabet, self._choices)
            builder.tick()
            builder.append(add)
            builder.tick()
            builder.restart()
            yield builder.end("timeout", careful=True)

    def _ways_to_a_timer(self, backoffs: int) -> Iterator[tuple[Call, ...]]:
        """The shortest way to each kind of timer. Where a job can say how long, it lasts so many back-offs."""
        times = self._alphabet.times
        seconds = backoffs * (times.back_off if times.back_off > 4 * (times.margin or 0) else times.delay)
        for add in (*(replace(_ADD, **{field: seconds}) for field in self._timers), replace(_ADD, max_retry=1)):
            for calls in ((add,), *((add, finish) for finish in self._finishes)):
                builder = self._built(*calls)
                if any(find(builder.state, name).timer for name in builder.added):
                    yield calls
                    break

    def _two_timers(self) -> Iterator[ProgramBuilder]:
        """They fall due together, or the later one first, or one is taken away."""
        short, long = list(self._ways_to_a_timer(1)), list(self._ways_to_a_timer(2))
        for first, second in product(dict.fromkeys((*short, *long)), short):
            yield self._built(*first, *second, concurrency=2)
        for way, move in product(short, self._moves):
            both = self._built(*way, *way, concurrency=2)
            if (reaction := both.append(move)) and has_effect(reaction):
                yield both

    def _limits(self) -> Iterator[ProgramBuilder]:
        """A timer ends, or is cut short, while the queue is full; and the limit changes while every slot is."""
        for way, way_on in product(self._ways_to_a_timer(1), self._ways_on):
            if "capacity" in self._alphabet.settings:
                yield self._built(*way, _ADD, _ADD, replace(_ADD, key="k"), way_on, _ADD, capacity=1)
        for call in self._alphabet.calls:
            if call.concurrency:
                yield self._built(*[_ADD] * 4, call, concurrency=2)
