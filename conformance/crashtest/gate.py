"""The HTTP gate. A handler posts its job's name, and blocks until the trial decides how the attempt ends."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import h11

from .listener import Connection

Answer = Literal["ok", "error"]

_CHUNK = 4096


@dataclass(eq=False)
class GateCall:
    job: str
    _connection: Connection
    _http: h11.Connection

    def answer(self, body: str, status: int = 200) -> None:
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
        events = h11.Response(status_code=status, headers=headers), h11.Data(body.encode()), h11.EndOfMessage()
        with suppress(h11.LocalProtocolError):
            self._connection.send(self._connection.writer, b"".join(self._http.send(each) or b"" for each in events))
        self._connection.cut()


async def serve_gate(connection: Connection, on_call: Callable[[GateCall], Callable[[], None]]) -> None:
    """`on_call` returns what to call when the connection closes."""
    http, job = h11.Connection(h11.SERVER), ""
    try:
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                # As HTTP/1.0, a request needs no Host header. One request is all that a connection serves anyway.
                http.receive_data((await connection.reader.read(_CHUNK)).replace(b" HTTP/1.1\r\n", b" HTTP/1.0\r\n"))
            elif isinstance(event, h11.Request):
                job = event.target.decode(errors="replace").partition("?")[0].strip("/")
            elif isinstance(event, h11.ConnectionClosed):
                return
    except h11.RemoteProtocolError:
        return
    on_close = on_call(GateCall(job, connection, http))
    try:
        while await connection.reader.read(_CHUNK):
            pass
    finally:
        on_close()
