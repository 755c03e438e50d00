/* `nodes`: who holds each node and core at one instant. */
#include <inttypes.h>

#include "api/budgets.h"
#include "api/handlers.h"
#include "api/ops/borrowers.h"
#include "api/ops/node_groups.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "count/first_available.h"
#include "model/placement.h"

/* A node is in the last of these that any of its cores is in. */
enum node_state {
    NODE_FREE,
    NODE_RESERVED,
    NODE_LEASED,
    NODE_DOWN,
    NODE_STATES,
};

static const char *const state_names[] = {"free", "reserved", "leased", "down"};
static const enum node_state states_by_kind[] = {
    [KIND_LEASE] = NODE_LEASED, [KIND_RESERVATION] = NODE_RESERVED, [KIND_OUTAGE] = NODE_DOWN};

struct nodes_view {
    const struct pool *pool;
    int64_t now, at;
    GArray *occupied_runs;
    GStringChunk *core_ids;
    int64_t totals[NODE_STATES];
};

/* Cores have IDs only once they are held, and then each node may have its own. */
static void add_occupied_runs(struct nodes_view *view, const struct promise *promise,
                              struct range range)
{
    const struct terms *terms = &promise->terms;
    struct occupant occupant = {promise, view->at, terms->end, range.each, NULL, NULL};
    if (terms_intermittent(terms))
        occupant.end = promise_count_at(promise, view->at, NEVER).end;
    if (!terms_partial(terms) || view->at != view->now) {
        g_array_append_vals(view->occupied_runs,
                            &(struct occupied_run){occupant, range.first, range.stop}, 1);
        return;
    }
    for (int64_t node = range.first;
         node < range.stop && budget_hold(view->pool->calendar->budget, 1); node++) {
        g_autofree char *ids = ids_text(view->pool, terms, RESOURCE_CORES, node);
        g_autofree char *gpus = ids_text(view->pool, terms, RESOURCE_GPUS, node);
        occupant.core_ids = g_string_chunk_insert_const(view->core_ids, ids);
        occupant.gpu_ids = *gpus ? g_string_chunk_insert_const(view->core_ids, gpus) : NULL;
        g_array_append_vals(view->occupied_runs, &(struct occupied_run){occupant, node, node + 1},
                            1);
    }
}

/* Returns how many of the slots that it is owed are on no node of the pool. */
static int64_t add_promise(struct nodes_view *view, const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    g_autoptr(GArray) nodes = is_on_nodes(promise) ? terms_nodes_at(terms, view->at) : ranges_new();
    int64_t placed = 0;
    FOR_EACH (const struct range, range, nodes) {
        g_autoptr(GArray) present =
            ranges_between(view->pool->calendar->nodes, range->first, range->stop);
        placed += ranges_total(present) * range->each;
        add_occupied_runs(view, promise, *range);
    }
    return (terms_first_available(terms) ? arrivals_held(terms, view->at)
                                         : promise_count_at(promise, view->at, NEVER).count) -
           placed;
}

static int64_t amount_of(const struct nodes_view *view, const struct occupant *occupant,
                         enum resource resource)
{
    return occupant->slots *
           shape_amount(calendar_slot(view->pool->calendar, &occupant->promise->terms), resource);
}

static bool is_tentative(const struct nodes_view *view, const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    const GArray *on = terms_details(terms)->where.on;
    struct span present = promise_count_at(promise, view->now, NEVER);
    bool running = present.count > 0 && present.end > view->at;
    return !terms_details(terms)->where.per_node && !(on && ranges_total(on) == 1) &&
           (!running || terms_details(terms)->where.flexible);
}

