#include "tools/command/overlap.h"

#include <libgen.h>

static bool is_same(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool names(const char *operand, const struct stat *file)
{
	struct stat about;
	int found = strcmp(operand, "-") == 0 ? fstat(STDIN_FILENO, &about) : stat(operand, &about);
	return found == 0 && is_same(&about, file);
}

static bool find_folder_of(const char *path, struct stat *folder)
{
	FM_AUTO_FREE char *resolved = realpath(path, NULL);
	return resolved && stat(dirname(resolved), folder) == 0;
}

bool fm_check_output_is_no_input(const struct fm_arguments *arguments, const char *path,
				 const struct stat *file)
{
	const char *name = path ? path : "standard output";
	if (fm_reads_input_by_default(arguments) && names("-", file))
		return fm_complain("%s is also an input", name);
	struct stat folder;
	bool has_folder = find_folder_of(path ? path : "/proc/self/fd/1", &folder);
	for (size_t i = 0; i < arguments->operands.count; i++) {
		const char *operand = arguments->operands.items[i];
		if (names(operand, file))
			return fm_complain("%s is also an input", name);
		if (has_folder && names(operand, &folder))
			return fm_complain("%s is in the input folder %s", name, operand);
	}
	return true;
}

static bool is_numbered_snippet(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	size_t digits = strspn(name, "0123456789");
	return digits && strcmp(name + digits, ".s") == 0;
}

bool fm_check_folder_holds_no_input(const struct fm_arguments *arguments, const char *path,
				    const struct stat *folder)
{
	for (size_t i = 0; i < arguments->operands.count; i++) {
		const char *operand = arguments->operands.items[i];
		struct stat parent;
		if (names(operand, folder))
			return fm_complain("%s is also an input", path);
		if (is_numbered_snippet(operand) && find_folder_of(operand, &parent) &&
		    is_same(&parent, folder))
			return fm_complain("files written to %s could replace the input %s", path,
					   operand);
	}
	return true;
}
