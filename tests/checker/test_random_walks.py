from contextlib import closing
from itertools import islice

import pytest
from histories import history

from queuespec.adapters.reference import Batched, Reference
from queuespec.conformance.generators.tours import Planner
from queuespec.conformance.protocol.programs import calls_in, programs_in
from queuespec.conformance.runner.driver import RunOptions, run
from queuespec.conformance.runner.link import Link


def walks(link, seed, count):
    return [tour.program for tour in islice(Planner(link.hello, link.choices.likeliest).walks(seed), count)]


@pytest.mark.parametrize("sound", [Reference, Batched])
def test_each_seed_gives_new_walks_and_a_sound_queue_passes_them(sound):
    with closing(Link(sound)) as link:
        assert walks(link, 1, 3) == walks(link, 1, 3) != walks(link, 2, 3)
        drivers = [run(link, walk, RunOptions(link.choices, most_states=500)) for walk in walks(link, 3, 60)]
    assert [driver.violation for driver in drivers if driver.violation] == []
    made = {call.op for driver in drivers for call in calls_in(driver.program)}
    assert set(link.hello.ops) - made == {"settle", "observe"}


def test_a_program_is_cut_short_once_too_many_states_could_explain_it():
    class Blind(Reference):
        observe = None

    timers = "; ".join(f"add {job} delay=9" for job in "abcd")
    [program] = programs_in(history(f"reset; pause; {timers}; advance seconds=9; resume"))[2]
    with closing(Link(Blind)) as link:
        whole, short = (run(link, program, RunOptions(link.choices, most_states=most)) for most in (24, 23))
    assert (whole.cut_short, whole.program[-1][0].op) == (False, "resume")
    assert (short.cut_short, short.program[-1][0].op) == (True, "advance")
