"""Proving the model over every reachable state.

`system`, `search` and `liveness` are a model checker that knows nothing of queues. `scenes`, `snapshot`, `environment`
and `properties` pose the queue model to it, and `proof` runs the whole.
"""

from .configs import SCENES, Bounds
from .proof import Counterexample, ExploreReport, SceneReport, explore
from .search import Exploration, Trace, search
from .system import Always, AlwaysOnStep, AlwaysPossible, Edge, Eventually, Property, Sometimes, System

__all__ = [
    "SCENES",
    "Always",
    "AlwaysOnStep",
    "AlwaysPossible",
    "Bounds",
    "Counterexample",
    "Edge",
    "Eventually",
    "Exploration",
    "ExploreReport",
    "Property",
    "SceneReport",
    "Sometimes",
    "System",
    "Trace",
    "explore",
    "search",
]
