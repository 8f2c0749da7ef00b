#include "snippets/elf/link.h"

#include <inttypes.h>

#include "snippets/elf/relocation.h"
#include "snippets/x86_64/decode.h"

enum {
	GAP = 64 * 1024,         /* after each section, and each symbol that is in none */
	GOT_SIZE = 256 * 1024,   /* a slot for every relocation that a snippet can hold */
	WIDEST_ACCESS = 64,      /* what one instruction can read from an address */
	MOST_OF_ONE = 64 * 1024, /* bytes attached for one reference */
	MOST_OF_ALL = 256 * 1024,
	MOST_SYMBOLS_BACK = 64,
};

/* Copies of a snippet follow one another, and their RIP-relative operands drift with them, so the
 * data is far above the code. The second layout is for absolute 32-bit addresses. */
static const struct layout {
	uint64_t code;
	uint64_t got;
} layouts[] = { { 0x2b0000000000, 0x2b0040000000 }, { 0x30000000, 0x60000000 } };

/* A section or a symbol outside all sections, and the address that it was given. */
struct place {
	const void *owner;
	uint64_t address;
};

struct piece {
	const struct fm_section *section;
	uint64_t start;
	uint64_t end;
	uint64_t address; /* of the start */
};

struct linker {
	const struct fm_object *object;
	const struct layout *layout;
	struct piece code;
	FM_ARRAY(struct place) places;
	FM_ARRAY(struct piece) pieces; /* the data in reach, nearest first */
	FM_ARRAY(uint64_t) got;
	uint64_t next_address;
	uint64_t thread_offset;
	uint64_t attached;
	bool out_of_range;
	bool failed;
};

void fm_linkage_free(struct fm_linkage *linkage)
{
	for (size_t i = 0; i < linkage->data.count; i++)
		fm_buffer_free(&linkage->data.items[i].bytes);
	fm_array_free(&linkage->data);
	linkage->code_address = 0;
}

/* Thread-local storage gets an offset below the thread pointer, whatever that turns out to be. */
static uint64_t place(struct linker *linker, const void *owner, uint64_t size, bool is_thread_local)
{
	for (size_t i = 0; i < linker->places.count; i++)
		if (linker->places.items[i].owner == owner)
			return linker->places.items[i].address;
	struct place new = { owner, linker->next_address };
	if (is_thread_local)
		new.address = linker->thread_offset -= (size / WIDEST_ACCESS + 1) * WIDEST_ACCESS;
	else
		linker->next_address += fm_page_ceiling(size) + GAP;
	linker->failed |= !fm_array_push(&linker->places, new);
	return new.address;
}

static uint64_t got_slot(struct linker *linker, uint64_t value)
{
	size_t slot = 0;
	while (slot < linker->got.count && linker->got.items[slot] != value)
		slot++;
	if (slot == linker->got.count)
		linker->failed |= !fm_array_push(&linker->got, value);
	return linker->layout->got + slot * sizeof value;
}

/* The symbol with a size that holds the offset, or NULL. */
static const struct fm_symbol *variable_at(const struct fm_section *section, uint64_t offset)
{
	size_t after = fm_symbols_before(section, offset + 1);
	for (size_t i = after; i > 0 && after - i < MOST_SYMBOLS_BACK; i--) {
		const struct fm_symbol *symbol = section->symbols.items[i - 1];
		if (offset - symbol->offset < symbol->size)
			return symbol;
	}
	return NULL;
}

/* What a pointer to the offset may reach: its variable, or with only a label to go by, everything
 * as far as the next variable. Empty for a function. */
static struct piece reach(const struct fm_section *section, uint64_t offset)
{
	struct piece piece = { .section = section, .start = offset, .end = offset };
	const struct fm_symbol *variable = variable_at(section, offset);
	if (offset >= section->size || (variable && fm_symbol_is_function(variable)))
		return piece;
	if (variable) {
		piece.start = offset - FM_MIN(offset - variable->offset, MOST_OF_ONE / 2);
		piece.end = variable->offset + FM_MIN(variable->size, section->size);
	} else if (section->flags & SHF_MERGE) {
		piece.end =
			offset + (section->flags & SHF_STRINGS ? 4 * WIDEST_ACCESS : WIDEST_ACCESS);
	} else {
		size_t next = fm_symbols_before(section, offset + 1);
		while (next < section->symbols.count && !section->symbols.items[next]->size)
			next++;
		piece.end = next < section->symbols.count ? section->symbols.items[next]->offset
							  : section->size;
	}
	piece.end = FM_MIN(piece.end, FM_MIN(section->size, piece.start + MOST_OF_ONE));
	return piece;
}

