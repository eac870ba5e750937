"""What the reference does when its process exits or forks. Each test runs a program."""

import pytest

from queuespec import impl

SLOWLY = """
def slowly(payload):
    time.sleep(0.03)
    print(payload)
"""
ON_REDIS = "store = impl.RedisStore(sys.argv[1], prefix=sys.argv[2], lease=0.6)\n"

PROGRAMS_THAT_RUN_FIVE_JOBS = {
    "plain": "impl.Worker(slowly).bind_queue().add_all(range(5))",
    "in batches": "impl.Worker(slowly, prefetch=3).bind_queue().add_all(range(5))",
    "after sys.exit": "impl.Worker(slowly).bind_queue().add_all(range(5))\nsys.exit()",
    "on a closed store": """
with impl.MemoryStore() as store:
    impl.Worker(slowly, store=store).bind_queue().add_all(range(5))""",
    "async, with an executor": """
import asyncio
impl.Worker(lambda n: asyncio.to_thread(slowly, n)).bind_queue().add_all(range(5))""",
    "passed between workers": """
last = impl.Worker(slowly).bind_queue()
impl.Worker(lambda n: time.sleep(0.02) or last.add(n)).bind_queue().add_all(range(5))""",
    "added by a thread that outlives main": """
queue = impl.Worker(slowly).bind_queue()
threading.Timer(0.1, queue.add_all, [range(5)]).start()""",
    "in a child of multiprocessing": """
import multiprocessing
work = lambda: impl.Worker(slowly).bind_queue().add_all(range(5))
multiprocessing.get_context("fork").Process(target=work).start()""",
}


@pytest.mark.parametrize("name", PROGRAMS_THAT_RUN_FIVE_JOBS)
def test_a_worker_in_memory_finishes_its_jobs_at_exit(run_program, name):
    done = run_program(SLOWLY + PROGRAMS_THAT_RUN_FIVE_JOBS[name])
    assert (done.stdout.split(), done.stderr) == ([*"01234"], "")


def test_jobs_that_cannot_run_before_the_exit_are_reported_once(run_program):
    done = run_program("""
queue = impl.Worker(int).bind_queue("mail")
queue.add("1", delay=500)
queue.add("x", max_retry=1)
paused = impl.Worker(int)
paused.pause()
paused.bind_queue("sms").add_all("12")
""")
    assert done.stderr.count("queue 'mail': 1 scheduled, 1 retry") == done.stderr.count("queue 'sms': 2 pending") == 1


def test_ctrl_c_ends_the_wait_at_exit_and_the_dropped_jobs_are_reported(run_program):
    done = run_program("""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
def handler(_):
    while not worker._waiters:
        time.sleep(0.01)
    time.sleep(0.1)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    time.sleep(500)
worker = impl.Worker(handler)
worker.bind_queue().add_all("ab")
""")
    assert "1 pending, 1 active" in done.stderr


def test_a_signal_that_another_thread_receives_is_handled_during_a_wait(run_program):
    done = run_program("""
import signal
worker = impl.Worker(lambda _: signal.pthread_kill(threading.get_ident(), signal.SIGTERM))
signal.signal(signal.SIGTERM, lambda *_: worker.stop())
worker.bind_queue().add(None, delay=0.1)
worker.wait_until_stopped()
print(worker.status)
""")
    assert done.stdout == "stopped\n"


@pytest.mark.parametrize(("settings", "last_line"), [("finish_at_exit=False", ""), ("", "worker.crash()")])
def test_the_exit_does_not_wait_for_a_worker_that_opted_out_or_crashed(run_program, settings, last_line):
    code = f"worker = impl.Worker(time.sleep, {settings})\nworker.bind_queue().add(500)\ntime.sleep(0.05)\n{last_line}"
    assert run_program(code).stderr == ""


def test_a_worker_on_redis_finishes_its_running_job_at_exit_and_leaves_the_rest(
    run_program, redis_url, prefix, on_redis
):
    queue = impl.Queue(on_redis())
    jobs = queue.add_all("ab")
    code = """
started = threading.Event()
def handler(payload):
    started.set()
    worker.context.wait(50)
worker = impl.Worker(handler, store=store)
worker.subscribe(impl.Topic(store))
worker.bind_queue()
started.wait()
"""
    run_program(ON_REDIS + code, redis_url, prefix)
    assert [job.state for job in jobs] == ["deleted", "pending"]
    with pytest.raises(impl.Refused, match="no_subscriber"):
        impl.Topic(queue.store).publish(1)


def test_a_worker_on_redis_goes_on_while_another_thread_keeps_the_program_alive(run_program, redis_url, prefix):
    code = """
queue = impl.Worker(str.upper, store=store).bind_queue()
threading.Timer(0.1, lambda: print(queue.add("a").result(5))).start()
"""
    assert run_program(ON_REDIS + code, redis_url, prefix).stdout == "A\n"


def test_a_forked_child_gets_results_through_an_inherited_store(run_program, redis_url, prefix):
    code = """
worker = impl.Worker(lambda _: os.getpid(), store=store)
queue = worker.bind_queue()
queue.add(0).wait()
with store.lock:  # Held at the fork, by a thread that the child does not have.
    forker = threading.Thread(target=lambda: children.append(os.fork()) or children[0] or child())
    def child():
        print(worker.status, queue.add(1, delay=0.05).result(5) == os.getppid())
        os._exit(0)
    children = []
    forker.start()
    forker.join()
os.wait()
"""
    assert run_program(ON_REDIS + code, redis_url, prefix).stdout == "stopped True\n"


def test_a_worker_started_again_in_a_forked_child_renews_its_leases(run_program, redis_url, prefix):
    code = """
worker = impl.Worker(lambda seconds: time.sleep(seconds) or os.getpid(), store=store)
queue = worker.bind_queue()
worker.subscribe(topic := impl.Topic(store))
worker.stop_and_wait()
if not os.fork():
    worker.start()
    print(queue.add(1).result(10) == os.getpid())
    sys.exit()
os.wait()
print(len(topic.publish(0)))
"""
    assert run_program(ON_REDIS + code, redis_url, prefix).stdout == "True\n1\n"


def test_in_memory_a_forked_child_runs_its_own_jobs_and_none_of_its_parents(run_program):
    done = run_program("""
gate = threading.Event()
queue = impl.Worker(lambda payload: gate.wait() and print(payload)).bind_queue()
jobs = [*queue.add_all(["running", "pending"]), queue.add("scheduled", delay=0.05)]
if not os.fork():
    gate.set()
    queue.add("child's", delay=0.1).wait(5)
    try:
        jobs[1].wait(5)
    except impl.StoreError as error:
        print("parent process" in str(error))
    sys.exit()
os.wait()
gate.set()
""")
    assert done.stdout.split() == ["child's", "True", "running", "pending", "scheduled"]
