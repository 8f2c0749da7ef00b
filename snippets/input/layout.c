#include "snippets/input/layout.h"

#include "snippets/input/feed.h"
#include "snippets/input/hex.h"

#define NONE SIZE_MAX

enum { MOST_COLUMNS = 256 }; /* that are searched for code; a name finds any */

/* How surely a header's cell names the column of code. */
enum naming { NAMES_NOTHING, NAMES_PERHAPS, NAMES_ASSEMBLY, NAMES_HEX_PERHAPS, NAMES_HEX };

struct row {
	const char *start;
	const char *end;
	struct fm_cells cells;
	uint8_t likeness[MOST_COLUMNS];
	enum fm_likeness best;
	size_t filled;
	bool follows_gap;
};

/* The sample, as one separator divides it. */
struct grid {
	struct row rows[FM_SAMPLE_LINES];
	size_t count;
	size_t width;
	const char *wanted_name;
	size_t wanted_column;
	bool may_list_bytes; /* the user has not said that there are columns */
};

static void clear_grid(struct grid *grid)
{
	for (size_t i = 0; i < grid->count; i++)
		fm_cells_free(&grid->rows[i].cells);
	grid->count = grid->width = 0;
}

static void rate_row(struct row *row)
{
	for (size_t i = 0; i < FM_MIN(row->cells.ends.count, MOST_COLUMNS); i++) {
		struct fm_span cell = fm_cell(&row->cells, i);
		row->filled += !fm_span_empty(cell);
		row->likeness[i] = (uint8_t)fm_hex_likeness(cell);
		row->best = FM_MAX(row->best, row->likeness[i]);
	}
}

static bool fill_grid(struct grid *grid, struct fm_span rest, char separator)
{
	clear_grid(grid);
	for (bool gap = false; !fm_span_empty(rest) && grid->count < FM_SAMPLE_LINES;) {
		struct row row = { .start = rest.at, .follows_gap = gap };
		struct fm_span after_line = rest;
		struct fm_span line = fm_span_take_until(&after_line, '\n');
		/* With a tab after it, # is as likely the header over row numbers. */
		bool is_idle = fm_is_idle_line(line) && !fm_span_starts(line, "#\t");
		bool is_row =
			!is_idle && fm_cells_take(&row.cells, &rest, separator) == FM_SPLIT_DONE;
		bool failed = row.cells.text.failed;
		if (!is_row)
			rest = after_line;
		gap = is_row ? !failed && fm_cells_are_idle(&row.cells) : is_idle;
		if (failed || !is_row || gap) {
			fm_cells_free(&row.cells);
			if (failed)
				return false;
			continue;
		}
		row.end = rest.at;
		rate_row(&row);
		grid->width = FM_MAX(grid->width, row.cells.ends.count);
		grid->rows[grid->count++] = row;
	}
	return true;
}

static bool is_filler(char character)
{
	return fm_is_blank(character) || fm_is_among(character, "_-.()");
}

/* "Machine Code" and "machine_code" are one name. */
static bool is_name(struct fm_span cell, const char *name)
{
	for (;; name++, cell.at++) {
		fm_span_take_while(&cell, is_filler);
		while (is_filler(*name))
			name++;
		if (!*name || fm_span_empty(cell) || strncasecmp(cell.at, name, 1) != 0)
			return !*name && fm_span_empty(cell);
	}
}

static bool is_any_name(struct fm_span cell, const char *const names[])
{
	while (*names && !is_name(cell, *names))
		names++;
	return *names != NULL;
}

static enum naming naming_of(const struct grid *grid, struct fm_span cell)
{
	enum { LONGEST_NAME = 24 };
	if (grid->wanted_name && strcmp(cell.at, grid->wanted_name) == 0)
		return NAMES_HEX;
	if (grid->wanted_name)
		return is_name(cell, grid->wanted_name) ? NAMES_HEX_PERHAPS : NAMES_NOTHING;
	if (is_name(cell, "hex"))
		return NAMES_HEX;
	if (is_any_name(cell, FM_WORDS("asm", "assembly")))
		return NAMES_ASSEMBLY;
	if (is_any_name(cell, FM_WORDS("hexcode", "hexbytes", "hexstring", "codehex", "blockhex",
				       "byteshex", "hexadecimal", "machinecode")) ||
	    (grid->width > 1 && fm_span_size(cell) <= LONGEST_NAME && strcasestr(cell.at, "hex")))
		return NAMES_HEX_PERHAPS;
	return is_any_name(cell, FM_WORDS("code", "bytes", "encoding", "opcode", "opcodes", "block",
					  "blocks", "basicblock", "snippet", "snippets"))
		       ? NAMES_PERHAPS
		       : NAMES_NOTHING;
}

