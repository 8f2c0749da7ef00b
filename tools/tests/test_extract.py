"""Basic blocks from ELF files."""

import re
import struct
from pathlib import Path

import pytest
from building import SAMPLE, build, tool
from harness import json_lines, records, run

# Every block that should be found is a run of pushes, and none of the data is.
PROGRAM = """
    .globl _start, second
    .type _start, @function
_start: .cfi_startproc
    push %rax
    .p2align 4
1:  push %rcx
    jne 1b
    push %rdx
    jmp 2f
    .byte 0x48, 0xb8, 0x06
2:  push %rbx
    call *%rax
    push %rsp
    ret
    .cfi_endproc
    .size _start, . - _start
    .ascii "some text, long enough to look like code"
    .quad 0x1234, -1
    .byte 0x48, 0xb8
    .type second, @function
second: .cfi_startproc
    push %rsi
    push %rdi
    ud2
    .cfi_endproc
    .size second, . - second
    .p2align 4, 0xcc
    .section .other, "ax"
    .type third, @function
third: push %rax
    ret
"""
BLOCKS = ["50", "51", "52", "53", "54", "5657", "50"]


def codes(*arguments, **options):
    return [each["hex"] for each in records("extract", *arguments, **options)]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("elf") / "program", PROGRAM, "-static")


@pytest.mark.parametrize("flags", [["-c"], ["-static"], ["-shared"], ["-static", "-s"]], ids=str)
def test_branches_padding_and_data_are_left_out(tmp_path, flags):
    assert codes(build(tmp_path / "a", PROGRAM, *flags)) == BLOCKS


def test_a_file_with_no_section_table(tmp_path):
    image = bytearray(build(tmp_path / "a", PROGRAM, "-static", "-Wl,--eh-frame-hdr").read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)
    struct.pack_into("<HH", image, 0x3c, 0, 0)
    assert codes("-", stdin=bytes(image)) == BLOCKS


def test_code_is_found_after_data_with_nothing_to_describe_it(tmp_path):
    text = """.globl _start; _start: push %rax; call 1f; hlt; .ascii "hello"; .byte 0x48, 0xb8
              1: push %rcx; ret; .long 6, 7; .byte 0xe8
              push %rbp; mov %rsp, %rbp; ret"""
    assert codes(build(tmp_path / "a", text, "-static", "-s")) == ["50", "51", "554889e5"]


def test_a_block_says_where_it_is(program):
    address = int(re.search(r"(\w+) T second", tool("nm", program))[1], 16)
    assert records("extract", program, "--symbol", "second") == [
        {"id": f"{program}:{address:#x}", "hex": "5657", "file": str(program), "section": ".text",
         "symbol": "second", "address": hex(address)}]


def test_selection(program):
    addresses = [each["address"] for each in records("extract", program)]
    assert codes(program, "--symbol", "s*d", "--symbol", "third") == ["5657", "50"]
    assert codes(program, "--section", ".other") == ["50"]
    assert codes(program, "--range", f"{addresses[1]}-{addresses[3]}") == ["51", "52"]
    assert codes(program, program, "--unique") == BLOCKS[:-1]
    nothing = run("extract", program, "--symbol", "fourth")
    assert nothing.returncode == 2 and "no block matches" in nothing.stderr


@pytest.mark.parametrize("flags", [["-c"], ["-c", "-fno-pie"], ["-shared", "-fPIC"]], ids=str)
def test_the_cases_of_a_switch_start_blocks(tmp_path, flags):
    tool("gcc", "-O1", SAMPLE, "-o", tmp_path / "a", *flags)
    blocks = codes(tmp_path / "a", "--symbol", "choose")
    constants = [re.findall("1111|2222|3333", each) for each in blocks]
    assert sorted(filter(None, constants)) == [["1111"], ["2222"], ["3333"]]


def test_an_archive_and_its_extracted_blocks_annotate_alike(tmp_path):
    first = tmp_path / "a-name-too-long-for-its-header.o"
    tool("gcc", "-O2", "-c", SAMPLE, "-o", first)
    tool("ar", "rcs", tmp_path / "lib.a", first, build(tmp_path / "b.o", PROGRAM, "-c"))
    blocks = records("extract", tmp_path / "lib.a")
    assert blocks[0]["id"] == f"{tmp_path}/lib.a({first.name}):.text+0x0"
    assert [each["hex"] for each in blocks] == codes(first) + BLOCKS
    direct = records("annotate", tmp_path / "lib.a", "--min-instructions", 1)
    assert direct == records("annotate", "--min-instructions", 1, stdin=json_lines(blocks))
    assert {each["status"] for each in direct} == {"ok"}


@pytest.mark.parametrize("damage, cause", [
    (lambda image: image[:30], "truncated"),
    (lambda image: image[:-100], "truncated ELF file: it ends at byte"),
    (lambda image: image[:18] + b"\xb7" + image[19:], "for AArch64 (machine 183 at byte 18)"),
    (lambda image: b"!<arch>\nshort", "archive: no member at byte 8"),
    (lambda image: b"488b07\n", "not an ELF file"),
], ids=["header", "end", "machine", "archive", "text"])
def test_a_bad_file_is_named_and_the_others_go_on(tmp_path, program, damage, cause):
    bad = tmp_path / "bad"
    bad.write_bytes(damage(program.read_bytes()))
    result = run("extract", bad, program)
    assert f"{bad}: " in result.stderr and cause in result.stderr
    assert (result.returncode, len(result.stdout.splitlines())) == (1, len(BLOCKS))


def test_an_archive_that_is_cut_off_is_reported(tmp_path):
    tool("ar", "rcs", tmp_path / "lib.a", build(tmp_path / "a.o", PROGRAM, "-c"),
         build(tmp_path / "b.o", PROGRAM, "-c"))
    result = run("extract", "-", stdin=(tmp_path / "lib.a").read_bytes()[:-200])
    assert len(result.stdout.splitlines()) == len(BLOCKS)
    assert b"-(b.o): truncated" in result.stderr


def test_the_blocks_of_libc_lie_on_the_instructions_that_objdump_shows():
    libc = Path(tool("cc", "-print-file-name=libc.so.6").strip())
    blocks = [(int(each["address"], 16), len(each["hex"]) // 2)
              for each in records("extract", libc)]
    listing = tool("objdump", "-d", "--no-show-raw-insn", libc)
    starts = {int(each, 16) for each in re.findall(r"^ *([0-9a-f]+):\t", listing, re.M)}
    exact = sum(start in starts and start + size in starts for start, size in blocks)
    assert exact >= 0.99 * len(blocks)
    work = [int(each, 16) for each in re.findall(r"^ *([0-9a-f]+):\tmov", listing, re.M)]
    covered = {address for start, size in blocks for address in range(start, start + size)}
    assert sum(address in covered for address in work) >= 0.99 * len(work) > 0


def test_a_file_with_no_code_says_so(tmp_path, program):
    tool("gcc", "-flto", "-c", SAMPLE, "-o", tmp_path / "lto.o")
    tool("objcopy", "--only-keep-debug", program, tmp_path / "debug")
    data = build(tmp_path / "data.o", ".data; .long 1", "-c")
    tool("ar", "rcs", tmp_path / "data.a", data)
    for name, cause in {"lto.o": "without -flto", "debug": "only debugging information",
                        "data.o": "has no code", "data.a": "no member"}.items():
        result = run("extract", tmp_path / name)
        assert result.returncode == 1 and cause in result.stderr
    tool("ar", "rcs", tmp_path / "data.a", build(tmp_path / "code.o", PROGRAM, "-c"))
    assert run("extract", tmp_path / "data.a").returncode == 0
