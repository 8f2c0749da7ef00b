#include "snippets/x86_64/cpu_name.h"

#include <cpuid.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static char known_name[FM_CPU_NAME_SIZE];

/* Each cpuid traps to the hypervisor in a virtual machine, so ask once. */
static void identify(void)
{
	unsigned a, b, c, d, vendor[3];
	__cpuid(0, a, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, a, b, c, d);
	unsigned family = a >> 8 & 15;
	unsigned model = (a >> 4 & 15) | (family >= 6 ? a >> 12 & 0xf0 : 0);
	family += family == 15 ? a >> 20 & 0xff : 0;
	(void)snprintf(known_name, sizeof known_name, "%.12s-%u-%u", (const char *)vendor, family,
		       model);
}

void fm_cpu_name(char name[FM_CPU_NAME_SIZE])
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	(void)pthread_once(&once, identify);
	memcpy(name, known_name, sizeof known_name);
}
