#include "admit/offers/search.h"

#include "admit/booking_limits.h"
#include "admit/offers/amounts.h"
#include "admit/offers/crowded.h"
#include "admit/offers/limited.h"
#include "admit/offers/trial.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/sorted.h"
#include "count/fit.h"

enum {
    /* For one offer. A search that succeeds is short, so only those that give up are counted. */
    LEAST_SEARCHES = 4,
    LONGER_SEARCHES = 8,
    MOST_SEARCHES = 32,
    SEARCHED_SIZE = 2048, /* the searches in between, times the pool's nodes and pieces */
    MOST_STARTS = 4000,
    MOST_UNPROVEN_STARTS = 200,
    MOST_REPLANNED_STARTS = 24,
    MOST_START_WORK = 60000,
    PARTS_WEIGHT = 4,
    MOST_OPTIONS = 24,
    MOST_RESERVATIONS = 16,
};

struct prober {
    struct call *call;
    int failed_searches;
    int64_t retry_at; /* of the last failure */
    int64_t stride;
};

/* Searches of a small pool are short, so it can afford more of them, and longer ones. */
static int64_t searches_afforded(const struct booking *booking)
{
    const struct calendar *calendar = booking_part(booking, 0)->draft.calendar;
    int64_t nodes = MAX(1, ranges_total(calendar->nodes));
    if (booking->parts->len > 1 || calendar->placed * nodes > SEARCHED_SIZE / LEAST_SEARCHES)
        return LEAST_SEARCHES;
    g_autoptr(GPtrArray) promises = calendar_all(calendar);
    int64_t pieces = 1;
    for (guint i = 0; i < promises->len; i++) {
        GArray *placement =
            terms_details(&((struct promise *)promises->pdata[i])->terms)->placement;
        pieces += placement ? placement->len : 0;
    }
    return CLAMP(SEARCHED_SIZE / (pieces * nodes), LEAST_SEARCHES, MOST_SEARCHES);
}

/* Plans are found by a search, which may miss with overdue leases gone what it found with them
 * staying. The request that takes up the offer will be decided with them gone. */
static bool holds_without_overdue(const struct call *call, const struct booking *granted)
{
    bool doubtful = false;
    FOR_EACH (const struct booking_part, part, granted->parts)
        doubtful |= part->replanned && part->draft.calendar->staying;
    if (!doubtful)
        return true;
    size_t mark = ledger_mark(call->ledger);
    g_auto(booking_t) again = *granted;
    offers_end(granted);
    bool holds = decide_quietly(call, &again, EFFORT_FULL);
    ledger_undo_to(call->ledger, mark);
    offers_begin(granted);
    return holds;
}

static bool grants(struct prober *prober, struct booking booking)
{
    size_t mark = ledger_mark(prober->call->ledger);
    int64_t afforded = searches_afforded(&booking);
    enum effort effort = afforded > LONGER_SEARCHES ? EFFORT_SOME : EFFORT_BRIEF;
    bool granted = decide_quietly(prober->call, &booking,
                                  prober->failed_searches < afforded ? effort : EFFORT_NONE);
    ledger_undo_to(prober->call->ledger, mark);
    granted = granted && holds_without_overdue(prober->call, &booking);
    prober->retry_at = 0;
    FOR_EACH (struct booking_part, part, booking.parts) {
        prober->failed_searches += part->result.obstacle == OBSTACLE_GAVE_UP;
        prober->retry_at = MAX(prober->retry_at, part->result.retry_at);
    }
    booking_clear(&booking);
    return granted;
}

static bool binds(const struct call *call, const struct booking *booking,
                  const struct booking_part *part)
{
    return booking->asks_only || (!call->force && part_is_enforced(part));
}

static bool needs_trial(const struct call *call, const struct booking *booking)
{
    FOR_EACH (struct booking_part, part, booking->parts)
        if (binds(call, booking, part) && part_needs_trial(part))
            return true;
    return false;
}

/* Then more may fit than the count of the present plans allows. Among many parts it is too slow to
 * find out how much. */
