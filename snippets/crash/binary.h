/* A program or library on this machine, as a source of code, protections and symbols. */
#pragma once

#include <elfutils/libdwfl.h>

#include "snippets/elf/object.h"

/* As hex digits, cut to this size. Empty when the file has none. */
struct fm_build_id {
	char text[65];
};

struct fm_binary {
	char *path;
	int descriptor;
	Elf *elf;
	struct fm_build_id build_id;
	FM_ARRAY(GElf_Phdr) segments; /* those that are loaded; at least one */
	GElf_Phdr relro;              /* zero when there is none */
	Dwfl *symbols;                /* opened on first use */
	Dwfl_Module *module;
	Dwarf_CFI *frames; /* opened on first use */
};

/* Fails, with the path, unless it is an x86-64 program or library that holds its code. */
struct fm_binary *fm_binary_open(const char *path, struct fm_error *error);
void fm_binary_close(struct fm_binary *binary);

/* Addresses here are those at which the file was linked. */

/* The segment whose pages hold the address, or NULL. */
const GElf_Phdr *fm_binary_segment(const struct fm_binary *binary, uint64_t address);
/* PROT_ flags once the loader is done, for an address in that segment. */
int fm_binary_protection(const struct fm_binary *binary, const GElf_Phdr *segment,
			 uint64_t address);

/* Strings live as long as the binary. */
struct fm_crash_symbol {
	const char *name; /* NULL when there is none */
	uint64_t offset;  /* of the address in it */
	uint64_t size;
	const char *file; /* NULL without debugging information */
	int line;
};

struct fm_crash_symbol fm_binary_symbol(struct fm_binary *binary, uint64_t address);

/* The first function of that name that puts an offset into it at this place in a page. */
bool fm_binary_find(struct fm_binary *binary, const char *name, uint64_t offset,
		    uint64_t place_in_page, uint64_t *address);

/* From the first bytes of an ELF file, as a core holds them. Changes the bytes. */
struct fm_build_id fm_build_id_of_head(uint8_t *bytes, size_t size);

void fm_elf_end(Elf **elf);
int fm_segment_protection(uint32_t flags);

/* Returns how many bytes the file had, or -1 with errno. */
ssize_t fm_read_at(int descriptor, void *bytes, size_t size, uint64_t offset);
