#include "snippets/tests/crash/exercise.h"

#include <jansson.h>

#include "snippets/crash/finding.h"
#include "snippets/crash/handler.h"
#include "snippets/tests/fuzz.h"

enum { MOST_CRASHES = 8 };

static void check_regions(const struct fm_crash *crash)
{
	for (size_t i = 0; i < crash->regions.count; i++) {
		const struct fm_crash_region *region = &crash->regions.items[i];
		fm_fuzz_require(region->start < region->end);
		fm_fuzz_require(fm_crash_region_at(crash, region->start) == region);
		fm_fuzz_require(fm_crash_region_at(crash, region->end - 1) == region);
	}
}

static void read_remains(struct fm_crash *crash, struct fm_finding *finding)
{
	/* Nothing is under this root, so no path from a report is opened. */
	const struct fm_files files = { .sysroot = (char[]){ "/dev/null/" } };
	fm_recover_handled_fault(crash, &files);
	FM_CLEANUP(fm_modules_close) struct fm_modules modules;
	fm_modules_open(&modules, crash, &files);
	uint8_t bytes[64];
	uint64_t rip = crash->symptom.rip, rsp = fm_registers_integer(&crash->registers, FM_RSP);
	fm_fuzz_require(fm_remains_read(&modules, rip, bytes, sizeof bytes) <= sizeof bytes);
	fm_fuzz_require(fm_remains_read(&modules, rsp, bytes, sizeof bytes) <= sizeof bytes);
	fm_fuzz_require(fm_remains_read_before(&modules, rip, bytes, sizeof bytes) <= rip);
	fm_remains_name(&modules, rip, &finding->symbol);
}

static void check_writers(const struct fm_finding *finding)
{
	FM_AUTO_BUFFER struct fm_buffer json = { 0 }, text = { 0 }, program = { 0 };
	fm_finding_write_json(finding, &json);
	json_auto_t *record = json_loadb(json.data, json.size, JSON_DECODE_INT_AS_REAL, NULL);
	fm_fuzz_require(record && strchr(json.data, '\n') == json.data + json.size - 1);

	fm_finding_write_text(finding, &text);
	fm_fuzz_require(!strpbrk(text.data, "\x1b\r\a\b"));

	/* A name from the report must not get out of the first comment. */
	fm_finding_write_c(finding, &program);
	fm_fuzz_require(strstr(program.data, "*/") == strstr(program.data, "*/\n#define"));
}

void fm_exercise_report(struct fm_report *report)
{
	for (size_t i = 0; i < FM_MIN(report->crashes.all.count, MOST_CRASHES); i++) {
		struct fm_crash *crash = &report->crashes.all.items[i];
		FM_CLEANUP(fm_finding_free) struct fm_finding finding = { .crash = crash,
									  .fault = crash->symptom };
		check_regions(crash);
		read_remains(crash, &finding);
		fm_buffer_text(&finding.id, "report");
		fm_buffer_append(&finding.symbol, crash->symbol.data, crash->symbol.size);
		fm_buffer_append(&finding.message, crash->problem.data, crash->problem.size);
		check_writers(&finding);
	}
}
