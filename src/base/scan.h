/* Steps for reading text from left to right. Each moves `*at` only if it matches. */
#ifndef EARMARK_BASE_SCAN_H
#define EARMARK_BASE_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/text.h"

/* Skips blanks, no-break spaces among them. Returns whether there were any. */
bool scan_blanks(const char **at);

/* Skips blanks and returns whether the text ends there. */
bool scan_end(const char **at);

/* Takes one of the characters in `set` and returns it, or returns 0. */
char scan_one_of(const char **at, const char *set);

/* Takes the rest of a line with its ending, of any kind. Returns its length without that. */
size_t scan_line(const char **at);

/* Takes a whole run of letters if it is one of the NULL-terminated `words`, in any case.
 * Returns its position in the list, or -1. */
int scan_word(const char **at, const char *const *words);

/* Takes a run of digits and returns how many there were. The value saturates at INT64_MAX. */
int scan_digits(const char **at, int64_t *value);

/* A number such as 12 or 1.5. */
struct decimal {
    int64_t whole;
    int64_t millionths;
};

/* Takes a number with up to six places after a point, or up to two after a comma. */
bool scan_decimal(const char **at, struct decimal *number);

/* number * unit, rounded down, or INT64_MAX if that is too large. */
int64_t decimal_times(struct decimal number, int64_t unit);

#endif
