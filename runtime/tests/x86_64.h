/* Holds a value in one place and no other, which C cannot promise. Each takes it disguised. */
#pragma once

#include "support.h"

/* Sets the flag to 1 once the value is in place, and polls the page until the flag changes. */
#define POLL_GUARD_PAGE_HOLDING(put_in_place, disguised, page, flag) \
	__asm__ volatile("movq %0, %%r11\n\t"                        \
			 "notq %%r11\n\t" put_in_place "\n\t"        \
			 "movl $1, (%2)\n"                           \
			 "1:\ttestl %%eax, (%%rax)\n\t"              \
			 "cmpl $1, (%2)\n\t"                         \
			 "je 1b\n\t"                                 \
			 "xorl %%r11d, %%r11d\n\t"                   \
			 "pxor %%xmm9, %%xmm9\n\t"                   \
			 "movq $0, -128(%%rsp)"                      \
			 :                                           \
			 : "r"(disguised), "a"(page), "r"(flag)      \
			 : "r11", "xmm9", "memory", "cc")

#define IN_R11 ""
#define IN_XMM9 "movq %%r11, %%xmm9\n\txorl %%r11d, %%r11d"
#define AT_FOOT_OF_RED_ZONE "movq %%r11, -128(%%rsp)\n\txorl %%r11d, %%r11d"

/* Enters a safe region with the value in r13, where it is only while the context is saved. */
__attribute__((noinline, unused)) static void
wait_holding_in_r13(struct fmrt_thread *thread, uint64_t disguised, sem_t *holding, sem_t *release)
{
	register uint64_t held __asm__("r13") = disguised;
	__asm__ volatile("notq %0" : "+r"(held));
	fmrt_enter_safe(thread);
	__asm__ volatile("notq %0" : "+r"(held));
	post(holding);
	await(release);
	fmrt_leave_safe(thread);
}

/* Wipes the copies of a pointer that finished calls have left below the stack pointer. */
__attribute__((noinline, unused, no_sanitize("address"))) static void wipe_dead_stack(void)
{
	volatile uint64_t words[1024];
	for (size_t i = 0; i < sizeof words / sizeof *words; i++)
		words[i] = 0;
}
