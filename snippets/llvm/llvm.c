#include "snippets/llvm/llvm.h"

#include "snippets/llvm/process.h"
#include "snippets/llvm/syntax.h"
#include "snippets/x86_64/decode.h"

struct fm_llvm *fm_llvm_create(void)
{
	struct fm_llvm *llvm = malloc(sizeof *llvm);
	if (llvm)
		*llvm = (struct fm_llvm){ .assembler.name = "faultmap-assembler",
					  .disassembler.name = "faultmap-disassembler" };
	return llvm;
}

void fm_llvm_destroy(struct fm_llvm *llvm)
{
	if (!llvm)
		return;
	fm_helper_stop(&llvm->assembler);
	fm_helper_stop(&llvm->disassembler);
	free(llvm);
}

void fm_listing_free(struct fm_listing *listing)
{
	for (size_t i = 0; i < listing->lines.count; i++)
		free(listing->lines.items[i].text);
	fm_array_free(&listing->lines);
}

/* A byte that starts no instruction gets a line of its own, and LLVM is not asked about it. */
static bool divide(const uint8_t *code, size_t size, struct fm_listing *listing,
		   struct fm_buffer *request)
{
	for (size_t offset = 0; offset < size;) {
		ZydisDecodedInstruction info;
		struct fm_error ignored;
		uint8_t length = fm_decode_brief(code + offset, size - offset, &info, &ignored)
					 ? info.length
					 : 0;
		struct fm_listing_line line = { .offset = (uint32_t)offset,
						.size = FM_MAX(length, 1) };
		if (!fm_array_push(&listing->lines, line))
			return false;
		fm_buffer_append(request, &length, 1);
		fm_buffer_append(request, code + offset, length);
		offset += line.size;
	}
	return true;
}

static bool add_texts(const uint8_t *code, const struct fm_buffer *texts,
		      struct fm_listing *listing)
{
	size_t at = 0;
	for (size_t i = 0; i < listing->lines.count; i++) {
		struct fm_listing_line *line = &listing->lines.items[i];
		const char *text = at < texts->size ? texts->data + at : "";
		at += strlen(text) + 1;
		line->unknown = !*text;
		line->text = *text ? strdup(text)
				   : fm_spell_instruction(code + line->offset, line->size);
		if (!line->text)
			return false;
	}
	return true;
}

static bool list(struct fm_llvm *llvm, const uint8_t *code, size_t size, struct fm_listing *listing,
		 struct fm_error *error)
{
	FM_AUTO_BUFFER struct fm_buffer request = { 0 };
	FM_AUTO_BUFFER struct fm_buffer texts = { 0 };
	enum fm_reply reply;
	if (!divide(code, size, listing, &request))
		return fm_fail_memory(error);
	if (!fm_helper_ask(&llvm->disassembler, &request, &reply, &texts, error))
		return false;
	if (reply != FM_REPLY_DONE) /* bytes that bring LLVM down are bytes that it cannot decode */
		fm_buffer_truncate(&texts, 0);
	return add_texts(code, &texts, listing) || fm_fail_memory(error);
}

bool fm_disassemble(struct fm_llvm *llvm, const uint8_t *code, size_t size,
		    struct fm_listing *listing, struct fm_error *error)
{
	*listing = (struct fm_listing){ 0 };
	if (!size || list(llvm, code, size, listing, error))
		return true;
	fm_listing_free(listing);
	return false;
}
