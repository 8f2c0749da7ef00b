/* The CPU model to which a result belongs. */
#pragma once

enum { FM_CPU_NAME_SIZE = 32 };

/* As vendor-family-model. */
void fm_cpu_name(char name[FM_CPU_NAME_SIZE]);
