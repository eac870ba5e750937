"""Faults of a topic."""

from .planting import Fault, Store


class OnlyTheFirstSubscriberHears(Fault):
    breaks = "publish.reaches-subscribers"
    observe = None

    class store_class(Store):
        def publish(self, *arguments):
            jobs = super().publish(*arguments)
            for job in jobs[1:]:
                self._move(job, "deleted")
            return jobs


class OnlyTheFastestSubscriberCanBeFull(Fault):
    breaks = "publish.refused"

    class store_class(Store):
        def publish(self, topic, payload, options, delay, capacity):
            has_room = capacity and min(self.lengths([*self._subscribers[topic]]), default=0) < capacity
            return super().publish(topic, payload, options, delay, None if has_room else capacity)


class ResubscribingFindsOldPayloads(Fault):
    breaks = "unsubscribe.drops-unread"
    observe = None

    class store_class(Store):
        def unsubscribe(self, topic, queue):
            del self._subscribers[topic][queue]


class RestartDropsTheSubscription(Fault):
    breaks = "publish.reaches-subscribers"

    def restart(self, worker=0):
        super().restart(worker)
        self.store._subscribers[self.topic.address].pop(f"{self.topic.address}/{worker}", None)
