#include "admit/part.h"

#include "admit/awaited.h"

#include "admit/borrowing.h"
#include "admit/replan/contracts.h"
#include "base/instant.h"
#include "count/first_available.h"
#include "count/fit.h"
#include "place/openings.h"

enum {
    MOST_POSTPONEMENTS = 32
};

bool part_is_enforced(const struct booking_part *part)
{
    if (part->draft.terms.standing == STANDING_BORROWED || part->needs_room)
        return true;
    /* Advisory mode gives a guest no right to more than the reservation. */
    return part->draft.terms.kind != KIND_OUTAGE && (!part->pool->row.advisory || part->confined);
}

bool part_needs_trial(const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    return terms_first_available(&draft->terms) || calendar_has(draft->calendar, GROUP_CONTRACTS) ||
           (place_needed(draft->calendar, &draft->terms) &&
            !place_assured(draft->calendar, &draft->terms));
}

/* Tries the first-available reservation with its new slots arriving at `from`, or as soon after as
 * the count allows. The part takes the result if there is a place. If not, `*next` is the next
 * instant that is worth trying, and the part's refusal is no proof unless this one's is. */
static bool try_arrival(struct call *call, struct booking_part *part, int64_t from,
                        enum effort effort, int64_t *next)
{
    struct draft later = part->draft;
    struct count_query query = part_query(call, part);
    *next = later.terms.end;
    from = from < later.terms.end ? arrivals_full_at(&query, from) : later.terms.end;
    if (from == later.terms.end)
        return false;
    GArray *spans = arrivals_adjust(later.calendar, later.replaces ? &later.replaces->terms : NULL,
                                    &later.terms, from);
    details_set_array(&ledger_edit_details(call->ledger, &later.terms)->when.arrivals, spans);
    struct placement_result result = {0};
    if (place(&later, effort, &result)) {
        placement_result_clear(&part->result);
        part->result = result;
        part->draft = later;
        return true;
    }
    *next = result.retry_at > from ? result.retry_at
                                   : calendar_next_end(later.calendar, from, later.terms.end);
    if (result.obstacle == OBSTACLE_GAVE_UP)
        part->result.obstacle = OBSTACLE_GAVE_UP;
    placement_result_clear(&result);
    return false;
}

/* The first instant from which all its slots are free until its end, or that end. */
static int64_t free_from(const struct draft *draft)
{
    g_autoptr(GArray) lasting = openings_lasting(draft);
    FOR_EACH (struct range, run, lasting)
        if (run->each >= draft->terms.count)
            return run->first;
    return draft->terms.end;
}

/* The count may allow a first-available reservation's new slots sooner than the nodes do. Each end
 * of another promise is a chance, but there may be too many to try. */
static bool postpone(struct call *call, struct booking_part *part, enum effort effort)
{
    const struct draft *draft = &part->draft;
    if (draft->replaces && draft->terms.count <= draft->replaces->terms.count)
        return false;
    int64_t from = MAX(terms_full_at(&draft->terms), call->moment.now);
    from = part->result.retry_at > from
               ? part->result.retry_at
               : calendar_next_end(draft->calendar, from, draft->terms.end);
    int tries = openings_are_needed(draft->calendar) ? 0 : MOST_POSTPONEMENTS;
    for (; tries > 0 && from < draft->terms.end; tries--)
        if (try_arrival(call, part, from, MIN(effort, EFFORT_BRIEF), &from))
            return true;
    if (from >= draft->terms.end)
        return false;
    /* The last second is the easiest, so that only a proof for it is one for all. */
    return try_arrival(call, part, MAX(from, MIN(free_from(draft), draft->terms.end - 1)),
                       MIN(effort, EFFORT_BRIEF), &from);
}

bool try_place(struct call *call, struct booking_part *part, enum effort effort)
{
    const struct draft *draft = &part->draft;
    if (!place_needed(draft->calendar, &draft->terms) || place(draft, effort, &part->result))
        return true;
    if (place_assured(draft->calendar, &draft->terms)) {
        placement_result_clear(&part->result);
        return true;
    }
    return terms_first_available(&draft->terms) && !terms_details(&draft->terms)->where.per_node &&
           postpone(call, part, effort);
}

/* What a first-available reservation has been given must fit in all of an extension, but what it
 * gains only from when it is full. */
