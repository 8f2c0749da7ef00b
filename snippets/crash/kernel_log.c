/* Gathers the lines of each crash in a kernel log, where others may stand between them. */
#include <ctype.h>
#include <signal.h>
#include <stdio.h>

#include "snippets/crash/cursor.h"
#include "snippets/crash/readers.h"

enum {
	LONGEST_WRAPPED_LINE = 400,
	/* A Code line is printed at once, so it is never far from its crash. */
	NEARBY_LINES = 32,
	NEARBY_MICROSECONDS = 1000000,
};

static void add_entry(struct fm_log_reader *reader, struct fm_log_entry entry, const char *text,
		      struct fm_crash_list *list)
{
	(void)snprintf(entry.start, sizeof entry.start, "%.*s", (int)sizeof entry.start - 1, text);
	reader->open_line = entry.line;
	fm_buffer_truncate(&reader->cut, 0);
	if (entry.code.failed || !fm_array_push(&reader->entries, entry)) {
		fm_buffer_free(&entry.code);
		list->failed = true;
		reader->open_line = 0;
	}
}

/* Of the kernel's lines, only a segfault's leaves the signal's code open. */
static bool is_trap(const struct fm_crash *crash)
{
	return crash->symptom.code || crash->symptom.signal != SIGSEGV;
}

static void read_crash(struct fm_log_reader *reader, struct fm_report_line line,
		       struct fm_crash_list *list)
{
	struct fm_log_entry entry = { .line = line.number, .crash = list->all.count };
	struct fm_crash *crash = fm_crash_list_add(list, FM_SOURCE_KERNEL_LOG, line.number);
	if (!crash)
		return;
	bool is_whole = fm_kernel_read_crash(line.text, &entry.stamp, crash);
	entry.is_trap = is_trap(crash);
	add_entry(reader, entry, line.text, list);
	if (!is_whole)
		fm_buffer_text(&reader->cut, line.text);
}

/* Reads the last crash again, with one more of the lines into which it was wrapped. */
static void read_wrapped(struct fm_log_reader *reader, struct fm_report_line line,
			 struct fm_log_entry *entry, struct fm_crash *crash)
{
	fm_buffer_printf(&reader->cut, " %s", line.text);
	if (reader->cut.failed || reader->cut.size > LONGEST_WRAPPED_LINE)
		return;
	fm_crash_free(crash);
	*crash = (struct fm_crash){ .source = FM_SOURCE_KERNEL_LOG, .line = entry->line };
	if (fm_kernel_read_crash(reader->cut.data, &entry->stamp, crash))
		fm_buffer_truncate(&reader->cut, 0);
	entry->is_trap = is_trap(crash);
	reader->open_line = line.number;
}

static bool is_only_bytes(const char *text)
{
	return !text[strspn(text, "0123456789abcdef<> \t")];
}

/* Mail wraps a Code line, and some kernels log the mapping on a line of its own. */
static void read_continuation(struct fm_log_reader *reader, struct fm_report_line line,
			      struct fm_crash_list *list)
{
	struct fm_log_entry *last = &reader->entries.items[reader->entries.count - 1];
	if (reader->cut.size) {
		read_wrapped(reader, line, last, &list->all.items[last->crash]);
	} else if (!last->is_code) {
		fm_kernel_read_mapping(line.text, &list->all.items[last->crash]);
	} else if (is_only_bytes(line.text) && last->code.size < 3 * FM_KERNEL_CODE_SIZE) {
		fm_buffer_printf(&last->code, " %s", line.text);
		list->failed |= last->code.failed;
		reader->open_line = line.number;
	}
}

void fm_log_read_line(struct fm_log_reader *reader, struct fm_report_line line,
		      struct fm_crash_list *list)
{
	const char *code = line.text;
	if (fm_kernel_starts_crash(line.text)) {
		read_crash(reader, line, list);
	} else if (strstr(line.text, "RIP: 00")) {
		reader->oops_line = line.number;
	} else if (fm_take_through(&code, "Code: ")) {
		if (reader->oops_line && reader->oops_line + 1 == line.number)
			return;
		struct fm_log_entry entry = { .line = line.number, .is_code = true };
		entry.stamp = fm_kernel_read_stamp(line.text, code);
		fm_buffer_append(&entry.code, code, strcspn(code, "\""));
		add_entry(reader, entry, line.text, list);
	} else if (reader->open_line && reader->open_line + 1 == line.number) {
		read_continuation(reader, line, list);
	}
}

