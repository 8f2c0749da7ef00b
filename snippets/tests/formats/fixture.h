/* A snippet and an annotation, given as a record with ' in place of every ". */
#pragma once

#include "snippets/formats/fields.h"
#include "snippets/formats/format.h"
#include "snippets/formats/record.h"
#include "snippets/tests/unit.h"

static struct fm_llvm *llvm;
static struct fm_snippet snippet;
static struct fm_annotation annotation;
static struct fm_buffer out;
static struct fm_error error;

static inline char *with_double_quotes(const char *text)
{
	char *copy = strdup(text);
	assert_non_null(copy);
	for (char *quote = copy; quote && (quote = strchr(quote, '\''));)
		*quote = '"';
	return copy;
}

static inline bool read_record(const char *text)
{
	FM_AUTO_FREE char *line = with_double_quotes(text);
	json_auto_t *record = json_loads(line, 0, NULL);
	assert_non_null(record);
	fm_snippet_free(&snippet);
	fm_annotation_free(&annotation);
	snippet.id = strdup("t:1");
	return fm_field_bytes(record, "hex", &snippet.code, &error) &&
	       fm_record_read(record, &annotation, &error);
}

static inline const char *written_as(enum fm_format format)
{
	fm_buffer_truncate(&out, 0);
	assert_succeeds(fm_format_write(format, llvm, &snippet, &annotation, &out, &error));
	return out.data ? out.data : "";
}

static inline void assert_json(const char *actual, const char *text)
{
	FM_AUTO_FREE char *expected = with_double_quotes(text);
	assert_string_equal(actual, expected);
}

static inline int set_up(__attribute__((unused)) void **fixture)
{
	llvm = fm_llvm_create();
	return !llvm;
}

static inline int tear_down(__attribute__((unused)) void **fixture)
{
	fm_llvm_destroy(llvm);
	fm_snippet_free(&snippet);
	fm_annotation_free(&annotation);
	fm_buffer_free(&out);
	return 0;
}
