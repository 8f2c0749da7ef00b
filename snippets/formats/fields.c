#include "snippets/formats/fields.h"

#include <inttypes.h>

#include "snippets/base/number.h"

static const json_t *present(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return json_is_null(value) ? NULL : value;
}

bool fm_field_failed(const char *key, struct fm_error *error)
{
	fm_error_locate(error, "%.64s", key);
	return false;
}

bool fm_field(const json_t *object, const char *key, json_type type, const json_t **value,
	      struct fm_error *error)
{
	const json_t *found = present(object, key);
	if (!found)
		return true;
	if (json_typeof(found) != type)
		return fm_fail(error, "%.64s: must be %s", key,
			       type == JSON_OBJECT  ? "an object"
			       : type == JSON_ARRAY ? "an array"
						    : "a string");
	*value = found;
	return true;
}

bool fm_field_text(const json_t *object, const char *key, const char **text, struct fm_error *error)
{
	const json_t *value = NULL;
	if (!fm_field(object, key, JSON_STRING, &value, error))
		return false;
	if (value)
		*text = json_string_value(value);
	return true;
}

bool fm_field_flag(const json_t *object, const char *key, bool *flag, struct fm_error *error)
{
	const json_t *value = present(object, key);
	if (!value)
		return true;
	if (!json_is_boolean(value))
		return fm_fail(error, "%s: must be true or false", key);
	*flag = json_is_true(value);
	return true;
}

bool fm_field_choice(const json_t *object, const char *key, const char *const names[],
		     unsigned *choice, struct fm_error *error)
{
	const char *text = NULL;
	return fm_field_text(object, key, &text, error) &&
	       (!text || fm_parse_choice(text, names, choice, error) ||
		fm_field_failed(key, error));
}

bool fm_field_number(const json_t *object, const char *key, uint64_t most, uint64_t *number,
		     struct fm_error *error)
{
	const json_t *value = present(object, key);
	if (!value)
		return true;
	if (json_is_string(value))
		return fm_parse_number(json_string_value(value), 0, most, number, error) ||
		       fm_field_failed(key, error);
	json_int_t integer = json_integer_value(value);
	if (!json_is_integer(value) || integer < 0 || (uint64_t)integer > most)
		return fm_fail(error, "%s: must be a whole number from 0 to %" PRIu64, key, most);
	*number = (uint64_t)integer;
	return true;
}

bool fm_field_bytes(const json_t *object, const char *key, struct fm_buffer *bytes,
		    struct fm_error *error)
{
	const char *text = NULL;
	return fm_field_text(object, key, &text, error) &&
	       (!text || fm_parse_hex_bytes(text, strlen(text), bytes, error) ||
		fm_field_failed(key, error));
}
