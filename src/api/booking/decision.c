#include "api/booking/decision.h"

#include "admit/replan/contracts.h"
#include "count/first_available.h"

enum {
    MOST_POSTPONEMENTS = 32
};

bool part_is_enforced(const struct booking_part *proposal)
{
    /* Advisory mode gives a guest no right to more than the reservation. */
    return proposal->draft.terms.kind != KIND_OUTAGE &&
           (!proposal->pool->row.advisory || proposal->confined);
}

bool part_needs_trial(const struct booking_part *proposal)
{
    const struct draft *draft = &proposal->draft;
    return terms_first_available(&draft->terms) || calendar_has(draft->calendar, GROUP_CONTRACTS) ||
           (place_needed(draft->calendar, &draft->terms) &&
            !place_assured(draft->calendar, &draft->terms));
}

/* The count may allow a first-available reservation's new slots sooner than the nodes do. */
static bool postpone(struct call *call, struct booking_part *proposal, enum effort effort)
{
    struct draft later = proposal->draft;
    const struct terms *old = later.replaces ? &later.replaces->terms : NULL;
    struct count_query query = part_query(call, proposal);
    int64_t retry_at = proposal->result.retry_at;
    for (int i = 0; i < MOST_POSTPONEMENTS && (!old || later.terms.count > old->count); i++) {
        int64_t from = MAX(terms_full_at(&later.terms), call->moment.now);
        from =
            retry_at > from ? retry_at : calendar_next_end(later.calendar, from, later.terms.end);
        from = from < later.terms.end ? arrivals_full_at(&query, from) : later.terms.end;
        if (from == later.terms.end)
            break;
        GArray *spans = arrivals_adjust(later.calendar, old, &later.terms, from);
        details_set_array(&ledger_edit_details(call->ledger, &later.terms)->when.arrivals, spans);
        struct placement_result result = {0};
        if (place(&later, MIN(effort, EFFORT_BRIEF), &result)) {
            placement_result_clear(&proposal->result);
            proposal->result = result;
            proposal->draft = later;
            return true;
        }
        retry_at = result.retry_at;
        placement_result_clear(&result);
    }
    return false;
}

bool try_place(struct call *call, struct booking_part *proposal, enum effort effort)
{
    const struct draft *draft = &proposal->draft;
    if (!place_needed(draft->calendar, &draft->terms) || place(draft, effort, &proposal->result))
        return true;
    if (place_assured(draft->calendar, &draft->terms)) {
        placement_result_clear(&proposal->result);
        return true;
    }
    return terms_first_available(&draft->terms) && !terms_details(&draft->terms)->where.per_node &&
           postpone(call, proposal, effort);
}

/* What a first-available reservation has been given must fit in all of an extension, but what it
 * gains only from when it is full. */
static bool count_fits(const struct call *call, struct booking_part *proposal)
{
    const struct draft *draft = &proposal->draft;
    struct shortage *shortage = &proposal->result.shortage;
    struct count_query query = part_query(call, proposal);
    if (!draft->replaces || !terms_first_available(&draft->terms))
        return room_admits(&query, shortage);
    struct count_query given = query;
    given.count = MIN(query.count, draft->replaces->terms.count);
    query.start = MAX(query.start, terms_full_at(&draft->terms));
    return room_admits(&given, shortage) && room_admits(&query, shortage);
}

/* A guest is short of what the reservation has left, whatever the rest of the pool holds. */
static void blame_the_reservation(const struct call *call, struct booking_part *proposal)
{
    struct placement_result *result = &proposal->result;
    struct count_query query = part_query(call, proposal);
    int64_t at = result->shortage.at;
    result->shortage.short_by = query.count - room_at(&query, at);
    result->blockers = calendar_during(query.calendar, at, at + 1);
    for (guint i = result->blockers->len; i-- > 0;)
        if (((struct promise *)result->blockers->pdata[i])->holder != query.holder)
            g_ptr_array_remove_index_fast(result->blockers, i);
}

static bool try_fit_as_planned(struct call *call, struct booking_part *proposal, enum effort effort)
{
    const struct draft *draft = &proposal->draft;
    struct placement_result *result = &proposal->result;
    placement_result_clear(result);
    if (draft->terms.kind == KIND_OUTAGE && terms_details(&draft->terms)->where.on)
        return true;
    if (count_fits(call, proposal))
        return try_place(call, proposal, effort);
    result->obstacle = OBSTACLE_COUNT;
    if (proposal->confined)
        blame_the_reservation(call, proposal);
    return false;
}

