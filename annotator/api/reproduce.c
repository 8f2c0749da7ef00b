#include "annotator/reproduce/reproduce.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "annotator/api/errors.h"
#include "annotator/include/faultmap-reproduce.h"
#include "snippets/crash/report.h"

struct faultmap_reproducer {
	struct fm_reproducer inner;
	struct fm_report report;
	char *name;
	size_t position; /* in the report */
	uint64_t index;
};

struct faultmap_finding {
	bool reproduced;
	const char *cause;
	struct fm_buffer message, record, text, program;
};

struct faultmap_reproducer *faultmap_reproducer_create(struct faultmap_error *error)
{
	struct faultmap_reproducer *reproducer = calloc(1, sizeof *reproducer);
	if (!reproducer)
		fm_export_no_memory(error);
	return reproducer;
}

void faultmap_reproducer_free(struct faultmap_reproducer *reproducer)
{
	if (!reproducer)
		return;
	fm_reproducer_free(&reproducer->inner);
	fm_report_free(&reproducer->report);
	free(reproducer->name);
	free(reproducer);
}

bool faultmap_reproducer_add_binary(struct faultmap_reproducer *reproducer, const char *path,
				    struct faultmap_error *error)
{
	struct fm_error cause;
	struct fm_binary *binary = fm_binary_open(path, &cause);
	if (!binary)
		return fm_export_error(error, &cause);
	if (fm_array_push(&reproducer->inner.files.binaries, binary))
		return true;
	fm_binary_close(binary);
	return fm_export_no_memory(error);
}

static bool replace(char **text, const char *with, struct faultmap_error *error)
{
	char *copy = strdup(with);
	if (!copy)
		return fm_export_no_memory(error);
	free(*text);
	*text = copy;
	return true;
}

bool faultmap_reproducer_set_sysroot(struct faultmap_reproducer *reproducer, const char *path,
				     struct faultmap_error *error)
{
	struct stat status;
	if (stat(path, &status))
		return fm_export_failure(error, errno, path);
	if (!S_ISDIR(status.st_mode))
		return fm_export_failure(error, ENOTDIR, path);
	return replace(&reproducer->inner.files.sysroot, path, error);
}

static bool begin_report(struct faultmap_reproducer *reproducer, const char *name,
			 struct faultmap_error *error)
{
	fm_report_free(&reproducer->report);
	reproducer->position = 0;
	return replace(&reproducer->name, name, error);
}

static bool drop_report(struct faultmap_reproducer *reproducer, struct fm_error *cause,
			struct faultmap_error *error)
{
	fm_report_free(&reproducer->report);
	fm_error_locate(cause, "%s", reproducer->name);
	return fm_export_error(error, cause);
}

static bool read_path(const char *path, struct fm_report *report, struct fm_error *error)
{
	if (strcmp(path, "-") == 0)
		return fm_report_read(STDIN_FILENO, report, error);
	FM_AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return file < 0 ? fm_fail_errno(error, "cannot open") : fm_report_read(file, report, error);
}

bool faultmap_reproducer_read_path(struct faultmap_reproducer *reproducer, const char *path,
				   struct faultmap_error *error)
{
	struct fm_error cause;
	return begin_report(reproducer, path, error) &&
	       (read_path(path, &reproducer->report, &cause) ||
		drop_report(reproducer, &cause, error));
}

bool faultmap_reproducer_read_text(struct faultmap_reproducer *reproducer, const char *name,
				   const char *text, size_t size, struct faultmap_error *error)
{
	struct fm_error cause;
	return begin_report(reproducer, name, error) &&
	       (fm_report_read_text(text, size, &reproducer->report, &cause) ||
		drop_report(reproducer, &cause, error));
}

/* NULL when memory runs out. */
static struct faultmap_finding *export_finding(const struct fm_finding *inner)
{
	struct faultmap_finding *finding = inner->id.failed ? NULL : calloc(1, sizeof *finding);
	if (!finding)
		return NULL;
	finding->reproduced = inner->reproduced;
	finding->cause = fm_cause_names[inner->cause];
	fm_buffer_append(&finding->message, inner->message.data, inner->message.size);
	fm_finding_write_json(inner, &finding->record);
	fm_finding_write_text(inner, &finding->text);
	if (inner->reproduced && inner->ran)
		fm_finding_write_c(inner, &finding->program);
	if (!finding->message.failed && !finding->record.failed && !finding->text.failed &&
	    !finding->program.failed)
		return finding;
	faultmap_finding_free(finding);
	return NULL;
}

enum faultmap_step faultmap_reproducer_next(struct faultmap_reproducer *reproducer,
					    struct faultmap_finding **finding,
					    struct faultmap_error *error)
{
	*finding = NULL;
	if (reproducer->position == reproducer->report.crashes.all.count)
		return FAULTMAP_STEP_END;
	struct fm_crash *next = &reproducer->report.crashes.all.items[reproducer->position++];
	FM_CLEANUP(fm_crash_free) struct fm_crash crash = *next;
	*next = (struct fm_crash){ 0 };

	FM_CLEANUP(fm_finding_free) struct fm_finding inner = { .index = reproducer->index++ };
	fm_buffer_text(&inner.id, reproducer->name);
	if (crash.line)
		fm_buffer_printf(&inner.id, ":%zu", crash.line);
	struct fm_error cause;
	if (!fm_reproduce(&reproducer->inner, &crash, &inner, &cause))
		fm_export_error(error, &cause);
	else if (!(*finding = export_finding(&inner)))
		fm_export_no_memory(error);
	return *finding ? FAULTMAP_STEP_READY : FAULTMAP_STEP_FAILED;
}

void faultmap_finding_free(struct faultmap_finding *finding)
{
	if (!finding)
		return;
	fm_buffer_free(&finding->message);
	fm_buffer_free(&finding->record);
	fm_buffer_free(&finding->text);
	fm_buffer_free(&finding->program);
	free(finding);
}

bool faultmap_finding_reproduced(const struct faultmap_finding *finding)
{
	return finding->reproduced;
}

const char *faultmap_finding_cause(const struct faultmap_finding *finding)
{
	return finding->cause;
}

const char *faultmap_finding_message(const struct faultmap_finding *finding)
{
	return finding->message.data;
}

static const char *contents(const struct fm_buffer *buffer, size_t *size)
{
	if (size)
		*size = buffer->size;
	return buffer->data;
}

const char *faultmap_finding_record(const struct faultmap_finding *finding, size_t *size)
{
	return contents(&finding->record, size);
}

const char *faultmap_finding_text(const struct faultmap_finding *finding, size_t *size)
{
	return contents(&finding->text, size);
}

const char *faultmap_finding_program(const struct faultmap_finding *finding, size_t *size)
{
	return contents(&finding->program, size);
}
