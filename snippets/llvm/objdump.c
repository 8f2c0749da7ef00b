#include "snippets/llvm/objdump.h"

#include "snippets/base/number.h"
#include "snippets/llvm/syntax.h"

enum { LONGEST_INSTRUCTION = 15 };

/* "  401126:  48 89 e5   mov %rsp,%rbp", or from gdb "=> 0x401126 <main+4>:  mov %rsp,%rbp". */
struct row {
	struct fm_span address;
	struct fm_span bytes;
	struct fm_span instruction;
	bool is_gdb;
};

static bool is_hex(char character)
{
	return fm_hex_digit(character) >= 0;
}

static bool is_zero(char character)
{
	return character == '0';
}

static bool take_byte(struct fm_span *rest, struct fm_span *digits)
{
	struct fm_span ahead = *rest;
	fm_span_skip_blanks(&ahead);
	*digits = fm_span_take_while(&ahead, is_hex);
	if (fm_span_size(*digits) != 2 || !(fm_span_empty(ahead) || fm_is_blank(*ahead.at)))
		return false;
	*rest = ahead;
	return true;
}

static bool parse_row(struct fm_span line, struct row *row)
{
	line = fm_span_trim(line);
	if (fm_span_take(&line, "=>"))
		fm_span_skip_blanks(&line);
	row->is_gdb = fm_span_take(&line, "0x");
	row->address = fm_span_take_while(&line, is_hex);
	const char *symbol_end = fm_span_find(line, ">:");
	if (row->is_gdb && symbol_end && fm_span_starts(line, " <"))
		line.at = symbol_end + 1;
	if (fm_span_empty(row->address) || !fm_span_take(&line, ":") ||
	    !fm_is_blank(fm_span_first(line)))
		return false;

	row->bytes.at = line.at;
	for (struct fm_span digits; take_byte(&line, &digits);)
		continue;
	row->bytes.end = line.at;
	row->instruction = fm_span_trim(fm_span_take_until(&line, '#'));
	return true;
}

/* "0000000000401126 <main>:", or gdb's "Dump of assembler code for function main:". */
static bool parse_function(struct fm_span line, struct fm_span *name)
{
	*name = fm_span_trim(line);
	if (fm_span_last(*name) != ':')
		return false;
	name->end--;
	if (fm_span_take(name, "Dump of assembler code for function "))
		return true;
	if (fm_span_empty(fm_span_take_while(name, is_hex)) || !fm_span_take(name, " <") ||
	    fm_span_last(*name) != '>')
		return false;
	name->end--;
	return true;
}

static bool is_heading(struct fm_span line)
{
	struct fm_span name;
	line = fm_span_trim(line);
	return parse_function(line, &name) || fm_span_starts(line, "Disassembly of section ") ||
	       fm_span_starts(line, "Dump of assembler code ") ||
	       (fm_span_find(line, "file format elf64-x86-64") && *line.at != '#' &&
		*line.at != '.');
}

bool fm_is_objdump_line(struct fm_span line)
{
	struct row row;
	if (!parse_row(line, &row))
		return is_heading(line);
	return row.is_gdb || !fm_span_empty(row.bytes) ||
	       (fm_is_digit(*row.address.at) && fm_span_last(row.instruction) == '>');
}

/* Without bytes, an address such as "1a:" still tells a listing from numbered labels. */
static bool has_hex_address(struct fm_span line)
{
	struct row row;
	if (!parse_row(line, &row) || !fm_is_digit(*row.address.at))
		return false;
	fm_span_take_while(&row.address, fm_is_digit);
	return !fm_span_empty(row.address);
}

static void append_label(struct fm_buffer *assembly, size_t section, struct fm_span address)
{
	fm_span_take(&address, "0x");
	fm_span_take_while(&address, is_zero);
	fm_buffer_printf(assembly, ".Lat%zu_%.*s", section, FM_SPAN_QUOTED(address));
}

