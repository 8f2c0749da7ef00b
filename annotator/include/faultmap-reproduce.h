/* libfaultmap: runs the instruction of a crash again, and explains its fault.
 *
 *	struct faultmap_reproducer *reproducer = faultmap_reproducer_create(&error);
 *	faultmap_reproducer_read_path(reproducer, "core", &error);
 *	struct faultmap_finding *finding;
 *	while (faultmap_reproducer_next(reproducer, &finding, &error) == FAULTMAP_STEP_READY) {
 *		puts(faultmap_finding_message(finding));
 *		faultmap_finding_free(finding);
 *	}
 *	faultmap_reproducer_free(reproducer);
 *
 * The conventions of faultmap.h hold. A crash that cannot be reproduced is no failure of a call:
 * it is a finding whose message says why.
 */
#ifndef FAULTMAP_REPRODUCE_H
#define FAULTMAP_REPRODUCE_H

#include "faultmap.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Belongs to the thread that first asks it for a finding, since only that one may trace its
 * children. */
struct faultmap_reproducer;
struct faultmap_finding;

struct faultmap_reproducer *faultmap_reproducer_create(struct faultmap_error *error);
void faultmap_reproducer_free(struct faultmap_reproducer *reproducer);

/* A program or library that may have crashed, for the code and symbols that a report lacks. */
bool faultmap_reproducer_add_binary(struct faultmap_reproducer *reproducer, const char *path,
				    struct faultmap_error *error);
/* The folder under which to find the files that a core names. */
bool faultmap_reproducer_set_sysroot(struct faultmap_reproducer *reproducer, const char *path,
				     struct faultmap_error *error);

/* Each reads a report, in place of what is left of the last. The report may hold no crash. A path
 * is a core, a text report, or "-" for standard input. The name stands for the path in ids. */
bool faultmap_reproducer_read_path(struct faultmap_reproducer *reproducer, const char *path,
				   struct faultmap_error *error);
bool faultmap_reproducer_read_text(struct faultmap_reproducer *reproducer, const char *name,
				   const char *text, size_t size, struct faultmap_error *error);

/* Runs the report's next crash, and gives the caller the finding. Never FAULTMAP_STEP_WAIT. Indexes
 * count from 0 across all reports. */
enum faultmap_step faultmap_reproducer_next(struct faultmap_reproducer *reproducer,
					    struct faultmap_finding **finding,
					    struct faultmap_error *error);

/* A finding may outlive its reproducer. */
void faultmap_finding_free(struct faultmap_finding *finding);

/* True only when a real run gave the report's fault. */
bool faultmap_finding_reproduced(const struct faultmap_finding *finding);
/* As in records: "null-access", "bad-jump" and so on. NULL when it is not known. */
const char *faultmap_finding_cause(const struct faultmap_finding *finding);
const char *faultmap_finding_message(const struct faultmap_finding *finding);

/* One line of JSON with its line end; the marked listing and its sentences; and a C program that
 * dies of the same fault, or NULL when no run of the instruction did. The size may be NULL. */
const char *faultmap_finding_record(const struct faultmap_finding *finding, size_t *size);
const char *faultmap_finding_text(const struct faultmap_finding *finding, size_t *size);
const char *faultmap_finding_program(const struct faultmap_finding *finding, size_t *size);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
