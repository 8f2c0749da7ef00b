#include "snippets/input/sources.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

void fm_source_list_free(struct fm_source_list *list)
{
	for (size_t i = 0; i < list->entries.count; i++) {
		free(list->entries.items[i].name);
		free(list->entries.items[i].text);
	}
	fm_array_free(&list->entries);
}

/* Takes the entry's strings, either of which may have failed to be made. */
static bool add_entry(struct fm_source_list *list, struct fm_source_entry entry,
		      struct fm_error *error)
{
	if (!entry.name || (entry.kind >= FM_ENTRY_HEX && !entry.text) ||
	    !fm_array_push(&list->entries, entry)) {
		free(entry.name);
		free(entry.text);
		return fm_fail_memory(error);
	}
	list->total_size += entry.size;
	list->has_stream |= entry.is_stream;
	return true;
}

bool fm_source_list_add_flag(struct fm_source_list *list, enum fm_entry_kind kind, const char *text,
			     struct fm_error *error)
{
	struct fm_buffer name = { 0 };
	fm_buffer_printf(&name, "arg:%zu", ++list->flag_count);
	return add_entry(list,
			 (struct fm_source_entry){ .kind = kind,
						   .name = fm_buffer_take(&name),
						   .text = strdup(text),
						   .size = strlen(text) },
			 error);
}

/* Opening a FIFO to try it would let its writer go on, and then break its pipe. */
static bool add_file(struct fm_source_list *list, enum fm_entry_kind kind, const char *path,
		     const struct stat *status, struct fm_error *error)
{
	if (kind == FM_ENTRY_FILE && faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0)
		return fm_fail_errno(error, "cannot read %.300s", path);
	bool is_stream = !S_ISREG(status->st_mode);
	return add_entry(
		list,
		(struct fm_source_entry){ .kind = kind,
					  .name = strdup(path),
					  .is_stream = is_stream,
					  .size = is_stream ? 0 : (uint64_t)status->st_size },
		error);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* One stands beside each output that faultmap has written. */
static bool is_manifest(struct fm_buffer *path)
{
	static const char suffix[] = ".manifest";
	char *dot = strrchr(path->data, '.');
	if (!dot || strcmp(dot, suffix) != 0)
		return false;
	*dot = '\0';
	bool has_output = access(path->data, F_OK) == 0;
	*dot = '.';
	return has_output;
}

static bool add_folder(struct fm_source_list *list, const char *path, struct fm_error *error);

/* A link to a folder could lead in a circle, and a FIFO or device could wait for ever. */
static bool add_member(struct fm_source_list *list, const char *folder, const char *name,
		       struct fm_error *error)
{
	FM_AUTO_BUFFER struct fm_buffer path = { 0 };
	fm_buffer_printf(&path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
			 name);
	if (path.failed)
		return fm_fail_memory(error);
	struct stat status;
	if (lstat(path.data, &status) == 0 && S_ISDIR(status.st_mode))
		return add_folder(list, path.data, error);
	if (stat(path.data, &status) < 0)
		return fm_fail_errno(error, "cannot read %.300s", path.data);
	return !S_ISREG(status.st_mode) || is_manifest(&path) ||
	       add_file(list, FM_ENTRY_FILE, path.data, &status, error);
}

static bool add_folder(struct fm_source_list *list, const char *path, struct fm_error *error)
{
	FM_AUTO_FREE struct dirent **members = NULL;
	int count = scandir(path, &members, is_visible, versionsort);
	if (count < 0)
		return fm_fail_errno(error, "cannot read %.300s", path);
	bool added = true;
	for (int i = 0; i < count; i++) {
		added = added && add_member(list, path, members[i]->d_name, error);
		free(members[i]);
	}
	return added;
}

bool fm_source_list_add_path(struct fm_source_list *list, const char *path, struct fm_error *error)
{
	struct stat status;
	if (strcmp(path, "-") == 0)
		return fstat(STDIN_FILENO, &status) == 0
			       ? add_file(list, FM_ENTRY_STANDARD_INPUT, path, &status, error)
			       : fm_fail_errno(error, "cannot read standard input");
	if (stat(path, &status) < 0)
		return fm_fail_errno(error, "cannot read %.300s", path);
	return S_ISDIR(status.st_mode) ? add_folder(list, path, error)
				       : add_file(list, FM_ENTRY_FILE, path, &status, error);
}

int fm_source_entry_open(const struct fm_source_entry *entry, struct fm_error *error)
{
	int descriptor = entry->kind == FM_ENTRY_FILE
				 ? open(entry->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
				 : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (descriptor < 0)
		fm_error_set(error, errno, "cannot open");
	return descriptor;
}

static void free_hash(XXH3_state_t **hash)
{
	(void)XXH3_freeState(*hash);
}

/* The size after each part keeps one part's end from passing for the next one's start. */
static void hash_part(XXH3_state_t *hash, const char *bytes, uint64_t size)
{
	if (bytes)
		(void)XXH3_128bits_update(hash, bytes, size);
	(void)XXH3_128bits_update(hash, &size, sizeof size);
}

static bool hash_file(XXH3_state_t *hash, const struct fm_source_entry *entry,
		      struct fm_error *error)
{
	if (entry->is_stream)
		return fm_fail(error, "a pipe or terminal cannot be read twice; name a file");
	FM_AUTO_CLOSE int descriptor = fm_source_entry_open(entry, error);
	if (descriptor < 0)
		return false;
	char part[32 * 1024];
	for (off_t offset = 0;;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor, part, sizeof part, offset));
		if (got < 0)
			return fm_fail_errno(error, "cannot read");
		if (!got) {
			hash_part(hash, NULL, (uint64_t)offset);
			return true;
		}
		(void)XXH3_128bits_update(hash, part, (size_t)got);
		offset += got;
	}
}

bool fm_source_list_hash(const struct fm_source_list *list, const struct fm_buffer *prefix,
			 struct fm_buffer *hex, struct fm_error *error)
{
	FM_CLEANUP(free_hash) XXH3_state_t *hash = XXH3_createState();
	if (!hash || prefix->failed || XXH3_128bits_reset(hash) != XXH_OK)
		return fm_fail_memory(error);
	hash_part(hash, prefix->data, prefix->size);
	for (size_t i = 0; i < list->entries.count; i++) {
		const struct fm_source_entry *entry = &list->entries.items[i];
		hash_part(hash, NULL, entry->kind);
		hash_part(hash, entry->name, strlen(entry->name));
		if (entry->text) {
			hash_part(hash, entry->text, entry->size);
		} else if (!hash_file(hash, entry, error)) {
			fm_error_locate(error, "%s", entry->name);
			return false;
		}
	}
	XXH128_canonical_t digest;
	XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(hash));
	fm_buffer_hex_bytes(hex, digest.digest, sizeof digest.digest);
	return !hex->failed || fm_fail_memory(error);
}
