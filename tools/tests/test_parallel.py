"""The number of workers, the cache and the barrier change no byte of the output."""

import json
import os
import random

import pytest

from harness import public_data, run

INSTRUCTIONS = [
    "488b07",    # movq (%rdi), %rax
    "488b00",    # movq (%rax), %rax
    "48890e",    # movq %rcx, (%rsi)
    "4883c708",  # addq $8, %rdi
    "4801d8",    # addq %rbx, %rax
    "31c0",      # xorl %eax, %eax
    "50",        # pushq %rax
    "5b",        # popq %rbx
    "0f2806",    # movaps (%rsi), %xmm0
    "0f1107",    # movups %xmm0, (%rdi)
    "48f7f1",    # divq %rcx
    "fd",        # std
    "a4",        # movsb
    "d9e8",      # fld1
]
FAILURES = ["0f0b", "0f05", "cc", "f4", "zz"]


def corpus(count):
    """Blocks that leave state behind, fail in several ways, and come more than once."""
    choose = random.Random(count)
    blocks = ["".join(choose.choices(INSTRUCTIONS, k=choose.randint(1, 5))) for _ in range(count)]
    blocks += FAILURES + blocks[::2]
    choose.shuffle(blocks)
    return blocks


def output(blocks, *arguments, **options):
    """One entry for each block: its record's bytes, or None where they may vary."""
    result = run("annotate", *arguments, stdin="\n".join(blocks) + "\n", **options)
    assert result.returncode in (0, 1), result.stderr
    lines = result.stdout.splitlines()
    records = [json.loads(line) for line in lines]
    assert [record["index"] for record in records] == list(range(len(blocks)))
    assert all(record["status"] != "internal-error" for record in records)
    return [line if record.get("deterministic", True) else None
            for line, record in zip(lines, records)]


def assert_same(expected, actual):
    pairs = [pair for pair in zip(expected, actual) if None not in pair]
    assert len(pairs) > 0.9 * len(expected)
    for one, other in pairs:
        assert one == other


def assert_workers_agree(blocks, *arguments):
    alone = output(blocks, "-j1", *arguments)
    for workers in ("-j2", "-j16"):
        assert_same(alone, output(blocks, workers, *arguments))


@pytest.mark.parametrize("count, arguments", [
    (1500, ["--min-instructions", 1]),
    (150, []),
    (150, ["--repetition-mode", "loop"]),
])
def test_workers_agree(count, arguments):
    assert_workers_agree(corpus(count), *arguments)


@pytest.mark.parametrize("step, arguments", [(20, ["--min-instructions", 1]), (200, [])])
def test_workers_agree_on_bhive(step, arguments):
    """FAULTMAP_TEST_ALL=1 takes every row."""
    rows = [row for path in sorted(public_data("bhive").glob("*.csv"))
            for row in path.read_text().splitlines()]
    assert_workers_agree(rows if os.environ.get("FAULTMAP_TEST_ALL") else rows[::step], *arguments)


@pytest.mark.parametrize("backend", ["auto", "fence"])
def test_a_cache_that_evicts_agrees_with_none(backend):
    blocks = corpus(4000)
    uncached = output(blocks, "--min-instructions", 1, "-j1", "--cache-size", 0)
    assert_same(uncached, output(blocks, "--min-instructions", 1, "-j4", "--cache-size", 1,
                                 env={**os.environ, "FMRT_BACKEND": backend}))


def test_an_unknown_barrier_is_refused():
    result = run("annotate", "--hex", "90", env={**os.environ, "FMRT_BACKEND": "magic"})
    assert (result.returncode, result.stdout) == (2, "")
    assert "FMRT_BACKEND must be auto, membarrier, mprotect or fence" in result.stderr
