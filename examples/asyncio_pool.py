"""A pool of workers on an asyncio.Queue under test:  queuespec check -- python examples/asyncio_pool.py"""

import asyncio
from contextlib import suppress

from queuespec.conformance.kit import Adapter, Refused, serve, settle_tasks


class WorkerPool:
    """The usual pattern, as in asyncio's manual."""

    def __init__(self, handler, concurrency, capacity):
        self.queue = asyncio.Queue(capacity)
        self.workers = [asyncio.create_task(self.work(handler)) for _ in range(concurrency)]

    async def work(self, handler):
        while True:
            payload = await self.queue.get()
            with suppress(Exception):
                await handler(payload)
            self.queue.task_done()


class AsyncioPool(Adapter):
    name = "asyncio.Queue"
    parallel = True
    settle = settle_tasks

    def reset(self, concurrency, capacity=0):
        self.pool = WorkerPool(self.handle_async, concurrency, capacity)  # The kit cancels its tasks at the next reset.

    def add(self, job):
        try:
            self.pool.queue.put_nowait(job)
        except asyncio.QueueFull:
            raise Refused from None

    async def wait(self):
        await self.pool.queue.join()

    def observe(self):
        return {"pending": self.pool.queue.qsize()}


if __name__ == "__main__":
    serve(AsyncioPool)
