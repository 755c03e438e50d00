/* Giving a pool other nodes, and what that does to its promises. */
#include "admit/admit.h"
#include "admit/part.h"
#include "base/text.h"
#include "ledger/journal.h"
#include "ledger/policies.h"
#include "policy/footprint.h"

/* Returns when the promises first need more than `nodes`, or NEVER, and sets the shortfall. */
static int64_t pool_outgrows(const struct pool *pool, int64_t nodes, struct shortfall *shortfall)
{
    const struct calendar *calendar = pool->calendar;
    int64_t at = calendar_first_owing(calendar, calendar->now, NEVER, nodes * pool->row.cores);
    if (at == NEVER)
        return at;
    struct amount over = calendar_excess_at(calendar, at, nodes);
    int64_t lacking = units_for(over.value, shape_amount(calendar->node, over.resource));
    shortfall_set(shortfall, calendar, (struct shortage){at, lacking, over.resource}, NULL, NULL);
    return at;
}

/* The first of the promise's pieces that is on one of these nodes, or NULL. */
static const struct piece *piece_on(const struct promise *promise, const GArray *nodes, int64_t now)
{
    FOR_EACH (const struct piece, piece, terms_details(&promise->terms)->placement) {
        g_autoptr(GArray) shared = ranges_between(nodes, piece->nodes.first, piece->nodes.stop);
        if (shared->len > 0 && (piece->end > now || promise->terms.kind == KIND_LEASE))
            return piece;
    }
    return NULL;
}

/* An outage of a node is over when the node goes. */
static void end_outages(struct call *call, struct pool *pool, const GArray *gone)
{
    g_autoptr(GPtrArray) outages = calendar_group(pool->calendar, GROUP_NAMED_OUTAGES);
    for (guint i = 0; i < outages->len; i++) {
        struct promise_ref part = {pool, outages->pdata[i]};
        struct booking_part shrunk = part_for_promise(part);
        struct terms *terms = &shrunk.draft.terms;
        g_autoptr(GArray) left = g_array_copy(terms_details(terms)->where.on);
        ranges_drop(left, gone);
        if (left->len == 0) {
            release(call, part);
        } else if (ranges_total(left) < terms->count) {
            struct details *details = ledger_edit_details(call->ledger, terms);
            details_set_array(&details->where.on, g_array_ref(left));
            details_set_array(&details->where.per_node, g_array_ref(left));
            terms->count = ranges_total(left);
            if (terms_intermittent(terms))
                details_set_array(&details->when.occurrences,
                                  g_array_copy(details->when.occurrences));
            FOR_EACH (struct span, span, details->when.occurrences)
                span->count = terms->count;
            apply_part(call, &shrunk, NULL);
        }
    }
}

/* Marks for mending all that is on the nodes. The outages go first, since their end settles the
 * pool as if it still had those. */
static void vacate(struct call *call, struct pool *pool, const GArray *gone)
{
    end_outages(call, pool, gone);
    g_autoptr(GPtrArray) promises = calendar_all(pool->calendar);
    for (guint i = 0; i < promises->len; i++) {
        struct promise_ref part = {pool, promises->pdata[i]};
        struct terms terms = part.promise->terms;
        if (!piece_on(part.promise, gone, call->moment.now))
            continue;
        ledger_edit_details(call->ledger, &terms)->placement_broken = true;
        ledger_change_promise(
            call->ledger, part, &terms,
            &(struct cause){"unsettle", call->cause.user, call->cause.via, false});
    }
}

/* Returns when something is first left on nodes that have gone, or NEVER, and sets the shortfall.
 */
static int64_t left_behind(const struct pool *pool, const GArray *gone, struct shortfall *shortfall)
{
    const struct calendar *calendar = pool->calendar;
    g_autoptr(GPtrArray) stranded = calendar_group(calendar, GROUP_PLACEMENT_BROKEN);
    g_autoptr(GArray) nodes = ranges_new();
    int64_t at = NEVER;
    for (guint i = stranded->len; i-- > 0;) {
        const struct piece *piece = piece_on(stranded->pdata[i], gone, calendar->now);
        if (piece)
            at = MIN(at, MAX(piece->start, calendar->now));
        else
            g_ptr_array_remove_index(stranded, i);
    }
    for (guint i = 0; i < stranded->len; i++) {
        g_autoptr(GArray) held = terms_nodes_at(&((struct promise *)stranded->pdata[i])->terms, at);
        ranges_add(nodes, held);
    }
    ranges_limit(nodes, gone);
    if (at != NEVER)
        shortfall_set(shortfall, calendar,
                      (struct shortage){.at = at, .short_by = ranges_total(nodes)}, stranded, NULL);
    return at;
}

