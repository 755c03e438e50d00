#include "api/render/conflict.h"

#include "admit/withdrawals.h"
#include "api/render/promise.h"
#include "api/render/verdict.h"
#include "base/text.h"
#include "place/conflicts.h"

enum {

    /* Many conflicts that each overlap many promises would make a reply of quadratic size. */
    MOST_NAMED_IN_FULL = 1000000,
};

static json_t *list_in(json_t *reply, const char *key)
{
    json_t *list = json_object_get(reply, key);
    return list ? list : put_list(reply, key);
}

static void narrow_to_occurrence(json_t *series, const struct span *span, int64_t now)
{
    put_one_occurrence(series, span, span->start <= now ? "active" : "scheduled");
    json_object_update(series, json_object_get(series, "occurrence"));
    json_object_del(series, "next");
    /* A contract's occurrence is its window. */
    if (json_object_get(series, "deadline")) {
        put_time(series, "arrival", span->start);
        put_time(series, "deadline", span->end);
        json_object_del(series, "plan");
    }
    json_object_del(series, "placement");
}

static void put_withdrawals(json_t *reply, const struct call *call, struct pool *pool)
{
    json_t *drop = list_in(reply, "drop");
    json_t *withdraw = list_in(reply, "withdraw");
    g_autoptr(GHashTable) dropped = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(drop); i++)
        g_hash_table_add(dropped, (char *)json_string_value(json_array_get(drop, i)));
    g_autoptr(GArray) withdrawals = withdrawals_for(call, pool);
    FOR_EACH (const struct withdrawal, withdrawal, withdrawals) {
        json_t *item = append_object(withdraw);
        struct id id = id_of_text(withdrawal->id.text);
        /* It may still be waiting, for what the releases before it would free. */
        put_open_promise(item, call,
                         (struct promise_ref){pool, pool_find(pool, id.project, id.name)});
        if (withdrawal->occurrence.count > 0)
            narrow_to_occurrence(item, &withdrawal->occurrence, call->moment.now);
        if (!g_hash_table_contains(dropped, text_of(item, "id")))
            append_text(drop, text_of(item, "id"));
    }
}

void put_conflicts(json_t *reply, const struct call *call, struct pool *pool)
{
    json_t *list = list_in(reply, "conflicts");
    g_autoptr(GArray) conflicts = conflicts_find(pool->calendar, call->moment.now, NEVER);
    size_t named = 0;
    FOR_EACH (struct conflict, conflict, conflicts) {
        json_t *item = append_object(list);
        put_text(item, "pool", pool->row.name);
        put_time(item, "start", conflict->start);
        put_time(item, "end", conflict->end);
        struct shortfall amount = {0};
        shortfall_set_amount(&amount, pool->calendar,
                             (struct amount){conflict->resource, conflict->short_by});
        put_short_by(item, &amount);
        g_autoptr(GPtrArray) during = conflict_promises(pool->calendar, conflict);
        struct blockers with =
            blockers_among(pool->calendar, during, NULL,
                           named < MOST_NAMED_IN_FULL ? during->len : MAX_BLOCKERS_NAMED);
        put_blockers(item, with);
        named += with.ids->len;
        g_ptr_array_unref(with.ids);
    }
    put_withdrawals(reply, call, pool);
}
