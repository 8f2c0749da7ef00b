"""Assembly as people, compilers and disassemblers write it."""

import json

import pytest
from building import SAMPLE, build, tool
from harness import annotate, json_lines, pages, records, run


def read(text, *arguments):
    return records("annotate", "-j1", "--min-instructions", 1, *arguments, stdin=text)


def outcomes(text, *arguments):
    return [(each["id"], each["message"] if each["status"] == "bad-input" else each["hex"])
            for each in read(text, *arguments)]


@pytest.mark.parametrize("text", [
    "movq (%rdi), %rax\nincq %rbx\n",
    "MOV RAX, QWORD PTR [RDI]\r\nINC RBX".encode("utf-16"),
    "\ufeff/* load */ start: movq (%rdi), %rax; incq %rbx // count\n",
    "; a comment\nmov rax, [rdi]  ; add one next\ninc rbx\n",
    "mov rax, [rdi] ; inc rbx\n",
    "```asm\n.intel_syntax noprefix\nmov\u00a0rax, [rdi]\ninc rbx\n```\n",
    "  401126:\t48 8b 07    \tmov    (%rdi),%rax\n  401129:\t48 ff c3    \tinc    %rbx\n",
    "=> 0x401126 <f+4>:\tmov    (%rdi),%rax\n   0x401129 <f+7>:\tinc    %rbx\n",
])
def test_each_form_gives_the_same_code(text):
    assert outcomes(text) == [("-:1", "488b0748ffc3")]


def test_the_intel_syntax_of_gcc():
    assert annotate("movsx rax, ecx; movsx rax, cx; jmp [QWORD PTR 8[rax]]")["hex"] \
        == "4863c1480fbfc1ff6008"


def test_the_syntax_can_be_forced():
    assert outcomes("push 8", "--syntax", "intel") == [("-:1", "6a08")]
    assert outcomes("push 8", "--syntax", "att") == [("-:1", "ff342508000000")]


def test_an_error_has_its_line_and_column():
    assert outcomes("nop\n  movq %rax, %rzz\n") == [("-:1", "-:2:14: invalid register name")]
    assert annotate("nop\n  bogus")["message"].startswith("arg:1: line 2, column 3: ")
    assert "the assembler reads no files" in outcomes('nop\n.include "x.s"\n')[0][1]
    assert "cut off" in outcomes("nop\n.byte 0x48\n")[0][1]


def test_each_region_is_a_snippet_and_a_bad_line_spoils_only_its_own():
    text = """pushq %rax
        # LLVM-MCA-BEGIN outer
        pushq %rcx
        # LLVM-MCA-BEGIN
        pushq %rdx
        # LLVM-MCA-END outer
        pushq %rbx
        # LLVM-MCA-END
        # LLVM-MCA-BEGIN broken
        pushq %rzz
        # LLVM-MCA-END
        popq %rzz
        # LLVM-MCA-BEGIN empty
        # LLVM-MCA-END
        # LLVM-MCA-BEGIN open
        pushq %rsi
    """
    assert outcomes(text) == [
        ("outer", "5152"), ("-:4", "5253"), ("broken", "-:10:15: invalid register name"),
        ("empty", "-:13: the region has no instructions"), ("open", "56"),
        ("-:12", "-:12:14: invalid register name")]


def test_a_bad_line_in_a_function_spoils_only_its_block():
    text = "f:\n pushq %rax\n jne .L1\n pushq %rcx\n pushq %rzz\n.L1:\n pushq %rdx\n ret\n"
    assert outcomes(text) == [("-:2", "50"), ("-:4", "-:5:8: invalid register name"), ("-:7", "52")]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-O2", "-g"]), ("gcc", ["-O0", "-fno-pie"]), ("gcc", ["-O2", "-masm=intel", "-fPIC"]),
    ("clang-19", ["-O2", "-g"]), ("clang-19", ["-O1", "-masm=intel"]),
])
def test_compiler_output_gives_the_blocks_of_its_object(tmp_path, compiler, flags):
    def blocks(stage, path):
        tool(compiler, stage, SAMPLE, "-o", path, *flags)
        return [(each["columns"]["symbol"], each["status"], pages(each)) for each in read("", path)]

    found = blocks("-S", tmp_path / "a.s")
    assert found == blocks("-c", tmp_path / "a.o")
    assert {status for _, status, _ in found} == {"ok"}
    assert any(name == "chase" and 0x77770000 in touched for name, _, touched in found)


def test_symbols_get_addresses_and_data_keeps_its_contents():
    assert annotate("incq counter(%rip)")["status"] == "ok"
    record = annotate("movq p(%rip), %rax; movq (%rax), %rax; .data; p: .quad 0x77770008",
                      "--min-instructions", 1)
    assert record["status"] == "ok" and 0x77770000 in pages(record)


def test_a_listing_of_an_object_is_cut_and_relocated(tmp_path):
    path = build(tmp_path / "a.o", "f: incl n(%rip); movabs $1, %rax; jne f; pop %rbx; ret", "-c")
    found = read(tool("objdump", "-dr", path))
    assert [each["status"] for each in found] == ["ok", "ok"]
    assert [each["hex"] for each in found] == [each["hex"] for each in read("", path)]


def test_a_name_stays_text(tmp_path):
    name = "../x\n# LLVM-EXEGESIS-DEFREG RAX 1\n\x1b[2J"
    line = json_lines([{"id": name, "hex": "90"}])
    assert json.loads(run("annotate", stdin=line).stdout)["id"] == name
    assert "\x1b" not in run("annotate", "--format", "text", stdin=line).stdout
    run("annotate", "--format", "exegesis", "--output-dir", tmp_path / "out", stdin=line)
    assert [path.name for path in tmp_path.rglob("*.s")] == ["0.s"]
    assert "rax" not in records("verify", tmp_path / "out" / "0.s")[0]["registers"]
