"""The adapter of the sound queue. It declares no choice, so a fault must be wrong under every choice."""

from collections.abc import Callable
from typing import ClassVar

from queuespec.conformance.kit import Adapter, settle_threads

from .job_queue import HOUR, Job, JobQueue, Waiter


class Sound(Adapter):
    queue_class: ClassVar[type[JobQueue]] = JobQueue
    panic = skip_retry = revoke = results = parallel = True
    retry_delay = lease = HOUR
    settle = settle_threads

    def reset(self, concurrency: int, auto_run: bool = True, capacity: int | None = None) -> None:
        self.queue = self.queue_class(self.handle, concurrency, auto_run, capacity)
        self.waiters: list[Waiter] = []

    def close(self) -> None:
        with self.queue.lock:
            self.queue.mode = "stopped"
        for waiter in self.waiters:
            waiter.released.set()

    def _locked(self, method: Callable[..., object], *arguments: object) -> object:
        with self.queue.lock:
            return method(*arguments)

    def _block(self, kind: str, job: Job | None = None) -> dict[str, str]:
        waiter = Waiter(kind, job)
        self.waiters.append(waiter)
        self._locked(self.queue.enlist, waiter)
        waiter.released.wait()
        return waiter.report

    def add(
        self,
        job: str,
        delay: float = 0,
        max_retry: int = 0,
        retention: float = 0,
        timeout: float = 0,
        priority: int = 0,
        key: str | None = None,
    ) -> None:
        self._locked(self.queue.add, Job(job, delay, max_retry, retention, timeout, priority, key))

    def cancel(self, job: str) -> None:
        self._locked(self.queue.cancel, self.queue.jobs[job])

    def run_now(self, job: str) -> None:
        self._locked(self.queue.run_now, self.queue.jobs[job])

    def archive(self, job: str) -> None:
        self._locked(self.queue.archive, self.queue.jobs[job])

    def delete(self, job: str) -> None:
        self._locked(self.queue.delete, self.queue.jobs[job])

    def purge(self) -> None:
        self._locked(self.queue.purge)

    def close_queue(self) -> None:
        self._locked(self.queue.close_queue)

    def start(self) -> None:
        self._locked(self.queue.start)

    def pause(self) -> None:
        self._locked(self.queue.pause)

    def resume(self) -> None:
        self._locked(self.queue.resume)

    def stop(self) -> None:
        self._locked(self.queue.stop)

    def crash(self) -> None:
        self._locked(self.queue.crash)

    def tune(self, concurrency: int) -> None:
        self._locked(self.queue.tune, concurrency)

    def advance(self, seconds: float) -> None:
        self._locked(self.queue.advance, seconds)

    def observe(self) -> object:
        return self._locked(self.queue.observe)

    def wait_job(self, job: str) -> dict[str, str]:
        return self._block("job", self.queue.jobs[job])

    def wait(self) -> None:
        self._block("wait")

    def wait_until_idle(self) -> None:
        self._block("idle")

    def wait_until_paused(self) -> None:
        self._block("paused")

    def wait_until_stopped(self) -> None:
        self._block("stopped")

    def wait_and_pause(self) -> None:
        self.wait()
        self.pause()

    def pause_and_wait(self) -> None:
        self.pause()
        self.wait_until_paused()

    def wait_and_stop(self) -> None:
        self.wait()
        self.stop()

    def stop_and_wait(self) -> None:
        self.stop()
        self.wait_until_stopped()

    def restart(self) -> None:
        self.stop_and_wait()
        self.start()
