#include "snippets/crash/binary.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "snippets/x86_64/address.h"

void fm_elf_end(Elf **elf)
{
	(void)elf_end(*elf);
	*elf = NULL;
}

int fm_segment_protection(uint32_t flags)
{
	return (flags & PF_R ? PROT_READ : 0) | (flags & PF_W ? PROT_WRITE : 0) |
	       (flags & PF_X ? PROT_EXEC : 0);
}

ssize_t fm_read_at(int descriptor, void *bytes, size_t size, uint64_t offset)
{
	size_t done = 0;
	while (done < size && offset < INT64_MAX - size) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor, (char *)bytes + done,
						       size - done, (off_t)(offset + done)));
		if (got < 0)
			return -1;
		if (!got)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

static struct fm_build_id build_id_of(Elf *elf)
{
	struct fm_build_id id = { "" };
	const void *bytes;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
	for (ssize_t i = 0; i < size && 2 * i + 2 < (ssize_t)sizeof id.text; i++)
		(void)snprintf(id.text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return id;
}

struct fm_build_id fm_build_id_of_head(uint8_t *bytes, size_t size)
{
	Elf64_Ehdr header;
	if (size < sizeof header)
		return build_id_of(NULL);
	/* The sections are not there. Without them libdw looks among the segments. */
	memcpy(&header, bytes, sizeof header);
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	memcpy(bytes, &header, sizeof header);
	FM_CLEANUP(fm_elf_end) Elf *elf = elf_memory((char *)bytes, size);
	return build_id_of(elf && elf_kind(elf) == ELF_K_ELF ? elf : NULL);
}

static bool read_segments(struct fm_binary *binary, struct fm_error *error)
{
	size_t count;
	if (elf_getphdrnum(binary->elf, &count))
		return fm_fail(error, "truncated or damaged: %s", elf_errmsg(-1));
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;
		if (!gelf_getphdr(binary->elf, (int)i, &segment))
			return fm_fail(error, "truncated or damaged: %s", elf_errmsg(-1));
		if (segment.p_type == PT_GNU_RELRO)
			binary->relro = segment;
		if (segment.p_type != PT_LOAD)
			continue;
		if ((segment.p_flags & PF_X) && segment.p_filesz < segment.p_memsz &&
		    !(segment.p_flags & PF_W))
			return fm_fail(error, "it holds debugging information, but not the code");
		if (!fm_array_push(&binary->segments, segment))
			return fm_fail_memory(error);
	}
	return binary->segments.count || fm_fail(error, "it is neither a program nor a library");
}

static bool load(struct fm_binary *binary, struct fm_error *error)
{
	/* The path may come from a report, and name a FIFO or a device that opening would disturb.
	 */
	struct stat status;
	if (stat(binary->path, &status))
		return fm_fail_errno(error, "cannot open");
	if (!S_ISREG(status.st_mode))
		return fm_fail(error, "not a regular file");
	binary->descriptor = open(binary->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (binary->descriptor < 0)
		return fm_fail_errno(error, "cannot open");

	GElf_Ehdr header;
	binary->elf = fm_elf_begin(binary->descriptor, error);
	if (!binary->elf || !gelf_getehdr(binary->elf, &header))
		return fm_fail(error, "not an ELF file");
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
		return fm_fail(error, "not for x86-64, and only that code can be run");
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return fm_fail(error, "it is neither a program nor a library");
	binary->build_id = build_id_of(binary->elf);
	return read_segments(binary, error);
}

struct fm_binary *fm_binary_open(const char *path, struct fm_error *error)
{
	struct fm_binary *binary = calloc(1, sizeof *binary);
	if (binary) {
		binary->descriptor = -1;
		binary->path = strdup(path);
	}
	if (binary && binary->path ? load(binary, error) : fm_fail_memory(error))
		return binary;
	fm_error_locate(error, "%s", path);
	fm_binary_close(binary);
	return NULL;
}

void fm_binary_close(struct fm_binary *binary)
{
	if (!binary)
		return;
	dwfl_end(binary->symbols);
	if (binary->frames)
		dwarf_cfi_end(binary->frames);
	fm_elf_end(&binary->elf);
	fm_close(&binary->descriptor);
	free(binary->segments.items);
	free(binary->path);
	free(binary);
}

const GElf_Phdr *fm_binary_segment(const struct fm_binary *binary, uint64_t address)
{
	/* Where two segments share a page, the loader maps the later one over the earlier. */
	for (size_t i = binary->segments.count; i--;) {
		const GElf_Phdr *segment = &binary->segments.items[i];
		if (address >= fm_page_floor(segment->p_vaddr) &&
		    address < fm_page_ceiling(segment->p_vaddr + segment->p_memsz))
			return segment;
	}
	return NULL;
}

int fm_binary_protection(const struct fm_binary *binary, const GElf_Phdr *segment, uint64_t address)
{
	const GElf_Phdr *relro = &binary->relro;
	bool sealed = address >= fm_page_floor(relro->p_vaddr) &&
		      address < fm_page_floor(relro->p_vaddr + relro->p_memsz);
	return sealed ? PROT_READ : fm_segment_protection(segment->p_flags);
}

static void open_symbols(struct fm_binary *binary)
{
	/* The standard finder may ask a debuginfod server. This one looks only in /usr/lib/debug.
	 */
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	binary->symbols = dwfl_begin(&callbacks);
	int copy = binary->symbols ? fcntl(binary->descriptor, F_DUPFD_CLOEXEC, 0) : -1;
	if (copy < 0)
		return;
	binary->module =
		dwfl_report_elf(binary->symbols, binary->path, binary->path, copy, 0, true);
	if (!binary->module) /* or else libdw has taken it */
		fm_close(&copy);
	if (dwfl_report_end(binary->symbols, NULL, NULL))
		binary->module = NULL;
}

struct fm_crash_symbol fm_binary_symbol(struct fm_binary *binary, uint64_t address)
{
	struct fm_crash_symbol symbol = { 0 };
	if (!binary->symbols)
		open_symbols(binary);
	if (!binary->module)
		return symbol;
	GElf_Off offset;
	GElf_Sym entry;
	const char *name =
		dwfl_module_addrinfo(binary->module, address, &offset, &entry, NULL, NULL, NULL);
	/* libdw falls back on the nearest label, which is as likely to mislead. */
	if (name && offset < entry.st_size)
		symbol = (struct fm_crash_symbol){ .name = name,
						   .offset = offset,
						   .size = entry.st_size };
	Dwfl_Line *line = dwfl_module_getsrc(binary->module, address);
	if (line)
		symbol.file = dwfl_lineinfo(line, NULL, &symbol.line, NULL, NULL, NULL);
	return symbol;
}

bool fm_binary_find(struct fm_binary *binary, const char *name, uint64_t offset,
		    uint64_t place_in_page, uint64_t *address)
{
	if (!binary->symbols)
		open_symbols(binary);
	int count = binary->module ? dwfl_module_getsymtab(binary->module) : 0;
	for (int i = 1; i < count; i++) {
		GElf_Sym entry;
		GElf_Addr start;
		const char *own = dwfl_module_getsym_info(binary->module, i, &entry, &start, NULL,
							  NULL, NULL);
		/* gdb shows the compiler's copy "name.part.0" as "name". */
		if (own && strncmp(own, name, strlen(name)) == 0 &&
		    strchr(".@", own[strlen(name)]) && offset < entry.st_size &&
		    (start + offset) % FM_PAGE_SIZE == place_in_page) {
			*address = start + offset;
			return true;
		}
	}
	return false;
}
