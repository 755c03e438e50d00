/* The placements: first each promise's by itself, and then all that are on each node. */
#include "base/sorted.h"
#include "place/conflicts.h"
#include "verify/audit.h"

/* What a promise has on each of some nodes. */
struct node_holding {
    struct range nodes;
    int64_t start, end;
    const struct stored_promise *entry;
};

static void add_tenancies(const struct pool_audit *audit, const struct stored_promise *entry,
                          GArray *tenancies)
{
    const struct terms *terms = &entry->row.terms;
    FOR_EACH (const struct piece, piece, terms_details(terms)->placement) {
        struct node_holding tenancy = {piece->nodes, MAX(piece->start, audit->now), piece->end,
                                       entry};
        /* However overdue a lease is, it keeps its nodes. */
        if (terms->kind == KIND_LEASE && entry->holds->len > 0)
            tenancy.end = g_array_index(entry->holds, struct held_span, 0).end;
        if (tenancy.start < tenancy.end)
            g_array_append_val(tenancies, tenancy);
    }
}

/* The promise's size at that instant, which an occurrence may have of its own. */
static int64_t count_at(const struct terms *terms, int64_t time)
{
    const GArray *occurrences = terms_details(terms)->when.occurrences;
    guint index = occurrences ? FIRST_ABOVE(struct span, end, occurrences, time) : 0;
    if (!occurrences || index == occurrences->len)
        return terms->count;
    const struct span *span = &g_array_index(occurrences, struct span, index);
    return span->start <= time ? span->count : terms->count;
}

static void check_pin(struct pool_audit *audit, const struct node_holding *tenancy,
                      const GArray *present)
{
    const struct promise_row *row = &tenancy->entry->row;
    const GArray *on = terms_details(&row->terms)->where.on;
    const GArray *pin = on ? on : terms_details(&row->terms)->where.within;
    const GArray *shares = terms_details(&row->terms)->where.per_node;
    g_autoptr(GArray) astray =
        ranges_of(tenancy->nodes.first, tenancy->nodes.stop, tenancy->nodes.each);
    g_autoptr(GArray) absent = g_array_copy(astray);
    /* What it has grown by, beyond its shares, may be anywhere. */
    if (shares && ranges_total(shares) >= count_at(&row->terms, tenancy->start))
        ranges_subtract(astray, shares);
    else
        ranges_drop(astray, pin ? pin : absent);
    FOR_EACH (const struct range, range, astray)
        findings_add_about(audit->findings, TOPIC_NODES, row,
                           "on %s it is placed on %s, outside what it is pinned to",
                           audit_when(audit, tenancy->start).text,
                           nodes_short_text(audit, range->first, range->stop).text);
    ranges_drop(absent, present);
    if (absent->len > 0 && use_of(&row->terms) != USE_DOWN_BY_NAME &&
        !trouble_is_known(audit, tenancy->start, tenancy->end, true))
        findings_add_about(audit->findings, TOPIC_NODES, row,
                           "on %s it is placed on node number %" PRId64
                           ", which is not in the pool, and 'conflicts' does not say so",
                           audit_when(audit, tenancy->start).text,
                           g_array_index(absent, struct range, 0).first);
}

/* The end of the last oversubscription that begins before `time`, or 0. */
static int64_t oversubscribed_until(const struct pool_audit *audit, int64_t time)
{
    for (guint i = FIRST_FROM(struct conflict, start, audit->conflicts, time); i-- > 0;) {
        const struct conflict *conflict = &g_array_index(audit->conflicts, struct conflict, i);
        if (!conflict->with)
            return conflict->end;
    }
    return 0;
}

static void check_size(struct pool_audit *audit, const struct stored_promise *entry,
                       const GArray *tenancies)
{
    g_autoptr(GArray) placed = ranges_new();
    g_autoptr(GArray) lacking = ranges_new();
    FOR_EACH (const struct node_holding, tenancy, tenancies) {
        struct range nodes = tenancy->nodes;
        struct range run = {tenancy->start, tenancy->end, (nodes.stop - nodes.first) * nodes.each};
        g_array_append_val(placed, run);
    }
    FOR_EACH (const struct held_span, hold, terms_contract(&entry->row.terms) ? NULL : entry->holds)
        g_array_append_vals(lacking, &(struct range){hold->start, hold->end, hold->slots}, 1);
    ranges_tidy(placed);
    ranges_tidy(lacking);
    g_autoptr(GArray) extra = g_array_copy(placed);
    ranges_subtract(extra, lacking);
    ranges_subtract(lacking, placed);
    FOR_EACH (const struct range, run, extra)
        findings_add_about(audit->findings, TOPIC_NODES, &entry->row,
                           "on %s it is placed on %" PRId64 " more than its size",
                           audit_when(audit, run->first).text, run->each);
    /* A slot that has arrived needs one node until the end, so it may lack that for a pool that is
     * oversubscribed later. */
    const struct terms *terms = &entry->row.terms;
    int64_t excused_until = lacking->len > 0 && terms_first_available(terms)
                                ? oversubscribed_until(audit, terms->end)
                                : 0;
    FOR_EACH (const struct range, run, lacking)
        if (!trouble_is_known(audit, run->first, run->stop, false) && run->first >= excused_until)
            findings_add_about(audit->findings, TOPIC_NODES, &entry->row,
                               "on %s it has no place for %" PRId64
                               " of its size, and 'conflicts' does not say so",
                               audit_when(audit, run->first).text, run->each);
}

