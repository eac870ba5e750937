"""The concerns put together: every rule, and the three tables that everything else reads."""

from .features.admin import ADMIN
from .features.batches import BATCHES
from .features.clock import CLOCK
from .features.dispatch import DISPATCH
from .features.observations import OBSERVING
from .features.outcomes import OUTCOMES
from .features.queues import QUEUES
from .features.recovery import RECOVERY
from .features.topics import TOPICS
from .features.waits import WAITING, WAITS
from .features.worker import WORKER

FEATURES = (WORKER, WAITING, QUEUES, DISPATCH, OUTCOMES, CLOCK, ADMIN, OBSERVING, BATCHES, TOPICS, RECOVERY)

RULES = {rule.id: rule for concern in FEATURES for rule in concern.rules}

CALLS = tuple(transition for concern in FEATURES for transition in concern.calls)
"""Transitions that a call triggers."""
STEPS = tuple(transition for concern in FEATURES for transition in concern.steps)
"""Transitions that happen unprompted."""
TRANSITIONS = (*CALLS, *STEPS, *WAITS)

ACTS = {op: subjects for concern in FEATURES for op, subjects in concern.acts.items()}
CHANCES = tuple(chances for concern in FEATURES for chances in concern.chances)
BLOCKING_OPS = frozenset(transition.trigger for transition in WAITS)
OPS = frozenset((*ACTS, *BLOCKING_OPS, "observe"))