/* "jne 401130 <main+0xa>" names its target by address, which becomes a label. */
static void append_instruction(struct fm_buffer *assembly, size_t section, struct row *row)
{
	struct fm_span text = row->instruction;
	const char *symbol = fm_span_last(text) == '>' ? fm_span_find(text, " <") : NULL;
	struct fm_span target = { symbol, symbol };
	while (symbol && target.at > text.at && !fm_is_blank(target.at[-1]))
		target.at--;
	append_label(assembly, section, row->address);
	fm_buffer_text(assembly, ": ");
	fm_buffer_append(assembly, text.at, (size_t)((symbol ? target.at : text.end) - text.at));
	if (symbol)
		append_label(assembly, section, target);
}

/* "2: R_X86_64_PC32 counter-0x4" comes from objdump -r, after the row whose bytes it patches. The
 * listing shows no data, so every symbol is left undefined. */
static void append_relocation(struct fm_buffer *assembly, const struct row *row, uint64_t end)
{
	struct fm_span rest = row->instruction;
	struct fm_span type = fm_span_take_while(&rest, fm_is_symbol_character);
	fm_span_skip_blanks(&rest);
	const char *addend = fm_span_find(rest, "+0x");
	addend = addend ? addend : fm_span_find(rest, "-0x");
	struct fm_span name = { rest.at, addend ? addend : rest.end };
	uint64_t back = end - strtoull(row->address.at, NULL, 16);
	if (!back || back > LONGEST_INSTRUCTION || fm_span_find(name, "\"") ||
	    fm_span_find(name, "\\"))
		return;
	/* LLVM 14 drops a symbol that only a .reloc names. */
	int size = (int)fm_span_size(name);
	fm_buffer_printf(assembly, ".globl \"listed %.*s\"; .reloc .-%u, %.*s, \"listed %.*s\"%.*s",
			 size, name.at, (unsigned)back, FM_SPAN_QUOTED(type), size, name.at,
			 (int)(rest.end - name.end), name.end);
}

/* The end is the address after the last bytes that the listing showed. */
static void append_row(struct fm_buffer *assembly, size_t section, struct row *row, uint64_t *end)
{
	if (!fm_span_empty(row->bytes))
		*end = strtoull(row->address.at, NULL, 16);
	else if (fm_span_starts(row->instruction, "R_X86_64_"))
		append_relocation(assembly, row, *end);
	else
		append_instruction(assembly, section, row);
	const char *separator = ".byte ";
	for (struct fm_span digits; take_byte(&row->bytes, &digits); separator = ",", ++*end)
		fm_buffer_printf(assembly, "%s0x%.2s", separator, digits.at);
}

/* Static functions may share a name; only the first then gets it. */
static void append_function(struct fm_buffer *assembly, struct fm_span name)
{
	int size = (int)fm_span_size(name);
	if (size && !fm_span_find(name, "\"") && !fm_span_find(name, "\\") && *name.at != '.')
		fm_buffer_printf(assembly,
				 ".ifndef \"%.*s\"; .type \"%.*s\",@function; \"%.*s\":; .endif",
				 size, name.at, size, name.at, size, name.at);
}

bool fm_objdump_to_assembly(struct fm_span text, struct fm_buffer *assembly)
{
	bool is_listing = false;
	for (struct fm_span rest = text; !is_listing && !fm_span_empty(rest);) {
		struct fm_span line = fm_span_take_until(&rest, '\n');
		is_listing = fm_is_objdump_line(line) || has_hex_address(line);
	}

	/* Under a heading, other lines are objdump's remarks or source code. Elsewhere they are
	 * the user's, and the assembler judges them. */
	bool under_heading = false;
	uint64_t end = 0;
	for (size_t section = 0; is_listing && !fm_span_empty(text);) {
		struct fm_span line = fm_span_take_until(&text, '\n');
		struct fm_span name;
		struct row row;
		if (parse_row(line, &row)) {
			append_row(assembly, section, &row, &end);
		} else if (parse_function(line, &name)) {
			under_heading = true;
			append_function(assembly, name);
		} else if (is_heading(line)) {
			under_heading = true;
			section++;
		} else if (fm_span_find(line, "LLVM-MCA-") ||
			   (!under_heading && !fm_span_starts(fm_span_trim(line), "$ ") &&
			    !fm_span_is_any(fm_span_trim(line),
					    FM_WORDS("...", "End of assembler dump.")))) {
			fm_buffer_append(assembly, line.at, fm_span_size(line));
		}
		fm_buffer_text(assembly, "\n");
	}
	return is_listing;
}
