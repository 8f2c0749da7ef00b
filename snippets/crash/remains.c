#include "snippets/crash/remains.h"

#include <inttypes.h>

const char *const fm_page_source_names[] = { "none", "file", "core", "report" };

static void take_bytes(struct fm_crash_page *page, size_t offset, size_t size,
		       enum fm_page_source source, enum fm_provenance provenance)
{
	if (!size)
		return;
	for (size_t i = offset; i < offset + size; i++) {
		page->known_count += !page->known[i];
		page->known[i] = true;
	}
	page->provenance = page->source ? FM_MAX(page->provenance, provenance) : provenance;
	page->source = source;
}

static void read_page(struct fm_crash *crash, int descriptor, uint64_t offset,
		      enum fm_page_source source, struct fm_crash_page *page)
{
	ssize_t size = fm_read_at(descriptor, page->bytes, FM_PAGE_SIZE, offset);
	struct fm_error error;
	if (size >= 0) {
		take_bytes(page, 0, (size_t)size, source, FM_RECORDED);
		return;
	}
	fm_error_set(&error, errno, "The page at %#" PRIx64 " cannot be read from the %s",
		     page->address, fm_page_source_names[source]);
	fm_tell(&crash->notes, "%s.", error.message);
}

/* A core leaves out the pages that are the same as their file. Other writable ones may not be. */
static void read_from_file(struct fm_modules *modules, bool is_unchanged,
			   struct fm_crash_page *page)
{
	const struct fm_module *module = fm_module_at(modules, page->address);
	if (!module || !module->binary)
		return;
	uint64_t linked = page->address - module->bias;
	const GElf_Phdr *segment = fm_binary_segment(module->binary, linked);
	if (!segment)
		return;
	if (page->protection == FM_PROTECTION_UNKNOWN) {
		page->protection = fm_binary_protection(module->binary, segment, linked);
		page->protection_provenance = FM_INFERRED;
	}
	if (page->known_count || linked >= segment->p_vaddr + segment->p_filesz ||
	    ((segment->p_flags & PF_W) && !is_unchanged))
		return;
	read_page(modules->crash, module->binary->descriptor,
		  segment->p_offset + (linked - segment->p_vaddr), FM_FROM_FILE, page);
	if (*module->doubt.message)
		page->provenance = FM_INFERRED;
}

/* A record holds the contents with which its snippet started, which it may since have changed. */
static void read_from_state(const struct fm_state *state, struct fm_crash_page *page)
{
	const struct fm_mapping *mapping = fm_state_mapping_at(state, page->address);
	if (!mapping)
		return;
	fm_memory_expand(&state->memories.items[mapping->memory], page->address - mapping->address,
			 page->bytes, FM_PAGE_SIZE);
	take_bytes(page, 0, FM_PAGE_SIZE, FM_FROM_REPORT, FM_INFERRED);
}

static void overlay_chunks(const struct fm_crash *crash, struct fm_crash_page *page)
{
	bool has_file = page->source == FM_FROM_FILE;
	for (size_t i = 0; i < crash->chunks.count; i++) {
		const struct fm_chunk *chunk = &crash->chunks.items[i];
		uint64_t first = FM_MAX(chunk->address, page->address);
		uint64_t last = FM_MIN(chunk->address + chunk->bytes.size - 1,
				       page->address + FM_PAGE_SIZE - 1);
		if (first > last || !chunk->bytes.size)
			continue;
		memcpy(page->bytes + (first - page->address),
		       chunk->bytes.data + (first - chunk->address), last - first + 1);
		take_bytes(page, first - page->address, last - first + 1,
			   has_file ? FM_FROM_FILE : FM_FROM_REPORT, chunk->provenance);
	}
}

void fm_remains_page(struct fm_modules *modules, uint64_t address, struct fm_crash_page *page)
{
	struct fm_crash *crash = modules->crash;
	*page = (struct fm_crash_page){
		.address = fm_page_floor(address),
		.presence = crash->regions_are_complete ? FM_PAGE_ABSENT : FM_PAGE_UNKNOWN,
		.protection = FM_PROTECTION_UNKNOWN,
		.protection_provenance = FM_INVENTED,
		.provenance = FM_INVENTED,
	};
	const struct fm_crash_region *region = fm_crash_region_at(crash, address);
	if (region) {
		uint64_t into = page->address - region->start;
		bool dumped = into < region->core_size;
		page->presence = FM_PAGE_MAPPED;
		page->protection = region->protection;
		if (region->protection != FM_PROTECTION_UNKNOWN)
			page->protection_provenance = region->provenance;
		if (dumped)
			read_page(crash, crash->core, region->core_offset + into, FM_FROM_CORE,
				  page);
		if (!page->known_count)
			read_from_file(modules, crash->core_size && !dumped, page);
	}
	if (crash->snippet)
		read_from_state(&crash->snippet->annotation.state, page);
	overlay_chunks(crash, page);
	if (page->known_count && page->presence == FM_PAGE_UNKNOWN)
		page->presence = FM_PAGE_MAPPED;
}

size_t fm_remains_read(struct fm_modules *modules, uint64_t address, void *bytes, size_t size)
{
	struct fm_crash_page page;
	size_t done = 0;
	for (; done < size && address + done >= address; done++) {
		size_t offset = (address + done) % FM_PAGE_SIZE;
		if (!done || !offset)
			fm_remains_page(modules, address + done, &page);
		if (!page.known[offset])
			break;
		((uint8_t *)bytes)[done] = page.bytes[offset];
	}
	return done;
}

size_t fm_remains_read_before(struct fm_modules *modules, uint64_t end, void *bytes, size_t size)
{
	struct fm_crash_page page;
	size_t done = 0;
	for (; done < FM_MIN(size, end); done++) {
		size_t offset = (end - done - 1) % FM_PAGE_SIZE;
		if (!done || offset == FM_PAGE_SIZE - 1)
			fm_remains_page(modules, end - done - 1, &page);
		if (!page.known[offset])
			break;
		((uint8_t *)bytes)[size - done - 1] = page.bytes[offset];
	}
	return done;
}

bool fm_remains_word(struct fm_modules *modules, uint64_t address, uint64_t *word)
{
	return fm_remains_read(modules, address, word, sizeof *word) == sizeof *word;
}

struct fm_crash_symbol fm_remains_symbol(struct fm_modules *modules, uint64_t address)
{
	const struct fm_module *module = fm_module_at(modules, address);
	if (!module || !module->binary)
		return (struct fm_crash_symbol){ 0 };
	return fm_binary_symbol(module->binary, address - module->bias);
}

bool fm_remains_name(struct fm_modules *modules, uint64_t address, struct fm_buffer *out)
{
	struct fm_crash_symbol symbol = fm_remains_symbol(modules, address);
	const struct fm_crash_region *region = fm_crash_region_at(modules->crash, address);
	if (!symbol.name && region && region->name && region->has_file_offset) {
		symbol.name = fm_base_name(region->name);
		symbol.offset = region->file_offset + (address - region->start);
	}
	if (symbol.name)
		fm_buffer_text(out, symbol.name);
	if (symbol.name && symbol.offset)
		fm_buffer_printf(out, "+%#" PRIx64, symbol.offset);
	return symbol.name;
}

const char *fm_region_label(const struct fm_crash *crash, const struct fm_crash_region *region)
{
	if (region->name)
		return region->name;
	uint64_t rsp = fm_registers_integer(&crash->registers, FM_RSP);
	return rsp >= region->start && rsp < region->end ? "[stack]" : "[anonymous]";
}
