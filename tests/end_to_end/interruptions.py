"""Seeing which tasks a job computed, and interrupting it at an exact one. See pipeline/runtime/test_hooks.hpp."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tools import imk, start


def until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def traced(*arguments, stop=None, ranks=0, env=None, **options):
    """The tasks that a command computed, in order, each as (kind, name). `stop` is (task count, signal)."""
    with tempfile.NamedTemporaryFile("r") as trace:
        env = {**(env or {}), "IMK_TEST_TRACE": trace.name}
        if stop:
            env.update(signal_after(*stop))
            killed = 128 + signal.SIGKILL if ranks else -signal.SIGKILL
            options["status"] = killed if stop[1] == signal.SIGKILL else 75
        imk(*arguments, ranks=ranks, env=env, **options)
        return [tuple(line.split("\t")) for line in trace.read().splitlines()]


def signal_after(tasks, number):
    return {"IMK_TEST_SIGNAL": f"{tasks},{int(number)}"}


def paused_process(*criteria):
    """The number of the paused imk process that pgrep finds by these criteria; 0 if there is none."""
    return int(subprocess.run(["pgrep", "--runstates", "T", *criteria], capture_output=True).stdout or 0)


def start_paused(*arguments, tasks, ranks=0):
    """A job in which one rank has paused after that many tasks, and that rank's process number."""
    job = start(*arguments, ranks=ranks, env=signal_after(tasks, signal.SIGSTOP))
    return job, until(lambda: paused_process("--session", str(job.pid)), "the job to pause")


def continue_once_signalled(process, number):
    def pending():
        status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
        return int(status["ShdPnd"], 16) & 1 << (number - 1)

    until(pending, "the signal to reach the paused rank")
    os.kill(process, signal.SIGCONT)
