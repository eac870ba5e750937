"""The reference queue: a threaded job queue that does what the specification says, in memory or on Redis.

    worker = Worker(print, concurrency=4)
    worker.bind_queue().add("hello")
    worker.wait()

To learn the specification from it, read `status` and `worker` for the worker, then `job` for a job's life.
"""

from .attempt import job_context
from .clock import Clock, ManualClock
from .context import Context
from .errors import (
    Deadlock,
    EncodingError,
    JobCancelled,
    JobFailed,
    JobLost,
    LeaseExpired,
    QueueError,
    Refused,
    ResultExpired,
    Revoke,
    SkipRetry,
    StoreError,
    UnknownFormat,
)
from .job import Job, State
from .memory_store import MemoryStore
from .queues import Queue, Topic
from .slots import Counters
from .sources import Strategy
from .status import Status
from .store import Store
from .worker import Worker
lazy from .redis_store import RedisStore as RedisStore

__all__ = [
    "Clock",
    "Context",
    "Counters",
    "Deadlock",
    "EncodingError",
    "Job",
    "JobCancelled",
    "JobFailed",
    "JobLost",
    "LeaseExpired",
    "ManualClock",
    "MemoryStore",
    "Queue",
    "QueueError",
    "Refused",
    "ResultExpired",
    "Revoke",
    "SkipRetry",
    "State",
    "Status",
    "Store",
    "StoreError",
    "Strategy",
    "Topic",
    "UnknownFormat",
    "Worker",
    "job_context",
]
