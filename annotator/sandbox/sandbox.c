#include "annotator/sandbox/sandbox.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include "annotator/sandbox/filter.h"
#include "annotator/sandbox/script.h"

/* Clear of where programs, libraries and sanitizers put things, and of our default code address. */
#define CONTROL_LOWEST UINT64_C(0x300000000000)
#define CONTROL_RANGE (UINT64_C(1) << 45)

/* A child can be stalled without using CPU time, as by the kernel's penalty for split locks. */
enum { WALL_TIME_FACTOR = 10, WALL_TIME_GRACE_MS = 10000, NANOSECONDS_PER_MS = 1000000 };

static bool prepare_control(struct fm_sandbox *sandbox, struct fm_error *error)
{
	uint64_t random[2];
	if (getrandom(random, sizeof random, 0) != sizeof random)
		return fm_fail_errno(error, "cannot get random bytes");
	sandbox->control = CONTROL_LOWEST + fm_page_floor(random[0] % CONTROL_RANGE);
	memcpy(sandbox->store.bytes, fm_stub, fm_label_offset(fm_stub, fm_stub_end));

	struct fm_header *header = fm_sandbox_header(sandbox);
	memset(header, 0, sizeof *header);
	header->cookie = (random[1] | 1) << 32;
	header->features = fm_processor()->features;
	fm_xsave_write(&(struct fm_state){ 0 }, header->initial_xsave);
	if (header->features)
		return true;
	errno = ENOTSUP;
	return fm_fail_errno(error, "this CPU or kernel has no XSAVE");
}

static bool write_first_script(struct fm_sandbox *sandbox, struct fm_error *error)
{
	FM_AUTO_BUFFER struct fm_buffer filter = { 0 };
	if (!fm_filter_build(fm_sandbox_header(sandbox)->cookie, &filter, error))
		return false;

	uint64_t above = sandbox->control + FM_CONTROL_SIZE;
	sandbox->script_end = FM_SCRIPT_OFFSET;
	fm_script_add(sandbox, FM_CALL(SYS_munmap, 0, sandbox->control), 0);
	fm_script_add(sandbox, FM_CALL(SYS_munmap, above, FM_USER_LIMIT - above), 0);

	struct sock_fprog program = { .len = filter.size / sizeof(struct sock_filter) };
	struct fm_command *load =
		fm_script_add(sandbox, FM_CALL(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER),
			      sizeof program + filter.size);
	uint8_t *payload = fm_command_payload(load);
	load->arguments[2] = fm_script_address(sandbox, payload);
	program.filter = (void *)(load->arguments[2] + sizeof program);
	memcpy(payload, &program, sizeof program);
	memcpy(payload + sizeof program, filter.data, filter.size);

	fm_script_add(sandbox, FM_CALL(FM_COMMAND_STOP, 0), 0);
	return true;
}

/* /proc may be missing, or be that of another PID namespace: trust it only if it sees the stub. */
static void open_pagemap(struct fm_sandbox *sandbox)
{
	char path[40];
	(void)snprintf(path, sizeof path, "/proc/%d/pagemap", sandbox->child.pid);
	sandbox->pagemap = open(path, O_RDONLY | O_CLOEXEC);
	bool touched[2];
	struct fm_error ignored;
	if (sandbox->pagemap >= 0 &&
	    (!fm_sandbox_touched(sandbox, sandbox->control - FM_PAGE_SIZE, 2, touched, &ignored) ||
	     touched[0] || !touched[1]))
		fm_close(&sandbox->pagemap);
}

static bool start_child(struct fm_sandbox *sandbox, struct fm_error *error)
{
	struct fm_event event;
	struct user_regs_struct registers;
	if (!fm_child_start(&sandbox->child, &sandbox->store, sandbox->control, error) ||
	    !fm_sandbox_await(sandbox, FM_RESUME_STUB, &event, error) ||
	    !fm_script_check_stop(sandbox, &event, error) ||
	    !fm_child_get_registers(&sandbox->child, &registers, error)) {
		fm_child_explain_start(&sandbox->store, error);
		return false;
	}
	/* An orig_rax of -1 keeps the kernel from taking rax for a call to restart. */
	sandbox->blank = (struct user_regs_struct){ .cs = registers.cs,
						    .ss = registers.ss,
						    .orig_rax = ~0ULL,
						    .eflags = FM_DEFAULT_RFLAGS };
	/* It still has our fs base and protection keys, which the way back into the stub resets. */
	sandbox->whereabouts = FM_ELSEWHERE;
	open_pagemap(sandbox);
	return true;
}

