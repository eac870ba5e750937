"""Recognising the queue that wrote a log, and translating the log's words to job states."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import polars as pl

from ...model import JOB_STATES
from ..errors import InputError
from ..wording import suggestion
from .header import normalised, normalised_column
from .lifecycle import IGNORE, NEW, Meaning, checked_states
from .queues import GENERIC, QUEUES, Queue

Vocabulary = Mapping[str, Meaning]
"""From normalised words to what they stand for."""

_MOST_NAMED = 50


def parse_mappings(mappings: Mapping[str, str]) -> Vocabulary:
    """Each word maps to a state, to several joined by `|`, to `ignore` or to `new`."""
    return {
        normalised(word): checked_states(map(normalised, states.split("|")), "--map", also=(IGNORE, NEW))
        for word, states in mappings.items()
    }


def queue_named(name: str) -> Queue:
    queues = (*QUEUES, GENERIC)
    for queue in queues:
        if normalised(queue.name) == normalised(name):
            return queue
    raise InputError(f"--queue: unknown queue {name[:60]!r}. {suggestion(name, (queue.name for queue in queues))}")


def vocabulary_of(queue: Queue) -> Vocabulary:
    return {
        normalised(word): tuple(states.split("|")) for states, words in queue.words.items() for word in words.split()
    }


@cache
def every_known_word() -> frozenset[str]:
    return frozenset(word for queue in (*QUEUES, GENERIC) for word in vocabulary_of(queue))


def find_words(rows: pl.DataFrame) -> pl.DataFrame:
    """Each distinct `state`, with its normalised `word` and the first `row` that has it."""
    words = rows.group_by("state").agg(pl.col("row").min()).sort("row")
    return words.with_columns(word=normalised_column(pl.col("state").cast(pl.String)))


def recognise(words: pl.DataFrame, columns: Sequence[str], mapped: Vocabulary) -> Queue:
    """The queue whose signature the log has. A common word that the queue never writes rules it out."""
    present = set(words["word"].filter(words["word"].is_in(every_known_word())))
    marks = present | {"@" + normalised(name) for name in columns}
    present -= mapped.keys()

    def has(signature: str) -> bool:
        return all("@" * part.startswith("@") + normalised(part) in marks for part in signature.split())

    unknown: list[tuple[int, Queue]] = []
    for queue in QUEUES:
        foreign = set[str]() if queue.has_free_text else present - vocabulary_of(queue).keys()
        if any(map(has, queue.signatures)) and foreign.isdisjoint(vocabulary_of(GENERIC)):
            unknown.append((len(foreign), queue))
    best = [queue for count, queue in unknown if count == min(count for count, _ in unknown)]
    if len(best) > 1:
        raise InputError(f"the log could be from {' or '.join(q.name for q in best)}. Say which with --queue")
    return best[0] if best else GENERIC


def translate(
    rows: pl.DataFrame, words: pl.DataFrame, queue: Queue, mapped: Vocabulary, column: str
) -> tuple[pl.Series, list[Meaning]]:
    """For each row, the index of its meaning, or null if it is ignored; and the meanings."""
    vocabulary = {**vocabulary_of(queue), **mapped}
    is_known = pl.col("word").is_in(vocabulary.keys())
    if not queue.has_free_text and (unknown := words.filter(~is_known).unique("word", keep="first")).height:
        raise InputError(_describe_unknown(unknown.sort("row"), queue, column))
    used = {state: vocabulary[word] for state, word in words.filter(is_known).select("state", "word").iter_rows()}
    meanings = sorted(set(used.values()) - {(IGNORE,)}, key=_in_model_order)
    indexes = {state: meanings.index(meaning) for state, meaning in used.items() if meaning in meanings}
    return rows["state"].replace_strict(indexes, default=None, return_dtype=pl.UInt16).cast(pl.UInt16), meanings


def _in_model_order(meaning: Iterable[str]) -> list[tuple[int, str]]:
    return [(JOB_STATES.index(state) if state in JOB_STATES else -1, state) for state in meaning]


def _describe_unknown(unknown: pl.DataFrame, queue: Queue, column: str) -> str:
    if unknown["word"].to_list() == [""]:
        return f"row {unknown['row'][0]}: there is no state. To skip such rows, use --map =ignore"
    named = [f"{state[:60]!r} (row {row})" for state, row in unknown.select("state", "row")[:_MOST_NAMED].iter_rows()]
    if unknown.height > len(named):
        named.append(f"and {unknown.height - len(named):,} more. Check that --state-column is right")
    where = "" if queue is GENERIC else f" for {queue.name}"
    return (
        f"unknown state{'s' * (unknown.height > 1)}{where} in the column {column[:60]!r}: {', '.join(named)}. "
        f"Say what each means with --map WORD=STATE{'' if where else ', or name the queue with --queue'}. "
        f"The states are {', '.join(JOB_STATES)}; `ignore` skips the row"
    )
