/* A pasted gdb session: the signal, "info registers", "x" and "disassemble" in any of their forms,
 * "p $_siginfo" and "info proc mappings". */
#include <ctype.h>
#include <signal.h>

#include "snippets/base/number.h"
#include "snippets/crash/cursor.h"
#include "snippets/crash/readers.h"

static struct fm_crash *begin(struct fm_gdb_reader *reader, size_t line, struct fm_crash_list *list)
{
	size_t index = list->all.count;
	struct fm_crash *crash = fm_crash_list_add(list, FM_SOURCE_GDB, line);
	*reader = (struct fm_gdb_reader){ .active = crash, .crash = index };
	return crash;
}

static int take_signal(const char **cursor)
{
	if (!fm_take_through(cursor, " received signal SIG") &&
	    !fm_take_through(cursor, "Program terminated with signal SIG"))
		return 0;
	for (int signal = 1; signal < SIGRTMIN; signal++) {
		const char *name = sigabbrev_np(signal), *text = *cursor;
		if (name && fm_take_text(&text, name) && fm_take_text(&text, ","))
			return signal;
	}
	return 0;
}

/* False when the line tells of no signal. */
static bool read_signal(struct fm_gdb_reader *reader, struct fm_report_line line,
			struct fm_crash_list *list)
{
	const char *text = line.text;
	int signal = take_signal(&text);
	if (!signal)
		return false;
	/* "continue" after a fault tells of the same one again. */
	if (reader->active && strstr(line.text, "terminated") &&
	    list->all.items[reader->crash].symptom.signal == signal &&
	    reader->frames.place == FM_GDB_AT_FAULT)
		return true;
	if (signal == SIGINT || signal == SIGTRAP || signal == SIGPIPE || signal == SIGSTOP) {
		reader->frames.place = FM_GDB_AT_STOP; /* and no crash */
		return true;
	}
	struct fm_crash *crash = begin(reader, line.number, list);
	if (!crash)
		return true;
	fm_crash_set_signal_number(crash, signal);
	reader->frames.awaits_stop = true;
	text = line.text;
	if (fm_take_text(&text, "Thread") && fm_take_through(&text, "\""))
		fm_buffer_append(&crash->process, text, strcspn(text, "\""));
	return true;
}

/* A number of up to 128 bits. */
static bool take_lane(const char **cursor, uint8_t lane[16])
{
	if (!fm_take_text(cursor, "0x"))
		return false;
	size_t digits = strspn(*cursor, "0123456789abcdef");
	if (!digits || digits > 32)
		return false;
	char text[35] = "0x";
	memcpy(text + 2, *cursor, digits);
	*cursor += digits;
	struct fm_error ignored;
	return fm_parse_wide_number(text, lane, 16, &ignored);
}

/* "{v4_float = ..., uint128 = 0x1}" or "{..., v2_int128 = {0x1, 0x2}}" */
static void read_vector(const char *text, enum fm_register id, size_t size, struct fm_crash *crash)
{
	uint8_t bytes[FM_REGISTER_MAX_SIZE];
	if (!fm_take_through(&text, "int128 ="))
		return;
	for (size_t done = 0; done < size; done += 16) {
		(void)fm_take_text(&text, done ? "," : "{");
		if (!take_lane(&text, bytes + done))
			return;
	}
	fm_registers_put(&crash->registers, id, bytes, size, FM_RECORDED);
}

/* rip follows the general registers, and may be the first to show that they are a caller's. */
static void read_rip(struct fm_gdb_reader *reader, uint64_t rip, struct fm_crash *crash)
{
	bool seemed_at_fault = reader->frames.place == FM_GDB_AT_FAULT;
	if (fm_gdb_frames_accept_pc(&reader->frames, rip, crash)) {
		crash->symptom.rip = rip;
		crash->symptom.has_rip = reader->has_own_rip = true;
	} else if (seemed_at_fault && !reader->has_own_rip) {
		crash->registers.all.count = 0;
	}
}

/* False when the line shows no register. The first value holds, being nearest to the fault. */
static bool read_register(struct fm_gdb_reader *reader, struct fm_report_line line,
			  struct fm_crash_list *list)
{
	const char *text = line.text;
	enum fm_register id = FM_NO_REGISTER;
	size_t size = 0;
	uint64_t value = 0;
	bool is_32_bit = fm_take_text(&text, "eip"),
	     is_rip = is_32_bit || fm_take_text(&text, "rip");
	if (!is_rip &&
	    !(islower((unsigned char)*fm_skip_blanks(text)) && fm_take_register(&text, &id, &size)))
		return false;
	bool is_vector = size >= 16;
	if (!isblank((unsigned char)*text) || !fm_take_text(&text, is_vector ? "{" : "0x") ||
	    (!is_vector && !fm_take_hex(&text, &value)))
		return false;

	struct fm_crash *crash =
		reader->active ? &list->all.items[reader->crash] : begin(reader, line.number, list);
	if (!crash)
		return true;
	if (is_32_bit)
		fm_crash_refuse_32_bit(crash);
	if (is_rip)
		read_rip(reader, value, crash);
	if (is_rip || reader->frames.place != FM_GDB_AT_FAULT ||
	    fm_registers_find(&crash->registers, id))
		return true;
	if (is_vector)
		read_vector(text, id, size, crash);
	else
		fm_registers_put_integer(&crash->registers, id, value, FM_RECORDED);
	return true;
}

