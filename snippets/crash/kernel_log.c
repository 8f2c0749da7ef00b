/* The lines that Linux logs when a process dies of a fault:
 *
 *	NAME[PID]: segfault at ADDRESS ip IP sp SP error CODE in FILE[OFFSET,START+SIZE]
 *	Code: 42 bytes <the first of the instruction> 21 more
 *	traps: NAME[PID] general protection fault ip:IP sp:SP error:CODE in FILE[START+SIZE]
 */
#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "snippets/crash/cursor.h"
#include "snippets/crash/readers.h"

enum {
	NAME_LIMIT = 15, /* of a task's comm */
	BYTES_BEFORE = 42,
	CODE_SIZE = 64,
	LONGEST_WRAPPED_LINE = 400,
	/* A Code line is printed at once, so it is never far from its crash. */
	NEARBY_LINES = 32,
	NEARBY_MICROSECONDS = 1000000,
};

/* Takes "[  12.345678]", "[Fri Dec 25 07:14:00 2026]", "[  +0.000013]" or "[ T1234]". */
static bool take_stamp(const char **cursor, struct fm_log_entry *entry)
{
	const char *text = *cursor;
	if (!fm_take_text(&text, "["))
		return false;
	const char *end = strchr(text, ']');
	if (!end || end == text || !(isdigit((unsigned char)end[-1]) || end[-1] == '>'))
		return false;
	uint64_t seconds, fraction;
	if (fm_take_decimal(&text, &seconds) && fm_take_text(&text, ".") && end - text == 6 &&
	    fm_take_decimal(&text, &fraction))
		entry->microseconds = seconds * 1000000 + fraction;
	else if (fm_take_text(&text, "T"))
		(void)fm_take_decimal(&text, &entry->caller);
	else if (strcspn(text, ":.C") >= (size_t)(end - text))
		return false;
	*cursor = end + 1;
	return true;
}

/* Where the kernel's own words start, as far as the prefixes before the limit tell. */
static const char *skip_prefixes(const char *text, const char *limit, struct fm_log_entry *entry)
{
	static const char *const endings[] = {
		"kernel:", "kernel - - - ", "\"MESSAGE\":\"", "MESSAGE=", ":info  :", ",-;",
	};
	const char *rest;
	while (rest = text, take_stamp(&rest, entry) && rest <= limit)
		text = rest;
	for (size_t i = 0; i < FM_LENGTH(endings); i++)
		if (rest = text, fm_take_through(&rest, endings[i]) && rest <= limit)
			text = rest;
	uint64_t level;
	if (rest = text, fm_take_text(&rest, "<") && fm_take_decimal(&rest, &level) &&
				 fm_take_text(&rest, ">") && rest <= limit)
		text = rest;
	while (rest = text, take_stamp(&rest, entry) && rest <= limit)
		text = rest;
	if (rest = text, fm_take_through(&rest, "traps: ") && rest <= limit)
		text = rest;
	return FM_MIN(fm_skip_blanks(text), limit);
}

/* Reads "PREFIXES NAME[PID" backwards from the closing bracket. */
static void read_task(const char *line, const char *closing, struct fm_log_entry *entry,
		      struct fm_crash *crash)
{
	const char *digits = closing;
	while (digits > line && isdigit((unsigned char)digits[-1]))
		digits--;
	if (digits == line || digits[-1] != '[')
		return;
	const char *end = digits - 1, *name = skip_prefixes(line, end, entry);
	(void)fm_take_decimal(&digits, &crash->thread);
	if (end - name > NAME_LIMIT) {
		/* An unknown prefix: the name's last word is all that is sure. */
		name = end;
		while (end - name < NAME_LIMIT && !isblank((unsigned char)name[-1]))
			name--;
	}
	fm_buffer_append(&crash->process, name, (size_t)(end - name));
}

