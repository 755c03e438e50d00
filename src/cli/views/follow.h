/* Showing how promises are enforced. */
#ifndef EARMARK_CLI_VIEWS_FOLLOW_H
#define EARMARK_CLI_VIEWS_FOLLOW_H

#include "cli/views/wording.h"

/* The lines under a promise of a followed pool. For any other it prints nothing. */
void say_enforcement(const json_t *promise);

#endif