static bool may_replan(const struct booking *booking)
{
    if (booking_is_crowded(booking))
        return false;
    FOR_EACH (struct booking_part, part, booking->parts)
        if (calendar_has(part->draft.calendar, GROUP_CONTRACTS))
            return true;
    return false;
}

/* The asks that could refuse the booking. The caller unrefs the array. */
static GArray *binding_queries(const struct call *call, const struct booking *booking)
{
    GArray *queries = g_array_new(FALSE, FALSE, sizeof(struct count_query));
    FOR_EACH (struct booking_part, part, booking->parts) {
        struct count_query query = part_query(call, part);
        if (binds(call, booking, part))
            g_array_append_val(queries, query);
    }
    return queries;
}

int64_t offer_size(struct call *call, const struct booking *booking, int64_t at_most)
{
    const struct booking_part *part = booking_part(booking, 0);
    const struct change_request *request = &booking->request;
    struct count_query query = part_query(call, part);
    if (request->size.per_node || request->size.add || request->size.remove)
        return 0;
    if (booking_is_of_amount(booking))
        return offer_amount(call, booking, at_most);
    /* Here the count that is tried is not the whole promise's, or need not fit at once. */
    bool indirect = request->occurrence.given || (request->size.on && request->id) ||
                    terms_first_available(&part->draft.terms) || request->skip_conflicts ||
                    may_replan(booking);

    if (indirect && !booking->asks_only && request->size.unit != SIZE_NOT_GIVEN)
        at_most = MIN(at_most, request->size.count);
    at_most = MIN(at_most, indirect ? room_in_empty_pool(&query) : fit_size(&query));
    at_most = permitted_size(call, booking, at_most);
    if (!indirect && !needs_trial(call, booking))
        return at_most;
    if (booking_is_crowded(booking))
        return crowded_size(call, booking, at_most);
    struct prober prober = {.call = call};
    int64_t fits = 0;
    for (int64_t size = at_most; fits < at_most; size = at_most - (at_most - fits) / 2) {
        if (grants(&prober, booking_sized(booking, size)))
            fits = size;
        else
            at_most = size - 1;
    }
    return fits;
}

/* An end only matters where something starts. The last of these is `end` itself. */
static GArray *ends_to_try(const struct booking *booking, int64_t start, int64_t end,
                           int64_t horizon)
{
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(int64_t));
    FOR_EACH (struct booking_part, part, booking->parts) {
        struct witness witness;
        witness_init(&witness, part->draft.calendar);
        g_autoptr(GArray) allocations = witness_allocations(&witness, start, MIN(end, horizon));
        FOR_EACH (struct allocation, allocation, allocations)
            if (allocation->piece.start > start)
                g_array_append_val(ends, allocation->piece.start);
        witness_clear(&witness);
        const struct promise *old = part->draft.replaces;
        if (old && old->terms.end > start && old->terms.end < end)
            g_array_append_val(ends, old->terms.end);
    }
    if (end > horizon)
        g_array_append_val(ends, horizon);
    g_array_append_val(ends, end);
    g_array_sort(ends, sorted_by_first_member);
    return ends;
}

static int64_t start_of(const struct call *call, const struct booking *booking)
{
    int64_t start = call->moment.now;
    FOR_EACH (struct booking_part, part, booking->parts)
        start = MAX(start, part->draft.terms.start);
    return start;
}

static int64_t end_as_planned(struct call *call, const struct booking *booking, int64_t at_most)
{
    g_autoptr(GArray) queries = binding_queries(call, booking);
    int64_t horizon = instant_horizon(call->moment.now);
    int64_t start = start_of(call, booking);
    int64_t end =
        MIN(fit_end((struct count_query *)(void *)queries->data, queries->len, horizon), at_most);
    if (end <= start || !needs_trial(call, booking))
        return end;
    if (booking_is_crowded(booking))
        return crowded_end(call, booking, end);
    g_autoptr(GArray) ends = ends_to_try(booking, start, end, horizon);
    struct prober prober = {.call = call};
    guint fitting = 0;
    for (guint most = ends->len, next = most; fitting < most; next = most - (most - fitting) / 2) {
        if (grants(&prober, booking_ending(booking, g_array_index(ends, int64_t, next - 1))))
            fitting = next;
        else
            most = next - 1;
    }
    return fitting ? g_array_index(ends, int64_t, fitting - 1) : start;
}

