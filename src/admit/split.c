/* Moving some of a pool's nodes to another pool, with what is promised on them.
 *
 * A promise goes by the nodes that it has now or next. One that has both kinds becomes a part in
 * each pool, under the one name. A contract stays, and is placed on what is left. A lease that has
 * yet to start keeps to the pool of the reservation that it names. A request that waits
 * is granted whole or not at all, so it goes to one pool that could hold it.
 */
#include "admit/admit.h"
#include "admit/split_policy.h"
#include "ledger/changes.h"
#include "model/placement.h"

/* The part that is on the leaving nodes, by their numbers in the other pool. NULL gives NULL. */
static GArray *renumbered(const struct split *split, const GArray *amounts)
{
    GArray *moved = amounts ? ranges_new() : NULL;
    FOR_EACH (const struct range, range, amounts) {
        for (int64_t node = range->first; node < range->stop; node++) {
            int64_t number = node_number(pool_node_names(split->into),
                                         node_name(pool_node_names(split->from), node));
            if (ranges_at(split->leaving, node) > 0)
                g_array_append_vals(moved, &(struct range){number, number + 1, range->each}, 1);
        }
    }
    if (moved)
        ranges_tidy(moved);
    return moved;
}

static GArray *staying(const struct split *split, const GArray *amounts)
{
    GArray *left = amounts ? g_array_copy((GArray *)amounts) : NULL;
    if (left)
        ranges_drop(left, split->leaving);
    return left;
}

typedef GArray *side_taker(const struct split *split, const GArray *amounts);

/* The IDs on one side, where a node has so many. NULL gives NULL. */
static GArray *ids_on(const struct split *split, side_taker *side, const GArray *ids,
                      int64_t a_node)
{
    GArray *kept = ids ? ranges_new() : NULL;
    FOR_EACH (const struct range, run, a_node > 0 ? ids : NULL) {
        for (int64_t node = run->first / a_node; node * a_node < run->stop; node++) {
            g_autoptr(GArray) here = ranges_of(node, node + 1, 1);
            g_autoptr(GArray) there = side(split, here);
            struct range own = {MAX(0, run->first - node * a_node),
                                MIN(a_node, run->stop - node * a_node), 1};
            FOR_EACH (const struct range, to, there)
                g_array_append_vals(kept,
                                    &(struct range){to->first * a_node + own.first,
                                                    to->first * a_node + own.stop, 1},
                                    1);
        }
    }
    if (kept)
        ranges_tidy(kept);
    return kept;
}

static int64_t next_time(const struct terms *terms, int64_t now)
{
    const GArray *occurrences = terms_details(terms)->when.occurrences;
    FOR_EACH (const struct span, span, occurrences)
        if (span->end > now)
            return MAX(span->start, now);
    return MAX(terms->start, now);
}

static bool is_even(const struct terms *terms, int64_t now)
{
    FOR_EACH (const struct span, span, terms_details(terms)->when.occurrences)
        if (span->end > now && span->count != terms->count)
            return false;
    return true;
}

/* With `anew` it has no past, which the part that it comes from has been charged for. */
static void resize_occurrences(struct terms *terms, struct details *details, int64_t count,
                               int64_t now, bool anew)
{
    GArray *spans = spans_new();
    FOR_EACH (const struct span, old, details->when.occurrences) {
        struct span span = *old;
        span.count = span.end > now && count != terms->count ? count : span.count;
        span.start = anew ? MAX(span.start, now) : span.start;
        if (span.start < span.end)
            g_array_append_val(spans, span);
    }
    if (anew && spans->len > 0)
        terms->start = g_array_index(spans, struct span, 0).start;
    details_set_array(&details->when.occurrences, spans);
}

