"""A request to the store, as both proxies describe it."""

import re
import socket
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .trial import JOBS, PROBE

_LONGEST_NAME = 120
"""A longer argument is a payload, and says nothing of what kind of request this is."""
_IDENTIFIER = re.compile(
    rf"\b{re.escape(socket.gethostname())}\b|[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}|[A-Za-z]*\d[A-Za-z\d]*"
)


def _spellings(job: str) -> list[bytes]:
    """The name, and the part of its base64 form that is certain at each of the three alignments."""
    name = job.encode()
    return [name, *(b64encode(bytes(pad) + name)[(pad * 8 + 5) // 6 : (pad + len(name)) * 8 // 6] for pad in range(3))]


_JOB_OF = {spelling: job for job in (*JOBS, PROBE) for spelling in _spellings(job)}
_JOB_NAME = re.compile("|".join((*JOBS, PROBE)))
_ANY_JOB = re.compile(b"|".join(map(re.escape, _JOB_OF)))


def names(data: bytes, job: str) -> bool:
    return any(spelling in data for spelling in _spellings(job))


def job_in(data: bytes) -> str:
    found = _ANY_JOB.search(data)
    return _JOB_OF[found[0]] if found else ""


def masked(argument: bytes) -> str:
    """An argument with JOB for a job, and a star for what may differ between runs. Empty if it is a payload."""
    text = argument.decode(errors="replace") if len(argument) <= _LONGEST_NAME else ""
    return _JOB_NAME.sub("JOB", _IDENTIFIER.sub("*", text)) if text.isascii() and text.isprintable() else ""


@dataclass(eq=False)
class Request:
    command: str
    """The same for every request of its kind: command names, or the digest of a script or a statement."""
    label: str
    arguments: Sequence[bytes]
    sent: bytes
    wrote: bool = False
    returned: str = ""
    """The job that the reply names."""
    delay: float = 0.0
    """Seconds for which it waited for another worker's poll."""

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word for each in self.arguments for word in re.findall("[A-Za-z]+", masked(each)))

    @cached_property
    def named(self) -> str:
        """The job that the request itself names."""
        return job_in(self.sent)

    @property
    def job(self) -> str:
        return self.returned or self.named

    @property
    def is_fault_point(self) -> bool:
        return self.wrote or bool(self.returned)
