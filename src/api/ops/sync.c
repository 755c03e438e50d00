/* `sync`: making a pool's running leases and down nodes equal to another system's records. */
#include <inttypes.h>
#include <string.h>

#include "admit/draft/draft.h"
#include "admit/facts.h"
#include "admit/repair/loans.h"
#include "api/followers/followed.h"
#include "api/handlers.h"
#include "api/render/conflict.h"
#include "api/render/reply.h"

/* An item of `leases`. It borrows from the request, and owns what it can't. */
struct listed_lease {
    struct change_request request;
    const char *user;
    char *other_name;
    struct id *reservation;
};

static void clear_listed(void *item)
{
    struct listed_lease *lease = item;
    change_request_clear(&lease->request);
    g_free(lease->other_name);
    g_free(lease->reservation);
}

static bool set_core_ids(struct call *call, struct booking_part *part, void *text)
{
    return followed_set_core_ids(call, part->pool, text, &part->draft.terms);
}

/* A lease is a fact even if a reservation has its name, so it then goes by another. */
static void free_name(const struct pool *pool, struct listed_lease *lease, json_t *reply)
{
    struct change_request *request = &lease->request;
    const struct promise *namesake = pool_find(pool, request->project, request->name);
    g_autofree char *other = g_strconcat(request->name, LEASE_SUFFIX, NULL);
    if (strlen(other) > MAX_NAME_BYTES)
        return;
    if (namesake && namesake->terms.kind != KIND_LEASE) {
        g_autofree char *warning = g_strdup_printf(
            "'%s' is the name of an unfinished %s, so the lease is recorded as '%s" LEASE_SUFFIX
            "'",
            namesake->id, kind_name(namesake->terms.kind), namesake->id);
        reply_warn(reply, warning);
    }
    if (namesake ? namesake->terms.kind != KIND_LEASE
                 : calendar_find(pool->calendar, request->project, other) != NULL)
        request->name = lease->other_name = g_steal_pointer(&other);
}

static bool read_lease(struct call *call, json_t *item, struct listed_lease *lease)
{
    struct args args = {0};
    if (!fields_read_all(running_lease_fields, item, &call->moment, &args, call->failure) ||
        !change_request_read(call, &args, &lease->request))
        return false;
    lease->user = args.user;
    lease->request.size.reservation = NULL;
    lease->request.size.only_as_told = true;
    lease->request.adjust = set_core_ids;
    lease->request.adjust_context = (void *)args.follow.core_ids;
    if (lease->request.reservation)
        lease->request.reservation = lease->reservation =
            g_memdup2(&args.reservation, sizeof args.reservation);
    return true;
}

/* Fills the list, and the set of their ids. */
static bool read_leases(struct call *call, const struct pool *pool, const json_t *items,
                        GArray *leases, GHashTable *ids, json_t *reply)
{
    g_array_set_size(leases, (guint)json_array_size(items));
    for (guint i = 0; i < leases->len; i++) {
        struct listed_lease *lease = &g_array_index(leases, struct listed_lease, i);
        const struct change_request *request = &lease->request;
        bool ok = read_lease(call, json_array_get(items, i), lease);
        if (ok)
            free_name(pool, lease, reply);
        if (!ok ||
            !(g_hash_table_add(ids, g_strconcat(request->project, "/", request->name, NULL)) ||
              invalid(call->failure, "'%s/%s' is listed twice", request->project, request->name)))
            return failed_in(call->failure, "leases: item %u", i + 1);
    }
    return true;
}

/* Records those that name their nodes, or else those that don't. Their ids go in `done`, by effect.
 */
static bool record_listed(struct call *call, struct pool *pool, const GArray *leases, bool naming,
                          GPtrArray *const *done)
{
    for (guint i = 0; i < leases->len; i++) {
        const struct listed_lease *lease = &g_array_index(leases, struct listed_lease, i);
        const struct change_request *request = &lease->request;
        enum sync_effect effect = SYNC_UNCHANGED;
        if ((request->size.on || request->size.per_node) != naming)
            continue;
        if (!facts_record_lease(call, pool, request, lease->user, &effect))
            return failed_in(call->failure, "leases: item %u", i + 1);
        if (done[effect])
            g_ptr_array_add(done[effect], g_strconcat(request->project, "/", request->name, NULL));
    }
    return true;
}

/* Those that are over go first, since the others may be on their nodes. */
static bool sync_leases(struct call *call, struct pool *pool, const json_t *items, json_t *reply)
{
    g_autoptr(GArray) leases = g_array_new(FALSE, TRUE, sizeof(struct listed_lease));
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_array_set_clear_func(leases, clear_listed);
    if (!read_leases(call, pool, items, leases, ids, reply))
        return false;
    g_autoptr(GPtrArray) added = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) ended = items ? facts_end_others(call, pool, ids) : g_ptr_array_new();
    GPtrArray *const done[] = {[SYNC_ADDED] = added, [SYNC_CHANGED] = changed};
    if (!record_listed(call, pool, leases, true, done) ||
        !record_listed(call, pool, leases, false, done))
        return false;
    if (ended->len > 0)
        repair_after_change(call->ledger, pool, call->moment.now, NEVER, &call->cause);
    put_sorted(reply, "added", added);
    put_sorted(reply, "changed", changed);
    put_sorted(reply, "ended", ended);
    return true;
}

static bool sync_down(struct call *call, struct pool *pool, struct number down, json_t *reply)
{
    int64_t told = 0;
    if (!facts_record_down(call, pool, down, &told))
        return false;
    if (told < nodes_down(pool))
        reply_warn(reply, short_text_of("down is %" PRId64 ", but outages in force keep %s out of "
                                        "service; release those that are over",
                                        told, counted(nodes_down(pool), "node").text)
                              .text);
    return true;
}

bool run_sync(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    size_t mark = ledger_mark(call->ledger);
    put_text(reply, "pool", args->pool);
    if (!pool || (args->down.given && !sync_down(call, pool, args->down, reply)) ||
        !sync_leases(call, pool, args->leases, reply))
        return false;
    g_autoptr(GPtrArray) preempted = g_ptr_array_new_with_free_func(g_free);
    loans_take_back(call->ledger, pool, mark, &call->cause, preempted);
    if (preempted->len > 0)
        put_sorted(reply, "preempted", preempted);
    put_number(reply, "down", nodes_down(pool));
    if (!args->follow.terse.value)
        put_conflicts(reply, call, pool);
    return true;
}
