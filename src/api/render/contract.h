/* A contract, as replies give it. */
#ifndef EARMARK_API_RENDER_CONTRACT_H
#define EARMARK_API_RENDER_CONTRACT_H

#include "api/call.h"

/* Sets what describes a contract, with the plan of the window that is open or next. */
void put_contract(json_t *object, const struct call *call, const struct promise_row *promise);

/* Sets the `occurrences` of a recurring contract that touch [start, end), each with its plan. */
void put_windows(json_t *object, const struct call *call, const struct terms *terms, int64_t start,
                 int64_t end);

#endif
