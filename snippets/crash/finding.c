#include "snippets/crash/finding.h"

#include <signal.h>

const char *const fm_cause_names[] = {
	NULL,        "null-access",    "non-canonical", "misaligned",
	"read-only", "stack-overflow", "bad-jump",      "unmapped",
};

void fm_rerun_free(struct fm_rerun *run)
{
	for (size_t i = 0; i < run->pages.count; i++)
		free(run->pages.items[i]);
	free(run->pages.items);
	free(run->registers.all.items);
	*run = (struct fm_rerun){ 0 };
}

struct fm_crash_page *fm_rerun_page(const struct fm_rerun *run, uint64_t address)
{
	for (size_t i = 0; i < run->pages.count; i++)
		if (run->pages.items[i]->address == fm_page_floor(address))
			return run->pages.items[i];
	return NULL;
}

bool fm_is_page_fault(const struct fm_symptom *symptom)
{
	return symptom->signal == SIGSEGV &&
	       (symptom->code == SEGV_MAPERR || symptom->code == SEGV_ACCERR);
}

void fm_finding_free(struct fm_finding *finding)
{
	for (size_t i = 0; i < finding->listing.count; i++)
		free(finding->listing.items[i].text);
	for (size_t i = 0; i < finding->pointers.count; i++)
		free(finding->pointers.items[i].symbol);
	free(finding->listing.items);
	free(finding->pointers.items);
	fm_rerun_free(&finding->run);
	fm_buffer_free(&finding->id);
	fm_buffer_free(&finding->symbol);
	fm_buffer_free(&finding->source_line);
	fm_buffer_free(&finding->message);
	*finding = (struct fm_finding){ 0 };
}

const char *fm_finding_instruction(const struct fm_finding *finding, uint64_t address)
{
	for (size_t i = 0; i < finding->listing.count; i++)
		if (finding->listing.items[i].address == address)
			return finding->listing.items[i].text;
	return NULL;
}

const struct fm_register_set *fm_finding_registers(const struct fm_finding *finding)
{
	return finding->ran ? &finding->run.registers : &finding->crash->registers;
}
