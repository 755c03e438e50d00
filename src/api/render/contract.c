/* A contract, as replies give it. */
#include "contracts/contract.h"
#include "api/budgets.h"
#include "api/render/contract.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "base/size.h"
#include "model/placement.h"

/* Each is as a request would give it. */
static void put_stages(json_t *object, const struct details *contract, const struct pool *pool)
{
    json_t *list = put_list(object, "stages");
    FOR_EACH (const struct stage, stage, contract->contract.stages) {
        json_t *item = append_object(list);
        struct details shape = {.slot = stage->slot};
        if (pool && shape_equal(stage->slot, pool_core(&pool->row)))
            shape.sizing = SIZING_CORES;
        struct terms terms = {.details = &shape};
        put_size(item, &terms, stage->count);
        json_object_del(item, "unit");
        json_object_del(item, "gpus");
        if (g_str_equal(unit_of(&terms), "core")) {
            json_object_del(item, "slots");
            json_object_del(item, "slot");
        } else {
            json_object_del(item, "cores");
        }
        put_number(item, "gang", stage->gang);
        put_number(item, "duration", stage->duration);
    }
}

/* A contract that was released has only what it ran until then. */
static void put_window(json_t *object, const struct terms *terms, const struct span *window)
{
    put_time(object, "arrival", window->start);
    put_time(object, "deadline", window->end);
    json_t *list = put_list(object, "plan");
    g_autoptr(GArray) waves =
        contract_waves(terms->details, window->start, MIN(window->end, terms->end));
    FOR_EACH (struct wave, wave, waves) {
        json_t *item = append_object(list);
        put_number(item, "stage", wave->stage);
        put_time(item, "start", wave->start);
        put_time(item, "end", MIN(wave->end, terms->end));
        put_number(item, "count", wave->count);
    }
}

/* Those that its children hold now, on these nodes. */
static void put_gpu_ids(json_t *object, const struct pool *pool, const GPtrArray *children,
                        const GArray *nodes)
{
    g_autoptr(GArray) all = ranges_new();
    int64_t a_node = pool->row.gpus;
    for (guint i = 0; i < children->len; i++) {
        const struct terms *terms = &((struct promise *)children->pdata[i])->terms;
        g_autoptr(GArray) own = terms_nodes_at(terms, pool->calendar->now);
        FOR_EACH (const struct range, range, own) {
            for (int64_t node = range->first; node < range->stop; node++) {
                g_autoptr(GArray) ids = ids_on_node(pool, terms, RESOURCE_GPUS, node);
                FOR_EACH (const struct range, run, ids)
                    g_array_append_vals(
                        all,
                        &(struct range){node * a_node + run->first, node * a_node + run->stop, 1},
                        1);
            }
        }
    }
    ranges_tidy(all);
    json_t *by_node = all->len > 0 ? put_object(object, "gpu_ids") : NULL;
    FOR_EACH (const struct range, range, by_node ? nodes : NULL) {
        for (int64_t node = range->first; node < range->stop; node++) {
            g_autoptr(GArray) ids = ranges_between(all, node * a_node, (node + 1) * a_node);
            FOR_EACH (struct range, run, ids)
                *run = (struct range){run->first - node * a_node, run->stop - node * a_node, 1};
            g_autofree char *text = ranges_text(ids);
            if (*text)
                put_text(by_node, node_name(pool_node_names(pool), node), text);
        }
    }
}

/* The nodes that it has at its first instant from now on. */
static void put_placement(json_t *object, const struct pool *pool, const struct promise *contract,
                          int64_t time)
{
    g_autoptr(GPtrArray) children = contract_members(pool->calendar, contract, KIND_RESERVATION);
    g_autoptr(GArray) nodes = ranges_new();
    for (guint i = 0; i < children->len; i++) {
        g_autoptr(GArray) more =
            terms_nodes_at(&((struct promise *)children->pdata[i])->terms, time);
        ranges_add(nodes, more);
    }
    if (nodes->len > 0)
        put_hosts(object, "placement", pool, nodes);
    if (pool->row.gpus > 0 && time == pool->calendar->now)
        put_gpu_ids(object, pool, children, nodes);
}

static void put_yarn_origin(json_t *object, const struct call *call,
                            const struct promise_row *promise)
{
    const struct yarn_origin *origin = &promise->terms.details->yarn;
    const struct pool *pool = ledger_pool(call->ledger, promise->pool);
    put_text(object, "user", origin->user);
    put_text(object, "submission", origin->submission);
    put_flag(object, "outdated", origin->outdated);
    put_number(object, "node_cores", pool ? pool->row.cores : 1);
    put_number(object, "node_mebibytes", pool ? pool->row.mebibytes : 0);
}

void put_contract(json_t *object, const struct call *call, const struct promise_row *promise)
{
    const struct details *details = promise->terms.details;
    const GArray *windows = details->contract.windows;
    int64_t now = MIN(call->moment.now, promise->terms.end - 1);
    struct span next = contract_next(&promise->terms, now);
    put_flag(object, "by_name", true);
    put_text(object, "mode", mode_names[details->contract.mode]);
    put_text(object, "prefer", preference_names[details->contract.preference]);
    put_flag(object, "fixed", details->contract.fixed);

    const struct pool *pool = ledger_pool(call->ledger, promise->pool);
    if (call->yarn && details->yarn.user)
        put_yarn_origin(put_object(object, "yarn"), call, promise);
    put_stages(object, details, pool);
    if (windows->len > 0)
        put_window(object, &promise->terms,
                   &g_array_index(windows, struct span,
                                  MIN(spans_after(windows, next.start), windows->len - 1)));
    if (details->when.rule && promise->outcome == OUTCOME_OPEN && next.start != NEVER) {
        json_t *item = put_object(object, "next");
        put_time(item, "start", next.start);
        put_time(item, "end", next.end);
    }
    if (promise->outcome == OUTCOME_OPEN && pool_node_names(pool) && next.start != NEVER)
        put_placement(object, pool, calendar_find(pool->calendar, promise->project, promise->name),
                      MAX(now, next.start));
}

void put_windows(json_t *object, const struct call *call, const struct terms *terms, int64_t start,
                 int64_t end)
{
    json_t *list = put_list(object, "occurrences");
    FOR_EACH (const struct span, window, terms_details(terms)->contract.windows) {
        if (window->end <= start || window->start >= end)
            continue;
        json_t *item = append_object(list);
        struct span run = contract_next(terms, window->start);
        put_time(item, "start", run.start);
        put_time(item, "end", run.end);
        put_window(item, terms, window);
        if (!reply_charge(call, item))
            return;
    }
}
