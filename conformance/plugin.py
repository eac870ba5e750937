"""The pytest plugin: a test for each rule and one for coverage, all from one run of the checker.

    test_my_queue = rule_tests(MyAdapter)

It has no entry point, so a test run that does not import it pays nothing for it.
"""

import fcntl
import warnings
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import pytest

from ..model import RULES
from ..model.delivery import DELIVERY_RULES
from .errors import InputError, QueuespecError
from .files import write_whole
from .project.loading import is_own, load_machine, own_target
from .project.settings import Settings, read_settings
from .report import INTERRUPTED, Report
from .reporting.cases import COVERAGE, Case, cases
from .wording import failure_text, plain

if TYPE_CHECKING:  # No import here can be lazy, since pytest reads every name of a plugin.
    from .generators.state_machine import QueueMachine
    from .runner.connection import Target

_Outcome = Report | str
"""What a check found, or why it could not be made."""


def rule_tests(
    target: Target | None = None,
    *,
    fixture: str | None = None,
    known: str | PathLike[str] | None = None,
    machine: type[QueueMachine] | None = None,
    seed: int | None = None,
    budget: float | None = None,
) -> Callable[..., None]:
    """A parametrized test. Give it a name that begins with `test_`.

    `target` is an adapter class or a `Command`, and `fixture` names a fixture that gives one. With neither, the target
    and its options are those of `[tool.queuespec]`. `known` is a path from pytest's root folder.
    """
    if target and fixture:
        raise TypeError("give rule_tests a target or a fixture, not both")
    project = Settings() if target or fixture else read_settings(Path.cwd())
    if not (target or fixture or is_own(project.target)):
        raise InputError("give rule_tests a target, or name a class or a command as `target` in [tool.queuespec]")
    if project.machine and not machine:
        machine = load_machine(project.machine, project.folder)

    def check_once(request: pytest.FixtureRequest) -> _Outcome:
        from .phases.check import check

        root, settings = request.config.rootpath, project.overridden(known=known, seed=seed, budget=budget)
        try:
            given = request.getfixturevalue(fixture) if fixture else target
            with nullcontext(given) if given else own_target(project) as adapter:
                return check(
                    adapter,
                    seed=settings.overridden(seed=_hypothesis_seed(request)).seed,
                    budget=settings.budget,
                    witnesses=root / settings.witnesses,
                    known=settings.known and root / settings.known,
                    machine=machine,
                    replay_options=settings.replay_options(),
                )
        except QueuespecError as error:
            return plain(str(error))

    return _test_for_each([*RULES, *_own_rules(machine)], check_once)


def crash_tests(
    deployment: str | PathLike[str],
    *,
    env: Mapping[str, str] | None = None,
    faults: Collection[str] = (),
    scenarios: Collection[str] = (),
    known: str | PathLike[str] | None = None,
    budget: float | None = None,
) -> Callable[..., None]:
    """As `rule_tests`, for the rules of a crash test. `deployment` and `known` are paths from pytest's root folder."""

    def run_once(request: pytest.FixtureRequest) -> _Outcome:
        from .crashtest import crashtest

        root = request.config.rootpath
        try:
            return crashtest(
                root / deployment,
                env=env,
                faults=faults,
                scenarios=scenarios,
                budget=budget,
                known=known and root / known,
                witnesses=root / Settings().witnesses,
            )
        except QueuespecError as error:
            return plain(str(error))

    return _test_for_each(list(DELIVERY_RULES), run_once)


def _test_for_each(rules: list[str], check_once: Callable[[pytest.FixtureRequest], _Outcome]) -> Callable[..., None]:
    checked: list[dict[str, Case] | str] = []

    @pytest.mark.parametrize("rule", [*rules, COVERAGE])
    def test(rule: str, request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> None:
        if not checked:
            outcome = _shared(request, tmp_path_factory, check_once)
            checked.append(outcome if isinstance(outcome, str) else cases(outcome))
        _conclude(checked[0], rule)

    return test


def _own_rules(machine: type[QueueMachine] | None) -> list[str]:
    if not machine:
        return []
    from .phases.machine_phase import own_sentences

    return list(own_sentences(machine))


def _hypothesis_seed(request: pytest.FixtureRequest) -> int | None:
    """Hypothesis takes any text for a seed."""
    text = request.config.getoption("--hypothesis-seed", None)
    if not isinstance(text, str):
        return None
    return int(text) if text.removeprefix("-").isdecimal() else zlib.crc32(text.encode())


def _shared(
    request: pytest.FixtureRequest,
    folders: pytest.TempPathFactory,
    check_once: Callable[[pytest.FixtureRequest], _Outcome],
) -> _Outcome:
    """Under pytest-xdist the first worker to get here makes the check, and the others wait to read what it found."""
    if not hasattr(request.config, "workerinput"):
        return _unless_interrupted(check_once(request))
    test_id = str(request.node.nodeid).partition("[")[0]  # pyright: ignore
    saved = folders.getbasetemp().parent / f"queuespec-{zlib.crc32(test_id.encode())}.json"
    with saved.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not saved.exists():
            write_whole(saved, msgspec.json.encode(check_once(request)))
    return _unless_interrupted(msgspec.json.decode(saved.read_bytes(), type=_Outcome))


def _unless_interrupted(outcome: _Outcome) -> _Outcome:
    if isinstance(outcome, Report) and INTERRUPTED in outcome.notes:
        pytest.exit("\n\n".join([INTERRUPTED, *map(failure_text, outcome.failures)]), pytest.ExitCode.INTERRUPTED)
    return outcome


def _conclude(checked: dict[str, Case] | str, rule: str) -> None:
    __tracebackhide__ = True
    if isinstance(checked, str):
        pytest.fail(f"the check could not be made: {checked}", pytrace=False)
    case = checked[rule]
    if case.warnings and case.result != "inconclusive":  # Otherwise the failure's text has them.
        warnings.warn("\n".join(case.warnings), stacklevel=1)
    match case.result:
        case "failed":
            pytest.fail(case.details, pytrace=False)
        case "inconclusive":
            pytest.fail(f"inconclusive: {case.summary}\n{case.details}", pytrace=False)
        case "known":
            pytest.xfail(case.summary)
        case "skipped":
            pytest.skip(case.summary)
        case "passed":
            print(f"{case.summary}\n{case.details}".strip(), end="")
