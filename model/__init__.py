"""The specification of a job queue: pure, immutable and table-driven.

Each concern's file holds its own rules and rows. `tables` gathers them, `machine` runs them, `visible` judges what a
queue says, and `graphs` turns them into lifecycles.
"""

from .choices import CHOICES, PROFILES, Choice, Choices, Undecided, choosing, either_of, profile, simplified
from .graphs import Lifecycle, edges, exists_under, job_moves, left_out, lifecycle
from .machine import MODEL, Model, Move, initial, under_each_choice
from .messages import Answer, Call, Hello, QueueSpec
from .rows import Row, Rule
from .simulation import Reaction, react
from .state import CLOSED, JOB_STATES, STATUSES, Job, State
from .tables import BLOCKING_OPS, CALLS, CONCERNS, OPS, ROWS, RULES, STEPS
from .waits import STAGES, WAITS

__all__ = [
    "BLOCKING_OPS",
    "CALLS",
    "CHOICES",
    "CLOSED",
    "CONCERNS",
    "JOB_STATES",
    "MODEL",
    "OPS",
    "PROFILES",
    "ROWS",
    "RULES",
    "STAGES",
    "STATUSES",
    "STEPS",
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
    "Row",
    "Rule",
    "State",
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
