#include "snippets/input/headings.h"

static bool is_filler(char character)
{
	return fm_is_blank(character) || fm_is_among(character, "_-.()");
}

/* "Machine Code" and "machine_code" are one name. */
static bool is_name(struct fm_span cell, const char *name)
{
	for (;; name++, cell.at++) {
		fm_span_take_while(&cell, is_filler);
		while (is_filler(*name))
			name++;
		if (!*name || fm_span_empty(cell) || strncasecmp(cell.at, name, 1) != 0)
			return !*name && fm_span_empty(cell);
	}
}

static bool is_any_name(struct fm_span cell, const char *const names[])
{
	while (*names && !is_name(cell, *names))
		names++;
	return *names != NULL;
}

enum fm_naming fm_naming_of(struct fm_span cell, const char *wanted_name, bool is_alone)
{
	enum { LONGEST_NAME = 24 };
	if (wanted_name && strcmp(cell.at, wanted_name) == 0)
		return FM_NAMES_HEX;
	if (wanted_name)
		return is_name(cell, wanted_name) ? FM_NAMES_HEX_PERHAPS : FM_NAMES_NOTHING;
	if (is_name(cell, "hex"))
		return FM_NAMES_HEX;
	if (is_any_name(cell, FM_WORDS("asm", "assembly")))
		return FM_NAMES_ASSEMBLY;
	if (is_any_name(cell, FM_WORDS("hexcode", "hexbytes", "hexstring", "codehex", "blockhex",
				       "byteshex", "hexadecimal", "machinecode")) ||
	    (!is_alone && fm_span_size(cell) <= LONGEST_NAME && strcasestr(cell.at, "hex")))
		return FM_NAMES_HEX_PERHAPS;
	return is_any_name(cell,
			   FM_WORDS("code", "bytes", "encoding", "opcode", "opcodes", "block",
				    "blocks", "basicblock", "snippet", "snippets", "instruction",
				    "instructions", "insn", "insns", "disassembly"))
		       ? FM_NAMES_PERHAPS
		       : FM_NAMES_NOTHING;
}

bool fm_names_quantity(struct fm_span cell)
{
	return is_any_name(cell, FM_WORDS("count", "size", "length", "freq", "frequency", "weight",
					  "cycles", "latency", "throughput", "index", "id",
					  "address", "offset", "bytes", "block", "blocks",
					  "instructions", "insns", "snippets"));
}
