import pytest
from tiny_queue import CountsOne, CountsOneAndPurged, CountsOneAndPurges, CountsPurged, PurgeIgnored, Purging, Tiny

from queuespec.conformance import InputError, check
from queuespec.conformance.failures.known_file import read_known

ENTRY = """\
version = 1

[[known]]
rule = "count.pending"
reason = "it counts to one"
calls = [
  { op = "reset", concurrency = 1 },
  { op = "add", job = "a" },
  { op = "add", job = "b" },
  { op = "add", job = "c" },
]
"""


@pytest.fixture
def known(tmp_path):
    file = tmp_path / "known.toml"
    file.write_text(ENTRY)
    return file


def toured(adapter, known, **options):
    return check(adapter, known=known, seed=1, phases=["tours"], **options)


def new_rules(report):
    return [failure.rule for failure in report.failures if not failure.known]


def test_a_known_failure_passes_the_check_and_still_breaks_its_rule(known):
    report = check(CountsOne, known=known, seed=1)
    assert (report.verdict, report.rules["count.pending"]) == ("pass", "fail")
    assert {failure.known for failure in report.failures} == {"it counts to one"}


def test_a_known_failure_that_passes_fails_the_check_and_names_its_line(known):
    report = toured(Tiny, known)
    assert (report.verdict, report.failures) == ("fail", [])
    assert "known.toml, line 3" in report.outdated["count.pending"]


def test_an_intermittent_failure_may_pass(known):
    known.write_text(ENTRY + "intermittent = true\n")
    assert toured(Tiny, known).verdict == "pass"


def test_another_fault_of_a_known_rule_is_new(known):
    report = toured(CountsOneAndPurged, known)
    assert (report.verdict, new_rules(report), report.outdated) == ("fail", ["count.pending"], {})


def test_an_intermittent_entry_does_not_accept_another_fault_that_always_shows(known):
    known.write_text(ENTRY + "intermittent = true\n")
    assert new_rules(toured(CountsPurged, known)) == ["count.pending"]


def test_accepting_adds_only_new_failures_and_keeps_what_was_written(known):
    before = b"\xef\xbb\xbf# ours\r\n" + ENTRY.strip().replace("\n", "\r\n").encode()
    known.write_bytes(before)
    reason = 'quotes " and \\ and \x7f\x1b and é\nand a second line'
    assert toured(CountsOneAndPurged, known, accept=reason).verdict == "pass"
    assert known.read_bytes().startswith(before)
    assert [entry.reason for entry in read_known(known)] == ["it counts to one", reason]
    assert toured(CountsOneAndPurged, known).verdict == "pass"
    assert list(toured(CountsOneAndPurges, known).outdated) == ["count.pending"]


def test_transitions_behind_a_known_failure_leave_the_check_conclusive(tmp_path):
    report = toured(PurgeIgnored, tmp_path / "new.toml", accept="purge does nothing")
    assert (report.verdict, bool(report.coverage.missed)) == ("pass", True)
    assert any("without meeting a known failure" in note for note in report.notes)


def test_a_known_failure_does_not_excuse_transitions_that_were_never_tried(known):
    assert check(CountsOneAndPurges, known=known, phases=[]).verdict == "inconclusive"


def test_a_missing_file_is_an_error_and_no_empty_list(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        check(Purging, known=tmp_path / "absent.toml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "line 1: this release reads version = 1, and not 2"),
        ("version = 1", "", "line 1: .* must begin with version = 1"),
        ("[[known]]", "[[knwon]]", "line 3: 'knwon' is no key. Did you mean known?"),
        ("count.pending", "count.pendnig", "line 4: .* Did you mean count.pending?"),
        ("reason", "reasons", "line 5: .* Did you mean reason?"),
        ('"it counts to one"', '" "', "line 3: .* needs a reason"),
        ('reason = "it counts to one"', "", "line 3: this table needs `reason`"),
        ("calls", "intermittent = 'yes'\ncalls", "line 6: intermittent: Expected `bool`"),
        (ENTRY[ENTRY.index("calls") :], "", "line 3: this entry needs `calls`"),
        ('"add", job = "b"', '"ad", job = "b"', "line 6: .* Did you mean add?"),
        ('job = "b"', 'jbo = "b"', "line 6: .* Did you mean job?"),
        ('"reset"', '"tune"', "line 6: the first call, and no other, must be reset"),
        ("},\n]", "},\n", "not valid TOML"),
        ("calls = [", "calls = " + "[" * 5000, "nests too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_the_file_is_named_with_its_line(known, old, new, message):
    known.write_text(ENTRY.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_known(known)


class TwoRulesBroken(CountsOne, PurgeIgnored):
    pass


def test_failures_can_be_accepted_rule_by_rule_each_for_its_own_reason(tmp_path):
    file = tmp_path / "known.toml"
    first = toured(TwoRulesBroken, file, accept="counts to one", accept_rules=["count.*"])
    assert (first.verdict, set(new_rules(first))) == ("fail", {"purge.deletes-waiting-jobs"})
    second = toured(TwoRulesBroken, file, accept="no purge", accept_rules=["purge.deletes-waiting-jobs"])
    assert second.verdict == "pass"
    reasons = {(entry.rule, entry.reason) for entry in read_known(file)}
    assert reasons == {("count.pending", "counts to one"), ("purge.deletes-waiting-jobs", "no purge")}


def test_a_mistyped_rule_to_accept_is_refused(known):
    with pytest.raises(InputError, match=r"Did you mean count\.pending"):
        toured(CountsOne, known, accept="why", accept_rules=["count.pendnig"])
