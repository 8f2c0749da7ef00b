#include "snippets/base/array.h"

#include "snippets/base/attributes.h"

bool fm_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = FM_MAX(wanted, *capacity * 2);
	void *block;
	memcpy(&block, items, sizeof block);
	block = reallocarray(block, grown, item_size);
	if (!block)
		return false;
	memcpy(items, &block, sizeof block);
	*capacity = grown;
	return true;
}
