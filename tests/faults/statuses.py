"""Faults in the calls that change the worker's status, and in the settings that must outlive them."""

from queuespec import impl
from queuespec.conformance.kit import Refused

from .planting import Fault, Worker


class StartResumesAPausedWorker(Fault):
    breaks = "start.by-status"

    def start(self, worker=0):
        (super().resume if self.workers[worker].status == "paused" else super().start)(worker)


class PauseNamesTheWrongStatus(Fault):
    breaks = "pause.by-status"

    def pause(self, worker=0):
        if self.workers[worker].status == "stopping":
            raise Refused("running")
        super().pause(worker)


class ResumeRevivesAStoppedWorker(Fault):
    breaks = "resume.by-status"

    def resume(self, worker=0):
        (super().start if self.workers[worker].status == "stopped" else super().resume)(worker)


class StopIsRefusedWhilePausing(Fault):
    breaks = "stop.by-status"

    def stop(self, worker=0):
        if self.workers[worker].status == "pausing":
            raise Refused("pausing")
        super().stop(worker)


class TuneComparesWithTheFirstLimit(Fault):
    breaks = "tune.by-status"

    def tune(self, concurrency, worker=0):
        if concurrency == self._settings["concurrency"] and self.workers[worker].status in ("idle", "running"):
            raise Refused("same_concurrency")
        super().tune(concurrency, worker)


class PausedWhileAJobRuns(Fault):
    breaks = "status.follows-work"

    def observe(self, worker=0):
        seen = super().observe(worker)
        return {**seen, "status": seen["status"].replace("pausing", "paused")}


class CancellingAStoppedWorkerIsAnError(Fault):
    breaks = "context.stops-worker"

    def cancel_context(self, worker=0):
        if self.workers[worker].status == "stopped":
            raise Refused("stopped")
        super().cancel_context(worker)


class PausedWorkerIgnoresItsContext(Fault):
    breaks = "wait_until_stopped.returns-when-stopped"

    class worker_class(Worker):
        def _stop_if_cancelled(self):
            if self._mode != "pause":
                super()._stop_if_cancelled()


class StartKeepsTheCancelledContext(Fault):
    breaks = "context.cancelled-by-stop"

    class worker_class(Worker):
        def start(self):
            old = self.context
            super().start()
            if old.cancelled:
                self.context = old


class RestartDoesNotWait(Fault):
    breaks = "restart.in-stages"

    class worker_class(Worker):
        def restart(self):
            self.stop()
            self.start()


class WaitAndPauseHidesItsError(Fault):
    breaks = "wait_and_pause.in-stages"

    class worker_class(Worker):
        def wait_and_pause(self):
            self.wait()
            if self._mode == "work":
                self.pause()


class PauseAndWaitDoesNotWait(Fault):
    breaks = "pause_and_wait.in-stages"

    class worker_class(Worker):
        pause_and_wait = Worker.pause


class WaitAndStopStopsFirst(Fault):
    breaks = "wait_and_stop.in-stages"

    class worker_class(Worker):
        wait_and_stop = Worker.stop


class StopAndWaitWaitsForIdleness(Fault):
    breaks = "stop_and_wait.in-stages"

    class worker_class(Worker):
        def stop_and_wait(self, timeout=None):
            self.stop()
            self._until(self._is_drained, timeout)


class RestartForgetsATunedLimit(Fault):
    breaks = "dispatch.within-limit"

    def restart(self, worker=0):
        restarted = self.workers[worker]
        try:
            restarted.stop_and_wait()
            restarted._slots.limit = self._settings["concurrency"]
            restarted.start()
        except impl.Refused as refusal:
            raise Refused(refusal.reason) from None


class ResumeForgetsARaisedLimit(Fault):
    breaks = "dispatch.fills-free-slots"

    def resume(self, worker=0):
        resumed = self.workers[worker]
        if resumed.status == "paused":
            resumed._slots.limit = min(resumed.concurrency, self._settings["concurrency"])
        super().resume(worker)


class StopForgetsTheStrategy(Fault):
    breaks = "order.strategy"

    class worker_class(Worker):
        def stop(self):
            super().stop()
            self._slots.sources._score = lambda length, had_its_turn: 0


class StopForgetsTheCapacity(Fault):
    breaks = "add.refused-when-full"

    def stop(self, worker=0):
        super().stop(worker)
        for queue in self.queues.values():
            queue.capacity = None


class RestartReopensAClosedQueue(Fault):
    breaks = "add.refused-when-closed"

    class worker_class(Worker):
        def restart(self):
            super().restart()
            self.store._closed_queues.clear()


class SecondRestartLeavesNoDispatcher(Fault):
    breaks = "dispatch.fills-free-slots"

    class worker_class(Worker):
        restarts = 0

        def restart(self):
            self.stop_and_wait()
            self.restarts += 1
            if self.restarts == 2:
                self._slots.open = lambda: None
            self.start()


class PausesAreCounted(Fault):
    """Each pause needs a resume of its own."""

    breaks = "dispatch.fills-free-slots"

    class worker_class(Worker):
        pauses = 0

        def _enter(self, mode):
            with self._lock:
                self.pauses = {"pause": self.pauses + 1, "work": max(self.pauses - 1, 0), "stop": 0}[mode]
                super()._enter(mode)
                if self.pauses:
                    self._slots.close()
