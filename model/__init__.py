"""The specification of a job queue: pure, immutable and table-driven.

Each feature's file holds its own rules and transitions. `tables` gathers them, `engine` runs them, `visible` judges a
queue says, and `graphs` turns them into lifecycles.
"""

from .core.choices import CHOICES, PROFILES, Choice, Choices, Undecided, choosing, either_of, profile, simplified
from .core.engine import MODEL, Model, Move, initial, under_each_choice
from .core.messages import Answer, Call, Hello, QueueSpec
from .core.state import CLOSED, JOB_STATES, STATUSES, Job, State
from .core.transitions import Rule, Transition
from .features.waits import STAGES, WAITS
from .graphs import Lifecycle, edges, exists_under, job_moves, left_out, lifecycle
from .simulation import Reaction, react
from .tables import BLOCKING_OPS, CALLS, FEATURES, OPS, RULES, STEPS, TRANSITIONS

__all__ = [
    "BLOCKING_OPS",
    "CALLS",
    "CHOICES",
    "CLOSED",
    "FEATURES",
    "JOB_STATES",
    "MODEL",
    "OPS",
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
    "QueueSpec",
    "Reaction",
    "Rule",
    "State",
    "Transition",
    "Undecided",
    "choosing",
    "edges",
    "either_of",
    "exists_under",
    "initial",
    "job_moves",
    "left_out",
    "lifecycle",
    "profile",
    "react",
    "simplified",
    "under_each_choice",
]
