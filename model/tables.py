"""The features put together: every operation, rule and choice, and the tables that everything else reads."""

from .core.operations import Operation, Trait
from .features.admin import ADMIN
from .features.batches import BATCHES
from .features.cancelling import CANCELLING
from .features.clock import CLOCK
from .features.dispatch import DISPATCH
from .features.observations import OBSERVING
from .features.order import ORDER
from .features.outcomes import OUTCOMES
from .features.queues import QUEUES
from .features.recovery import RECOVERY
from .features.reserving import RESERVING
from .features.topics import TOPICS
from .features.waits import WAITING, WAITS
from .features.worker import WORKER

FEATURES = (
    WORKER,
    WAITING,
    QUEUES,
    ORDER,
    DISPATCH,
    OUTCOMES,
    CLOCK,
    CANCELLING,
    ADMIN,
    OBSERVING,
    BATCHES,
    RESERVING,
    TOPICS,
    RECOVERY,
)

RULES = {rule.id: rule for feature in FEATURES for rule in feature.rules}
CHOICES = {choice.name: choice for feature in FEATURES for choice in feature.choices}

CALLS = tuple(transition for feature in FEATURES for transition in feature.calls)
"""Transitions that a call triggers."""
STEPS = tuple(transition for feature in FEATURES for transition in feature.steps)
"""Transitions that happen unprompted."""
TRANSITIONS = (*CALLS, *STEPS, *WAITS)
ENABLED = tuple(feature.enabled for feature in FEATURES if feature.enabled)

_FRAMING = (
    Operation("hello", traits=("by_adapter",)),
    Operation(
        "reset",
        traits=("by_adapter",),
        fields=("concurrency",),
        options=("capacity", "queues", "strategy", "workers"),
    ),
    Operation("settle", traits=("by_adapter", "passive")),
)
"""Calls that frame a conversation, and are no step of the model."""

OPERATIONS = {op.name: op for op in (*_FRAMING, *(op for feature in FEATURES for op in feature.operations))}


def ops_that(trait: Trait) -> frozenset[str]:
    return frozenset(name for name, op in OPERATIONS.items() if trait in op.traits)


OPS = frozenset(OPERATIONS) - {op.name for op in _FRAMING}
STAGES = {name: op.stages for name, op in OPERATIONS.items() if op.stages}
BLOCKING_OPS = ops_that("waits") | {*STAGES}
PASSIVE_OPS = ops_that("passive")
ADAPTER_OPS = ops_that("by_adapter")
OPS_MAKING_A_JOB = ops_that("makes_job")
OPS_ON_A_JOB = ops_that("takes_job")

TARGETS = {name: op.targets for name, op in OPERATIONS.items() if op.targets}
ACTING_OPS = frozenset(TARGETS) - BLOCKING_OPS
FIRST_STAGES = {name: op.stages or (name,) * (name in TARGETS) for name, op in OPERATIONS.items()}
"""The stages with which a call of each operation opens."""
