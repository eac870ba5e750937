"""Kombu looks for lost jobs every 100 s. In releases with no setting for that, this step looks every 0.5 s instead."""

from celery.bootsteps import StartStopStep
from kombu.transport.redis import Channel


class RestoreOften(StartStopStep):
    requires = ("celery.worker.consumer.tasks:Tasks",)
    enabled = not hasattr(Channel, "unacked_restore_interval")
    timer = None

    def start(self, consumer):
        restore = consumer.connection.transport.cycle.maybe_restore_messages
        self.timer = consumer.timer.call_repeatedly(0.05, restore)  # One call in ten looks.

    def stop(self, consumer):
        if self.timer:
            self.timer.cancel()
