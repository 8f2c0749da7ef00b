#include "snippets/input/seen.h"

enum { SMALLEST_CAPACITY = 1024 };

void fm_seen_free(struct fm_seen *seen)
{
	free(seen->slots);
	fm_buffer_free(&seen->key);
}

static void append_part(struct fm_buffer *key, uint64_t tag, const char *bytes, size_t size)
{
	fm_buffer_append(key, (const uint64_t[]){ tag, size }, 2 * sizeof(uint64_t));
	fm_buffer_append(key, bytes, size);
}

static void write_key(const struct fm_snippet *snippet, struct fm_buffer *key)
{
	const struct fm_linkage *linkage = &snippet->linkage;
	fm_buffer_truncate(key, 0);
	append_part(key, linkage->code_address, snippet->code.data, snippet->code.size);
	append_part(key, snippet->operation, snippet->assembly,
		    snippet->assembly ? strlen(snippet->assembly) : 0);
	for (size_t i = 0; i < linkage->data.count; i++) {
		const struct fm_data *data = &linkage->data.items[i];
		append_part(key, data->address, data->bytes.data, data->bytes.size);
	}
	if (snippet->options)
		fm_options_key(snippet->options, key);
	if (snippet->claim) {
		append_part(key, snippet->claim->repetition.repeats, NULL, 0);
		append_part(key, snippet->claim->repetition.mode, NULL, 0);
		fm_state_key(&snippet->claim->state, key);
	}
}

/* The slot that holds the hash, or the empty one where it belongs. */
static XXH128_hash_t *find_slot(XXH128_hash_t *slots, size_t capacity, XXH128_hash_t hash)
{
	size_t at = hash.low64 & (capacity - 1);
	while (slots[at].high64 && !XXH128_isEqual(slots[at], hash))
		at = (at + 1) & (capacity - 1);
	return &slots[at];
}

static bool grow(struct fm_seen *seen)
{
	size_t capacity = FM_MAX(2 * seen->capacity, SMALLEST_CAPACITY);
	XXH128_hash_t *slots = calloc(capacity, sizeof *slots);
	if (!slots)
		return false;
	for (size_t i = 0; i < seen->capacity; i++)
		if (seen->slots[i].high64)
			*find_slot(slots, capacity, seen->slots[i]) = seen->slots[i];
	free(seen->slots);
	seen->slots = slots;
	seen->capacity = capacity;
	return true;
}

bool fm_seen_add(struct fm_seen *seen, const struct fm_snippet *snippet, bool *is_new,
		 struct fm_error *error)
{
	write_key(snippet, &seen->key);
	if (seen->key.failed || (seen->count >= seen->capacity / 4 * 3 && !grow(seen)))
		return fm_fail_memory(error);
	XXH128_hash_t hash = XXH3_128bits(seen->key.data, seen->key.size);
	hash.high64 |= 1; /* zero marks an empty slot */
	XXH128_hash_t *slot = find_slot(seen->slots, seen->capacity, hash);
	*is_new = !slot->high64;
	*slot = hash;
	seen->count += *is_new;
	return true;
}
