#include "snippets/input/grid.h"

void fm_grid_clear(struct fm_grid *grid)
{
	for (size_t i = 0; i < grid->count; i++)
		fm_cells_free(&grid->rows[i].cells);
	grid->count = grid->width = 0;
}

static void rate_row(struct fm_row *row)
{
	for (size_t i = 0; i < FM_MIN(row->cells.ends.count, FM_SEARCHED_COLUMNS); i++) {
		struct fm_span cell = fm_cell(&row->cells, i);
		row->filled += !fm_span_empty(cell);
		row->likeness[i] = (uint8_t)fm_hex_likeness(cell);
		row->best = FM_MAX(row->best, row->likeness[i]);
	}
}

enum fm_naming fm_row_naming(const struct fm_grid *grid, const struct fm_row *row, size_t *column)
{
	enum fm_naming best = FM_NAMES_NOTHING;
	for (size_t i = 0; i < row->cells.ends.count; i++) {
		enum fm_naming naming =
			fm_naming_of(fm_cell(&row->cells, i), grid->wanted_name, grid->width < 2);
		if (naming > best) {
			best = naming;
			*column = i;
		}
	}
	return best;
}

/* As in "//server/a.exe,488b07" below a row of as many cells. */
static bool is_data_after_all(const struct fm_grid *grid, const struct fm_row *row)
{
	size_t count = row->cells.ends.count;
	if (!grid->count || count != grid->rows[grid->count - 1].cells.ends.count)
		return false;
	for (size_t i = 1; i < count; i++)
		if (fm_likeness_at(row, i) == FM_LIKE_CODE)
			return true;
	return false;
}

static bool is_header_of_first_row(const struct fm_grid *grid, const struct fm_row *row)
{
	size_t column = 0;
	if (row->cells.ends.count != grid->rows[0].cells.ends.count || row->filled < 2 ||
	    row->best > FM_LIKE_TEXT || !fm_row_naming(grid, row, &column))
		return false;
	for (size_t i = 0; i < grid->count; i++)
		if (fm_row_naming(grid, &grid->rows[i], &column))
			return false;
	/* A remark would have more than a name between its commas. */
	struct fm_span name = fm_cell(&row->cells, column);
	return fm_naming_of(name, grid->wanted_name, true) || !fm_span_find(name, " ");
}

/* NumPy writes its header as a comment: "# hex,freq". */
static bool add_commented_header(struct fm_grid *grid, struct fm_span comment, char separator)
{
	struct fm_span rest = fm_trim_line(comment);
	if (!grid->count || !fm_span_take(&rest, "#"))
		return true;
	fm_span_skip_blanks(&rest);
	rest.end = comment.end + 1;
	struct fm_row row = { .start = rest.at, .end = rest.end };
	bool is_whole = fm_cells_take(&row.cells, &rest, separator) == FM_SPLIT_DONE;
	bool failed = row.cells.text.failed;
	if (is_whole && !failed)
		rate_row(&row);
	if (!row.filled || !is_header_of_first_row(grid, &row)) {
		fm_cells_free(&row.cells);
		return !failed;
	}
	memmove(grid->rows + 1, grid->rows, grid->count++ * sizeof row);
	grid->rows[0] = row;
	return true;
}

bool fm_grid_fill(struct fm_grid *grid, struct fm_span rest, char separator)
{
	struct fm_span comment = { 0 };
	fm_grid_clear(grid);
	for (bool gap = false; !fm_span_empty(rest) && grid->count < FM_SAMPLE_LINES;) {
		struct fm_row row = { .start = rest.at, .follows_gap = gap };
		struct fm_span after_row = rest;
		struct fm_span line = fm_span_take_until(&rest, '\n');
		/* With a tab after it, # is as likely the header over row numbers. */
		bool is_idle = fm_is_idle_line(line) && !fm_span_starts(line, "#\t");
		if (is_idle)
			after_row.end = rest.at;
		if (is_idle && !grid->count && !fm_span_empty(line) && line.end < rest.at)
			comment = line;
		bool is_row = fm_cells_take(&row.cells, &after_row, separator) == FM_SPLIT_DONE;
		if (row.cells.text.failed) {
			fm_cells_free(&row.cells);
			return false;
		}
		if (is_row) {
			rate_row(&row);
			row.end = rest.at = after_row.at;
		}
		gap = is_idle ? !is_row || !is_data_after_all(grid, &row)
			      : is_row && fm_cells_are_idle(&row.cells);
		if (!is_row || gap) {
			fm_cells_free(&row.cells);
			continue;
		}
		grid->width = FM_MAX(grid->width, row.cells.ends.count);
		grid->rows[grid->count++] = row;
	}
	return add_commented_header(grid, comment, separator);
}
