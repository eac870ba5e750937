"""The checker's power, by mutation: each mutant of the in-memory reference meets a default `check`, and nothing else.

A mutant is loaded from a temporary copy of the package, in a process of its own, and checked through the batched,
plain and pool adapters in turn. Its first failure, adapter error or hang ends it. Phases are not cut short by the
clock, so a busy machine gives the result of an idle one.

The mutants in survivors.toml are run only with `--listed`. Any other survivor is counted and named. By default a sample
is run; `--all` takes over an hour.
"""

import argparse
import importlib.util
import json
import math
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import queuespec
from queuespec.conformance import AdapterError, Progress, check
from queuespec.conformance.phases import check as phases
from queuespec.conformance.phases import machine_phase  # noqa: F401  Loaded before the forks.

from .figures import Figure, show
from .mutants import Mutant, mutants

IMPL = Path(importlib.util.find_spec("queuespec.impl").origin).parent
SAMPLE = 60
SPINNING_SECONDS = 4
"""So much CPU time with no program ended is a hang."""
SURVIVED, STILLBORN = "survived", "does not import"
SEEDED_PHASES = ("races", "machine")


def listed_survivors(everyone: Sequence[Mutant]) -> set[str]:
    groups = tomllib.loads(Path(__file__).with_name("survivors.toml").read_text())["survivors"]
    listed: set[str] = set()
    for entry in (entry for group in groups for entry in group["mutants"]):
        matches = str.startswith if entry.endswith((":", "=>")) else str.__eq__
        if not (names := {mutant.name for mutant in everyone if matches(mutant.name, entry)}):
            print(f"survivors.toml names no mutant: {entry}", file=sys.stderr)
        listed |= names
    return listed


def fate(mutant: Mutant, seed: int) -> str:
    """The phase that caught the mutant and how, or that it survived."""
    forking = multiprocessing.get_context("fork")
    listening, telling = forking.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(IMPL, Path(folder, "impl"))
        (copy / mutant.file).write_text(mutant.source)
        trial = forking.Process(target=_stand_trial, args=(copy, seed, telling))
        trial.start()
        trial.join()
    return listening.recv() if listening.poll() else "tours: a hang"


def _stand_trial(copy: Path, seed: int, telling: Connection) -> None:
    phase = "tours"

    def end(fate: str) -> NoReturn:
        telling.send(fate)
        os._exit(0)

    def note(progress: Progress) -> None:
        nonlocal phase
        phase = progress.phase
        signal.setitimer(signal.ITIMER_PROF, SPINNING_SECONDS)

    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    phases.SECONDS_FOR_PAIRS = math.inf
    phases.SECONDS_WITH_SETTLE = dict.fromkeys(phases.PHASES, math.inf)
    for module in [name for name in sys.modules if name.startswith(("queuespec.impl", "queuespec.adapters.reference"))]:
        del sys.modules[module]
    spec = importlib.util.spec_from_file_location("queuespec.impl", copy / "__init__.py")
    queuespec.impl = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(queuespec.impl)
        from queuespec.adapters.reference import Batched, Pool, Reference
    except Exception:
        end(STILLBORN)
    for adapter in (Batched, Reference, Pool):
        note(Progress("tours", 0, 0))
        try:
            check(adapter, seed=seed, on_progress=note, on_failure=lambda f: end(f"{phase}: {f.rule}"))
        except AdapterError:
            end(f"{phase}: an adapter error")
    end(SURVIVED)


def fates(chosen: Sequence[Mutant], seeds: int, journal: Path | None) -> dict[str, list[str]]:
    """Each mutant's fate on seed 0. Tours take no seed, so only what another phase caught meets the other seeds."""
    known: dict[str, list[str]] = json.loads(journal.read_text()) if journal and journal.exists() else {}
    untried = [mutant for mutant in chosen if mutant.name not in known]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        for mutant, found in zip(untried, pool.map(partial(_fates_of, seeds=seeds), untried), strict=True):
            known[mutant.name] = found
            if journal:
                journal.write_text(json.dumps(known, indent=1))
    return {mutant.name: known[mutant.name] for mutant in chosen}


def _fates_of(mutant: Mutant, seeds: int) -> list[str]:
    first = fate(mutant, seed=0)
    return [first, *(fate(mutant, seed) for seed in range(1, seeds) if first.startswith(SEEDED_PHASES))]


def measure(
    sample: int | None = SAMPLE, seeds: int = 3, everything: bool = False, journal: Path | None = None
) -> Iterator[Figure]:
    everyone = list(mutants(IMPL))
    listed = listed_survivors(everyone)
    unlisted = [mutant for mutant in everyone if mutant.name not in listed]
    yield Figure("mutants of the reference", len(everyone), "mutants")
    yield Figure("listed in survivors.toml", len(listed), "mutants")
    chosen = everyone if everything else unlisted if sample is None else random.Random(0).sample(unlisted, sample)
    results = fates(chosen, seeds, journal)
    endings = Counter(found[0].partition(":")[0] for found in results.values())
    for ending, count in endings.most_common():
        label = ending if ending in (SURVIVED, STILLBORN) else f"caught by the {ending}"
        yield Figure(f"of {len(chosen):,} run, {label}", count, "mutants")
    for name, found in results.items():
        if name in listed and found[0] not in (SURVIVED, STILLBORN):
            print(f"listed, but caught: {name}", file=sys.stderr)
    escaped = [name for name, found in results.items() if SURVIVED in found and name not in listed]
    yield Figure("survived on some seed, and not listed", len(escaped), "mutants")
    for name in escaped:
        print(f"survived: {name}", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="every mutant that is not listed")
    parser.add_argument("--sample", type=int, default=SAMPLE, help="how many mutants to run otherwise")
    parser.add_argument("--listed", action="store_true", help="every mutant, listed or not")
    parser.add_argument("--seeds", type=int, default=3, help="for mutants that the tours do not catch")
    parser.add_argument("--journal", type=Path, help="a file of fates, to resume from")
    options = parser.parse_args()
    show(measure(None if options.all else options.sample, options.seeds, options.listed, options.journal))