int64_t offer_end(struct call *call, const struct booking *booking, int64_t at_most)
{
    int64_t start = start_of(call, booking);
    at_most = permitted_end(call, booking, start, at_most);
    int64_t fits = end_as_planned(call, booking, at_most);
    /* A shorter one may break max_booked, where a longer one waits for approval. */
    if (fits > start && fits < at_most)
        fits = permitted_end(call, booking, start, fits);
    int64_t refused = MIN(at_most, instant_horizon(call->moment.now)) + 1;
    struct prober prober = {.call = call};
    if (fits >= at_most || !may_replan(booking) || !needs_trial(call, booking))
        return fits;
    if (at_most == NEVER && grants(&prober, booking_ending(booking, NEVER)))
        return NEVER;
    for (int64_t next = fits + 1; fits + 1 < refused; next = fits + (refused - fits) / 2) {
        if (grants(&prober, booking_ending(booking, next)))
            fits = next;
        else
            refused = next;
    }
    return fits;
}

static int64_t next_chance(const struct booking *booking, int64_t start, int64_t end)
{
    int64_t next = NEVER;
    FOR_EACH (struct booking_part, part, booking->parts)
        next = MIN(next, calendar_next_end(part->draft.calendar, start, end));
    return next;
}

/* About what one trial from that start has to look at. */
static int64_t weight_of(const struct booking *booking, int64_t start, int64_t end)
{
    int64_t weight = 1;
    FOR_EACH (struct booking_part, part, booking->parts) {
        struct witness witness;
        witness_init(&witness, part->draft.calendar);
        g_autoptr(GArray) allocations = witness_allocations(&witness, start, end);
        weight +=
            (int64_t)allocations->len * (terms_partial(&part->draft.terms) ? PARTS_WEIGHT : 1);
        witness_clear(&witness);
    }
    return weight;
}

/* The earliest in (refused, granted] that a binary search finds. */
static int64_t bring_forward(struct prober *prober, const struct booking *booking, int64_t refused,
                             int64_t granted)
{
    for (int64_t next = granted - 1; refused + 1 < granted;
         next = refused + (granted - refused) / 2) {
        if (grants(prober, booking_starting(prober->call, booking, next)))
            granted = next;
        else
            refused = next;
    }
    return granted;
}

/* What never ends only gains by starting later, so a binary search finds it in a few trials. */
static int64_t endless_start(struct prober *prober, const struct booking *booking, int64_t refused)
{
    int64_t last = instant_horizon(prober->call->moment.now);
    return grants(prober, booking_starting(prober->call, booking, last))
               ? bring_forward(prober, booking, refused, last)
               : NEVER;
}

static int64_t start_as_planned(struct call *call, const struct booking *booking, int64_t from)
{
    if (needs_trial(call, booking) && booking_is_crowded(booking))
        return crowded_start(call, booking, from);
    g_autoptr(GArray) queries = binding_queries(call, booking);
    int64_t horizon = instant_horizon(call->moment.now);
    int64_t length = booking_length(call, booking);
    struct prober prober = {.call = call};
    for (int64_t work = 0, i = 0; i < MOST_STARTS && prober.failed_searches < MOST_UNPROVEN_STARTS;
         i++) {
        from = fit_start((struct count_query *)(void *)queries->data, queries->len, from, length,
                         horizon);
        int64_t permitted = from == NEVER ? NEVER : permitted_start(call, booking, from);
        if (permitted != from && permitted != NEVER) {
            from = permitted;
            continue;
        }
        from = permitted;
        if (from == NEVER || !needs_trial(call, booking) ||
            grants(&prober, booking_starting(call, booking, from)))
            return from;
        int64_t end = instant_after(from, length);
        work += weight_of(booking, from, end);
        if (work > MOST_START_WORK && length == NEVER)
            return endless_start(&prober, booking, from);
        from = prober.retry_at > from ? prober.retry_at : next_chance(booking, from, end);
        /* Once that has cost enough, each start is further on than the last, to find one at all. */
        if (work > MOST_START_WORK && from != NEVER) {
            prober.stride = MAX(2 * prober.stride, MINUTE);
            from += prober.stride;
        }
    }
    return NEVER;
}

