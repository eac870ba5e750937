"""The logs of real queues are judged with no options.

Each file in logs/ was written by the library itself, with the recipe and the version in docs/queue-logs.md. The jobs
succeed, fail, retry at once or after a delay, wait for a delay, and are cancelled or retried by hand, as far as the
library offers that. In the tracebacks of Celery and Sidekiq, the folders were shortened.
"""

import io
import random
import re
from itertools import pairwise
from pathlib import Path

import pytest

from queuespec.conformance.audit import JobAccount, audit
from queuespec.conformance.audit.queues import QUEUES
from queuespec.conformance.errors import InputError
from queuespec.model import JOB_STATES, job_moves

LOGS = Path(__file__).with_name("logs")

# The queue's file, its words for a start and a success, and how many jobs succeed, fail, are removed and run again.
CAPTURED = {
    "Celery": ("celery.jsonl", "task-started task-succeeded", 8, 2, 2, 6),
    "BullMQ": ("bullmq.jsonl", '"event":"active" "completed"', 15, 1, 1, 7),
    "RQ": ("rq.csv", "started finished", 11, 1, 1, 6),
    "Dramatiq": ("dramatiq.jsonl", "before_process after_process", 6, 3, 0, 4),
    "Huey": ("huey.jsonl", "executing complete", 10, 3, 2, 8),
    "Asynq": ("asynq.csv", "active completed", 7, 2, 3, 4),
    "River": ("river.csv", "running completed", 14, 1, 1, 9),
    "Procrastinate": ("procrastinate.csv", "started succeeded", 6, 2, 1, 4),
    "pg-boss": ("pg-boss.csv", "active completed", 8, 1, 1, 4),
    "Sidekiq": ("sidekiq.jsonl", '"start" "done"', 6, 2, 0, 4),
}
ID = re.compile(r'[0-9a-f-]{36}|(?<="jid":")\w+|(?<="jobId":")\w+|(?<=,)\d+(?=,)')


def lines_of(queue):
    return (LOGS / CAPTURED[queue][0]).read_text().splitlines(keepends=True)


def run(lines, **options):
    return audit(io.BytesIO("".join(lines).encode()), **options)


def one_job(words, header="time,job,state", **options):
    return run([f"{header}\n", *(f"{1.7e9 + time},a,{word}\n" for time, word in enumerate(words.split()))], **options)


@pytest.mark.parametrize("queue", CAPTURED)
def test_a_healthy_log_is_recognised_and_passes_shuffled_or_joined_to_itself(queue):
    first, *rest = lines_of(queue)
    _, _, succeeded, failed, removed, run_again = CAPTURED[queue]
    for lines in rest, random.Random(0).sample(rest, len(rest)), [*rest, first, *rest]:
        report = run([first, *lines])
        assert (report.verdict, report.queue) == ("pass", queue)
        assert report.account == JobAccount(succeeded, failed, removed, 0, 0, run_again, 0)


@pytest.mark.parametrize("queue", CAPTURED)
def test_a_log_that_begins_or_is_cut_off_midway_has_no_illegal_move(queue):
    lines = lines_of(queue)
    header = lines[: CAPTURED[queue][0].endswith(".csv")]
    text = "".join(lines)
    for share in 0.5, 0.6, 0.7:
        assert run([text[: int(len(text) * share)]]).violations == []
        assert run([*header, *lines[int(len(lines) * (1 - share)) :]], queue=queue).violations == []


@pytest.mark.parametrize("queue", CAPTURED)
def test_a_job_that_succeeds_without_starting_fails_the_log(queue):
    lines = lines_of(queue)
    started, succeeded = CAPTURED[queue][1].split()
    starts = [(ID.search(line)[0], line) for line in lines if started in line]
    jobs = [ID.search(line)[0] for line in lines if succeeded in line]
    if queue == "Sidekiq":  # Its log begins with the start, so only a retry's start can be missed.
        jobs = [job for job in jobs if [each for each, _ in starts].count(job) > 1]
    job = jobs[-1]
    start = dict(starts)[job]
    report = run(line for line in lines if line is not start)
    assert (report.verdict, {violation.job for violation in report.violations}) == ("fail", {job})


