#include "admit/what_fits.h"

#include "admit/awaited.h"
#include "admit/booking_limits.h"
#include "admit/offers/offers.h"
#include "admit/offers/search.h"
#include "admit/offers/trial.h"
#include "base/instant.h"
#include "count/fit.h"
#include "ledger/policies.h"

const char *const find_names[] = {"size", "end", "start", NULL};

static bool has_size(const struct size_request *size)
{
    return size->unit != SIZE_NOT_GIVEN || size->on || size->per_node;
}

enum find what_is_open(const struct change_request *request)
{
    if (request->times.end.given || request->times.duration.given)
        return has_size(&request->size) ? FIND_START : FIND_SIZE;
    return has_size(&request->size) || request->id ? FIND_END : FIND_NOTHING;
}

/* In a reservation of parts of nodes it is cores, unless a slot is given. */
static enum size_unit unit_sought(struct call *call, const struct change_request *request)
{
    const struct id *id = request->reservation;
    struct pool *pool = id ? call_pool(call, request->pool) : NULL;
    const struct promise *reservation =
        pool ? calendar_find(pool->calendar, id->project, id->name) : NULL;
    if (request->size.slot.cores > 0)
        return SIZE_SLOTS;
    if (reservation && terms_in_gpus(&reservation->terms))
        return SIZE_GPUS;
    return reservation && terms_partial(&reservation->terms) ? SIZE_CORES : SIZE_NODES;
}

static bool frame_new(struct call *call, enum find find, enum size_unit unit,
                      struct booking *booking)
{
    struct change_request *request = &booking->request;
    if (!request->pool)
        return invalid(call->failure, "give a pool, or the id of a promise");
    if (!has_size(&request->size) && (find == FIND_END || find == FIND_START))
        return invalid(call->failure, "nodes is missing, and is needed to find the %s",
                       find_names[find]);
    if (!request->project)
        request->project = request->reservation ? request->reservation->project : "";
    if (request->reservation && request->kind != KIND_LEASE)
        return invalid(call->failure, "reservation: only a lease can be in one");
    if (!has_size(&request->size)) {
        request->size.unit = unit != SIZE_NOT_GIVEN ? unit : unit_sought(call, request);
        request->size.count = 1;
    }
    /* A search for a start may begin long ago: it is the length that counts. */
    if (find == FIND_START && request->times.duration.given)
        request->times.start.value = MAX(request->times.start.value, call->moment.now);
    return true;
}

static bool frame_change(struct call *call, enum find find, struct booking *booking)
{
    struct change_request *request = &booking->request;
    g_autoptr(GArray) parts = call_unfinished(call, request->id, request->pool);
    if (parts && parts->len > 1 && find != FIND_END)
        return invalid(call->failure, "'%s/%s' is in %u pools; say which pool to ask about",
                       request->id->project, request->id->name, parts->len);
    FOR_EACH (struct promise_ref, part, parts) {
        const struct terms *terms = &part->promise->terms;
        if (terms_intermittent(terms) && !terms_contract(terms) && find != FIND_SIZE)
            return invalid(call->failure, "'%s' is a series, so only its size can be found",
                           part->promise->id);
        if (find == FIND_START && terms->start <= call->moment.now)
            return invalid(call->failure, "'%s' has started, so it has no start to find",
                           part->promise->id);
        if (find == FIND_START && request->times.start.given && !request->times.end.given &&
            !request->times.duration.given && terms->end != NEVER)
            request->times.duration = GIVEN(terms->end - terms->start);
    }
    return parts != NULL;
}

/* Naming nodes makes a new reservation its own holder, and obliges every other to be steady. So it
 * is tried again as if it named them all. */
static bool fits_pinned(const struct call *call, const struct booking *booking)
{
    struct booking_part *part = booking_part(booking, 0);
    struct call asking = *call;
    struct terms *terms = &part->draft.terms;
    if (part->draft.replaces || terms_details(terms)->where.on)
        return true;
    struct details *details = ledger_edit_details(call->ledger, terms);
    GArray *all = details->where.within ? details->where.within : part->draft.calendar->nodes;
    details_set_array(&details->where.on, g_array_ref(all));
    if (terms->kind == KIND_RESERVATION)
        details_set_reservation_holder(details, part->draft.project, NULL);
    struct violation violation;
    return try_fit(&asking, part, EFFORT_BRIEF) && booking_keeps_limits(call, booking, &violation);
}

static bool goes_by_usage(struct binding_policies binding)
{
    for (int i = 0; i < BINDING_POLICIES; i++) {
        const struct policy *policy = binding.each[i];
        if (policy && (policy->quota_window != NEVER || policy->reservations_per_year != NEVER))
            return true;
    }
    return false;
}

