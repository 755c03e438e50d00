#include "count/stuck.h"

#include "base/sorted.h"
#include "count/demand.h"
#include "model/placement.h"

static const GArray *pin_of(const struct terms *terms)
{
    const struct where *where = &terms_details(terms)->where;
    return where->on ? where->on : where->within;
}

static bool touches(const GArray *set, struct range nodes)
{
    guint next = FIRST_ABOVE(struct range, stop, set, nodes.first);
    return next < set->len && g_array_index(set, struct range, next).first < nodes.stop;
}

/* Whether it is pinned to, or placed on, a node that an outage names for any time. */
static bool is_exposed(const struct calendar *calendar, const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    const GArray *pin = pin_of(terms);
    if (!calendar->down_nodes || terms->kind == KIND_OUTAGE)
        return false;
    FOR_EACH (const struct range, nodes, pin)
        if (touches(calendar->down_nodes, *nodes))
            return true;
    FOR_EACH (const struct piece, piece, pin ? NULL : terms_details(terms)->placement)
        if (touches(calendar->down_nodes, piece->nodes))
            return true;
    return false;
}

/* The set of the nodes that are down at `time`. Brings `until` forward to when that may change. */
static GArray *down_at(const GPtrArray *outages, int64_t time, int64_t *until)
{
    GArray *down = ranges_new();
    for (guint i = 0; i < outages->len; i++) {
        const struct promise *outage = outages->pdata[i];
        struct span span = promise_count_at(outage, time, *until);
        *until = span.end;
        if (span.count > 0)
            ranges_raise(down, outage->terms.details->where.on);
    }
    return down;
}

/* Its slots on each node at `time`, and likewise. */
static GArray *placed_at(const struct promise *promise, int64_t time, int64_t *until)
{
    const struct terms *terms = &promise->terms;
    const GArray *placement = terms_details(terms)->placement;
    for (guint i = placement ? placement_after(placement, terms, time) : 0;
         placement && terms->kind != KIND_LEASE && i < placement->len; i++) {
        const struct piece *piece = &g_array_index(placement, struct piece, i);
        if (piece->start >= *until)
            break;
        if (piece->end > time)
            *until = MIN(*until, piece->start > time ? piece->start : piece->end);
    }
    return terms_nodes_at(terms, time);
}

/* For each node, until when the holder's running leases are on it. */
static GArray *busy_until(const struct calendar *calendar, const struct holder *holder)
{
    GArray *busy = ranges_new();
    FOR_EACH_KEY (const struct promise, lease, holder->lease_set) {
        if (lease->terms.start > calendar->now || !is_exposed(calendar, lease))
            continue;
        g_autoptr(GArray) nodes = terms_nodes_at(&lease->terms, calendar->now);
        ranges_level(nodes, lease->held_until);
        ranges_raise(busy, nodes);
    }
    return busy;
}

static void keep_busy(GArray *slots, const GArray *busy, int64_t time, int64_t *until)
{
    g_autoptr(GArray) still = ranges_new();
    FOR_EACH (const struct range, range, busy) {
        if (range->each <= time)
            continue;
        ranges_append(still, range->first, range->stop, 1);
        *until = MIN(*until, range->each);
    }
    ranges_keep(slots, still);
}

/* How many of so many slots its pin has room for only on nodes that are down. */
static int64_t pinned_to(const struct calendar *calendar, const struct terms *terms, int64_t count,
                         const GArray *down)
{
    const GArray *exact = terms_details(terms)->where.per_node;
    if (!exact && !pin_of(terms))
        return 0;
    g_autoptr(GArray) lost = g_array_copy((GArray *)(exact ? exact : pin_of(terms)));
    int64_t all = ranges_total(lost);
    int64_t each = shape_slots(calendar->node, calendar_slot(calendar, terms));
    ranges_keep(lost, down);
    if (exact)
        return MIN(count, ranges_total(lost));
    return CLAMP(count - each * (all - ranges_total(lost)), 0, each * ranges_total(lost));
}

