"""A private PostgreSQL server."""

import os
import pwd
import secrets
import shutil
import subprocess
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from .server import server_folder, serving

_DEBIAN_FOLDERS = "usr/lib/postgresql/*/bin"
"""Debian and Ubuntu keep the server's programs off PATH."""
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "1000",
    "shared_buffers": "64MB",
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "jit": "off",
    "lc_messages": "C",
}


@contextmanager
def private_postgres() -> Generator[str]:
    """The URL of an empty database, as its superuser, on a new server that ends with the block.

    It listens on a free loopback port and has a password. It does not sync its files.
    """
    programs, password, account = _programs(), secrets.token_hex(16), _account()
    with server_folder("postgres") as folder:
        (folder / "password").write_text(password)
        if account:
            os.chown(folder, account["user"], account["group"])
            os.chown(folder / "password", account["user"], account["group"])
        data = ["-D", str(folder / "data")]
        options = ["--username=queuespec", "--pwfile=password", "--auth=md5", "-E", "UTF8", "--no-locale", "--no-sync"]
        try:
            made = subprocess.run(
                [programs / "initdb", *data, *options], cwd=folder, capture_output=True, errors="replace", **account
            )
        except OSError as error:
            raise InputError(f"cannot run {programs / 'initdb'}: {error.strerror}") from error
        if made.returncode:
            raise InputError(f"initdb failed. It said:\n{made.stderr.strip()}")
        settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        with serving(
            lambda port: [programs / "postgres", *data, "-p", str(port), *settings],
            folder,
            ready="ready to accept connections",
            stop_signal="QUIT",
            **account,
        ) as port:
            yield f"postgresql://queuespec:{password}@127.0.0.1:{port}/postgres?sslmode=disable"


def _programs() -> Path:
    newest_first = sorted(Path("/").glob(_DEBIAN_FOLDERS), key=lambda path: path.parent.name.zfill(4), reverse=True)
    if initdb := shutil.which("initdb", path=os.pathsep.join(map(str, [*os.get_exec_path(), *newest_first]))):
        return Path(initdb).resolve().parent
    raise InputError(
        "this target needs PostgreSQL's initdb and postgres, which are not on PATH. "
        "Install PostgreSQL (`apt-get install postgresql`, `brew install postgresql`)"
    )


def _account() -> dict[str, Any]:
    """The options of `subprocess` with which root runs a program as `nobody`. PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
