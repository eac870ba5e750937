"""The kit for adapters written in Python: subclass `Adapter`, and the kit speaks the protocol.

It needs only the standard library, so an adapter starts quickly and runs beside any version of any queue.
"""

from .adapter import Adapter, Refused
from .gates import JobFailed
from .session import Session
from .settling import settle_tasks, settle_threads
from .stdio import serve

__all__ = ["Adapter", "JobFailed", "Refused", "Session", "serve", "settle_tasks", "settle_threads"]