static GArray *curve_of(const struct calendar *calendar, const struct promise *promise,
                        bool only_stuck)
{
    const struct terms *terms = &promise->terms;
    GArray *curve = ranges_new();
    bool reserves = terms->kind != KIND_LEASE;
    bool may_stay = reserves ? promise->holder->leases > 0 : terms->start <= calendar->now;
    if (!is_exposed(calendar, promise) ||
        (only_stuck && (terms_first_available(terms) || (!may_stay && !pin_of(terms)))))
        return curve;
    g_autoptr(GPtrArray) outages = calendar_group(calendar, GROUP_NAMED_OUTAGES);
    g_autoptr(GArray) busy = only_stuck && reserves ? busy_until(calendar, promise->holder) : NULL;
    for (int64_t time = terms->start, until = 0; time < promise->held_until; time = until) {
        struct span own = promise_count_at(promise, time, promise->held_until);
        until = own.end;
        g_autoptr(GArray) down = own.count > 0 ? down_at(outages, time, &until) : NULL;
        if (!down || down->len == 0)
            continue;
        g_autoptr(GArray) slots =
            may_stay || !only_stuck ? placed_at(promise, time, &until) : ranges_new();
        ranges_keep(slots, down);
        if (busy)
            keep_busy(slots, busy, time, &until);
        ranges_append(
            curve, time, until,
            CLAMP(ranges_total(slots), pinned_to(calendar, terms, own.count, down), own.count));
    }
    return curve;
}

GArray *stuck_slots(const struct calendar *calendar, const struct promise *promise)
{
    return curve_of(calendar, promise, true);
}

GArray *slots_on_down_nodes(const struct calendar *calendar, const struct promise *promise)
{
    return curve_of(calendar, promise, false);
}

void stuck_forget(struct calendar *calendar, const struct promise *promise)
{
    GArray *curve = g_hash_table_lookup(calendar->stuck, promise);
    if (!curve)
        return;
    demand_count_slots(calendar, promise, curve, 1);
    g_hash_table_remove(calendar->stuck, promise);
}

void stuck_note(struct calendar *calendar, const struct promise *promise)
{
    stuck_forget(calendar, promise);
    if (!is_exposed(calendar, promise))
        return;
    GArray *curve = stuck_slots(calendar, promise);
    demand_count_slots(calendar, promise, curve, -1);
    g_hash_table_insert(calendar->stuck, (void *)promise, curve);
}

/* The promises that are exposed. The caller frees the list. */
static GList *exposed(const struct calendar *calendar)
{
    return g_hash_table_get_keys(calendar->stuck);
}

void stuck_note_holder(struct calendar *calendar, const struct holder *holder)
{
    g_autoptr(GList) promises = holder->promises > holder->leases ? exposed(calendar) : NULL;
    for (GList *item = promises; item; item = item->next) {
        const struct promise *promise = item->data;
        if (promise->holder == holder && promise->terms.kind != KIND_LEASE)
            stuck_note(calendar, promise);
    }
}

void stuck_forget_all(struct calendar *calendar)
{
    g_autoptr(GList) promises = exposed(calendar);
    for (GList *item = promises; item; item = item->next)
        stuck_forget(calendar, item->data);
    if (calendar->down_nodes)
        g_array_unref(g_steal_pointer(&calendar->down_nodes));
}

void stuck_note_all(struct calendar *calendar)
{
    stuck_forget_all(calendar);
    if (!calendar_has(calendar, GROUP_NAMED_OUTAGES) || calendar_is_loading(calendar))
        return;
    g_autoptr(GPtrArray) outages = calendar_group(calendar, GROUP_NAMED_OUTAGES);
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    calendar->down_nodes = ranges_new();
    for (guint i = 0; i < outages->len; i++) {
        const GArray *on = ((const struct promise *)outages->pdata[i])->terms.details->where.on;
        g_array_append_vals(calendar->down_nodes, on->data, on->len);
    }
    ranges_tidy(calendar->down_nodes);
    time_index_during(&calendar->time_index, 0, NEVER, promises);
    for (guint i = 0; i < promises->len; i++)
        stuck_note(calendar, promises->pdata[i]);
}

void stuck_note_time(struct calendar *calendar, int64_t before)
{
    g_autoptr(GList) promises = exposed(calendar);
    g_autoptr(GHashTable) holders = promises ? g_hash_table_new(NULL, NULL) : NULL;
    for (GList *item = promises; item; item = item->next) {
        const struct promise *lease = item->data;
        if (terms_running_lease(&lease->terms, before) ==
            terms_running_lease(&lease->terms, calendar->now))
            continue;
        stuck_note(calendar, lease);
        if (g_hash_table_add(holders, lease->holder))
            stuck_note_holder(calendar, lease->holder);
    }
}
