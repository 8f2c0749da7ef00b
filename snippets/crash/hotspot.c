/* The hs_err file that a HotSpot virtual machine writes as it dies. */
#include "snippets/crash/cursor.h"
#include "snippets/crash/readers.h"

static struct fm_crash *begin(struct fm_hotspot_reader *reader, size_t line,
			      struct fm_crash_list *list)
{
	size_t index = list->all.count;
	struct fm_crash *crash = fm_crash_list_add(list, FM_SOURCE_HOTSPOT, line);
	*reader = (struct fm_hotspot_reader){ .active = crash, .crash = index };
	return crash;
}

/* The lines at the top, after their '#'. */
static void read_summary(struct fm_hotspot_reader *reader, const char *text, struct fm_crash *crash)
{
	uint64_t signal;
	if (reader->section == FM_HOTSPOT_FRAME) {
		/* "V  [libjvm.so+0xed2f94]  Unsafe_PutLong+0x124" or "J 12 c2 Main.run()V (9
		 * bytes)" */
		const char *place = text;
		if (!fm_take_through(&text, "]  "))
			text = *place ? fm_skip_blanks(fm_skip_blanks(place) + 1) : place;
		const char *end = strstr(text, " (");
		fm_buffer_append(&crash->symbol, text, end ? (size_t)(end - text) : strlen(text));
		reader->section = FM_HOTSPOT_OTHER;
	} else if (fm_take_text(&text, "Problematic frame:")) {
		reader->section = FM_HOTSPOT_FRAME;
	} else if (fm_take_text(&text, "SIG") && fm_take_through(&text, "(") &&
		   fm_take_hex(&text, &signal) && fm_take_text(&text, ") at pc=")) {
		fm_crash_set_signal_number(crash, (int)(signal & 0xff));
		crash->symptom.has_rip = fm_take_hex(&text, &crash->symptom.rip);
		if (fm_take_through(&text, "tid=") && !fm_take_text(&text, "0x"))
			(void)fm_take_decimal(&text, &crash->thread);
	} else if (fm_take_text(&text, "Internal Error") ||
		   fm_take_text(&text, "Out of Memory Error")) {
		fm_crash_refuse(crash, "The virtual machine stopped on a check of its own, which "
				       "is not a memory-access fault.");
	} else if (fm_take_text(&text, "EXCEPTION_") ||
		   (fm_take_text(&text, "Java VM:") && strchr(text, ')') &&
		    !strstr(text, "linux-amd64"))) {
		fm_crash_refuse(crash, "The virtual machine is not one for 64-bit Linux on x86-64, "
				       "and only that code can be run.");
	}
}

/* "si_signo: 11 (SIGSEGV), si_code: 1 (SEGV_MAPERR), si_addr: 0x30" */
static void read_siginfo(const char *text, struct fm_crash *crash)
{
	int signal, code;
	uint64_t address = 0;
	if (!fm_take_through(&text, "si_signo:") || !fm_take_int(&text, &signal) ||
	    !fm_take_through(&text, "si_code:") || !fm_take_int(&text, &code))
		return;
	if (code <= 0 || (fm_take_through(&text, "si_addr:") && fm_take_hex(&text, &address)))
		fm_crash_set_signal(crash, signal, code, address);
}

/* "XMM[3]=0xHIGH 0xLOW" */
static void read_vector(const char *text, struct fm_crash *crash)
{
	uint64_t number, halves[2];
	if (fm_take_decimal(&text, &number) && number < 16 && fm_take_text(&text, "]=") &&
	    fm_take_hex(&text, &halves[1]) && fm_take_hex(&text, &halves[0]))
		fm_registers_put(&crash->registers, FM_VECTOR0 + (unsigned)number, halves,
				 sizeof halves, FM_RECORDED);
}

