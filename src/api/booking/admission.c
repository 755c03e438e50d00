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
static bool has_plain_times(const struct plea *plea)
{
    FOR_EACH (struct proposal, part, plea->parts)
        if (terms_repeat(&part->draft.terms))
            return false;
    return true;
}

static int64_t earlier_end(struct call *call, const struct plea *plea)
{
    if (!has_plain_times(plea))
        return NEVER;
    int64_t end = offer_end(
        call, plea, MIN(plea_part(plea, 0)->draft.terms.end, instant_horizon(call->moment.now)));
    FOR_EACH (struct proposal, part, plea->parts)
        if (end <= MAX(part->draft.terms.start, call->moment.now))
            return NEVER;
    return end;
}

/* Parts can move only if none has started, and all have the same times. */
static int64_t later_start(struct call *call, const struct plea *plea)
{
    const struct terms *first = &plea_part(plea, 0)->draft.terms;
    FOR_EACH (struct proposal, part, plea->parts) {
        const struct draft *draft = &part->draft;
        if ((draft->replaces && draft->replaces->terms.start <= call->moment.now) ||
            draft->terms.start != first->start || draft->terms.end != first->end)
            return NEVER;
    }
    return has_plain_times(plea) ? offer_start(call, plea, first->start + 1) : NEVER;
}

static int64_t smaller_size(struct call *call, const struct plea *plea)
{
    struct args args = plea->args;
    const struct terms *terms = &plea_part(plea, 0)->draft.terms;
    const struct number *given = size_field(&args, terms);
    int64_t asked = given->given ? given->value : terms->count;
    int64_t size = plea->parts->len == 1 ? offer_size(call, plea, asked - 1) : 0;
    return size > 0 ? size : NEVER;
}

/* The name of the time that lies beyond the horizon, or NULL. */
static const char *beyond_horizon(const struct proposal *part, int64_t horizon)
{
    const struct terms *terms = &part->draft.terms;
    const struct terms *old = part->draft.replaces ? &part->draft.replaces->terms : NULL;
    if (terms->start > horizon && (!old || terms->start != old->start))
        return "start";
    if (terms->end > horizon && terms->end != NEVER && !terms_repeat(terms) &&
        (!old || terms->end != old->end))
        return "end";
    return NULL;
}

static bool refuse_horizon(struct call *call, const struct proposal *part, const char *time,
                           struct offers offers, json_t *reply)
{
    const struct terms *terms = &part->draft.terms;
    put_refusal(reply, "horizon", part->pool, offers);
    return failed(call->failure, FAILURE_REFUSED,
                  "the %s, %s, is beyond the booking horizon of %d years, which is %s", time,
                  call_when(call, g_str_equal(time, "start") ? terms->start : terms->end).text,
                  HORIZON_YEARS, call_when(call, instant_horizon(call->moment.now)).text);
}

bool admit_times(struct call *call, const struct proposal *proposal, json_t *reply)
{
    const char *time = beyond_horizon(proposal, instant_horizon(call->moment.now));
    return !time || refuse_horizon(call, proposal, time, NO_OFFERS, reply);
}

void put_obstacle(json_t *reply, const struct proposal *proposal)
{
    const struct arrangement *arrangement = &proposal->arrangement;
    g_autoptr(GHashTable) itself = g_hash_table_new(NULL, NULL);
    g_hash_table_add(itself, (void *)proposal->draft.replaces);
    json_t *conflict = put_conflict(reply, proposal->draft.calendar, arrangement->shortage,
                                    arrangement->blockers, itself);
    put_unit(conflict, &proposal->draft.terms);
    if (arrangement->resource)
        put_text(conflict, "resource", arrangement->resource);
}

/* What would hinder the plea if the caller could use the whole pool. */
static enum hindrance hindrance_unlimited(const struct call *call, const struct plea *plea)
{
    struct call admin = *call;
    struct plea again = *plea;
    admin.role = ROLE_ADMIN;
    size_t mark = ledger_mark(call->ledger);
    plea_try(&admin, &again, EFFORT_SOME);
    ledger_undo_to(call->ledger, mark);
    g_autoptr(GArray) parts = again.parts;
    FOR_EACH (struct proposal, part, parts)
        if (part->arrangement.hindrance != HINDRANCE_NONE && proposal_is_enforced(part))
            return part->arrangement.hindrance;
    return HINDRANCE_NONE;
}

static const char *reason_for(const struct call *call, const struct plea *plea,
                              const struct proposal *part)
{
    static const char *const reasons[] = {
        [HINDRANCE_NONE] = "headroom",        [HINDRANCE_COUNT] = "capacity",
        [HINDRANCE_CAPACITY] = "capacity",    [HINDRANCE_NODES_TAKEN] = "nodes_taken",
        [HINDRANCE_GAVE_UP] = "no_placement",
    };
    enum hindrance hindrance = part->arrangement.hindrance;
    if (hindrance == HINDRANCE_COUNT && part->confined)
        return "access";
    if (hindrance == HINDRANCE_COUNT && call_headroom(call, part->pool) > 0)
        hindrance = hindrance_unlimited(call, plea);
    return reasons[hindrance];
}