static enum naming best_naming(const struct grid *grid, const struct row *row, size_t *column)
{
	enum naming best = NAMES_NOTHING;
	for (size_t i = 0; i < row->cells.ends.count; i++) {
		enum naming naming = naming_of(grid, fm_cell(&row->cells, i));
		if (naming > best) {
			best = naming;
			*column = i;
		}
	}
	return best;
}

static enum fm_likeness likeness_at(const struct row *row, size_t column)
{
	return column < MOST_COLUMNS ? row->likeness[column] : FM_LIKE_TEXT;
}

/* Titles and notes may use the same words, so it is the last such row above the code. */
static size_t find_named_header(const struct grid *grid, enum naming *naming, size_t *column)
{
	size_t header = NONE;
	for (size_t i = 0; i < grid->count; i++) {
		const struct row *row = &grid->rows[i];
		size_t named = 0;
		enum naming found = best_naming(grid, row, &named);
		bool is_wanted = found && grid->wanted_name && header == NONE;
		if (!is_wanted &&
		    (row->best == FM_LIKE_CODE || likeness_at(row, *column) >= FM_LIKE_EITHER))
			break;
		if (found && (found >= *naming || row->filled > grid->rows[header].filled)) {
			header = i;
			*naming = found;
			*column = named;
		}
	}
	return header;
}

struct tally {
	unsigned score;
	size_t sure;
	size_t likely;
};

static struct tally tally_column(const struct grid *grid, size_t first_row, size_t column)
{
	static const unsigned weights[] = {
		[FM_LIKE_EITHER] = 2, [FM_LIKE_DAMAGED] = 3, [FM_LIKE_CODE] = 6
	};
	struct tally tally = { 0 };
	for (size_t i = first_row; i < grid->count; i++) {
		enum fm_likeness likeness = likeness_at(&grid->rows[i], column);
		tally.score += weights[likeness];
		tally.sure += likeness == FM_LIKE_CODE;
		tally.likely += likeness >= FM_LIKE_EITHER;
	}
	return tally;
}

/* The column that looks most like code, or the preferred one if it is as good. */
static size_t vote(const struct grid *grid, size_t first_row, size_t preferred, bool is_named,
		   struct fm_error *doubt)
{
	size_t width = FM_MIN(grid->width, MOST_COLUMNS);
	size_t winner = preferred;
	struct tally best = tally_column(grid, first_row, preferred);
	if (is_named && best.sure)
		return preferred;
	for (size_t i = 0; i < width; i++) {
		struct tally tally = tally_column(grid, first_row, i);
		/* Counts and sizes are often instructions by chance, which moves nothing. */
		if (tally.score > best.score && (tally.sure || !best.likely || best.sure)) {
			best = tally;
			winner = i;
		}
	}
	for (size_t i = 0; best.sure && i < width; i++)
		if (i != winner && tally_column(grid, first_row, i).sure >= best.sure)
			fm_error_set(doubt, 0,
				     "columns %zu and %zu both hold code; choose one with --column",
				     FM_MIN(i, winner) + 1, FM_MAX(i, winner) + 1);
	return winner;
}

static bool is_all_words(const struct row *row)
{
	for (size_t i = 0; i < row->cells.ends.count; i++)
		if (fm_is_digit(fm_span_first(fm_cell(&row->cells, i))))
			return false;
	return row->best < FM_LIKE_CODE;
}

/* One word above a list of hex is more likely a bad row, and must not vanish. */
static bool is_title(const struct row *row, const struct row *first_code)
{
	return row->filled == 1 && row->best == FM_LIKE_TEXT &&
	       (first_code->filled > 1 || memchr(row->cells.text.data, ' ', row->cells.text.size));
}

