import signal
import subprocess
import sys
from contextlib import suppress

import psutil

KILLED_AS_A_PROCESS_STARTS = """
import asyncio, os, signal, subprocess, sys
from pathlib import Path
from queuespec.conformance.crashtest.machine import Process, supervised_machine

def start_and_die(*arguments, start=subprocess.Popen, **options):
    print(start(*arguments, **options).pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)

async def main():
    async with supervised_machine() as machine:
        subprocess.Popen = start_and_die
        Process(machine, ["sleep", "60"], Path(), os.environ)

asyncio.run(main())
"""


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_a_process_is_ended_even_if_we_are_killed_before_we_know_its_id():
    # The watchdog shares the script's stderr, so this returns only once it has done its work.
    done = subprocess.run([sys.executable, "-c", KILLED_AS_A_PROCESS_STARTS], capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        psutil.Process(int(done.stdout)).wait(5)
    assert not is_running(int(done.stdout))
