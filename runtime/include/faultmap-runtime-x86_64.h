/* The part of faultmap-runtime.h that is specific to x86-64. Include that header instead. */
#ifndef FAULTMAP_RUNTIME_X86_64_H
#define FAULTMAP_RUNTIME_X86_64_H

#include <stdint.h>

/* In the order of their encodings. */
enum fmrt_register {
	FMRT_RAX,
	FMRT_RCX,
	FMRT_RDX,
	FMRT_RBX,
	FMRT_RSP,
	FMRT_RBP,
	FMRT_RSI,
	FMRT_RDI,
	FMRT_R8,
	FMRT_R9,
	FMRT_R10,
	FMRT_R11,
	FMRT_R12,
	FMRT_R13,
	FMRT_R14,
	FMRT_R15,
};

enum {
	FMRT_REGISTER_COUNT = FMRT_R15 + 1,
	FMRT_STACK_POINTER = FMRT_RSP,
	FMRT_RED_ZONE = 128, /* bytes below the stack pointer that a function may use */
};

#ifdef __AVX512F__
#define FMRT_AVX512_CLOBBERS_                                                                    \
	, "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24",       \
		"xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", \
		"k3", "k4", "k5", "k6", "k7"
#else
#define FMRT_AVX512_CLOBBERS_
#endif

/* Stores the callee-saved registers and the stack pointer. It claims to destroy all the others, as
 * a call would, so that the compiler keeps each live value in those seven or on the stack. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it */
FMRT_INLINE void fmrt_save_registers_(uint64_t registers[FMRT_REGISTER_COUNT])
{
	__asm__ volatile("movq %%rbx, 3*8(%0)\n\t"
			 "movq %%rsp, 4*8(%0)\n\t"
			 "movq %%rbp, 5*8(%0)\n\t"
			 "movq %%r12, 12*8(%0)\n\t"
			 "movq %%r13, 13*8(%0)\n\t"
			 "movq %%r14, 14*8(%0)\n\t"
			 "movq %%r15, 15*8(%0)"
			 : "+a"(registers)
			 :
			 : "memory", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0",
			   "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
			   "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",
			   "xmm15" FMRT_AVX512_CLOBBERS_);
}

/* As strong as mfence for ordinary memory, and cheaper. */
FMRT_INLINE void fmrt_fence_(void)
{
	__asm__ volatile("lock orq $0, (%%rsp)" : : : "memory", "cc");
}

/* A safepoint in one two-byte instruction, 85 00, that needs no register to be spilled. Generated
 * code may emit the same bytes, with the page's address in rax. The flags are undefined after. */
FMRT_INLINE void fmrt_guard_poll(const void *guard_page)
{
	__asm__ volatile("testl %%eax, (%%rax)" : : "a"(guard_page) : "memory", "cc");
}

#endif
