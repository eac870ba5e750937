"""Each kind of tour that goes beyond the pairs catches, on its own, faults of the kind that it is for."""

import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

from queuespec.conformance.generators.alphabet import Alphabet
from queuespec.conformance.generators.bystanders import among_bystanders
from queuespec.conformance.generators.job_paths import JobPaths
from queuespec.conformance.generators.worker_paths import worker_paths
from queuespec.conformance.runner.driver import RunOptions, run
from queuespec.conformance.runner.link import Link

KINDS = {
    "bystanders": among_bystanders,
    "job paths": lambda alphabet, choices: JobPaths(alphabet, choices).programs(),
    "worker paths": worker_paths,
}
CHOICES = {"key_held": "until_deleted", "new_limit": "at_once", "timers_fire": "always", "timeout_effect": "aborts"}


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("bystanders", "TuneRestartsTimeouts"),
        ("bystanders", "DeleteOfDeletedJobRemovesSuccessor"),
        ("bystanders", "ArchiveRebuildsLineInOrderOfArrival"),
        ("job paths", "RunNowKeepsDelayTimer"),
        ("job paths", "FirstTimeoutCountsFromAdd"),
        ("worker paths", "GrowingForgetsSlotsStillToRetire"),
        ("worker paths", "ResumeFillsConfiguredSlots"),
    ],
)
def test_the_kind_catches_the_fault(kind, fault, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path(__file__).parents[2])])
    [adapter] = (each for each in import_module("benchmarks.blind.development").FAULTS if each.__name__ == fault)
    with closing(Link(adapter)) as link:
        choices = link.choices.narrowed(CHOICES)
        programs = KINDS[kind](Alphabet(link.hello), choices.likeliest)
        assert any(run(link, program, RunOptions(choices, most_states=500)).violation for program in programs)
