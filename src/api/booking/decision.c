#include "api/booking/decision.h"

#include "admit/replan/contracts.h"
#include "count/first_available.h"

enum {
    MOST_POSTPONEMENTS = 32
};

bool proposal_is_enforced(const struct proposal *proposal)
{
    /* Advisory mode gives a guest no right to more than the reservation. */
    return proposal->draft.terms.kind != KIND_OUTAGE &&
           (!proposal->pool->row.advisory || proposal->confined);
}

bool proposal_needs_trial(const struct proposal *proposal)
{
    const struct draft *draft = &proposal->draft;
    return terms_details(&draft->terms)->first_available ||
           calendar_has(draft->calendar, GROUP_CONTRACTS) ||
           (place_needed(draft->calendar, &draft->terms) &&
            !place_assured(draft->calendar, &draft->terms));
}

/* The count may allow a first-available reservation's new slots sooner than the nodes do. */
static bool postpone(struct call *call, struct proposal *proposal, enum effort effort)
{
    struct draft later = proposal->draft;
    const struct terms *old = later.replaces ? &later.replaces->terms : NULL;
    struct ask ask = proposal_ask(call, proposal);
    int64_t retry_at = proposal->arrangement.retry_at;
    for (int i = 0; i < MOST_POSTPONEMENTS && (!old || later.terms.count > old->count); i++) {
        int64_t from = MAX(terms_full_at(&later.terms), call->moment.now);
        from =
            retry_at > from ? retry_at : calendar_next_end(later.calendar, from, later.terms.end);
        from = from < later.terms.end ? arrivals_full_at(&ask, from) : later.terms.end;
        if (from == later.terms.end)
            break;
        GArray *spans = arrivals_adjust(later.calendar, old, &later.terms, from);
        details_set_table(ledger_edit_details(call->ledger, &later.terms), DETAIL_SPANS, spans);
        struct arrangement arrangement = {0};
        if (place(&later, MIN(effort, EFFORT_BRIEF), &arrangement)) {
            arrangement_clear(&proposal->arrangement);
            proposal->arrangement = arrangement;
            proposal->draft = later;
            return true;
        }
        retry_at = arrangement.retry_at;
        arrangement_clear(&arrangement);
    }
    return false;
}

bool decide_place(struct call *call, struct proposal *proposal, enum effort effort)
{
    const struct draft *draft = &proposal->draft;
    if (!place_needed(draft->calendar, &draft->terms) ||
        place(draft, effort, &proposal->arrangement))
        return true;
    if (place_assured(draft->calendar, &draft->terms)) {
        arrangement_clear(&proposal->arrangement);
        return true;
    }
    return terms_details(&draft->terms)->first_available &&
           !terms_table(&draft->terms, DETAIL_SHARES) && postpone(call, proposal, effort);
}

/* What a first-available reservation has been given must fit in all of an extension, but what it
 * gains only from when it is full. */
static bool count_fits(const struct call *call, struct proposal *proposal)
{
    const struct draft *draft = &proposal->draft;
    struct shortage *shortage = &proposal->arrangement.shortage;
    struct ask ask = proposal_ask(call, proposal);
    if (!draft->replaces || !terms_details(&draft->terms)->first_available)
        return room_admits(&ask, shortage);
    struct ask given = ask;
    given.count = MIN(ask.count, draft->replaces->terms.count);
    ask.start = MAX(ask.start, terms_full_at(&draft->terms));
    return room_admits(&given, shortage) && room_admits(&ask, shortage);
}

/* A guest is short of what the reservation has left, whatever the rest of the pool holds. */
static void blame_the_reservation(const struct call *call, struct proposal *proposal)
{
    struct arrangement *arrangement = &proposal->arrangement;
    struct ask ask = proposal_ask(call, proposal);
    int64_t at = arrangement->shortage.at;
    arrangement->shortage.short_by = ask.count - room_at(&ask, at);
    arrangement->blockers = calendar_during(ask.calendar, at, at + 1);
    for (guint i = arrangement->blockers->len; i-- > 0;)
        if (((struct promise *)arrangement->blockers->pdata[i])->holder != ask.holder)
            g_ptr_array_remove_index_fast(arrangement->blockers, i);
}

