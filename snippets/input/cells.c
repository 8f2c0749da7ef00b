#include "snippets/input/cells.h"

#include "snippets/input/feed.h"

/* Bounds the time that a file of stray quotes can take. */
enum { MOST_LINES = 1000 };

struct splitter {
	struct fm_buffer *out;
	struct fm_span rest;
	const char *line_end;
	char separator;
	size_t lines;
};

void fm_cells_free(struct fm_cells *cells)
{
	fm_buffer_free(&cells->text);
	fm_array_free(&cells->ends);
}

static void skip_padding(struct splitter *splitter)
{
	struct fm_span *rest = &splitter->rest;
	while (rest->at < splitter->line_end && *rest->at != splitter->separator &&
	       fm_is_blank(*rest->at))
		rest->at++;
}

static bool find_line_end(struct splitter *splitter)
{
	struct fm_span ahead = splitter->rest;
	splitter->line_end = fm_span_take_until(&ahead, '\n').end;
	return splitter->line_end < ahead.end;
}

static void take_plain(struct splitter *splitter)
{
	struct fm_span cell = { splitter->rest.at, splitter->line_end };
	if (splitter->separator)
		cell = fm_span_take_until(&cell, splitter->separator);
	splitter->rest.at = cell.end;
	cell = fm_span_trim(cell);
	fm_buffer_append(splitter->out, cell.at, fm_span_size(cell));
}

static enum fm_split take_quoted(struct splitter *splitter)
{
	struct fm_span *rest = &splitter->rest;
	for (rest->at++;;) {
		struct fm_span line = { rest->at, splitter->line_end };
		struct fm_span part = fm_span_take_until(&line, '"');
		fm_buffer_append(splitter->out, part.at, fm_span_size(part));
		rest->at = part.end + 1;
		if (part.end == splitter->line_end) {
			fm_buffer_text(splitter->out, "\n");
			if (++splitter->lines == MOST_LINES)
				return FM_SPLIT_STRAY_QUOTE;
			if (!find_line_end(splitter))
				return FM_SPLIT_UNFINISHED;
		} else if (*rest->at == '"') {
			fm_buffer_append(splitter->out, rest->at++, 1);
		} else {
			skip_padding(splitter);
			return rest->at == splitter->line_end || (splitter->separator &&
								  *rest->at == splitter->separator)
				       ? FM_SPLIT_DONE
				       : FM_SPLIT_STRAY_QUOTE;
		}
	}
}

static enum fm_split take_cell(struct splitter *splitter)
{
	skip_padding(splitter);
	while (*splitter->rest.at == ' ') /* as a separator, several count as one */
		splitter->rest.at++;
	if (*splitter->rest.at == '"') {
		struct splitter before = *splitter;
		size_t size = splitter->out->size;
		enum fm_split split = take_quoted(splitter);
		if (split != FM_SPLIT_STRAY_QUOTE || splitter->lines > before.lines)
			return split;
		/* The quotes are part of the text, as in: "fast" path */
		*splitter = before;
		fm_buffer_truncate(splitter->out, size);
	}
	take_plain(splitter);
	return FM_SPLIT_DONE;
}

enum fm_split fm_cells_take(struct fm_cells *cells, struct fm_span *rest, char separator)
{
	struct splitter splitter = { .out = &cells->text, .rest = *rest, .separator = separator };
	fm_buffer_truncate(&cells->text, 0);
	cells->ends.count = 0;
	if (fm_span_first(*rest) == FM_BYTE_ORDER_MARK[0])
		fm_span_take(&splitter.rest, FM_BYTE_ORDER_MARK);
	if (!find_line_end(&splitter))
		return FM_SPLIT_UNFINISHED;
	do {
		enum fm_split split = take_cell(&splitter);
		if (split != FM_SPLIT_DONE)
			return split;
		size_t end = cells->text.size;
		fm_buffer_append(&cells->text, "", 1);
		if (cells->text.failed || !fm_array_push(&cells->ends, end))
			cells->text.failed = true;
	} while (splitter.rest.at++ < splitter.line_end);
	rest->at = splitter.rest.at;
	return FM_SPLIT_DONE;
}

bool fm_cells_are_idle(const struct fm_cells *cells)
{
	for (size_t i = fm_span_starts(fm_cell(cells, 0), "# "); i < cells->ends.count; i++) {
		struct fm_span cell = fm_cell(cells, i);
		if (!fm_span_empty(cell) &&
		    (!fm_is_among(*cell.at, "-=:") || fm_span_size(cell) < 3 ||
		     strspn(cell.at, "-=:+ ") < fm_span_size(cell)))
			return false;
	}
	return true;
}
