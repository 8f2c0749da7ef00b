/* What the runtime needs to know of x86-64 and of its signal frames. */
#include <cpuid.h>
#include <string.h>

#include "../internal.h"

#define EXTENDED_FEATURES_LEAF 0x80000008U

enum { INVLPGB_IN_EBX = 1 << 3, GUARD_POLL_SIZE = 2 };

static const struct {
	const char *name;
	int in_ucontext;
} registers[FMRT_REGISTER_COUNT] = {
	{ "rax", REG_RAX }, { "rcx", REG_RCX }, { "rdx", REG_RDX }, { "rbx", REG_RBX },
	{ "rsp", REG_RSP }, { "rbp", REG_RBP }, { "rsi", REG_RSI }, { "rdi", REG_RDI },
	{ "r8", REG_R8 },   { "r9", REG_R9 },   { "r10", REG_R10 }, { "r11", REG_R11 },
	{ "r12", REG_R12 }, { "r13", REG_R13 }, { "r14", REG_R14 }, { "r15", REG_R15 },
};

const char *fmrt_register_name(enum fmrt_register id)
{
	return (unsigned)id < FMRT_REGISTER_COUNT ? registers[id].name : NULL;
}

/* The last bytes of the FXSAVE area tell whether XSAVE state follows it, and how much. */
static size_t vector_state_size(const struct _libc_fpstate *state)
{
	struct _fpx_sw_bytes extension;
	memcpy(&extension, (const char *)(state + 1) - sizeof extension, sizeof extension);
	return extension.magic1 == FP_XSTATE_MAGIC1 ? extension.xstate_size : sizeof *state;
}

void fmrt_context_from_ucontext(struct fmrt_context *context, const void *ucontext)
{
	const mcontext_t *machine = &((const ucontext_t *)ucontext)->uc_mcontext;
	for (unsigned id = 0; id < FMRT_REGISTER_COUNT; id++)
		context->registers[id] = (uint64_t)machine->gregs[registers[id].in_ucontext];
	context->vector_state = machine->fpregs;
	context->vector_state_size = machine->fpregs ? vector_state_size(machine->fpregs) : 0;
}

bool fmrt_skip_guard_poll(ucontext_t *interrupted, const void *guard_page)
{
	greg_t *saved = interrupted->uc_mcontext.gregs;
	const uint8_t *code = (const uint8_t *)saved[REG_RIP];
	if (code == guard_page || code[0] != 0x85 || code[1] != 0x00)
		return false;
	saved[REG_RIP] += GUARD_POLL_SIZE;
	return true;
}

/* With AMD's INVLPGB, Linux flushes other CPUs' TLBs without interrupting them. */
bool fmrt_cpu_broadcasts_tlb_flushes(void)
{
	unsigned eax, ebx, ecx, edx;
	return __get_cpuid(EXTENDED_FEATURES_LEAF, &eax, &ebx, &ecx, &edx) && ebx & INVLPGB_IN_EBX;
}

void fmrt_cpu_relax(void)
{
	__builtin_ia32_pause();
}
