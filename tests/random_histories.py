"""Histories of a sound queue that takes its time: the model, making any move that it may and reporting each late."""

from random import Random

import msgspec

from queuespec.conformance.oracle import matching
from queuespec.conformance.oracle.candidate import Candidate
from queuespec.model import MODEL, OPS, OPS_ON_A_JOB, Answer, Call, Hello, initial
from queuespec.model.features.observations import READINGS
from queuespec.model.features.outcomes import result_of

HELLO = Hello("random", (*sorted(OPS), "settle"), results=True, retry_delay=10, lease=10)
_RARE_OPS = ("pause", "resume", "resume", "purge", "tune", "crash", "advance", "wait", "observe", "observe", "settle")


class RandomQueue:
    def __init__(self, random: Random, choices, hello=HELLO):
        self.random, self.jobs, self.held = random, [], []
        self.lines = [{"id": 0, "op": "reset", "concurrency": random.choice((1, 2, 2))}, {"id": 0}]
        self.now = Candidate(initial(hello, msgspec.convert(self.lines[0], Call), choices))

    def run(self, calls, backlog=0):
        for _ in range(backlog):
            self._call(Call("add", job=self._new_job()))
            self._go_on(1)
        ops = [*["add", "finish"] * 6, *self.random.sample([*_RARE_OPS, *sorted(OPS_ON_A_JOB)], 6)]
        for _ in range(calls):
            self._make(self.random.choice(ops))
            self._go_on(self.random.choice((0.7, 0.9)))
        return self.lines

    def _new_job(self):
        self.jobs.append(f"j{len(self.jobs)}")
        return self.jobs[-1]

    def _make(self, op):
        pick = self.random.choice
        if op == "add":
            options = pick([*[{}] * 6, {"max_retry": 1}, {"timeout": 15}, {"retention": 15}, {"delay": 5}])
            self._call(Call(op, job=self._new_job(), **options))
        elif op == "finish" and self.held:
            job = self.held.pop(self.random.randrange(len(self.held)))
            self._call(Call(op, job=job, outcome=pick(("ok", "ok", "error")), value=f"v{len(self.lines)}."))
        elif op in OPS_ON_A_JOB and self.jobs and len(self.now.state.calls) < 3:
            self._call(Call(op, job=pick(self.jobs)))
        elif op in ("observe", "settle"):
            self._go_on(op == "settle")
            said = self._observation() if op == "observe" else {}
            self.lines += [{"id": len(self.lines), "op": op}, {"id": len(self.lines), **said}]
        elif op not in ("finish", *OPS_ON_A_JOB) and len(self.now.state.calls) < 3:
            self.held *= op != "crash"
            self._call(Call(op, **{"tune": {"concurrency": pick((1, 2))}, "advance": {"seconds": 10}}.get(op, {})))

    def _observation(self):
        state = self.now.state
        fields = self.random.sample(["status", "pending", "processing", "completed", "failed"], 2)
        said = {
            field: values[0] for field in fields if (values := READINGS[field].values(state, "")) and values[0] != -1
        }
        said = {field: value for field, value in said.items() if isinstance(value, str) or value >= 0}
        return said | {"jobs": {job: READINGS["jobs"].values(state, job)[0] for job in self.jobs[::3][-3:]}}

    def _call(self, call):
        """The next call is made once this one has returned, unless it is a wait."""
        call = msgspec.structs.replace(call, id=len(self.lines))
        self.lines.append(msgspec.to_builtins(call))
        self.now, _ = self.now.begun(call)
        while not call.op.startswith("wait") and any(each.call is call for each in self.now.state.calls):
            self._step()
        self.held *= call.op != "crash"

    def _go_on(self, eagerness):
        while self.random.random() < eagerness and self._step():
            pass

    def _step(self):
        now = self.now
        returns = [each for each in now.state.calls if MODEL.can_return(each)]
        steps = [
            *((self._move, each) for each, _ in now.successors(0)),
            *((self._event, each) for each in now.unreported),
        ]
        steps += [(self._return, each) for each in returns]
        if steps:
            step, subject = self.random.choice(steps)
            step(subject)
        return bool(steps)

    def _move(self, after):
        self.now = after

    def _event(self, event):
        self.now = matching.reported(self.now, event)
        self.lines.append({"event": event[0], "job": event[1]})
        if event[0] == "started" and event[1] not in self.held:
            self.held.append(event[1])

    def _return(self, opened):
        said = {"error": opened.errors[0]} if opened.errors else {}
        if opened.call.op == "wait_job" and (result := result_of(self.now.state, opened.call.job)):
            said["result" if result.outcome == "ok" else "failure"] = result.value
        self.now = matching.returned(self.now, opened.call, Answer(**said), ())
        self.lines.append({"id": opened.call.id, **said})


def damaged(lines, random):
    """The same history with one thing wrong, or at least different."""
    at = random.choice([at for at, line in enumerate(lines) if at > 1 and "op" not in line])
    line, ops = dict(lines[at]), {each["id"]: each["op"] for each in lines if "op" in each}
    if "event" in line or ops[line["id"]] in ("finish", "settle", "advance", "crash"):
        started = [each for each in lines[: at + 1] if "event" in each]
        return [*lines[: at + 1], *random.sample(started, bool(started)), *lines[at + 1 :]]
    if line.get("jobs"):
        line["jobs"] = dict.fromkeys(line["jobs"], random.choice(("active", "deleted", "archived")))
    elif ops[line["id"]] != "observe" and not line.pop("error", None):
        line["error"] = random.choice(("job_active", "job_closed"))
    return [*lines[:at], line, *lines[at + 1 :]]