static bool count_fits(const struct call *call, struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    struct shortage *shortage = &part->result.shortage;
    struct count_query query = part_query(call, part);
    if (!draft->replaces || !terms_first_available(&draft->terms))
        return room_admits(&query, shortage);
    struct count_query given = query;
    given.count = MIN(query.count, draft->replaces->terms.count);
    query.start = MAX(query.start, terms_full_at(&draft->terms));
    return room_admits(&given, shortage) && room_admits(&query, shortage);
}

/* A guest is short of what the reservation has left, whatever the rest of the pool holds. */
static void blame_the_reservation(const struct call *call, struct booking_part *part)
{
    struct placement_result *result = &part->result;
    struct count_query query = part_query(call, part);
    int64_t at = result->shortage.at;
    result->shortage.short_by = query.count - room_at(&query, at);
    result->blockers = calendar_during(query.calendar, at, at + 1);
    for (guint i = result->blockers->len; i-- > 0;)
        if (((struct promise *)result->blockers->pdata[i])->holder != query.holder)
            g_ptr_array_remove_index_fast(result->blockers, i);
}

static bool try_fit_as_planned(struct call *call, struct booking_part *part, enum effort effort)
{
    const struct draft *draft = &part->draft;
    struct placement_result *result = &part->result;
    placement_result_clear(result);
    if (draft->terms.kind == KIND_OUTAGE && terms_details(&draft->terms)->where.on)
        return true;
    if (count_fits(call, part))
        return try_place(call, part, effort) && keep_off_awaited_pins(call, part, effort);
    result->obstacle = OBSTACLE_COUNT;
    if (part->confined)
        blame_the_reservation(call, part);
    return false;
}

void part_suppose_overdue_stay(const struct booking_part *part)
{
    struct calendar *calendar = part->pool->calendar;
    const struct draft *draft = &part->draft;
    /* A reservation gains by its own holder's leases, so those must not be thought to stay. */
    calendar_suppose_overdue_stay(
        calendar, draft->replaces,
        terms_reserve(&draft->terms)
            ? calendar_holder(calendar, terms_holder(&draft->terms, draft->project))
            : NULL);
}

/* Contracts move to under an overdue lease only as a last resort. */
static bool fits_if_overdue_stay(struct call *call, struct booking_part *part, enum effort effort)
{
    struct calendar *calendar = part->pool->calendar;
    if (!calendar_has(calendar, GROUP_OVERDUE) || calendar->staying)
        return false;
    part_suppose_overdue_stay(part);
    bool fits = try_fit(call, part, effort);
    calendar_suppose_overdue_go(calendar);
    return fits;
}

bool try_fit(struct call *call, struct booking_part *part, enum effort effort)
{
    const struct draft *draft = &part->draft;
    if (draft->terms.standing == STANDING_BORROWED)
        return borrowing_try(call, part);
    if (try_fit_as_planned(call, part, effort))
        return true;
    if (effort == EFFORT_NONE || part->confined || !calendar_has(draft->calendar, GROUP_CONTRACTS))
        return false;
    part->replanned = true;
    size_t mark = ledger_mark(call->ledger);
    int64_t headroom = call_headroom(call, part->pool);
    bool counts = part->result.obstacle != OBSTACLE_COUNT;
    if (fits_if_overdue_stay(call, part, effort))
        return true;
    if (!counts && replan_make_room(call->ledger, part->pool, draft, 1, headroom, &call->cause)) {
        if (try_fit_as_planned(call, part, effort))
            return true;
        counts = part->result.obstacle != OBSTACLE_COUNT;
        ledger_undo_to(call->ledger, mark);
    }
    /* It is nodes that are lacking, so the contracts try to keep clear of it altogether. */
    if (counts && !terms_intermittent(&draft->terms) &&
        replan_make_way(call->ledger, part->pool, MAX(draft->terms.start, call->moment.now),
                        draft->terms.end, headroom, &call->cause) &&
        try_fit_as_planned(call, part, effort))
        return true;
    ledger_undo_to(call->ledger, mark);
    return try_fit_as_planned(call, part, EFFORT_NONE);
}

static void settle_pin(struct call *call, struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    if (part->pinning == PINNING_AS_ASKED)
        return;
    struct details *details = ledger_edit_details(call->ledger, terms);
    g_autoptr(GArray) slots = terms_nodes_at(terms, MAX(terms->start, call->moment.now));
    bool exact = part->pinning == PINNING_EXACT;
    /* Forced, it may lack some. Those must stay free to come from anywhere. */
    if (exact && ranges_total(slots) < terms->count)
        return;
    details_set_array(&details->where.per_node, exact ? g_array_copy(slots) : NULL);
    ranges_level(slots, 1);
    if (exact)
        details_set_array(&details->where.on, g_steal_pointer(&slots));
}

