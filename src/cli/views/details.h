/* What there is to say of a promise beyond its size and times. */
#ifndef EARMARK_CLI_VIEWS_DETAILS_H
#define EARMARK_CLI_VIEWS_DETAILS_H

#include "cli/views/wording.h"

bool is_finished(const json_t *promise);

/* The start of the occurrence that the request names, by its id or apart; or NULL. */
const char *occurrence_asked(const json_t *request);

/* Its state, or "overdue". */
const char *state_of(const json_t *promise);

/* Whether it has a placement that may still change. */
bool is_tentative(const json_t *promise);

/* The footnote to a table in which those are starred. */
void say_tentative(void);

/* A line for each of the first few of the reply's `borrowers`. */
void say_borrowers(const struct view *view, const json_t *reply);

/* A line for each thing that applies: its nodes and cores, its rule, who may use it, and how. */
void say_details(const struct view *view, const json_t *promise);

#endif
