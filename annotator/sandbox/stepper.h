/* A sandboxed child driven by hand: map pages anywhere, then run one instruction at a time. */
#pragma once

#include "snippets/types/state.h"

/* Belongs to the thread that created it. Its address space starts empty. */
struct fm_stepper;

bool fm_stepper_create(struct fm_stepper **stepper, struct fm_error *error);
void fm_stepper_destroy(struct fm_stepper *stepper);

/* Unmaps every page. */
bool fm_stepper_clear(struct fm_stepper *stepper, struct fm_error *error);

/* Maps one page with PROT_ flags and contents, leaving the registers as they are. *refusal is 0,
 * or the errno with which the kernel refused the address. */
bool fm_stepper_map(struct fm_stepper *stepper, uint64_t address, int protection,
		    const uint8_t contents[FM_PAGE_SIZE], int *refusal, struct fm_error *error);

/* Sets every register from the state, and looks at nothing else in it. */
bool fm_stepper_load(struct fm_stepper *stepper, const struct fm_state *state, uint64_t rip,
		     struct fm_error *error);

enum fm_step_result { FM_STEP_DONE, FM_STEP_SIGNAL, FM_STEP_SYSCALL };

struct fm_step {
	enum fm_step_result result; /* a system call is never carried out */
	int signal;
	int code;          /* si_code */
	uint64_t address;  /* si_addr */
	struct fm_cpu cpu; /* afterwards; at a fault, rip is the faulting instruction */
};

/* After a fault, map the page and step again to retry the instruction. */
bool fm_stepper_step(struct fm_stepper *stepper, struct fm_step *step, struct fm_error *error);

/* Reads pages as they are now, whatever their protection. False when one is not mapped. */
bool fm_stepper_read(const struct fm_stepper *stepper, uint64_t address, void *bytes, size_t size);
