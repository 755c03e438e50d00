/* `fit`: what would be granted, to a new promise or to a change of one. */
#include "count/fit.h"

#include "api/booking/admission.h"
#include "api/booking/decision.h"
#include "api/booking/limits.h"
#include "api/booking/offers.h"
#include "api/booking/trial.h"
#include "api/handlers.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "ledger/policies.h"

enum {
    FIND_NOTHING = -1
};

static bool has_size(const struct args *args)
{
    return args->nodes.given || args->cores.given || args->slots.given || args->on ||
           args->per_node;
}

/* Without `find`, it is the one thing that the request leaves open. */
static int sought(const struct args *args)
{
    if (args->find.given)
        return (int)args->find.value;
    if (args->end.given || args->duration.given)
        return has_size(args) ? FIND_START : FIND_SIZE;
    return has_size(args) || args->id.name ? FIND_END : FIND_NOTHING;
}

/* In a reservation of parts of nodes it is cores, unless a slot is given. */
static struct number *unit_sought(struct call *call, struct args *args)
{
    struct pool *pool = args->reservation.name ? call_pool(call, args->pool) : NULL;
    const struct promise *reservation =
        pool ? calendar_find(pool->calendar, args->reservation.project, args->reservation.name)
             : NULL;
    if (args->slot)
        return &args->slots;
    return reservation && terms_partial(&reservation->terms) ? &args->cores : &args->nodes;
}

static bool frame_new(struct call *call, int find, struct booking *booking)
{
    struct args *args = &booking->args;
    if (!args->pool)
        return invalid(call->failure, "give a pool, or the id of a promise");
    if (!has_size(args) && (find == FIND_END || find == FIND_START))
        return invalid(call->failure, "nodes is missing, and is needed to find the %s",
                       find_names[find]);
    if (!args->project)
        args->project = args->reservation.name ? args->reservation.project : "";
    if (args->reservation.name && booking->kind != KIND_LEASE)
        return invalid(call->failure, "reservation: only a lease can be in one");
    if (!has_size(args))
        *unit_sought(call, args) = (struct number){true, 1, NULL};
    /* A search for a start may begin long ago: it is the length that counts. */
    if (find == FIND_START && args->duration.given)
        args->start.value = MAX(args->start.value, call->moment.now);
    return true;
}

static bool frame_change(struct call *call, int find, struct booking *booking)
{
    struct args *args = &booking->args;
    g_autoptr(GArray) parts = call_parts(call, args);
    if (parts && parts->len > 1 && find != FIND_END)
        return invalid(call->failure, "'%s/%s' is in %u pools; say which pool to ask about",
                       args->id.project, args->id.name, parts->len);
    FOR_EACH (struct promise_ref, part, parts) {
        const struct terms *terms = &part->promise->terms;
        if (terms_intermittent(terms) && !terms_contract(terms) && find != FIND_SIZE)
            return invalid(call->failure, "'%s' is a series, so only its size can be found",
                           part->promise->id);
        if (find == FIND_START && terms->start <= call->moment.now)
            return invalid(call->failure, "'%s' has started, so it has no start to find",
                           part->promise->id);
        if (find == FIND_START && args->start.given && !args->end.given && !args->duration.given &&
            terms->end != NEVER)
            args->duration = (struct number){true, terms->end - terms->start, NULL};
    }
    return parts != NULL;
}

static void put_options(json_t *reply, const GArray *options)
{
    json_t *list = put_list(reply, "options");
    FOR_EACH (const struct fit_option, option, options) {
        json_t *item = append_object(list);
        put_number(item, "size", option->size);
        put_time(item, "end", option->end);
    }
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
    details_set_array(
        &details->where.on,
        g_array_ref(details->where.within ? details->where.within : part->draft.calendar->nodes));

    if (terms->kind == KIND_RESERVATION)
        details_set_holder(details, HOLDER_RESERVATION, part->draft.project, NULL);
    return try_fit(&asking, part, EFFORT_BRIEF) && booking_is_permitted(call, booking);
}

