"""The specification as a listing, read off the model's tables. This is also the JSON of `queuespec rules`."""

from msgspec import Struct

from ...model import CHOICES, FEATURES, PROFILES, RULES, TRANSITIONS, Rule, Transition
from ...model.delivery import DELIVERY_RULES, DELIVERY_TITLE
from ..errors import InputError
from ..wording import suggestion


class ListedRule(Struct):
    id: str
    text: str
    concern: str
    """The title of its feature."""
    source: str
    transitions: list[str]
    """The ids of the transitions that carry it, as a report's coverage names them."""


class ListedChoice(Struct):
    name: str
    question: str
    values: list[str]
    """The first is the specification's own."""
    learnt: bool
    """False if the first value holds unless the adapter declares another."""
    declared_only: list[str]
    """The values that are never learnt."""
    profiles: dict[str, str]
    """Its value in each profile that fixes it."""


class Rulebook(Struct):
    rules: list[ListedRule]
    choices: list[ListedChoice]


def rulebook(about: str = "") -> Rulebook:
    """Every rule and choice, or those that mention `about` in their name, their sentence or their feature."""
    word = about.strip().lower()
    rules = [
        ListedRule(
            rule.id, rule.text, feature.title, rule.source, [transition.id for transition in _transitions_of(rule)]
        )
        for feature in FEATURES
        for rule in feature.rules
        if word in f"{rule.id} {rule.text} {feature.title}".lower()
    ]
    rules += [
        ListedRule(rule.id, rule.text, DELIVERY_TITLE, rule.source, [])
        for rule in DELIVERY_RULES.values()
        if word in f"{rule.id} {rule.text} {DELIVERY_TITLE}".lower()
    ]
    choices = [
        ListedChoice(
            name, choice.question, list(choice.values), choice.learnt, [*choice.declared_only], _fixed_by_profiles(name)
        )
        for name, choice in CHOICES.items()
        if word in f"{name} {choice.question} choices".lower()
    ]
    if not rules and not choices:
        names = dict.fromkeys(rule.partition(".")[0] for rule in RULES) if "." not in word else RULES
        raise InputError(f"no rule or choice mentions {about[:80]!r}. {suggestion(word, [*names, *CHOICES])}")
    return Rulebook(rules, choices)


def _transitions_of(rule: Rule) -> list[Transition]:
    return [transition for transition in TRANSITIONS if transition.rule is rule]


def _fixed_by_profiles(choice: str) -> dict[str, str]:
    return {profile: fixed[choice] for profile, fixed in PROFILES.items() if choice in fixed}
