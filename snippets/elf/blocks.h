/* Cuts an ELF file's code into basic blocks. */
#pragma once

#include "snippets/elf/unwind.h"
#include "snippets/types/snippet.h"

/* Which blocks are wanted. */
struct fm_block_filter {
	bool (*wants_section)(const void *context, const char *name);
	bool (*wants_symbol)(const void *context, const char *name); /* "" outside all symbols */
	const void *context;
	uint64_t start;
	uint64_t end;
};

/* Without its closing branch, and never empty. */
struct fm_basic_block {
	const struct fm_section *section; /* NULL after the last block */
	const struct fm_symbol *symbol;   /* NULL when none holds it */
	uint64_t start;
	uint64_t end;
};

/* A zeroed cutter is closed. */
struct fm_cutter {
	const struct fm_object *object;
	struct fm_block_filter filter;
	struct fm_extents functions;
	uint8_t **maps; /* for each section; NULL for one that has no code or is done */
	size_t map_count;
	size_t section;
	bool is_surveyed;
	uint64_t offset;
	size_t next_symbol;
	const struct fm_symbol *function; /* the last that started */
	bool function_is_wanted;
	struct fm_buffer window; /* of the section, so that a block costs no system call */
	uint64_t window_start;
};

/* Must be closed whether or not this succeeds. The object must outlive it. */
bool fm_cutter_open(struct fm_cutter *cutter, const struct fm_object *object,
		    struct fm_block_filter filter, struct fm_error *error);
void fm_cutter_close(struct fm_cutter *cutter);

/* In order of section, and then of address. */
bool fm_cutter_next(struct fm_cutter *cutter, struct fm_basic_block *block, struct fm_error *error);

/* Gives a snippet the code of the last block, and its linkage if the file is relocatable. */
bool fm_cutter_load(struct fm_cutter *cutter, const struct fm_basic_block *block,
		    struct fm_snippet *snippet, struct fm_error *error);
