"""Faults in filling and freeing slots."""

from queuespec.impl.job import is_failure

from .planting import Fault, Store, Worker


class RaisingTheLimitStartsOneJob(Fault):
    breaks = "dispatch.fills-free-slots"

    class store_class(Store):
        just_tuned = False

        def exchange(self, ended, wanted):
            one_only, self.just_tuned = self.just_tuned, False
            return super().exchange(ended, [(queue, 1) for queue, _ in wanted[:1]] if one_only else wanted)

    class worker_class(Worker):
        def tune(self, concurrency):
            with self._lock:
                super().tune(concurrency)
                self.store.just_tuned = self._slots._is_dispatch_queued


class LoweredLimitWaitsForIdleness(Fault):
    breaks = "dispatch.within-limit"

    class worker_class(Worker):
        def tune(self, concurrency):
            with self._lock:
                super().tune(concurrency)
                self._slots.limit = max(concurrency, len(self._slots.running))


class PoolNeverGrowsPastEight(Fault):
    breaks = "dispatch.fills-free-slots"

    class worker_class(Worker):
        def __init__(self, handler, concurrency, **settings):
            super().__init__(handler, min(concurrency, 8), **settings)


class _Leaky(Worker):
    """Loses a slot, though never its last, whenever `leaks` says so of an attempt's error."""

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        slots, free = self._slots, self._slots._free

        def leaky_free(ended):
            free(ended)
            slots.limit = max(1, slots.limit - sum(self.leaks(error) for _, (_, error) in ended))

        slots._free = leaky_free


class PanicLeaksASlot(Fault):
    breaks = "dispatch.fills-free-slots"

    class worker_class(_Leaky):
        def leaks(self, error):
            return isinstance(error, SystemExit)


class TimeoutLeaksASlot(Fault):
    breaks = "dispatch.fills-free-slots"

    class worker_class(_Leaky):
        def leaks(self, error):
            return isinstance(error, TimeoutError)


class FailureWhileHaltingLeaksASlot(Fault):
    breaks = "dispatch.fills-free-slots"

    class worker_class(_Leaky):
        def leaks(self, error):
            return is_failure(error) and self._mode != "work"


class StopDrainsTheBacklog(Fault):
    breaks = "dispatch.not-while-halted"

    class worker_class(Worker):
        def stop(self):
            with self._lock:
                was_running = self.status == "running"
                super().stop()
                self._slots._is_open = was_running


class RunNowIgnoresAPause(Fault):
    breaks = "dispatch.not-while-halted"

    def run_now(self, job):
        super().run_now(job)
        if self.worker.status == "paused":
            with self.store.lock:
                self.worker._slots.open()


class RaisingTheLimitRunsAJobAgain(Fault):
    breaks = "dispatch.once"

    def tune(self, concurrency, worker=0):
        with self.store.lock:
            slots = self.workers[worker]._slots
            running = [*slots.running]
            super().tune(concurrency, worker)
            if 0 < len(running) < concurrency:
                slots._threads.grow_to(concurrency + 2)
                slots._threads.run(lambda: self._run(worker, running[0].payload))
