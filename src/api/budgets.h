/* The budgets that requests get, and charging JSON to them. docs/limits.md states the figures. */
#ifndef EARMARK_API_BUDGETS_H
#define EARMARK_API_BUDGETS_H

#include "api/call.h"
#include "api/operations.h"

enum {
    /* What one user's requests may take of a transaction that others wait for. */
    WORK_A_TURN = 2000000,
    WORK_A_MICROSECOND = 100,
    WORK_A_ROW_STORED = 1000,
};

/* By who waits for the request meanwhile. */
enum budget_kind {
    BUDGET_BRIEF,   /* every writer, or all who share a worker */
    BUDGET_HOLDING, /* those who write to the same pools */
    BUDGET_FULL,    /* nobody */
};

struct budget budget_for(enum budget_kind kind, enum role role, const struct operation *operation);

/* Charges for reading a request, with any file that it holds. */
bool budget_read_request(struct budget *budget, const json_t *request);

/* Charges for a part of the reply, such as an item of a list that can be long. */
bool reply_charge(const struct call *call, const json_t *part);

/* Charges for whatever of the finished reply has not been charged for. */
bool budget_finish(struct budget *budget, const json_t *reply);

/* Says which limit of a full budget was passed, and how to ask for less. */
void budget_explain(const struct budget *budget, const struct operation *operation,
                    struct failure *failure);

#endif
