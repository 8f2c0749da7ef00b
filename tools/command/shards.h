/* The outputs given to merge, and whether their manifests show them to be one whole run. */
#pragma once

#include "tools/command/manifest.h"

struct fm_shard_file {
	const char *path;
	struct fm_manifest manifest;
};

struct fm_shard_files {
	FM_ARRAY(struct fm_shard_file) all;
	bool have_manifests; /* all have one, or none has */
};

/* Names every shard that is missing, unfinished, given twice or from another run. */
bool fm_shard_files_gather(struct fm_shard_files *files, const struct fm_arguments *arguments);
void fm_shard_files_free(struct fm_shard_files *files);
