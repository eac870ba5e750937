"""If the reply to Dramatiq's fetch is lost, the job stays reserved for a worker that never got it, until that one dies.

pip install 'dramatiq[redis]==2.2.1' && python dramatiq_strands_a_job.py
"""

import os
import select
import socket
import threading
from contextlib import suppress

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from processes import PORT, URL, python, ran, redis_server, store, within

dramatiq.set_broker(RedisBroker(url=os.environ.get("PROXY", URL), heartbeat_timeout=2000, maintenance_chance=1_000_000))
WORKER = ("dramatiq", "dramatiq_strands_a_job", "--processes", "1", "--threads", "1")
dropped = threading.Event()


@dramatiq.actor
def work(job):
    store.sadd("ran", job)


def forward(client):
    """Pass everything on, but close the connection in place of the first reply that holds a job."""
    with client, socket.create_connection(("127.0.0.1", PORT)) as server, suppress(OSError):
        while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
            if source is server and b"reply lost" in data and not dropped.is_set():
                return dropped.set()
            (client if source is server else server).sendall(data)
    return None


def serve(listener):
    while True:
        threading.Thread(target=forward, args=[listener.accept()[0]], daemon=True).start()


if __name__ == "__main__":
    with redis_server():
        proxy = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=serve, args=[proxy], daemon=True).start()
        with python(*WORKER, PROXY=f"redis://127.0.0.1:{proxy.getsockname()[1]}/0"):
            work.send("reply lost")
            assert dropped.wait(60)
            work.send("later")
            assert within(60, lambda: ran("later"))
            print("while that worker lives: runs", within(6, lambda: ran("reply lost")))
        with python(*WORKER):
            print("after it is killed: runs", within(60, lambda: ran("reply lost")))
