/* Pages and the bounds of a user address space on x86-64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FM_PAGE_SIZE UINT64_C(4096)
/* Anything lower is a null access, whatever vm.mmap_min_addr allows. */
#define FM_NULL_LIMIT UINT64_C(0x10000)
/* Linux keeps the last page of the lower half for itself. */
#define FM_USER_LIMIT UINT64_C(0x7ffffffff000)

enum { FM_CACHE_LINE = 64 };

static inline uint64_t fm_page_floor(uint64_t address)
{
	return address & ~(FM_PAGE_SIZE - 1);
}

static inline uint64_t fm_page_ceiling(uint64_t address)
{
	return fm_page_floor(address + FM_PAGE_SIZE - 1);
}

/* Under four-level paging, so that a result holds on every machine. */
static inline bool fm_is_canonical(uint64_t address)
{
	return (address + (UINT64_C(1) << 47)) >> 48 == 0;
}
