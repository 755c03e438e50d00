/* A node that is down counts once, so the slots that can't leave it are taken off the sums. */
#include "base/sorted.h"
#include "verify/audit.h"

static bool is_running_lease(const struct pool_audit *audit, const struct terms *terms)
{
    return terms->kind == KIND_LEASE && terms->start <= audit->now;
}

/* Its slots on each node at that time. A lease keeps its nodes however overdue it is. */
static GArray *slots_at(const struct terms *terms, int64_t time)
{
    GArray *slots = ranges_new();
    FOR_EACH (const struct piece, piece, terms_details(terms)->placement)
        if (piece->nodes.first < piece->nodes.stop &&
            (terms->kind == KIND_LEASE || (piece->start <= time && time < piece->end)))
            g_array_append_val(slots, piece->nodes);
    ranges_tidy(slots);
    return slots;
}

/* How many of so many slots the pin has no room for but on the nodes that are down. */
static int64_t pinned_slots(const struct pool_audit *audit, const struct terms *terms,
                            int64_t slots, const GArray *down)
{
    const struct where *where = &terms_details(terms)->where;
    if (!where->on && !where->within)
        return 0;
    const GArray *pin = where->per_node ? where->per_node : where->on ? where->on : where->within;
    g_autoptr(GArray) up = g_array_copy((GArray *)pin);
    ranges_drop(up, down);
    int64_t lost = ranges_total(pin) - ranges_total(up);
    if (where->per_node)
        return lost;
    int64_t a_node = shape_slots(audit->node, slot_of(terms, audit->node));
    return CLAMP(slots - a_node * ranges_total(up), 0, a_node * lost);
}

static int64_t end_of(const struct stored_promise *lease)
{
    return g_array_index(lease->holds, struct held_span, 0).end;
}

/* How many of its slots are on nodes that are down and that these leases, its holder's, are on.
 * Brings `until` forward to when that may change. */
static int64_t occupied_slots(const struct terms *terms, const GPtrArray *leases,
                              const GArray *down, int64_t time, int64_t *until)
{
    g_autoptr(GArray) busy = ranges_new();
    for (guint i = 0; i < leases->len; i++) {
        const struct stored_promise *lease = leases->pdata[i];
        if (end_of(lease) <= time)
            continue;
        g_autoptr(GArray) its = slots_at(&lease->row.terms, time);
        ranges_raise(busy, its);
        *until = MIN(*until, end_of(lease));
    }
    ranges_keep(busy, down);
    if (busy->len == 0)
        return 0;
    FOR_EACH (const struct piece, piece, terms_details(terms)->placement)
        if (piece->end > time)
            *until = MIN(*until, piece->start > time ? piece->start : piece->end);
    g_autoptr(GArray) slots = slots_at(terms, time);
    ranges_keep(slots, busy);
    return ranges_total(slots);
}

static int64_t running_slots(const struct terms *lease, const GArray *down)
{
    g_autoptr(GArray) slots = slots_at(lease, lease->start);
    ranges_keep(slots, down);
    return ranges_total(slots);
}

/* `leases` are the running ones of its holder, or NULL. */
static void take_off(const struct pool_audit *audit, const struct stored_promise *entry,
                     const GPtrArray *leases, struct held_span hold, const GArray *down,
                     GArray *loads)
{
    const struct terms *terms = &entry->row.terms;
    int64_t pinned = pinned_slots(audit, terms, hold.slots, down);
    for (struct held_span part = hold; part.start < hold.end; part.start = part.end) {
        part.end = hold.end;
        int64_t staying = is_running_lease(audit, terms) ? running_slots(terms, down)
                          : leases && terms_reserve(terms)
                              ? occupied_slots(terms, leases, down, part.start, &part.end)
                              : 0;
        part.slots = -MIN(hold.slots, MAX(pinned, staying));
        struct held_amount load = load_of(&part, use_of(terms), entry->holder, &entry->row);
        if (part.slots < 0)
            g_array_append_val(loads, load);
    }
}

/* By holder, the running leases that are on a node that is ever down. */
static GHashTable *exposed_leases(const struct pool_audit *audit, const GArray *downtimes)
{
    GHashTable *leases = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GArray) ever = ranges_new();
    FOR_EACH (const struct downtime, downtime, downtimes)
        ranges_raise(ever, downtime->nodes);
    for (guint i = 0; i < audit->entries->len; i++) {
        struct stored_promise *entry = audit->entries->pdata[i];
        void *key = GUINT_TO_POINTER(entry->holder);
        if (!is_running_lease(audit, &entry->row.terms) || entry->holds->len == 0 ||
            running_slots(&entry->row.terms, ever) == 0)
            continue;
        if (!g_hash_table_contains(leases, key))
            g_hash_table_insert(leases, key, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(leases, key), entry);
    }
    return leases;
}

void take_off_stuck(const struct pool_audit *audit, const GArray *downtimes, GArray *loads)
{
    g_autoptr(GHashTable) leases = downtimes->len ? exposed_leases(audit, downtimes) : NULL;
    for (guint i = 0; leases && i < audit->entries->len; i++) {
        const struct stored_promise *entry = audit->entries->pdata[i];
        const struct terms *terms = &entry->row.terms;
        if (terms->kind == KIND_OUTAGE || terms_contract(terms) || terms_first_available(terms))
            continue;
        FOR_EACH (const struct held_span, hold, entry->holds) {
            for (guint j = FIRST_ABOVE(struct downtime, end, downtimes, hold->start);
                 j < downtimes->len; j++) {
                const struct downtime *down = &g_array_index(downtimes, struct downtime, j);
                if (down->start >= hold->end)
                    break;
                take_off(audit, entry, g_hash_table_lookup(leases, GUINT_TO_POINTER(entry->holder)),
                         (struct held_span){MAX(hold->start, down->start),
                                            MIN(hold->end, down->end), hold->slots, hold->slot},
                         down->nodes, loads);
            }
        }
    }
}