static void attach(struct linker *linker, const struct fm_section *section, uint64_t address,
		   uint64_t offset)
{
	/* The zeros of .bss are what the program has yet to fill in, so the search may choose. */
	if (linker->attached == MOST_OF_ALL || section->type == SHT_NOBITS)
		return;
	struct piece piece = reach(section, offset);
	for (size_t i = 0; i < linker->pieces.count; i++) {
		const struct piece *known = &linker->pieces.items[i];
		if (known->section == section && known->start <= piece.start &&
		    piece.start < known->end)
			piece.start = known->end;
	}
	if (piece.start >= piece.end)
		return;
	piece.end = FM_MIN(piece.end, piece.start + (MOST_OF_ALL - linker->attached));
	piece.address = address + piece.start;
	linker->attached += piece.end - piece.start;
	linker->failed |= !fm_array_push(&linker->pieces, piece);
}

/* The displacement is how far from the symbol the reference points. */
static uint64_t resolve(struct linker *linker, const struct fm_symbol *symbol,
			const struct fm_relocation_kind *kind, uint64_t displacement,
			bool from_code)
{
	if (symbol->is_absolute || symbol == linker->object->symbols.items)
		return symbol->offset;
	if (!symbol->section)
		return place(linker, symbol, symbol->size, kind->is_thread_local);

	const struct fm_section *section = &linker->object->sections.items[symbol->section];
	uint64_t target = symbol->offset + displacement;
	if (section == linker->code.section && target >= linker->code.start &&
	    target < linker->code.end)
		return linker->code.address - linker->code.start + symbol->offset;

	uint64_t address = place(linker, section, section->size, kind->is_thread_local);
	if (!kind->is_thread_local && !kind->is_branch &&
	    (from_code || !fm_section_has_code(section))) {
		if (symbol->size)
			attach(linker, section, address, symbol->offset);
		if (!symbol->size || displacement < symbol->size)
			attach(linker, section, address,
			       target < section->size ? target : symbol->offset);
	}
	return address + symbol->offset;
}

/* The bias is the distance from the field to the end of its instruction, and 0 in data. */
static uint64_t compute(struct linker *linker, const GElf_Rela *relocation,
			const struct fm_relocation_kind *kind, uint64_t field, uint64_t bias)
{
	const struct fm_symbol *symbol =
		&linker->object->symbols.items[GELF_R_SYM(relocation->r_info)];
	uint64_t addend = (uint64_t)relocation->r_addend;
	uint64_t bases[] = {
		[FM_BASE_ZERO] = 0, [FM_BASE_FIELD] = field, [FM_BASE_GOT] = linker->layout->got
	};
	uint64_t rest = addend - bases[kind->base];
	switch (kind->term) {
	case FM_TERM_SYMBOL:
		return rest + resolve(linker, symbol, kind,
				      addend + (kind->base == FM_BASE_FIELD ? bias : 0), bias > 0);
	case FM_TERM_GOT_SLOT:
		return rest + got_slot(linker, resolve(linker, symbol, kind, 0, bias > 0));
	case FM_TERM_GOT:
		return rest + linker->layout->got;
	case FM_TERM_SIZE:
		break;
	}
	return rest + symbol->size;
}

static bool fits(uint64_t value, const struct fm_relocation_kind *kind)
{
	if (kind->size == sizeof value)
		return true;
	uint64_t range = UINT64_C(1) << (8 * kind->size);
	return (kind->is_unsigned ? value : value + range / 2) < range;
}

/* Moves from the end of one instruction to the end of the one that holds the offset. */
static uint64_t instruction_end(const struct fm_buffer *code, uint64_t end, uint64_t offset)
{
	while (end <= offset) {
		ZydisDecodedInstruction info;
		struct fm_error ignored;
		if (!fm_decode_brief((const uint8_t *)code->data + end, code->size - end, &info,
				     &ignored))
			return offset + 1;
		end += info.length;
	}
	return end;
}

