#include "admit/verdict.h"

#include <string.h>

#include "place/conflicts.h"

const struct offers no_offers = {.size = NEVER,
                                 .end = NEVER,
                                 .start = NEVER,
                                 .length = NEVER,
                                 .deadline.value = NEVER,
                                 .skips = NEVER,
                                 .full_at = NEVER};

void shortfall_clear(struct shortfall *shortfall)
{
    if (shortfall->with.ids) {
        g_ptr_array_unref(shortfall->with.ids);
        g_ptr_array_unref(shortfall->overdue);
    }
    *shortfall = (struct shortfall){0};
}

void verdict_clear(struct verdict *verdict)
{
    shortfall_clear(&verdict->shortfall);
    if (verdict->recorded)
        g_array_unref(verdict->recorded);
    if (verdict->preempted)
        g_ptr_array_unref(verdict->preempted);
    if (verdict->already_leased)
        g_ptr_array_unref(verdict->already_leased);
}

bool refuse(struct call *call, struct verdict *verdict, enum refusal refusal, struct pool *pool)
{
    verdict->refusal = refusal;
    verdict->pool = pool;
    verdict->offers = no_offers;
    return failed(call->failure, FAILURE_REFUSED, "it is refused");
}

/* Keeps the first `most`, in order. */
static void keep_first(GPtrArray *ids, guint most)
{
    text_sort(ids);
    g_ptr_array_set_size(ids, (int)MIN(ids->len, most));
}

struct blockers blockers_among(const struct calendar *calendar, const GPtrArray *promises,
                               GHashTable *left_out, guint most)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_autoptr(GHashTable) contracts = g_hash_table_new(NULL, NULL);
    const char *last_kept = NULL;
    guint count = 0;
    for (guint i = 0; i < promises->len; i++) {
        struct promise *promise =
            (struct promise *)calendar_principal(calendar, promises->pdata[i]);
        if ((left_out && g_hash_table_contains(left_out, promise)) ||
            (promise != promises->pdata[i] && !g_hash_table_add(contracts, promise)))
            continue;
        count++;
        if (!last_kept || strcmp(promise->id, last_kept) < 0)
            g_ptr_array_add(ids, promise->id);
        if (ids->len == 2 * most) {
            keep_first(ids, most);
            last_kept = ids->pdata[most - 1];
        }
    }
    keep_first(ids, most);
    struct blockers blockers = {g_ptr_array_new_full(ids->len, g_free), count - ids->len};
    for (guint i = 0; i < ids->len; i++)
        g_ptr_array_add(blockers.ids, g_strdup(ids->pdata[i]));
    return blockers;
}

static GPtrArray *overdue_among(const GPtrArray *promises, int64_t now)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < promises->len && ids->len < MAX_BLOCKERS_NAMED; i++) {
        const struct promise *promise = promises->pdata[i];
        if (terms_overdue(&promise->terms, now))
            g_ptr_array_add(ids, g_strdup(promise->id));
    }
    text_sort(ids);
    return ids;
}

void shortfall_set(struct shortfall *shortfall, const struct calendar *calendar,
                   struct shortage shortage, const GPtrArray *with, GHashTable *left_out)
{
    g_autoptr(GPtrArray) in_force =
        with ? NULL : calendar_during(calendar, shortage.at, shortage.at + 1);
    with = with ? with : in_force;
    shortfall_clear(shortfall);
    *shortfall = (struct shortfall){
        .with = blockers_among(calendar, with, left_out, MAX_BLOCKERS_NAMED),
        .overdue = overdue_among(with, calendar->now),
        .at = shortage.at,
        .short_by = shortage.short_by,
        .unit = "node",
        .resource = shortage.resource,
    };
}

void shortfall_set_beside(struct shortfall *shortfall, const struct calendar *calendar,
                          struct shortage shortage, const GPtrArray *with,
                          const struct promise *left_out)
{
    g_autoptr(GHashTable) itself = g_hash_table_new(NULL, NULL);
    g_hash_table_add(itself, (void *)left_out);
    shortfall_set(shortfall, calendar, shortage, with, itself);
}

void shortfall_set_amount(struct shortfall *shortfall, const struct calendar *calendar,
                          struct amount amount)
{
    static const char *const units[RESOURCE_TYPES] = {"core", "MiB", "GPU"};
    bool in_nodes = amount.resource == RESOURCE_CORES && amount.value % calendar->node.cores == 0;
    shortfall->short_by = in_nodes ? amount.value / calendar->node.cores : amount.value;
    shortfall->unit = in_nodes ? "node" : units[amount.resource];
    shortfall->resource = amount.resource;
}

void shortfall_count_in_gpus(struct shortfall *shortfall, const struct calendar *calendar,
                             const struct terms *terms)
{
    int64_t each = calendar_slot(calendar, terms).gpus;
    if (each == 0 || g_strcmp0(shortfall->unit, unit_of(terms)) != 0)
        return;
    shortfall->short_by *= each;
    shortfall->worst.short_by *= each;
    shortfall->unit = "GPU";
}

bool shortfall_find(struct shortfall *shortfall, const struct calendar *calendar, int64_t start,
                    int64_t end, const struct promise *promise)
{
    g_autoptr(GArray) conflicts = conflicts_find(calendar, start, end);
    FOR_EACH (struct conflict, conflict, conflicts) {
        if (promise && !conflict_involves(calendar, conflict, promise))
            continue;
        int64_t at = MAX(conflict->start, start);
        struct amount over = calendar_excess_at(calendar, at, ranges_total(calendar->nodes));
        shortfall_set_beside(shortfall, calendar, (struct shortage){.at = at}, conflict->with,
                             promise);
        shortfall_set_amount(
            shortfall, calendar,
            over.value > 0 ? over : (struct amount){conflict->resource, conflict->short_by});
        return true;
    }
    return false;
}
