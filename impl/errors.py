"""What the queue raises, and what a handler may raise to decide what happens to its job."""


class QueueError(Exception):
    """The base of every error that the queue raises."""


class Refused(QueueError):
    """The call is not allowed now, and changed nothing. `reason` is a word to match on, such as `paused` or `full`."""

    def __init__(self, call: str, reason: str) -> None:
        super().__init__(f"{call} refused: {reason}")
        self.reason = reason


class JobFailed(QueueError):
    """The job's last attempt failed, and it was archived."""


class JobCancelled(QueueError):
    """The job was cancelled, archived or deleted by a call, so it has no result."""


class ResultExpired(QueueError):
    """The job was deleted so long ago that the store no longer knows how it ended."""


class JobLost(QueueError):
    """The store lost its data, and the job with it. The job may never have run."""


class LeaseExpired(QueueError):
    """The error of an attempt whose worker died."""


class Deadlock(QueueError, RuntimeError):
    """A handler made a blocking call that could never return. The call changed nothing."""


class EncodingError(QueueError):
    """A payload or a result cannot be stored."""


class StoreError(QueueError):
    """The store cannot be reached, or will not serve."""


class UnknownFormat(StoreError):
    """The store's data is in a format that this release does not know, and is left untouched."""


class SkipRetry(Exception):
    """Raise this in a handler to fail the job for good, whatever retries it has left."""


class Revoke(Exception):
    """Raise this in a handler to delete the job, despite any retention. It is a success, whose result is `result`."""

    def __init__(self, result: object = None) -> None:
        super().__init__(result)
        self.result = result