/* " in FILE[OFFSET,START+SIZE]", or with no offset. The name may hold brackets of its own. */
static void read_mapping(const char *text, struct fm_crash *crash)
{
	if (!fm_take_text(&text, "in ") || crash->regions.count)
		return;
	for (const char *opening = text; (opening = strchr(opening, '[')); opening++) {
		struct fm_crash_region region = { .protection = FM_PROTECTION_UNKNOWN };
		const char *rest = opening + 1;
		uint64_t offset = 0, size, rip = crash->symptom.rip;
		if (!fm_take_hex(&rest, &region.start))
			continue;
		region.has_file_offset = fm_take_text(&rest, ",");
		if (region.has_file_offset) {
			offset = region.start;
			if (!fm_take_hex(&rest, &region.start))
				continue;
		}
		if (!fm_take_text(&rest, "+") || !fm_take_hex(&rest, &size) ||
		    !fm_take_text(&rest, "]") || rip - region.start >= size)
			continue;
		region.end = region.start + size;
		region.file_offset = region.has_file_offset ? offset - (rip - region.start) : 0;
		if (crash->symptom.access != FM_ACCESS_EXECUTE)
			region.protection = PROT_READ | PROT_EXEC;
		region.provenance = FM_INFERRED;
		FM_AUTO_FREE char *name = strndup(text, (size_t)(opening - text));
		crash->failed |= !name;
		fm_crash_add_region(crash, region, name);
		return;
	}
}

/* A 64-bit kernel prints a 32-bit process just as any other, so only the addresses tell. */
static void check_width(struct fm_crash *crash, uint64_t rsp)
{
	const uint64_t fixed_start = 0x400000, fixed_end = 0x8000000; /* 64-bit, and not PIE */
	uint64_t rip = crash->symptom.rip;
	if ((rip | rsp) >> 32)
		return;
	if (rip < fixed_start || rip >= fixed_end)
		fm_crash_refuse(crash, "Both ip and sp are below 4 GiB, so this seems to be a "
				       "32-bit process, and only x86-64 code can be run.");
	else
		fm_tell(&crash->notes, "Both ip and sp are below 4 GiB; the code is taken to be "
				       "64-bit from its address.");
}

static bool take_field(const char **cursor, const char *name, uint64_t *value)
{
	(void)fm_take_text(cursor, "r"); /* the oldest kernels print rip and rsp */
	if (!fm_take_text(cursor, name))
		return false;
	(void)fm_take_text(cursor, ":");
	return fm_take_hex(cursor, value);
}

static bool take_place(const char **cursor, struct fm_crash *crash, uint64_t *code)
{
	uint64_t rsp;
	if (!take_field(cursor, "ip", &crash->symptom.rip) || !take_field(cursor, "sp", &rsp) ||
	    !take_field(cursor, "error", code))
		return false;
	crash->symptom.has_rip = true;
	fm_registers_put_integer(&crash->registers, FM_RSP, rsp, FM_RECORDED);
	check_width(crash, rsp);
	return true;
}

static bool read_segfault(const char *text, struct fm_crash *crash)
{
	uint64_t code;
	crash->symptom.signal = SIGSEGV;
	crash->symptom.has_address = fm_take_hex(&text, &crash->symptom.address);
	if (!crash->symptom.has_address || !take_place(&text, crash, &code))
		return false;
	fm_crash_set_page_fault_code(crash, code);
	read_mapping(text, crash);
	return true;
}

static const char segfault_words[] = "]: segfault at ";

static const struct trap {
	const char *words; /* from the bracket after the pid */
	int signal, code;
} traps[] = {
	{ "] general protection fault ", SIGSEGV, SI_KERNEL },
	{ "] general protection ", SIGSEGV, SI_KERNEL },
	{ "] trap stack segment ", SIGBUS, SI_KERNEL },
	{ "] trap alignment check ", SIGBUS, BUS_ADRALN },
	{ "] trap invalid opcode ", SIGILL, ILL_ILLOPN },
	{ "] trap divide error ", SIGFPE, FPE_INTDIV },
	{ "] trap int3 ", SIGTRAP, SI_KERNEL },
};

static bool read_trap(const char *text, const struct trap *trap, struct fm_crash *crash)
{
	uint64_t code;
	if (!take_place(&text, crash, &code))
		return false;
	fm_crash_set_signal(crash, trap->signal, trap->code, 0);
	if (code && trap->code == SI_KERNEL)
		fm_crash_refuse(crash, "The error code names a segment selector or an interrupt "
				       "gate, so this is not a memory-access fault.");
	read_mapping(text, crash);
	return true;
}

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

/* The bracket after the pid, if the line is the first of a crash. A segfault has no trap. */
static const char *find_crash(const char *text, const struct trap **trap)
{
	*trap = NULL;
	const char *closing = strstr(text, segfault_words);
	for (size_t i = 0; !closing && i < FM_LENGTH(traps); i++) {
		*trap = &traps[i];
		closing = strstr(text, traps[i].words);
	}
	/* The kernel's own faults have the same words, after a time stamp and with no ip. */
	return closing && *trap && !strstr(closing, "ip:") ? NULL : closing;
}

