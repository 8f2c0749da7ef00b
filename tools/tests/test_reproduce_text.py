"""faultmap reproduce on kernel logs, gdb sessions, hs_err files and records."""

import json
import random
import re
import signal

import pytest

from crashing import assert_dies_alike, build, debug, gdb, reproduce
from harness import ROOT, annotate, public_data, records, run

IP, SP, PAGE = 0x55d9ce037284, 0x7ffc7cde3fb8, 0x7f0155658000


def segfault(code, address, error, ip=IP, sp=SP, before=""):
    first, *rest = re.findall("..", code)
    return (f"[ 7.000001] a[1]: segfault at {address:x} ip {ip:016x} sp {sp:016x} error {error:x}\n"
            f"[ 7.000002] Code: {before} <{first}> {' '.join(rest)}\n")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("program") / "crashes")


@pytest.fixture(scope="module")
def other_build(tmp_path_factory):
    return build(tmp_path_factory.mktemp("other") / "crashes", "-O0", "-static")


@pytest.fixture(scope="module")
def null_session(program):
    return debug(program, "null-access")


@pytest.mark.parametrize("name, cause, address", [
    ("null-field.dmesg", "null-access", "0x30"),
    ("null-field.gdb", "null-access", "0x30"),
    ("read-only-store.dmesg", "read-only", "0x55d432b5f01a"),
    ("null-call.dmesg", "bad-jump", "0x0"),
    ("general-protection.dmesg", None, None),
])
def test_public_reports(name, cause, address):
    record = reproduce(public_data("faults") / name)
    assert (record["reproduced"], record["cause"]) == (cause is not None, cause)
    assert record["fault"].get("address") == address
    assert not name.startswith("null-field") or record["registers"]["rax"] == "0x0"
    assert name != "null-field.dmesg" or "loaded from 0x28(%rdi)" in record["message"]
    assert cause or "--binary" in record["message"]


@pytest.mark.parametrize("code, address, error, cause, register, value, provenance", [
    ("488b4030", 0x30, 4, "null-access", "rax", 0, "inferred"),
    ("488b43f8", 2**64 - 8, 5, "unmapped", "rbx", 0, "inferred"),
    ("c6470301", PAGE + 0x103, 7, "read-only", "rdi", PAGE + 0x100, "inferred"),
    ("8b04cd00000000", 0x40, 4, "null-access", "rcx", 8, "inferred"),
    ("8b0488", 0x40, 4, "null-access", "rax", 0x40, "invented"),
    ("f3a4", PAGE, 6, "unmapped", "rdi", PAGE, "inferred"),
    ("f3a4", 0, 4, "null-access", "rsi", 0, "inferred"),
    ("f0ff4708", 8, 6, "null-access", "rdi", 0, "inferred"),
    ("ff5010", 0x10, 4, "null-access", "rax", 0, "inferred"),
    ("64488b042528000000", 0x28, 4, "null-access", "fs_base", 0, "inferred"),
    ("0f2907", PAGE + 0x800, 6, "unmapped", "rdi", PAGE + 0x800, "inferred"),
])
def test_registers_are_solved_for(code, address, error, cause, register, value, provenance,
                                  tmp_path):
    source = tmp_path / "again.c"
    record = reproduce("--emit-c", source, stdin=segfault(code, address, error))
    assert (record["reproduced"], record["cause"]) == (True, cause), record["message"]
    assert record["registers"][register] == hex(value)
    assert record["provenance"][register] == provenance
    assert record["provenance"]["rsp"] == "recorded"
    assert "core file" not in source.read_text()
    assert_dies_alike(source, signal.SIGSEGV, IP, address)


def test_any_base_and_displacement_is_solved_for():
    rng = random.Random(1)
    names = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
    log, expected = "", []
    for _ in range(200):
        base, writes = rng.choice([n for n in range(16) if n != 4]), rng.random() < 0.5
        displacement = rng.randrange(-2**31, 2**31)
        address = rng.choice([rng.randrange(4096), rng.randrange(2**44, 2**46)])
        code = bytes([0x48 | base >> 3, 0x89 if writes else 0x8b, 0x84, 0x20 | base & 7])
        code += displacement.to_bytes(4, "little", signed=True)
        log += segfault(code.hex(), address, 6 if writes else 4, before=rng.randbytes(42).hex(" "))
        expected.append((names[base], hex((address - displacement) % 2**64)))
    found = records("reproduce", stdin=log)
    assert [record["index"] for record in found] == list(range(200))
    for record, (name, value) in zip(found, expected):
        assert record["reproduced"] and record["registers"][name] == value, record["message"]


