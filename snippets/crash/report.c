#include "snippets/crash/report.h"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "snippets/crash/core.h"
#include "snippets/crash/transcript.h"

enum { BLOCK_SIZE = 32 * 1024 };

struct block {
	size_t size; /* less than full only at the end */
	uint8_t bytes[BLOCK_SIZE];
};

void fm_report_free(struct fm_report *report)
{
	for (size_t i = 0; i < report->crashes.all.count; i++)
		fm_crash_free(&report->crashes.all.items[i]);
	free(report->crashes.all.items);
	if (report->has_core)
		fm_close(&report->core);
	*report = (struct fm_report){ 0 };
}

static bool read_block(int descriptor, struct block *block, struct fm_error *error)
{
	for (block->size = 0; block->size < BLOCK_SIZE;) {
		ssize_t got =
			read(descriptor, block->bytes + block->size, BLOCK_SIZE - block->size);
		if (!got)
			break;
		if (got > 0)
			block->size += (size_t)got;
		else if (errno == EAGAIN)
			got = poll(&(struct pollfd){ descriptor, POLLIN, 0 }, 1, -1);
		if (got < 0 && errno != EINTR)
			return fm_fail_errno(error, "cannot read");
	}
	return true;
}

static bool starts_with(const struct block *block, const char *magic)
{
	return block->size >= strlen(magic) && memcmp(block->bytes, magic, strlen(magic)) == 0;
}

/* logrotate and systemd-coredump compress what they keep. */
static bool check_plain(const struct block *block, struct fm_error *error)
{
	static const struct {
		const char *magic, *program;
	} packers[] = {
		{ "\x1f\x8b", "gzip" },        { "\x28\xb5\x2f\xfd", "zstd" },
		{ "\x04\x22\x4d\x18", "lz4" }, { "\3757zXZ", "xz" },
		{ "BZh91AY", "bzip2" },
	};
	for (size_t i = 0; i < FM_LENGTH(packers); i++)
		if (starts_with(block, packers[i].magic))
			return fm_fail(error, "it is compressed; pipe it through %s -dc",
				       packers[i].program);
	if (starts_with(block, "LPKSHHRH"))
		return fm_fail(error, "it is a binary journal; pipe it from journalctl -k --file");
	return true;
}

/* A core is read out of order, so one from a pipe goes into a file with no name. */
static bool spool(int source, struct block *block, int *copy, struct fm_error *error)
{
	const char *folder = secure_getenv("TMPDIR");
	folder = folder && *folder ? folder : "/tmp";
	FM_AUTO_BUFFER struct fm_buffer path = { 0 };
	fm_buffer_printf(&path, "%s/faultmap-core-XXXXXX", folder);
	if (path.failed)
		return fm_fail_memory(error);
	*copy = mkostemp(path.data, O_CLOEXEC);
	if (*copy < 0 || unlink(path.data))
		return fm_fail_errno(error, "cannot copy the core to %s", folder);
	while (block->size) {
		for (size_t done = 0; done < block->size;) {
			ssize_t written = TEMP_FAILURE_RETRY(
				write(*copy, block->bytes + done, block->size - done));
			if (written < 0)
				return fm_fail_errno(error, "cannot copy the core to %s", folder);
			done += (size_t)written;
		}
		if (!read_block(source, block, error))
			return false;
	}
	return true;
}

static bool read_core(int descriptor, struct block *first, struct fm_report *report,
		      struct fm_error *error)
{
	struct stat status;
	if (fstat(descriptor, &status))
		return fm_fail_errno(error, "cannot examine the file");
	report->has_core = true;
	report->core = -1;
	if (S_ISREG(status.st_mode)) {
		report->core = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
		if (report->core < 0)
			return fm_fail_errno(error, "cannot keep the file open");
	} else if (!spool(descriptor, first, &report->core, error)) {
		return false;
	}
	struct fm_crash *crash = fm_crash_list_add(&report->crashes, FM_SOURCE_CORE, 0);
	return crash ? fm_core_read(report->core, crash, error) : fm_fail_memory(error);
}

static bool read_lines(int descriptor, struct block *block, struct fm_report *report,
		       struct fm_error *error)
{
	struct fm_transcript transcript = { .list = &report->crashes };
	bool is_read = true;
	fm_transcript_feed(&transcript, block->bytes, block->size);
	while (is_read && block->size == BLOCK_SIZE) {
		is_read = read_block(descriptor, block, error);
		fm_transcript_feed(&transcript, block->bytes, block->size);
	}
	fm_transcript_finish(&transcript);
	return is_read;
}

static bool check_whole(const struct fm_report *report, struct fm_error *error)
{
	bool failed = report->crashes.failed;
	for (size_t i = 0; i < report->crashes.all.count; i++)
		failed |= !fm_crash_is_whole(&report->crashes.all.items[i]);
	return !failed || fm_fail_memory(error);
}

bool fm_report_read(int descriptor, struct fm_report *report, struct fm_error *error)
{
	FM_AUTO_FREE struct block *block = malloc(sizeof *block);
	if (!block)
		return fm_fail_memory(error);
	if (!read_block(descriptor, block, error) || !check_plain(block, error))
		return false;
	return (starts_with(block, ELFMAG) ? read_core(descriptor, block, report, error)
					   : read_lines(descriptor, block, report, error)) &&
	       check_whole(report, error);
}

bool fm_report_read_text(const void *text, size_t size, struct fm_report *report,
			 struct fm_error *error)
{
	struct fm_transcript transcript = { .list = &report->crashes };
	fm_transcript_feed(&transcript, text, size);
	fm_transcript_finish(&transcript);
	return check_whole(report, error);
}
