#include "admit/approval.h"

#include "base/instant.h"
#include "ledger/meter.h"
#include "policy/windows.h"

area area_during(const struct pool *pool, const struct terms *terms, int64_t start)
{
    int64_t horizon = instant_horizon(pool->calendar->now);
    g_autoptr(GArray) curve =
        held_curve(held_in(ledger_held(pool, terms), MEASURE_WEIGHT), start, horizon);
    return (curve_area(curve, start, horizon) + WEIGHT_OF_A_CORE - 1) / WEIGHT_OF_A_CORE +
           (terms->end == NEVER ? (area)NEVER * terms->count : 0);
}

bool approval_applies(const struct call *call, const struct pool *pool)
{
    const struct pool_rules *rules = &pool->row.rules;
    return (rules->approval_above != NEVER || rules->approval_longer != NEVER) &&
           call->role != ROLE_ADMIN && !call->approved;
}

/* A contract or a series counts by its longest stretch. */
static int64_t longest_of(const struct pool *pool, const struct terms *terms)
{
    struct span longest = terms_intermittent(terms)
                              ? held_longest(ledger_held(pool, terms))
                              : (struct span){.start = terms->start, .end = terms->end};
    return length_between(longest.start, longest.end);
}

static bool is_long_extension(const struct call *call, const struct pool *pool,
                              const struct terms *was, const struct terms *terms)
{
    int64_t longer = pool->row.rules.approval_longer;
    return was && terms->standing == STANDING_FIRM && longer != NEVER &&
           approval_applies(call, pool) &&
           longest_of(pool, terms) > MAX(longer, longest_of(pool, was));
}

bool approval_needed(const struct call *call, const struct pool *pool, const struct terms *was,
                     const struct terms *terms)
{
    int64_t above = pool->row.rules.approval_above;
    int64_t now = call->moment.now;
    if (is_long_extension(call, pool, was, terms))
        return true;
    if (above == NEVER || !approval_applies(call, pool) || !terms_booked(terms))
        return false;
    area to_come = area_during(pool, terms, now);
    area had = was && terms_booked(was) ? area_during(pool, was, now) : 0;
    area past = was ? area_during(pool, was, 0) - area_during(pool, was, now) : 0;
    return to_come > had && past + to_come > area_of_hours(above);
}

/* An approval goes with a reservation that moves, unless that leaves leases in its old place. */
static const struct terms *approved_terms(const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    const struct terms *was = &draft->replaces->terms;
    if (part->pool->row.rules.approval_above == NEVER)
        return was;
    g_autoptr(GPtrArray) left_behind = leases_uncovered_by(&(struct usage_change){
        part->pool, draft->project, draft->replaces->name, was, &draft->terms});
    g_autoptr(GArray) gained =
        held_beyond(held_in(ledger_held(part->pool, &draft->terms), MEASURE_WEIGHT), was);
    return left_behind->len > 0 && gained->len > 0 ? NULL : was;
}

bool part_needs_approval(const struct call *call, const struct booking_part *part)
{
    const struct promise *old = part->draft.replaces;
    return (old && is_long_extension(call, part->pool, &old->terms, &part->draft.terms)) ||
           approval_needed(call, part->pool, part->draft.replaces ? approved_terms(part) : NULL,
                           &part->draft.terms);
}
