"""Where a container's profile denies ptrace or seccomp, the message says what to change."""

import ctypes
import errno
import os

import pytest

from harness import run
from serving import socket_path

ALLOW, FAIL_WITH = 0x7fff0000, 0x50000
EQUALS, PR_SET_SECCOMP = 4, 22


class Comparison(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("operator", ctypes.c_int),
                ("value", ctypes.c_uint64), ("unused", ctypes.c_uint64)]


CALLS = {
    "ptrace": {b"ptrace": None},
    "seccomp": {b"seccomp": None, b"prctl": Comparison(0, EQUALS, PR_SET_SECCOMP)},
    "prctl": {b"prctl": Comparison(0, EQUALS, PR_SET_SECCOMP)},
}
ADVICE = {
    "ptrace": ["--cap-add=SYS_PTRACE", "kernel.yama.ptrace_scope"],
    "seccomp": ["seccomp", "container", "allow"],
    "prctl": ["seccomp", "container", "prctl"],
}


def run_denied(denied, number, *arguments):
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    profile = ctypes.c_void_p(library.seccomp_init(ALLOW))
    for name, comparison in CALLS[denied].items():
        assert library.seccomp_rule_add_array(
            profile, FAIL_WITH | number, library.seccomp_syscall_resolve_name(name),
            comparison is not None, comparison and ctypes.byref(comparison)) == 0
    return run(*arguments, preexec_fn=lambda: library.seccomp_load(profile) and os.abort())


def assert_advises(result, denied):
    assert (result.returncode, result.stdout) == (2, "")
    assert [words for words in ADVICE[denied] if words not in result.stderr] == [], result.stderr


@pytest.mark.parametrize("number", [errno.EPERM, errno.ENOSYS])
@pytest.mark.parametrize("denied", CALLS)
def test_annotate(denied, number):
    assert_advises(run_denied(denied, number, "annotate", "--hex", "488b07"), denied)


def test_assembler_never_runs_unconfined():
    assert_advises(run_denied("seccomp", errno.EPERM, "annotate", "--asm", "nop"), "seccomp")


@pytest.mark.parametrize("denied", CALLS)
def test_daemon_fails_before_it_listens(denied):
    with socket_path() as path:
        assert_advises(run_denied(denied, errno.EPERM, "serve", "--socket", path), denied)
        assert not os.listdir(path.parent)
