/* The memory of a crashed process, as far as its report and its files tell. Nothing is read until
 * it is asked for. */
#pragma once

#include "snippets/crash/modules.h"

enum fm_presence { FM_PAGE_MAPPED, FM_PAGE_ABSENT, FM_PAGE_UNKNOWN };
enum fm_page_source { FM_FROM_NOWHERE, FM_FROM_FILE, FM_FROM_CORE, FM_FROM_REPORT };

/* In the order of the enum. */
extern const char *const fm_page_source_names[];

struct fm_crash_page {
	uint64_t address;
	enum fm_presence presence;
	int protection; /* or FM_PROTECTION_UNKNOWN */
	enum fm_provenance protection_provenance;
	enum fm_page_source source;
	enum fm_provenance
		provenance; /* of the bytes that are known; the rest are invented zeros */
	size_t known_count;
	bool known[FM_PAGE_SIZE];
	uint8_t bytes[FM_PAGE_SIZE];
};

/* The page that holds the address. */
void fm_remains_page(struct fm_modules *modules, uint64_t address, struct fm_crash_page *page);

/* Both stop at the first byte that is not known, and return how many were. The second reads
 * downwards from an end, into the end of the buffer. */
size_t fm_remains_read(struct fm_modules *modules, uint64_t address, void *bytes, size_t size);
size_t fm_remains_read_before(struct fm_modules *modules, uint64_t end, void *bytes, size_t size);

bool fm_remains_word(struct fm_modules *modules, uint64_t address, uint64_t *word);

struct fm_crash_symbol fm_remains_symbol(struct fm_modules *modules, uint64_t address);
/* Appends "name+0x4" for a symbol, or else "libc.so.6+0x167b90" for a file. False for neither. */
bool fm_remains_name(struct fm_modules *modules, uint64_t address, struct fm_buffer *out);

/* Its name, or else "[stack]" or "[anonymous]". */
const char *fm_region_label(const struct fm_crash *crash, const struct fm_crash_region *region);