/* "RAX=0x0, R8 =0x1, ..." A value counts only at its full width, in case the line was cut. */
static void read_registers(const char *text, struct fm_crash *crash)
{
	if (fm_take_text(&text, "XMM[")) {
		read_vector(text, crash);
		return;
	}
	do {
		enum fm_register id;
		size_t size;
		uint64_t value;
		if (fm_take_text(&text, "EIP=")) {
			fm_crash_refuse_32_bit(crash);
		} else if (fm_take_text(&text, "RIP=") && fm_take_hex(&text, &value) == 16) {
			crash->symptom.rip = value;
			crash->symptom.has_rip = true;
		} else if (fm_take_text(&text, "ERR=") && fm_take_hex(&text, &value) == 16) {
			/* Only a page fault has both an address and this kind of code. */
			if (crash->symptom.has_address)
				fm_crash_set_page_fault_code(crash, value);
		} else if (fm_take_register(&text, &id, &size) && fm_take_text(&text, "=") &&
			   fm_take_hex(&text, &value) == 2 * size) {
			fm_registers_put_integer(&crash->registers, id, value, FM_RECORDED);
		}
	} while (fm_take_through(&text, ","));
}

static void read_dump(const char *text, struct fm_crash *crash)
{
	uint64_t address;
	(void)fm_take_text(&text, "=>");
	if (fm_take_text(&text, "0x") && fm_take_hex(&text, &address) && fm_take_text(&text, ":"))
		fm_take_dump(&text, address, crash);
}

/* A line of /proc/self/maps. */
static bool read_mapping(const char *text, struct fm_crash *crash)
{
	struct fm_crash_region region = { 0 };
	uint64_t ignored;
	if (!fm_take_hex(&text, &region.start) || !fm_take_text(&text, "-") ||
	    !fm_take_hex(&text, &region.end) || !fm_take_protection(&text, &region.protection) ||
	    !fm_take_hex(&text, &region.file_offset) || !fm_take_hex(&text, &ignored) ||
	    !fm_take_text(&text, ":") || !fm_take_hex(&text, &ignored) ||
	    !fm_take_decimal(&text, &ignored))
		return false;
	text = fm_skip_blanks(text);
	region.has_file_offset = *text == '/';
	/* A paste may stop short. The first thread's stack comes last. */
	crash->regions_are_complete |= strcmp(text, "[stack]") == 0;
	fm_crash_add_region(crash, region, text);
	return true;
}

static bool take_heading(const char *text, enum fm_hotspot_section *section)
{
	static const struct {
		const char *words;
		enum fm_hotspot_section section;
	} headings[] = {
		{ "Registers:", FM_HOTSPOT_REGISTERS },
		{ "Register to memory mapping:", FM_HOTSPOT_OTHER },
		{ "Top of Stack:", FM_HOTSPOT_DUMP },
		{ "Instructions:", FM_HOTSPOT_DUMP },
		{ "Stack slot to memory mapping:", FM_HOTSPOT_OTHER },
		{ "Dynamic libraries:", FM_HOTSPOT_MAPPINGS },
		{ "---------------", FM_HOTSPOT_OTHER },
	};
	for (size_t i = 0; i < FM_LENGTH(headings); i++) {
		if (fm_take_text(&text, headings[i].words)) {
			*section = headings[i].section;
			return true;
		}
	}
	return false;
}

void fm_hotspot_read_line(struct fm_hotspot_reader *reader, struct fm_report_line line,
			  struct fm_crash_list *list)
{
	const char *text = line.text;
	bool is_siginfo = fm_take_text(&text, "siginfo: ");
	if (strstr(text, "A fatal error has been detected by the Java") ||
	    (is_siginfo && !reader->active))
		begin(reader, line.number, list);
	if (!reader->active || take_heading(text, &reader->section))
		return;

	struct fm_crash *crash = &list->all.items[reader->crash];
	if (is_siginfo)
		read_siginfo(text, crash);
	else if (fm_take_text(&text, "#"))
		read_summary(reader, fm_skip_blanks(text), crash);
	else if (reader->section == FM_HOTSPOT_REGISTERS)
		read_registers(text, crash);
	else if (reader->section == FM_HOTSPOT_DUMP)
		read_dump(text, crash);
	else if (reader->section == FM_HOTSPOT_MAPPINGS && *text && !read_mapping(text, crash))
		reader->section = FM_HOTSPOT_OTHER;
}