static bool load_piece(struct linker *linker, struct piece piece, bool is_code,
		       struct fm_buffer *bytes, struct fm_error *error)
{
	const struct fm_section *section = piece.section;
	if (!fm_object_read(linker->object, section, piece.start, piece.end - piece.start, bytes,
			    error))
		return false;
	uint64_t end = 0;
	size_t last = fm_relocations_before(section, piece.end);
	for (size_t i = fm_relocations_before(section, piece.start); i < last; i++) {
		const GElf_Rela *relocation = &section->relocations.items[i];
		const struct fm_relocation_kind *kind =
			fm_relocation_kind(GELF_R_TYPE(relocation->r_info));
		if (!kind)
			return fm_fail(error,
				       "relocation type %" PRIu64 " at %.64s+0x%" PRIx64
				       " is not known",
				       GELF_R_TYPE(relocation->r_info), section->name,
				       relocation->r_offset);
		if (!kind->size)
			continue;
		uint64_t offset = relocation->r_offset - piece.start;
		end = is_code ? instruction_end(bytes, end, offset) : offset;
		uint64_t value =
			compute(linker, relocation, kind, piece.address + offset, end - offset);
		linker->out_of_range = !fits(value, kind);
		if (linker->out_of_range)
			return fm_fail(error,
				       "the address at %.64s+0x%" PRIx64
				       " does not fit in its %d bits",
				       section->name, relocation->r_offset, 8 * kind->size);
		memcpy(bytes->data + offset, &value, FM_MIN(kind->size, bytes->size - offset));
	}
	return true;
}

/* NULL when memory runs out. */
static struct fm_buffer *add_data(struct fm_linkage *linkage, uint64_t address)
{
	if (!fm_array_push(&linkage->data, (struct fm_data){ .address = address }))
		return NULL;
	return &linkage->data.items[linkage->data.count - 1].bytes;
}

static int compare_data(const void *left, const void *right)
{
	const struct fm_data *a = left;
	const struct fm_data *b = right;
	return (a->address > b->address) - (a->address < b->address);
}

/* Leaves the data in order of address, with none touching or overlapping. */
static bool join_data(struct fm_linkage *linkage)
{
	if (!linkage->data.count)
		return true;
	qsort(linkage->data.items, linkage->data.count, sizeof(struct fm_data), compare_data);
	struct fm_data *last = linkage->data.items;
	bool failed = last->bytes.failed;
	for (size_t i = 1; i < linkage->data.count; i++) {
		struct fm_data next = linkage->data.items[i];
		if (next.address - last->address > last->bytes.size) {
			*++last = next;
			continue;
		}
		size_t shared = last->bytes.size - (next.address - last->address);
		if (shared < next.bytes.size)
			fm_buffer_append(&last->bytes, next.bytes.data + shared,
					 next.bytes.size - shared);
		failed |= last->bytes.failed;
		fm_buffer_free(&next.bytes);
	}
	linkage->data.count = (size_t)(last - linkage->data.items) + 1;
	return !failed;
}

static bool link_all(struct linker *linker, struct fm_snippet *snippet, struct fm_error *error)
{
	struct fm_linkage *linkage = &snippet->linkage;
	if (!load_piece(linker, linker->code, true, &snippet->code, error))
		return false;
	/* Pointers in the data add pieces as this goes. */
	for (size_t i = 0; i < linker->pieces.count; i++) {
		struct fm_buffer *bytes = add_data(linkage, linker->pieces.items[i].address);
		if (!bytes)
			return fm_fail_memory(error);
		if (!load_piece(linker, linker->pieces.items[i], false, bytes, error))
			return false;
	}
	if (linker->got.count) {
		struct fm_buffer *bytes = add_data(linkage, linker->layout->got);
		if (!bytes)
			return fm_fail_memory(error);
		fm_buffer_append(bytes, linker->got.items, linker->got.count * sizeof(uint64_t));
	}
	if (fm_relocations_before(linker->code.section, linker->code.start) <
	    fm_relocations_before(linker->code.section, linker->code.end))
		linkage->code_address = linker->code.address;
	return (!linker->failed && join_data(linkage)) || fm_fail_memory(error);
}

bool fm_link(const struct fm_object *object, const struct fm_section *section, uint64_t start,
	     uint64_t end, struct fm_snippet *snippet, struct fm_error *error)
{
	if (end - start > FM_MAX_CODE_SIZE)
		return fm_fail(error, "%" PRIu64 " bytes of code are past the limit of 64 KiB",
			       end - start);
	for (size_t i = 0; i < FM_LENGTH(layouts); i++) {
		struct linker linker = { .object = object,
					 .layout = &layouts[i],
					 .code = { section, start, end, layouts[i].code },
					 .next_address = layouts[i].got + GOT_SIZE };
		bool linked = link_all(&linker, snippet, error);
		free(linker.places.items);
		free(linker.pieces.items);
		free(linker.got.items);
		if (linked)
			return true;
		fm_buffer_truncate(&snippet->code, 0);
		fm_linkage_free(&snippet->linkage);
		if (!linker.out_of_range)
			break;
	}
	return false;
}