def test_a_push_at_the_stacks_end_is_an_overflow():
    record = reproduce(stdin=segfault("55", PAGE - 8, 6, sp=PAGE))
    assert (record["reproduced"], record["cause"]) == (True, "stack-overflow")


def test_a_write_to_a_page_that_was_not_present_has_two_readings():
    record = reproduce(stdin=segfault("8907", PAGE + 0x800, 6))
    assert (record["cause"], record["other_causes"]) == ("unmapped", ["read-only"])
    assert "code" not in record["fault"]


@pytest.mark.parametrize("code, address, error, words", [
    ("4801c0", 0x30, 4, "running it gave no fault"),
    ("488b4030", 0x30, 6, "cannot explain the report"),
    ("0f2807", PAGE + 0x804, 4, "cannot explain the report"),
    ("488b0424", 0x30, 4, "cannot explain the report"),
    ("0f0b", 0x30, 4, "running it gave SIGILL"),
    ("0f05", 0x30, 4, "running it gave no fault"),
    ("ff" * 22, 0x30, 4, "are no instruction"),
    ("488b", 0x30, 4, "does not hold the instruction"),
    ("8907", PAGE, 0x27, "protection key"),
])
def test_bytes_that_cannot_give_the_fault_do_not_reproduce_it(code, address, error, words):
    result = run("reproduce", stdin=segfault(code, address, error))
    record = json.loads(result.stdout)
    assert (result.returncode, record["reproduced"]) == (1, False)
    assert words in record["message"]


@pytest.mark.parametrize("newer", [False, True])
@pytest.mark.parametrize("way, causes", [
    ("non-canonical", ["non-canonical"]),
    ("misaligned", ["misaligned", "non-canonical"]),
    ("smashed-return", ["bad-jump"]),
])
def test_a_trap_is_explained_as_far_as_the_binary_allows(program, way, causes, newer):
    truth = debug(program, way)
    line = (f"traps: crashes[9] general protection fault ip:{truth.ip:x} sp:{truth.sp:x} error:0 "
            f"in {truth.bracket(newer)}\n")
    assert "--binary" in reproduce(stdin=line)["message"]
    record = reproduce("--binary", program, stdin=line)
    assert record["reproduced"]
    assert [record["cause"], *record.get("other_causes", [])] == causes
    assert record["fault"]["provenance"]["address"] == "invented"


def test_a_privileged_instruction_is_not_blamed_on_its_pointer():
    record = reproduce(stdin="Program received signal SIGSEGV, Segmentation fault.\n"
                             "=> 0x401000:\tlgdt   (%rdi)\n")
    assert (record["reproduced"], record["cause"]) == (True, None)
    assert "privileged" in record["message"]


def test_a_log_line_is_held_against_its_binary(program, other_build, null_session):
    truth = null_session
    line = (f"crashes[9]: segfault at 30 ip {truth.ip:x} sp {truth.sp:x} error 4 in "
            f"{truth.bracket()}\n")
    record = reproduce("--binary", program, stdin=line)
    assert record["reproduced"] and record["fault"]["symbol"].startswith("next_value+")
    record = reproduce("--binary", other_build, stdin=line)
    assert not record["reproduced"] and "does not match" in record["message"]


@pytest.mark.parametrize("way, cause", [
    ("non-canonical", "non-canonical"), ("misaligned", "misaligned"), ("read-only", "read-only"),
    ("stack-overflow", "stack-overflow"), ("null-call", "bad-jump"), ("in-libc", "unmapped"),
])
def test_a_gdb_session(program, way, cause):
    truth = debug(program, way)
    for text in (truth.text, truth.until("{si_signo")):
        record = reproduce(stdin=text)
        assert record["reproduced"], record["message"]
        assert cause in [record["cause"], *record.get("other_causes", [])]
    assert reproduce(stdin=truth.text)["cause"] == cause


def causes_of(record):
    return [record["cause"], *record.get("other_causes", [])]


