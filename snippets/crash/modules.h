/* Which file on this machine stands for which mapping of a crashed process. */
#pragma once

#include "snippets/crash/binary.h"
#include "snippets/crash/crash.h"

/* What the user gave. */
struct fm_files {
	FM_ARRAY(struct fm_binary *) binaries;
	char *sysroot; /* goes before the paths in a core; may be NULL */
};

void fm_files_free(struct fm_files *files);

struct fm_module {
	uint64_t start, end;
	uint64_t bias;            /* added to the addresses at which it was linked */
	struct fm_binary *binary; /* NULL when no file can be trusted */
	bool owns_binary;
	struct fm_error doubt; /* why there is no binary, or why it is unconfirmed; else empty */
};

struct fm_modules {
	struct fm_crash *crash;
	const struct fm_files *files;
	FM_ARRAY(struct fm_module) all;
};

/* Places the given binaries. One that does not fit refuses the crash, or is left out with a note
 * if a text report can do without it. One that fits adds the mappings that a kernel log lacks. */
void fm_modules_open(struct fm_modules *modules, struct fm_crash *crash,
		     const struct fm_files *files);
void fm_modules_close(struct fm_modules *modules);

/* Opens a file that a core names on first use. NULL when no file is behind the address. The
 * result moves on the next call. */
const struct fm_module *fm_module_at(struct fm_modules *modules, uint64_t address);

/* The last part of a path. */
const char *fm_base_name(const char *path);
