"""Choosing the time, job and state columns. Names give the candidates, and a sample of the rows decides among them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NoReturn

import polars as pl

from ..errors import InputError
from .header import ROLES, Chosen, Header, Match, find_candidates, normalised_column
from .queues import GENERIC, QUEUES
from .times import STREAM_ID, read_times
from .vocabulary import vocabulary_of

Columns = Mapping[str, Sequence[int]]
"""For each role, the positions of its columns. Several are joined."""

_CLOCK = r"^\d\d?:\d\d"
_DATE = r"^(\d{1,4}[/.-]\d\d?[/.-]\d{1,4}|[^:]*[A-Za-z]{3}[^:]*\d\d)$"
_TIME = rf"\d:\d\d|{_DATE}|^\d{{9}}|^[3-7]\d{{4}}[.,]\d+$"
_SUCCESS = {
    word for queue in (GENERIC, *QUEUES) for word, states in vocabulary_of(queue).items() if states == ("completed",)
}


def cell(position: int) -> pl.Expr:
    return pl.col(str(position)).fill_null("").str.strip_chars()


def joined(positions: Sequence[int]) -> pl.Expr:
    parts = [cell(position) for position in positions]
    return pl.concat_str(parts, separator=" ").str.strip_chars() if len(parts) > 1 else parts[0]


class ColumnChooser:
    def __init__(self, header: Header, chosen: Chosen, known_words: Collection[str]) -> None:
        self._header = header
        self._chosen = chosen
        self._known_words = known_words
        self._candidates = {role: find_candidates(header, role, chosen) for role in ROLES}
        for role, found in self._candidates.items():
            if not found or len(found) > len(chosen[role]) > 0:
                self._refuse(role, list(found))
        self.positions = sorted({position for found in self._candidates.values() for position in found})

    def choose(self, sample: pl.DataFrame) -> Columns:
        """`sample` has a column for each of `positions`."""
        is_header = pl.all_horizontal(cell(at) == self._header.names[at].strip() for at in self.positions)
        sample = sample.filter(~is_header & pl.any_horizontal(cell(at) != "" for at in self.positions))
        state = self._choose("state", self._states, sample)
        sample = sample.with_columns(word=normalised_column(joined(state)))
        job = self._choose("job", self._jobs, sample)
        sample = sample.with_columns(job=joined(job)).filter(pl.col("job") != "")
        return {"time": self._choose("time", self._times, sample), "job": job, "state": state}

    def _choose(
        self, role: str, narrow: Callable[[dict[int, Match], pl.DataFrame], list[int]], sample: pl.DataFrame
    ) -> list[int]:
        candidates = self._candidates[role]
        if self._chosen[role] or list(candidates.values()) in ([Match.EXACT], [Match.USUAL]):
            return list(candidates)
        return narrow(candidates, sample)

    def _states(self, candidates: dict[int, Match], sample: pl.DataFrame) -> list[int]:
        known = _measure(sample, candidates, lambda text: normalised_column(text).is_in(self._known_words).sum())
        left = [at for at, match in candidates.items() if known[at] or match is not Match.POSSIBLE]
        left = _prefer(left, lambda at: known[at] * 2 >= max(known.values()))
        distinct = _measure(sample, left, pl.Expr.n_unique)
        left = _prefer(left, lambda at: distinct[at] > 1)
        left = _prefer(left, lambda at: candidates[at] is Match.EXACT)
        return self._only("state", _without_equivalents(left, sample))

    def _jobs(self, candidates: dict[int, Match], sample: pl.DataFrame) -> list[int]:
        filled = _measure(sample, candidates, lambda text: (text != "").sum())
        left = _prefer(candidates, lambda at: filled[at] * 2 >= max(filled.values()))
        if sample["word"].n_unique() > 1:  # Then an id that never repeats is the row's, not the job's.
            distinct = _measure(sample, left, lambda text: text.filter(text != "").n_unique())
            left = _prefer(left, lambda at: distinct[at] < filled[at])
        # A job succeeds about once, but the name of a task succeeds once for each of its jobs.
        successes = sample.filter(pl.col("word").is_in(_SUCCESS))
        repeats = _measure(
            successes if successes.height else sample,
            left,
            lambda text: text.len() / pl.struct(text, "word").n_unique().clip(1),
        )
        left = _prefer(left, lambda at: repeats[at] < 3 * min(repeats.values()))
        left = _prefer(left, lambda at: candidates[at] is Match.EXACT)
        if successes.height:
            fewest = min(repeats[at] for at in left)
            left = [at for at in left if repeats[at] == fewest]
        return self._only("job", _without_equivalents(left, sample))

    def _times(self, candidates: dict[int, Match], sample: pl.DataFrame) -> list[int]:
        def matching(pattern: str, among: Iterable[int]) -> list[int]:
            counts = _measure(sample, among, lambda text: text.str.contains(pattern).sum())
            return [at for at, count in counts.items() if count > sample.height / 2]

        ids = [at for at in candidates if self._header.names[at].lower().endswith("id")]
        likely = matching(STREAM_ID, ids) + matching(_TIME, candidates.keys() - ids)
        left = [at for at, match in candidates.items() if at in likely or match is not Match.POSSIBLE]
        left = _prefer(left, matching(".", left).__contains__)
        dates, clocks = matching(_DATE, left), matching(_CLOCK, left)
        if len(left) == 2 and len(dates) == len(clocks) == 1:
            return dates + clocks
        left = _prefer(left, lambda at: at not in dates)
        # A time that is the same in all the rows of a job, such as when it was created, orders nothing.
        jobs = sample["job"].n_unique()
        distinct = _measure(sample, left, lambda text: pl.struct(text, "job").n_unique())
        left = _prefer(left, lambda at: distinct[at] > jobs)
        left = _prefer(left, lambda at: candidates[at] is Match.EXACT)
        if len(left) > 1 and distinct[left[0]] > jobs and _give_the_same_order(left, sample):
            return left[:1]
        return self._only("time", left)

    def _only(self, role: str, left: list[int]) -> list[int]:
        if len(left) != 1:
            self._refuse(role, left)
        return left

    def _refuse(self, role: str, rivals: Sequence[int]) -> NoReturn:
        row, names, _ = self._header
        if rivals:
            problem = f"the {role} could be any of {_listed([names[at] for at in rivals])}"
        else:
            wanted = " and ".join(map(repr, self._chosen[role])) or f"for the {role}"
            problem = f"no column {wanted} among {_listed(names)}"
        raise InputError(f"row {row}: {problem}. Name one with --{role}-column")


def _measure(sample: pl.DataFrame, positions: Iterable[int], of: Callable[[pl.Expr], pl.Expr]) -> dict[int, float]:
    return {at: sample.select(of(cell(at))).item() for at in positions}


def _prefer(positions: Collection[int], is_better: Callable[[int], bool]) -> list[int]:
    return [at for at in positions if is_better(at)] or list(positions)


def _without_equivalents(positions: Sequence[int], sample: pl.DataFrame) -> list[int]:
    """Only the first, if all the columns group the rows in the same way."""
    if len(positions) < 2 or not sample.height:
        return list(positions)
    groups = sample.select(cell(at) for at in positions).n_unique()
    are_equivalent = set(_measure(sample, positions, pl.Expr.n_unique).values()) == {groups}
    return list(positions[:1] if are_equivalent else positions)


def _give_the_same_order(positions: Sequence[int], sample: pl.DataFrame) -> bool:
    try:
        times = [read_times(sample.select("row", time=cell(at)), None, None, None) for at in positions]
    except InputError:
        return False
    ranks = [sample.with_columns(time=time).select(pl.col("time").rank("min").over("job")) for time in times]
    return all(map(ranks[0].equals, ranks[1:]))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) or "none"
