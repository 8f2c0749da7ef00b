import random
import signal

import pytest

import real_exegesis
from harness import annotate, json_lines, pages, records, run
from random_snippets import snippets

MOST_REMOVALS = 4


def verify(*claims):
    return records("verify", stdin=json_lines(claims))


def without_page(record, page):
    """Cuts each memory into pages, so that what was shared stays shared."""
    fills = {memory["name"]: bytes.fromhex(memory["fill"]) for memory in record["memory"]}
    memory, mappings = {}, []
    for mapping in record["mappings"]:
        fill, start = fills[mapping["memory"]], int(mapping["address"], 16)
        for offset in range(0, mapping["size"], 4096):
            name, phase = f"{mapping['memory']}+{offset}", offset % len(fill)
            memory[name] = {"name": name, "fill": (fill[phase:] + fill[:phase])[:4096].hex()}
            if start + offset != page:
                mappings.append({"address": hex(start + offset), "memory": name})
    return {**record, "memory": list(memory.values()), "mappings": mappings}


@pytest.mark.parametrize("seed, flags", enumerate([
    "--min-instructions 1",
    "--min-instructions 2000 --max-pages 64",
    "--min-instructions 300 --repetition-mode loop --loop-body-size 20 --memory shared",
    "--min-instructions 300 --repetition-mode min --memory private",
    "--min-instructions 300 --repetition-mode middle-half-loop --repair",
    "--min-instructions 300 --target exegesis",
    "--min-instructions 300 --target exegesis --repetition-mode middle-half-duplicate --repair",
    "--max-pages 64 --target gematria",
]))
def test_an_ok_record_holds_and_needs_every_page_but_slack(seed, flags):
    inputs = snippets(seed, 60)
    found = records("annotate", *flags.split(), stdin=json_lines(inputs))
    claims = [record for record in found if record["status"] == "ok"]
    assert len(claims) >= 25
    assert [record["status"] for record in verify(*claims)] == ["ok"] * len(claims)

    removals = []
    for record in claims:
        needed = pages({"mappings": [each for each in record["mappings"] if "slack" not in each]})
        chosen = random.Random(seed).sample(needed, min(len(needed), MOST_REMOVALS))
        removals += [(record, page) for page in {*chosen, *needed[:1], *needed[-1:]}]
    assert len(removals) >= len(claims)
    verdicts = verify(*(without_page(record, page) for record, page in removals))
    for (record, page), verdict in zip(removals, verdicts, strict=True):
        assert verdict["status"] == "unmapped", (hex(page), record)
        assert int(verdict["fault"]["address"], 16) & -4096 == page, record


def test_a_failure_happens_again():
    failure = annotate("movq (%rax), %rbx; xorl %eax, %eax")
    (again,) = verify(failure)
    assert (again["status"], again["fault"]["repeat"]) == ("null-access", 1)


def test_max_repeats_is_exact():
    failure = annotate("movq (%rax), %rbx; shrq $4, %rax", "--set", "rax=0x10000000000")
    most = failure["max_repeats"]
    verdicts = verify({**failure, "repeats": most}, {**failure, "repeats": most + 1})
    assert [verdict["status"] for verdict in verdicts] == ["ok", "null-access"]


def test_nothing_is_added_to_a_claim():
    (verdict,) = verify({"hex": "488b07", "registers": {"rdi": "0x20000"}})
    assert (verdict["status"], verdict["mappings"]) == ("unmapped", [])
    assert run("verify", stdin=json_lines([verdict])).returncode == 1


ONE_PAGE = """\
# LLVM-EXEGESIS-MEM-DEF m 4096 00
# LLVM-EXEGESIS-MEM-MAP m 131072
# LLVM-EXEGESIS-DEFREG RDI 20000
# LLVM-EXEGESIS-DEFREG EFLAGS 202
# LLVM-EXEGESIS-SNIPPET-ADDRESS 300000000000
"""


