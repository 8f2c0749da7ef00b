/* llvm-exegesis keeps only the opcode and operands of each statement. So a prefix needs a line
 * of its own, and an address must be spelt with registers that LLVM's verifier allows. */
#include <ctype.h>

#include "snippets/formats/x86_64/body.h"
#include "snippets/x86_64/decode.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define PREFIXES                                                                                 \
	WORDS("lock", "rep", "repe", "repz", "repne", "repnz", "xacquire", "xrelease", "addr32", \
	      "rex64")
/* These only lengthen an instruction. */
#define PADDING WORDS("data16", "cs", "ds", "es", "ss", "{disp8}", "{disp32}", "{vex3}", "{evex}")
#define DATA                                                                                     \
	WORDS(".byte", ".short", ".word", ".value", ".int", ".long", ".quad", ".octa", ".2byte", \
	      ".4byte", ".8byte", ".ascii", ".asciz", ".string", ".fill", ".zero", ".skip",      \
	      ".space", ".nops")

void fm_body_free(struct fm_body *body)
{
	fm_listing_free(&body->listing);
	fm_buffer_free(&body->text);
	fm_buffer_free(&body->encoded);
	free(body->obstacle);
	free(body->respellings.items);
	*body = (struct fm_body){ 0 };
}

static bool is_among(const char *word, size_t length, const char *const words[])
{
	for (; *words; words++)
		if (strlen(*words) == length && strncasecmp(word, *words, length) == 0)
			return true;
	return false;
}

static void end_statement(struct fm_body *body)
{
	fm_buffer_text(&body->text, "\n");
	body->statements++;
}

/* Returns the text that follows them. */
static const char *put_prefixes(struct fm_body *body, const char *text)
{
	for (;;) {
		size_t length = strcspn(text, " ");
		if (is_among(text, length, WORDS("addr32"))) {
			/* The caller writes it, as LLVM does not always show it. */
		} else if (is_among(text, length, PREFIXES)) {
			fm_buffer_append(&body->text, text, length);
			end_statement(body);
		} else if (!is_among(text, length, PADDING)) {
			return text;
		}
		text += length + strspn(text + length, " ");
	}
}

/* Writes %eax as %rax and %r8d as %r8, and leaves out the index %riz with its scale. */
static void put_address(struct fm_buffer *out, const char *text, size_t length)
{
	const char *comma = memchr(text, ',', length);
	if (comma && (strncmp(comma, ",%riz", 5) == 0 || strncmp(comma, ",%eiz", 5) == 0))
		length = (size_t)(comma - text);
	fm_buffer_text(out, "(");
	for (size_t i = 0; i < length; i++) {
		if (i && text[i] == 'd' && isdigit((unsigned char)text[i - 1]))
			continue;
		fm_buffer_append(out, i && text[i] == 'e' && text[i - 1] == '%' ? "r" : &text[i],
				 1);
	}
	fm_buffer_text(out, ")");
}

static void put_operation(struct fm_buffer *out, const char *text)
{
	for (;;) {
		size_t plain = strcspn(text, "(");
		fm_buffer_append(out, text, plain);
		if (!text[plain])
			return;
		text += plain + 1;
		size_t inside = strcspn(text, ")");
		put_address(out, text, inside);
		text += inside + (text[inside] != '\0');
	}
}

/* Left alone, the assembler picks the VEX form of an instruction that has one. */
static bool needs_evex_mark(const ZydisDecodedInstruction *info)
{
	return info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && info->avx.vector_length < 512 &&
	       !info->raw.evex.aaa && !info->raw.evex.b;
}

static void put_instruction(struct fm_body *body, const struct fm_listing_line *line,
			    const ZydisDecodedInstruction *info, bool starts_with_lock)
{
	size_t before = body->statements;
	const char *operation = put_prefixes(body, line->text);
	if (info->attributes & ZYDIS_ATTRIB_HAS_ADDRESSSIZE) {
		fm_buffer_text(&body->text, "addr32");
		end_statement(body);
	}
	/* LLVM's decoder makes an instruction of a leading lock, and of no other prefix. */
	bool rewritten = body->statements - before > starts_with_lock || strstr(operation, "%riz");
	if (rewritten && !body->needs_text)
		body->needs_text = line;

	if (needs_evex_mark(info))
		fm_buffer_text(&body->text, "{evex} ");
	put_operation(&body->text, operation);
	end_statement(body);
}

bool fm_body_write(struct fm_llvm *llvm, const uint8_t *code, size_t size, struct fm_body *body,
		   struct fm_error *error)
{
	const uint8_t lock = 0xf0;
	if (!fm_disassemble(llvm, code, size, &body->listing, error))
		return false;
	for (size_t i = 0; i < body->listing.lines.count; i++) {
		const struct fm_listing_line *line = &body->listing.lines.items[i];
		ZydisDecodedInstruction info;
		if (!fm_decode_brief(code + line->offset, line->size, &info, error))
			return false;
		put_instruction(body, line, &info, code[line->offset] == lock);
	}
	return !body->text.failed || fm_fail_memory(error);
}

const char *fm_body_instruction(const struct fm_body *body, uint32_t offset)
{
	for (size_t i = 0; i < body->listing.lines.count; i++) {
		const struct fm_listing_line *line = &body->listing.lines.items[i];
		if (offset - line->offset < line->size)
			return line->text;
	}
	return "the end of the snippet";
}

struct fm_spelling fm_spelling_of(const char *assembly)
{
	struct fm_spelling spelling = { 0 };
	for (const char *at = assembly; *at; at += *at != '\0') {
		at += strspn(at, " \t");
		size_t length = strcspn(at, " \t\r\n;#/");
		const char *rest = at + length + strspn(at + length, " \t\r");
		spelling.has_data |= is_among(at, length, DATA);
		spelling.has_addr32 |= is_among(at, length, WORDS("addr32"));
		spelling.prefix_lines +=
			strchr("\n;#/", *rest) &&
			(is_among(at, length, PREFIXES) || is_among(at, length, PADDING));
		at = rest + strcspn(rest, "\n;#");
		if (*at == '#')
			at = strchrnul(at, '\n');
	}
	return spelling;
}