/* The start of a sentence that goes on "2 nodes short on <time>". */
static struct phrase subject_of(const struct call *call, const struct proposal *part)
{
    const struct pool_row *pool = &part->pool->row;
    const struct terms *terms = &part->draft.terms;
    int64_t headroom = call_headroom(call, part->pool);
    switch (part->arrangement.hindrance) {
    case HINDRANCE_NODES_TAKEN:
        return phrase_of("%s has enough in number, but %s are taken: it would be", pool->name,
                         terms_table(terms, DETAIL_ON) ||
                                 terms_running_lease(terms, call->moment.now - 1)
                             ? "the nodes that it needs"
                             : "all the nodes that could last throughout");
    case HINDRANCE_GAVE_UP:
        return phrase_of("%s has enough in number, but no way was found to give every promise its "
                         "nodes: it would be",
                         pool->name);
    case HINDRANCE_CAPACITY:
        if (part->arrangement.resource)
            return phrase_of("%s would run out of %s: it would be", pool->name,
                             part->arrangement.resource);
        return phrase_of("a node of %s (%s, %s of memory, %s) has room for %s: it would be",
                         pool->name, counted(pool->cores, "core").text,
                         pool->mebibytes ? memory_text(pool->mebibytes).text : "no stated amount",
                         counted(pool->gpus, "GPU").text,
                         counted(shape_slots(part->draft.calendar->node,
                                             calendar_slot(part->draft.calendar, terms)),
                                 unit_of(terms))
                             .text);
    default:
        if (part->confined)
            return phrase_of(
                "the lease must stay within its reservation's size and time, which would be");
        return phrase_of("%s (%s%s) would be", pool->name,
                         (terms_partial(terms) ? counted(pool->nodes * pool->cores, "core")
                                               : counted(pool->nodes, "node"))
                             .text,
                         headroom ? phrase_of(", with %" PRId64 "%s kept for admins", headroom,
                                              terms_partial(terms) ? " of its nodes" : "")
                                        .text
                                  : "");
    }
}

/* Returns the reservation that is offered, or NULL. */
static const struct promise *put_offers(struct call *call, const struct plea *plea,
                                        const struct proposal *part, const char *reason,
                                        json_t *reply)
{
    struct offers offers = NO_OFFERS;
    if (!call->terse)
        offers = (struct offers){smaller_size(call, plea), earlier_end(call, plea),
                                 later_start(call, plea)};
    put_refusal(reply, reason, part->pool, offers);
    put_terms(put_object(reply, "asked"), &part->draft.terms);
    const struct promise *reservation = call->terse ? NULL : offer_reservation(call, plea);
    if (reservation)
        put_text(json_object_get(reply, "offers"), "reservation", reservation->id);
    return reservation;
}

static bool oversteps(const struct call *call, const struct proposal *lease)
{
    struct ask ask = proposal_ask(call, lease);
    return lease->confined && !room_admits(&ask, NULL);
}

/* Moves of contracts since `mark` are undone for a refusal. */
static bool admit_by_policy(struct call *call, const struct plea *plea, size_t mark, json_t *reply)
{
    struct breach breach;
    if (plea_keeps_limits(call, plea, &breach))
        return true;
    const struct proposal *part = plea_part(plea, (guint)breach.index);
    /* It will be refused for `access`, which tells a guest nothing of the host's usage. */
    if (oversteps(call, part))
        return true;
    put_breach(reply, call, &breach);
    call->cause.forced = call->force;
    if (call->force)
        return true;
    put_breach_conflict(reply, &breach, part->pool, &part->draft.terms, part->draft.replaces);
    ledger_undo_to(call->ledger, mark);
    put_offers(call, plea, part, rule_names[breach.gauge.rule], reply);
    return refuse_breach(call, &breach);
}

static bool refuse(struct call *call, const struct plea *plea, const struct proposal *part,
                   json_t *reply)
{
    const struct promise *reservation =
        put_offers(call, plea, part, reason_for(call, plea, part), reply);
    g_autofree char *shortage = describe_shortage(call, reply, part->arrangement.shortage.at);
    return failed(call->failure, FAILURE_REFUSED, "%s %s%s%s%s", subject_of(call, part).text,
                  shortage, reservation ? "; it would be granted if it named the reservation " : "",
                  reservation ? reservation->id : "",
                  plea->args.repeat && !plea->args.skip_conflicts.value
                      ? "; skip_conflicts would leave out the occurrences that don't fit"
                      : "");
}

static void note_shortage(const struct proposal **first, const struct proposal *part)
{
    if (!*first || part->arrangement.shortage.at < (*first)->arrangement.shortage.at)
        *first = part;
}

bool admit(struct call *call, struct plea *plea, json_t *reply)
{
    const struct proposal *any = NULL;
    const struct proposal *enforced = NULL;
    size_t mark = ledger_mark(call->ledger);
    int64_t horizon = instant_horizon(call->moment.now);
    FOR_EACH (struct proposal, part, plea->parts) {
        const char *time = beyond_horizon(part, horizon);
        if (time)
            return refuse_horizon(call, part, time,
                                  (struct offers){NEVER, earlier_end(call, plea), NEVER}, reply);
    }
    call->cause.forced = false;
    if (!admit_by_policy(call, plea, mark, reply))
        return false;
    bool replanned = false;
    FOR_EACH (struct proposal, part, plea->parts) {
        bool granted = decide(call, part, EFFORT_FULL);
        replanned |= part->replanned;
        if (granted)
            continue;
        note_shortage(&any, part);
        if (proposal_is_enforced(part))
            note_shortage(&enforced, part);
    }
    if (enforced && !call->force) {
        put_obstacle(reply, enforced);
        ledger_undo_to(call->ledger, mark);
        return refuse(call, plea, enforced, reply);
    }
    /* The project's own contracts may have moved to beside it. */
    if (replanned && !admit_by_policy(call, plea, mark, reply))
        return false;
    call->cause.forced |= enforced != NULL;
    if (any) {
        put_obstacle(reply, any);
        if (plea->parts->len > 1)
            put_text(json_object_get(reply, "conflict"), "pool", any->pool->row.name);
    }
    return true;
}
