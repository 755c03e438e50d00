/* The waiting list and the loans. */
#include "verify/audit.h"

/* How much of the resource the leases and outages, or the loans, have now on each node. A pool
 * without names counts as one node. */
static void add_use(GArray *use, const struct pool *pool, const struct terms *terms, int64_t slots,
                    enum resource resource)
{
    int64_t each = shape_amount(slot_of(terms, pool->calendar->node), resource);
    g_autoptr(GArray) nodes =
        pool->row.node_names ? terms_nodes_at(terms, pool->calendar->now) : ranges_of(0, 1, slots);
    FOR_EACH (struct range, run, each > 0 ? nodes : NULL)
        g_array_append_vals(use, &(struct range){run->first, run->stop, run->each * each}, 1);
}

static bool loans_fit(const struct pool *pool, const GPtrArray *firm, const GPtrArray *others,
                      enum resource resource)
{
    int64_t now = pool->calendar->now;
    g_autoptr(GArray) lent = ranges_new();
    g_autoptr(GArray) used = ranges_new();
    for (guint i = 0; i < others->len; i++) {
        const struct terms *terms = &((struct stored_promise *)others->pdata[i])->row.terms;
        if (terms->standing == STANDING_BORROWED)
            add_use(lent, pool, terms, terms->count, resource);
    }
    for (guint i = 0; lent->len > 0 && i < firm->len; i++) {
        const struct stored_promise *entry = firm->pdata[i];
        FOR_EACH (struct held_span, hold, terms_reserve(&entry->row.terms) ? NULL : entry->holds)
            if (hold->start == now)
                add_use(used, pool, &entry->row.terms, hold->slots, resource);
    }
    ranges_tidy(lent);
    ranges_tidy(used);
    ranges_keep(used, lent);
    ranges_add(used, lent);
    int64_t most =
        shape_amount(pool->calendar->node, resource) * (pool->row.node_names ? 1 : pool->row.nodes);
    FOR_EACH (struct range, run, used)
        if (run->each > most)
            return false;
    return true;
}

void check_queue_and_loans(struct findings *findings, const struct pool *pool,
                           const GPtrArray *firm, const GPtrArray *others)
{
    findings->checked.unfinished += others->len;
    for (guint i = 0; i < others->len; i++) {
        const struct promise_row *row = &((struct stored_promise *)others->pdata[i])->row;
        const struct promise *cached = pool_find(pool, row->project, row->name);
        bool started = row->terms.start <= pool->calendar->now;
        if (!cached || cached->terms.serial != row->terms.serial ||
            cached->terms.standing != row->terms.standing)
            findings_add_about(
                findings, TOPIC_ENGINE, row,
                "this process has it otherwise in memory; restart it to go by the stored row");
        if (started != (row->terms.standing == STANDING_BORROWED))
            findings_add_about(findings, TOPIC_ROWS, row, "%s",
                               started ? "it is on the waiting list, but its start has passed"
                                       : "it is preemptible, but has not started");
    }
    FOR_EACH_RESOURCE (resource)
        if (!loans_fit(pool, firm, others, resource))
            findings_add(findings, TOPIC_ROWS, (struct subject){pool->row.name, NULL},
                         "preemptible leases have %s that others are using",
                         resource_words[resource]);
}
