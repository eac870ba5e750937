"""Finding every process that descends from one of ours, even if it left its session or lost its parent.

Run as a script, this file is the watchdog. It reads `+PID MARK` and `-PID` lines, and when its input closes it kills
the trees that remain. So nothing is left behind even if queuespec is killed outright.
"""

import os
import signal
import sys
from contextlib import suppress

import psutil

MARK = "QUEUESPEC_PROCESS"
"""The environment variable that names the tree of a process. Children inherit it."""
STARTING = -1
"""Stands for the id of a process that is about to start. Until the watchdog has the id, the mark alone finds it."""


class ProcessTrees:
    def __init__(self) -> None:
        self._since = psutil.Process().create_time()
        self._leaders: dict[int, str] = {}
        self._known: dict[int, tuple[int, psutil.Process] | None] = {}
        """For each process, the leader of its tree. None if it is not ours."""

    def add(self, leader: int, mark: str) -> None:
        """`leader` must have started a session of its own."""
        self._leaders[leader] = mark
        self._known.pop(leader, None)

    def forget(self, leader: int) -> None:
        self._leaders.pop(leader, None)

    def members(self, leader: int) -> list[psutil.Process]:
        self.scan()
        return [entry[1] for entry in self._known.values() if entry and entry[0] == leader]

    def scan(self) -> None:
        pids = psutil.pids()
        self._known = {pid: self._known[pid] for pid in pids if pid in self._known}
        for pid in pids:
            self._leader_of(pid)

    def send(self, leader: int, number: signal.Signals) -> None:
        """Signal a whole tree. A member may fork meanwhile, so this goes on until no new one turns up."""
        signalled: set[psutil.Process] = set()
        while fresh := set(self.members(leader)) - signalled:
            for process in fresh:
                with suppress(psutil.Error):
                    process.send_signal(number)
            signalled |= fresh

    def kill(self, leader: int) -> None:
        self.send(leader, signal.SIGSTOP)  # So that no member sees another die, and reacts.
        self.send(leader, signal.SIGKILL)
        self.forget(leader)

    def kill_all(self) -> None:
        for leader in list(self._leaders):
            self.kill(leader)

    def _leader_of(self, pid: int) -> int | None:
        if pid not in self._known:
            self._known[pid] = None
            with suppress(psutil.Error, OSError):
                process, session = psutil.Process(pid), os.getsid(pid)
                leader = session if session in self._leaders else self._leader_of(process.ppid())
                if not leader and process.create_time() >= self._since and (mark := process.environ().get(MARK)):
                    leader = next((each for each, its_mark in self._leaders.items() if its_mark == mark), None)
                self._known[pid] = (leader, process) if leader else None
        entry = self._known[pid]
        return entry[0] if entry else None


def _watch() -> None:
    trees = ProcessTrees()
    for line in sys.stdin:
        pid, _, mark = line[1:].strip().partition(" ")
        if line.startswith("+"):
            trees.add(int(pid), mark)
        else:
            trees.forget(int(pid))
    trees.kill_all()


if __name__ == "__main__":
    _watch()