/* What fits under a quota tells how much of it has been used. */
static bool may_know(struct call *call, const struct booking *booking)
{
    FOR_EACH (const struct booking_part, part, booking->parts) {
        const struct draft *draft = &part->draft;
        if (*draft->project && !terms_details(&draft->terms)->reservation &&
            goes_by_usage(
                ledger_binding_policies(call->ledger, draft->project, part->pool->row.name)) &&
            !call_may_act(call, draft->project, KIND_LEASE))
            return false;
    }
    return true;
}

/* Moves of contracts that were found for any nodes may not be found for these. */
static bool fits_on(const struct call *call, const struct booking *fitting, struct node_list nodes)
{
    size_t mark = ledger_mark(call->ledger);
    g_auto(booking_t) trial = *fitting;
    trial.request.size.on = &nodes;
    bool fits = decide_quietly(call, &trial, EFFORT_SOME);
    ledger_undo_to(call->ledger, mark);
    return fits;
}

/* `fitting` is the request that has been found to fit, or NULL if none has. */
static GArray *candidates_for(const struct call *call, const struct booking *booking,
                              const struct booking *fitting)
{
    if (!pool_node_names(booking_part(booking, 0)->pool) || booking->parts->len > 1)
        return NULL;
    if (!fitting)
        return ranges_new();
    size_t mark = ledger_mark(call->ledger);
    g_auto(booking_t) trial = *fitting;
    bool safe = decide_quietly(call, &trial, EFFORT_SOME) && fits_pinned(call, &trial);
    const struct booking_part *part = safe ? booking_part(&trial, 0) : NULL;
    GArray *nodes = part ? place_candidates(&part->draft, &part->result) : ranges_new();
    if (part) {
        access_narrow(part, nodes);
        drop_awaited_pins(&part->draft, nodes);
    }
    bool replanned = ledger_mark(call->ledger) > mark;
    ledger_undo_to(call->ledger, mark);
    const struct size_request *size = &fitting->request.size;
    if (replanned && nodes->len > 0 && !size->on && !size->per_node &&
        !fits_on(call, fitting, (struct node_list){"", booking_part(booking, 0)->pool, nodes}))
        details_set_array(&nodes, ranges_new());
    return nodes;
}

static void find_options(struct call *call, const struct booking *booking, enum find find,
                         struct fit_answer *answer)
{
    answer->options = offer_options(call, booking);
    if (find != FIND_NOTHING)
        return;
    struct booking largest = *booking;
    if (answer->options->len > 0) {
        struct fit_option first = g_array_index(answer->options, struct fit_option, 0);
        largest = booking_sized(booking, first.size);
        largest = booking_ending(&largest, first.end);
    }
    answer->candidates = candidates_for(call, booking, answer->options->len > 0 ? &largest : NULL);
}

static void find_value(struct call *call, const struct booking *booking, enum find find,
                       struct fit_answer *answer)
{
    int64_t start = MAX(answer->asked.start, call->moment.now);
    struct booking found = *booking;
    bool fits = false;
    if (find == FIND_SIZE) {
        answer->value = offer_size(call, booking, MAX_SLOTS);
        found = booking_sized(booking, answer->value);
        fits = answer->value > 0;
    } else if (find == FIND_END) {
        answer->value = offer_end(call, booking, NEVER);
        found = booking_ending(booking, answer->value);
        fits = answer->value > start;
    } else {
        answer->value = offer_start(call, booking, start);
        fits = answer->value != NEVER;
        found = fits ? booking_starting(call, booking, answer->value) : found;
    }
    answer->candidates = candidates_for(call, booking, fits ? &found : NULL);
}

bool what_fits(struct call *call, const struct change_request *request, enum find find,
               enum size_unit unit, bool with_options, struct fit_answer *answer,
               struct verdict *verdict)
{
    g_auto(booking_t) booking = {.request = *request,
                                 .open_ended = find == FIND_END || find == FIND_NOTHING,
                                 .asks_only = true};
    if (find == FIND_END)
        booking.request.times.end = booking.request.times.duration = (struct number){0};
    if (!(request->id ? frame_change(call, find, &booking)
                      : frame_new(call, find, unit, &booking)) ||
        !booking_draft(call, &booking, verdict) || !may_know(call, &booking) ||
        !decide_times(call, booking_part(&booking, 0), verdict))
        return false;
    answer->pool = booking_part(&booking, 0)->pool;
    answer->asked = booking_part(&booking, 0)->draft.terms;
    offers_begin(&booking);
    if (find != FIND_NOTHING)
        find_value(call, &booking, find, answer);
    if (with_options && !request->id && !request->size.per_node)
        find_options(call, &booking, find, answer);
    offers_end(&booking);
    return true;
}
