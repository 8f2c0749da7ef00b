"""What a batch says on standard error, and how it treats a terminal."""

import os
import pty
import re
import signal

import pytest
from harness import run
from running import LOAD, NULL_LOAD, PATIENCE, SPIN, ask, started, wait_until


def test_the_summary_counts_each_status():
    lines = f"{LOAD}\n{LOAD}\n{NULL_LOAD}\n4x\n"
    assert re.fullmatch(
        r"faultmap: 4 snippets in [\d.]+ s: 2 ok, 1 bad-input, 1 null-access; 1 from the cache\n",
        run("annotate", "-j1", stdin=lines).stderr)
    assert run("annotate", "--quiet", stdin=lines).stderr == ""
    assert run("annotate", "--hex", LOAD).stderr == ""


def test_sigusr1_says_what_each_worker_is_on():
    with started("annotate", "-j1", "--timeout", 600000) as process:
        ask(process, LOAD)
        print(SPIN, file=process.stdin, flush=True)

        def reports_the_slow_snippet():
            process.send_signal(signal.SIGUSR1)
            assert re.match(r"faultmap: 1 done, \d+/s.*: 1 ok", process.stderr.readline())
            return process.stderr.readline() == "faultmap: worker 0: index 1, -:2\n"

        wait_until(reports_the_slow_snippet)


@pytest.fixture
def terminal():
    ours, theirs = pty.openpty()
    yield ours, theirs
    os.close(ours)
    os.close(theirs)


def read_until(descriptor, pattern):
    seen = ""
    while not re.search(pattern, seen):
        seen += os.read(descriptor, 4096).decode()
    return seen


def test_a_terminal_gets_text(terminal):
    ours, theirs = terminal
    with started("annotate", "--hex", LOAD, stdout=theirs) as process:
        assert process.wait(PATIENCE) == 0
    assert read_until(ours, "\n").startswith("arg:1: ok\r\n")


def test_someone_at_a_terminal_is_told_to_type(terminal):
    ours, theirs = terminal
    with started("annotate", stdin=theirs) as process:
        assert process.stderr.readline() == (
            "faultmap: reading snippets from the terminal; end with Ctrl-D\n")
        os.write(ours, f"{LOAD}\n\4".encode())
        assert process.wait(PATIENCE) == 0
        assert f'"hex":"{LOAD}"' in process.stdout.read()


def test_a_terminal_gets_a_bar_which_is_cleared(terminal):
    ours, theirs = terminal
    with started("annotate", "--hex", LOAD, "--hex", SPIN, "--timeout", 600000, stderr=theirs,
                 env={**os.environ, "TERM": "xterm"}) as process:
        read_until(ours, r"\r\[#{12}-{12}\]  50%  1 done, \d+/s, 0:00:\d\d left\033\[K")
        process.terminate()
        assert read_until(ours, "\n").endswith("\r\033[Kfaultmap: stopped after 1 snippet\r\n")
        assert process.wait(PATIENCE) == -signal.SIGTERM