@pytest.mark.parametrize("way, cause, hint", [
    ("array-call", "null-access", "would decide it"),
    ("heap-call", "bad-jump", "the bytes there are zeros"),
    ("data-call", "bad-jump", "holds that address"),
])
def test_gdb_shows_a_jump_into_data_as_code(program, way, cause, hint, tmp_path):
    truth, source = debug(program, way), tmp_path / "again.c"
    paste = truth.until("{si_signo")
    record = reproduce("--emit-c", source, stdin=paste)
    assert (record["reproduced"], record["cause"]) == (True, cause), record["message"]
    assert "bad-jump" in causes_of(record)
    assert hint in record["message"] and "does not say that" in record["message"]
    assert record["mappings"][-1]["protection_provenance"] == "invented"
    if cause == "bad-jump":
        assert_dies_alike(source, signal.SIGSEGV, truth.ip, truth.si_addr)

    for decided in (truth.until("Mapped address"), paste + truth.text.split("Mapped address")[1]):
        record = reproduce(stdin=decided)
        assert causes_of(record) == ["bad-jump"] and "does not say" not in record["message"]
    assert way != "array-call" or causes_of(
        reproduce("--binary", program, stdin=paste)) == ["bad-jump"]


def test_a_source_line_shows_that_the_pc_is_code(null_session):
    paste = null_session.until("{si_signo")
    assert causes_of(reproduce(stdin=paste)) == ["null-access"]
    bare = re.sub(r"next_value \(.*", "next_value ()", paste)
    assert causes_of(reproduce(stdin=bare)) == ["null-access", "bad-jump"]


def test_a_signal_that_was_sent_is_not_taken_for_a_jump():
    record = reproduce(stdin="Program received signal SIGSEGV, Segmentation fault.\n"
                             "rcx 0x401002\nrip 0x401002\neflags 0x246\n=> 0x401002:\tnop\n")
    assert not record["reproduced"] and "may have been sent" in record["message"]


@pytest.mark.parametrize("way, causes", [
    ("read-only", ["read-only", "unmapped"]), ("unmapped", ["unmapped"]),
])
def test_a_page_that_gdb_does_not_describe_is_not_stated_as_fact(program, way, causes):
    truth = debug(program, way)
    paste = truth.until("{si_signo")
    assert causes_of(reproduce(stdin=paste)) == causes
    for text in (paste, paste + f"si_addr = {truth.si_addr:#x}\n"):
        message = reproduce(stdin=text)["message"]
        assert "is taken to" in message and "no page was present" not in message
        assert 'of "p $_siginfo" and "info proc mappings" would' in message


@pytest.mark.parametrize("moves", [["up"], ["bt", "frame 1"], ["frame 0", "up"]])
@pytest.mark.parametrize("prompts", [False, True])
def test_the_registers_of_a_caller_are_named_and_not_used(program, moves, prompts):
    look = ["info registers", "x/i $pc"]
    commands = [*moves, *look, r"echo back\n", "down", *look]
    if prompts:
        commands = [each for one in commands for each in (rf"echo (gdb) {one}\n", one)]
    text = gdb(program, "run null-access", *commands)
    record = reproduce(stdin=text[:text.index("back")])
    assert (record["reproduced"], record["registers"]) == (False, {})
    assert "frame #1 (null_access)" in record["message"] and "hardware" not in record["message"]
    record = reproduce(stdin=text)
    assert record["cause"] == "null-access" and "frame" not in record["message"]


def test_a_backtrace_selects_no_frame(program):
    text = gdb(program, "run null-access", "bt", "info registers", "x/i $pc")
    assert reproduce(stdin=text)["cause"] == "null-access"


def test_registers_and_one_instruction_are_enough(null_session):
    paste = null_session.until("{si_signo")
    record = reproduce(stdin=paste[paste.index("rax "):])
    assert (record["reproduced"], record["cause"]) == (True, "null-access")
    assert record["fault"]["provenance"]["signal"] == "inferred"
    assert 'Add the output of "x/8i $pc"' in reproduce(stdin=null_session.until("=> "))["message"]


def test_a_binary_shows_what_came_before_a_gdb_paste(program, other_build, null_session):
    paste = null_session.until("{si_signo")
    assert "loaded from 0x28(%rdi)" in reproduce("--binary", program, stdin=paste)["message"]
    assert "do not match" in reproduce("--binary", other_build, stdin=paste)["message"]
    altered = reproduce("--binary", program, stdin=paste.replace("0x30(%rax)", "0x30(%rcx)"))
    assert not altered["reproduced"] and "does not match" in altered["message"]


def test_intel_syntax(null_session):
    paste = null_session.text.replace("0x30(%rax),%rax", "rax,QWORD PTR [rax+0x30]")
    assert paste != null_session.text
    assert reproduce(stdin=paste)["fault"]["instruction"] == "movq 0x30(%rax), %rax"