/* The same IDs on each node, as far as a node still has them. */
static void renumber(GArray **ids, int64_t before, int64_t after)
{
    GArray *kept = *ids ? ranges_new() : NULL;
    FOR_EACH (const struct range, run, before > 0 ? *ids : NULL)
        for (int64_t node = run->first / before; node * before < run->stop; node++)
            ranges_append(kept, node * after + MAX(0, run->first - node * before),
                          node * after + MIN(MIN(before, after), run->stop - node * before), 1);
    details_set_array(ids, kept);
}

/* Tells the promises that the pool's nodes, which were `was`, have another shape. The meter then
 * keeps their past as it was, and parts of a node that has lost something are placed anew. */
static void adapt_promises(struct call *call, struct pool *pool, struct shape was)
{
    struct ledger *ledger = call->ledger;
    struct shape node = pool_node(&pool->row);
    g_autoptr(GPtrArray) promises = pool_granted_promises(pool);
    for (guint i = 0; i < promises->len; i++) {
        struct promise_ref part = {pool, promises->pdata[i]};
        struct terms terms = part.promise->terms;
        if (terms_partial(&terms) && !terms_contract(&terms)) {
            struct details *details = ledger_edit_details(ledger, &terms);
            renumber(&details->core_ids, was.cores, node.cores);
            renumber(&details->gpu_ids, was.gpus, node.gpus);
            details->placement_broken |=
                terms.standing == STANDING_FIRM && shape_slots(node, was) == 0;
        } else if (terms.start >= call->moment.now) {
            continue;
        }
        ledger_change_promise(ledger, part, &terms,
                              &(struct cause){"reshape", call->cause.user, call->cause.via, false});
        ((struct effect *)ledger->journal->pdata[ledger->journal->len - 1])->was_node = was;
    }
}

/* A share is kept in cores, and stays as many nodes as it was. */
static void adapt_shares(struct call *call, const struct pool *pool, struct shape was)
{
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    for (guint i = 0; i < policies->len && was.cores != pool->row.cores; i++) {
        struct policy policy = *(const struct policy *)policies->pdata[i];
        if (!policy_owns(&policy) || !g_str_equal(policy.pool, pool->row.name))
            continue;
        policy.owns_cores = CLAMP(policy.owns_cores * pool->row.cores / was.cores, 1, MAX_CORES);
        record_policy(call->ledger, &policy, &call->cause);
    }
}

/* How much more of the resource is placed on nodes at that time than those have. */
static int64_t excess_on_nodes(const struct calendar *calendar, enum resource resource, int64_t at)
{
    g_autoptr(GPtrArray) in_force = calendar_during(calendar, at, at + 1);
    g_autoptr(footprint_t) by_node = footprint_new();
    for (guint i = 0; i < in_force->len; i++) {
        const struct promise *promise = in_force->pdata[i];
        const struct terms *terms = &promise->terms;
        int64_t each = shape_amount(calendar_slot(calendar, terms), resource);
        g_autoptr(GArray) slots = terms_nodes_at(terms, at);
        FOR_EACH (const struct range, run, each > 0 && terms->kind != KIND_OUTAGE ? slots : NULL)
            g_array_append_vals(
                footprint_runs(by_node, "", promise->holder->name, terms->kind == KIND_LEASE),
                &(struct range){run->first, run->stop, run->each * each}, 1);
    }
    g_autoptr(GArray) placed = footprint_curve(by_node);
    g_autoptr(GArray) room = ranges_of(0, MAX_NAMED_NODES, shape_amount(calendar->node, resource));
    ranges_subtract(placed, room);
    return ranges_total(placed);
}

/* A conflict over single nodes is counted in cores, which may not be what they have lost. */
static void restate_as_lost(struct shortfall *shortfall, const struct calendar *calendar,
                            struct shape was)
{
    FOR_EACH_RESOURCE (resource) {
        bool lost = shape_amount(calendar->node, resource) < shape_amount(was, resource);
        int64_t excess = lost ? excess_on_nodes(calendar, resource, shortfall->at) : 0;
        if (excess > 0 && resource != shortfall->resource)
            shortfall_set_amount(shortfall, calendar, (struct amount){resource, excess});
        if (excess > 0)
            return;
    }
}

