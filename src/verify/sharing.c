/* The waiting list and the loans. */
#include "verify/audit.h"

static bool holds_now(const struct pool_audit *audit, const struct stored_promise *entry)
{
    return entry->holds->len > 0 &&
           g_array_index(entry->holds, struct held_span, 0).start == audit->now;
}

/* Whether no loan may have its place now. */
static bool bars_loans(const struct pool_audit *audit, const struct stored_promise *entry)
{
    const struct terms *terms = &entry->row.terms;
    const struct details *details = terms_details(terms);
    /* The nodes that the witness gives such an outage are not the ones that are down. */
    if (terms->kind == KIND_OUTAGE && audit->pool->node_names && !details->where.on)
        return false;
    return holds_now(audit, entry) && !terms_contract(terms) &&
           (!terms_reserve(terms) || (details->never_lent && !details->placement_broken));
}

/* How much of the resource it has now on each node. A pool without names counts as one node. */
static void add_use(GArray *use, const struct pool_audit *audit, const struct terms *terms,
                    int64_t slots, enum resource resource)
{
    int64_t each = shape_amount(slot_of(terms, audit->node), resource);
    g_autoptr(GArray) nodes =
        audit->pool->node_names ? terms_nodes_at(terms, audit->now) : ranges_of(0, 1, slots);
    FOR_EACH (struct range, run, each > 0 ? nodes : NULL)
        g_array_append_vals(use, &(struct range){run->first, run->stop, run->each * each}, 1);
}

/* What the leases and outages have, or the reservations that are not lent if that is more: leases
 * may be inside those. */
static GArray *firm_use(const struct pool_audit *audit, enum resource resource)
{
    GArray *used = ranges_new();
    g_autoptr(GArray) reserved = ranges_new();
    for (guint i = 0; i < audit->entries->len; i++) {
        const struct stored_promise *entry = audit->entries->pdata[i];
        if (bars_loans(audit, entry))
            FOR_EACH (struct held_span, hold, entry->holds)
                if (hold->start == audit->now)
                    add_use(terms_reserve(&entry->row.terms) ? reserved : used, audit,
                            &entry->row.terms, hold->slots, resource);
    }
    ranges_tidy(used);
    ranges_tidy(reserved);
    ranges_raise(used, reserved);
    return used;
}

static void check_room(const struct pool_audit *audit, const GPtrArray *loans,
                       enum resource resource)
{
    g_autoptr(GArray) lent = ranges_new();
    for (guint i = 0; i < loans->len; i++) {
        const struct terms *terms = &((struct promise_row *)loans->pdata[i])->terms;
        add_use(lent, audit, terms, terms->count, resource);
    }
    ranges_tidy(lent);
    g_autoptr(GArray) used = firm_use(audit, resource);
    ranges_keep(used, lent);
    ranges_add(used, lent);
    bool named = audit->pool->node_names != NULL;
    FOR_EACH (struct range, run, used)
        if (run->each > shape_amount(audit->node, resource) * (named ? 1 : audit->pool->nodes))
            findings_add(audit->findings, TOPIC_LOANS, audit_subject(audit),
                         "preemptible leases have %s of %s that others hold",
                         resource_words[resource],
                         named ? nodes_short_text(audit, run->first, run->stop).text : "the pool");
}

static void check_ids(const struct pool_audit *audit, const GPtrArray *loans,
                      enum resource resource)
{
    g_autoptr(GArray) taken = ranges_new();
    for (guint i = 0; i < audit->entries->len; i++) {
        const struct stored_promise *entry = audit->entries->pdata[i];
        const GArray *ids = details_ids(terms_details(&entry->row.terms), resource);
        if (ids && bars_loans(audit, entry))
            g_array_append_vals(taken, ids->data, ids->len);
    }
    ranges_tidy(taken);
    for (guint i = 0; i < loans->len; i++) {
        const struct promise_row *loan = loans->pdata[i];
        const GArray *ids = details_ids(terms_details(&loan->terms), resource);
        g_autoptr(GArray) shared = ids ? g_array_copy((GArray *)ids) : ranges_new();
        ranges_keep(shared, taken);
        if (shared->len > 0)
            findings_add_about(audit->findings, TOPIC_LOANS, loan,
                               "it has the IDs of %s that another promise holds",
                               amount_text(resource, ranges_total(shared)).text);
        if (ids)
            ranges_add(taken, ids);
    }
}

static void check_loan(const struct pool_audit *audit, const struct promise_row *row)
{
    g_autoptr(GArray) slots = terms_nodes_at(&row->terms, audit->now);
    if (row->terms.start > audit->now)
        findings_add_about(audit->findings, TOPIC_LOANS, row,
                           "it is preemptible, but has not started");
    if (terms_details(&row->terms)->placement && ranges_total(slots) != row->terms.count)
        findings_add_about(audit->findings, TOPIC_LOANS, row,
                           "it has a size of %" PRId64 ", but is placed on %" PRId64,
                           row->terms.count, ranges_total(slots));
}

static void check_waiting(const struct pool_audit *audit, const struct promise_row *row)
{
    const struct details *details = terms_details(&row->terms);
    if (row->terms.start <= audit->now)
        findings_add_about(audit->findings, TOPIC_WAITING, row,
                           "it is on the waiting list, but its start has passed");
    if (details->placement || details->core_ids || details->gpu_ids)
        findings_add_about(audit->findings, TOPIC_WAITING, row,
                           "it is on the waiting list, but has been given a place");
}

void check_queue_and_loans(const struct pool_audit *audit, const GPtrArray *others)
{
    g_autoptr(GPtrArray) loans = g_ptr_array_new();
    for (guint i = 0; i < others->len; i++) {
        struct promise_row *row = &((struct stored_promise *)others->pdata[i])->row;
        if (row->terms.standing == STANDING_WAITING) {
            check_waiting(audit, row);
        } else {
            check_loan(audit, row);
            g_ptr_array_add(loans, row);
        }
    }
    if (loans->len == 0)
        return;
    FOR_EACH_RESOURCE (resource)
        check_room(audit, loans, resource);
    check_ids(audit, loans, RESOURCE_CORES);
    check_ids(audit, loans, RESOURCE_GPUS);
}