bool try_fit(struct call *call, struct booking_part *proposal, enum effort effort)
{
    const struct draft *draft = &proposal->draft;
    if (try_fit_as_planned(call, proposal, effort))
        return true;
    if (effort == EFFORT_NONE || proposal->confined ||
        !calendar_has(draft->calendar, GROUP_CONTRACTS))
        return false;
    proposal->replanned = true;
    size_t mark = ledger_mark(call->ledger);
    struct edit edit = {draft->project, draft->replaces, draft->terms};
    int64_t headroom = call_headroom(call, proposal->pool);
    bool counts = proposal->result.obstacle != OBSTACLE_COUNT;
    if (!counts &&
        replan_make_room(call->ledger, proposal->pool, &edit, 1, headroom, &call->cause)) {
        if (try_fit_as_planned(call, proposal, effort))
            return true;
        counts = proposal->result.obstacle != OBSTACLE_COUNT;
        ledger_undo_to(call->ledger, mark);
    } else if (!counts) {
        return false;
    }
    /* It is nodes that are lacking, so the contracts try to keep clear of it altogether. */
    if (counts && !terms_intermittent(&draft->terms) &&
        replan_make_way(call->ledger, proposal->pool, MAX(draft->terms.start, call->moment.now),
                        draft->terms.end, headroom, &call->cause) &&
        try_fit_as_planned(call, proposal, effort))
        return true;
    ledger_undo_to(call->ledger, mark);
    return try_fit_as_planned(call, proposal, EFFORT_NONE);
}

static void settle_pin(struct call *call, struct booking_part *proposal)
{
    struct terms *terms = &proposal->draft.terms;
    if (proposal->pinning == PINNING_AS_ASKED)
        return;
    struct details *details = ledger_edit_details(call->ledger, terms);
    g_autoptr(GArray) slots = terms_nodes_at(terms, MAX(terms->start, call->moment.now));
    bool exact = proposal->pinning == PINNING_EXACT;
    /* Forced, it may lack some. Those must stay free to come from anywhere. */
    if (exact && ranges_total(slots) < terms->count)
        return;
    details_set_array(&details->where.per_node, exact ? g_array_copy(slots) : NULL);
    ranges_level(slots, 1);
    if (exact)
        details_set_array(&details->where.on, g_steal_pointer(&slots));
}

struct promise_ref apply_part(struct call *call, struct booking_part *proposal, const char *name)
{
    struct draft *draft = &proposal->draft;
    struct terms *terms = &draft->terms;
    struct promise_ref part = {proposal->pool, draft->replaces};
    if (part.promise) {
        terms->priority = part.promise->terms.priority;
        terms->booked_ahead |=
            part.promise->terms.booked_ahead && part.promise->terms.start <= call->moment.now;
    }
    if (part.promise && terms_equal(&part.promise->terms, terms))
        return part;
    struct placement_result regardless = {0};
    const struct placement_result *result = &proposal->result;
    if (!result->placement && place_needed(draft->calendar, terms)) {
        place_regardless(draft, &regardless);
        result = &regardless;
    }
    ledger_record_placement(call->ledger, part.pool, result, terms, &call->cause);
    placement_result_clear(&regardless);
    settle_pin(call, proposal);

    /* A new promise that fits frees nothing, and breaks nothing. */
    bool disturbs = part.promise || proposal->result.obstacle != OBSTACLE_NONE ||
                    terms->kind == KIND_OUTAGE || terms_details(terms)->placement_broken ||
                    terms_first_available(terms);
    const struct promise *old = part.promise;
    int64_t start = old ? MIN(old->terms.start, terms->start) : terms->start;
    int64_t end = MAX(old ? old->held_until : 0, calendar_held_until(draft->calendar, terms));
    if (old) {
        access_repin_leases(call, part, terms_details(terms)->where.on);
        ledger_change_promise(call->ledger, part, terms, &call->cause);
    } else {
        part.promise =
            ledger_add_promise(call->ledger, part.pool, draft->project, name, terms, &call->cause);
    }
    if (proposal->replanned)
        repair_after_change(call->ledger, part.pool, call->moment.now, NEVER, &call->cause);
    else
        repair_after_change(call->ledger, part.pool, start, disturbs ? end : start, &call->cause);
    return part;
}
