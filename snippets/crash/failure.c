/* faultmap's own record of a snippet that failed. */
#include "snippets/crash/cursor.h"
#include "snippets/crash/readers.h"
#include "snippets/formats/fields.h"
#include "snippets/formats/record.h"

static bool read_record(const json_t *record, struct fm_crash *crash, struct fm_error *error)
{
	struct fm_failed_snippet *snippet = crash->snippet;
	const char *id = "";
	if (!fm_field_text(record, "id", &id, error))
		return false;
	fm_buffer_text(&crash->process, id);
	if (!fm_field_bytes(record, "hex", &snippet->code, error) ||
	    !fm_record_read(record, &snippet->annotation, error))
		return false;
	if (snippet->code.size > FM_MAX_CODE_SIZE)
		return fm_fail(error, "hex: more than %d bytes", FM_MAX_CODE_SIZE);

	const struct fm_annotation *annotation = &snippet->annotation;
	if (!annotation->has_fault || !snippet->code.size || annotation->status == FM_TIMEOUT ||
	    annotation->status == FM_PAGE_LIMIT)
		fm_crash_refuse(crash,
				"The record's status is %s, so it has no fault to run again.",
				fm_status_names[annotation->status]);
	return true;
}

void fm_failure_read_line(struct fm_report_line line, struct fm_crash_list *list)
{
	const char *text = line.text;
	if (!fm_take_text(&text, "{") || !strstr(text, "\"hex\"") || !strstr(text, "\"status\""))
		return;
	json_error_t syntax;
	json_auto_t *record = json_loads(line.text, 0, &syntax);
	const char *status = json_string_value(json_object_get(record, "status"));
	if (record && (!status || strcmp(status, fm_status_names[FM_OK]) == 0))
		return;

	struct fm_crash *crash = fm_crash_list_add(list, FM_SOURCE_RECORD, line.number);
	if (!crash)
		return;
	crash->snippet = calloc(1, sizeof *crash->snippet);
	struct fm_error error;
	if (!crash->snippet) {
		crash->failed = true;
	} else if (!record) {
		fm_crash_refuse(crash, "The record is cut off or damaged: %s.", syntax.text);
	} else if (!read_record(record, crash, &error)) {
		fm_crash_refuse(crash, "The record cannot be read: %s.", error.message);
		crash->failed |= error.number == ENOMEM;
	}
}
