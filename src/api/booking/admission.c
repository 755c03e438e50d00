#include "api/booking/admission.h"

#include <inttypes.h>

#include "api/booking/limits.h"
#include "api/booking/offers.h"
#include "api/booking/trial.h"
#include "api/render/conflict.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "base/size.h"

/* Another end or start is of no use to a series. */
static bool has_plain_times(const struct booking *booking)
{
    FOR_EACH (struct booking_part, part, booking->parts)
        if (terms_intermittent(&part->draft.terms))
            return false;
    return true;
}

static int64_t earlier_end(struct call *call, const struct booking *booking)
{
    if (!has_plain_times(booking))
        return NEVER;
    int64_t end = offer_end(
        call, booking,
        MIN(booking_part(booking, 0)->draft.terms.end, instant_horizon(call->moment.now)));
    FOR_EACH (struct booking_part, part, booking->parts)
        if (end <= MAX(part->draft.terms.start, call->moment.now))
            return NEVER;
    return end;
}

/* Parts can move only if none has started, and all have the same times. */
static int64_t later_start(struct call *call, const struct booking *booking)
{
    const struct terms *first = &booking_part(booking, 0)->draft.terms;
    FOR_EACH (struct booking_part, part, booking->parts) {
        const struct draft *draft = &part->draft;
        if ((draft->replaces && draft->replaces->terms.start <= call->moment.now) ||
            draft->terms.start != first->start || draft->terms.end != first->end)
            return NEVER;
    }
    return has_plain_times(booking) ? offer_start(call, booking, first->start + 1) : NEVER;
}

static int64_t smaller_size(struct call *call, const struct booking *booking)
{
    struct args args = booking->args;
    const struct terms *terms = &booking_part(booking, 0)->draft.terms;
    const struct number *given = size_field(&args, terms);
    int64_t asked = given->given ? given->value : terms->count;
    int64_t size = booking->parts->len == 1 ? offer_size(call, booking, asked - 1) : 0;
    return size > 0 ? size : NEVER;
}

/* The name of the time that lies beyond the horizon, or NULL. */
static const char *beyond_horizon(const struct booking_part *part, int64_t horizon)
{
    const struct terms *terms = &part->draft.terms;
    const struct terms *old = part->draft.replaces ? &part->draft.replaces->terms : NULL;
    if (terms->start > horizon && (!old || terms->start != old->start))
        return "start";
    if (terms->end > horizon && terms->end != NEVER && !terms_intermittent(terms) &&
        (!old || terms->end != old->end))
        return "end";
    return NULL;
}

static bool refuse_horizon(struct call *call, const struct booking_part *part, const char *time,
                           struct offers offers, json_t *reply)
{
    const struct terms *terms = &part->draft.terms;
    put_refusal(reply, "horizon", part->pool, offers);
    return failed(call->failure, FAILURE_REFUSED,
                  "the %s, %s, is beyond the booking horizon of %d years, which is %s", time,
                  call_when(call, g_str_equal(time, "start") ? terms->start : terms->end).text,
                  HORIZON_YEARS, call_when(call, instant_horizon(call->moment.now)).text);
}

bool admit_times(struct call *call, const struct booking_part *proposal, json_t *reply)
{
    const char *time = beyond_horizon(proposal, instant_horizon(call->moment.now));
    return !time || refuse_horizon(call, proposal, time, NO_OFFERS, reply);
}

void put_obstacle(json_t *reply, const struct booking_part *proposal)
{
    const struct placement_result *result = &proposal->result;
    g_autoptr(GHashTable) itself = g_hash_table_new(NULL, NULL);
    g_hash_table_add(itself, (void *)proposal->draft.replaces);
    json_t *conflict =
        put_conflict(reply, proposal->draft.calendar, result->shortage, result->blockers, itself);
    put_unit(conflict, &proposal->draft.terms);
    if (result->resource)
        put_text(conflict, "resource", result->resource);
}

/* What would hinder the booking if the caller could use the whole pool. */
static enum obstacle obstacle_unlimited(const struct call *call, const struct booking *booking)
{
    struct call admin = *call;
    struct booking again = *booking;
    admin.role = ROLE_ADMIN;
    size_t mark = ledger_mark(call->ledger);
    booking_try(&admin, &again, EFFORT_SOME);
    ledger_undo_to(call->ledger, mark);
    g_autoptr(GArray) parts = again.parts;
    FOR_EACH (struct booking_part, part, parts)
        if (part->result.obstacle != OBSTACLE_NONE && part_is_enforced(part))
            return part->result.obstacle;
    return OBSTACLE_NONE;
}

static const char *reason_for(const struct call *call, const struct booking *booking,
                              const struct booking_part *part)
{
    static const char *const reasons[] = {
        [OBSTACLE_NONE] = "headroom",        [OBSTACLE_COUNT] = "capacity",
        [OBSTACLE_CAPACITY] = "capacity",    [OBSTACLE_NODES_TAKEN] = "nodes_taken",
        [OBSTACLE_GAVE_UP] = "no_placement",
    };
    enum obstacle obstacle = part->result.obstacle;
    if (obstacle == OBSTACLE_COUNT && part->confined)
        return "access";
    if (obstacle == OBSTACLE_COUNT && call_headroom(call, part->pool) > 0)
        obstacle = obstacle_unlimited(call, booking);
    return reasons[obstacle];
}

