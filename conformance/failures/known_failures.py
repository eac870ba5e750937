"""Holding one check to a list of known failures: which failures it accepts, and which entries are out of date."""

import fnmatch
from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path

from ...model import RULES, Choices
from ...model.delivery import DELIVERY_RULES
from ..errors import InputError
from ..files import refuse_unwritable
from ..report import OWN, Failure
from ..runner.driver import Driver, RunOptions
from ..runner.link import Link
from ..wording import suggestion
from .known_file import Known, add_known, read_known
from .replay import until_it_fails


class KnownFailures:
    def __init__(
        self,
        file: str | PathLike[str] | None,
        reason: str | None,
        rules: Collection[str] = (),
        *,
        crashtest: bool = False,
    ) -> None:
        """With a `reason`, new failures are accepted too, and `save` adds them to the file.

        `rules` limits that to the rules with these ids, in which `*` stands for anything.
        One file can serve a check and a crash test. Each takes only its own entries.
        """
        self._file, self._reason = None if file is None else Path(file), reason
        self._rules = [rule.strip().lower() for rule in rules]
        catalogue = DELIVERY_RULES if crashtest else RULES
        for rule in self._rules:
            if not rule.startswith(OWN) and not fnmatch.filter(catalogue, rule):
                raise InputError(f"{rule[:80]!r} is no rule. {suggestion(rule, catalogue)}")
        if reason is not None or rules:
            if not (self._file and reason and reason.strip()):
                raise InputError("to accept new failures, give both a reason and a file of known failures")
            refuse_unwritable(self._file)
        entries = read_known(self._file) if self._file and (self._file.exists() or not reason) else []
        self._entries = [entry for entry in entries if bool(entry.fault) == crashtest]
        self._accepted: list[Failure] = []
        self._still_failing: set[Known] = set()
        self._replaying: Known | None = None

    def replay(self, link: Link, choices: Choices, consider: Callable[[Driver], object]) -> None:
        """Make the calls of each entry that has yet to fail. A run that passes teaches nothing, so it is dropped."""
        for entry in self._entries:
            if entry.program and entry not in self._still_failing:
                driver, _ = until_it_fails(link, entry.program, RunOptions(choices, suspected={entry.rule}))
                if driver.violation:
                    if driver.violation.rule.id == entry.rule:
                        self._still_failing.add(entry)
                        self._replaying = entry
                    consider(driver)
                    self._replaying = None

    def mark(self, failure: Failure) -> Failure:
        """Give a failure the reason for which it is accepted, if there is one."""
        entry = self._replaying or next((entry for entry in self._entries if entry.describes(failure)), None)
        if entry:
            failure.known = entry.reason
            self._still_failing.update(each for each in self._entries if not each.program and each.describes(failure))
        elif self._reason and any(fnmatch.fnmatch(failure.rule.lower(), rule) for rule in self._rules or ["*"]):
            failure.known = self._reason
            self._accepted.append(failure)
        return failure

    def save(self) -> list[str]:
        """Write down the failures that were accepted in this check. Gives the note that says so, if it does."""
        if not (self._file and self._reason):
            return []
        add_known(self._file, self._accepted)
        return [f"failures added to {self._file}: {len(self._accepted)}"]

    def outdated(self, was_tried: Callable[[Known], bool] = lambda entry: True) -> dict[str, str]:
        """For each rule with an entry that did not fail and is not intermittent, what to do about it."""
        places: dict[str, list[str]] = {}
        for entry in self._entries:
            if entry not in self._still_failing and not entry.intermittent and was_tried(entry):
                places.setdefault(entry.rule, []).append(entry.place)
        return {
            rule: f"the known failure of {rule} now passes: remove it, or mark it intermittent ({'; '.join(where)})"
            for rule, where in places.items()
        }
