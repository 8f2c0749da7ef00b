#include "snippets/llvm/pasted.h"

#include "snippets/llvm/syntax.h"

/* Returns the statement's first word. */
static struct fm_span gather(struct fm_span statement, struct fm_syntax_clues *clues)
{
	fm_span_skip_blanks(&statement);
	struct fm_span word = fm_span_take_while(&statement, fm_is_symbol_character);
	if (fm_span_first(word) != '.')
		fm_gather_syntax_clues(word, fm_span_trim(statement), clues);
	return word;
}

/* Two words or more that no instruction could be, even a mistyped one. */
static bool is_prose(struct fm_span text)
{
	struct fm_syntax_clues clues = { 0 };
	text = fm_span_trim(text);
	struct fm_span word = gather(text, &clues);
	return fm_is_letter(fm_span_first(word)) && word.end < text.end && *word.end == ' ' &&
	       !fm_is_mnemonic(word) && !fm_span_starts(word, "j") && !clues.att && !clues.intel;
}

/* To LLVM a semicolon separates statements. It starts comments instead in Intel text where one
 * plainly does, and where none is written as separators are, close behind its statement. */
static bool has_semicolon_comments(struct fm_span rest)
{
	struct fm_syntax_clues clues = { 0 };
	bool has_comment = false;
	if (!fm_span_find(rest, ";") || fm_span_find(rest, "_syntax"))
		return false;
	while (!fm_span_empty(rest) && !clues.att) {
		struct fm_span line = fm_span_take_until(&rest, '\n');
		line = fm_span_take_until(&line, '#');
		struct fm_span code = fm_span_take_until(&line, ';');
		gather(code, &clues);
		if (fm_span_empty(line))
			continue;
		if (!fm_span_empty(code) && !fm_is_blank(fm_span_last(code)))
			return false;
		has_comment = has_comment || fm_span_empty(fm_span_trim(code)) || is_prose(line);
	}
	return has_comment && clues.intel && !clues.att;
}

void fm_blank_pasted_marks(char *text, size_t size)
{
	struct fm_span rest = fm_span_of(text, size);
	bool has_comments = has_semicolon_comments(rest);
	while (!fm_span_empty(rest)) {
		struct fm_span line = fm_span_take_until(&rest, '\n');
		const char *semicolon = has_comments ? fm_span_find(line, ";") : NULL;
		if (fm_span_starts(fm_span_trim(line), "```"))
			memset(text + (line.at - text), ' ', fm_span_size(line));
		else if (semicolon)
			text[semicolon - text] = '#';
	}
}
