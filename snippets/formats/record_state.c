/* Reads a record's state. People edit records, so a mapping need not be as large as its memory:
 * a smaller one shows the memory's start, and a larger one repeats it. A state has no such
 * mappings, so each memory is cut into pieces wherever a mapping of it ends. */
#include <stdio.h>

#include "snippets/formats/fields.h"

/* The kernel's default vm.max_map_count allows no more. */
enum { MOST_MAPPINGS = 65530 };
/* Each piece has a fill of its own, so a short line could ask for gigabytes. */
enum { MOST_FILL_BYTES = 64 << 20 };

struct named_memory {
	uint64_t size;
	struct fm_buffer fill;
	FM_ARRAY(uint64_t) cuts;
	uint32_t first_piece;
	uint32_t piece_count;
};

struct view {
	struct fm_mapping mapping; /* whose memory is a named one */
	uint64_t size;
	size_t index; /* in the record */
};

struct layout {
	FM_ARRAY(struct named_memory) memories;
	FM_ARRAY(struct view) views;
	json_t *places; /* of the memories, by name */
};

static void free_layout(struct layout *layout)
{
	for (size_t i = 0; i < layout->memories.count; i++) {
		fm_buffer_free(&layout->memories.items[i].fill);
		free(layout->memories.items[i].cuts.items);
	}
	free(layout->memories.items);
	free(layout->views.items);
	json_decref(layout->places);
}

static bool read_size(const json_t *object, uint64_t *size, struct fm_error *error)
{
	if (!fm_field_number(object, "size", FM_USER_LIMIT, size, error))
		return false;
	*size = fm_page_ceiling(*size);
	return *size || fm_fail(error, "size: must not be 0");
}

static bool add_memory(struct layout *layout, const json_t *object, struct fm_error *error)
{
	if (!fm_array_push(&layout->memories, (struct named_memory){ .size = FM_PAGE_SIZE }))
		return fm_fail_memory(error);
	struct named_memory *memory = &layout->memories.items[layout->memories.count - 1];
	if (!read_size(object, &memory->size, error) ||
	    !fm_field_bytes(object, "fill", &memory->fill, error))
		return false;
	if (memory->fill.size > memory->size)
		return fm_fail(error, "fill: longer than the size");
	if (!memory->fill.size)
		fm_buffer_append(&memory->fill, "", 1);
	return (!memory->fill.failed && fm_array_push(&memory->cuts, memory->size)) ||
	       fm_fail_memory(error);
}

static bool read_memory(struct layout *layout, const json_t *object, struct fm_error *error)
{
	const char *name = NULL;
	if (!fm_field_text(object, "name", &name, error))
		return false;
	if (!name)
		return fm_fail(error, "no name");
	if (json_object_get(layout->places, name))
		return fm_fail(error, "'%.64s' is defined twice", name);
	if (json_object_set_new(layout->places, name,
				json_integer((json_int_t)layout->memories.count)))
		return fm_fail_memory(error);
	return add_memory(layout, object, error);
}

static bool find_memory(struct layout *layout, const json_t *mapping, uint32_t *place,
			struct fm_error *error)
{
	const char *name = NULL;
	if (!fm_field_text(mapping, "memory", &name, error))
		return false;
	if (!name) {
		*place = (uint32_t)layout->memories.count;
		return add_memory(layout, mapping, error);
	}
	const json_t *found = json_object_get(layout->places, name);
	*place = (uint32_t)json_integer_value(found);
	return (found && *place < layout->memories.count) ||
	       fm_fail(error, "no memory is named '%.64s'", name);
}

static bool read_view(struct layout *layout, const json_t *object, struct fm_error *error)
{
	struct view view = { .index = layout->views.count };
	if (!json_object_get(object, "address"))
		return fm_fail(error, "no address");
	if (!fm_field_number(object, "address", UINT64_MAX, &view.mapping.address, error) ||
	    !fm_field_flag(object, "slack", &view.mapping.slack, error) ||
	    !fm_field_flag(object, "pinned", &view.mapping.pinned, error) ||
	    !find_memory(layout, object, &view.mapping.memory, error))
		return false;

	struct named_memory *memory = &layout->memories.items[view.mapping.memory];
	view.size = memory->size;
	if (!read_size(object, &view.size, error))
		return false;
	if (view.mapping.address + view.size - 1 < view.mapping.address)
		return fm_fail(error, "wraps around the address space");
	return (fm_array_push(&memory->cuts, view.size % memory->size) &&
		fm_array_push(&layout->views, view)) ||
	       fm_fail_memory(error);
}

static bool read_each(struct layout *layout, const json_t *record, const char *key,
		      bool (*read_one)(struct layout *, const json_t *, struct fm_error *),
		      struct fm_error *error)
{
	const json_t *list = NULL;
	if (!fm_field(record, key, JSON_ARRAY, &list, error))
		return false;
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		if (!json_is_object(item))
			return fm_fail(error, "%s[%zu]: must be an object", key, i);
		if (!read_one(layout, item, error)) {
			fm_error_locate(error, "%s[%zu]", key, i);
			return false;
		}
	}
	return true;
}

