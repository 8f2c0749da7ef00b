/* The run that annotate and verify share: from the reader, through a backend, to the output. */
#pragma once

#include "tools/command/output.h"
#include "tools/command/plan.h"

enum fm_exit fm_run_batch(const struct fm_arguments *arguments, enum faultmap_operation operation);
