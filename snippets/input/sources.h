/* The list of all that a reader will read. Nothing in it is open. */
#pragma once

#include "snippets/base/array.h"
#include "snippets/base/buffer.h"
#include "snippets/base/error.h"

enum fm_entry_kind { FM_ENTRY_FILE, FM_ENTRY_STANDARD_INPUT, FM_ENTRY_HEX, FM_ENTRY_ASSEMBLY };

struct fm_source_entry {
	enum fm_entry_kind kind;
	char *name;
	char *text;     /* of a flag */
	bool is_stream; /* it can be read only once, and its size is not known */
	uint64_t size;
};

/* A zeroed list is empty. */
struct fm_source_list {
	FM_ARRAY(struct fm_source_entry) entries;
	size_t flag_count;
	uint64_t total_size;
	bool has_stream;
};

void fm_source_list_free(struct fm_source_list *list);

/* A folder adds every file below it that is not hidden, with numbers in names in their order. */
bool fm_source_list_add_path(struct fm_source_list *list, const char *path, struct fm_error *error);
bool fm_source_list_add_flag(struct fm_source_list *list, enum fm_entry_kind kind, const char *text,
			     struct fm_error *error);

/* A new descriptor for a file or standard input, or -1. */
int fm_source_entry_open(const struct fm_source_entry *entry, struct fm_error *error);

/* Appends a hash of the prefix and of every entry's name and contents. */
bool fm_source_list_hash(const struct fm_source_list *list, const struct fm_buffer *prefix,
			 struct fm_buffer *hex, struct fm_error *error);
