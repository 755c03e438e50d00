/* The earliest deadline that a refused contract could have. */
#include "admit/offers/search.h"
#include "base/instant.h"
#include "ledger/policies.h"

enum {
    FEW_CONTRACTS = 8,
    MOST_LATER_DEADLINES = 28,
};

bool deadline_is_met(struct call *call, struct contract_change change, int64_t deadline)
{
    GArray *windows = g_array_copy(terms_details(&change.terms)->contract.windows);
    g_array_index(windows, struct span, 0).end = deadline;
    details_set_array(&ledger_edit_details(call->ledger, &change.terms)->contract.windows, windows);
    return replan_would_grant(call->ledger, change, &call->cause);
}

static int contracts_during(const struct calendar *calendar, int64_t start, int64_t end)
{
    g_autoptr(GPtrArray) during = g_ptr_array_new();
    time_index_during(&calendar->time_index, start, end, during);
    int count = 0;
    for (guint i = 0; i < during->len; i++)
        count += terms_contract(&((struct promise *)during->pdata[i])->terms);
    return count;
}

/* The count gives one that moves nothing. Where nodes must be found or limits kept it is tried, and
 * put off if need be. Among few contracts it is then brought forward as far as moving them allows.
 */
int64_t offer_deadline(struct call *call, const struct contract_change *change)
{
    const struct calendar *calendar = change->pool->calendar;
    int64_t horizon = instant_horizon(call->moment.now);
    int64_t missed = change->stuck.end;
    if (terms_details(&change->terms)->when.rule)
        return NEVER;
    int64_t deadline = replan_earliest_deadline(call->ledger, change, horizon, &call->cause);
    const struct promise *old = change->replaces;
    bool placing =
        contract_needs_places(change) ||
        ledger_governs(call->ledger, old ? old->project : change->project, change->pool->row.name);
    for (int i = 0; deadline != NEVER && placing &&
                    (deadline <= missed || !deadline_is_met(call, *change, deadline));
         i++) {
        missed = MAX(missed, deadline);
        deadline = i < MOST_LATER_DEADLINES && missed < horizon
                       ? MIN(horizon, 2 * missed - change->stuck.start)
                       : NEVER;
    }
    if (deadline == NEVER ||
        (!placing && contracts_during(calendar, change->stuck.start, deadline) > FEW_CONTRACTS))
        return deadline;
    for (int64_t next = deadline - 1; missed + 1 < deadline;
         next = missed + (deadline - missed) / 2) {
        if (deadline_is_met(call, *change, next))
            deadline = next;
        else
            missed = next;
    }
    return deadline;
}