/* Fills an empty crash. False when the line stops short of its end. */
static bool read_fields(const char *text, struct fm_log_entry *entry, struct fm_crash *crash)
{
	const struct trap *trap;
	const char *closing = find_crash(text, &trap);
	if (!closing)
		return false;
	read_task(text, closing, entry, crash);
	entry->is_trap = trap;
	if (trap ? read_trap(closing + strlen(trap->words), trap, crash)
		 : read_segfault(closing + strlen(segfault_words), crash))
		return strcmp(strchr(text, '\0') - 3, " in") != 0;
	fm_crash_refuse(crash, "The line is cut off or damaged: it needs its ip, sp and error "
			       "fields.");
	return false;
}

static void read_crash(struct fm_log_reader *reader, struct fm_report_line line,
		       struct fm_crash_list *list)
{
	struct fm_log_entry entry = { .line = line.number, .crash = list->all.count };
	struct fm_crash *crash = fm_crash_list_add(list, FM_SOURCE_KERNEL_LOG, line.number);
	if (!crash)
		return;
	bool is_whole = read_fields(line.text, &entry, crash);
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
	if (read_fields(reader->cut.data, entry, crash))
		fm_buffer_truncate(&reader->cut, 0);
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
		struct fm_log_entry prefixes = { 0 };
		read_mapping(skip_prefixes(line.text, strchr(line.text, '\0'), &prefixes),
			     &list->all.items[last->crash]);
	} else if (is_only_bytes(line.text) && last->code.size < 3 * CODE_SIZE) {
		fm_buffer_printf(&last->code, " %s", line.text);
		list->failed |= last->code.failed;
		reader->open_line = line.number;
	}
}

void fm_log_read_line(struct fm_log_reader *reader, struct fm_report_line line,
		      struct fm_crash_list *list)
{
	const struct trap *trap;
	const char *code = line.text;
	if (find_crash(line.text, &trap)) {
		read_crash(reader, line, list);
	} else if (strstr(line.text, "RIP: 00")) {
		reader->oops_line = line.number;
	} else if (fm_take_through(&code, "Code: ")) {
		if (reader->oops_line && reader->oops_line + 1 == line.number)
			return;
		struct fm_log_entry entry = { .line = line.number, .is_code = true };
		skip_prefixes(line.text, code, &entry);
		fm_buffer_append(&entry.code, code, strcspn(code, "\""));
		add_entry(reader, entry, line.text, list);
	} else if (reader->open_line && reader->open_line + 1 == line.number) {
		read_continuation(reader, line, list);
	}
}

static void read_code(const char *text, struct fm_crash *crash)
{
	uint8_t bytes[CODE_SIZE];
	size_t count = 0, marked = SIZE_MAX;
	for (uint64_t byte; count < CODE_SIZE; bytes[count++] = (uint8_t)byte) {
		bool has_mark = fm_take_text(&text, "<") || fm_take_text(&text, "&lt;");
		if (fm_take_hex(&text, &byte) != 2)
			break;
		if (has_mark && (fm_take_text(&text, ">") || fm_take_text(&text, "&gt;")))
			marked = count;
	}
	if (marked != SIZE_MAX)
		fm_crash_add_bytes(crash, crash->symptom.rip - marked, bytes, count, FM_RECORDED);
	else if (count)
		fm_tell(&crash->notes, "The Code line has lost the byte that is marked like <48>, "
				       "so it cannot be used.");
}

static bool is_nearby(const struct fm_log_entry *first, const struct fm_log_entry *second)
{
	bool timed = first->microseconds && second->microseconds;
	return second->line - first->line <= NEARBY_LINES &&
	       (!timed || second->microseconds - first->microseconds + NEARBY_MICROSECONDS <=
				  2 * NEARBY_MICROSECONDS);
}

static bool may_own(const struct fm_log_entry *entry, const struct fm_crash *crash,
		    const struct fm_log_entry *code)
{
	if (entry->caller && code->caller)
		return entry->caller == code->caller;
	const char *text = code->code.data;
	uint64_t address, rip = crash->symptom.rip;
	if (fm_take_through(&text, "opcode bytes at")) {
		(void)fm_take_text(&text, "RIP");
		return !fm_take_hex(&text, &address) || address == rip - BYTES_BEFORE;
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
	read_code(entries[at].code.data, &list->all.items[owners[chosen]->crash]);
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
