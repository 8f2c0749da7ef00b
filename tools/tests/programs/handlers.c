/* Linked with crashes.c, it installs the crash handler that the variable HANDLER describes. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char *words = "";
static sigjmp_buf survived;
static volatile int *volatile nowhere;

static int has(const char *word)
{
	return strstr(words, word) != NULL;
}

static void send_again(int number)
{
	if (signal(number, SIG_DFL) == SIG_ERR || raise(number))
		_Exit(2);
}

static void handle(int number)
{
	if (has("survive"))
		siglongjmp(survived, 1);
	if (has("trap"))
		__builtin_trap();
	if (has("fault"))
		*nowhere = 1;
	if (!has("raise"))
		abort();
	send_again(number);
}

static void handle_with_info(int number, siginfo_t *info, void *context)
{
	(void)info;
	(void)context;
	handle(number);
}

/* Its buffer lies over the signal frame of the fault that was survived, and keeps it whole. */
__attribute__((noinline)) static void abort_later(void)
{
	char buffer[32 * 1024];
	__asm__ volatile("" : : "r"(buffer) : "memory");
	abort();
}

static void install(int number, struct sigaction action)
{
	if (sigaction(number, &action, NULL))
		_Exit(2);
}

__attribute__((constructor)) static void install_handlers(void)
{
	const char *given = getenv("HANDLER");
	if (!given)
		return;
	words = given;
	stack_t stack = { .ss_size = 64 * 1024 };
	if (has("alternate") &&
	    (!(stack.ss_sp = malloc(stack.ss_size)) || sigaltstack(&stack, NULL)))
		_Exit(2);

	struct sigaction action = { .sa_sigaction = handle_with_info, .sa_flags = SA_SIGINFO };
	if (has("plain"))
		action = (struct sigaction){ .sa_handler = handle };
	action.sa_flags |= (has("nodefer") ? SA_NODEFER : 0) | (has("chain") ? 0 : SA_ONSTACK);
	install(SIGSEGV, action);
	install(SIGBUS, action);
	if (has("chain"))
		install(SIGABRT, (struct sigaction){ .sa_handler = send_again,
						     .sa_flags = SA_ONSTACK | SA_NODEFER });
	if (!has("survive"))
		return;
	if (!sigsetjmp(survived, 1))
		*nowhere = 1;
	abort_later();
}
