"""Starts the command in the background, and watches what it leaves behind."""

import contextlib
import json
import random
import subprocess
import time
from pathlib import Path

from harness import FAULTMAP

PATIENCE = 60
ONE_PASS = "--min-instructions=1"
LOAD, NULL_LOAD, SPIN = "488b07", "31c0488b18", "ebfe"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def blocks(count, seed=0):
    """Lines of distinct loads, with one that faults and one that is not hex now and then."""
    generator = random.Random(seed)
    return "".join(
        generator.choices(["488b87" + (8 * i).to_bytes(4, "little").hex(), "0f0b", "4x"],
                          [96, 2, 2])[0] + "\n" if i else LOAD + "\n" for i in range(count))


def manifest(output):
    with contextlib.suppress(FileNotFoundError):
        return json.loads(Path(f"{output}.manifest").read_text())


def size_of(path):
    return path.stat().st_size if path.exists() else 0


def session_states(session):
    """The state letter of each process in the session, by process id."""
    states = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, _, _, its_session = (path / "stat").read_text().rpartition(")")[2].split()[:4]
            if int(its_session) == session:
                states[int(path.name)] = state
    return states


@contextlib.contextmanager
def started(*arguments, **options):
    """The process. On leaving, checks that none of its children lives on."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([FAULTMAP, *map(str, arguments)], text=True, start_new_session=True,
                          **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            process.kill()
    wait_until(lambda: set(session_states(process.pid).values()) <= {"Z"})


def ask(process, line):
    """Sends a line without closing the pipe, and returns the record for it."""
    process.stdin.write(line + "\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())