/* Neighbouring nodes that hold the same. */
struct block {
    struct pool_audit *audit;
    int64_t first, stop;
    GArray *loads;
    bool hidden; /* something on it has been reported */
};

static void check_total(const struct held_total *total, void *context)
{
    struct block *block = context;
    struct pool_audit *audit = block->audit;
    const int64_t room[] = {audit->node.cores, audit->node.mebibytes, audit->node.gpus};
    bool overfull = false;
    for (int i = 0; i < RESOURCE_TYPES; i++)
        overfull |= total->held[i] + total->used[USE_DOWN][i] +
                        MIN(total->used[USE_DOWN_BY_NAME][i], room[i]) >
                    room[i];
    if (!overfull || trouble_is_known(audit, total->start, total->end, true) || block->hidden)
        return;
    block->hidden = true;
    g_autofree char *ids = ids_at(block->loads, total->start);
    findings_add(audit->findings, TOPIC_NODES, audit_subject(audit),
                 "on %s, %s can't hold all of %s, and 'conflicts' does not say so",
                 audit_when(audit, total->start).text,
                 nodes_short_text(audit, block->first, block->stop).text, ids);
}

/* Goes through the nodes in order, with the tenancies that each has. */
static void check_sharing(struct pool_audit *audit, GArray *tenancies)
{
    g_autoptr(GArray) here = g_array_new(FALSE, FALSE, sizeof(struct node_holding));
    g_autoptr(GArray) loads = g_array_new(FALSE, FALSE, sizeof(struct held_amount));
    g_array_sort(tenancies, sorted_by_first_member);
    guint next = 0;
    for (int64_t node = 0; node != INT64_MAX;) {
        guint stop = FIRST_ABOVE(struct node_holding, nodes.first, tenancies, node);
        for (; next < stop; next++)
            g_array_append_val(here, g_array_index(tenancies, struct node_holding, next));
        struct block block = {audit, node, INT64_MAX, g_array_set_size(loads, 0), false};
        if (next < tenancies->len)
            block.stop = g_array_index(tenancies, struct node_holding, next).nodes.first;
        for (guint i = here->len; i-- > 0;) {
            const struct node_holding *tenancy = &g_array_index(here, struct node_holding, i);
            const struct promise_row *row = &tenancy->entry->row;
            if (tenancy->nodes.stop <= node) {
                g_array_remove_index_fast(here, i);
                continue;
            }
            block.stop = MIN(block.stop, tenancy->nodes.stop);
            struct held_span hold = {tenancy->start, tenancy->end, tenancy->nodes.each,
                                     slot_of(&row->terms, audit->node)};
            struct held_amount load =
                load_of(&hold, use_of(&row->terms), tenancy->entry->holder, row);
            g_array_append_val(loads, load);
        }
        loads_sweep(loads, audit->now, check_total, &block);
        node = block.stop;
    }
}

/* A pool that is given by count has placements only while it has promises of parts. */
static bool needs_placements(const struct pool_audit *audit)
{
    bool partial = false;
    for (guint i = 0; i < audit->entries->len; i++)
        partial |=
            terms_partial(&((const struct stored_promise *)audit->entries->pdata[i])->row.terms);
    return partial || audit->pool->node_names;
}

void check_nodes(struct pool_audit *audit)
{
    const struct pool_row *pool = audit->pool;
    g_autoptr(GArray) present = pool->node_names ? g_array_ref(node_names_present(pool->node_names))
                                                 : ranges_of(0, pool->nodes, 1);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct node_holding));
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct node_holding));
    bool needed = needs_placements(audit);
    for (guint i = 0; i < audit->entries->len; i++) {
        const struct stored_promise *entry = audit->entries->pdata[i];
        if (!needed && !terms_details(&entry->row.terms)->placement)
            continue;
        audit->findings->checked.placements++;
        add_tenancies(audit, entry, g_array_set_size(own, 0));
        check_size(audit, entry, own);
        FOR_EACH (const struct node_holding, tenancy, own)
            check_pin(audit, tenancy, present);
        g_array_append_vals(all, own->data, own->len);
    }
    check_sharing(audit, all);
}
