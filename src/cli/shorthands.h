/* --daily, --weekdays and --weekly: options that only the command line has, for common rules. */
#ifndef EARMARK_CLI_SHORTHANDS_H
#define EARMARK_CLI_SHORTHANDS_H

#include "api/field.h"

/* They go with every command that takes `repeat`. */
extern const struct field shorthand_fields[];

/* The days in "mon,wed" or "Monday-Thursday", as bits from Monday up. 0 if it is no such list. */
unsigned days_read(const char *text);

/* Replaces the request's shorthand, if it has one, with `repeat`, and gives a date to a new series'
 * times if they have none. */
bool shorthands_expand(json_t *request, struct failure *failure);

#endif
