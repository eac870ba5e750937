"""Print, as JSON, the settings of the Celery app that the argument names. Runs alone, in the team's own interpreter."""

import json
import math
import os
import sys
import traceback
from importlib import import_module
from typing import Any, cast

_ADDRESSES = ("broker_url", "broker_read_url", "broker_write_url")
_NAMESPACES = ("task_", "worker_", "broker_", "result_", "redis_")
_LEFT_OUT = ("_port", "_db", "_password", "_ssl", "_eager", "_limit", "_concurrency", "_missing_queues", "_expires")
"""The endings of settings that belong to the team's servers, or limit the team's own tasks."""
_POOLS = ("threads", "solo")
_LONGEST_SOFT_SHUTDOWN = 1


def _refuse_network(event: str, _: object) -> None:
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo", "socket.gethostbyname"):
        raise ConnectionRefusedError("queuespec allows no connection while it imports the app")


def _is_plain(value: object) -> bool:
    """A number or a switch can name neither a host nor code."""
    return isinstance(value, int | float) and math.isfinite(value)


def read(spelling: str) -> dict[str, object]:
    celery: Any = import_module("celery")
    utils: Any = import_module("celery.app.utils")
    defaults: dict[str, object] = import_module("celery.app.defaults").DEFAULTS

    # These come before both the settings and the environment, so a task sent during the import goes nowhere.
    declared = {name: getattr(utils.Settings, name).fget for name in (*_ADDRESSES, "result_backend")}
    stand_ins = dict.fromkeys(_ADDRESSES, "memory://") | {"result_backend": "cache+memory://"}
    for name, value in (stand_ins | {"broker_transport": None, "task_always_eager": False}).items():
        setattr(utils.Settings, name, value)

    app = utils.find_app(spelling)
    if not isinstance(app, celery.Celery):
        raise TypeError(f"{spelling} is a {type(app).__name__}, not a Celery app")
    os.environ["CELERY_SKIP_CHECKS"] = "true"  # Django's checks may query its database.
    app.loader.import_default_modules()
    values: dict[str, Any] = {name: app.conf.get(name) for name in defaults if name.startswith(_NAMESPACES)}
    plain_task = app.task(shared=False, lazy=False)(read)  # It takes on the base class and the annotations.
    task = max([plain_task, *app.tasks.values()], key=lambda each: bool(each.acks_late))
    values |= {setting: getattr(task, attribute) for attribute, setting in task.from_config}

    settings: dict[str, object] = {}
    for name, value in values.items():
        if name.endswith(("_transport_options", "_retry_policy")) and value:
            value = {key: each for key, each in cast(dict[str, object], value).items() if _is_plain(each)}
        elif not _is_plain(value) and not (name == "worker_pool" and value in _POOLS):
            continue
        elif name == "worker_soft_shutdown_timeout":
            value = min(value, _LONGEST_SOFT_SHUTDOWN)
        derived = name in ("task_acks_on_failure", "task_acks_on_timeout") and value == task.acks_on_failure_or_timeout
        if value != defaults.get(name) and not derived and not name.endswith(_LEFT_OUT):
            settings[name] = value

    urls = [url for name in _ADDRESSES if (url := declared[name](app.conf)) and url != stand_ins[name]]
    return {
        "version": celery.__version__,
        "transports": [(url if isinstance(url, str) else url[0]).partition(":")[0] for url in urls],
        "has_backend": bool(app.backend_cls or declared["result_backend"](app.conf)),
        "settings": settings,
        "task": None if task is plain_task else task.name,
    }


if __name__ == "__main__":
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the app prints is no part of the answer.
    sys.addaudithook(_refuse_network)
    try:
        print(json.dumps(read(sys.argv[1])), file=answer, flush=True)
    except Exception as error:
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(os.getcwd())]
        places = [
            f"{frame.filename}:{frame.lineno}: {frame.line}" for frame in own if "-packages" not in frame.filename
        ]
        print(*places, f"{type(error).__name__}: {error}", sep="\n", file=sys.stderr, flush=True)
    os._exit(0)  # Without the app's threads and exit handlers.