bool fm_sandbox_ready(struct fm_sandbox *sandbox, struct fm_error *error)
{
	if (sandbox->child.pid)
		return true;
	sandbox->pagemap = -1;
	if (!sandbox->store.bytes && !fm_store_open(&sandbox->store, FM_CONTROL_SIZE, error))
		return false;
	return prepare_control(sandbox, error) && write_first_script(sandbox, error) &&
	       start_child(sandbox, error);
}

void fm_sandbox_discard_child(struct fm_sandbox *sandbox)
{
	if (!sandbox->child.pid)
		return;
	fm_child_kill(&sandbox->child);
	fm_close(&sandbox->pagemap);
	sandbox->spans.count = 0;
	sandbox->refusal = 0;
	sandbox->discarded_children++;
	fm_sandbox_allow_time(sandbox, sandbox->timeout_ms);
}

void fm_sandbox_free(struct fm_sandbox *sandbox)
{
	fm_sandbox_discard_child(sandbox);
	fm_store_close(&sandbox->store);
	fm_array_free(&sandbox->spans);
}

bool fm_sandbox_fail_collision(struct fm_error *error)
{
	errno = ESRCH;
	return fm_fail_errno(error, "the child's own pages were in the way");
}

void fm_sandbox_allow_time(struct fm_sandbox *sandbox, uint64_t milliseconds)
{
	sandbox->timeout_ms = milliseconds;
	sandbox->first_tick_cpu = sandbox->wall_seconds = 0;
	sandbox->out_of_time = false;
}

/* Time counts from the first tick, so that a snippet which sees none costs no look at a clock.
 * Wall time is counted in ticks, so that none passes while we are suspended. */
static bool keep_time(struct fm_sandbox *sandbox, const struct fm_event *tick,
		      struct fm_error *error)
{
	uint64_t cpu;
	if (!fm_read_clock(sandbox->child.cpu_clock, &cpu, error))
		return false;
	if (!sandbox->first_tick_cpu)
		sandbox->first_tick_cpu = cpu;
	sandbox->wall_seconds += tick->signal == SIGALRM;
	sandbox->out_of_time =
		(cpu - sandbox->first_tick_cpu) / NANOSECONDS_PER_MS >= sandbox->timeout_ms ||
		sandbox->wall_seconds * 1000 >
			sandbox->timeout_ms * WALL_TIME_FACTOR + WALL_TIME_GRACE_MS;
	return true;
}

bool fm_sandbox_await(struct fm_sandbox *sandbox, enum fm_resume how, struct fm_event *event,
		      struct fm_error *error)
{
	while (fm_child_wait(&sandbox->child, event, error)) {
		if (event->kind != FM_EVENT_TICK)
			return true;
		if (!keep_time(sandbox, event, error))
			return false;
		if (how == FM_RESUME_SNIPPET && sandbox->out_of_time)
			return true;
		if (!fm_child_resume(&sandbox->child, how, error))
			return false;
	}
	return false;
}

bool fm_sandbox_resume(struct fm_sandbox *sandbox, enum fm_resume how, struct fm_event *event,
		       struct fm_error *error)
{
	return fm_child_resume(&sandbox->child, how, error) &&
	       fm_sandbox_await(sandbox, how, event, error);
}

bool fm_sandbox_touched(const struct fm_sandbox *sandbox, uint64_t address, size_t pages,
			bool *touched, struct fm_error *error)
{
	uint64_t entries[512];
	for (size_t done = 0; done < pages;) {
		size_t count = FM_MIN(pages - done, FM_LENGTH(entries));
		ssize_t size = pread(sandbox->pagemap, entries, count * sizeof *entries,
				     (off_t)((address / FM_PAGE_SIZE + done) * sizeof *entries));
		if (size != (ssize_t)(count * sizeof *entries)) {
			if (size >= 0)
				errno = ESRCH; /* the map of a dead process is empty */
			return fm_fail_errno(error, "cannot read the child's page map");
		}
		for (size_t i = 0; i < count; i++)
			touched[done++] = fm_pagemap_present(entries[i]);
	}
	return true;
}
