"""A queue so small that a whole check of it is quick, and the same queue with faults."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from queuespec.conformance.kit import Adapter, serve, settle_tasks


class Tiny(Adapter):
    name = "tiny"
    settle = settle_tasks

    def reset(self, concurrency):
        self.line, self.running, self.limit = [], set(), concurrency

    async def add(self, job):
        self.line.append(job)
        self.fill()

    def observe(self):
        return {"pending": len(self.line)}

    def fill(self):
        while self.line and len(self.running) < self.limit:
            self.running.add(asyncio.create_task(self.work(self.line.pop(0))))

    async def work(self, job):
        with suppress(Exception):
            await self.handle_async(job)
        self.running.remove(asyncio.current_task())
        self.fill()


class Purging(Tiny):
    def purge(self):
        self.line.clear()


class PurgeIgnored(Tiny):
    def purge(self):
        pass


class CountsOne(Tiny):
    """Its count stops at one."""

    def observe(self):
        return {"pending": min(len(self.line), 1)}


class CountsOneAndPurges(CountsOne, Purging):
    pass


class CountsPurged(Purging):
    """Another fault of the same rule as `CountsOne`."""

    purged = 0

    def purge(self):
        self.purged += len(self.line)
        super().purge()

    def observe(self):
        return {"pending": len(self.line) + self.purged}


class CountsOneAndPurged(CountsPurged):
    def observe(self):
        return {"pending": min(len(self.line), 1) + self.purged}


class Counted(Tiny):
    """Leaves a line in `processes.txt` for each process that checks it."""

    noted = False

    def reset(self, concurrency):
        super().reset(concurrency)
        if not Counted.noted:
            Counted.noted = True
            with Path("processes.txt").open("a") as file:
                print(os.getpid(), file=file)


if __name__ == "__main__":
    serve(Tiny)