int64_t offer_start(struct call *call, const struct booking *booking, int64_t from)
{
    int64_t planned = start_as_planned(call, booking, from);
    int64_t latest = MIN(planned, instant_horizon(call->moment.now));
    struct prober prober = {.call = call};
    int64_t refused = from - 1;
    if (!may_replan(booking) || !needs_trial(call, booking))
        return planned;
    for (int i = 0; i < MOST_REPLANNED_STARTS && from < latest; i++) {
        if (grants(&prober, booking_starting(call, booking, from)))
            return bring_forward(&prober, booking, refused, from);
        refused = from;
        from = next_chance(booking, from, NEVER);
    }
    return planned == NEVER ? NEVER : bring_forward(&prober, booking, refused, planned);
}

/* The most that lasts beyond the end of the option before, which may be 0. */
static struct fit_option next_option(struct call *call, const struct booking *booking,
                                     struct fit_option before)
{
    struct booking longer = booking_ending(booking, before.end + 1);
    decide_quietly(call, &longer, EFFORT_NONE);
    struct fit_option option = {offer_size(call, &longer, before.size - 1), before.end + 1};
    if (option.size > 0) {
        struct booking sized = booking_sized(&longer, option.size);
        decide_quietly(call, &sized, EFFORT_NONE);
        int64_t end = offer_end(call, &sized, NEVER);
        option.end = MAX(end, option.end);
        booking_clear(&sized);
    }
    booking_clear(&longer);
    return option;
}

GArray *offer_options(struct call *call, const struct booking *booking)
{
    struct count_query query = part_query(call, booking_part(booking, 0));
    int64_t horizon = instant_horizon(call->moment.now);
    if (!needs_trial(call, booking) && !booking_is_limited(call, booking) &&
        !booking_is_of_amount(booking))
        return fit_options(&query, horizon);
    if (booking_is_crowded(booking) && !booking_is_limited(call, booking))
        return crowded_options(call, booking, MOST_OPTIONS);
    GArray *options = g_array_new(FALSE, FALSE, sizeof(struct fit_option));
    struct fit_option option = {MAX_SLOTS + 1, query.start};
    while (option.size > 1 && option.end < horizon && options->len < MOST_OPTIONS) {
        struct fit_option before = option;
        option = next_option(call, booking, before);
        /* Far out, a second more means that the search was too large, and not that something is
         * there. */
        if (option.end == before.end + 1 && before.end - query.start > DAY) {
            before.end = MIN(horizon - 1, 2 * before.end - query.start);
            option = next_option(call, booking, before);
        }
        if (option.size == 0)
            break;
        g_array_append_val(options, option);
    }
    return options;
}

const struct promise *offer_reservation(struct call *call, const struct booking *booking)
{
    const struct draft *draft = &booking_part(booking, 0)->draft;
    if (draft->terms.kind != KIND_LEASE || draft->replaces || booking->request.reservation)
        return NULL;
    g_autoptr(GPtrArray) during =
        calendar_during(draft->calendar, draft->terms.start, draft->terms.end);
    for (guint i = 0; i < during->len; i++)
        during->pdata[i] = (void *)calendar_principal(draft->calendar, during->pdata[i]);
    g_ptr_array_sort(during, promise_compare);
    struct prober prober = {.call = call};
    for (guint i = 0, tried = 0; i < during->len && tried < MOST_RESERVATIONS; i++) {
        const struct promise *promise = during->pdata[i];
        if (!terms_reserve(&promise->terms) || !terms_by_name(&promise->terms) ||
            (i > 0 && promise == during->pdata[i - 1]) ||
            !access_allows(call, promise, draft->project))
            continue;
        struct booking naming = *booking;
        struct id id = id_of_text(promise->id);
        naming.request.reservation = naming.request.size.reservation = &id;
        tried++;
        if (grants(&prober, naming))
            return promise;
    }
    return NULL;
}
