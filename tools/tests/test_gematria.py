import json

import pytest

import real_exegesis
from harness import annotate, run


def as_snippet_file(entry, assembly):
    """With the meaning that Gematria gives it: 32-bit fills, and no code address."""
    lines = [f"MEM-DEF {each['Name']} {each['Size']} {each['Value'] % 2**32:08x}"
             for each in entry["MemoryDefinitions"]]
    lines += [f"MEM-MAP {each['Value']} {each['Address']}" for each in entry["MemoryMappings"]]
    lines += [f"DEFREG {each['Register']} {each['Value'] % 2**64:016x}"
              for each in entry["RegisterDefinitions"]]
    lines += [f"LOOP-REGISTER {entry['LoopRegister']}"]
    return "".join(f"# LLVM-EXEGESIS-{line}\n" for line in lines) + assembly + "\n"


@pytest.mark.parametrize("assembly", [
    "cmpl (%rcx), %esi",
    "movq (%rdi), %rax; movq 8(%rax), %rax; movq %rbx, (%rax)",
    "pushq %rax; mulps (%rsi), %xmm0",
    "movsq",
])
def test_an_entry_runs_as_gematria_means_it(tmp_path, assembly):
    (entry,) = json.loads(run("annotate", "--format=gematria", "--asm", assembly).stdout)
    assert all(-2**63 <= each["Value"] < 2**63 for each in entry["RegisterDefinitions"])
    path = tmp_path / "entry.s"
    path.write_text(as_snippet_file(entry, assembly))
    assert real_exegesis.execute(path, "--repetition-mode=loop") == 0


@pytest.mark.parametrize("blocks, kept", [("90\n0f0b\n488b07\n", ["90", "488b07"]), ("0f0b\n", [])])
def test_the_array_leaves_out_failures(blocks, kept):
    result = run("annotate", "--format=gematria", stdin=blocks)
    assert result.returncode == 1
    assert [entry["Hex"] for entry in json.loads(result.stdout)] == kept


@pytest.mark.parametrize("assembly, flags, reason", [
    ("movl 0x100000(%rip), %eax", "", "Gematria has no code address"),
    ("movl $1, %ecx; rep stosb", "", "drops or rejects"),
    ("movq (%rdi), %rax", "--set rdi=0x20000 --map 0x20000:4096:0x1", "more than the 32 bits"),
    ("paddb %xmm0, %xmm0", "--set xmm0=0x10000000000000000", "more than the 64 bits"),
])
def test_what_it_cannot_express_is_unsupported(assembly, flags, reason):
    record = annotate(assembly, "--target=gematria", *flags.split())
    assert record["status"] == "unsupported"
    assert reason in record["message"]