static void add_instruction(struct fm_crash *crash, uint64_t address, const char *text)
{
	struct fm_shown_instruction shown = { address, strdup(text) };
	if (!shown.text || !fm_array_push(&crash->shown, shown)) {
		free(shown.text);
		crash->failed = true;
	}
}

/* "=> 0x1234 <f+4>:	48 8b 40 30	mov 0x30(%rax),%rax", with bytes, text or both. */
static void read_memory(struct fm_gdb_reader *reader, const char *text, struct fm_crash *crash)
{
	uint64_t address;
	bool marked = fm_take_text(&text, "=>");
	if (!fm_take_text(&text, "0x") || !fm_take_hex(&text, &address))
		return;
	const char *symbol = fm_take_text(&text, "<") ? text : NULL;
	if (!(symbol ? fm_take_through(&text, ">:") : fm_take_text(&text, ":")))
		return;
	if (marked && fm_gdb_frames_accept_pc(&reader->frames, address, crash)) {
		crash->rip_is_code |= reader->in_function;
		crash->symptom.rip = address;
		crash->symptom.has_rip = true;
	}
	if (marked && symbol && *symbol != '+' && address == crash->symptom.rip &&
	    !crash->symbol.size)
		fm_buffer_append(&crash->symbol, symbol, (size_t)(text - symbol) - 2);

	/* A mnemonic such as fadd is also hex, but never two digits long. */
	text = fm_skip_blanks(text);
	if (strncmp(text, "0x", 2) == 0 || strcspn(text, " \t") == 2)
		fm_take_dump(&text, address, crash);
	text = fm_skip_blanks(text);
	if (islower((unsigned char)*text) || *text == '{')
		add_instruction(crash, address, text);
	else if (marked && address == crash->symptom.rip &&
		 fm_take_text(&text, "Cannot access memory"))
		crash->symptom.access = FM_ACCESS_EXECUTE;
}

/* "0xSTART 0xEND 0xSIZE 0xOFFSET [r-xp] [NAME]"; older versions show no protection. */
static bool read_mapping(const char *text, struct fm_crash *crash)
{
	struct fm_crash_region region = { .protection = FM_PROTECTION_UNKNOWN };
	uint64_t size;
	if (!fm_take_hex(&text, &region.start) || !fm_take_hex(&text, &region.end) ||
	    !fm_take_hex(&text, &size) || !fm_take_hex(&text, &region.file_offset) ||
	    region.end - region.start != size)
		return false;
	(void)fm_take_protection(&text, &region.protection);
	text = fm_skip_blanks(text);
	region.has_file_offset = *text == '/';
	/* For a core gdb lists only files, and a paste may stop short. The stack comes last. */
	crash->regions_are_complete |= strcmp(text, "[stack]") == 0 && crash->regions.count;
	fm_crash_add_region(crash, region, text);
	return true;
}

static void read_siginfo(struct fm_gdb_reader *reader, const char *line, struct fm_crash *crash)
{
	struct fm_symptom *symptom = &crash->symptom;
	const char *text = line;
	int signal;
	if (fm_take_through(&text, "si_signo =") && fm_take_int(&text, &signal))
		fm_crash_set_signal_number(crash, signal);
	text = line;
	if (fm_take_through(&text, "si_code =") && fm_take_int(&text, &reader->code))
		reader->has_code = true;

	text = line;
	uint64_t address;
	bool alone = reader->awaits_address && fm_take_text(&text, "$");
	reader->awaits_address = false;
	if (!fm_take_through(&text, alone ? "(void *)" : "si_addr =") ||
	    !fm_take_hex(&text, &address))
		return;
	if (reader->has_code && symptom->signal) {
		fm_crash_set_signal(crash, symptom->signal, reader->code, address);
	} else if (address) { /* with no code, zero may also be a general-protection fault */
		symptom->address = address;
		symptom->has_address = true;
	} else {
		crash->rip_is_code = true; /* a failed fetch would have given its address */
	}
}

static void read_command(struct fm_gdb_reader *reader, const char *text)
{
	reader->awaits_address = strstr(text, "si_addr");
	fm_gdb_frames_read_command(&reader->frames, text);
	if (fm_take_word(&text, "run") || fm_take_word(&text, "r") || fm_take_word(&text, "quit"))
		*reader = (struct fm_gdb_reader){ 0 };
}

void fm_gdb_read_line(struct fm_gdb_reader *reader, struct fm_report_line line,
		      struct fm_crash_list *list)
{
	const char *command = line.text;
	if (fm_take_text(&command, "(gdb)")) {
		read_command(reader, command);
		return;
	}
	if (read_signal(reader, line, list) || read_register(reader, line, list))
		return;
	/* The instruction may be pasted before the registers, with no word of the signal. */
	if (!reader->active && fm_take_text(&command, "=> 0x"))
		begin(reader, line.number, list);
	if (!reader->active)
		return;
	struct fm_crash *crash = &list->all.items[reader->crash];
	fm_gdb_frames_read_line(&reader->frames, line.text, crash);
	if (strstr(line.text, " of assembler "))
		reader->in_function = strstr(line.text, "code for function");
	if (!read_mapping(line.text, crash))
		read_memory(reader, line.text, crash);
	read_siginfo(reader, line.text, crash);
}