static bool is_nearby(const struct fm_log_entry *first, const struct fm_log_entry *second)
{
	bool timed = first->stamp.microseconds && second->stamp.microseconds;
	return second->line - first->line <= NEARBY_LINES &&
	       (!timed ||
		second->stamp.microseconds - first->stamp.microseconds + NEARBY_MICROSECONDS <=
			2 * NEARBY_MICROSECONDS);
}

static bool may_own(const struct fm_log_entry *entry, const struct fm_crash *crash,
		    const struct fm_log_entry *code)
{
	if (entry->stamp.caller && code->stamp.caller)
		return entry->stamp.caller == code->stamp.caller;
	const char *text = code->code.data;
	uint64_t address, rip = crash->symptom.rip;
	if (fm_take_through(&text, "opcode bytes at")) {
		(void)fm_take_text(&text, "RIP");
		return !fm_take_hex(&text, &address) || address == rip - FM_KERNEL_BYTES_BEFORE;
	}
	/* The kernel can show no bytes from a page that is not there. */
	return strstr(text, "Bad RIP") || crash->symptom.address != rip ||
	       crash->symptom.page_present;
}

/* How many of the Code lines after this one have no later crash to belong to. */
static size_t count_surplus(const struct fm_log_reader *reader, size_t at)
{
	const struct fm_log_entry *entries = reader->entries.items;
	long balance = 0, most = 0;
	for (size_t i = at + 1; i < reader->entries.count && is_nearby(&entries[at], &entries[i]);
	     i++) {
		balance += entries[i].is_code ? 1 : -!entries[i].is_trap;
		most = FM_MAX(most, balance);
	}
	return (size_t)most;
}

/* Crashes on several CPUs interleave their lines, which then keep only their order. */
static void pair_code(struct fm_log_reader *reader, size_t at, struct fm_crash_list *list)
{
	struct fm_log_entry *entries = reader->entries.items, *owners[NEARBY_LINES];
	size_t count = 0; /* the nearest first */
	for (size_t i = at; i-- && is_nearby(&entries[i], &entries[at]);)
		if (!entries[i].is_code && !entries[i].is_trap && !entries[i].paired &&
		    may_own(&entries[i], &list->all.items[entries[i].crash], &entries[at]))
			owners[count++] = &entries[i];
	if (!count)
		return;

	size_t surplus = count_surplus(reader, at), chosen = FM_MIN(surplus, count - 1);
	for (size_t i = 0; count > 1 && i <= chosen; i++)
		fm_tell(&list->all.items[owners[i]->crash].notes,
			"Other crashes were logged at the same time, so the Code line was matched "
			"to this one by its order alone.");
	owners[chosen]->paired = true;
	fm_kernel_read_code(entries[at].code.data, &list->all.items[owners[chosen]->crash]);
}

/* journalctl -r puts the newest first, so that every Code line stands just before its crash. */
static bool is_reversed(const struct fm_log_reader *reader)
{
	const struct fm_log_entry *entries = reader->entries.items, *first = NULL, *last = NULL;
	for (size_t i = 0; i < reader->entries.count; i++) {
		if (entries[i].is_trap)
			continue;
		first = first ? first : &entries[i];
		last = &entries[i];
	}
	if (first == last || !first->is_code || first[1].is_code || last->is_code ||
	    !last[-1].is_code)
		return false;
	/* A log in order looks the same once both its ends are cut, but for the time stamps. */
	size_t same = 0;
	while (first->start[same] && first->start[same] == last->start[same])
		same++;
	return !isdigit((unsigned char)last->start[same]) || first->start[same] > last->start[same];
}

static void reverse(struct fm_log_reader *reader)
{
	struct fm_log_entry *entries = reader->entries.items;
	for (size_t i = 0; i < reader->entries.count; i++)
		entries[i].line = SIZE_MAX - entries[i].line;
	for (size_t low = 0, high = reader->entries.count - 1; low < high; low++, high--) {
		struct fm_log_entry swapped = entries[low];
		entries[low] = entries[high];
		entries[high] = swapped;
	}
}

void fm_log_finish(struct fm_log_reader *reader, struct fm_crash_list *list)
{
	list->failed |= reader->cut.failed;
	fm_buffer_free(&reader->cut);
	if (is_reversed(reader))
		reverse(reader);
	for (size_t i = 0; i < reader->entries.count; i++) {
		if (reader->entries.items[i].is_code && !list->failed)
			pair_code(reader, i, list);
		fm_buffer_free(&reader->entries.items[i].code);
	}
	fm_array_free(&reader->entries);
}
