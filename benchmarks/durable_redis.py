"""A private Redis that writes every change to disk before it replies, and can be killed and started again."""

import subprocess
from pathlib import Path

from queuespec.adapters.tools import find_tool


class DurableRedis:
    def __init__(self, folder: Path) -> None:
        socket = folder / "redis.sock"
        self.url = f"unix://{socket}"
        self._argv = [find_tool("redis-server"), "--port", "0", "--unixsocket", socket, "--dir", folder, "--save", ""]
        self._argv += ["--appendonly", "yes", "--appendfsync", "always", "--logfile", folder / "redis.log"]
        self._server = subprocess.Popen(self._argv)

    def kill(self) -> None:
        self._server.kill()
        self._server.wait()

    def kill_and_restart(self) -> None:
        self.kill()
        self._server = subprocess.Popen(self._argv)