/* The start of a sentence that goes on "2 nodes short on <time>". */
static struct short_text subject_of(const struct call *call, const struct booking_part *part)
{
    const struct pool_row *pool = &part->pool->row;
    const struct terms *terms = &part->draft.terms;
    int64_t headroom = call_headroom(call, part->pool);
    switch (part->result.obstacle) {
    case OBSTACLE_NODES_TAKEN:
        return short_text_of("%s has enough in number, but %s are taken: it would be", pool->name,
                             terms_details(terms)->where.on ||
                                     terms_running_lease(terms, call->moment.now - 1)
                                 ? "the nodes that it needs"
                                 : "all the nodes that could last throughout");
    case OBSTACLE_GAVE_UP:
        return short_text_of(
            "%s has enough in number, but no way was found to give every promise its "
            "nodes: it would be",
            pool->name);
    case OBSTACLE_CAPACITY:
        if (part->result.resource)
            return short_text_of("%s would run out of %s: it would be", pool->name,
                                 part->result.resource);
        return short_text_of("a node of %s (%s, %s of memory, %s) has room for %s: it would be",
                             pool->name, counted(pool->cores, "core").text,
                             pool->mebibytes ? memory_text(pool->mebibytes).text
                                             : "no stated amount",
                             counted(pool->gpus, "GPU").text,
                             counted(shape_slots(part->draft.calendar->node,
                                                 calendar_slot(part->draft.calendar, terms)),
                                     unit_of(terms))
                                 .text);
    default:
        if (part->confined)
            return short_text_of(
                "the lease must stay within its reservation's size and time, which would be");
        return short_text_of("%s (%s%s) would be", pool->name,
                             (terms_partial(terms) ? counted(pool->nodes * pool->cores, "core")
                                                   : counted(pool->nodes, "node"))
                                 .text,
                             headroom
                                 ? short_text_of(", with %" PRId64 "%s kept for admins", headroom,
                                                 terms_partial(terms) ? " of its nodes" : "")
                                       .text
                                 : "");
    }
}

/* Returns the reservation that is offered, or NULL. */
static const struct promise *put_offers(struct call *call, const struct booking *booking,
                                        const struct booking_part *part, const char *reason,
                                        json_t *reply)
{
    struct offers offers = NO_OFFERS;
    if (!call->terse)
        offers = (struct offers){smaller_size(call, booking), earlier_end(call, booking),
                                 later_start(call, booking)};
    put_refusal(reply, reason, part->pool, offers);
    put_terms(put_object(reply, "asked"), &part->draft.terms);
    const struct promise *reservation = call->terse ? NULL : offer_reservation(call, booking);
    if (reservation)
        put_text(json_object_get(reply, "offers"), "reservation", reservation->id);
    return reservation;
}

static bool oversteps(const struct call *call, const struct booking_part *lease)
{
    struct count_query query = part_query(call, lease);
    return lease->confined && !room_admits(&query, NULL);
}

/* Moves of contracts since `mark` are undone for a refusal. */
static bool admit_by_policy(struct call *call, const struct booking *booking, size_t mark,
                            json_t *reply)
{
    struct violation violation;
    if (booking_keeps_limits(call, booking, &violation))
        return true;
    const struct booking_part *part = booking_part(booking, (guint)violation.index);
    /* It will be refused for `access`, which tells a guest nothing of the host's usage. */
    if (oversteps(call, part))
        return true;
    put_violation(reply, call, &violation);
    call->cause.forced = call->force;
    if (call->force)
        return true;
    put_violation_conflict(reply, &violation, part->pool, &part->draft.terms, part->draft.replaces);
    ledger_undo_to(call->ledger, mark);
    put_offers(call, booking, part, rule_names[violation.limit.rule], reply);
    return refuse_violation(call, &violation);
}

static bool refuse(struct call *call, const struct booking *booking,
                   const struct booking_part *part, json_t *reply)
{
    const struct promise *reservation =
        put_offers(call, booking, part, reason_for(call, booking, part), reply);
    g_autofree char *shortage = describe_shortage(call, reply, part->result.shortage.at);
    return failed(call->failure, FAILURE_REFUSED, "%s %s%s%s%s", subject_of(call, part).text,
                  shortage, reservation ? "; it would be granted if it named the reservation " : "",
                  reservation ? reservation->id : "",
                  booking->args.repeat && !booking->args.skip_conflicts.value
                      ? "; skip_conflicts would leave out the occurrences that don't fit"
                      : "");
}

static void note_shortage(const struct booking_part **first, const struct booking_part *part)
{
    if (!*first || part->result.shortage.at < (*first)->result.shortage.at)
        *first = part;
}

bool admit(struct call *call, struct booking *booking, json_t *reply)
{
    const struct booking_part *any = NULL;
    const struct booking_part *enforced = NULL;
    size_t mark = ledger_mark(call->ledger);
    int64_t horizon = instant_horizon(call->moment.now);
    FOR_EACH (struct booking_part, part, booking->parts) {
        const char *time = beyond_horizon(part, horizon);
        if (time)
            return refuse_horizon(call, part, time,
                                  (struct offers){NEVER, earlier_end(call, booking), NEVER}, reply);
    }
    call->cause.forced = false;
    if (!admit_by_policy(call, booking, mark, reply))
        return false;
    bool replanned = false;
    FOR_EACH (struct booking_part, part, booking->parts) {
        bool granted = try_fit(call, part, EFFORT_FULL);
        replanned |= part->replanned;
        if (granted)
            continue;
        note_shortage(&any, part);
        if (part_is_enforced(part))
            note_shortage(&enforced, part);
    }
    if (enforced && !call->force) {
        put_obstacle(reply, enforced);
        ledger_undo_to(call->ledger, mark);
        return refuse(call, booking, enforced, reply);
    }
    /* The project's own contracts may have moved to beside it. */
    if (replanned && !admit_by_policy(call, booking, mark, reply))
        return false;
    call->cause.forced |= enforced != NULL;
    if (any) {
        put_obstacle(reply, any);
        if (booking->parts->len > 1)
            put_text(json_object_get(reply, "conflict"), "pool", any->pool->row.name);
    }
    return true;
}
