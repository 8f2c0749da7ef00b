#include "annotator/reproduce/scene.h"

#include <inttypes.h>

static bool failed_to_fetch(struct fm_scene *scene, size_t known, bool decodes)
{
	const struct fm_symptom *reported = &scene->crash->symptom;
	if (reported->access)
		return reported->access == FM_ACCESS_EXECUTE;
	if (!reported->has_address) {
		struct fm_crash_page page;
		fm_remains_page(&scene->modules, reported->rip, &page);
		return !(page.protection & PROT_EXEC) || page.presence == FM_PAGE_ABSENT ||
		       reported->rip >= FM_USER_LIMIT || (!known && !fm_is_mappable(reported->rip));
	}
	if (reported->address != reported->rip)
		return !decodes && known && reported->address == reported->rip + known;
	/* Only an instruction that writes to its own first byte has the same two addresses. */
	const struct fm_crash_region *region = fm_crash_region_at(scene->crash, reported->rip);
	return !decodes || !region || region->protection == FM_PROTECTION_UNKNOWN ||
	       !(region->protection & PROT_EXEC);
}

static void ask_for_code(struct fm_scene *scene)
{
	struct fm_crash *crash = scene->crash;
	const struct fm_module *module = fm_module_at(&scene->modules, crash->symptom.rip);
	const struct fm_crash_region *region = fm_crash_region_at(crash, crash->symptom.rip);
	const char *file = region && region->name ? fm_base_name(region->name) : NULL;
	bool is_core = crash->source == FM_SOURCE_CORE;
	fm_crash_refuse(crash, "The %s does not hold the instruction at 0x%" PRIx64 ".",
			is_core ? "core" : "report", crash->symptom.rip);
	if (is_core && module && !module->binary)
		fm_tell(&crash->problem,
			"Its file cannot be used: %s. Give the very file that crashed with "
			"--binary, or a copy of its machine's files with --sysroot.",
			module->doubt.message);
	else if (crash->source == FM_SOURCE_GDB)
		fm_tell(&crash->problem, "Add the output of \"x/8i $pc\".");
	else if (file && !is_core)
		fm_tell(&crash->problem, "Give that very build of the file %s with --binary.",
			file);
	else if (!is_core)
		fm_tell(&crash->problem, "A core file would.");
}

void fm_scene_find_instruction(struct fm_scene *scene)
{
	struct fm_crash *crash = scene->crash;
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t known = fm_remains_read(&scene->modules, crash->symptom.rip, bytes, sizeof bytes);
	struct fm_error ignored;
	bool decodes = fm_decode(bytes, known, &scene->instruction, &ignored);
	if (failed_to_fetch(scene, known, decodes))
		return;
	scene->has_instruction = decodes;
	if (!decodes && known < sizeof bytes)
		ask_for_code(scene);
	else if (!decodes)
		fm_crash_refuse(crash,
				"The bytes at 0x%" PRIx64 " are no instruction, so they cannot "
				"explain the fault. The code may have changed since it ran.",
				crash->symptom.rip);
}

void fm_scene_name_fault(struct fm_scene *scene, struct fm_finding *finding)
{
	const struct fm_crash *crash = scene->crash;
	struct fm_crash_symbol symbol = fm_remains_symbol(&scene->modules, crash->symptom.rip);
	if (!symbol.name && crash->symbol.size)
		fm_buffer_text(&finding->symbol, crash->symbol.data);
	else
		fm_remains_name(&scene->modules, crash->symptom.rip, &finding->symbol);
	if (symbol.file)
		fm_buffer_printf(&finding->source_line, "%s:%d", symbol.file, symbol.line);
}
