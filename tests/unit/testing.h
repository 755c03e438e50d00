/* cmocka, after the headers that it needs. */
#ifndef EARMARK_TESTS_TESTING_H
#define EARMARK_TESTS_TESTING_H

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

#endif
