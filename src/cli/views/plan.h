/* A contract's plan, drawn inside its window and listed. */
#ifndef EARMARK_CLI_VIEWS_PLAN_H
#define EARMARK_CLI_VIEWS_PLAN_H

#include "cli/views/wording.h"

/* A chart with a row for each stage, and the first and last waves. Nothing if it has no plan,
 * or was cancelled. */
void print_plan(const struct view *view, const json_t *contract);

#endif