@pytest.mark.parametrize("body, flags, status", [
    ("movq (%rdi), %rax", "", "ok"),
    ("movq 4096(%rdi), %rax", "", "unmapped"),
    ("movq -8(%rsp), %rax", "", "ok"),
    ("movq (%rsp), %rax", "", "unmappable"),
    ("movq -200(%rip), %rax", "", "ok"),
    ("movq -2000(%rip), %rax", "", "unmapped"),
    ("lock\nincq (%rdi)\naddq $8, %rdi", "--min-instructions=1536", "ok"),
    ("lock\nincq (%rdi)\naddq $8, %rdi", "--min-instructions=1537", "unmapped"),
    ("stosb", "--min-instructions=4000 --repetition-mode=loop --loop-body-size=2048", "ok"),
    ("stosb", "--min-instructions=4000 --repetition-mode=loop --loop-body-size=2049", "unmapped"),
])
def test_a_snippet_file_fares_as_in_llvm_exegesis(tmp_path, body, flags, status):
    path = tmp_path / "snippet.s"
    path.write_text(f"{ONE_PAGE}# LLVM-EXEGESIS-LIVEIN DF\n{body}\n")
    (verdict,) = records("verify", path, *flags.split())
    assert verdict["status"] == status
    assert real_exegesis.execute(path, *flags.split()) == (0 if status == "ok" else -signal.SIGSEGV)


@pytest.mark.parametrize("body, warning", [
    ("addps (%rdi), %xmm3", "undefined: no DEFREG for XMM3"),
    ("lock incq (%rdi)", "body: llvm-exegesis loses a prefix"),
    ("movb %dil, %cl; sete %dl; movzbl %dl, %eax", ""),
    ("addr32; movq (%rdi), %rax", ""),
    ("lock; incq (%rdi)", ""),
])
def test_what_llvm_exegesis_would_object_to_is_pointed_out(tmp_path, body, warning):
    path = tmp_path / "snippet.s"
    path.write_text(f"{ONE_PAGE}{body}\n")
    (verdict,) = records("verify", path)
    said = "".join(verdict.get("warnings", []))
    assert warning in said if warning else not said


@pytest.mark.parametrize("body, reason", [
    (".byte 0x48, 0x89, 0xf8\nmovq (%rax), %rbx", "drops .byte"),
    ("jmp 1f; 1: nop", "is a branch"),
    ("movq (%edi), %rbx", "rejects a 32-bit address"),
])
def test_a_body_that_llvm_exegesis_would_not_run_is_not_ok(tmp_path, body, reason):
    path = tmp_path / "snippet.s"
    path.write_text(f"{ONE_PAGE}{body}\n")
    (verdict,) = records("verify", path)
    assert verdict["status"] == "unsupported"
    assert reason in verdict["message"]


@pytest.mark.parametrize("memory, offset", [
    ("", 8), ("# LLVM-EXEGESIS-MEM-DEF m 8192 00\n# LLVM-EXEGESIS-MEM-MAP m 131072\n", 4096)])
def test_rdi_is_left_pointing_at_memory(tmp_path, memory, offset):
    path = tmp_path / "snippet.s"
    path.write_text(f"{memory}# LLVM-EXEGESIS-LIVEIN RDI\nmovq {offset}(%rdi), %rax\n")
    assert records("verify", path)[0]["status"] == "ok"
    assert real_exegesis.execute(path) == 0


def test_flags_win_over_directives(tmp_path):
    path = tmp_path / "snippet.s"
    path.write_text(ONE_PAGE + "movq (%rdi), %rax\n")
    (verdict,) = records("verify", path, "--set=rdi=0x50000", "--code-address=0x40000000")
    assert verdict["fault"]["address"] == "0x50000"
    assert int(verdict["code_address"], 16) & -4096 == 0x40000000


@pytest.mark.parametrize("flags, status, repeats", [
    ("", "ok", 2),
    ("--repetition-mode=loop", "ok", 2),
    ("--min-instructions=2000", "unmapped", 1000),
    ("--set=rdi=0x50000", "unmapped", 2),
    ("--set=rdi=0x50000 --map=0x50000:4096:00", "ok", 2),
    ("--map=0x20000:4096:ff", "ok", 2),
    ("--map=0x20000:8192:ff", "bad-input", 0),
])
def test_flags_win_over_a_record(flags, status, repeats):
    record = annotate("movq (%rdi), %rax; addq $8, %rdi", "--set=rdi=0x20000",
                      "--min-instructions=4")
    (verdict,) = records("verify", *flags.split(), stdin=json_lines([record]))
    assert (verdict["status"], verdict["repeats"]) == (status, repeats)
