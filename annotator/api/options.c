#include <pthread.h>
#include <stdio.h>
#include <xxhash.h>

#include "annotator/api/handles.h"

static struct fm_options defaults;

static void set_defaults(void)
{
	defaults = fm_options_default();
}

const struct fm_options *fm_options_of(const struct faultmap_options *handle)
{
	if (handle)
		return &handle->options;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	(void)pthread_once(&once, set_defaults);
	return &defaults;
}

bool faultmap_options_describe(size_t position, struct faultmap_setting *setting)
{
	for (const struct fm_option *each = fm_option_table; each->name; each++) {
		if (position-- == 0) {
			*setting =
				(struct faultmap_setting){ each->name, each->argument, each->help };
			return true;
		}
	}
	return false;
}

struct faultmap_options *faultmap_options_create(struct faultmap_error *error)
{
	struct faultmap_options *options = fm_allocate_handle(sizeof *options, error);
	if (options)
		options->options = fm_options_default();
	return options;
}

void faultmap_options_free(struct faultmap_options *options)
{
	if (options)
		fm_options_free(&options->options);
	free(options);
}

bool faultmap_options_set(struct faultmap_options *options, const char *name, const char *value,
			  struct faultmap_error *error)
{
	struct fm_error cause;
	return fm_options_set(&options->options, name, value, &cause) ||
	       fm_export_error(error, &cause);
}

void faultmap_options_limits(const struct faultmap_options *options, uint64_t *timeout_ms,
			     uint64_t *max_pages)
{
	*timeout_ms = fm_options_of(options)->timeout_ms;
	*max_pages = fm_options_of(options)->max_pages;
}

bool faultmap_options_fingerprint(const struct faultmap_options *options,
				  char fingerprint[FAULTMAP_FINGERPRINT_SIZE],
				  struct faultmap_error *error)
{
	FM_AUTO_BUFFER struct fm_buffer key = { 0 };
	fm_options_key(fm_options_of(options), &key);
	if (key.failed)
		return fm_export_no_memory(error);
	XXH128_hash_t hash = XXH3_128bits(key.data, key.size);
	(void)snprintf(fingerprint, FAULTMAP_FINGERPRINT_SIZE, "%016llx%016llx",
		       (unsigned long long)hash.high64, (unsigned long long)hash.low64);
	return true;
}
