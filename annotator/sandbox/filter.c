#include "annotator/sandbox/filter.h"

#include <fcntl.h>
#include <limits.h>
#include <seccomp.h>

static void release(scmp_filter_ctx *filter)
{
	seccomp_release(*filter);
}

/* libseccomp 2.5 exports only to a descriptor. The program is far smaller than a pipe. */
static bool export(scmp_filter_ctx filter, struct fm_buffer *program, struct fm_error *error)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return fm_fail_errno(error, "cannot create a pipe");
	FM_AUTO_CLOSE int reader = ends[0];
	FM_AUTO_CLOSE int writer = ends[1];

	errno = -seccomp_export_bpf(filter, writer);
	if (errno)
		return fm_fail_errno(error, "cannot compile the seccomp filter");
	char bytes[PIPE_BUF];
	ssize_t size = read(reader, bytes, sizeof bytes);
	if (size < 0)
		return fm_fail_errno(error, "cannot read the seccomp filter");
	fm_buffer_append(program, bytes, (size_t)size);
	return !program->failed || fm_fail_memory(error);
}

bool fm_filter_build(uint64_t cookie, struct fm_buffer *program, struct fm_error *error)
{
	/* The kernel ignores that half of the argument in all of these; for mmap it is the fd. */
	static const int allowed[] = {
		SCMP_SYS(mmap),    SCMP_SYS(munmap),  SCMP_SYS(mprotect),
		SCMP_SYS(madvise), SCMP_SYS(pread64), SCMP_SYS(arch_prctl),
	};
	FM_CLEANUP(release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_TRAP);
	if (!filter) {
		errno = ENOSYS;
		return fm_fail_errno(error,
				     "cannot start a seccomp filter; the kernel needs "
				     "CONFIG_SECCOMP_FILTER, and a container must allow seccomp");
	}
	int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRAP);
	for (size_t i = 0; !result && i < FM_LENGTH(allowed); i++)
		result = seccomp_rule_add(
			filter, SCMP_ACT_ALLOW, allowed[i], 1,
			SCMP_A4_64(SCMP_CMP_MASKED_EQ, ~(uint64_t)UINT32_MAX, cookie));
	errno = -result;
	return result ? fm_fail_errno(error, "cannot build the seccomp filter")
		      : export(filter, program, error);
}
