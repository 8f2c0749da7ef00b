#include "snippets/elf/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70 };

struct frames {
	Elf_Data data;
	uint64_t address;
};

static const unsigned char identity[EI_NIDENT] = {
	[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB
};

/* 0 for the formats of varying size, which no compiler uses for addresses. */
static size_t encoded_size(uint8_t encoding)
{
	switch (encoding & FORMAT_MASK & ~DW_EH_PE_signed) {
	case DW_EH_PE_udata2:
		return 2;
	case DW_EH_PE_udata4:
		return 4;
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
		return 8;
	default:
		return 0;
	}
}

static uint64_t decode_number(const uint8_t *bytes, uint8_t encoding)
{
	size_t size = encoded_size(encoding);
	uint64_t value = encoding & DW_EH_PE_signed && bytes[size - 1] & 0x80 ? UINT64_MAX : 0;
	memcpy(&value, bytes, size);
	return value;
}

/* How the entries under a common entry encode their addresses; DW_EH_PE_omit to skip them. */
static uint8_t address_encoding(struct frames *frames, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	if (offset >= frames->data.d_size ||
	    dwarf_next_cfi(identity, &frames->data, true, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry))
		return DW_EH_PE_omit;
	const Dwarf_CIE *common = &entry.cie;
	if (strchr(common->augmentation, 'S')) /* a signal trampoline's starts a byte early */
		return DW_EH_PE_omit;
	if (common->augmentation[0] != 'z')
		return DW_EH_PE_absptr;
	const uint8_t *end = (const uint8_t *)frames->data.d_buf + next;
	const uint8_t *at = common->augmentation_data;
	for (const char *letter = common->augmentation + 1; *letter && at && at < end; letter++) {
		if (*letter == 'R')
			return *at;
		if (*letter == 'P')
			at += 1 + encoded_size(*at);
		else if (*letter == 'L')
			at++;
	}
	return DW_EH_PE_absptr;
}

static bool read_entries(struct frames *frames, struct fm_extents *extents)
{
	Dwarf_Off common = DW_CIE_ID_64;
	uint8_t encoding = DW_EH_PE_omit;
	Dwarf_CFI_Entry entry;
	for (Dwarf_Off offset = 0, next;
	     dwarf_next_cfi(identity, &frames->data, true, offset, &next, &entry) == 0 &&
	     next > offset;
	     offset = next) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		const Dwarf_FDE *function = &entry.fde;
		if (function->CIE_pointer != common) {
			common = function->CIE_pointer;
			encoding = address_encoding(frames, common);
		}
		size_t size = encoded_size(encoding);
		unsigned base = encoding & BASE_MASK;
		if (!size || function->end - function->start < (ptrdiff_t)(2 * size) ||
		    (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel))
			continue;
		uint64_t start = decode_number(function->start, encoding);
		if (base == DW_EH_PE_pcrel)
			start += frames->address +
				 (uint64_t)(function->start - (const uint8_t *)frames->data.d_buf);
		struct fm_extent extent = { start, start + decode_number(function->start + size,
									 encoding) };
		if (extent.start < extent.end && !fm_array_push(&extents->all, extent))
			return false;
	}
	return true;
}

/* With no section table, the segment of .eh_frame_hdr points to it. 0 if there is none. */
static uint64_t address_from_header(const struct fm_object *object)
{
	enum { ENCODING_AT = 1, POINTER_AT = 4, USUAL = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(object->elf, i, &segment); i++) {
		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;
		const struct fm_section *section = fm_section_at(object, segment.p_vaddr);
		FM_AUTO_BUFFER struct fm_buffer header = { 0 };
		struct fm_error ignored;
		if (!section ||
		    !fm_object_read(object, section, segment.p_vaddr - section->address,
				    POINTER_AT + sizeof(int32_t), &header, &ignored) ||
		    header.data[ENCODING_AT] != USUAL)
			return 0;
		return segment.p_vaddr + POINTER_AT +
		       decode_number((const uint8_t *)header.data + POINTER_AT, USUAL);
	}
	return 0;
}

static uint64_t find_frames(const struct fm_object *object)
{
	for (size_t i = 0; i < object->sections.count; i++)
		if (strcmp(object->sections.items[i].name, ".eh_frame") == 0)
			return object->sections.items[i].address;
	return address_from_header(object);
}

bool fm_read_unwind_extents(const struct fm_object *object, struct fm_extents *extents,
			    struct fm_error *error)
{
	/* Zeros end any string or number that a damaged last entry leaves open. */
	static const char slack[64];
	struct frames frames = { .address = object->is_relocatable ? 0 : find_frames(object) };
	const struct fm_section *section =
		frames.address ? fm_section_at(object, frames.address) : NULL;
	if (!section)
		return true;
	FM_AUTO_BUFFER struct fm_buffer bytes = { 0 };
	uint64_t offset = frames.address - section->address;
	if (!fm_object_read(object, section, offset, section->size - offset, &bytes, error))
		return false;
	frames.data.d_size = bytes.size;
	fm_buffer_append(&bytes, slack, sizeof slack);
	frames.data.d_buf = bytes.data;
	return (!bytes.failed && read_entries(&frames, extents)) || fm_fail_memory(error);
}
