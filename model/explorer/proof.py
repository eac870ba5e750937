"""Exploring every scene under every profile, and what that proves."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from ..core.choices import Choices, Domains
from ..core.transitions import Transition
from ..engine import Model
from ..features.waits import WAITS
from ..graphs import exists_under
from ..profiles import PROFILES
from ..tables import CALLS, STEPS
from . import delivery
from .configs import LASTING, SCENES, Bounds, ExploreConfig
from .environment import FAIRNESS, Environment
from .narration import narrate
from .properties import PROPERTIES
from .search import Exploration, Verdict, search
from .snapshot import Action, Snapshot
from .system import Sometimes

MAX_STATES = 1_000_000
SCENE_NAMES = (*SCENES, delivery.SCENE)
EVERY_ROW = "every row of every table is taken"
_DEFAULT_BOUNDS = Bounds()


class SceneReport(Struct, frozen=True):
    scene: str
    profile: str
    jobs: int
    states: int
    edges: int
    verdict: Verdict
    same_as: str | None = None
    """The profile whose exploration stands for this one, since they agree on every choice that the scene consults."""


class Counterexample(Struct, frozen=True):
    property: str
    scene: str
    profile: str
    steps: list[str]
    loop: int | None
    """For a lasso: the steps from this index on repeat for ever. If there are none, nothing more need happen."""


class ExploreReport(Struct, frozen=True):
    verdict: Verdict
    bounds: Bounds
    fairness: str
    properties: dict[str, Verdict]
    scenes: list[SceneReport]
    failures: list[Counterexample]
    rows_taken: int
    rows_missed: dict[str, list[str]]
    """By profile. Only a run of all the scenes is expected to take every transition."""


def explore(
    bounds: Bounds = _DEFAULT_BOUNDS,
    *,
    profiles: Iterable[str] = tuple(PROFILES),
    scenes: Iterable[str] = SCENE_NAMES,
    max_states: int = MAX_STATES,
    calls: Sequence[Transition] = CALLS,
    steps: Sequence[Transition] = STEPS,
    waits: Sequence[Transition] = WAITS,
    progress: Callable[[SceneReport], object] = lambda report: None,
) -> ExploreReport:
    """Prove the model's properties over every state that the scenes reach. `max_states` is for each exploration.

    Give other tables to see what a wrong transition would break. The first failure ends the run.
    """
    model, profiles, scenes = Model(calls, steps, waits), tuple(profiles), dict.fromkeys(scenes)
    check_names(profiles, scenes)
    reports: list[SceneReport] = []
    failures: list[Counterexample] = []
    verdicts: dict[str, set[Verdict]] = {each.name: set() for each in PROPERTIES}
    taken: dict[str, set[Transition]] = {name: set() for name in profiles}
    runs = (
        run
        for name in scenes
        if name in SCENES
        for run in _explore_scene(model, SCENES[name], bounds, profiles, max_states)
    )
    for report, found in runs:
        reports.append(report)
        progress(report)
        taken[report.profile].update(transition for action in found.actions for transition, _ in action.taken)
        for name, verdict in found.verdicts.items():
            verdicts[name].add(verdict)
        for name, trace in found.traces.items():
            failures.append(Counterexample(name, report.scene, report.profile, narrate(trace), trace.loop))
        if failures:
            break

    is_every_scene = scenes.keys() >= SCENES.keys()
    at_best: Verdict = "pass" if reports and not failures else "inconclusive"
    properties: dict[str, Verdict] = {}
    for each in PROPERTIES if scenes.keys() != {delivery.SCENE} else ():
        if not isinstance(each, Sometimes):
            properties[each.name] = _worst({*verdicts[each.name], at_best})
        elif is_every_scene:
            properties[each.name] = "pass" if "pass" in verdicts[each.name] else "inconclusive"
    missed: dict[str, list[str]] = {}
    if is_every_scene and not failures:
        missed = {name: ids for name in profiles if (ids := _missed(model.transitions, name, taken[name]))}
        properties[EVERY_ROW] = "inconclusive" if missed else "pass"
    if delivery.SCENE in scenes and not failures:
        leases = search(delivery.LeaseQueue(bounds.retries), delivery.PROPERTIES, max_states)
        reports.append(
            SceneReport(delivery.SCENE, "any", 1, leases.states, leases.edges, _worst(leases.verdicts.values()))
        )
        progress(reports[-1])
        properties |= leases.verdicts
        failures += (
            Counterexample(name, delivery.SCENE, "common", [edge.action for edge in trace.edges], trace.loop)
            for name, trace in leases.traces.items()
        )
    rows_taken = len(set[Transition]().union(*taken.values()))
    return ExploreReport(
        _worst(properties.values()), bounds, FAIRNESS, properties, reports, failures, rows_taken, missed
    )


def _all_of(name: str, known: Iterable[str]) -> str:
    return f"Use one of: {', '.join(known)}."


def check_names(
    profiles: Iterable[str], scenes: Iterable[str], hint: Callable[[str, Iterable[str]], str] = _all_of
) -> None:
    for kind, names, known in (("profile", profiles, PROFILES), ("scene", scenes, SCENE_NAMES)):
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"no {kind} is named {unknown[0]!r}. {hint(unknown[0], known)}")


class _Consulted(Choices):
    """Choices that remember which of them were read."""

    def __init__(self, domains: Domains) -> None:
        super().__init__(domains)
        self.clear()
        self._names: set[str] = set()

    def __missing__(self, name: str) -> str:
        self._names.add(name)
        values = self.domains[name]
        return self.setdefault(name, values[0]) if len(values) == 1 else super().__missing__(name)

    def agree_with(self, other: Choices) -> bool:
        """Once a lasting choice has been forked, the forks no longer tell it what they read."""
        names = self._names if all(len(self.domains[name]) == 1 for name in LASTING) else self.domains
        return all(self.domains[name] == other.domains[name] for name in names)


def _explore_scene(
    model: Model, scene: ExploreConfig, bounds: Bounds, profiles: Iterable[str], max_states: int
) -> Iterator[tuple[SceneReport, Exploration[Snapshot, Action]]]:
    bounds = scene.within(bounds)
    done: dict[str, tuple[_Consulted, Exploration[Snapshot, Action]]] = {}
    for name in profiles:
        choices = _Consulted(scene.choices_under(name).domains)
        twin = next((other for other, (consulted, _) in done.items() if consulted.agree_with(choices)), None)
        if twin is None:
            done[name] = choices, search(Environment(model, scene, bounds, choices), PROPERTIES, max_states)
        _, found = done[twin or name]
        verdict = _worst(found.verdicts[each.name] for each in PROPERTIES if not isinstance(each, Sometimes))
        yield SceneReport(scene.name, name, bounds.jobs, found.states, found.edges, verdict, twin), found


def _missed(transitions: Iterable[Transition], name: str, taken: set[Transition]) -> list[str]:
    settings = [scene.choices_under(name) for scene in SCENES.values()]
    return [
        transition.id
        for transition in transitions
        if transition not in taken and any(exists_under(transition, each) for each in settings)
    ]


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"
