"""What every planted fault is made from."""

from dataclasses import replace

from queuespec import impl
from queuespec.adapters.reference import Reference

Worker, Store = impl.Worker, impl.MemoryStore


class Fault(Reference):
    breaks = ""
    """The id of a rule that a check must report. Some faults drop an op by which another would show first."""

    @property
    def worker(self):
        return self.workers[0]


def lose(job, **defaults):
    """Put some of a job's options back to their defaults."""
    job.options = replace(job.options, **defaults)


def forgetting(on_entering, **defaults):
    """A class of store in which a job loses some options as it enters a state."""

    class Forgetting(Store):
        def _enter(self, job, state, delay):
            if state == on_entering:
                lose(job, **defaults)
            super()._enter(job, state, delay)

    return Forgetting
