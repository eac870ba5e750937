"""The worker's statuses, and the calls that each of them refuses."""

from typing import Literal

Status = Literal["initiated", "idle", "running", "pausing", "paused", "stopping", "stopped"]
Mode = Literal["new", "work", "pause", "drain", "stop"]
OnStop = Literal["keep", "drain", "drop"]
Call = Literal["start", "pause", "resume", "stop", "tune"]

# A call sets only the mode. The status follows from the mode and from whether a job runs, so idle ⇄ running,
# pausing → paused and stopping → stopped need no code of their own.
# fmt: off
STATUS: dict[Mode, tuple[Status, Status]] = {
    #          no job runs  a job runs
    "new":   ("initiated", "initiated"),
    "work":  ("idle",      "running"),
    "pause": ("paused",    "pausing"),
    "drain": ("stopping",  "stopping"),
    "stop":  ("stopped",   "stopping"),
}

ALLOWED_IN: dict[Call, set[Status]] = {
    "start":  {"initiated",                                                     "stopped"},
    "pause":  {             "idle", "running", "pausing", "paused"},
    "resume": {             "idle", "running",            "paused"},
    "stop":   {             "idle", "running", "pausing", "paused", "stopping", "stopped"},
    "tune":   {             "idle", "running"},
}
# fmt: on


def refusal(status: Status) -> str:
    """The reason that a call gives when this status refuses it."""
    return {"initiated": "not_running", "idle": "running"}.get(status, status)
