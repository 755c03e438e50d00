/* A series, in words and in a table. */
#ifndef EARMARK_CLI_VIEWS_SERIES_H
#define EARMARK_CLI_VIEWS_SERIES_H

#include "base/recurrence.h"
#include "cli/views/wording.h"

/* Whether it repeats, be it a reservation or a contract. */
bool is_series(const json_t *promise);

/* What the reply says of the first occurrence and the rule, which it borrows. It has no zone. */
struct recurrence series_pattern(const json_t *series);

/* "every Mon, Wed", or the rule itself if it has no short wording. */
struct short_text rule_text(const json_t *series);

/* "every Mon, Wed at 09:00 (America/Denver) for 2h" */
struct short_text series_text(const json_t *series);

/* Its rule, the occurrence that is running or next, and those that it skips. */
void say_series(const struct view *view, const json_t *series);

/* The first several, or all those of a span that the request gave an end. */
void print_occurrences(const struct view *view, const json_t *series);

/* The series' occurrence that runs at this time, given as a user would. The caller owns it. NULL if
 * there is none. */
json_t *ask_occurrence(const struct view *view, const json_t *series, const char *time);

#endif
