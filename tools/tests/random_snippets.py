"""Seeded snippets that load, store, chase, drift and divide, as compiled code does."""

import random

REGISTERS = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r12"]
DISPLACEMENTS = [0, 0, 8, -8, 0x40, 0x9f0, 0x1000, -0x2340, 0x12340]
FORMS = [
    "movq {memory}, %{a}", "movq {memory}, %{a}", "movq %{a}, {memory}", "movzbq {memory}, %{a}",
    "cmpq {memory}, %{a}", "leaq {memory}, %{a}", "lock incl {memory}", "movaps {memory}, %xmm1",
    "mulsd {memory}, %xmm2", "movups %xmm1, {memory}", "addq $8, %{a}", "subq $64, %{a}",
    "movq %{a}, %{b}", "addq %{a}, %{b}", "cmovbq %{a}, %{b}", "shrq $3, %{a}", "pushq %{a}",
    "popq %{a}", "xorl %edx, %edx; divq %{a}", "movq %fs:0x28, %{a}", "movsq",
    "movq 0x345678(%rip), %{a}", "leaq 0x345678(%rip), %{a}",
]


def snippets(seed, count):
    choose = random.Random(seed).choice

    def instruction():
        index = choose(["", "", "", f",%{choose(REGISTERS)},{choose([1, 4, 8])}"])
        memory = f"{choose(DISPLACEMENTS)}(%{choose(REGISTERS + ['rsp'])}{index})"
        return choose(FORMS).format(memory=memory, a=choose(REGISTERS), b=choose(REGISTERS))

    return [{"asm": "; ".join(instruction() for _ in range(choose(range(1, 7))))}
            for _ in range(count)]
