"""How long a trial waits. Each wait is at least what the deployment declared, or what it was seen to need."""

from dataclasses import dataclass


@dataclass
class Timing:
    recovery: float
    backoff: float = 0.0
    """The longest that a retry or a delayed job took to start, with no fault."""
    is_measured: bool = False
    """Whether the runs that show `backoff` have ended."""
    backoff_is_too_long: bool = False
    warm_up: float = 0.0
    """How long a worker takes from its first request to its first job."""

    longest_backoff: float = 20.0
    """How long a first retry or a delayed job may take to start. A deployment does not declare that."""
    reconnect: float = 20.0
    """How long a client may take to connect again, beyond twice the length of the outage."""
    stop: float = 30.0
    """How long a worker with no job may take to exit: the usual grace period of Kubernetes and Heroku."""
    long_outage: float = 12.0
    """Longer than the timeouts of common clients. ioredis gives a command up after about 10 s."""
    short_outage: float = 0.5
    handler: float = 0.1
    """How long a handler runs. It is enough for its worker to finish the writes that go with a start."""

    @property
    def margin(self) -> float:
        """How long past `recovery` something must be missing before that is a failure."""
        return max(3.0, min(2 * self.recovery, 15 + self.recovery / 20))

    @property
    def is_slow(self) -> bool:
        """Whether waiting for a lease takes far longer than starting one more process."""
        return self.recovery >= 15

    @property
    def hold(self) -> float:
        return min(self.recovery / 8, 2.0)

    @property
    def rendezvous(self) -> float:
        """How long a poll may wait for that of another worker. It must stay under every client's timeout."""
        return min(self.recovery / 2, 0.8)

    @property
    def harmless_delay(self) -> float:
        """A longer delay may have cost a worker its lease, as a freeze would."""
        return self.recovery / 4

    @property
    def grace(self) -> float:
        """From SIGTERM to SIGKILL. Docker allows 10 s."""
        return min(10.0, max(3.0, 2 * self.recovery))

    @property
    def brief_watch(self) -> float:
        """How long to watch for a repeat that no lease could be delaying."""
        return min(self.recovery, 5.0)
