"""RQ, imported so that it shares no key with another user of the same Redis.

Left alone it would list our queues and workers beside theirs, and suspending our workers would suspend theirs too.
"""

import os
from importlib import import_module
from importlib.metadata import version
from typing import Any

from .store import PREFIX

os.environ["RQ_KEY_PREFIX"] = PREFIX
if version("rq").startswith("1."):  # These import distutils, which only setuptools still provides.
    import_module("setuptools")
rq: Any = import_module("rq")
for module in ("exceptions", "registry", "scheduler", "suspension", "worker_registration"):
    import_module(f"rq.{module}")

HAS_KEY_PREFIX = hasattr(rq.defaults, "RQ_KEY_PREFIX")
if not HAS_KEY_PREFIX:  # Older releases. Their other keys hold a name that we chose.
    rq.suspension.WORKERS_SUSPENDED = f"{PREFIX}:suspended"
    rq.Queue.redis_queues_keys = f"{PREFIX}:queues"
    rq.SimpleWorker.redis_workers_keys = rq.worker_registration.REDIS_WORKER_KEYS = f"{PREFIX}:workers"
