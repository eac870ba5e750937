"""A queuespec adapter. Check it with:  queuespec check adapter:MyAdapter

It passes as it stands. To put your own queue under test, change the lines marked REPLACE.
Only translate: never work round the queue, and delete any op that it lacks.
"""

from sample_queue import SampleQueue  # REPLACE: import your queue

from queuespec.conformance.kit import Adapter, serve, settle_threads


class MyAdapter(Adapter):
    name = "my-queue"  # REPLACE
    parallel = True  # Delete this if two copies of the adapter would share a store.

    def reset(self, concurrency: int) -> None:
        """Make an empty queue that runs each job with `self.handle(job)`, or `await self.handle_async(job)`."""
        self.queue = SampleQueue(self.handle, concurrency)  # REPLACE

    def close(self) -> None:
        self.queue.shut_down()  # REPLACE

    def add(self, job: str) -> None:
        """`job` is a name. Return once the job is enqueued, not once it has run."""
        self.queue.put(job)  # REPLACE

    # The rest is optional. Each further op of the protocol is one more method, named as the op.

    def pause(self) -> None:
        self.queue.pause()  # REPLACE

    def resume(self) -> None:
        self.queue.resume()  # REPLACE

    def wait_until_idle(self) -> None:
        self.queue.join()  # REPLACE

    def observe(self) -> dict[str, int]:
        return {"pending": len(self.queue.waiting), "processing": self.queue.running}  # REPLACE

    # Right for threads that wait on a Condition, an Event or a queue.Queue. For asyncio tasks use `settle_tasks`.
    # Delete it if your queue polls, or waits on a socket or on another process.
    settle = settle_threads


if __name__ == "__main__":
    serve(MyAdapter)  # To check it in a process of its own:  queuespec check -- python adapter.py
