"""A small, sound queue on Redis. The environment variable PLANT names one mistake to make.

It starts in a few milliseconds, because it imports almost nothing. That keeps the tests quick.
"""

import _signal as signal
import _socket as socket
import _thread as thread
import os
import sys
import time

PLANT = os.environ.get("PLANT", "")
LEASE = float(os.environ.get("LEASE", "0.9"))
RETRIES = 1

TAKE = """
local job = redis.call('RPOP', 'pending')
if job then
  redis.call('ZADD', 'leases', ARGV[1], job)
  redis.call('HSET', 'states', job, 'active')
  redis.call('HSET', 'owners', job, ARGV[2])
end
return job"""
END = """
local job, outcome, owner, fenced = ARGV[1], ARGV[2], ARGV[3], ARGV[4] == 'fenced'
if fenced and redis.call('HGET', 'owners', job) ~= owner then return end
redis.call('ZREM', 'leases', job)
redis.call('HDEL', 'owners', job)
if outcome == 'ok' then return redis.call('HSET', 'states', job, 'completed') end
if redis.call('HINCRBY', 'failures', job, 1) > tonumber(ARGV[5]) then
  return redis.call('HSET', 'states', job, 'archived')
end
redis.call('HSET', 'states', job, 'pending')
redis.call('LPUSH', 'pending', job)"""
EXPIRE = """
for _, job in ipairs(redis.call('ZRANGEBYSCORE', 'leases', 0, ARGV[1])) do
  redis.call('ZREM', 'leases', job)
  redis.call('HDEL', 'owners', job)
  redis.call('HSET', 'states', job, 'pending')
  redis.call('LPUSH', 'pending', job)
end"""
ADD = """
if redis.call('HSETNX', 'states', ARGV[1], 'pending') == 1 then redis.call('LPUSH', 'pending', ARGV[1]) end"""
CANCEL = """
local removed = redis.call('LREM', 'pending', 0, ARGV[1])
if removed > 0 then redis.call('HSET', 'states', ARGV[1], 'deleted') end
return removed"""


def connect(url):
    connection = socket.socket()
    connection.connect(("127.0.0.1", int(url.rpartition(":")[2].partition("/")[0])))
    return connection


class Store:
    def __init__(self):
        self.connection = None

    def __call__(self, *words):
        try:
            if not self.connection:
                url = os.environ["QUEUESPEC_STORE_URL"]
                self.connection, self.received = connect(url), b""
                self("AUTH", url.split(":")[2].partition("@")[0])
            parts = "".join(f"${len(str(word))}\r\n{word}\r\n" for word in words)
            self.connection.sendall(f"*{len(words)}\r\n{parts}".encode())
            return self.reply()
        except OSError:
            self.connection = None
            raise

    def line(self):
        while b"\r\n" not in self.received:
            self.received += (data := self.connection.recv(4096))
            if not data:
                raise ConnectionError
        line, _, self.received = self.received.partition(b"\r\n")
        return line.decode()

    def reply(self):
        line = self.line()
        if line[1:] == "-1":
            return None
        if line[0] == "*":
            return [self.reply() for _ in range(int(line[1:]))]
        return self.line() if line[0] == "$" else int(line[1:]) if line[0] == ":" else line[1:]


def handle(job):
    gate, reply = connect(os.environ["QUEUESPEC_GATE_URL"]), b""
    gate.sendall(f"POST /{job} HTTP/1.0\r\n\r\n".encode())
    while data := gate.recv(4096):
        reply += data
    return "ok" if reply.endswith(b"ok") else "error"


def take(store, me):
    until = time.time() + LEASE
    if PLANT == "pop-then-lease":
        job = store("RPOP", "pending")
    elif PLANT == "peek-then-remove":
        job = store("LINDEX", "pending", -1)
    else:
        return store("EVAL", f"{TAKE} -- {me}" if PLANT == "unique-scripts" else TAKE, 0, until, me)
    if job:
        lease = "redis.call('ZADD', 'leases', ARGV[2], ARGV[1]); redis.call('HSET', 'owners', ARGV[1], ARGV[3])"
        store("EVAL", f"redis.call('LREM', 'pending', 0, ARGV[1]); {lease}", 0, job, until, me)
    return job


def expire(store):
    if PLANT == "long-lock" and not store("SET", "recovering", 1, "NX", "EX", 900):
        return
    if PLANT != "racing-recovery":
        store("EVAL", EXPIRE, 0, time.time())
        return
    for job in store("ZRANGEBYSCORE", "leases", 0, time.time()):
        store("EVAL", "redis.call('ZREM', 'leases', ARGV[1]); redis.call('LPUSH', 'pending', ARGV[1])", 0, job)


def renew(running):
    store = Store()
    while PLANT != "no-renewal":
        time.sleep(LEASE / 4)
        for job in list(running):
            try:  # noqa: SIM105
                store("ZADD", "leases", "XX", time.time() + LEASE, job)
            except OSError:
                pass


def work():
    store, me, running, stopping = Store(), os.urandom(8).hex(), set(), []
    signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
    thread.start_new_thread(renew, (running,))
    is_first = True
    if PLANT == "peek-then-remove":  # Workers that start together must not poll in step by themselves.
        time.sleep(os.getpid() % 5 / 10)
    while not stopping or (PLANT == "deaf-while-down" and not store.connection):
        try:
            if is_first or PLANT != "recover-at-start":
                expire(store)
            is_first = False
            if not (job := take(store, me)):
                time.sleep(0.5 if PLANT == "peek-then-remove" else 0.05)  # Far longer than a hold.
                continue
            running.add(job)
            outcome = handle(job)
            running.clear()
            if PLANT != "no-ack":
                store("EVAL", END, 0, job, outcome, me, "open" if PLANT == "no-fencing" else "fenced", RETRIES)
        except OSError:
            while PLANT == "no-reconnect" and not stopping:
                time.sleep(0.05)
            time.sleep(0.05)


def cancel(store, job):
    if PLANT == "modest-cancel":  # No mistake: it reports failure, but the job is gone.
        return store("EVAL", CANCEL, 0, job) and False
    if PLANT != "check-then-cancel":
        return store("EVAL", CANCEL, 0, job)
    is_pending = store("HGET", "states", job) == "pending"
    if is_pending:
        store("EVAL", CANCEL, 0, job)
    return is_pending


match sys.argv[1:]:
    case ["work"]:
        work()
    case ["add", job]:
        Store()("EVAL", ADD, 0, job)
    case ["state", job]:
        print(Store()("HGET", "states", job) or "deleted")
    case ["cancel", job]:
        sys.exit(not cancel(Store(), job))