/* The terms for `count` slots on one side, where it is first tried on these nodes throughout. */
static struct terms part_on(const struct split *split, const struct terms *whole, side_taker *side,
                            const GArray *nodes, int64_t count)
{
    int64_t now = split->call->moment.now;
    struct terms terms = *whole;
    struct details *details = ledger_edit_details(split->call->ledger, &terms);
    bool anew = side == renumbered;
    terms.start = anew ? MAX(terms.start, now) : terms.start;
    if (terms_intermittent(&terms))
        resize_occurrences(&terms, details, count, now, anew);
    if (terms_first_available(&terms)) {
        details->when.timing = TIMING_ONCE;
        details_set_array(&details->when.arrivals, NULL);
    }
    /* Its parts are to run together, and each pool would move its own up. */
    details->queue.asap &= count == terms.count;
    terms.count = count;
    details_set_array(&details->where.on, side(split, details->where.on));
    details_set_array(&details->where.within, side(split, details->where.within));
    details_set_array(&details->where.per_node, side(split, details->where.per_node));
    struct shape node = split->from->calendar->node;
    details_set_array(&details->core_ids, ids_on(split, side, details->core_ids, node.cores));
    details_set_array(&details->gpu_ids, ids_on(split, side, details->gpu_ids, node.gpus));
    if (nodes->len == 0)
        return terms;
    g_autoptr(GArray) had = side(split, nodes);
    g_autoptr(GArray) own = ranges_new();
    ranges_fill(own, had, count);
    GArray *placement = placement_new();
    FOR_EACH (const struct span, span, details->when.occurrences)
        if (span->end > now && span->count >= ranges_total(own))
            placement_add(placement, MAX(span->start, now), span->end, own);
    if (!terms_intermittent(&terms))
        placement_add(placement, terms_overdue(&terms, now) ? terms.end - 1 : MAX(terms.start, now),
                      terms.end, own);
    details_set_array(&details->placement, placement);
    details->placement_broken = terms.standing == STANDING_FIRM;
    return terms;
}

static bool wait_for(const struct split *split, const struct promise *promise)
{
    return failed(split->call->failure, FAILURE_REFUSED,
                  "%s can't be moved to another pool as it is now",
                  calendar_principal(split->from->calendar, promise)->id);
}

/* How many of its slots leave, of which `placed` are on the leaving nodes. Reservations are older
 * than their leases, and so are divided first. */
static int64_t slots_leaving(const struct split *split, const struct terms *terms, int64_t placed)
{
    const struct details *details = terms_details(terms);
    if (terms->kind == KIND_OUTAGE && !details->where.on)
        return MAX(0, terms->count - (split->from->row.nodes - ranges_total(split->leaving)));
    if (!details->reservation || details->where.on || terms->start <= split->call->moment.now)
        return placed;
    bool stays = calendar_find_id(split->from->calendar, details->reservation);
    bool left = calendar_find_id(split->into->calendar, details->reservation);
    return stays == left ? placed : left ? terms->count : 0;
}

/* It is still its maker's, and is tiered as new. */
static void add_moved(const struct split *split, const struct promise *promise, struct terms moved)
{
    struct call *call = split->call;
    struct cause cause = cause_after(&call->cause, "split");
    moved.priority = false;
    ledger_add_moved_promise(call->ledger, split->into, promise->project, promise->name, &moved,
                             &cause);
}

/* The most slots that a waiting request could ever have on one side. */
static int64_t most_slots(const struct split *split, const struct terms *terms, side_taker *side)
{
    const struct calendar *calendar = split->from->calendar;
    const struct where *where = &terms_details(terms)->where;
    const GArray *pin = where->per_node ? where->per_node : where->on;
    g_autoptr(GArray) nodes = side(split, pin ? pin : calendar->nodes);
    return ranges_total(nodes) *
           (where->per_node ? 1 : shape_slots(calendar->node, calendar_slot(calendar, terms)));
}

/* None if it can stay. If only both sides together could hold it, those that it would need. */
static int64_t waiting_slots_leaving(const struct split *split, const struct terms *terms)
{
    int64_t lacking = terms->count - most_slots(split, terms, staying);
    int64_t there = most_slots(split, terms, renumbered);
    if (lacking <= 0 || lacking > there)
        return 0;
    return there >= terms->count ? terms->count : lacking;
}

