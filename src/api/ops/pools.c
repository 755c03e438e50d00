/* Adding, changing, listing and removing pools. */
#include <inttypes.h>

#include "admit/admit.h"
#include "admit/draft/draft.h"
#include "api/followers/followed.h"
#include "api/handlers.h"
#include "api/ops/approval.h"
#include "api/paging.h"
#include "api/policy/policies.h"
#include "api/render/availability.h"
#include "api/render/conflict.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "api/render/verdict.h"
#include "base/hostlist.h"
#include "base/size.h"

static void put_pool_labels(json_t *object, const struct pool_row *row)
{
    g_auto(GStrv) features = g_strsplit(row->features ? row->features : "", "\n", 0);
    put_text(object, "gpu_model", *row->gpu_model ? row->gpu_model : NULL);
    json_t *list = put_list(object, "features");
    for (char **feature = features; *feature; feature++)
        append_text(list, *feature);
}

static void put_pool(json_t *object, const struct call *call, struct pool *pool)
{
    const struct pool_row *row = &pool->row;
    put_text(object, "pool", row->name);
    put_number(object, "nodes", row->nodes);
    if (row->node_names && budget_spend(ledger_budget(call->ledger), WORK_A_LOOKUP * row->nodes))
        put_hosts(object, "hosts", pool, node_names_present(row->node_names));
    put_number(object, "cores", row->cores);
    put_text(object, "memory", row->mebibytes ? memory_text(row->mebibytes).text : NULL);
    put_number(object, "gpus", row->gpus);
    put_pool_labels(object, row);
    put_text(object, "memory_per_core",
             row->mebibytes ? memory_text(pool_memory_per_core(row)).text : NULL);
    put_number(object, "headroom", row->headroom);
    put_flag(object, "advisory", row->advisory);
    put_flag(object, "until_released", row->until_released);
    put_flag(object, "lending", row->lending);
    if (*row->cluster)
        put_followed(object, call, pool);
    put_pool_rules(object, &row->rules);
    put_use_now(object, pool);
}

static bool check_unclaimed(struct call *call, const struct pool_row *row, const GPtrArray *names)
{
    g_autoptr(GPtrArray) pools = ledger_pools(call->ledger);
    for (guint i = 0; i < pools->len; i++) {
        const struct pool *other = pools->pdata[i];
        if (!pool_node_names(other) || g_str_equal(other->row.name, row->name))
            continue;
        for (guint j = 0; j < names->len; j++)
            if (node_number(pool_node_names(other), names->pdata[j]) >= 0)
                return invalid(call->failure, "%s is in the pool %s already",
                               quote(names->pdata[j]).text, other->row.name);
    }
    return true;
}

/* The nodes that leave: those that `remove` names, or all that a whole new list doesn't. */
static GArray *nodes_leaving(struct call *call, const struct args *args, const struct pool *pool,
                             const GPtrArray *joining)
{
    if (args->remove)
        return nodes_named(call, pool, "remove", args->remove);
    GArray *leaving = ranges_new();
    if (!args->nodes.given || !pool || !pool_node_names(pool))
        return leaving;
    g_autoptr(GArray) staying = ranges_new();
    for (guint i = 0; i < joining->len; i++) {
        int64_t number = node_number(pool_node_names(pool), joining->pdata[i]);
        ranges_append(staying, number, number + 1, number >= 0);
    }
    ranges_tidy(staying);
    ranges_add(leaving, node_names_present(pool_node_names(pool)));
    ranges_drop(leaving, staying);
    return leaving;
}

/* `pool` is NULL for a new one. The row holds references, as after pool_row_ref(). */
static bool apply_nodes(struct call *call, const struct args *args, const struct pool *pool,
                        struct pool_row *row)
{
    const struct node_names *before = row->node_names;
    bool by_count = args->nodes.given && args->nodes.value >= 0;
    if (args->nodes.given && (args->add || args->remove))
        return invalid(call->failure, "nodes can't go with add or remove");
    if (before ? by_count : args->add != NULL)
        return invalid(call->failure, "the nodes of %s have %s", row->name,
                       before ? "names; give add or remove, or all their names as nodes"
                              : "no names; give a count, or all their names, as nodes");
    row->nodes = by_count ? args->nodes.value : row->nodes;
    if (by_count || !(args->nodes.given || args->add || args->remove))
        return true;
    const char *hostlist = args->nodes.given ? args->nodes.text : args->add;
    g_autoptr(GPtrArray) joining =
        hostlist ? hostlist_expand(hostlist, call->failure) : g_ptr_array_new();
    if (!joining || !check_unclaimed(call, row, joining))
        return failed_in(call->failure, args->add ? "add" : "nodes");
    g_autoptr(GArray) leaving = nodes_leaving(call, args, pool, joining);
    row->node_names = leaving ? node_names_edit(before, joining, leaving, call->failure) : NULL;
    node_names_unref((struct node_names *)before);
    row->nodes = row->node_names ? ranges_total(node_names_present(row->node_names)) : 0;
    return row->node_names != NULL;
}

