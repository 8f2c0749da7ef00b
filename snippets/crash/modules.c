#include "snippets/crash/modules.h"

#include <inttypes.h>

#include "snippets/crash/cursor.h"

enum match { DIFFERENT, UNCONFIRMED, SAME };

enum { MAX_MAPPINGS_OF_A_FILE = 32, COMPARED_CODE_SIZE = 64 };

void fm_files_free(struct fm_files *files)
{
	for (size_t i = 0; i < files->binaries.count; i++)
		fm_binary_close(files->binaries.items[i]);
	fm_array_free(&files->binaries);
	free(files->sysroot);
	files->sysroot = NULL;
}

const char *fm_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

/* The kernel marks the name of a file that was replaced or removed while it was mapped. */
static size_t path_length(const char *name)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(name), size = sizeof mark - 1;
	return length > size && strcmp(name + length - size, mark) == 0 ? length - size : length;
}

static bool has_name_of(const struct fm_binary *binary, const struct fm_crash_region *region)
{
	const char *own = fm_base_name(binary->path), *name = fm_base_name(region->name);
	return strlen(own) == path_length(name) && strncmp(own, name, strlen(own)) == 0;
}

static bool is_file(const struct fm_crash_region *region)
{
	return region && region->name && region->has_file_offset;
}

static const struct fm_module *add_module(struct fm_modules *modules, struct fm_module module)
{
	if (module.binary) {
		const GElf_Phdr *first = module.binary->segments.items;
		const GElf_Phdr *last = first + module.binary->segments.count - 1;
		module.start = module.bias + fm_page_floor(first->p_vaddr);
		module.end = module.bias + fm_page_ceiling(last->p_vaddr + last->p_memsz);
	}
	if (fm_array_push(&modules->all, module))
		return &modules->all.items[modules->all.count - 1];
	modules->crash->failed = true;
	if (module.owns_binary)
		fm_binary_close(module.binary);
	return NULL;
}

/* Cores */

/* The mapping of the file's ELF header. lld's segments may all start in the file's first page, so
 * it is the lowest in the run of this file's mappings over which the offsets never fall. */
static const struct fm_crash_region *head_of(const struct fm_crash *crash,
					     const struct fm_crash_region *region)
{
	const struct fm_crash_region *head = region;
	size_t index = (size_t)(region - crash->regions.items);
	for (size_t back = 1; back <= FM_MIN(index, MAX_MAPPINGS_OF_A_FILE); back++) {
		const struct fm_crash_region *lower = region - back;
		if (!is_file(lower))
			continue;
		if (strcmp(lower->name, region->name) != 0 ||
		    (!head->file_offset && lower->file_offset))
			break;
		head = lower;
	}
	return head;
}

static enum match match_head(const struct fm_crash *crash, const struct fm_crash_region *head,
			     const struct fm_binary *binary, struct fm_error *doubt)
{
	uint8_t dumped[FM_PAGE_SIZE], own[FM_PAGE_SIZE] = { 0 };
	if (head->file_offset || head->core_size < sizeof dumped ||
	    fm_read_at(crash->core, dumped, sizeof dumped, head->core_offset) != sizeof dumped) {
		fm_error_set(doubt, 0, "the core lacks the build id of %s, so %s is unchecked",
			     head->name, binary->path);
		return UNCONFIRMED;
	}
	bool same_page = fm_read_at(binary->descriptor, own, sizeof own, 0) > 0 &&
			 memcmp(dumped, own, sizeof own) == 0;
	struct fm_build_id id = fm_build_id_of_head(dumped, sizeof dumped);
	if (*id.text && strcmp(id.text, binary->build_id.text) == 0)
		return SAME;
	if (*id.text) {
		fm_error_set(doubt, 0,
			     "%s does not match the core: its build id is %s, and that of the "
			     "crashed process's %s is %s",
			     binary->path,
			     *binary->build_id.text ? binary->build_id.text : "missing",
			     fm_base_name(head->name), id.text);
		return DIFFERENT;
	}
	if (same_page)
		fm_error_set(doubt, 0, "%s has no build id, so only its first page was checked",
			     binary->path);
	else
		fm_error_set(doubt, 0,
			     "%s does not match the core: with no build id to go by, its first "
			     "page differs from that of the crashed process's %s",
			     binary->path, fm_base_name(head->name));
	return same_page ? UNCONFIRMED : DIFFERENT;
}

static uint64_t bias_of(const struct fm_crash_region *head, const struct fm_binary *binary)
{
	const GElf_Phdr *first = binary->segments.items;
	return head->start - head->file_offset - (first->p_vaddr - first->p_offset);
}

