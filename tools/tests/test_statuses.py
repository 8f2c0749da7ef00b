"""Each way in which a snippet can end, and the place and cause that its record names."""

import json

import pytest

from harness import annotate, json_lines, pages, public_data, records

ONE_PASS = "--min-instructions=1"
HIDDEN = "jmp 1f+1; 1: .byte 0xb8,"


@pytest.mark.parametrize("assembly, status, offset, words", [
    ("nop; xorl %ebx, %ebx; movl %eax, 8(%rbx)", "null-access", 3,
     "writes address 0x8; %rbx was set by xorl %ebx, %ebx at offset 1"),
    ("movabsq $0x4000000000000000, %rsp; pushq %rax", "non-canonical", 10, "not canonical"),
    ("movabsq $0x7ffffffffffc, %rax; movq (%rax), %rax", "non-canonical", 10, "not canonical"),
    ("orq $1, %rdi; movaps (%rdi), %xmm0", "misaligned", 4, "not aligned to 16 bytes"),
    ("movq -8, %rax", "unmappable", 0, "belongs to the kernel"),
    ("1: incb 1b(%rip)", "code-write", 0, "its own code"),
    ("xorl %esi, %esi; idivq %rsi", "divide-error", 2, "divides by zero"),
    ("movl $1, %ecx; movl $1, %edx; divl %ecx", "divide-error", 10, "does not fit"),
    ("nop; ud2", "illegal-instruction", 1, "undefined"),
    ("inb %dx, %al", "privileged", 0, "not allowed in user mode"),
    ("vmmcall", "privileged", 0, "not allowed in user mode"),
    ("nop; int3", "trap", 1, "raises a trap"),
    ("int $4; nop", "trap", 0, "raises a trap"),
    ("movl $60, %eax; syscall", "syscall", 5, "system call 60"),
    ("movl $1, %eax; int $0x80", "syscall", 5, "system call 1"),
    ("movl $60, %eax;" + HIDDEN + "0x0f,0x05,0x90,0x90", "syscall", 8, "system call 60"),
    ("nop; jmp .+100", "escaped", 1, "leaves the snippet"),
    ("movl $0x20000, %eax; callq *%rax", "escaped", 5, "for address 0x20000"),
])
def test_a_failure_names_its_place_and_cause(assembly, status, offset, words):
    record = annotate(assembly, ONE_PASS)
    assert (record["status"], record["fault"]["offset"]) == (status, offset)
    assert words in record["message"]
    assert record["message"].startswith(record["fault"]["instruction"])


def test_the_page_limit_gives_the_repeats_that_hold():
    record = annotate("addq $4096, %rdi; movb (%rdi), %al", "--max-pages=7")
    assert (record["status"], record["max_repeats"], len(pages(record))) == ("page-limit", 7, 7)


def test_a_loop_out_of_time_stops_between_repeats():
    record = annotate("pause; movq (%rdi), %rax", "--repetition-mode=loop", "--timeout=20",
                      "--min-instructions=1000000000")
    assert (record["status"], record["deterministic"]) == ("timeout", False)
    assert record["fault"]["offset"] == 0 and "was next" in record["message"]
    assert record["max_repeats"] == record["fault"]["repeat"] > 0
    (again,) = records("verify", "--timeout=60000",
                       stdin=json_lines([{**record, "repeats": record["max_repeats"]}]))
    assert again["status"] == "ok"


@pytest.mark.parametrize("mode", ["duplicate", "loop"])
def test_a_snippet_that_never_reaches_the_poll_is_interrupted(mode):
    record = annotate("nop; 1: jmp 1b", "--timeout=20", f"--repetition-mode={mode}")
    assert (record["status"], record["fault"]["offset"]) == ("timeout", 1)


def test_a_hidden_write_to_the_loop_counter_is_not_ok():
    record = annotate(HIDDEN + "0x4d,0x31,0xff,0x90", "--repetition-mode=loop")  # xorq %r15, %r15
    assert record["status"] == "unsupported" and "counter" in record["message"]


@pytest.mark.parametrize("assembly", [HIDDEN + "0x0f,0x31,0x90,0x90", "rdtsc; syscall"])
def test_a_record_that_may_show_the_clock_is_not_deterministic(assembly):
    assert not annotate(assembly, ONE_PASS)["deterministic"]


@pytest.mark.parametrize("segment", ["ds", "gs"])
def test_a_fault_with_a_selector_that_ptrace_refuses_gets_its_page(segment):
    record = annotate(f"movl $0x28, %eax; movl %eax, %{segment}; popcntq %rdi, %rcx;"
                      "shlq $16, %rcx; movq (%rcx), %rax", ONE_PASS, "--set=rdi=0xff")
    assert (record["status"], pages(record)) == ("ok", [0x80000])


@pytest.mark.parametrize("mode", ["min", "middle-half-duplicate", "middle-half-loop"])
def test_one_state_holds_through_both_runs(mode):
    record = annotate("movq 0x3000(%rip), %rax; pushq %rax", f"--repetition-mode={mode}")
    assert record["status"] == "ok"
    assert records("verify", stdin=json_lines([record]))[0]["status"] == "ok"


@pytest.mark.parametrize("assembly, registers", [
    ("movq %rbx, %rax", {"rbx"}),
    ("movb %bl, %al; addq %rax, %rcx", {"rax", "rbx", "rcx"}),
    ("mulq %rsi", {"rax", "rsi"}),
    ("rep movsb", {"rcx", "rsi", "rdi", "rflags"}),
    ("cmpl %esi, %esi; sete %al", {"rsi"}),
    ("adcq %rsi, %rdi", {"rsi", "rdi", "rflags"}),
    ("movq %gs:8, %rax", {"gs_base"}),
    ("addps %xmm1, %xmm2", {"xmm1", "xmm2"}),
    ("fld1; faddp", {"st0"}),
])
def test_the_registers_listed_are_those_read(assembly, registers):
    record = annotate(assembly, ONE_PASS)
    assert set(record["registers"]) == registers
    assert record["loop_register"] == "r15"


def test_the_public_cases():
    cases = [json.loads(line) for line in public_data("cases.jsonl").read_text().splitlines()]
    requests = [{"hex": case["hex"], "options": {
        "min_instructions": case["min_instructions"], "set": case.get("set", {}), "timeout": 200}}
        for case in cases]
    for case, record in zip(cases, records("annotate", stdin=json_lines(requests)), strict=True):
        found = {"status": record["status"], "pages": [hex(page) for page in pages(record)],
                 "page_count": len(pages(record)), "offset": record.get("fault", {}).get("offset"),
                 "max_repeats": record.get("max_repeats")}
        assert {key: found[key] for key in found if key in case} == {
            key: case[key] for key in found if key in case}, case["name"]
