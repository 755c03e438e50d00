/* Contracts, as requests give them and replies describe them. */
#ifndef EARMARK_API_BOOKING_CONTRACTS_H
#define EARMARK_API_BOOKING_CONTRACTS_H

#include "admit/replan/contracts.h"
#include "api/call.h"

/* contract_terms.c */

/* Whether the request has any field that only a contract takes. */
bool contract_fields_given(const struct args *args);

/* Applies the fields to the change's terms, which are a new contract's or those that it
 * replaces. */
bool contract_read(struct call *call, const struct args *args, struct contract_change *change);

/* contract.c */

bool contract_update(struct call *call, const struct args *args, struct promise_ref part,
                     json_t *reply);

/* Gives up what is left of the window that opens then. */
bool contract_skip(struct call *call, struct promise_ref part, int64_t arrival, json_t *reply);

/* contract_reply.c */

/* Sets what describes a contract, with the plan of the window that is open or next. */
void put_contract(json_t *object, const struct call *call, const struct promise_row *promise);

/* Sets the `occurrences` of a recurring contract that touch [start, end), each with its plan. */
void put_windows(json_t *object, const struct terms *terms, int64_t start, int64_t end);

#endif
