#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tools/command/output.h"

bool fm_write_all(int descriptor, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			written = poll(&(struct pollfd){ descriptor, POLLOUT, 0 }, 1, -1);
		if (written < 0 && errno != EINTR)
			return false;
	}
	return true;
}

struct contents {
	const void *bytes;
	size_t size;
	bool durable;
};

static bool fill(int descriptor, const struct contents *contents)
{
	return fm_write_all(descriptor, contents->bytes, contents->size) &&
	       (!contents->durable || fdatasync(descriptor) == 0);
}

/* The file has no name until it is whole, so that even SIGKILL leaves no part of one. */
static bool create_unnamed(const char *folder, const char *path, const struct contents *contents)
{
	FM_AUTO_CLOSE int file = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	char link[32];
	(void)snprintf(link, sizeof link, "/proc/self/fd/%d", file);
	return file >= 0 && fill(file, contents) &&
	       linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static bool write_in_place(const char *path, int flags, const struct contents *contents)
{
	int file = open(path, O_WRONLY | O_CLOEXEC | flags, 0666);
	/* A network file system may report a full disk only on closing. */
	if (file >= 0 && fill(file, contents))
		return close(file) == 0;
	fm_close(&file);
	return false;
}

/* The draft's name is fixed, so that a rerun clears away what a killed run left. */
static bool rename_draft(const char *folder, const char *path, const struct contents *contents)
{
	const char *slash = strrchr(path, '/');
	char draft[PATH_MAX];
	if (snprintf(draft, sizeof draft, "%s/.%s.draft", folder, slash ? slash + 1 : path) >=
	    PATH_MAX) {
		errno = ENAMETOOLONG;
		return false;
	}
	if (unlink(draft) < 0 && errno != ENOENT)
		return false;
	if ((create_unnamed(folder, draft, contents) ||
	     write_in_place(draft, O_CREAT | O_EXCL, contents)) &&
	    rename(draft, path) == 0)
		return true;
	int cause = errno;
	(void)unlink(draft);
	errno = cause;
	return false;
}

bool fm_replace_file(const char *path, const void *bytes, size_t size, bool durable)
{
	FM_AUTO_FREE char *copy = strdup(path);
	if (!copy)
		return false;
	const char *folder = dirname(copy);
	struct contents contents = { bytes, size, durable };
	/* Some file systems have no unnamed files, and a link never replaces a name. */
	return (access(path, F_OK) < 0 && create_unnamed(folder, path, &contents)) ||
	       rename_draft(folder, path, &contents);
}

bool fm_write_whole_file(const char *path, const void *bytes, size_t size)
{
	/* A device, a pipe or a link such as /dev/stdout must be written through, not replaced. */
	struct stat about;
	bool is_special = lstat(path, &about) == 0 && !S_ISREG(about.st_mode);
	bool written = is_special ? write_in_place(path, O_CREAT | O_TRUNC,
						   &(struct contents){ bytes, size, false })
				  : fm_replace_file(path, bytes, size, false);
	return written || fm_complain_errno("cannot write to %s", path);
}
