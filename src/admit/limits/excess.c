/* Finding the promises that are over a limit, as after it has been tightened. */
#include "admit/limits/usage.h"
#include "base/instant.h"
#include "ledger/cache.h"

/* What each limit read, so that it is read once for all the promises. */
struct readings {
    struct ledger *ledger;
    GHashTable *curves; /* by limit; NULL for one that is never over */
    GHashTable *years;  /* by year and policy: whether it is over */
};

static const GArray *curve_of(const struct readings *readings, const struct limit *limit)
{
    struct ledger *ledger = readings->ledger;
    g_autofree char *key =
        g_strdup_printf("%d %d %p %s/%s", limit->rule, limit->measure, (const void *)limit->policy,
                        limit->pool ? limit->pool : "", limit->user);
    void *curve = NULL;
    if (g_hash_table_lookup_extended(readings->curves, key, NULL, &curve))
        return curve;
    curve = limit_usage_of_others(ledger, limit, NULL, 0, ledger->now, NEVER);
    if (!windows_exceed(limit->bound, curve, curve, ledger->now, limits_horizon(ledger)))
        g_array_unref(g_steal_pointer(&curve));
    g_hash_table_insert(readings->curves, g_steal_pointer(&key), curve);
    return curve;
}

static bool holds_too_much(const struct readings *readings, const struct limit *limit,
                           struct held held)
{
    const GArray *curve = curve_of(readings, limit);
    int64_t horizon = limits_horizon(readings->ledger);
    g_autoptr(GArray) own =
        curve ? held_curve(held_in(held, limit->measure), held.now, horizon) : NULL;
    return own && windows_exceed(limit->bound, curve, own, MAX(held.terms->start, held.now),
                                 CLAMP(held.terms->end, held.now + 1, horizon));
}

static bool starts_too_often(const struct readings *readings, const struct limit *limit,
                             struct held held)
{
    g_autoptr(GArray) starts =
        booked_starts(held.terms, held.now + 1, limits_horizon(readings->ledger));
    FOR_EACH (int64_t, start, starts) {
        struct short_text key = short_text_of("%.4s %p %s", instant_utc(*start).text,
                                              (const void *)limit->policy, limit->user);
        if (!g_hash_table_contains(readings->years, key.text))
            g_hash_table_insert(readings->years, g_strdup(key.text),
                                GINT_TO_POINTER(limit_starts_in_year(readings->ledger, limit,
                                                                     *start) > limit->bound.limit));
        if (g_hash_table_lookup(readings->years, key.text))
            return true;
    }
    return false;
}

static bool exceeds(const struct readings *readings, const struct limit *limit, struct held held)
{
    if (limit->rule == RULE_RESERVATIONS_PER_YEAR)
        return starts_too_often(readings, limit, held);
    if (limit->rule != RULE_MAX_DURATION)
        return holds_too_much(readings, limit, held);
    struct span longest = held_longest(held);
    return length_between(longest.start, longest.end) > limit->bound.limit;
}

/* RULES if there is none. */
static enum rule first_exceeded(const struct readings *readings, struct promise_ref part)
{
    const struct promise *promise = part.promise;
    struct usage_change itself = {part.pool, promise->project, promise->name, NULL,
                                  &promise->terms};
    g_autoptr(GArray) limits = g_array_new(FALSE, FALSE, sizeof(struct limit));
    for (enum rule rule = 0; rule < RULES && !terms_details(&promise->terms)->parent; rule++)
        limits_add(readings->ledger, &itself, rule, limits);
    FOR_EACH (const struct limit, limit, limits)
        if (exceeds(readings, limit, ledger_held(part.pool, &promise->terms)))
            return limit->rule;
    return RULES;
}

void limits_each_excess(struct ledger *ledger, const char *project, const char *pool,
                        excess_visitor *visit, void *context)
{
    g_autoptr(GPtrArray) pools = ledger_scope(ledger, pool);
    g_autoptr(GHashTable) curves =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, array_unref);
    g_autoptr(GHashTable) years = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < pools->len; i++) {
        struct promise_ref part = {pools->pdata[i], NULL};
        g_autoptr(GPtrArray) promises = calendar_account(part.pool->calendar, project);
        g_ptr_array_sort(promises, promise_compare);
        for (guint j = 0; j < promises->len; j++) {
            part.promise = promises->pdata[j];
            enum rule rule = first_exceeded(&(struct readings){ledger, curves, years}, part);
            if (rule != RULES)
                visit(part, rule, context);
        }
    }
}
