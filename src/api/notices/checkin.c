/* `checkin`: a report of what is really in use, where no scheduler says. */
#include "admit/checkin.h"

#include <inttypes.h>

#include "api/notices/notices.h"
#include "base/json.h"
#include "model/placement.h"

static bool take(struct call *call, struct promise_ref ref, int64_t node, bool busy, json_t *list)
{
    struct checkin_outcome outcome;
    json_t *item = append_object(list);
    put_text(item, "id", ref.promise->id);
    put_text(item, "pool", ref.pool->row.name);
    put_flag(item, "busy", busy);
    if (!checkin_take(call, ref, node, busy, &outcome))
        return false;
    put_time(item, "idle_since", outcome.idle_since);
    put_time(item, "reclaim_at", outcome.due);
    put_flag(item, "reclaimed", outcome.reclaimed);
    return true;
}

static bool check_unfollowed(struct call *call, const struct pool *pool)
{
    return !*pool->row.cluster ||
           invalid(call->failure, "%s follows a scheduler, which says what is in use",
                   pool->row.name);
}

static bool report_promise(struct call *call, const struct args *args, json_t *list)
{
    g_autoptr(GArray) parts = call_parts(call, args);
    FOR_EACH (const struct promise_ref, part, parts) {
        if (!call_may_change(call, args->id.project, &part->promise->terms) ||
            !check_unfollowed(call, part->pool))
            return false;
        if (!checkin_applies(part->promise, call->moment.now))
            return invalid(call->failure,
                           "id: '%s' is not a lease or a reservation that is running",
                           part->promise->id);
    }
    FOR_EACH (const struct promise_ref, part, parts)
        if (!take(call, *part, ALL_NODES, args->notice.busy.value, list))
            return false;
    return parts != NULL;
}

static GArray *read_gpus(struct call *call, const struct pool *pool, const char *text)
{
    GArray *gpus =
        !*text || g_str_equal(text, "none") ? ranges_new() : ranges_parse(text, pool->row.gpus - 1);
    if (pool->row.gpus == 0)
        failure_set(call->failure, FAILURE_INVALID, "busy_gpus: %s has no GPUs; give busy",
                    pool->row.name);
    else if (!gpus)
        failure_set(call->failure, FAILURE_INVALID,
                    "busy_gpus: %s is not 'none', or numbers from 0 to %" PRId64 " such as 0,2-3",
                    quote(text).text, pool->row.gpus - 1);
    else
        return gpus;
    if (gpus)
        g_array_unref(gpus);
    return NULL;
}

/* The numbers, on that node, of the GPUs that it holds. */
static GArray *gpus_held(struct promise_ref ref, int64_t node)
{
    const struct terms *terms = &ref.promise->terms;
    int64_t each = ref.pool->row.gpus;
    if (!terms_partial(terms))
        return ranges_of(0, each, 1);
    GArray *held = terms->details->gpu_ids
                       ? ranges_between(terms->details->gpu_ids, node * each, (node + 1) * each)
                       : ranges_new();
    FOR_EACH (struct range, run, held)
        *run = (struct range){run->first - node * each, run->stop - node * each, 1};
    return held;
}

struct sighted_promise {
    struct short_text project, name;
    bool busy;
};

/* A report of GPUs says nothing of a promise that has none. */
static void sight_on_node(const struct call *call, struct promise_ref ref, int64_t node,
                          const GArray *busy_gpus, bool busy, GArray *sighted)
{
    struct call asking = *call;
    asking.failure = &(struct failure){0};
    if (!checkin_applies(ref.promise, call->moment.now))
        return;
    g_autoptr(GArray) nodes = terms_nodes_at(&ref.promise->terms, call->moment.now);
    g_autoptr(GArray) held = gpus_held(ref, node);
    if (ranges_at(nodes, node) == 0 || (busy_gpus && held->len == 0) ||
        !call_may_change(&asking, ref.promise->project, &ref.promise->terms))
        return;
    if (busy_gpus)
        ranges_keep(held, busy_gpus);
    struct sighted_promise seen = {short_text_of("%s", ref.promise->project),
                                   short_text_of("%s", ref.promise->name),
                                   busy_gpus ? held->len > 0 : busy};
    g_array_append_val(sighted, seen);
}

static bool report_node(struct call *call, const struct args *args, json_t *list)
{
    const struct notice_args *given = &args->notice;
    struct pool *pool = call_pool(call, args->pool);
    if (!pool || !check_unfollowed(call, pool))
        return false;
    int64_t node = pool_node_names(pool) ? node_number(pool_node_names(pool), given->node) : -1;
    if (node < 0)
        return invalid(call->failure, "node: %s has no node named %s", pool->row.name,
                       quote(given->node).text);
    g_autoptr(GArray) busy_gpus = given->busy_gpus ? read_gpus(call, pool, given->busy_gpus) : NULL;
    if (given->busy_gpus && !busy_gpus)
        return false;
    g_autoptr(GPtrArray) running =
        calendar_during(pool->calendar, call->moment.now, call->moment.now + 1);
    if (pool->loans)
        g_ptr_array_extend_and_steal(
            running, calendar_during(pool->loans, call->moment.now, call->moment.now + 1));
    g_autoptr(GArray) sighted = g_array_new(FALSE, FALSE, sizeof(struct sighted_promise));
    g_ptr_array_sort(running, promise_compare);
    for (guint i = 0; i < running->len; i++)
        sight_on_node(call, (struct promise_ref){pool, running->pdata[i]}, node, busy_gpus,
                      given->busy.value, sighted);
    FOR_EACH (const struct sighted_promise, seen, sighted) {
        struct promise_ref ref = {pool, pool_find(pool, seen->project.text, seen->name.text)};
        if (ref.promise && !take(call, ref, node, seen->busy, list))
            return false;
    }
    return true;
}

bool run_checkin(struct call *call, const struct args *args, json_t *reply)
{
    const struct notice_args *given = &args->notice;
    int64_t now = call->moment.now;
    if (args->id.name ? given->node || given->busy_gpus : !args->pool || !given->node)
        return invalid(call->failure, "give a pool and a node, or else just the id of a promise");
    if (given->busy.given == (given->busy_gpus != NULL))
        return invalid(call->failure,
                       "say what is in use: give either busy or, for a node, busy_gpus");
    return (args->id.name ? report_promise : report_node)(call, args,
                                                          put_list(reply, "promises")) &&
           (call->dry_run || store_forget_idle_runs(ledger_store(call->ledger),
                                                    now - LONGEST_SILENCE, now, call->failure));
}