static bool decide_as_planned(struct call *call, struct proposal *proposal, enum effort effort)
{
    const struct draft *draft = &proposal->draft;
    struct arrangement *arrangement = &proposal->arrangement;
    arrangement_clear(arrangement);
    if (draft->terms.kind == KIND_OUTAGE && terms_table(&draft->terms, DETAIL_ON))
        return true;
    if (count_fits(call, proposal))
        return decide_place(call, proposal, effort);
    arrangement->hindrance = HINDRANCE_COUNT;
    if (proposal->confined)
        blame_the_reservation(call, proposal);
    return false;
}

bool decide(struct call *call, struct proposal *proposal, enum effort effort)
{
    const struct draft *draft = &proposal->draft;
    if (decide_as_planned(call, proposal, effort))
        return true;
    if (effort == EFFORT_NONE || proposal->confined ||
        !calendar_has(draft->calendar, GROUP_CONTRACTS))
        return false;
    proposal->replanned = true;
    size_t mark = ledger_mark(call->ledger);
    struct edit edit = {draft->project, draft->replaces, draft->terms};
    int64_t headroom = call_headroom(call, proposal->pool);
    bool counts = proposal->arrangement.hindrance != HINDRANCE_COUNT;
    if (!counts &&
        ledger_make_room(call->ledger, proposal->pool, &edit, 1, headroom, &call->cause)) {
        if (decide_as_planned(call, proposal, effort))
            return true;
        counts = proposal->arrangement.hindrance != HINDRANCE_COUNT;
        ledger_undo_to(call->ledger, mark);
    } else if (!counts) {
        return false;
    }
    /* It is nodes that are lacking, so the contracts try to keep clear of it altogether. */
    if (counts && !terms_repeat(&draft->terms) &&
        ledger_make_way(call->ledger, proposal->pool, MAX(draft->terms.start, call->moment.now),
                        draft->terms.end, headroom, &call->cause) &&
        decide_as_planned(call, proposal, effort))
        return true;
    ledger_undo_to(call->ledger, mark);
    return decide_as_planned(call, proposal, EFFORT_NONE);
}

static void settle_pin(struct call *call, struct proposal *proposal)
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
    details_set_table(details, DETAIL_SHARES, exact ? g_array_copy(slots) : NULL);
    ranges_level(slots, 1);
    if (exact)
        details_set_table(details, DETAIL_ON, g_steal_pointer(&slots));
}

struct part enact(struct call *call, struct proposal *proposal, const char *name)
{
    struct draft *draft = &proposal->draft;
    struct terms *terms = &draft->terms;
    struct part part = {proposal->pool, draft->replaces};
    if (part.promise) {
        terms->priority = part.promise->terms.priority;
        terms->ahead |= part.promise->terms.ahead && part.promise->terms.start <= call->moment.now;
    }
    if (part.promise && terms_equal(&part.promise->terms, terms))
        return part;
    struct arrangement regardless = {0};
    const struct arrangement *arrangement = &proposal->arrangement;
    if (!arrangement->placement && place_needed(draft->calendar, terms)) {
        place_regardless(draft, &regardless);
        arrangement = &regardless;
    }
    ledger_arrange(call->ledger, part.pool, arrangement, terms, &call->cause);
    arrangement_clear(&regardless);
    settle_pin(call, proposal);

    /* A new promise that fits frees nothing, and breaks nothing. */
    bool stirs = part.promise || proposal->arrangement.hindrance != HINDRANCE_NONE ||
                 terms->kind == KIND_OUTAGE || terms_details(terms)->unsettled ||
                 terms_details(terms)->first_available;
    const struct promise *old = part.promise;
    int64_t start = old ? MIN(old->terms.start, terms->start) : terms->start;
    int64_t end = MAX(old ? old->held_until : 0, calendar_held_until(draft->calendar, terms));
    if (old) {
        access_repin_leases(call, part, terms_table(terms, DETAIL_ON));
        ledger_change_promise(call->ledger, part, terms, &call->cause);
    } else {
        part.promise =
            ledger_add_promise(call->ledger, part.pool, draft->project, name, terms, &call->cause);
    }
    if (proposal->replanned)
        ledger_settle(call->ledger, part.pool, call->moment.now, NEVER, &call->cause);
    else
        ledger_settle(call->ledger, part.pool, start, stirs ? end : start, &call->cause);
    return part;
}
