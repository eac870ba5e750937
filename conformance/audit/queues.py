"""What each known queue writes in its log, as data. docs/queue-logs.md says how to capture each log.

A word stands for one or more job states, separated by `|`, with the likeliest first. In place of a state there may be:

- `ignore`: the row says nothing about the job's state. After a state, it marks a row that may be written late.
- `new`: the id now belongs to a new job.

`X from STATE` allows X only for a job that is in that state.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Queue(NamedTuple):
    name: str
    words: Mapping[str, str]
    """From what they stand for, to the words, separated by spaces."""
    signatures: Sequence[str] = ()
    """A log may be this queue's if it has all of one signature. `@` marks a column, and the rest are words."""
    paths: Sequence[str] = ()
    """Paths through the model of which the queue logs only the first and the last state."""
    has_free_text: bool = False
    """Other messages share the column with the words, and are ignored."""
    logs_success_twice: bool = False


_RETRY_STARTS_DIRECTLY = "retry pending active"
_REDELIVERY = "active pending active"
"""A worker died, and the job's next row is its start on another worker."""

# Success is `completed`, kept or not: `deleted` would let a job succeed that never ran.
GENERIC = Queue(
    "generic",
    {
        "scheduled": "scheduled delayed",
        "pending": "pending queued enqueued requeued waiting ready available",
        "active": "active started running executing processing in_progress",
        "retry": "retry retrying retried retryable",
        "completed": "completed complete succeeded success successful finished done",
        "archived": "archived dead discarded",
        "deleted": "deleted removed cancelled canceled",
        "archived|retry": "failed failure error errored",
    },
)

QUEUES = (
    Queue(
        "Celery",
        {
            # A retry is published before `task-retried`, and a message before its `task-sent`. Either can be overtaken.
            "pending|retry|ignore": "task-sent sent",
            "retry|ignore": "task-retried retried retry task-cancelled",
            "pending|retry": "task-received received",
            "pending": "pending",
            "active": "task-started started",
            "completed": "task-succeeded succeeded success",
            "archived": "task-failed failed failure",
            "archived|pending": "task-rejected rejected",
            "deleted|archived": "task-revoked revoked",
            "ignore": "worker-online worker-heartbeat worker-offline",
        },
        ("task-sent", "task-received", "task-started", "received started", "pending started success retry"),
        (_RETRY_STARTS_DIRECTLY,),
    ),
    Queue(
        "BullMQ",
        {
            "new": "added",
            "scheduled|retry": "delayed waiting-children",
            "pending": "waiting",
            "active": "active",
            "completed": "completed",
            "archived|retry": "failed",
            "deleted": "removed",
            "ignore": "progress stalled retries-exhausted duplicated deduplicated debounced "
            "drained cleaned paused resumed",
        },
        ("waiting active", "added waiting", "added delayed"),
    ),
    Queue(
        "RQ",
        {
            "scheduled": "created deferred ready_to_enqueue",
            "scheduled|retry": "scheduled rate_limited",
            "pending": "queued",
            "active": "started",
            "completed": "finished",
            "archived|retry": "failed",
            "archived": "stopped",
            "deleted|archived|ignore from active": "canceled",  # Cancelling does not stop a job that has started.
        },
        ("queued started finished", "queued started scheduled", "queued deferred"),
        logs_success_twice=True,
    ),
    Queue(
        "Dramatiq",
        {
            "pending|scheduled|retry": "before_enqueue",
            "pending|scheduled|retry|ignore": "after_enqueue",
            "scheduled|retry": "before_delay_message",
            "active": "before_process_message",
            "completed|retry from active|archived from active": "after_process_message",  # The next rows say which.
            "deleted|archived": "after_skip_message",
            "archived": "before_nack after_nack",
            "ignore": "before_ack after_ack",
        },
        ("before_enqueue", "before_process_message"),
        (_REDELIVERY,),
    ),
    Queue(
        "Huey",
        {
            "pending|scheduled": "enqueued",  # A delayed task goes through the queue to reach the schedule.
            "scheduled|retry": "scheduled",
            "active": "executing",
            "completed": "complete",
            "retry": "retrying",
            "archived|retry": "error timeout locked rate-limited",
            "archived|retry|ignore from active": "interrupted",
            "deleted|retry": "canceled",
            "deleted": "revoked expired",
        },
        ("enqueued executing", "executing complete", "@signal executing", "@signal enqueued"),
    ),
    Queue(
        "Asynq",
        {
            "scheduled": "scheduled aggregating",
            "pending": "pending",
            "active": "active",
            "retry": "retry",
            "completed": "completed",
            "archived": "archived",
            "completed|deleted": "deleted",  # With no retention, a task is deleted when it succeeds.
        },
        ("@asynq_task_id", "aggregating"),
    ),
    Queue(
        "River",
        {
            "scheduled": "pending",
            "scheduled|retry": "scheduled",  # A snooze schedules a running job.
            "pending": "available",
            "active": "running",
            "retry": "retryable",
            "completed": "completed",
            "archived": "discarded",
            "deleted|archived": "cancelled",  # It can be retried.
        },
        ("available running",),
    ),
    Queue(
        "Procrastinate",
        {
            "pending|ignore from active": "deferred",  # A time is its transaction's start, so a fetch can come first.
            "pending": "retried",
            "active": "started",
            "retry": "deferred_for_retry",
            "completed": "succeeded",
            "archived": "failed",
            "deleted": "cancelled aborted",
            "ignore": "scheduled abort_requested",  # The time of `scheduled` is when the job is due.
        },
        ("deferred started", "deferred @type", "deferred_for_retry"),
        (_RETRY_STARTS_DIRECTLY,),
    ),
    Queue(
        "pg-boss",
        {
            "pending": "created",
            "active": "active",
            "retry|pending": "retry",  # Also a failed job that is retried by hand.
            "completed": "completed",
            "archived": "failed",
            "deleted|archived": "cancelled",  # It can be resumed.
        },
        ("created active",),
        (_RETRY_STARTS_DIRECTLY,),
    ),
    Queue(
        "Sidekiq",
        {"active": "start", "completed": "done", "archived|retry": "fail"},
        ("start @jid", "start @ctx.jid"),
        (_RETRY_STARTS_DIRECTLY, _REDELIVERY),
        has_free_text=True,
    ),
    Queue(
        "Oban",
        {
            "scheduled|retry": "scheduled suspended",  # A snooze schedules an executing job.
            "pending": "available",
            "active": "executing",
            "retry": "retryable",
            "completed": "completed",
            "archived": "discarded",
            "deleted|archived": "cancelled",  # It can be retried.
        },
        ("available executing",),
    ),
    Queue(
        "Hangfire",
        {
            "scheduled": "Awaiting",
            "scheduled|retry|pending": "Scheduled",  # Any job can be rescheduled, and a worker may start it from here.
            "pending": "Enqueued",
            "active": "Processing",
            "completed": "Succeeded",
            "archived|retry": "Failed",  # It is recorded before each automatic retry too.
            "deleted|archived": "Deleted",  # It can be requeued.
        },
        ("Processing @JobId @Name @CreatedAt", "Enqueued Processing Scheduled", "Awaiting Enqueued"),
        (_REDELIVERY,),
    ),
)