static void place_in_core(struct fm_modules *modules, struct fm_binary *binary)
{
	struct fm_crash *crash = modules->crash;
	/* Without a build id that matches: the file of the same name, or else the program. */
	const struct fm_crash_region *likeliest = NULL;
	struct fm_module module = { .binary = binary };
	for (size_t i = 0; i < crash->regions.count; i++) {
		const struct fm_crash_region *region = &crash->regions.items[i];
		if (!is_file(region) || head_of(crash, region) != region)
			continue;
		if (match_head(crash, region, binary, &module.doubt) == SAME) {
			likeliest = region;
			break;
		}
		if (!likeliest || (has_name_of(binary, region) && !has_name_of(binary, likeliest)))
			likeliest = region;
	}
	module.doubt = (struct fm_error){ 0 };
	if (!likeliest) {
		fm_crash_refuse(crash, "The core names no files, so %s cannot be placed in it.",
				binary->path);
	} else if (match_head(crash, likeliest, binary, &module.doubt) == DIFFERENT) {
		fm_crash_refuse(crash, "The binary %s. Give the very file that crashed.",
				module.doubt.message);
	} else {
		module.bias = bias_of(likeliest, binary);
		add_module(modules, module);
	}
}

static const struct fm_module *open_named(struct fm_modules *modules,
					  const struct fm_crash_region *region)
{
	const char *sysroot = modules->files->sysroot;
	const struct fm_crash_region *head = head_of(modules->crash, region);
	struct fm_module module = { .start = region->start, .end = region->end };
	FM_AUTO_BUFFER struct fm_buffer path = { 0 };
	fm_buffer_text(&path, sysroot ? sysroot : "");
	fm_buffer_append(&path, region->name, path_length(region->name));
	if (path.failed) {
		modules->crash->failed = true;
		return NULL;
	}

	struct fm_binary *binary = fm_binary_open(path.data, &module.doubt);
	if (binary && match_head(modules->crash, head, binary, &module.doubt) != DIFFERENT) {
		module.bias = bias_of(head, binary);
		if (fm_binary_segment(binary, region->start - module.bias)) {
			module.binary = binary;
			module.owns_binary = true;
			return add_module(modules, module);
		}
		fm_error_set(&module.doubt, 0, "no segment of %s belongs there", binary->path);
	}
	fm_binary_close(binary);
	return add_module(modules, module);
}

/* Text reports, which have no build ids */

static uint64_t mapped_size(const GElf_Phdr *segment)
{
	return fm_page_ceiling(segment->p_vaddr + segment->p_filesz) -
	       fm_page_floor(segment->p_vaddr);
}

/* The older bracket of a kernel log has no offset, so the size must pick the segment. */
static const GElf_Phdr *code_segment(const struct fm_binary *binary,
				     const struct fm_crash_region *region)
{
	for (size_t i = 0; i < binary->segments.count; i++) {
		const GElf_Phdr *segment = &binary->segments.items[i];
		uint64_t into = region->file_offset - fm_page_floor(segment->p_offset);
		if ((segment->p_flags & PF_X) &&
		    (region->has_file_offset ? into < mapped_size(segment)
					     : region->end - region->start == mapped_size(segment)))
			return segment;
	}
	return NULL;
}

/* Compares the bytes that the report shows at the fault. */
static enum match match_code(const struct fm_crash *crash, const struct fm_crash_region *region,
			     const struct fm_binary *binary, uint64_t region_offset)
{
	uint64_t rip = crash->symptom.rip;
	enum match match = UNCONFIRMED;
	for (size_t i = 0; i < crash->chunks.count; i++) {
		const struct fm_chunk *chunk = &crash->chunks.items[i];
		if (chunk->provenance != FM_RECORDED || rip - chunk->address >= chunk->bytes.size)
			continue;
		uint64_t lowest = FM_MAX(chunk->address, region->start);
		uint64_t start = rip - FM_MIN(rip - lowest, COMPARED_CODE_SIZE);
		uint64_t end = FM_MIN(chunk->address + chunk->bytes.size, region->end);
		uint8_t own[2 * COMPARED_CODE_SIZE];
		size_t size = FM_MIN(end - start, sizeof own);
		if (fm_read_at(binary->descriptor, own, size,
			       region_offset + (start - region->start)) != (ssize_t)size ||
		    memcmp(own, chunk->bytes.data + (start - chunk->address), size) != 0)
			return DIFFERENT;
		match = SAME;
	}
	return match;
}

static enum match match_text(const struct fm_crash *crash, const struct fm_crash_region *region,
			     struct fm_module *module)
{
	const char *path = module->binary->path, *name = fm_base_name(region->name);
	const GElf_Phdr *segment = code_segment(module->binary, region);
	enum match match = DIFFERENT;
	if (segment) {
		uint64_t offset = region->has_file_offset ? region->file_offset
							  : fm_page_floor(segment->p_offset);
		module->bias = region->start - offset - (segment->p_vaddr - segment->p_offset);
		match = match_code(crash, region, module->binary, offset);
		if (match == DIFFERENT) {
			fm_error_set(
				&module->doubt, 0,
				"%s does not match the crashed %s: its bytes at the fault differ "
				"from those in the report",
				path, name);
			return DIFFERENT;
		}
	}
	if (match == SAME)
		return SAME;
	if (!segment || mapped_size(segment) != region->end - region->start) {
		fm_error_set(&module->doubt, 0,
			     "%s does not match the crashed %s: it has no code segment of %#" PRIx64
			     " bytes in that place",
			     path, name, region->end - region->start);
		return DIFFERENT;
	}
	fm_error_set(&module->doubt, 0,
		     "the report has no build id, so %s was checked only by the size of its code",
		     path);
	return UNCONFIRMED;
}

