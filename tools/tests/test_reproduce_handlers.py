"""faultmap reproduce on the cores of programs whose crash handler ran before they died."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from crashing import SOURCE, assert_dies_alike, build, debug, gdb, kernel_core, reproduce

RECOVERED = "recovered from the kernel's signal frame"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("program") / "crashes", SOURCE.with_name("handlers.c"))


@pytest.fixture
def handled(program, tmp_path, monkeypatch):
    def core_of(handler, way, program=program):
        monkeypatch.setenv("HANDLER", handler)
        return kernel_core(program, way, tmp_path)
    return core_of


@pytest.mark.parametrize("handler", [
    "abort", "abort plain", "abort alternate", "abort chain alternate", "trap",
    "raise", "raise plain", "raise alternate", "raise nodefer", "raise nodefer alternate",
])
def test_the_fault_is_recovered_however_the_handler_ends(handled, handler):
    record = reproduce(handled(handler, "null-access"))
    assert (record["reproduced"], record["cause"]) == (True, "null-access"), record["message"]
    assert record["fault"]["symbol"].startswith("next_value+")
    assert (record["fault"]["address"], record["registers"]["rax"]) == ("0x30", "0x0")
    assert RECOVERED in record["message"] and "could not be unwound" not in record["message"]
    assert ("alternate stack" in record["message"]) == handler.replace(
        "chain alternate", "").endswith("alternate")


@pytest.mark.parametrize("handler", ["abort alternate", "raise plain alternate"])
@pytest.mark.parametrize("way, cause", [
    ("null-access thread", "null-access"), ("non-canonical", "non-canonical"),
    ("bad-stack-pointer", "non-canonical"), ("misaligned", "misaligned"),
    ("read-only", "read-only"), ("stack-overflow", "stack-overflow"), ("null-call", "bad-jump"),
    ("data-call", "bad-jump"), ("no-access", "unmapped"), ("in-libc", "unmapped"),
    ("bad-gather", "unmapped"),
])
def test_each_kind_of_fault_is_recovered(handled, handler, way, cause):
    if way == "bad-gather" and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("no AVX2")
    record = reproduce(handled(handler, way))
    assert (record["reproduced"], record["cause"]) == (True, cause), record["message"]
    assert RECOVERED in record["message"]


def test_the_recovered_fault_is_the_one_that_gdb_saw(program, tmp_path):
    core, source = tmp_path / "core", tmp_path / "again.c"
    truth = debug(program, "read-only")
    text = gdb(program, "set environment HANDLER abort", "run read-only", "continue",
               f"gcore {core}")
    assert "received signal SIGABRT" in text
    assert RECOVERED in reproduce(core, "--emit-c", source)["message"]
    assert_dies_alike(source, signal.SIGSEGV, truth.ip, truth.si_addr)


def test_a_sanitizers_handler(tmp_path, monkeypatch):
    try:
        sanitized = build(tmp_path / "crashes", "-fsanitize=address", "-no-pie")
    except subprocess.CalledProcessError:
        pytest.skip("no sanitizer")
    monkeypatch.setenv("ASAN_OPTIONS", "abort_on_error=1:disable_coredump=0:symbolize=0")
    record = reproduce(kernel_core(sanitized, "read-only", tmp_path))
    assert (record["reproduced"], record["cause"]) == (True, "read-only")
    assert RECOVERED in record["message"]


def test_a_fault_that_was_survived_is_not_blamed_for_an_abort(handled):
    record = reproduce(handled("survive", "null-access"))
    assert not record["reproduced"] and "SIGABRT, which is not" in record["message"]
    assert "signal frame" not in record["message"]


@pytest.mark.parametrize("handler, reproduced, words", [
    ("abort", True, "may be left from an earlier fault"),
    ("survive", False, "whether its handler was still running"),
])
def test_a_stack_that_cannot_be_unwound_leaves_a_doubt(program, handled, handler, reproduced,
                                                       words, tmp_path):
    moved = Path(shutil.copy(program, tmp_path / "moved"))
    core = handled(handler, "generated-code", moved)
    moved.unlink()
    record = reproduce(core)
    assert record["reproduced"] == reproduced and words in record["message"]
    assert "unwound" not in reproduce(core, "--binary", program)["message"]


def test_a_fault_within_the_handler_names_the_earlier_one(handled):
    record = reproduce(handled("fault", "read-only"))
    assert (record["reproduced"], record["cause"]) == (True, "null-access")
    assert "within the handler of an earlier one" in record["message"]
