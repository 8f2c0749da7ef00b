/* cmocka, after the headers that it needs. The runtime borrows nothing from the other folders. */
#pragma once

#include "support.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **fixture)
