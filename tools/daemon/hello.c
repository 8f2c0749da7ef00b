#include "tools/daemon/hello.h"

#include <jansson.h>

#include "tools/daemon/protocol.h"

static bool find_format(const char *name, enum faultmap_format *format, struct fm_error *error)
{
	for (*format = 0; faultmap_format_name(*format); ++*format) {
		if (strcmp(name, faultmap_format_name(*format)) == 0)
			return true;
	}
	return fm_fail(error, "hello: there is no format '%.64s'", name);
}

/* Unknown members are ignored, so that a later client can offer more and see what is taken up. */
static bool read_members(json_t *object, struct fm_hello *hello, struct fm_error *error)
{
	json_int_t protocol = FM_PROTOCOL_VERSION;
	const char *format = NULL;
	int with_record = false;
	json_error_t problem;
	if (json_unpack_ex(object, &problem, 0, "{s?I s?s s?b}", "protocol", &protocol, "format",
			   &format, "record", &with_record) < 0)
		return fm_fail(error, "hello: %s", problem.text);
	if (protocol < FM_PROTOCOL_VERSION)
		return fm_fail(error, "hello: there is no protocol %lld", protocol);
	hello->framed = format != NULL;
	hello->keep = with_record ? FAULTMAP_KEEP_RECORD : 0;
	return !format || find_format(format, &hello->format, error);
}

enum fm_hello_kind fm_hello_read(const char *line, size_t size, struct fm_hello *hello,
				 struct fm_error *error)
{
	json_auto_t *object = json_loadb(line, size, 0, NULL);
	const char *operation = json_string_value(json_object_get(object, "op"));
	if (!operation || strcmp(operation, "hello") != 0)
		return FM_HELLO_ABSENT;
	return read_members(object, hello, error) ? FM_HELLO_ACCEPTED : FM_HELLO_REFUSED;
}
