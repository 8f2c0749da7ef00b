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


@pytest.mark.parametrize("data", [
    '.LC0:\n .string "hello"\n', 'text: .ascii "Hi"\nsize = . - text\n', "flag:\n .byte 65\n",
    ".LCPI0_0:\n .quad 0x4000000000000000\n.LCPI0_1:\n .long 1\n", "table:\n .zero 400\n",
])
@pytest.mark.parametrize("ending", ["ret", "jmp g", "call abort"])
def test_labelled_data_between_functions_is_not_code(data, ending):
    text = f"f:\n push %rax\n {ending}\n{data}g:\n push %rcx\n ret\n"
    for form in [text, data + text.replace(data, ""), text.replace(data, "") + data]:
        assert [(each["columns"]["symbol"], each["hex"]) for each in read(form)] == [
            ("f", "50"), ("g", "51")]


def test_data_among_code_keeps_its_contents_and_is_aligned():
    (record,) = read('.LC0:\n .string "x"\n.LC1:\n .quad 0x77770000\n .quad 0\n'
                     "f:\n movaps xmm0, XMMWORD PTR .LC1[rip]\n movq rax, xmm0\n"
                     " mov rax, [rax]\n ret\n")
    assert record["status"] == "ok" and 0x77770000 in pages(record)
    record = annotate("movq p(%rip), %rax; movq (%rax), %rax; p: .quad 0x77770008",
                      "--min-instructions", 1)
    assert len(record["hex"]) == 20 and 0x77770000 in pages(record)


@pytest.mark.parametrize("text, code", [
    ("start: .byte 0x50\nnext: push %rcx\n", "5051"),
    ("start: .byte 0x66\n push %rcx\n", "6651"),
    ("jmp over\nover: .short 0x5150\n", "eb005051"),
    ("push %rax\nmore: .short 0x5251\n", "505152"),
    ("again: push %rax\n jmp again\n", "50ebfd"),
])
def test_labelled_bytes_that_control_reaches_are_code(text, code):
    assert outcomes(text) == [("-:1", code)]


@pytest.mark.parametrize("ending", ["jmp g", "jmp g@PLT", "notrack jmp *%rax", "call abort"])
@pytest.mark.parametrize("middle", ["ret", "jmp h"])
def test_a_function_may_end_without_a_return(middle, ending):
    text = f"f:\n push %rax\n je .L2\n push %rcx\n {middle}\n.L2:\n push %rdx\n {ending}\n"
    assert [code for _, code in outcomes(text)] == ["50", "51", "52"]


@pytest.mark.parametrize("text", [
    "mov eax, 0FFh\nadd rax, [rsp+10h]\n",
    "MOV EAX, 0FFH ; MASK\nADD RAX, QWORD PTR [RSP+10H] ; ADD IT\n",
    "mov eax, 0ffh; the mask\nadd rax, [rsp+10h]\n",
    ".intel_syntax noprefix\nmov eax, 255 ; keep rax small\nadd rax, [rsp+16]\n",
    "mov eax, 255 ; set all the bits\nadd rax, [rsp+16] ; test\n",
    "; code\nmov eax, 255 ; mask\nadd rax, [rsp+16] ; sum\n",
    "b8 ff 00 00 00    mov eax,0xff\n48 03 44 24 10    add rax,[rsp+0x10]\n",
])
def test_intel_syntax_as_manuals_print_it(text):
    assert outcomes(text) == [("-:1", "b8ff0000004803442410")]


LISTED = """f: movl $g, n(%rip); 1: movabs $1, %rax; movl $0, n(%rip); jne 1b
            mov t(,%rax,8), %rcx; call g; pop %rbx; ret"""


@pytest.mark.parametrize("command", [
    "objdump -drw", "objdump -dr --no-addresses", "objdump -drw --no-addresses",
    "objdump -dr --visualize-jumps", "objdump -dr --visualize-jumps=extended-color",
    "objdump -dr --visualize-jumps --no-addresses", "objdump -drw -Mintel",
    "objdump -dr --prefix-addresses --show-raw-insn", "llvm-objdump-19 -dr --no-leading-addr",
])
def test_each_style_of_listing_gives_the_blocks_of_the_object(tmp_path, command):
    def blocks(*arguments):
        return [(each["columns"]["symbol"], each["hex"]) for each in read(*arguments)]

    path = build(tmp_path / "a.o", LISTED, "-c")
    assert blocks(tool(*command.split(), path)) == blocks("", path)


def test_a_listing_without_bytes(tmp_path):
    path = build(tmp_path / "a.o", "f: push %rax; 1: push %rcx; jne 1b; push %rdx; ret", "-c")
    listing = tool("objdump", "-d", "--prefix-addresses", path)
    assert [code for _, code in outcomes(listing)] == ["50", "51", "52"]
    listing = tool("objdump", "-d", "--no-addresses", "--no-show-raw-insn", path)
    assert "the target of this jump cannot be found" in outcomes(listing)[0][1]
    build(path, "f: incl n(%rip); ret", "-c")
    for flags in ["-dr", "-drw"]:
        ((_, message),) = outcomes(tool("objdump", flags, "--no-show-raw-insn", path))
        assert "this relocation cannot be placed" in message


@pytest.mark.parametrize("definition", [".bss; p: .zero 8", ".comm p, 8", ".lcomm p, 8",
                                        "p: .zero 8"])
def test_the_search_chooses_what_has_no_contents_in_the_file(definition):
    assert annotate(f"movq p(%rip), %rax; movl 4(%rax), %eax; {definition}",
                    "--min-instructions", 1)["status"] == "ok"


@pytest.mark.parametrize("label", ["sum(int, int):", "sum(int, int):\t# @sum(int, int)"])
def test_a_demangled_label_is_not_the_header_of_a_table(label):
    assert outcomes(f"{label}\n\tmov eax, edi\n\tadd eax, esi\n\tret\n") == [("-:2", "89f801f0")]


def test_upper_case_after_a_prefix():
    text = "REP MOVSB\nLOCK INC DWORD PTR [RDI]\nJNZ SHORT L\nL: PUSH 10H\n"
    assert outcomes(text) == [("-:1", "f3a4f0ff0775006a10")]
