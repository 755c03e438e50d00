/* Requests that any of several pools may answer. */
#include <string.h>

#include "api/handlers.h"
#include "api/render/reply.h"
#include "base/size.h"

static bool has_features(const struct pool *pool, const json_t *needs)
{
    g_auto(GStrv) features = g_strsplit(pool->row.features ? pool->row.features : "", "\n", 0);
    for (size_t i = 0; i < json_array_size(needs); i++) {
        const char *need = json_string_value(json_array_get(needs, i));
        if (text_index(need, (const char *const *)features) < 0 &&
            g_ascii_strcasecmp(need, pool->row.gpu_model) != 0)
            return false;
    }
    return true;
}

bool args_choose_pool(const struct call *call, const struct args *args)
{
    return !args->pool || args->pools || args->needs ||
           (strchr(args->pool, ',') && !ledger_pool(call->ledger, args->pool));
}

static bool add_named(struct call *call, const char *name, GPtrArray *pools)
{
    struct pool *pool = call_pool(call, name);
    if (pool && !g_ptr_array_find(pools, pool, NULL))
        g_ptr_array_add(pools, pool);
    return pool != NULL;
}

/* Those that are named, in that order, or else all by name; less those that lack what it needs. */
static GPtrArray *pools_to_try(struct call *call, const struct args *args)
{
    if (args->pool && args->pools) {
        failure_set(call->failure, FAILURE_INVALID, "give pool or pools, not both");
        return NULL;
    }
    g_autoptr(GPtrArray) pools =
        args->pool || args->pools ? g_ptr_array_new() : ledger_pools(call->ledger);
    g_auto(GStrv) listed =
        g_strsplit(args->pool ? args->pool : "",
                   args->pool && ledger_pool(call->ledger, args->pool) ? "/" : ",", 0);
    for (char **name = listed; *name; name++)
        if (!add_named(call, g_strstrip(*name), pools))
            return NULL;
    for (size_t i = 0; i < json_array_size(args->pools); i++)
        if (!add_named(call, json_string_value(json_array_get(args->pools, i)), pools))
            return NULL;
    for (guint i = pools->len; i-- > 0;)
        if (!has_features(pools->pdata[i], args->needs))
            g_ptr_array_remove_index(pools, i);
    if (pools->len > 0)
        return g_steal_pointer(&pools);
    failure_set(call->failure, FAILURE_NOT_FOUND, "%s",
                json_array_size(args->needs) > 0
                    ? "needs: no pool has all of those features; 'pool list' shows what each has"
                    : "there is no pool to choose from");
    return NULL;
}

static struct args in_pool(const struct args *args, const struct pool *pool)
{
    struct args one = *args;
    one.pool = pool->row.name;
    one.pools = one.needs = NULL;
    return one;
}

/* Runs the request in one pool, and undoes it unless it is to be kept. Returns its whole reply. */
static json_t *try_pool(const struct call *call, handler *run, const struct args *args,
                        const struct pool *pool, struct failure *failure)
{
    struct call own = *call;
    struct args one = in_pool(args, pool);
    g_autoptr(json_t) reply = json_object();
    size_t mark = ledger_mark(call->ledger);
    failure->code = FAILURE_NONE;
    own.failure = failure;
    bool ok = run(&own, &one, reply);
    ledger_undo_to(call->ledger, mark);
    if (!ok)
        return reply_of_failure(failure, reply);
    failure->code = FAILURE_NONE;
    return g_steal_pointer(&reply);
}

/* Nothing would come of asking the other pools. */
static bool ends_the_search(const struct call *call, const struct failure *failure)
{
    bool ends = failure->code == FAILURE_UNAVAILABLE || failure->code == FAILURE_DENIED ||
                budget_exceeded(ledger_budget(call->ledger));
    if (ends)
        *call->failure = failure->code ? *failure : (struct failure){FAILURE_INVALID, OVER_BUDGET};
    return ends;
}