/* With no name to go by, finds what stands above the first row of code. */
static size_t find_unnamed_body(const struct grid *grid, struct fm_layout *layout)
{
	size_t first = 0;
	for (; first < grid->count; first++) {
		const struct row *row = &grid->rows[first];
		if (likeness_at(row, layout->code_column) > FM_LIKE_TEXT ||
		    (row->best && fm_span_empty(fm_cell(&row->cells, layout->code_column))))
			break;
	}
	if (!first || first == grid->count)
		return 0;
	const struct row *above = &grid->rows[first - 1];
	if (above->filled > 1 && above->cells.ends.count >= grid->rows[first].filled &&
	    is_all_words(above)) {
		layout->header = above->start;
		return first;
	}
	size_t body = first;
	while (body && !grid->rows[body].follows_gap)
		body--;
	while (body < first && is_title(&grid->rows[body], &grid->rows[first]))
		body++;
	return body;
}

static void report_missing_name(const struct grid *grid, struct fm_layout *layout)
{
	FM_AUTO_BUFFER struct fm_buffer names = { 0 };
	for (size_t i = 0; i < grid->count; i++) {
		const struct fm_cells *cells = &grid->rows[i].cells;
		for (size_t j = 0; grid->rows[i].start == layout->header && j < cells->ends.count;
		     j++)
			fm_buffer_printf(&names, "%s%.32s", j ? ", " : "; there are ",
					 fm_cell(cells, j).at);
	}
	fm_error_set(&layout->doubt, 0, "no column is named '%.64s'%.300s", grid->wanted_name,
		     names.size ? names.data
				: "; the table has no header, so give a number from 1");
}

static void lay_out(const struct grid *grid, struct fm_layout *layout)
{
	enum naming naming = NAMES_NOTHING;
	size_t named = 0;
	size_t header = find_named_header(grid, &naming, &named);
	size_t body = header == NONE ? 0 : header + 1;
	layout->is_named = header != NONE;
	if (grid->wanted_column != NONE)
		layout->code_column = grid->wanted_column;
	else if (naming == NAMES_HEX || (naming && grid->wanted_name))
		layout->code_column = named;
	else
		layout->code_column = vote(grid, body, named, layout->is_named, &layout->doubt);
	if (naming == NAMES_ASSEMBLY && grid->wanted_column == NONE &&
	    !tally_column(grid, body, layout->code_column).sure)
		layout->code_column = named;

	if (layout->is_named) {
		layout->header = grid->rows[header].start;
		layout->is_assembly =
			is_any_name(fm_cell(&grid->rows[header].cells, layout->code_column),
				    FM_WORDS("asm", "assembly"));
	} else {
		body = find_unnamed_body(grid, layout);
	}
	if (grid->wanted_name && !layout->is_named)
		report_missing_name(grid, layout);
	if (body)
		layout->body = grid->rows[body - 1].end;
	struct tally tally = tally_column(grid, body, layout->code_column);
	layout->code_rows = tally.likely;
	layout->body_rows = grid->count - body;
	layout->score = tally.score + 4 * naming;
}

/* How many single bytes the line lists, or 0 if it is no such list. */
static size_t count_listed_bytes(struct fm_span line)
{
	FM_AUTO_BUFFER struct fm_buffer code = { 0 };
	struct fm_error ignored;
	if (!fm_hex_read(line, &code, &ignored) || fm_span_find(line, "\",\""))
		return 0;
	size_t separators = 0;
	for (line = fm_span_trim(line); line.at < line.end && !fm_is_among(*line.at, "#/");
	     line.at++)
		separators += fm_is_among(*line.at, ",\t");
	return separators + 1 >= code.size ? code.size : 0;
}

bool fm_is_byte_list(struct fm_span line)
{
	if (count_listed_bytes(line) < 2)
		return false;
	/* A count may follow one byte of code, but not one with a letter in it. */
	line = fm_span_trim(line);
	while (!fm_is_among(*line.at, ",\t"))
		line.at++;
	for (; line.at < line.end && !fm_is_among(*line.at, "#/"); line.at++)
		if (fm_is_letter(*line.at))
			return true;
	return false;
}

