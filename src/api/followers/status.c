/* What followers say of promises: `follower.report`, and how that shows and binds. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/followers/followed.h"
#include "api/render/reply.h"
#include "base/json.h"
#include "contracts/contract.h"
#include "model/placement.h"

bool followed_is_enforceable(const struct pool *pool, const struct promise_row *promise)
{
    return *pool->row.cluster && promise->terms.kind != KIND_LEASE &&
           !terms_details(&promise->terms)->parent &&
           !(promise->terms.kind == KIND_OUTAGE && g_str_equal(promise->name, SYNC_OUTAGE));
}

GPtrArray *followed_holders(struct promise_ref part)
{
    if (terms_contract(&part.promise->terms))
        return contract_members(part.pool->calendar, part.promise, KIND_RESERVATION);
    GPtrArray *holders = g_ptr_array_new();
    g_ptr_array_add(holders, (void *)part.promise);
    return holders;
}

static void hash_in(uint64_t *hash, int64_t value)
{
    *hash = (*hash ^ (*hash >> 29) ^ (uint64_t)value) * UINT64_C(0x9e3779b97f4a7c15);
}

struct short_text followed_version(struct promise_ref part)
{
    const struct terms *terms = &part.promise->terms;
    const struct details *details = terms_details(terms);
    const char *const texts[] = {details->access.users, details->access.groups,
                                 details->access.accounts, details->qos};
    uint64_t hash = g_str_hash(part.pool->row.cluster);
    hash_in(&hash, terms->serial);
    hash_in(&hash, terms->start);
    hash_in(&hash, terms->end);
    hash_in(&hash, terms->count);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        hash_in(&hash, texts[i] ? g_str_hash(texts[i]) : 0);
    g_autoptr(GPtrArray) holders = followed_holders(part);
    for (guint i = 0; i < holders->len; i++) {
        const struct terms *own = &((const struct promise *)holders->pdata[i])->terms;
        GArray *table =
            pool_node_names(part.pool) ? terms_details(own)->placement : (GArray *)terms_spans(own);
        size_t words = table ? table->len * (g_array_get_element_size(table) / sizeof hash) : 0;
        for (size_t j = 0; j < words; j++)
            hash_in(&hash, g_array_index(table, int64_t, j));
    }
    return short_text_of("%016" PRIx64, hash);
}

/* A reservation of the scheduler's own stays one, however it is edited here. */
json_t *followed_mark(struct promise_ref part)
{
    const char *text = terms_details(&part.promise->terms)->enforcement;
    g_autoptr(json_t) stored = text ? json_loads(text, 0, NULL) : NULL;
    json_t *mark = json_object_get(stored, "enforcement");
    if (!mark || g_strcmp0(text_of(stored, "version"), followed_version(part).text) == 0)
        return json_incref(mark);
    json_object_del(mark, "digest");
    return g_strcmp0(text_of(mark, "state"), "foreign") == 0 ? json_incref(mark) : NULL;
}

static bool lacks_core_ids(const struct terms *terms, int64_t now)
{
    g_autoptr(GArray) slots = terms_partial(terms) ? terms_nodes_at(terms, now) : NULL;
    const GArray *ids = terms_details(terms)->core_ids;
    return slots && terms->start <= now &&
           ranges_total(slots) * terms->details->slot.cores != (ids ? ranges_total(ids) : 0);
}

/* A report counts as word from the follower too. */
static void put_seen(json_t *mark, const struct call *call, struct promise_ref part)
{
    int64_t seen = followed_seen_at(call, part.pool);
    const char *text = terms_details(&part.promise->terms)->enforcement;
    g_autoptr(json_t) stored = text ? json_loads(text, 0, NULL) : NULL;
    seen = MAX(seen, number_of(stored, "at"));
    put_time(mark, "seen", seen > 0 ? seen : NEVER);
    if (call->moment.now <= seen + SILENCE_SECONDS)
        return;
    json_object_set(mark, "last_state", json_object_get(mark, "state"));
    put_text(mark, "state", "unknown");
    put(mark, "reason",
        seen > 0 ? json_sprintf("the follower has not seen %s since %s", part.pool->row.cluster,
                                call_when(call, seen).text)
                 : json_string("no follower has seen it"));
}

void put_enforcement(json_t *object, const struct call *call, const struct promise_row *promise)
{
    struct pool *pool = ledger_pool(call->ledger, promise->pool);
    if (!pool || !*pool->row.cluster || promise->outcome != OUTCOME_OPEN)
        return;
    struct promise_ref part = {pool,
                               calendar_find(pool->calendar, promise->project, promise->name)};
    bool enforceable = part.promise && followed_is_enforceable(pool, promise);
    json_t *mark = enforceable ? followed_mark(part) : NULL;
    /* A scheduler that has neither listed any nor made a reservation may not number its cores. */
    if ((terms_details(&promise->terms)->core_ids || text_of(mark, "reservation")) &&
        pool_node_names(pool) && lacks_core_ids(&promise->terms, call->moment.now))
        put_flag(object, "core_ids_unverified", true);
    if (!enforceable)
        return;
    if (mark)
        put_seen(mark, call, part);
    else
        mark = json_pack("{ss ss}", "state", "waiting", "reason",
                         "the follower has not passed it on yet");
    json_object_del(mark, "digest");
    put_text(mark, "cluster", pool->row.cluster);
    const char *state = text_of(mark, "state");
    put_flag(object, "enforced",
             g_strcmp0(state, "enforced") == 0 || g_strcmp0(state, "foreign") == 0);
    put(object, "enforcement", mark);
}

