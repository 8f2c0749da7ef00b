/* Linked into a program, writes the signal, rip and si_addr of its fault as three words. */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* By now fs may point anywhere, so libc cannot be called. */
static void call(long number, long a, const void *b, long c)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c)
			 : "rcx", "r11", "memory");
}

__attribute__((no_stack_protector)) static void report(int signal, siginfo_t *info, void *context)
{
	const uint64_t words[] = { (uint64_t)signal,
				   (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP],
				   (uintptr_t)info->si_addr };
	call(SYS_write, 1, words, sizeof words);
	call(SYS_exit_group, 0, NULL, 0);
}

__attribute__((constructor)) static void watch(void)
{
	static char stack[64 * 1024];
	struct sigaction action = { .sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	if (sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL) ||
	    sigaction(SIGSEGV, &action, NULL) || sigaction(SIGBUS, &action, NULL))
		abort();
}