struct promise_ref apply_part(struct call *call, struct booking_part *part, const char *name)
{
    struct draft *draft = &part->draft;
    struct terms *terms = &draft->terms;
    struct promise_ref ref = {part->pool, draft->replaces};
    if (ref.promise) {
        terms->priority = ref.promise->terms.priority;
        terms->booked_ahead |=
            ref.promise->terms.booked_ahead && ref.promise->terms.start <= call->moment.now;
    }
    if (ref.promise && terms_equal(&ref.promise->terms, terms))
        return ref;
    if (terms->standing == STANDING_BORROWED)
        return borrowing_record(call, part, name);
    borrowing_spare_loans(call, part);
    struct placement_result regardless = {0};
    const struct placement_result *result = &part->result;
    if (!result->placement && place_needed(draft->calendar, terms)) {
        place_regardless(draft, &regardless);
        result = &regardless;
    }
    ledger_record_placement(call->ledger, ref.pool, result, terms, &call->cause);
    placement_result_clear(&regardless);
    settle_pin(call, part);
    /* Being overdue was all that marked it as one that may clash. */
    if (ref.promise && terms_overdue(&ref.promise->terms, call->moment.now) &&
        terms_details(terms)->placement)
        ledger_edit_details(call->ledger, terms)->placement_broken = true;

    /* A new promise that fits frees nothing, and breaks nothing. */
    bool disturbs = ref.promise || part->result.obstacle != OBSTACLE_NONE ||
                    terms->kind == KIND_OUTAGE || terms_details(terms)->placement_broken ||
                    terms_first_available(terms);
    const struct promise *old = ref.promise;
    int64_t start = old ? MIN(old->terms.start, terms->start) : terms->start;
    int64_t end = MAX(old ? old->held_until : 0, calendar_held_until(draft->calendar, terms));
    if (old) {
        access_repin_leases(call, ref, terms_details(terms)->where.on);
        ledger_change_promise(call->ledger, ref, terms, &call->cause);
    } else if (part->waiting) {
        ref.promise = ledger_grant_promise(
            call->ledger, (struct promise_ref){ref.pool, part->waiting}, terms, &call->cause);
    } else {
        ref.promise =
            ledger_add_promise(call->ledger, ref.pool, draft->project, name, terms, &call->cause);
    }
    if (part->replanned)
        repair_after_change(call->ledger, ref.pool, call->moment.now, NEVER, &call->cause);
    else
        repair_after_change(call->ledger, ref.pool, start, disturbs ? end : start, &call->cause);
    return ref;
}

/* Where the query has the least room, as far as that is too little. */
static struct shortage worst_shortage(const struct count_query *query)
{
    struct shortage worst = {0};
    FOR_EACH (const struct span, span, query->occurrences) {
        struct count_query one = count_query_for_occurrence(query, span);
        struct shortage own = worst_shortage(&one);
        worst = own.short_by > worst.short_by ? own : worst;
    }
    if (query->occurrences || room_admits(query, NULL))
        return worst;
    struct count_query tightest = *query;
    tightest.count = fit_size(query) + 1;
    tightest.start = room_first_lacking(&tightest, query->start, query->end);
    tightest.end = instant_after(1, tightest.start);
    tightest.count = query->count;
    room_admits(&tightest, &worst);
    return worst;
}

void part_explain(const struct call *call, const struct booking_part *part,
                  struct shortfall *shortfall)
{
    const struct draft *draft = &part->draft;
    g_autoptr(GPtrArray) nobody = call->unexplained ? g_ptr_array_new() : NULL;
    shortfall_set_beside(shortfall, draft->calendar, part->result.shortage,
                         nobody ? nobody : part->result.blockers, draft->replaces);
    shortfall->unit = unit_of(&draft->terms);
    if (part->result.obstacle != OBSTACLE_COUNT || part->confined || call->terse ||
        terms_first_available(&draft->terms))
        return;
    struct count_query query = part_query(call, part);
    struct shortage worst = worst_shortage(&query);
    if (worst.short_by > shortfall->short_by)
        shortfall->worst = worst;
}
