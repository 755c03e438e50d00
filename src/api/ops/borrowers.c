#include "api/ops/borrowers.h"

#include "api/budgets.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "model/placement.h"

void put_borrowers(json_t *reply, const struct call *call, const struct pool *pool,
                   const GArray *nodes, int64_t time)
{
    if (!pool_has_loans(pool))
        return;
    g_autoptr(GPtrArray) loans = calendar_during(pool->loans, time, time + 1);
    json_t *list = put_list(reply, "borrowers");
    g_ptr_array_sort(loans, promise_compare);
    for (guint i = 0; i < loans->len; i++) {
        const struct promise *loan = loans->pdata[i];
        bool named = pool_node_names(pool) != NULL;
        g_autoptr(GArray) own = named ? terms_nodes_at(&loan->terms, time) : ranges_new();
        ranges_keep(own, nodes);
        if (named && own->len == 0)
            continue;
        json_t *item = append_object(list);
        put_text(item, "id", loan->id);
        put_size(item, &loan->terms, named ? ranges_total(own) : loan->terms.count);
        if (named)
            put_hosts(item, "hosts", pool, own);
        put_time(item, "end", loan->terms.end);
        if (!reply_charge(call, item))
            return;
    }
}
