"""The standard library's ThreadPoolExecutor under test:  queuespec check -- python examples/thread_pool.py"""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

from queuespec.conformance.kit import Adapter, JobFailed, Refused, serve, settle_threads


class ThreadPool(Adapter):
    name = "ThreadPoolExecutor"
    results = True
    parallel = True
    settle = settle_threads

    def reset(self, concurrency):
        self.pool = ThreadPoolExecutor(max_workers=concurrency)
        self.futures = {}
        self.cancelling = threading.Lock()  # Future.cancel does not say which of two callers came first.

    def close(self):
        self.pool.shutdown(cancel_futures=True)

    def add(self, job):
        try:
            self.futures[job] = self.pool.submit(self.handle, job)
        except RuntimeError:  # The pool is shut down.
            raise Refused from None

    def close_queue(self):
        self.pool.shutdown(wait=False)

    def cancel(self, job):
        future = self.futures[job]
        with self.cancelling:
            if future.cancelled() or not future.cancel():
                raise Refused("job_closed" if future.done() else "job_active")

    def wait_job(self, job):
        try:
            return {"result": self.futures[job].result()}
        except JobFailed as failure:
            return {"failure": str(failure)}
        except CancelledError:
            return {}


if __name__ == "__main__":
    serve(ThreadPool)