static int compare_numbers(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

static int compare_views(const void *left, const void *right)
{
	const struct view *a = left, *b = right;
	int order = compare_numbers(&a->mapping.address, &b->mapping.address);
	return order ? order : (a->index > b->index) - (a->index < b->index);
}

static bool add_pieces(struct named_memory *memory, struct fm_state *state, size_t *fill_bytes,
		       struct fm_error *error)
{
	struct fm_memory whole = { memory->size, (uint8_t *)memory->fill.data, memory->fill.size };
	FM_AUTO_FREE uint8_t *fill = malloc(whole.fill_size);
	if (!fill)
		return fm_fail_memory(error);
	qsort(memory->cuts.items, memory->cuts.count, sizeof(uint64_t), compare_numbers);
	memory->first_piece = (uint32_t)state->memories.count;
	uint64_t start = 0;
	for (size_t i = 0; i < memory->cuts.count; i++) {
		uint64_t size = memory->cuts.items[i] - start;
		if (!size)
			continue;
		size_t fill_size = FM_MIN(size, whole.fill_size);
		*fill_bytes += fill_size;
		if (*fill_bytes > MOST_FILL_BYTES)
			return fm_fail(error, "mappings: too many sizes for so long a fill");
		fm_memory_expand(&whole, start, fill, fill_size);
		if (!fm_state_add_memory(state, size, fill, fill_size, error))
			return false;
		memory->piece_count++;
		start += size;
	}
	return true;
}

static bool map_pieces(const struct view *view, const struct named_memory *memory,
		       struct fm_state *state, struct fm_error *error)
{
	struct fm_mapping mapping = view->mapping;
	for (uint32_t piece = 0; mapping.address - view->mapping.address < view->size; piece++) {
		if (state->mappings.count == MOST_MAPPINGS)
			return fm_fail(error, "more than %d mappings", MOST_MAPPINGS);
		mapping.memory = memory->first_piece + piece % memory->piece_count;
		if (!fm_state_add_mapping(state, mapping, error))
			return false;
		mapping.address += fm_mapping_size(state, &mapping);
	}
	return true;
}

static bool read_layout(const json_t *record, struct fm_state *state, struct fm_error *error)
{
	FM_CLEANUP(free_layout) struct layout layout = { .places = json_object() };
	if (!layout.places)
		return fm_fail_memory(error);
	if (!read_each(&layout, record, "memory", read_memory, error) ||
	    !read_each(&layout, record, "mappings", read_view, error))
		return false;
	for (size_t i = 0, fill_bytes = 0; i < layout.memories.count; i++)
		if (!add_pieces(&layout.memories.items[i], state, &fill_bytes, error))
			return false;
	/* In order, each piece is appended; otherwise it would move all those above it. */
	if (layout.views.count)
		qsort(layout.views.items, layout.views.count, sizeof(struct view), compare_views);
	for (size_t i = 0; i < layout.views.count; i++) {
		const struct view *view = &layout.views.items[i];
		if (!map_pieces(view, &layout.memories.items[view->mapping.memory], state, error)) {
			fm_error_locate(error, "mappings[%zu]", view->index);
			return false;
		}
	}
	return true;
}

static bool lists(const json_t *names, const char *name)
{
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *listed = json_string_value(json_array_get(names, i));
		if (listed && strcasecmp(listed, name) == 0)
			return true;
	}
	return false;
}

static bool read_register(const char *name, const json_t *value, bool pinned,
			  struct fm_state *state, struct fm_error *error)
{
	char digits[24];
	(void)snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	const char *number = json_is_integer(value) ? digits : json_string_value(value);
	if (!number)
		return fm_fail(error, "must be a number, such as \"0x20000\"");
	size_t before = state->registers.count;
	return fm_state_parse_register(state, name, number, pinned, error) &&
	       (state->registers.count > before ||
		fm_fail(error, "the register is listed under two names"));
}

static bool read_registers(const json_t *record, struct fm_state *state, struct fm_error *error)
{
	const json_t *registers = NULL, *pinned = NULL, *value;
	if (!fm_field(record, "registers", JSON_OBJECT, &registers, error) ||
	    !fm_field(record, "pinned", JSON_ARRAY, &pinned, error))
		return false;
	const char *name;
	json_object_foreach((json_t *)registers, name, value)
	{
		if (!read_register(name, value, lists(pinned, name), state, error)) {
			fm_error_locate(error, "registers.%.32s", name);
			return false;
		}
	}
	return true;
}

static bool read_placement(const json_t *record, struct fm_state *state, struct fm_error *error)
{
	struct fm_options options = { 0 };
	const char *loop_register = NULL;
	uint64_t address = 0;
	if (!fm_field_text(record, "loop_register", &loop_register, error) ||
	    !fm_field_number(record, "code_address", FM_USER_LIMIT - 1, &address, error))
		return false;
	if (loop_register && !fm_options_set(&options, "loop-register", loop_register, error))
		return fm_field_failed("loop_register", error);
	state->has_loop_register = options.pinned.has_loop_register;
	state->loop_register = options.pinned.loop_register;
	state->code_address = address;
	return !address || address >= FM_NULL_LIMIT ||
	       fm_fail(error, "code_address: must be 0x10000 or above");
}

bool fm_field_state(const json_t *record, struct fm_state *state, struct fm_error *error)
{
	return read_placement(record, state, error) && read_registers(record, state, error) &&
	       read_layout(record, state, error);
}