/* "48,8b,07" is one snippet, and "90,10" is one with its count. */
static void consider_byte_lists(struct fm_span rest, struct fm_layout *layout)
{
	size_t longest = 0;
	bool is_sure = false;
	while (!fm_span_empty(rest)) {
		struct fm_span line = fm_span_take_until(&rest, '\n');
		size_t count = count_listed_bytes(line);
		if (!count && !fm_is_idle_line(line) &&
		    fm_hex_likeness(fm_span_take_until(&line, layout->separator)) == FM_LIKE_CODE)
			return;
		longest = FM_MAX(longest, count);
		is_sure |= count && fm_is_byte_list(line);
	}
	layout->is_whole_line = is_sure;
	if (!is_sure && longest > 2)
		fm_error_set(&layout->doubt, 0,
			     "the rows may be lists of bytes, or a byte and other columns; give "
			     "--input-format hex or --column 1");
}

static bool try_separator(struct grid *grid, struct fm_span sample, char separator,
			  struct fm_layout *layout)
{
	*layout = (struct fm_layout){ .separator = separator, .body = sample.at };
	if (!fill_grid(grid, sample, separator))
		return false;
	lay_out(grid, layout);
	return true;
}

static bool is_one_snippet(const struct row *row)
{
	return fm_is_byte_list((struct fm_span){ row->start, row->end }) ||
	       (row->likeness[0] >= FM_LIKE_EITHER && strpbrk(row->cells.text.data, "#/"));
}

/* Whether the separator divides the header, or with none, any row below the titles. */
static bool divides(const struct grid *grid, const struct fm_layout *layout)
{
	for (size_t i = 0; i < grid->count; i++) {
		const struct row *row = &grid->rows[i];
		if (row->cells.ends.count > 1 &&
		    (layout->header ? row->start == layout->header
				    : row->start >= layout->body &&
					      (!grid->may_list_bytes || !is_one_snippet(row))))
			return true;
	}
	return false;
}

static bool choose_separator(struct grid *grid, struct fm_span sample, const char *separators,
			     struct fm_layout *best)
{
	bool found = false;
	for (; *separators; separators++) {
		struct fm_layout layout;
		if (!fm_span_find(sample, (char[]){ *separators, '\0' }))
			continue;
		if (!try_separator(grid, sample, *separators, &layout))
			return false;
		if (divides(grid, &layout) && (!found || layout.score > best->score)) {
			*best = layout;
			found = true;
		}
	}
	return found || try_separator(grid, sample, '\0', best);
}

/* Excel reads a first line such as "sep=;". */
static char take_declared_separator(struct fm_span *sample)
{
	struct fm_span rest = *sample;
	struct fm_span line = fm_span_take_until(&rest, '\n');
	fm_span_take(&line, FM_BYTE_ORDER_MARK);
	fm_span_take(&line, "\"");
	if (!fm_span_take(&line, "sep=") || fm_span_empty(line))
		return '\0';
	*sample = rest;
	return *line.at;
}

static size_t column_number(const char *name)
{
	char *end = NULL;
	size_t number = name && fm_is_digit(*name) ? strtoul(name, &end, 10) : 0;
	return number && !*end ? number - 1 : NONE;
}

static bool find(struct grid *grid, struct fm_layout *layout, struct fm_span sample,
		 const struct fm_input_settings *settings)
{
	char declared[] = { take_declared_separator(&sample), '\0' };
	const char *separators = *declared                          ? declared
				 : settings->format == FM_INPUT_TSV ? "\t"
				 : settings->format == FM_INPUT_HEX ? ""
								    : FM_SEPARATORS;
	if (!choose_separator(grid, sample, separators, layout))
		return false;
	if (!layout->header && grid->may_list_bytes)
		consider_byte_lists((struct fm_span){ layout->body, sample.end }, layout);
	bool is_list = layout->is_whole_line;
	if (is_list && !try_separator(grid, sample, '\0', layout))
		return false;
	layout->is_whole_line = is_list || settings->format == FM_INPUT_HEX ||
				(layout->header && !layout->separator);
	return true;
}

bool fm_layout_find(struct fm_layout *layout, struct fm_span sample,
		    const struct fm_input_settings *settings)
{
	FM_AUTO_FREE struct grid *grid = calloc(1, sizeof *grid);
	if (!grid)
		return false;
	grid->wanted_column = column_number(settings->column);
	grid->wanted_name = grid->wanted_column == NONE ? settings->column : NULL;
	grid->may_list_bytes = !settings->column && settings->format == FM_INPUT_AUTO;
	bool found = find(grid, layout, sample, settings);
	clear_grid(grid);
	return found;
}
