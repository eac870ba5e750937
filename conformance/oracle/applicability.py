"""Why a rule does not apply to a target, and what its adapter could serve so that more rules do."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from msgspec.structs import replace

from ...model import JOB_STATES, OPS, RULES, STATUSES, TRANSITIONS, Choices, Hello, Rule, Transition, edges, left_out
from ...model.features.observations import READINGS
from ..protocol.programs import ADD_FIELDS, RESET_FIELDS
from ..report import Addition
from ..wording import listed
from .coverage import CoverageTracker

MOST_ADDITIONS = 3

Needs = tuple[str, ...]
"""Features, as `Hello.features` names them, that are needed together."""


_IN_WORDS = {
    "a halt": "pause or stop",
    "a stop": "stop",
    "prefetch": "the choice prefetch=on",
    "a back-off that ends": "a retry_delay of a few seconds",
    "a lease that ends": "a lease of a few seconds",
    "a way to see a completed job": "observe",
}


@cache
def requirements(rule: Rule) -> tuple[Needs, ...]:
    """The sets of features that let a test reach a rule. Any one of them is enough."""
    own = (*rule.needs, *["observe"] * bool(_observed_fields(rule)))
    transitions = [each for each in TRANSITIONS if each.rule is rule and not each.transient]
    ways = [(*way, *own) for each in transitions for way in _ways_to_take(each, _ways_into_states())]
    return tuple(dict.fromkeys(tuple(dict.fromkeys(way)) for way in ways or [own]))


def _ways_to_take(transition: Transition, ways_into: Mapping[str, list[Needs]]) -> list[Needs]:
    needs = (*[transition.trigger] * (transition.trigger in OPS), *transition.needs)
    return [(*needs, *way) for way in ways_into.get(transition.source, [()])]


@cache
def _ways_into_states() -> dict[str, list[Needs]]:
    """For each status and job state, the smallest sets of features that lead to it."""
    ways: dict[str, list[Needs]] = {state: [] for state in (*STATUSES, *JOB_STATES)}
    ways |= {"idle": [()], "initiated": [("start",)]}
    moves, grew = [*edges("worker"), *edges("job")], True
    while grew:
        grew = False
        for move in moves:
            known = ways.setdefault(move.target, [()])
            for way in _ways_to_take(move, ways):
                if not any(map(set(way).issuperset, known)):
                    known[:], grew = [*(each for each in known if not set(way).issubset(each)), way], True
    return ways


def in_words(needs: Needs, hello: Hello) -> str:
    """Features that a target lacks, less those that would come with the others."""
    servable = [need for need in needs if _serving(hello, (need,)) != hello]
    implied = _serving(hello, needs).features().difference(servable)
    return listed(_IN_WORDS.get(need, need) for need in needs if need not in implied)


def least_lacking(ways: Iterable[Needs], features: Collection[str]) -> Needs:
    return min((tuple(need for need in way if need not in features) for way in ways), key=len, default=())


def reasons(rules: Iterable[str], hello: Hello, choices: Choices) -> dict[str, str]:
    """For each of these rules, which do not apply, the reason."""
    features, excluded = hello.features(), left_out(hello, choices)

    def reason(rule: Rule) -> str:
        if lacking := least_lacking(requirements(rule), features):
            return f"the target lacks {in_words(lacking, hello)}"
        if fields := _observed_fields(rule):
            return f"observe returns no {listed(fields, 'or')}"
        causes = Counter(cause for transition, cause in excluded.items() if transition.rule is rule)
        return causes.most_common(1)[0][0] if causes else "nothing that the target serves can test it"

    return {name: reason(RULES[name]) for name in rules}


def best_additions(rules: Iterable[str], hello: Hello, choices: Choices) -> list[Addition]:
    """The few ops or options that would make most of these rules apply. Each is counted on top of those before it.

    They are ranked by the rules' requirements, which is quick. What each really adds is then counted as a check would.
    """
    wanted = [RULES[name] for name in rules]
    additions: list[Addition] = []
    applying = _applying(hello, choices)
    while len(additions) < MOST_ADDITIONS and (best := _most_promising(wanted, hello)):
        hello, before = _serving(hello, best), applying
        applying = _applying(hello, choices)
        if gained := [rule.id for rule in wanted if rule.id in applying - before]:
            additions.append(Addition(list(best), gained))
            wanted = [rule for rule in wanted if rule.id not in gained]
    return additions


def _most_promising(wanted: list[Rule], hello: Hello) -> Needs:
    features = hello.features()
    lacking = [ways for ways in map(requirements, wanted) if least_lacking(ways, features)]
    sets = (least_lacking([way], features) for ways in lacking for way in ways)
    candidates = [needs for needs in dict.fromkeys(sets) if _serving(hello, needs).features().issuperset(needs)]

    def rules_for_each(needs: Needs) -> float:
        grown = _serving(hello, needs).features()
        return sum(any(map(grown.issuperset, ways)) for ways in lacking) / len(needs)

    return max(candidates, key=rules_for_each, default=())


def _serving(hello: Hello, needs: Needs) -> Hello:
    """The same target with these too, as far as they are ops, fields or flags."""
    return replace(
        hello,
        ops=(*hello.ops, *(need for need in needs if need in OPS)),
        add_fields=(*hello.add_fields, *(need for need in needs if need in ADD_FIELDS)),
        reset_fields=(*hello.reset_fields, *(need for need in needs if need in RESET_FIELDS)),
        **{need: True for need in needs if getattr(hello, need, None) is False},
    )


def _applying(hello: Hello, choices: Choices) -> set[str]:
    verdicts = CoverageTracker(hello, choices).verdicts(choices, ())
    return {rule for rule, verdict in verdicts.items() if verdict != "not_applicable"}


def _observed_fields(rule: Rule) -> list[str]:
    return [field for field, reading in READINGS.items() if reading.rule is rule]
