"""What the child holds, what it may do, and what happens when it dies."""

import os
import signal
import struct
from pathlib import Path

import pytest

from harness import annotate, pages
from running import LOAD, ONE_PASS, ask, session_states, started


def child_of(process):
    (child,) = [path for pid in session_states(process.pid) for path in [Path(f"/proc/{pid}")]
                if (path / "comm").read_text() == "faultmap-child\n"]
    return child


def mappings_of(child):
    return [line.split(maxsplit=5) for line in (child / "maps").read_text().splitlines()
            if "[vsyscall]" not in line]


def load_from(address):
    return "48a1" + struct.pack("<Q", address).hex()


@pytest.fixture
def process(tmp_path):
    with open(tmp_path / "inherited", "w") as inherited, started(
            "annotate", "-j1", ONE_PASS, pass_fds=[inherited.fileno()],
            env={**os.environ, "SECRET": "yes"}) as running:
        assert ask(running, LOAD)["status"] == "ok"
        yield running


def test_the_child_is_confined(process):
    child = child_of(process)
    status = dict(line.split(":\t", 1) for line in (child / "status").read_text().splitlines())
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert len(list((child / "fd").iterdir())) == 2  # its memory and its page map
    assert b"SECRET" not in (child / "environ").read_bytes()
    assert "Max core file size 0 0" in " ".join((child / "limits").read_text().split())
    assert {mapping[5] for mapping in mappings_of(child)} == {"/memfd:faultmap (deleted)"}
    assert len(os.sched_getaffinity(int(child.name))) == 1


def test_one_child_serves_through_failures(process):
    child = child_of(process)
    for code in ["0f0b", "b8e70000000f05", "c3", "f4", LOAD + "90"]:
        ask(process, code)
    assert child_of(process) == child


def test_a_load_from_the_childs_own_pages_still_needs_a_page(process):
    own = max(int(mapping[0].partition("-")[0], 16) for mapping in mappings_of(child_of(process)))
    record = ask(process, load_from(own))
    assert (record["status"], pages(record)) == ("ok", [own])


def test_an_unforeseen_load_from_the_childs_own_pages_too(process):
    own = max(int(mapping[0].partition("-")[0], 16) for mapping in mappings_of(child_of(process)))
    # The address goes through pshufd, which the model does not follow.
    record = ask(process, f"48b8{struct.pack('<Q', own).hex()}66480f6ec0660f70c84466480f7ec8488b00")
    assert (record["status"], pages(record)) == ("ok", [own])


def test_a_killed_child_is_replaced(process):
    child = child_of(process)
    os.kill(int(child.name), signal.SIGKILL)
    assert ask(process, LOAD + "90")["status"] == "ok"
    assert child_of(process) != child


@pytest.mark.parametrize("address",
                         [0x10000, 0x400000, 0x555555554000, 0x7ffff7fc1000, 0x7fffffffe000])
def test_an_access_is_seen_where_a_program_would_sit(address):
    record = annotate("movq %fs:(%rdi), %rax", f"--set=rdi={address - 0x1000}",
                      "--set=fs_base=0x1000")
    assert (record["status"], pages(record)) == ("ok", [address])
