"""The concerns put together: every rule, and the three tables that everything else reads."""

from .admin import ADMIN
from .batches import BATCHES
from .clock import CLOCK
from .dispatch import DISPATCH
from .outcomes import OUTCOMES
from .queues import QUEUES
from .readings import OBSERVING
from .recovery import RECOVERY
from .topics import TOPICS
from .waits import WAITING, WAITS
from .worker import WORKER

CONCERNS = (WORKER, WAITING, QUEUES, DISPATCH, OUTCOMES, CLOCK, ADMIN, OBSERVING, BATCHES, TOPICS, RECOVERY)

RULES = {rule.id: rule for concern in CONCERNS for rule in concern.rules}

CALLS = tuple(row for concern in CONCERNS for row in concern.calls)
"""Transitions that a call triggers."""
STEPS = tuple(row for concern in CONCERNS for row in concern.steps)
"""Transitions that happen unprompted."""
ROWS = (*CALLS, *STEPS, *WAITS)

ACTS = {op: subjects for concern in CONCERNS for op, subjects in concern.acts.items()}
CHANCES = tuple(chances for concern in CONCERNS for chances in concern.chances)
BLOCKING_OPS = frozenset(row.trigger for row in WAITS)
OPS = frozenset((*ACTS, *BLOCKING_OPS, "observe"))
