#include "snippets/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct fm_error *error, const char *cause)
{
	size_t used = strlen(error->message);
	size_t room = sizeof error->message - used;
	if (room <= sizeof ": ")
		return;
	char *end = stpcpy(error->message + used, ": ");
	size_t size = strnlen(cause, room - sizeof ": ");
	memcpy(end, cause, size);
	end[size] = '\0';
}

void fm_error_set(struct fm_error *error, int number, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	(void)vsnprintf(error->message, sizeof error->message, format, arguments);
	va_end(arguments);

	error->number = number;
	if (number) {
		char description[128];
		append_cause(error, strerror_r(number, description, sizeof description));
	}
}

void fm_error_locate(struct fm_error *error, const char *format, ...)
{
	struct fm_error cause = *error;
	va_list arguments;
	va_start(arguments, format);
	/* A long place must leave room for the cause. */
	(void)vsnprintf(error->message, sizeof error->message / 2, format, arguments);
	va_end(arguments);
	append_cause(error, cause.message);
}
