/* Core-hours and their cost, as replies give them. */
#ifndef EARMARK_API_POLICY_USAGE_H
#define EARMARK_API_POLICY_USAGE_H

#include "api/call.h"
#include "ledger/meter.h"

/* Sets `used`, `idle`, `charged` and `cost` for the filter's one project. */
bool put_project_usage(json_t *object, struct call *call, struct meter_filter filter);

/* usage_csv.c: puts `csv` in place of the reply's `rows`. */
void put_usage_csv(json_t *reply, const struct call *call, enum grouping by);

#endif
