#include "snippets/x86_64/registers.h"

#include <string.h>
#include <strings.h>

static const char single_names[FM_K0][FM_REGISTER_NAME_SIZE] = {
	"rax", "rcx", "rdx", "rbx", "rsp", "rbp",    "rsi",     "rdi",     "r8",    "r9",   "r10",
	"r11", "r12", "r13", "r14", "r15", "rflags", "fs_base", "gs_base", "mxcsr", "fpcw",
};

size_t fm_register_size(enum fm_register id)
{
	if (id == FM_MXCSR)
		return 4;
	if (id == FM_FPCW)
		return 2;
	if (id >= FM_ST0 && id < FM_MM0)
		return 10;
	return id >= FM_VECTOR0 ? 16 : 8;
}

static const char *numbered(const char *family, unsigned number, char *name)
{
	char *end = stpcpy(name, family);
	if (number >= 10)
		*end++ = (char)('0' + number / 10);
	*end++ = (char)('0' + number % 10);
	*end = '\0';
	return name;
}

const char *fm_register_name(enum fm_register id, size_t size, char name[FM_REGISTER_NAME_SIZE])
{
	if (id < FM_K0)
		return memcpy(name, single_names[id], FM_REGISTER_NAME_SIZE);
	if (id < FM_ST0)
		return numbered("k", id - FM_K0, name);
	if (id < FM_MM0)
		return numbered("st", id - FM_ST0, name);
	if (id < FM_VECTOR0)
		return numbered("mm", id - FM_MM0, name);
	return numbered(size > 32 ? "zmm" : size > 16 ? "ymm" : "xmm", id - FM_VECTOR0, name);
}

bool fm_register_find(const char *name, enum fm_register *id, size_t *size)
{
	for (enum fm_register candidate = 0; candidate < FM_NO_REGISTER; candidate++) {
		size_t width = fm_register_size(candidate);
		size_t widest = candidate >= FM_VECTOR0 ? FM_REGISTER_MAX_SIZE : width;
		for (; width <= widest; width *= 2) {
			char known[FM_REGISTER_NAME_SIZE];
			if (strcasecmp(name, fm_register_name(candidate, width, known)) == 0) {
				*id = candidate;
				*size = width;
				return true;
			}
		}
	}
	return false;
}