static bool apply_settings(struct call *call, const struct args *args, struct pool_row *row)
{
    if (args->headroom.given)
        row->headroom = args->headroom.value;
    else
        row->headroom = MIN(row->headroom, row->nodes);
    if (args->advisory.given)
        row->advisory = args->advisory.value;
    if (args->lending.given)
        row->lending = args->lending.value;
    if (args->until_released.given)
        row->until_released = args->until_released.value;
    if (args->follow.cluster)
        g_strlcpy(row->cluster,
                  g_str_equal(args->follow.cluster, "none") ? "" : args->follow.cluster,
                  sizeof row->cluster);
    if (!*row->cluster)
        details_set_text(&row->scheduler.partitions, NULL);
    if (!*row->cluster)
        row->scheduler = (struct pool_scheduler){0};
    if (!pool_settings_read(call, args, row))
        return false;
    if (row->nodes * row->cores > MAX_CORES)
        return invalid(call->failure, "that is more than the limit of %" PRId64 " cores in a pool",
                       MAX_CORES);
    return row->headroom <= row->nodes ||
           invalid(call->failure, "headroom: %" PRId64 " is more than the pool's %s", row->headroom,
                   counted(row->nodes, "node").text);
}

bool run_pool_add(struct call *call, const struct args *args, json_t *reply)
{
    if (ledger_pool(call->ledger, args->pool))
        return invalid(call->failure, "pool: %s already exists; change it with 'pool set'",
                       quote(args->pool).text);
    struct pool_row row = {
        .cores = args->cores.given ? args->cores.value : MAX(1, args->gpus.value),
        .mebibytes = args->memory.value,
        .gpus = args->gpus.value,
        .rules = NO_POOL_RULES,
        .after_serial = ledger_site(call->ledger)->last_serial,
    };
    g_strlcpy(row.name, args->pool, sizeof row.name);
    bool ok = apply_nodes(call, args, NULL, &row) && apply_settings(call, args, &row);
    struct pool *pool = ok ? record_pool(call->ledger, &row, &call->cause) : NULL;
    /* Like any change to a pool, this brings up those that go in step with it. */
    ok = ok && ledger_load(call->ledger, pool, call->failure);
    if (ok)
        put_pool(reply, call, pool);
    pool_row_unref(&row);
    return ok;
}

bool run_pool_set(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    if (!pool)
        return false;
    struct pool_row row = pool->row;
    int64_t public_share = row.rules.public_share;
    int64_t nodes = row.nodes;
    row.cores = args->cores.given ? args->cores.value : row.cores;
    row.mebibytes = args->memory.given ? args->memory.value : row.mebibytes;
    row.gpus = args->gpus.given ? args->gpus.value : row.gpus;
    if (row.gpus == 0)
        *row.gpu_model = '\0';
    pool_row_ref(&row);
    bool ok = apply_nodes(call, args, pool, &row) && apply_settings(call, args, &row);
    /* Overdue leases that this lets go of don't count against a smaller size. */
    if (ok && pool->row.until_released && !row.until_released) {
        struct pool_row letting_go = pool->row;
        letting_go.until_released = false;
        record_pool(call->ledger, &letting_go, &call->cause);
    }
    g_auto(verdict_t) verdict = {0};
    ok = ok && put_verdict(reply, call, &verdict, admit_pool(call, pool, &row, &verdict));
    pool_row_unref(&row);
    if (ok && row.rules.public_share > public_share)
        ok = shares_admit(call, pool->row.name, reply) &&
             put_exceeding(reply, call, NULL, args->pool);
    else if (ok && row.nodes < nodes)
        shares_warn(call, pool->row.name, reply);
    if (ok)
        put_pool(reply, call, pool);
    if (ok && args->advisory.given && !row.advisory)
        put_conflicts(reply, call, pool);
    return ok;
}

bool run_pool_list(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) pools = call_pools(call, NULL);
    json_t *list = put_list(reply, "pools");
    for (guint i = 0; pools && i < pools->len; i++)
        put_pool(append_object(list), call, pools->pdata[i]);
    return pools && page_cut(call, args, reply, "pools", (const char *[]){"pool", NULL});
}

bool run_pool_remove(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    if (!pool)
        return false;
    g_autoptr(GPtrArray) promises = pool_promises(pool);
    g_autoptr(GPtrArray) released = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        if (!terms_details(&promise->terms)->parent)
            g_ptr_array_add(released, g_strdup(promise->id));
    }
    g_auto(verdict_t) verdict = {0};
    if (!put_verdict(reply, call, &verdict, admit_pool_removal(call, pool, &verdict)) ||
        !approval_reject_all(call, pool))
        return false;
    remove_pool_policies(call, pool);
    ledger_remove_pool(call->ledger, pool, &call->cause);
    shares_warn(call, NULL, reply);
    put_text(reply, "pool", args->pool);
    put_sorted(reply, "released", released);
    return true;
}