/* Makes the change, and lets all move that can. Returns when the pool is first short, or NEVER. */
static int64_t reshape(struct call *call, struct pool *pool, const struct pool_row *row,
                       bool *by_count, struct shortfall *shortfall)
{
    bool shrinks = row->nodes < pool->row.nodes;
    struct shape was = pool_node(&pool->row);
    g_autoptr(GArray) gone = g_array_copy(pool->calendar->nodes);
    g_autoptr(GArray) staying = row->node_names ? g_array_copy(node_names_present(row->node_names))
                                                : ranges_of(0, row->nodes, 1);
    ranges_drop(gone, staying);
    if (gone->len > 0 && pool->calendar->placed > 0)
        vacate(call, pool, gone);
    record_pool(call->ledger, row, &call->cause);
    if (!shape_equal(was, pool_node(row))) {
        adapt_promises(call, pool, was);
        adapt_shares(call, pool, was);
    }
    if (row->node_names)
        place_all_promises(call->ledger, pool, &call->cause);
    repair_after_change(call->ledger, pool, call->moment.now, NEVER, &call->cause);
    shortfall_clear(shortfall);
    int64_t at = shrinks ? pool_outgrows(pool, row->nodes, shortfall) : NEVER;
    if (at == NEVER && shape_slots(pool_node(row), was) == 0 &&
        calendar_has(pool->calendar, GROUP_PARTIAL) &&
        shortfall_find(shortfall, pool->calendar, call->moment.now, NEVER, NULL)) {
        at = shortfall->at;
        restate_as_lost(shortfall, pool->calendar, was);
    }
    *by_count = at != NEVER;
    return *by_count ? at : left_behind(pool, gone, shortfall);
}

bool admit_pool(struct call *call, struct pool *pool, const struct pool_row *row,
                struct verdict *verdict)
{
    struct shortfall *shortfall = &verdict->shortfall;
    const struct calendar *calendar = pool->calendar;
    if (calendar->placed > 0 && row->nodes > MAX_NAMED_NODES)
        return invalid(call->failure,
                       "nodes: a pool with promises of parts of nodes can have no more than %d",
                       MAX_NAMED_NODES);
    int64_t peak =
        timeline_peak(&calendar->counters[RESOURCE_CORES].demand, call->moment.now, NEVER);
    int64_t least = MIN(units_for(peak, pool->row.cores), pool->row.nodes);
    size_t mark = ledger_mark(call->ledger);
    bool by_count = false;
    if (!shape_equal(pool_node(row), calendar->node))
        verdict->node = pool_node(row);
    call->cause.forced = false;
    int64_t at = reshape(call, pool, row, &by_count, shortfall);
    if (at == NEVER || row->advisory)
        return true;
    /* Only now is it known that the change takes force, which its entries in the log must say. */
    if (call->force) {
        ledger_undo_to(call->ledger, mark);
        call->cause.forced = true;
        reshape(call, pool, row, &by_count, shortfall);
        return true;
    }
    refuse(call, verdict, by_count ? REFUSAL_POOL_TOO_SMALL : REFUSAL_POOL_NEEDS_NODES, pool);
    verdict->count = row->nodes;
    verdict->offers.size = calendar->placed > 0 ? NEVER : least;
    return false;
}

bool admit_pool_removal(struct call *call, struct pool *pool, struct verdict *verdict)
{
    g_autoptr(GPtrArray) promises = pool_promises(pool);
    for (guint i = promises->len; i-- > 0;) {
        const struct promise *promise = promises->pdata[i];
        verdict->count +=
            promise->terms.kind != KIND_OUTAGE && !terms_details(&promise->terms)->parent;
        if (promise->terms.kind == KIND_OUTAGE) {
            end_promise(call->ledger, (struct promise_ref){pool, promise}, &call->cause);
            g_ptr_array_remove_index_fast(promises, i);
        }
    }
    pool_outgrows(pool, 0, &verdict->shortfall);
    call->cause.forced = promises->len > 0;
    if (call->cause.forced && !call->force) {
        verdict->promise = calendar_principal(pool->calendar, promises->pdata[0])->id;
        return refuse(call, verdict, REFUSAL_POOL_IN_USE, pool);
    }
    for (guint i = 0; i < promises->len; i++)
        end_promise(call->ledger, (struct promise_ref){pool, promises->pdata[i]}, &call->cause);
    return true;
}
