"""The specification of a job queue: pure, immutable and table-driven.

Each file in `features` holds its own operations, rules, transitions and choices. `tables` gathers them, `engine` runs
them, and `graphs` turns them into lifecycles.
"""

from .core.choices import Choice, Choices, Undecided, choosing
from .core.messages import Answer, Call, Hello, QueueSpec
from .core.operations import Now, Operation
from .core.state import CLOSED, JOB_STATES, STATUSES, Job, State
from .core.transitions import Rule, Transition
from .engine import MODEL, Model, Move, initial, under_each_choice
from .features.waits import WAITS
from .graphs import Lifecycle, blocking_ops, edges, exists_under, job_moves, left_out, lifecycle
from .profiles import PROFILES, either_of, profile, simplified
from .simulation import Reaction, react
from .tables import (
    ADAPTER_OPS,
    BLOCKING_OPS,
    CALLS,
    CHOICES,
    FEATURES,
    OPERATIONS,
    OPS,
    OPS_MAKING_A_JOB,
    OPS_ON_A_JOB,
    PASSIVE_OPS,
    RULES,
    STAGES,
    STEPS,
    TRANSITIONS,
    ops_that,
)

__all__ = [
    "ADAPTER_OPS",
    "BLOCKING_OPS",
    "CALLS",
    "CHOICES",
    "CLOSED",
    "FEATURES",
    "JOB_STATES",
    "MODEL",
    "OPERATIONS",
    "OPS",
    "OPS_MAKING_A_JOB",
    "OPS_ON_A_JOB",
    "PASSIVE_OPS",
    "PROFILES",
    "RULES",
    "STAGES",
    "STATUSES",
    "STEPS",
    "TRANSITIONS",
    "WAITS",
    "Answer",
    "Call",
    "Choice",
    "Choices",
    "Hello",
    "Job",
    "Lifecycle",
    "Model",
    "Move",
    "Now",
    "Operation",
    "QueueSpec",
    "Reaction",
    "Rule",
    "State",
    "Transition",
    "Undecided",
    "blocking_ops",
    "choosing",
    "edges",
    "either_of",
    "exists_under",
    "initial",
    "job_moves",
    "left_out",
    "lifecycle",
    "ops_that",
    "profile",
    "react",
    "simplified",
    "under_each_choice",
]
