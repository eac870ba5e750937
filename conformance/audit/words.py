"""From a log's words for states to ours. A word may leave several states open, as `failed` does."""

from collections.abc import Mapping
from difflib import get_close_matches

import polars as pl

from ...model import JOB_STATES
from ..errors import InputError
from .columns import bare
from .lifecycle import Meaning, meaning_of

IGNORED: Meaning = 0

# Success reads as `completed`, kept or not: `deleted` would let a job succeed that never ran.
_USUAL_WORDS = {
    "scheduled": "delayed",
    "pending": "queued enqueued requeued waiting ready available",
    "active": "started running executing processing in_progress",
    "retry": "retrying retried retryable",
    "completed": "complete succeeded success successful finished done",
    "archived": "dead discarded",
    "deleted": "removed cancelled canceled",
    "retry|archived": "failed failure error errored",
}


def read_states(rows: pl.DataFrame, mapped: Mapping[str, str]) -> pl.Series:
    """The meaning of each row's word. `mapped` takes a word to a state, to several joined by `|`, or to `ignore`."""
    targets = {state: state for state in JOB_STATES}
    targets |= {word: target for target, words in _USUAL_WORDS.items() for word in words.split()}
    known = {bare(word): _parse_target(target) for word, target in (*targets.items(), *mapped.items())}
    meanings: dict[str, Meaning] = {}
    for word in rows["state"].unique(maintain_order=True):
        if bare(word) not in known:
            raise InputError(f"row {rows.filter(state=word)['row'][0]}: {_explain_unknown(word[:60])}")
        meanings[word] = known[bare(word)]
    return rows["state"].replace_strict(meanings, return_dtype=pl.UInt8).cast(pl.UInt8)


def _parse_target(target: str) -> Meaning:
    return IGNORED if bare(target) == "ignore" else meaning_of(map(bare, target.split("|")), "--map")


def _explain_unknown(word: str) -> str:
    if not word:
        return "there is no state. To skip such rows, use --map =ignore"
    example = [*get_close_matches(bare(word), JOB_STATES), "STATE"][0]
    return (
        f"unknown state {word!r}. Say what it means with --map {f'{word}={example}'!r}. "
        f"The states are {', '.join(JOB_STATES)}; `ignore` skips the row"
    )
