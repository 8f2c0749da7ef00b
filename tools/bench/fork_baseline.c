#include "tools/bench/fork_baseline.h"

#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "snippets/x86_64/address.h"

#define CODE_ADDRESS UINT64_C(0x2b0000000000)
#define POINTER UINT64_C(0x12345600)

enum { MOST_PAGES = 64, INT3 = 0xcc };

static void *map(uint64_t address, size_t size)
{
	void *bytes = mmap((void *)address, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (bytes == MAP_FAILED)
		_exit(1);
	return bytes;
}

static _Noreturn void become_child(const uint8_t *code, size_t size, const uint64_t *pages,
				   size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t *words = map(pages[i], FM_PAGE_SIZE);
		for (size_t word = 0; word < FM_PAGE_SIZE / sizeof *words; word++)
			words[word] = POINTER;
	}
	*(uint8_t *)mempcpy(map(CODE_ADDRESS, size + 1), code, size) = INT3;
	alarm(1);
	if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
		(void)raise(SIGSTOP); /* never goes on from here */
	_exit(1);
}

static bool await_stop(pid_t child)
{
	int status;
	if (waitpid(child, &status, 0) < 0)
		err(2, "waitpid");
	return WIFSTOPPED(status);
}

/* Gives the signal that ended the run, or none if a page could not be mapped. */
static siginfo_t attempt(const uint8_t *code, size_t size, const uint64_t *pages, size_t count)
{
	siginfo_t info = { 0 };
	pid_t child = fork();
	if (child < 0)
		err(2, "fork");
	if (!child)
		become_child(code, size, pages, count);
	if (!await_stop(child))
		return info;

	struct user_regs_struct registers;
	if (ptrace(PTRACE_GETREGS, child, NULL, &registers))
		err(2, "ptrace");
	registers.rax = registers.rbx = registers.rcx = registers.rdx = registers.rsi =
		registers.rdi = POINTER;
	registers.r8 = registers.r9 = registers.r10 = registers.r11 = registers.r12 =
		registers.r13 = POINTER;
	registers.r14 = registers.r15 = registers.rbp = registers.rsp = POINTER;
	registers.rip = CODE_ADDRESS;
	if (ptrace(PTRACE_SETREGS, child, NULL, &registers) ||
	    ptrace(PTRACE_SYSEMU, child, NULL, NULL))
		err(2, "ptrace");
	if (await_stop(child) && (ptrace(PTRACE_GETSIGINFO, child, NULL, &info) ||
				  kill(child, SIGKILL) || await_stop(child)))
		err(2, "cannot end the child");
	return info;
}

bool fm_annotate_by_forking(const uint8_t *code, size_t size)
{
	uint64_t pages[MOST_PAGES];
	for (size_t count = 0; count < MOST_PAGES; count++) {
		siginfo_t info = attempt(code, size, pages, count);
		pages[count] = fm_page_floor((uintptr_t)info.si_addr);
		if (info.si_signo != SIGSEGV || info.si_code != SEGV_MAPERR ||
		    pages[count] < FM_NULL_LIMIT)
			return info.si_signo == SIGTRAP;
	}
	return false;
}
