#include "tools/command/output.h"

#include <fcntl.h>

#include "tools/command/overlap.h"

enum { BATCH_SIZE = 64 * 1024 };

static bool fail_writing(struct fm_output *output)
{
	output->failed = true;
	return fm_complain_errno("cannot write to %s",
				 output->path ? output->path : "standard output");
}

static bool open_path(struct fm_output *output, int access)
{
	int flags = access | O_CREAT | O_CLOEXEC | O_NOCTTY;
	output->descriptor = open(output->path, flags | O_EXCL, 0666);
	output->created = output->descriptor >= 0;
	if (!output->created && errno == EEXIST)
		output->descriptor = open(output->path, flags, 0666);
	return output->descriptor >= 0 || fail_writing(output);
}

/* A record lock, unlike flock, is not inherited by a child that outlives us for a moment. */
static bool lock(struct fm_output *output)
{
	struct flock whole = { .l_type = F_WRLCK };
	/* Any other failure is a file system without locks, which is no reason to refuse it. */
	bool is_held = fcntl(output->descriptor, F_SETLK, &whole) < 0 &&
		       (errno == EAGAIN || errno == EACCES);
	struct stat about;
	if (fstat(output->descriptor, &about) < 0)
		return fail_writing(output);
	/* With no link left, the run that held the lock has just removed the file. */
	if (!is_held && about.st_nlink)
		return true;
	output->created = false;
	return fm_complain("another run is writing to %s", output->path);
}

bool fm_output_open(struct fm_output *output, const struct fm_arguments *arguments)
{
	*output = (struct fm_output){ .descriptor = STDOUT_FILENO };
	const char *path = fm_flag_value(arguments, "output");
	if (path && strcmp(path, "-") != 0) {
		output->path = path;
		if (!open_path(output, fm_flag_value(arguments, "resume") ? O_RDWR : O_WRONLY))
			return false;
	}
	struct stat about;
	if (fstat(output->descriptor, &about) < 0)
		return fail_writing(output);
	if (!S_ISREG(about.st_mode)) {
		output->is_terminal = isatty(output->descriptor);
		return true;
	}
	/* One with no name, reached through /dev/fd, is as private as a pipe. */
	output->is_file = output->path && about.st_nlink;
	return (!output->is_file || lock(output)) &&
	       fm_check_output_is_no_input(arguments, output->path, &about);
}

static bool cut_to_size(const struct fm_output *output)
{
	return ftruncate(output->descriptor, (off_t)output->size) == 0 &&
	       lseek(output->descriptor, (off_t)output->size, SEEK_SET) >= 0;
}

bool fm_output_flush(struct fm_output *output)
{
	if (output->failed)
		return false;
	if (!output->started && output->is_file && !cut_to_size(output))
		return fail_writing(output);
	output->started = true;
	if (!fm_write_all(output->descriptor, output->pending.data, output->pending.size)) {
		fail_writing(output);
		if (output->is_file && !cut_to_size(output))
			fm_say(errno, "cannot remove the partial record from %s", output->path);
		return false;
	}
	output->size += output->pending.size;
	fm_buffer_truncate(&output->pending, 0);
	return true;
}

bool fm_output_write(struct fm_output *output, const void *bytes, size_t size)
{
	fm_buffer_append(&output->pending, bytes, size);
	if (output->pending.failed) {
		errno = ENOMEM;
		return fail_writing(output);
	}
	return output->pending.size < BATCH_SIZE || fm_output_flush(output);
}

bool fm_output_finish(struct fm_output *output)
{
	if (!fm_output_flush(output))
		return false;
	/* A network file system may report a full disk only on a sync or a close, and closing any
	 * descriptor of the file would give up our lock on it. */
	if (output->is_file)
		return fdatasync(output->descriptor) == 0 || fail_writing(output);
	int copy = dup(output->descriptor);
	return (copy >= 0 && close(copy) == 0) || fail_writing(output);
}

void fm_output_close(struct fm_output *output)
{
	if (output->created && !output->started && unlink(output->path) < 0)
		fm_say(errno, "cannot remove %s", output->path);
	if (output->path)
		fm_close(&output->descriptor);
	fm_buffer_free(&output->pending);
}
