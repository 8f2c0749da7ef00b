/* What came of running a crash again, and the three ways to word it. */
#pragma once

#include "snippets/crash/remains.h"

enum fm_cause {
	FM_CAUSE_UNKNOWN,
	FM_CAUSE_NULL_ACCESS,
	FM_CAUSE_NON_CANONICAL,
	FM_CAUSE_MISALIGNED,
	FM_CAUSE_READ_ONLY,
	FM_CAUSE_STACK_OVERFLOW,
	FM_CAUSE_BAD_JUMP,
	FM_CAUSE_UNMAPPED,
	FM_CAUSE_COUNT,
};

/* In the order of the enum; NULL for the unknown one. */
extern const char *const fm_cause_names[];

/* What a run takes of rflags: the arithmetic flags, DF and AC. The rest belong to the kernel and
 * to debuggers. */
#define FM_RERUN_RFLAGS UINT64_C(0x40cd5)

/* What a run started from, and how it ended. A zeroed one is empty. */
struct fm_rerun {
	struct fm_register_set registers;
	/* For each register that the instruction reads, how many of its bytes; else 0. */
	uint8_t read_sizes[FM_REGISTER_COUNT];
	FM_ARRAY(struct fm_crash_page *) pages; /* those that it touched, in order of address */
	/* With no signal when the instruction completed. The address of a general-protection fault
	 * is that of its operand or its target, and not the zero in si_addr. */
	struct fm_symptom symptom;
	enum fm_provenance address_provenance;
};

void fm_rerun_free(struct fm_rerun *run);
/* NULL when the run did not map it. */
struct fm_crash_page *fm_rerun_page(const struct fm_rerun *run, uint64_t address);
/* Whether si_addr holds the address. */
bool fm_is_page_fault(const struct fm_symptom *symptom);

struct fm_code_line {
	uint64_t address;
	uint8_t size;
	uint8_t bytes[15];
	char *text;
	bool is_origin; /* it had a part in making the bad value */
};

/* A register or a stack word whose value lies in a mapping. */
struct fm_pointer {
	enum fm_register holder; /* FM_NO_REGISTER for a stack word */
	uint64_t slot;           /* the stack word's address */
	uint64_t value;
	const struct fm_crash_region *region;
	char *symbol; /* may be NULL */
};

/* A zeroed finding is empty. It borrows its crash. */
struct fm_finding {
	const struct fm_crash *crash;
	uint64_t index;
	struct fm_buffer id;

	bool reproduced;
	enum fm_cause cause;
	unsigned other_causes; /* a bit for each that would give the same report */
	bool ran;
	struct fm_rerun run;
	/* The report's own account, completed from the run only where the two agree. */
	struct fm_symptom fault;
	enum fm_provenance address_provenance;

	struct fm_buffer symbol;
	struct fm_buffer source_line;
	FM_ARRAY(struct fm_code_line) listing;
	FM_ARRAY(struct fm_pointer) pointers;
	struct fm_buffer message;
};

void fm_finding_free(struct fm_finding *finding);

/* The text of the listing's line at the address, or NULL. */
const char *fm_finding_instruction(const struct fm_finding *finding, uint64_t address);
/* Those of the run, or else those of the report. */
const struct fm_register_set *fm_finding_registers(const struct fm_finding *finding);

/* One line of JSON with its line end. */
void fm_finding_write_json(const struct fm_finding *finding, struct fm_buffer *out);
void fm_finding_write_text(const struct fm_finding *finding, struct fm_buffer *out);
/* A C program that dies as the run did. Only for a finding that ran and was reproduced. */
void fm_finding_write_c(const struct fm_finding *finding, struct fm_buffer *out);