static void add_segments(struct fm_crash *crash, const struct fm_module *module, const char *name,
			 bool with_code)
{
	for (size_t i = 0; i < module->binary->segments.count; i++) {
		const GElf_Phdr *segment = &module->binary->segments.items[i];
		struct fm_crash_region region = {
			.start = module->bias + fm_page_floor(segment->p_vaddr),
			.end = module->bias + fm_page_ceiling(segment->p_vaddr + segment->p_memsz),
			.protection = FM_PROTECTION_UNKNOWN, /* the file tells, page by page */
			.provenance = FM_INFERRED,
		};
		if (with_code || !(segment->p_flags & PF_X))
			fm_crash_add_region(crash, region, name);
	}
	fm_crash_sort_regions(crash);
}

/* With no map, gdb's "name+4" still says where the file was. */
static void place_by_symbol(struct fm_modules *modules)
{
	struct fm_crash *crash = modules->crash;
	const char *rest = crash->symbol.data + strcspn(crash->symbol.data, "+");
	FM_AUTO_FREE char *name = strndup(crash->symbol.data, (size_t)(rest - crash->symbol.data));
	uint64_t rip = crash->symptom.rip, offset = 0, linked;
	if (fm_take_text(&rest, "+"))
		(void)fm_take_decimal(&rest, &offset);
	crash->failed |= !name;
	for (size_t i = 0; name && i < modules->files->binaries.count; i++) {
		struct fm_module module = { .binary = modules->files->binaries.items[i] };
		if (!fm_binary_find(module.binary, name, offset, rip % FM_PAGE_SIZE, &linked))
			continue;
		module.bias = rip - linked;
		fm_error_set(
			&module.doubt, 0,
			"the report has no build id, so %s was checked only by the place of %s",
			module.binary->path, name);
		add_module(modules, module);
		add_segments(crash, &module, module.binary->path, true);
		return;
	}
	fm_tell(&crash->notes,
		"The binary was not used, as its symbols do not match %s at 0x%" PRIx64 ". The "
		"output of \"info proc mappings\" would place it without them.",
		crash->symbol.data, rip);
}

/* Only the file that holds the faulting code can be checked, so only that one is placed. */
static void place_in_text(struct fm_modules *modules)
{
	struct fm_crash *crash = modules->crash;
	const struct fm_crash_region *region = fm_crash_region_at(crash, crash->symptom.rip);
	if (crash->source == FM_SOURCE_GDB && !crash->regions.count && crash->symbol.size) {
		place_by_symbol(modules);
		return;
	}
	if (!region || !region->name || crash->symptom.access == FM_ACCESS_EXECUTE) {
		fm_tell(&crash->notes, "No binary was used, as the report names no file whose code "
				       "was running.");
		return;
	}
	struct fm_module best = { 0 };
	int best_rank = -1;
	for (size_t i = 0; i < modules->files->binaries.count; i++) {
		struct fm_module module = { .binary = modules->files->binaries.items[i] };
		enum match match = match_text(crash, region, &module);
		int rank = 2 * (int)match + has_name_of(module.binary, region);
		if (match == DIFFERENT)
			module = (struct fm_module){ region->start, region->end,
						     .doubt = module.doubt };
		if (rank > best_rank) {
			best = module;
			best_rank = rank;
		}
	}
	add_module(modules, best);
	if (!best.binary)
		fm_tell(&crash->notes, "The binary %s.", best.doubt.message);
	else if (crash->source == FM_SOURCE_KERNEL_LOG)
		add_segments(crash, &best, region->name, false);
}

void fm_modules_open(struct fm_modules *modules, struct fm_crash *crash,
		     const struct fm_files *files)
{
	*modules = (struct fm_modules){ .crash = crash, .files = files };
	if (!files->binaries.count || crash->problem.size)
		return;
	if (crash->source != FM_SOURCE_CORE)
		place_in_text(modules);
	else
		for (size_t i = 0; i < files->binaries.count; i++)
			place_in_core(modules, files->binaries.items[i]);
}

void fm_modules_close(struct fm_modules *modules)
{
	for (size_t i = 0; i < modules->all.count; i++)
		if (modules->all.items[i].owns_binary)
			fm_binary_close(modules->all.items[i].binary);
	fm_array_free(&modules->all);
}

const struct fm_module *fm_module_at(struct fm_modules *modules, uint64_t address)
{
	for (size_t i = 0; i < modules->all.count; i++)
		if (address >= modules->all.items[i].start && address < modules->all.items[i].end)
			return &modules->all.items[i];
	const struct fm_crash_region *region = fm_crash_region_at(modules->crash, address);
	if (modules->crash->source != FM_SOURCE_CORE || !is_file(region))
		return NULL;
	return open_named(modules, region);
}