/* The answer is the first pool's refusal or, if each found the request wrong, the first pool's. */
static bool refuse_in_all(struct call *call, handler *run, const struct args *args,
                          const GPtrArray *pools, json_t *reply)
{
    g_autoptr(json_t) alternatives = json_array();
    struct call asking = *call;
    call->failure->code = FAILURE_NONE;
    for (guint i = 0; i < pools->len; i++) {
        struct failure failure;
        json_t *answer = try_pool(&asking, run, args, pools->pdata[i], &failure);
        json_array_append_new(alternatives, answer);
        if (ends_the_search(call, &failure))
            return false;
        put_text(answer, "pool", ((struct pool *)pools->pdata[i])->row.name);
        json_object_del(answer, "ok");
        if (call->failure->code == FAILURE_REFUSED || (i > 0 && failure.code != FAILURE_REFUSED))
            continue;
        *call->failure = failure;
        json_object_update(reply, answer);
        asking.offers = failure.code == FAILURE_REFUSED ? NULL : asking.offers;
    }
    json_object_set(reply, "alternatives", alternatives);
    return false;
}

bool book_in_any_pool(struct call *call, handler *run, const struct args *args, json_t *reply)
{
    if (!args->pool && !args->pools && !args->needs)
        return invalid(call->failure,
                       "pool is missing: give one, or several as pools, or what it needs");
    g_autoptr(GPtrArray) pools = pools_to_try(call, args);
    if (!pools)
        return false;
    struct call terse = *call;
    const struct pool *best = NULL;
    int64_t soonest = NEVER;
    terse.terse = terse.unexplained = true;
    terse.offers = NULL;
    /* A pool that has it at once comes before one in which it would wait. */
    for (guint i = 0; i < pools->len && soonest > call->moment.now; i++) {
        struct failure failure;
        g_autoptr(json_t) answer = try_pool(&terse, run, args, pools->pdata[i], &failure);
        if (ends_the_search(call, &failure))
            return false;
        bool waits = g_strcmp0(text_of(answer, "state"), "waiting") == 0;
        int64_t start = waits ? MAX_TIME : args->asap.value ? time_of(answer, "start") : 0;
        if (failure.code == FAILURE_NONE && start < soonest) {
            best = pools->pdata[i];
            soonest = start;
        }
    }
    if (!best)
        return refuse_in_all(call, run, args, pools, reply);
    struct args one = in_pool(args, best);
    return run(call, &one, reply);
}

/* The lower, the better: a soon start, a late end, or a large size. */
static int64_t rank_of(const json_t *answer)
{
    const char *find = text_of(answer, "find");
    if (!find)
        return -number_of(item_of(answer, "options", 0), "size");
    if (g_str_equal(find, "size"))
        return -number_of(answer, "size");
    return g_str_equal(find, "start") ? time_of(answer, "start") : -time_of(answer, "end");
}

static bool could_ever_hold(const struct pool *pool, const json_t *answer)
{
    const json_t *asked = json_object_get(answer, "asked");
    const json_t *slot = json_object_get(asked, "slot");
    const char *memory = text_of(slot, "memory");
    struct shape shape = {number_of(slot, "cores"), 0, number_of(slot, "gpus")};
    struct failure ignored;
    if (memory)
        memory_parse(memory, &shape.mebibytes, &ignored);
    int64_t count = number_of(asked, slot ? "slots" : "nodes");
    return count <= pool->row.nodes * (slot ? shape_slots(pool->calendar->node, shape) : 1);
}

bool fit_in_any_pool(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) pools = pools_to_try(call, args);
    g_autoptr(json_t) answers = json_array();
    struct failure first = {0};
    bool any_valid = false;
    for (guint i = 0; pools && i < pools->len; i++) {
        struct failure failure;
        g_autoptr(json_t) answer = try_pool(call, run_fit, args, pools->pdata[i], &failure);
        if (ends_the_search(call, &failure))
            return false;
        first = i == 0 ? failure : first;
        any_valid |= failure.code == FAILURE_NONE;
        if (failure.code != FAILURE_NONE || !could_ever_hold(pools->pdata[i], answer))
            continue;
        size_t place = json_array_size(answers);
        while (place > 0 && rank_of(json_array_get(answers, place - 1)) > rank_of(answer))
            place--;
        json_array_insert(answers, place, answer);
    }
    if (pools && !any_valid)
        *call->failure = first;
    json_object_set(reply, "pools", answers);
    return any_valid;
}
