"""An adapter whose queue is the model itself, with any ops and any choices: `python simulated.py HELLO CHOICES`.

It proves nothing of the model. It shows that the checker covers and learns whatever a sound queue serves and chooses.
"""

import json
import sys
from random import Random

import msgspec

from queuespec.conformance import Command
from queuespec.model import CHOICES, OPS, Call, Hello, initial, profile, react
from queuespec.model.core.state import nodes
from queuespec.model.features.observations import READINGS
from queuespec.model.features.topics import worker_of


def simulated(hello, choices=None):
    return Command([sys.executable, __file__, json.dumps({"name": "simulated", **hello}), json.dumps(choices or {})])


def any_queue(seed):
    """A description with some of the ops and fields, and a value for every choice. Odd seeds declare some too."""
    random = Random(seed)

    def some(names):
        return [name for name in sorted(names) if random.random() < 0.6]

    hello = {
        "ops": sorted({"reset", "add", "finish", "settle", "advance", *some(OPS)}),
        "add_fields": some(("delay", "max_retry", "retention", "timeout", "priority", "key", "queue")),
        "reset_fields": some(("capacity", "queues", "strategy", "workers")),
        "retry_delay": random.choice((0, 10, 3600)),
        "lease": 3600,
        **dict.fromkeys(some(("panic", "skip_retry", "revoke")), True),
    }
    if seed % 2:
        declarable = {name: choice.declared_only for name, choice in CHOICES.items() if name != "prefetch"}
        hello["choices"] = {
            name: random.choice(values) for name, values in declarable.items() if values and random.random() < 0.3
        }
        hello |= random.choice(
            ({"max_recoveries": 1}, {"priorities": 4}, {"backoffs": [[10, 20], [40, 80]]}, {"reserves": 2})
        )
    return hello, {
        name: random.choice(choice.learnable) for name, choice in CHOICES.items() if choice.learnt
    } | hello.get("choices", {})


def serve(description, chosen):
    hello, choices = msgspec.convert(description, Hello), profile("common", chosen).likeliest
    state, names = None, []
    for text in sys.stdin:
        line = json.loads(text)
        call, said = msgspec.convert(line, Call), [{"id": line["id"]}]
        if call.op == "hello":
            said[0] |= description
        elif call.op == "reset":
            state, names = initial(hello, call, choices), []
        elif call.op == "observe":
            said[0] |= {field: READINGS[field].values(state, "")[0] for field in ("status", "pending", "processing")}
            said[0]["jobs"] = {name: READINGS["jobs"].values(state, name)[0] for name in names}
        elif call.op != "settle":
            names += [call.job] * (call.op == "add")
            if call.op == "finish":
                call = msgspec.structs.replace(call, worker=worker_of(call.job) % len(nodes(state)))
            state, taken, _, returned = react(state, call)
            said = [{"event": transition.event, "job": job} for transition, job in taken if transition.event]
            said += [{"id": each.id} | ({"error": error} if error else {}) for each, error in returned]
        print(*map(json.dumps, said), sep="\n", flush=True)


if __name__ == "__main__":
    serve(*map(json.loads, sys.argv[1:]))