static bool divide(const struct split *split, const struct promise *promise)
{
    struct call *call = split->call;
    const struct terms *terms = &promise->terms;
    const struct details *details = terms_details(terms);
    int64_t now = call->moment.now;
    g_autoptr(GArray) nodes = terms_nodes_at(terms, next_time(terms, now));
    g_autoptr(GArray) left = staying(split, nodes);
    bool waits = terms->standing == STANDING_WAITING;
    int64_t moving = slots_leaving(split, terms,
                                   waits ? waiting_slots_leaving(split, terms)
                                         : ranges_total(nodes) - ranges_total(left));
    if (terms_contract(terms) || details->parent)
        return moving == 0 || next_time(terms, now) > now || wait_for(split, promise);
    g_autoptr(GArray) pin = renumbered(split, details->where.on);
    if (moving == 0 && !(pin && pin->len > 0))
        return true;
    if ((terms_first_available(terms) && terms_full_at(terms) > now) || terms_overdue(terms, now) ||
        (moving > 0 && moving < terms->count && (waits || !is_even(terms, now))) ||
        (moving > 0 && pool_find(split->into, promise->project, promise->name)))
        return wait_for(split, promise);
    struct cause cause = cause_after(&call->cause, "split");
    if (moving > 0)
        add_moved(split, promise, part_on(split, terms, renumbered, nodes, moving));
    struct promise_ref ref = {split->from, promise};
    if (moving == terms->count) {
        end_promise(call->ledger, ref, &cause);
        return true;
    }
    struct terms kept = part_on(split, terms, staying, nodes, terms->count - moving);
    ledger_change_promise(call->ledger, ref, &kept, &cause);
    return true;
}

static bool add_nodes(struct split *split, const char *name)
{
    struct call *call = split->call;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (const struct range, range, split->leaving)
        for (int64_t node = range->first; node < range->stop; node++)
            g_ptr_array_add(names, (char *)node_name(pool_node_names(split->from), node));
    bool is_new = !split->into;
    struct pool_row row = (is_new ? split->from : split->into)->row;
    if (is_new) {
        g_strlcpy(row.name, name, sizeof row.name);
        row.after_serial = ledger_site(call->ledger)->last_serial;
        row.headroom = 0;
    }
    if (!(row.node_names =
              node_names_edit(is_new ? NULL : row.node_names, names, NULL, call->failure)))
        return false;
    row.nodes = ranges_total(node_names_present(row.node_names));
    split->into = record_pool(call->ledger, &row, &call->cause);
    node_names_unref(row.node_names);
    if (is_new)
        split_copy_limits(split);
    return true;
}

static bool remove_nodes(const struct split *split, struct verdict *verdict)
{
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    struct pool_row row = split->from->row;
    if (!(row.node_names =
              node_names_edit(row.node_names, none, split->leaving, split->call->failure)))
        return false;
    row.nodes = ranges_total(node_names_present(row.node_names));
    row.headroom = MIN(row.headroom, row.nodes);
    bool ok = admit_pool(split->call, split->from, &row, verdict);
    node_names_unref(row.node_names);
    return ok;
}

/* Adds the ids of those without a place to the set. */
static void note_broken(const struct pool *pool, GHashTable *ids)
{
    g_autoptr(GPtrArray) broken =
        pool ? calendar_group(pool->calendar, GROUP_PLACEMENT_BROKEN) : NULL;
    for (guint i = 0; broken && i < broken->len; i++)
        g_hash_table_add(ids, g_strdup(calendar_principal(pool->calendar, broken->pdata[i])->id));
}

bool admit_split(struct call *call, struct pool *from, const GArray *leaving, const char *into,
                 struct verdict *verdict)
{
    struct split split = {call, from, ledger_pool(call->ledger, into), leaving,
                          ledger_site(call->ledger)->last_serial};
    g_autoptr(GHashTable) before = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) after = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    note_broken(from, before);
    note_broken(split.into, before);
    if (!add_nodes(&split, into))
        return false;
    g_autoptr(GPtrArray) promises = pool_promises(from);
    g_ptr_array_sort(promises, promise_compare);
    for (guint i = 0; i < promises->len; i++)
        if (!divide(&split, promises->pdata[i]))
            return false;
    repair_after_change(call->ledger, split.into, call->moment.now, NEVER, &call->cause);
    /* What was in conflict before may stay so; only new conflicts refuse it. */
    struct call regardless = *call;
    regardless.force = true;
    split.call = &regardless;
    if (!remove_nodes(&split, verdict))
        return false;
    split_divide_shares(&(struct split){call, from, split.into, leaving, split.last_serial});
    note_broken(from, after);
    note_broken(split.into, after);
    g_autoptr(GList) ids = g_list_sort(g_hash_table_get_keys(after), (GCompareFunc)g_strcmp0);
    for (const GList *id = call->force ? NULL : ids; id; id = id->next)
        if (!g_hash_table_contains(before, id->data))
            return failed(call->failure, FAILURE_REFUSED, "%s would have no place in either pool",
                          (const char *)id->data);
    return true;
}
