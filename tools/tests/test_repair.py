import pytest

import real_exegesis
from harness import annotate, json_lines, records
from random_snippets import snippets


@pytest.mark.parametrize("assembly, target, kinds", [
    ("movq (%rax), %rbx; xorl %eax, %eax", "native", ["restore-register"]),
    ("movq (%rdi), %rax; addq $0x100000, %rdi", "native", ["restore-register"]),
    ("xorl %eax, %eax; movq 8(%rax), %rbx", "native", ["set-operand"]),
    ("xorl %ecx, %ecx; xorl %edx, %edx; divl %ecx", "native", ["set-operand"]),
    ("movl 0x10, %eax", "native", ["move-address"]),
    ("movaps 0x100000(%rip), %xmm0", "exegesis", ["absolute-address"]),
    ("movswl %ax, %eax", "exegesis", ["re-encode"]),
    ("movl %eax, 16(%rip)", "native", ["absolute-address"]),
    ("movl 0x100000(%rip), %eax", "gematria", ["absolute-address"]),
])
def test_one_change_is_enough(assembly, target, kinds):
    failure = annotate(assembly, "--target", target)
    record = annotate(assembly, "--target", target, "--repair")
    assert failure["status"] != "ok"
    assert (record["status"], record["hex"]) == ("ok", failure["hex"])
    assert [change["kind"] for change in record["changes"]] == kinds
    (plain,) = records("annotate", "--hex", record["repaired_hex"], "--target", target)
    assert plain["status"] == "ok"


def test_a_change_is_described():
    (change,) = annotate("nop; movl 0x10, %eax", "--repair")["changes"]
    assert change == {"offset": 1, "kind": "move-address", "description":
                      "replaced movl 16, %eax at offset 1 with movl 1610612752, %eax"}


def test_only_the_operand_in_the_way_is_changed():
    record = annotate("movl 0x100000(%rip), %ecx; movl %eax, 16(%rip)", "--repair")
    assert [change["offset"] for change in record["changes"]] == [6]


def test_what_runs_is_never_changed_and_nearly_all_else_is_mended():
    inputs, flags = json_lines(snippets(1, 200)), ["--min-instructions=500", "--max-pages=64"]
    before = records("annotate", *flags, stdin=inputs)
    after = records("annotate", *flags, "--repair", stdin=inputs)
    assert all(old == new for old, new in zip(before, after, strict=True) if old["status"] == "ok")
    assert sum(record["status"] != "ok" for record in before) >= 10
    assert sum(record["status"] != "ok" for record in after) <= 2


@pytest.mark.parametrize("assembly, flags", [
    ("ud2", ""), ("syscall", ""), ("movq (%rdi), %rax", "--set rdi=0")])
def test_what_cannot_be_mended_keeps_its_failure(assembly, flags):
    assert annotate(assembly, "--repair", *flags.split()) == annotate(assembly, *flags.split())


def test_the_file_holds_the_repaired_code(tmp_path):
    record = annotate("movaps 0x1234(%rip), %xmm0", "--repair", "--format=exegesis",
                      "--output-dir", tmp_path)
    assert f"# hex: {record['repaired_hex']}\n" in (tmp_path / "0.s").read_text()
    assert real_exegesis.execute(tmp_path / "0.s") == 0
    assert bytes.fromhex(record["repaired_hex"]) * 10000 in (tmp_path / "0.bin").read_bytes()


def test_single_passes_are_mended_in_the_midst_of_a_batch():
    blocks = "".join(f"31c08b40{offset:02x}\n8b47{offset:02x}\n" for offset in range(64))
    found = records("annotate", "--repair", "--min-instructions=1", stdin=blocks)
    assert [(each["status"], "changes" in each) for each in found] == [
        ("ok", True), ("ok", False)] * 64