static void put_holder(json_t *holder, const struct nodes_view *view,
                       const struct occupant *occupant)
{
    const struct terms *terms = &occupant->promise->terms;
    put_text(holder, "id", calendar_principal(view->pool->calendar, occupant->promise)->id);
    put_text(holder, "state", state_names[states_by_kind[terms->kind]]);
    put_time(holder, "end", occupant->end);
    put_number(holder, "cores", amount_of(view, occupant, RESOURCE_CORES));
    if (amount_of(view, occupant, RESOURCE_MEMORY) > 0)
        put_number(holder, "memory_mib", amount_of(view, occupant, RESOURCE_MEMORY));
    if (amount_of(view, occupant, RESOURCE_GPUS) > 0)
        put_number(holder, "gpus", amount_of(view, occupant, RESOURCE_GPUS));
    if (occupant->gpu_ids)
        put_text(holder, "gpu_ids", occupant->gpu_ids);
    if (terms_partial(terms))
        put_number(holder, "slots", occupant->slots);
    if (occupant->core_ids)
        put_text(holder, "core_ids", occupant->core_ids);
    if (terms_overdue(terms, view->now))
        put_flag(holder, "overdue", true);
    if (is_tentative(view, occupant->promise))
        put_flag(holder, "tentative", true);
}

/* A holder's leases use its reservations first, so it takes the larger of the two. */
static int64_t taken_of(const struct nodes_view *view, const GArray *occupants,
                        enum resource resource)
{
    g_autoptr(GHashTable) unused = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    int64_t taken = 0;
    FOR_EACH (const struct occupant, occupant, occupants) {
        struct holder *holder = occupant->promise->holder;
        if (!g_hash_table_contains(unused, holder))
            g_hash_table_insert(unused, holder, g_new0(int64_t, 1));
        /* What the holder has reserved beyond what it has leased; negative the other way round. */
        int64_t *balance = g_hash_table_lookup(unused, holder);
        int64_t sign = occupant->promise->terms.kind == KIND_LEASE ? -1 : 1;
        taken += MAX(0, amount_of(view, occupant, resource) - MAX(0, -sign * *balance));
        *balance += sign * amount_of(view, occupant, resource);
    }
    return taken;
}

static void put_free_ids(json_t *object, const char *key, enum resource resource,
                         const struct nodes_view *view, const struct node_group *group)
{
    int64_t a_node = shape_amount(pool_node(&view->pool->row), resource);
    int64_t base = g_array_index(group->nodes, struct range, 0).first * a_node;
    g_autoptr(GArray) left = ranges_of(base, base + a_node, 1);
    FOR_EACH (const struct occupant, occupant, group->occupants) {
        const GArray *bound = details_ids(terms_details(&occupant->promise->terms), resource);
        g_autoptr(GArray) here = bound ? ranges_between(bound, base, base + a_node) : ranges_new();
        ranges_drop(left, here);
    }
    FOR_EACH (struct range, range, left)
        *range = (struct range){range->first - base, range->stop - base, 1};
    g_autofree char *text = ranges_text(left);
    /* A scheduler may not have said which are held. */
    if (!*view->pool->row.cluster ||
        ranges_total(left) == a_node - taken_of(view, group->occupants, resource))
        put_text(object, key, text);
}

/* A core or a GPU is free only with what comes with it when it is booked. */
static void put_free(json_t *object, const struct nodes_view *view, const struct node_group *group)
{
    const struct pool_row *pool = &view->pool->row;
    struct shape left = {
        MAX(0, pool->cores - taken_of(view, group->occupants, RESOURCE_CORES)),
        MAX(0, pool->mebibytes - taken_of(view, group->occupants, RESOURCE_MEMORY)),
        MAX(0, pool->gpus - taken_of(view, group->occupants, RESOURCE_GPUS))};
    int64_t cores = shape_slots(left, pool_core(pool));
    int64_t gpus = shape_free_gpus(pool_node(pool), left);
    bool has_ids = group->occupants->len > 0 && view->at == view->now;
    put_number(object, "free_cores", cores);
    if (cores > 0 && has_ids)
        put_free_ids(object, "free_core_ids", RESOURCE_CORES, view, group);
    if (pool->mebibytes > 0)
        put_number(object, "free_memory_mib", left.cores > 0 ? left.mebibytes : 0);
    if (pool->gpus > 0)
        put_number(object, "free_gpus", gpus);
    if (gpus > 0 && has_ids)
        put_free_ids(object, "free_gpu_ids", RESOURCE_GPUS, view, group);
}

