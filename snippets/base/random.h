/* A seeded generator (SplitMix64), for retries and tests that must repeat exactly. */
#pragma once

#include <stdint.h>

static inline uint64_t fm_random(uint64_t *seed)
{
	uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
	mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
	return mixed ^ (mixed >> 31);
}

static inline uint64_t fm_random_below(uint64_t *seed, uint64_t bound)
{
	return fm_random(seed) % bound;
}