@pytest.mark.parametrize(
    ("queue", "words", "verdict"),
    [
        ("Oban", "available executing scheduled available executing retryable available executing completed", "pass"),
        ("Oban", "suspended available executing discarded available executing cancelled available", "pass"),
        ("Oban", "available executing completed executing", "fail"),
        ("Hangfire", "Enqueued Processing Failed Scheduled Enqueued Processing Succeeded", "pass"),
        ("Hangfire", "Awaiting Enqueued Processing Processing Failed Deleted Enqueued", "pass"),
        ("Hangfire", "Scheduled Enqueued Processing Processing Succeeded Succeeded", "fail"),
        ("Hangfire", "Scheduled Enqueued Succeeded Processing", "fail"),
        ("Celery", "PENDING RECEIVED STARTED RETRY RECEIVED STARTED SUCCESS", "pass"),
        ("Celery", "task-received task-started task-succeeded task-sent", "pass"),
        ("Celery", "task-received task-started task-received task-started task-succeeded", "pass"),
        ("Celery", "task-received task-started task-received task-started task-succeeded task-succeeded", "fail"),
        ("Celery", "task-received task-started task-started task-succeeded", "fail"),
        ("BullMQ", "added waiting removed added delayed waiting active completed", "pass"),
        ("BullMQ", "added waiting removed waiting active", "fail"),
        ("RQ", "queued started canceled finished", "pass"),
        ("RQ", "queued canceled started finished", "fail"),
        ("Dramatiq", "before_enqueue before_process_message before_process_message after_process_message", "pass"),
        ("pg-boss", "created active completed active", "fail"),
        ("generic", "queued running delayed", "fail"),
    ],
)
def test_words_from_a_queues_source_get_their_verdict(queue, words, verdict):
    report = one_job(words)
    assert (report.queue, report.verdict) == (queue, verdict)


def test_hangfire_is_recognised_by_the_columns_of_its_state_table():
    report = one_job("Enqueued Processing Succeeded", header="CreatedAt,JobId,Name")
    assert (report.queue, report.verdict) == ("Hangfire", "pass")


def test_the_named_queue_overrides_the_guess():
    words = "queued started scheduled queued"
    assert [one_job(words, queue=queue).verdict for queue in (None, "generic")] == ["pass", "fail"]


def test_a_log_that_fits_two_queues_is_refused_with_both():
    with pytest.raises(InputError, match=r"from Asynq or pg-boss\. Say which with --queue"):
        one_job("created active aggregating")


def test_a_word_that_a_known_queue_lacks_is_named_and_can_be_mapped():
    with pytest.raises(InputError, match="unknown state for Celery in the column 'state': 'task-progress'"):
        one_job("task-received task-started task-progress")
    assert one_job("task-received task-started task-progress", states={"task-progress": "ignore"}).verdict == "pass"


@pytest.mark.parametrize("queue", QUEUES, ids=lambda queue: queue.name)
def test_a_queues_paths_are_in_the_model_and_it_is_in_the_docs(queue):
    assert {move for path in queue.paths for move in pairwise(path.split())} <= job_moves()
    states = {state for meaning in queue.words for state in re.split(r"\|| from ", meaning)}
    assert states <= {*JOB_STATES, "ignore", "new"}
    assert f"| [{queue.name}](#" in (Path(__file__).parents[2] / "docs" / "queue-logs.md").read_text()


def test_a_structured_message_in_sidekiqs_log_is_ignored():
    message = '{"ts": "2027-01-02T14:10:44.895Z", "msg": {"a": 1}, "ctx": {"jid": "a"}}\n'
    lines = lines_of("Sidekiq")
    assert run([message, *lines, message]).account == run(lines).account