bool followed_allows_change(struct call *call, struct promise_ref part)
{
    if (!*part.pool->row.cluster || call->role == ROLE_ADMIN)
        return true;
    g_autoptr(json_t) mark = followed_mark(part);
    if (!terms_running_lease(&part.promise->terms, call->moment.now) &&
        g_strcmp0(text_of(mark, "state"), "foreign") != 0)
        return true;
    return failed(call->failure, FAILURE_DENIED, "'%s' only records what %s has; change it there",
                  part.promise->id, part.pool->row.cluster);
}

static bool read_node_core_ids(const struct pool *pool, char *item, GArray *ids)
{
    char *colon = strchr(item, ':');
    if (!colon)
        return false;
    *colon = '\0';
    int64_t base = node_number(pool_node_names(pool), item) * pool->row.cores;
    g_autoptr(GArray) listed = base < 0 ? NULL : ranges_parse(colon + 1, pool->row.cores - 1);
    FOR_EACH (const struct range, range, listed)
        g_array_append_vals(ids, &(struct range){base + range->first, base + range->stop, 1}, 1);
    return listed != NULL;
}

bool followed_set_core_ids(struct call *call, const struct pool *pool, const char *text,
                           struct terms *terms)
{
    if (!text || !terms_partial(terms))
        return true;
    if (!*pool->row.cluster || !pool_node_names(pool))
        return invalid(call->failure, "core_ids: only a followed pool of named nodes takes them");
    g_auto(GStrv) items = g_strsplit(text, " ", 0);
    g_autoptr(GArray) ids = ranges_new();
    for (char **item = items; *item; item++)
        if (!read_node_core_ids(pool, *item, ids))
            return invalid(call->failure,
                           "core_ids: %s is not cores of %s, such as n1:0-3,8 n2:0-7",
                           quote(text).text, pool->row.name);
    ranges_tidy(ids);
    ranges_level(ids, 1);
    const GArray *old = terms_details(terms)->core_ids;
    if (old ? !ranges_equal(ids, old) : ids->len > 0)
        details_set_array(&ledger_edit_details(call->ledger, terms)->core_ids,
                          g_steal_pointer(&ids));
    return true;
}

/* A mark for a promise that has since changed, or gone, is dropped. */
static bool record_mark(struct call *call, json_t *item, int64_t *changed)
{
    struct args mark = {0};
    struct pool *pool = fields_read_all(mark_fields, item, &call->moment, &mark, call->failure)
                            ? call_pool(call, mark.pool)
                            : NULL;
    if (!pool)
        return false;
    struct promise_ref part = {pool, calendar_find(pool->calendar, mark.id.project, mark.id.name)};
    struct short_text version = part.promise ? followed_version(part) : short_text_of("%s", "");
    if (!part.promise || (mark.follow.version && !g_str_equal(mark.follow.version, version.text)))
        return true;
    struct terms terms = part.promise->terms;
    if (!followed_set_core_ids(call, pool, mark.follow.core_ids, &terms))
        return false;
    g_autoptr(json_t) stored =
        json_pack("{ss sO}", "version", version.text, "enforcement", mark.follow.enforcement);
    const char *earlier = terms_details(&terms)->enforcement;
    g_autoptr(json_t) before = earlier ? json_loads(earlier, 0, NULL) : NULL;
    /* The same again is written only once that would soon be too old. */
    bool fresh = call->moment.now <
                 MAX(number_of(before, "at"), followed_seen_at(call, pool)) + CLAIM_SECONDS;
    json_object_del(before, "at");
    bool same = fresh && json_equal(stored, before);
    put_number(stored, "at", call->moment.now);
    char *text = json_dumps(stored, JSON_COMPACT | JSON_SORT_KEYS);
    if (!same)
        details_set_text(&ledger_edit_details(call->ledger, &terms)->enforcement, text);
    free(text);
    if (!terms_equal(&terms, &part.promise->terms)) {
        ledger_change_promise(call->ledger, part, &terms,
                              &(struct cause){"enforce", call->cause.user, call->cause.via, false});
        ++*changed;
    }
    return true;
}

bool run_follower_report(struct call *call, const struct args *args, json_t *reply)
{
    int64_t changed = 0;
    for (size_t i = 0; i < json_array_size(args->follow.marks); i++)
        if (!record_mark(call, json_array_get(args->follow.marks, i), &changed))
            return failed_in(call->failure, "marks: item %zu", i + 1);
    put_number(reply, "changed", changed);
    return true;
}
