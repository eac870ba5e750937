import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from queuespec.adapters.deployments import bundled_deployment
from queuespec.conformance.crashtest import crashtest
from queuespec.conformance.crashtest.rendezvous import Rendezvous
from queuespec.model.delivery import BROKEN_WHEN, DELIVERY_RULES, FAULT_KINDS

pytestmark = pytest.mark.usefixtures("short_waits")

MISTAKES = {
    "pop-then-lease": ("delivery.not-lost", ["kill"], "succeeds", "kill after RPOP pending"),
    "recover-at-start": ("delivery.not-stranded", ["kill"], "succeeds", "with 2 workers|kill at handler"),
    "long-lock": ("delivery.not-stranded", ["kill"], "backlog", "kill at handler"),
    "peek-then-remove": ("delivery.repeats-bounded", ["hold"], "succeeds", "with 2 workers: hold"),
    "racing-recovery": ("delivery.repeats-bounded", ["kill", "hold"], "succeeds", "kill at handler, then hold"),
    "no-renewal": ("delivery.repeats-bounded", ["hold"], "long", "long: no fault"),
    "no-ack": ("delivery.repeats-bounded", ["terminate"], "succeeds", "succeeds: no fault"),
    "no-fencing": ("delivery.success-is-final", ["freeze"], "retried", "freeze at handler"),
    "check-then-cancel": ("delivery.cancel-is-final", ["hold"], "cancelled", "hold before EVAL"),
    "no-reconnect": ("worker.recovers", ["disconnect"], "idle", "disconnect at idle"),
    "deaf-while-down": ("worker.stops", ["outage"], "idle", "outage (terminate)"),
}


def test_each_planted_mistake_breaks_its_rule_and_no_other(tiny):
    assert {rule for rule, *_ in MISTAKES.values()} == set(DELIVERY_RULES)
    quick = tiny().rename(tiny().with_name("quick.toml"))
    patient = tiny(recovery=2.4)  # A repeat counts only if the machine's delays are small beside `recovery`.

    def trial(plant):
        rule, faults, scenario, _ = MISTAKES[plant]
        file = patient if rule in {each.id for each in BROKEN_WHEN} else quick
        return crashtest(file, env={"PLANT": plant}, faults=faults, scenarios=[scenario])

    with ThreadPoolExecutor(6) as pool:  # They mostly wait.
        reports = dict(zip(MISTAKES, pool.map(trial, MISTAKES), strict=True))
    for plant, (rule, _, _, where) in MISTAKES.items():
        failures = reports[plant].failures
        assert {failure.rule for failure in failures} == {rule}, (plant, reports[plant].notes)
        assert any(words in failure.row for failure in failures for words in where.split("|")), plant


def test_a_sound_queue_passes_every_rule_under_every_fault(tiny):
    report = crashtest(tiny())
    assert (report.verdict, report.failures) == ("pass", []), report.notes
    assert set(report.rules.values()) == {"pass"}
    assert set(report.effects) >= {*FAULT_KINDS, "kill+kill", "kill+hold"}
    assert report.effects["freeze"]["overlaps"]
    assert not any("loses" in effects or "strands" in effects for effects in report.effects.values())


def test_the_reference_queue_survives_kills(tiny):
    bundled = bundled_deployment("reference-redis")
    report = crashtest(bundled.file, env=bundled.env, faults=["kill"], scenarios=["succeeds"])
    assert report.verdict == "pass", report.notes
    assert report.effects["kill"]["repeats"]


def test_at_most_once_may_lose_a_job_and_may_not_repeat_one(tiny):
    file = tiny(guarantee='"at-most-once"')
    report = crashtest(file, env={"PLANT": "pop-then-lease"}, faults=["kill"], scenarios=["succeeds"])
    assert report.effects["kill"]["loses"]
    assert {failure.rule for failure in report.failures} == {"delivery.repeats-bounded"}


@pytest.mark.parametrize("change", [{}, {"state": None}])
def test_a_cancel_that_works_but_reports_failure_loses_no_job(tiny, change):
    report = crashtest(tiny(**change), env={"PLANT": "modest-cancel"}, faults=["disconnect"], scenarios=["cancelled"])
    assert (report.verdict, report.rules["delivery.cancel-is-final"]) == ("pass", "not_exercised")


def test_a_failure_that_no_replay_shows_does_not_count(tiny, tmp_path):
    """The first worker to get SIGTERM ignores it. Every later one exits."""
    (tmp_path / "once.sh").write_text(
        "trap 'mkdir ignored || kill $worker' TERM\n"
        "python -IS leased_queue.py work & worker=$!\n"
        "while kill -0 $worker; do wait $worker; done\n"
    )
    report = crashtest(tiny(worker='"sh once.sh"'), faults=["terminate"], scenarios=["idle"])
    assert (report.verdict, report.failures) == ("pass", [])
    assert "worker.stops was broken once, and in 0 of 3 replays" in report.notes[0]


def test_a_point_that_never_comes_again_makes_the_run_inconclusive(tiny, tmp_path):
    """Only the first two workers, which show the points, send RPOP."""
    (tmp_path / "fickle.sh").write_text(
        "if mkdir one || mkdir two; then export PLANT=pop-then-lease; fi\nexec python -IS leased_queue.py work\n"
    )
    report = crashtest(tiny(worker='"sh fickle.sh"'), faults=["terminate"], scenarios=["succeeds"])
    assert report.verdict == "inconclusive"
    assert "succeeds: terminate after RPOP pending" in report.coverage.missed


def test_requests_that_differ_in_every_run_make_it_inconclusive(tiny):
    report = crashtest(tiny(), env={"PLANT": "unique-scripts"}, faults=["kill"], scenarios=["succeeds"])
    assert report.verdict == "inconclusive"


def test_a_callback_can_end_the_run_and_keep_the_failure(tiny):
    def stop(failure):
        raise KeyboardInterrupt

    before = set(psutil.Process().children())
    report = crashtest(tiny(), env={"PLANT": "check-then-cancel"}, scenarios=["cancelled"], on_failure=stop)
    assert [each for each in psutil.Process().children() if each not in before and each.status() != "zombie"] == []
    assert (report.verdict, len(report.failures), report.notes[0]) == ("fail", 1, "the check was interrupted")


def test_a_budget_that_is_too_short_is_inconclusive(tiny):
    report = crashtest(tiny(), budget=1)
    assert report.verdict == "inconclusive"
    assert report.notes[0] == "the budget of 1 s ran out"


def test_a_job_that_a_postgres_function_deletes_too_early_is_found_lost(postgres):
    file = Path(__file__).with_name("planted") / "postgres.toml"
    report = crashtest(file, env={"PLANT": "delete-on-take"}, faults=["terminate"], scenarios=["succeeds"])
    assert "succeeds: terminate after SELECT take()" in {failure.row for failure in report.failures}
    assert {failure.rule for failure in report.failures} == {"delivery.not-lost"}


def test_a_poll_stops_waiting_for_a_worker_that_never_comes():
    async def waits():
        rendezvous = Rendezvous()
        for _ in range(2):
            await rendezvous.meet("worker 1", 0.01)
        await asyncio.wait_for(rendezvous.meet("worker 1", 3600), 60)

    asyncio.run(waits())
