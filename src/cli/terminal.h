/* Writing for people. All text passes through text_printable(), so users' text stays text, and
 * colour is used only on a terminal. */
#ifndef EARMARK_CLI_TERMINAL_H
#define EARMARK_CLI_TERMINAL_H

#include <stdio.h>

#include "base/failure.h"
#include "base/text.h"

enum tone {
    TONE_PLAIN,
    TONE_STRONG,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD,
    TONE_CALM,
};

/* The escape that starts this tone on the stream, or ends any for TONE_PLAIN; or else "". */
const char *tone_code(FILE *stream, enum tone tone);

/* Prints a line. `lead`, which may be NULL, comes first, in the tone. */
void say_to(FILE *stream, enum tone tone, const char *lead, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

#define say(...) say_to(stdout, TONE_PLAIN, NULL, __VA_ARGS__)
#define announce(tone, lead, ...) say_to(stdout, tone, lead, __VA_ARGS__)

/* An indented line under a sentence, with its text in a column beside the label. */
#define say_detail(label, format, ...) say("  %-10s" format, label, __VA_ARGS__)

void blank_line(void);

/* How many columns the text, which is printable, takes. */
int text_width(const char *text);

/* The text, made printable, in exactly `width` columns: padded, or cut short with "...". The caller
 * frees it. */
char *text_fitted(const char *text, int width);

/* How many columns standard output has; 100 if it is no terminal. */
int terminal_width(void);

/* Whether a table has room for the columns that it can do without. */
bool terminal_is_wide(void);

struct table;

/* The headings are NULL-terminated. One that starts with '>' is of a right-aligned column. */
struct table *table_create(const char *const *headings);

/* Adds a row with a cell for each column, in which NULL is empty. */
void table_add(struct table *table, const char *const *cells);

/* Prints and frees the table. A column with no text in any row is left out. */
void table_finish(struct table *table);

#endif
