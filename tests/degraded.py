"""The reference queue behind adapters that serve less, as most queues' adapters do: `python degraded.py CLASS`."""

import sys
import time
from random import Random

from queuespec import impl
from queuespec.adapters.reference import Reference
from queuespec.conformance import Command
from queuespec.conformance.kit import serve


class Unsettled(Reference):
    settle = None


class Blind(Unsettled):
    observe = None


class RealTime(Reference):
    advance = crash = None
    retry_delay = 0.2

    def open_store(self):
        self.clock = impl.Clock()
        return impl.MemoryStore(clock=self.clock)


class RealTimeUnsettled(RealTime):
    settle = None


class Sluggish(Unsettled):
    """Now and then a job takes far longer to start than the others did."""

    dice = Random(1)

    def handle(self, job):
        time.sleep(0.4 if self.dice.random() < 0.02 else 0)
        return super().handle(job)


def command(adapter):
    return Command([sys.executable, __file__, adapter.__name__])


if __name__ == "__main__":
    serve(globals()[sys.argv[1]])
