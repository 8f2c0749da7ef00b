#include "snippets/crash/kernel_line.h"

#include <ctype.h>
#include <signal.h>
#include <sys/mman.h>

#include "snippets/crash/cursor.h"

enum { NAME_LIMIT = 15 }; /* of a task's comm */

/* Takes "[  12.345678]", "[Fri Dec 25 07:14:00 2026]", "[  +0.000013]" or "[ T1234]". */
static bool take_stamp(const char **cursor, struct fm_kernel_stamp *stamp)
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
		stamp->microseconds = seconds * 1000000 + fraction;
	else if (fm_take_text(&text, "T"))
		(void)fm_take_decimal(&text, &stamp->caller);
	else if (strcspn(text, ":.C") >= (size_t)(end - text))
		return false;
	*cursor = end + 1;
	return true;
}

/* Where the kernel's own words start, as far as the prefixes before the limit tell. */
static const char *skip_prefixes(const char *text, const char *limit, struct fm_kernel_stamp *stamp)
{
	static const char *const endings[] = {
		"kernel:", "kernel - - - ", "\"MESSAGE\":\"", "MESSAGE=", ":info  :", ",-;",
	};
	const char *rest;
	while (rest = text, take_stamp(&rest, stamp) && rest <= limit)
		text = rest;
	for (size_t i = 0; i < FM_LENGTH(endings); i++)
		if (rest = text, fm_take_through(&rest, endings[i]) && rest <= limit)
			text = rest;
	uint64_t level;
	if (rest = text, fm_take_text(&rest, "<") && fm_take_decimal(&rest, &level) &&
				 fm_take_text(&rest, ">") && rest <= limit)
		text = rest;
	while (rest = text, take_stamp(&rest, stamp) && rest <= limit)
		text = rest;
	if (rest = text, fm_take_through(&rest, "traps: ") && rest <= limit)
		text = rest;
	return FM_MIN(fm_skip_blanks(text), limit);
}

/* Reads "PREFIXES NAME[PID" backwards from the closing bracket. */
static void read_task(const char *line, const char *closing, struct fm_kernel_stamp *stamp,
		      struct fm_crash *crash)
{
	const char *digits = closing;
	while (digits > line && isdigit((unsigned char)digits[-1]))
		digits--;
	if (digits == line || digits[-1] != '[')
		return;
	const char *end = digits - 1, *name = skip_prefixes(line, end, stamp);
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

bool fm_kernel_read_crash(const char *text, struct fm_kernel_stamp *stamp, struct fm_crash *crash)
{
	const struct trap *trap;
	const char *closing = find_crash(text, &trap);
	if (!closing)
		return false;
	read_task(text, closing, stamp, crash);
	if (trap ? read_trap(closing + strlen(trap->words), trap, crash)
		 : read_segfault(closing + strlen(segfault_words), crash))
		return strcmp(strchr(text, '\0') - 3, " in") != 0;
	fm_crash_refuse(crash, "The line is cut off or damaged: it needs its ip, sp and error "
			       "fields.");
	return false;
}

void fm_kernel_read_code(const char *text, struct fm_crash *crash)
{
	uint8_t bytes[FM_KERNEL_CODE_SIZE];
	size_t count = 0, marked = SIZE_MAX;
	for (uint64_t byte; count < FM_KERNEL_CODE_SIZE; bytes[count++] = (uint8_t)byte) {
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

bool fm_kernel_starts_crash(const char *text)
{
	const struct trap *trap;
	return find_crash(text, &trap);
}

struct fm_kernel_stamp fm_kernel_read_stamp(const char *text, const char *limit)
{
	struct fm_kernel_stamp stamp = { 0 };
	skip_prefixes(text, limit, &stamp);
	return stamp;
}

void fm_kernel_read_mapping(const char *text, struct fm_crash *crash)
{
	struct fm_kernel_stamp ignored;
	read_mapping(skip_prefixes(text, strchr(text, '\0'), &ignored), crash);
}
