"""A deployment as it runs in one trial: its workers and commands, each behind a proxy and a gate of its own."""

import asyncio
import shlex
import signal
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from ..errors import InputError
from .deployment import Deployment
from .gate import GateCall, serve_gate
from .listener import HOST, Connection, Listener
from .machine import Machine, Process
from .outcome import Event, EventKind
from .requests import Request
from .store import Store, with_port
from .trial import Side

START_LIMIT = 60.0
"""Seconds within which a worker must reach the store, and a command must end."""
_RESTART_PAUSE = 0.2
_MOST_EVENTS = 20_000


class CommandError(InputError):
    """A command of the deployment failed with no fault to explain it."""


@dataclass(eq=False)
class Node:
    """One running command."""

    command: str
    name: str
    started_at: float
    proxy: Listener = field(init=False)
    gate: Listener = field(init=False)
    process: Process = field(init=False)
    connected_at: float | None = None
    """When it first sent a request, or had started and could not."""
    ended: bool = False
    supervised: bool = True
    """Whether another worker is started if this one exits."""


class Observer(Protocol):
    async def on_request(self, node: Node, connection: Connection, request: Request, side: Side) -> None: ...

    def on_call(self, node: Node, call: GateCall) -> Callable[[], None]: ...

    def on_exit(self, node: Node, code: int) -> None:
        """A worker has exited, and we did not kill it."""


class Cluster:
    def __init__(self, deployment: Deployment, machine: Machine, store: Store, observer: Observer | None) -> None:
        self.deployment, self.machine, self.store, self._observer = deployment, machine, store, observer
        self.began = machine.now()
        self.events: list[Event] = []
        self.nodes: list[Node] = []
        self.store_is_up = True
        self.restarts = 0
        self.slowest_start = 0.0
        self._tasks: set[asyncio.Task[Any]] = set()
        self._changed = asyncio.Event()
        self._error: BaseException | None = None

    @property
    def workers(self) -> list[Node]:
        return [node for node in self.nodes if node.command == "worker" and not node.ended]

    @property
    def starting(self) -> list[Node]:
        """The processes that have yet to reach the store."""
        since = self.machine.now() - START_LIMIT
        return [node for node in self.nodes if not (node.ended or node.connected_at) and node.started_at > since]

    def log(self, who: str, kind: EventKind, text: str, detail: str = "", job: str = "") -> None:
        if kind != "request" or len(self.events) < _MOST_EVENTS:
            self.events.append(Event(round(self.machine.now() - self.began, 3), who, kind, text, detail, job))
        if kind != "request":
            self._changed.set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """An error in the task is raised by the next `until`."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    async def until(self, condition: Callable[[], object], seconds: float = float("inf")) -> bool:
        deadline = self.machine.now() + seconds
        while True:
            if self._error:
                raise self._error
            if condition():
                return True
            if (left := deadline - self.machine.now()) <= 0:
                return False
            self._changed.clear()
            timer = asyncio.get_running_loop().call_later(min(left + 0.001, 0.2), self._changed.set)
            try:
                await self._changed.wait()
            finally:
                timer.cancel()

    async def pause(self, seconds: float) -> None:
        await self.until(lambda: False, seconds)

    async def until_calm(self, limit: float) -> None:
        """Wait until no worker wants the CPU. On a busy machine, one that does may only be slow."""
        deadline, calm = self.machine.now() + limit, 0
        while calm < 3 and self.machine.now() < deadline:
            calm = 0 if any(worker.process.wants_cpu() for worker in self.workers) else calm + 1
            await self.pause(0.05)

    async def start_worker(self) -> Node:
        node = await self._start("worker", f"worker {sum(each.command == 'worker' for each in self.nodes) + 1}")
        self.log(node.name, "process", "starts")
        self.spawn(self._supervise(node))
        return node

    async def run(self, command: str, **values: str) -> tuple[int | None, Process]:
        """Run a command to its end. The exit code is None if it did not end in time."""
        node = await self._start(command, command, **values)
        node.process.exit.add_done_callback(lambda _: self._changed.set())
        ended = await self.until(node.process.exit.done, START_LIMIT)
        self.kill(node)
        return node.process.exit.result() if ended else None, node.process

    def failure_of(self, command: str, code: int | None, process: Process) -> CommandError:
        what = f"did not end within {START_LIMIT:g} s" if code is None else f"exited with code {code}"
        return self.blame(command, what, process)

    def blame(self, command: str, what: str, process: Process) -> CommandError:
        line = shlex.join(self.deployment.commands[command])
        return CommandError(f"the {command} command ({line}) {what}. {process.last_words()}")

    async def set_up(self) -> None:
        if "setup" in self.deployment.commands:
            code, process = await self.run("setup")
            if code != 0:
                raise self.failure_of("setup", code, process)

    def kill(self, node: Node) -> None:
        node.ended = True
        node.process.kill()
        node.proxy.close()
        node.gate.close()
        self._changed.set()

    def freeze(self, node: Node) -> None:
        node.process.send(signal.SIGSTOP)

    def thaw(self, node: Node) -> None:
        node.process.send(signal.SIGCONT)

    def stop_store(self) -> None:
        self.store_is_up = False
        for node in self.nodes:
            node.proxy.refuse()

    async def restart_store(self) -> None:
        await self.store.restart()
        self.store_is_up = True
        for node in self.nodes:
            await node.proxy.listen()
        self.log("store", "fault", "is back")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for node in self.nodes:
            self.kill(node)
            node.process.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _start(self, command: str, name: str, **values: str) -> Node:
        node = Node(command, name, self.machine.now())
        node.proxy = Listener(partial(self.store.proxy, intercept=partial(self._intercept, node)), self._fail)
        node.gate = Listener(partial(serve_gate, on_call=partial(self._on_call, node)), self._fail)
        try:
            await node.gate.listen()
            await node.proxy.listen()
            if not self.store_is_up:
                node.proxy.refuse()
            url = with_port(self.store.url, node.proxy.port)
            urls = {"QUEUESPEC_STORE_URL": url, "QUEUESPEC_GATE_URL": f"http://{HOST}:{node.gate.port}"}
            argv = self.deployment.argv(command, store_url=url, **values)
            node.process = Process(self.machine, argv, self.deployment.file.parent, {**self.deployment.env, **urls})
        except BaseException:
            node.proxy.close()
            node.gate.close()
            raise
        self.nodes.append(node)
        return node

    async def _supervise(self, node: Node) -> None:
        code = await asyncio.shield(node.process.exit)
        if node.ended:
            return
        self.kill(node)
        self.log(node.name, "process", "exits", f"with code {code}")
        if self._observer:
            self._observer.on_exit(node, code)
        if node.supervised:
            self.restarts += 1
            await self.until(lambda: self.store_is_up)
            await self.pause(_RESTART_PAUSE * min(self.restarts, 10))
            await self.start_worker()

    async def _intercept(self, node: Node, connection: Connection, request: Request, side: Side) -> None:
        if not node.connected_at:
            node.connected_at = self.machine.now()
            self.slowest_start = max(self.slowest_start, node.connected_at - node.started_at)
            self._changed.set()
        if self._observer and not node.ended:
            await self._observer.on_request(node, connection, request, side)

    def _on_call(self, node: Node, call: GateCall) -> Callable[[], None]:
        return self._observer.on_call(node, call) if self._observer else lambda: None

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)
        self._changed.set()

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._changed.set()
