"""If Redis is away while Dramatiq enqueues a retry, it logs the error and then acknowledges the job. Nothing is left.

pip install 'dramatiq[redis]==2.2.1' && python dramatiq_loses_a_retry.py
"""

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from processes import URL, python, ran, redis_server, store, within

dramatiq.set_broker(RedisBroker(url=URL, heartbeat_timeout=2000, maintenance_chance=1_000_000))
WORKER = ("dramatiq", "dramatiq_loses_a_retry", "--processes", "1", "--threads", "1")


@dramatiq.actor(max_retries=5, min_backoff=100, max_backoff=100)
def work(job):
    if job == "fails once" and store.incr("attempts") == 1:
        store.shutdown(save=True)
        raise RuntimeError("this attempt fails while Redis restarts")
    store.sadd("ran", job)


if __name__ == "__main__":
    with redis_server() as restart_when_it_ends, python(*WORKER):
        work.send("fails once")
        restart_when_it_ends()
        work.send("later")
        assert within(60, lambda: ran("later"))
        print("failed during a restart of Redis: runs again", within(6, lambda: ran("fails once")))
        print("messages left in Redis, dead letters included:", sum(map(store.hlen, store.keys("*.msgs"))))
