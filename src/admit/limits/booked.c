/* What a project's members have booked in a pool, for any year to come. */
#include "admit/limits/usage.h"
#include "base/instant.h"
#include "ledger/cache.h"
#include "ledger/ceilings.h"
#include "ledger/policies.h"

static const int64_t year = BOOKED_YEAR;

bool booked_is_bounded(const struct ledger *ledger, const struct pool *pool, const char *account)
{
    struct policies_in_force in_force = ledger_policies_in_force(ledger, account, pool->row.name);
    const struct policy *policies[] = {in_force.pool, in_force.site};
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++)
        if (policies[i] && *policies[i]->project &&
            (policies[i]->quota != NEVER || policies[i]->gpu_quota != NEVER))
            return false;
    return pool->row.rules.max_booked != NEVER;
}

/* As far as any year that is looked at reaches. It is too slow to work out for each promise. */
static int64_t last_counted(struct ledger *ledger)
{
    return limits_horizon(ledger) + year;
}

/* Appends what it holds from now until `end`, with each stretch lasting at least an hour. */
static void append_stretches(struct ledger *ledger, const struct pool *pool,
                             const struct terms *terms, int64_t end, GArray *runs)
{
    guint kept = runs->len;
    held_append(held_in(ledger_held(pool, terms), MEASURE_WEIGHT), ledger->now - BOOKED_LEAST, end,
                1, runs);
    for (guint i = kept; i < runs->len; i++) {
        struct range run = g_array_index(runs, struct range, i);
        if (run.stop > ledger->now)
            g_array_index(runs, struct range, kept++) = (struct range){
                MAX(run.first, ledger->now), MAX(run.stop, run.first + BOOKED_LEAST), run.each};
    }
    g_array_set_size(runs, kept);
}

struct booked {
    struct ledger *ledger;
    const struct pool *pool;
    int64_t end;
    struct footprint *all, *vouched;
};

static void add_booked(const struct booked *booked, const char *project, const struct terms *terms)
{
    const char *holder = terms_holder(terms, project);
    bool leased = terms->kind == KIND_LEASE;
    GArray *vouched = footprint_runs(booked->vouched, "", holder, leased);
    append_stretches(booked->ledger, booked->pool, terms, booked->end,
                     footprint_runs(booked->all, "", holder, leased));
    if (!terms->by_member) {
        append_stretches(booked->ledger, booked->pool, terms, booked->end, vouched);
    } else if (terms_details(terms)->vouched) {
        g_autoptr(GArray) still = held_curve(
            held_in(ledger_held(booked->pool, terms), MEASURE_WEIGHT), booked->ledger->now, NEVER);
        ranges_limit(still, terms->details->vouched);
        g_array_append_vals(vouched, still->data, still->len);
    }
}

/* What the members' promises add to the project's footprint, with `terms`, which may be NULL, in
 * place of the one that changes. So a lease in a reservation of an admin's adds nothing. */
static GArray *booked_curve(struct ledger *ledger, const struct usage_change *change,
                            const GPtrArray *promises, const struct terms *terms)
{
    g_autoptr(footprint_t) all = footprint_new();
    g_autoptr(footprint_t) vouched = footprint_new();
    struct booked booked = {ledger, change->pool, last_counted(ledger), all, vouched};
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        if (!change->was || promise->terms.serial != change->was->serial)
            add_booked(&booked, promise->project, &promise->terms);
    }
    if (terms)
        add_booked(&booked, change->project, terms);
    GArray *curve = footprint_curve(all);
    g_autoptr(GArray) exempt = footprint_curve(vouched);
    ranges_subtract(curve, exempt);
    return curve;
}

bool booked_is_kept(struct ledger *ledger, const struct usage_change *change,
                    struct violation *violation)
{
    const struct pool_row *pool = &change->pool->row;
    const char *account = usage_change_account(change);
    const struct policy *share = ledger_share(ledger, account, pool->name);
    struct bound bound = {
        year, (area)pool->nodes * pool->cores * pool->rules.max_booked +
                  (share && share->owns_cores != NEVER ? (area)share->owns_cores * year : 0)};
    bound.limit *= WEIGHT_OF_A_CORE;
    /* It is quick to tell, and most projects are far below the limit. */
    if (ceiling_is_within(ledger, change->pool, account, change->terms, bound.limit))
        return true;
    g_autoptr(GPtrArray) promises = calendar_account(change->pool->calendar, account);
    /* Shrinking is always allowed, though leases that it leaves outside then count. */
    g_autoptr(GArray) gained =
        held_beyond(held_in(ledger_held(change->pool, change->terms), MEASURE_WEIGHT), change->was);
    if (gained->len == 0)
        return true;
    g_autoptr(GArray) before = booked_curve(ledger, change, promises, change->was);
    g_autoptr(GArray) after = booked_curve(ledger, change, promises, change->terms);
    int64_t start = MAX(change->terms->start, ledger->now);
    int64_t end = CLAMP(instant_after(BOOKED_LEAST, change->terms->end), start + 1,
                        MAX(limits_horizon(ledger), start + 1));
    struct overrun overrun;
    if (!windows_overrun(bound, before, after, start, end, &overrun))
        return true;
    *violation = (struct violation){
        .limit = {.rule = RULE_MAX_BOOKED,
                  .measure = MEASURE_WEIGHT,
                  .pool = pool->name,
                  .bound = bound},
        .at = CLAMP(overrun.first.start + year - 1, start, end - 1),
        .worst = overrun.worst,
    };
    g_strlcpy(violation->limit.account, account, sizeof violation->limit.account);
    violation->worst.start = MAX(overrun.worst.start, ledger->now);
    violation->end = violation->worst.start + year;
    return false;
}

int64_t booked_retry_at(struct ledger *ledger, const struct usage_change *change,
                        const struct violation *violation)
{
    g_autoptr(GPtrArray) promises =
        calendar_account(change->pool->calendar, violation->limit.account);
    g_autoptr(GArray) others = booked_curve(ledger, change, promises, NULL);
    g_autoptr(GArray) own = ranges_new();
    append_stretches(ledger, change->pool, change->terms, last_counted(ledger), own);
    if (own->len != 1)
        return NEVER;
    struct range run = g_array_index(own, struct range, 0);
    run =
        (struct range){run.first + 1, change->terms->end == NEVER ? NEVER : run.stop + 1, run.each};
    return windows_earliest(violation->limit.bound, others, run, limits_horizon(ledger));
}