/* `answer` is the request that has been found to fit, or NULL if none has. */
static void put_candidates(json_t *reply, const struct call *call, const struct booking *booking,
                           struct booking *answer)
{
    struct pool *pool = booking_part(booking, 0)->pool;
    if (!pool_node_names(pool) || booking->parts->len > 1)
        return;
    if (!answer) {
        put_text(reply, "candidates", "");
        return;
    }
    size_t mark = ledger_mark(call->ledger);
    bool safe = booking_try(call, answer, EFFORT_SOME) && fits_pinned(call, answer);
    const struct booking_part *part = safe ? booking_part(answer, 0) : NULL;
    g_autoptr(GArray) nodes = part ? place_candidates(&part->draft, &part->result) : ranges_new();
    if (part)
        access_narrow(part, nodes);
    put_hosts(reply, "candidates", pool, nodes);
    g_array_unref(answer->parts);
    ledger_undo_to(call->ledger, mark);
}

static void answer_options(json_t *reply, struct call *call, const struct booking *booking,
                           bool is_answer)
{
    g_autoptr(GArray) options = offer_options(call, booking);
    put_options(reply, options);
    if (!is_answer)
        return;
    struct booking largest = *booking;
    if (options->len > 0) {
        largest = booking_sized(booking, g_array_index(options, struct fit_option, 0).size);
        largest = booking_ending(&largest, g_array_index(options, struct fit_option, 0).end);
    }
    put_candidates(reply, call, booking, options->len > 0 ? &largest : NULL);
}

static void answer(json_t *reply, struct call *call, const struct booking *booking, int find)
{
    int64_t start = MAX(booking_part(booking, 0)->draft.terms.start, call->moment.now);
    struct booking found = *booking;
    bool fits = false;
    if (find == FIND_SIZE) {
        int64_t size = offer_size(call, booking, MAX_SLOTS);
        put_number(reply, "size", size);
        found = booking_sized(booking, size);
        fits = size > 0;
    } else if (find == FIND_END) {
        int64_t end = offer_end(call, booking, NEVER);
        put_time(reply, "end", end);
        found = booking_ending(booking, end);
        fits = end > start;
    } else {
        start = offer_start(call, booking, start);
        put_time(reply, "start", start);
        fits = start != NEVER;
        found = fits ? booking_starting(call, booking, start) : found;
    }
    put_candidates(reply, call, booking, fits ? &found : NULL);
}

static bool goes_by_usage(const struct policy *policy)
{
    return policy && (policy->quota != NEVER || policy->reservations_per_year != NEVER);
}

/* What fits under a quota tells how much of it has been used. */
static bool may_know(struct call *call, const struct booking *booking)
{
    FOR_EACH (const struct booking_part, part, booking->parts) {
        const struct draft *draft = &part->draft;
        struct policies_in_force policies_in_force =
            ledger_policies_in_force(call->ledger, draft->project, part->pool->row.name);
        if (*draft->project && !terms_details(&draft->terms)->reservation &&
            (goes_by_usage(policies_in_force.pool) || goes_by_usage(policies_in_force.site)) &&
            !call_may_act(call, draft->project, KIND_LEASE))
            return false;
    }
    return true;
}

bool run_fit(struct call *call, const struct args *args, json_t *reply)
{
    int find = sought(args);
    g_autoptr(GArray) parts = booking_parts_new();
    struct booking booking = {
        .args = *args,
        .kind = (enum kind)args->kind.value,
        .open_ended = find == FIND_END || find == FIND_NOTHING,
        .asks_only = true,
        .parts = parts,
    };
    if (find == FIND_END)
        booking.args.end = booking.args.duration = (struct number){0};
    if (!(args->id.name ? frame_change : frame_new)(call, find, &booking) ||
        !booking_propose(call, &booking, reply) || !may_know(call, &booking) ||
        !admit_times(call, booking_part(&booking, 0), reply))
        return false;
    const struct booking_part *first = booking_part(&booking, 0);
    put_text(reply, "pool", first->pool->row.name);
    put_terms(put_object(reply, "asked"), &first->draft.terms);
    put_unit(reply, &first->draft.terms);
    put_text(reply, "find", find == FIND_NOTHING ? NULL : find_names[find]);
    if (find != FIND_NOTHING)
        answer(reply, call, &booking, find);
    if (!args->find.given && !args->id.name && !args->per_node)
        answer_options(reply, call, &booking, find == FIND_NOTHING);
    return true;
}