static void put_group(json_t *object, struct nodes_view *view, const struct node_group *group)
{
    enum node_state state = NODE_FREE;
    FOR_EACH (const struct occupant, occupant, group->occupants)
        state = MAX(state, states_by_kind[occupant->promise->terms.kind]);
    view->totals[state] += ranges_total(group->nodes);
    put_hosts(object, "hosts", view->pool, group->nodes);
    put_number(object, "nodes", ranges_total(group->nodes));
    put_text(object, "state", state_names[state]);
    put_free(object, view, group);
    json_t *holders = put_list(object, "holders");
    FOR_EACH (const struct occupant, occupant, group->occupants)
        put_holder(append_object(holders), view, occupant);
}

/* Lists what is on no node, and returns how many nodes of that are down. */
static int64_t add_promises(struct nodes_view *view, json_t *unplaced)
{
    g_autoptr(GPtrArray) promises = calendar_during(view->pool->calendar, view->at, view->at + 1);
    g_ptr_array_sort(promises, promise_compare);
    int64_t down = 0;
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        int64_t lacking = add_promise(view, promise);
        if (lacking <= 0)
            continue;
        json_t *item = append_object(unplaced);
        const struct promise *principal = calendar_principal(view->pool->calendar, promise);
        put_text(item, "id", principal->id);
        put_text(item, "kind", kind_name(principal->terms.kind));
        put_size(item, &promise->terms, lacking);
        down += promise->terms.kind == KIND_OUTAGE ? lacking : 0;
    }
    return down;
}

static bool check_question(struct call *call, const struct pool *pool, int64_t at)
{
    if (!pool_node_names(pool))
        return invalid(call->failure,
                       "the nodes of %s have no names, so nobody holds a particular one; 'gantt' "
                       "and 'forecast' show who holds how many, and 'pool set' with a list such "
                       "as n[1-%" PRId64 "] for nodes names them",
                       pool->row.name, pool->row.nodes);
    return at <= instant_horizon(call->moment.now) ||
           invalid(call->failure, "at: that is beyond the booking horizon of %d years",
                   HORIZON_YEARS);
}

bool run_nodes(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    int64_t at = MAX(args->at.value, call->moment.now);
    g_autoptr(GArray) nodes =
        pool && check_question(call, pool, at) ? nodes_in_view(call, pool, args->on) : NULL;
    if (!nodes)
        return false;
    g_autoptr(GArray) occupied_runs = g_array_new(FALSE, FALSE, sizeof(struct occupied_run));
    g_autoptr(GStringChunk) core_ids = g_string_chunk_new(1024);
    struct nodes_view view = {pool, call->moment.now, at, occupied_runs, core_ids, {0}};
    put_text(reply, "pool", args->pool);
    put_time(reply, "at", at);
    put_number(reply, "nodes", ranges_total(nodes));
    put_number(reply, "cores", pool->row.cores);
    put_number(reply, "gpus", pool->row.gpus);
    int64_t unnamed = add_promises(&view, put_list(reply, "unplaced"));
    g_autoptr(GArray) groups = fold_nodes(nodes, occupied_runs, ledger_budget(call->ledger));
    json_t *list = put_list(reply, "groups");
    FOR_EACH (const struct node_group, group, groups) {
        json_t *item = append_object(list);
        put_group(item, &view, group);
        if (!reply_charge(call, item))
            break;
    }
    put_borrowers(reply, call, pool, nodes, at);
    /* Among only some of the nodes, there is no telling how many of those are down. */
    if (!args->on) {
        view.totals[NODE_DOWN] += unnamed;
        view.totals[NODE_FREE] = MAX(0, view.totals[NODE_FREE] - unnamed);
    }
    for (int state = 0; state < NODE_STATES; state++)
        put_number(reply, state_names[state], view.totals[state]);
    return true;
}
