/* Hands the library's errors to its callers. Each is false, like fm_fail. */
#pragma once

#include <string.h>

#include "annotator/include/faultmap.h"
#include "snippets/base/error.h"

static inline bool fm_export_error(struct faultmap_error *out, const struct fm_error *cause)
{
	_Static_assert(sizeof cause->message <= sizeof out->message, "a message must fit");
	if (out) {
		out->number = cause->number;
		memcpy(out->message, cause->message, strlen(cause->message) + 1);
	}
	return false;
}

static inline bool fm_export_failure(struct faultmap_error *out, int number, const char *message)
{
	struct fm_error cause;
	fm_error_set(&cause, number, "%s", message);
	return fm_export_error(out, &cause);
}

static inline bool fm_export_no_memory(struct faultmap_error *out)
{
	return fm_export_failure(out, ENOMEM, "allocation failed");
}
