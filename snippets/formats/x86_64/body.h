/* Code as the body of a snippet file, and what llvm-exegesis will make of that body. */
#pragma once

#include "snippets/llvm/llvm.h"

enum { FM_MAX_INSTRUCTION_SIZE = 15 };

/* An instruction that LLVM writes in another way with the same effect. */
struct fm_respelling {
	uint32_t offset;
	uint8_t size;
	uint8_t bytes[FM_MAX_INSTRUCTION_SIZE];
};

struct fm_body {
	struct fm_listing listing;
	struct fm_buffer text;    /* a line for each prefix and each instruction */
	size_t statements;        /* the lines, which llvm-exegesis counts as instructions */
	struct fm_buffer encoded; /* what llvm-exegesis generates for one copy */
	char *obstacle;           /* why it would reject or change the code; NULL if it would not */
	FM_ARRAY(struct fm_respelling) respellings; /* each is an obstacle too */
	/* The first instruction that survives only as text, and not as LLVM decodes it. */
	const struct fm_listing_line *needs_text;
};

/* A zeroed body is empty, and so is a freed one. */
void fm_body_free(struct fm_body *body);

/* Gives an empty body its listing, text and statements. The code must be whole instructions. */
bool fm_body_write(struct fm_llvm *llvm, const uint8_t *code, size_t size, struct fm_body *body,
		   struct fm_error *error);

/* The same, and then assembles the text to learn the rest. */
bool fm_body_check(struct fm_llvm *llvm, const uint8_t *code, size_t size, struct fm_body *body,
		   struct fm_error *error);

/* The instruction that holds this offset, as text. */
const char *fm_body_instruction(const struct fm_body *body, uint32_t offset);

/* What matters to llvm-exegesis in a body's text, and cannot be told from its code. */
struct fm_spelling {
	size_t prefix_lines; /* statements that are a prefix and nothing else */
	bool has_data;       /* .byte and its kin */
	bool has_addr32;
};

struct fm_spelling fm_spelling_of(const char *assembly);