def test_a_hotspot_file():
    record = reproduce(ROOT / "tools/tests/programs/hs_err.log")
    assert (record["reproduced"], record["cause"]) == (True, "null-access")
    assert record["fault"]["instruction"] == "movq %r14, (%r13)"
    assert record["fault"]["symbol"] == "Unsafe_PutLong+0x124"
    assert {"register": "rbp", "name": "[stack]"}.items() <= next(
        each for each in record["pointers"] if each.get("register") == "rbp").items()


@pytest.mark.parametrize("assembly, flags, cause, si_addr", [
    ("xor %eax, %eax; mov 8(%rax), %rbx", [], "null-access", 8),
    ("movabs $0x8000000000000000, %rax; mov (%rax), %rbx", [], "non-canonical", 0),
    ("movaps (%rdi), %xmm0", ["--set", "rdi=0x20008"], "misaligned", 0),
    ("movq $-4096, %rax; mov (%rax), %rbx", [], "unmapped", 2**64 - 4096),
    ("movb $0, (%rip)", ["--code-address", "0x30000000"], "read-only", 0x30000007),
    ("mov (%rdi), %al; sub $4096, %rdi", ["--set", "rdi=0x14000"], "null-access", 0xf000),
    ("mov (%rdi), %al; sub $4096, %rdi", ["--set", "rdi=0x14000", "--repetition-mode", "loop"],
     "null-access", 0xf000),
])
def test_a_record_of_a_memory_fault(assembly, flags, cause, si_addr, tmp_path):
    failed, source = annotate(assembly, *flags), tmp_path / "again.c"
    record = reproduce("--emit-c", source, stdin=json.dumps(failed, indent=2))
    assert (record["reproduced"], record["cause"]) == (True, cause), record["message"]
    assert record["fault"]["address"] == failed["fault"]["address"]
    assert_dies_alike(source, signal.SIGSEGV, int(record["fault"]["ip"], 16), si_addr)


@pytest.mark.parametrize("assembly, cause", [
    ("nop; ud2", None), ("nop; int3", None), ("nop; syscall", None), ("nop; hlt", None),
    ("xor %ecx, %ecx; div %ecx", None), ("xor %eax, %eax; jmp *%rax", "bad-jump"),
])
def test_a_record_of_another_failure(assembly, cause):
    failed = annotate(assembly)
    record = reproduce(stdin=json.dumps(failed))
    assert (record["reproduced"], record["cause"]) == (True, cause)
    assert record["fault"]["instruction"] == failed["fault"]["instruction"]


def test_a_record_is_run_and_not_believed():
    failed = annotate("xor %eax, %eax; mov (%rax), %rbx")
    record = reproduce(stdin=json.dumps({**failed, "hex": "31c0488d18"}))
    assert not record["reproduced"]
    assert "says null-access, and running it gave ok" in record["message"]


@pytest.mark.parametrize("text", ["", "[ 1.000000] eth0: link up\n", "\0\1\2",
                                  '{"hex":"90","status":"ok"}\n'])
def test_a_report_with_no_crash(text):
    result = run("reproduce", stdin=text)
    assert (result.returncode, result.stdout) == (1, "")
    assert "no crash found" in result.stderr


def test_the_status_and_the_choice_among_crashes(tmp_path):
    log = segfault("90", 8, 4) + segfault("8b00", 16, 4) + segfault("8b00", 24, 4)
    source = tmp_path / "again.c"
    result = run("reproduce", "--emit-c", source, stdin=log)
    assert result.returncode == 1 and "2 of 3 crashes reproduced" in result.stderr
    assert "si_addr 0x10 " in source.read_text()
    result = run("reproduce", "--emit-c", source, "--crash", 2, stdin=log)
    assert (result.returncode, json.loads(result.stdout)["id"]) == (0, "-:5")
    assert "si_addr 0x18 " in source.read_text()
    assert run("reproduce", "--crash", 3, stdin=log).returncode == 2


@pytest.mark.parametrize("flag", ["--emit-c", "--output"])
def test_no_input_is_written_over(program, flag, tmp_path):
    log = tmp_path / "log"
    log.write_text(segfault("8b00", 16, 4))
    for path in (log, program):
        before = path.read_bytes()
        result = run("reproduce", log, "--binary", program, flag, path)
        assert result.returncode == 2 and "is also an input" in result.stderr
        assert path.read_bytes() == before


def test_the_manuals_walk_is_what_the_command_prints():
    manual = (ROOT / "docs/reproduce.md").read_text()
    log, text = re.search(r"\$ cat crash.log\n(.*?)\$ faultmap reproduce crash.log\n(.*?)```",
                          manual, re.S).groups()
    assert run("reproduce", "--format", "text", stdin=log).stdout == text.replace("crash.log", "-")
