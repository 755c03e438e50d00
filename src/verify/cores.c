/* The cores and GPUs that are bound now. They are swept by their numbers, as other things are by
 * time. */
#include "verify/audit.h"

/* How many of these are on each node. */
static GArray *ids_by_node(const GArray *ids, int64_t a_node)
{
    GArray *counts = ranges_new();
    FOR_EACH (const struct range, run, ids) {
        for (int64_t node = run->first / a_node;
             node * a_node < run->stop && node < MAX_NAMED_NODES; node++) {
            int64_t count = MIN(run->stop, (node + 1) * a_node) - MAX(run->first, node * a_node);
            g_array_append_vals(counts, &(struct range){node, node + 1, count}, 1);
        }
    }
    ranges_tidy(counts);
    return counts;
}

/* How many it should have on each. */
static GArray *ids_due(const struct terms *terms, enum resource resource, int64_t now)
{
    GArray *counts = ranges_new();
    FOR_EACH (const struct piece, piece, terms_details(terms)->placement) {
        struct range run = piece->nodes;
        run.each *= shape_amount(terms->details->slot, resource);
        if (run.each > 0 && piece->start <= now && (now < piece->end || terms->kind == KIND_LEASE))
            g_array_append_val(counts, run);
    }
    ranges_tidy(counts);
    return counts;
}

static void check_number(const struct pool_audit *audit, const struct promise_row *row,
                         enum resource resource, bool troubled)
{
    g_autoptr(GArray) bound = ids_by_node(details_ids(terms_details(&row->terms), resource),
                                          shape_amount(audit->node, resource));
    g_autoptr(GArray) due = ids_due(&row->terms, resource, audit->now);
    g_autoptr(GArray) wrong = g_array_copy(bound);
    ranges_subtract(wrong, due);
    /* One from before GPUs had IDs gets them with the next change of its pool. */
    if (wrong->len == 0 && !troubled &&
        (resource == RESOURCE_CORES || row->terms.details->gpu_ids)) {
        ranges_add(wrong, due);
        ranges_subtract(wrong, bound);
    }
    if (wrong->len == 0)
        return;
    int64_t node = g_array_index(wrong, struct range, 0).first;
    findings_add_about(audit->findings, TOPIC_CORES, row,
                       "it has the IDs of %s on %s, where it is placed with %" PRId64,
                       amount_text(resource, ranges_at(bound, node)).text,
                       nodes_short_text(audit, node, node + 1).text, ranges_at(due, node));
}

struct sharing {
    const struct pool_audit *audit;
    const GArray *loads;
    enum resource resource;
};

static void check_total(const struct held_total *total, void *context)
{
    const struct sharing *sharing = context;
    const struct pool_audit *audit = sharing->audit;
    if (total->held[RESOURCE_CORES] <= 1)
        return;
    int64_t a_node = shape_amount(audit->node, sharing->resource);
    int64_t node = total->start / a_node;
    g_autofree char *ids = ids_at(sharing->loads, total->start);
    findings_add(audit->findings, TOPIC_CORES, audit_subject(audit),
                 "%s %" PRId64 " of %s is held more than once, by %s",
                 sharing->resource == RESOURCE_GPUS ? "GPU" : "core", total->start % a_node,
                 nodes_short_text(audit, node, node + 1).text, ids);
}

static void check_ids(struct pool_audit *audit, enum resource resource)
{
    bool troubled = false;
    FOR_EACH (const struct range, run, audit->troubles)
        troubled |= run->first <= audit->now;
    g_autoptr(GArray) loads = g_array_new(FALSE, FALSE, sizeof(struct held_amount));
    for (guint i = 0; i < audit->entries->len; i++) {
        const struct stored_promise *entry = audit->entries->pdata[i];
        const struct terms *terms = &entry->row.terms;
        if (!terms_partial(terms))
            continue;
        check_number(audit, &entry->row, resource, troubled);
        FOR_EACH (const struct range, run, details_ids(terms_details(terms), resource)) {
            struct held_span hold = {run->first, run->stop, 1, {.cores = 1}};
            struct held_amount load = load_of(&hold, use_of(terms), entry->holder, &entry->row);
            g_array_append_val(loads, load);
        }
    }
    if (!troubled)
        loads_sweep(loads, 0, check_total, &(struct sharing){audit, loads, resource});
}

void check_cores(struct pool_audit *audit)
{
    /* In a followed pool it is the scheduler that picks them. */
    if (!audit->pool->node_names || *audit->pool->cluster)
        return;
    check_ids(audit, RESOURCE_CORES);
    if (audit->node.gpus > 0)
        check_ids(audit, RESOURCE_GPUS);
}
