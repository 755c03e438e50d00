/* What a follower tells of its cluster, beside jobs: when it was seen, what its scheduler can hold,
 * its partitions, and the users of its accounts. */
#include <stdlib.h>
#include <string.h>

#include "admit/admit.h"
#include "admit/draft/draft.h"
#include "api/followers/followed.h"
#include "api/policy/policies.h"
#include "api/render/reply.h"
#include "base/json.h"
#include "base/size.h"
#include "ledger/partitions.h"
#include "ledger/policies.h"
#include "store/tables/followers.h"

static const char *const whole_names[] = {"gpus", "memory", "cores", NULL};
static const int64_t whole_traits[] = {TRAIT_WHOLE_FOR_GPUS, TRAIT_WHOLE_FOR_MEMORY,
                                       TRAIT_WHOLE_FOR_CORES};

/* It is not in the log, so it is read anew for each request. */
int64_t followed_seen_at(const struct call *call, struct pool *pool)
{
    if (pool->seen_for == pool->loaded_for)
        return pool->seen_at;
    struct follower_row row = {.cluster = pool->row.cluster};
    struct failure ignored;
    pool->seen_at =
        store_read_follower(ledger_store(call->ledger), &row, &ignored) ? row.seen_at : 0;
    pool->seen_for = pool->loaded_for;
    return pool->seen_at;
}

static void put_partitions(json_t *list, const char *text)
{
    g_autoptr(GArray) partitions = partitions_parse(text);
    FOR_EACH (const struct partition, partition, partitions) {
        json_t *item = append_object(list);
        put_text(item, "name", partition->name);
        if (partition->max_time != NEVER)
            put_number(item, "max_time", partition->max_time);
        json_t *accounts = put_list(item, "accounts");
        for (char **account = partition->accounts; *account; account++)
            append_text(accounts, *account);
    }
}

/* In the form that `follower.pool` takes, without what is 0. */
static void put_scheduler(json_t *object, const struct pool_scheduler *scheduler)
{
    json_t *whole = put_list(object, "whole_nodes_for");
    for (size_t i = 0; whole_names[i]; i++)
        if (scheduler->traits & whole_traits[i])
            append_text(whole, whole_names[i]);
    if (scheduler->max_mebibytes_per_core)
        put_text(object, "max_memory_per_core",
                 memory_text(scheduler->max_mebibytes_per_core).text);
    if (scheduler->partitions)
        put_partitions(put_list(object, "partitions"), scheduler->partitions);
    if (scheduler->traits & TRAIT_LICENCES)
        put_flag(object, "licences", true);
}

void put_followed(json_t *object, const struct call *call, struct pool *pool)
{
    int64_t seen = followed_seen_at(call, pool);
    put_text(object, "cluster", pool->row.cluster);
    json_t *follower = put_object(object, "follower");
    put_time(follower, "seen", seen > 0 ? seen : NEVER);
    put_flag(follower, "silent", call->moment.now > seen + SILENCE_SECONDS);
    put_scheduler(put_object(object, "scheduler"), &pool->row.scheduler);
}

static GStrv texts_of(const json_t *list)
{
    GStrv texts = g_new0(char *, json_array_size(list) + 1);
    for (size_t i = 0; i < json_array_size(list); i++)
        texts[i] = g_strdup(json_string_value(json_array_get(list, i)));
    return texts;
}

static bool read_partitions(struct call *call, const json_t *list, GString *text)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct args item = {0};
        if (!fields_read_all(partition_fields, json_array_get(list, i), &call->moment, &item,
                             call->failure))
            return failed_in(call->failure, "partitions: item %zu", i + 1);
        g_auto(GStrv) accounts = item.accounts ? texts_of(item.accounts) : g_strsplit("*", ",", 0);
        struct number limit = item.follow.max_time;
        partitions_append(text, &(struct partition){(char *)item.name,
                                                    limit.given ? limit.value : NEVER, accounts});
    }
    return true;
}

bool run_follower_pool(struct call *call, const struct args *args, json_t *reply)
{
    const struct follow_args *told = &args->follow;
    struct pool *pool = call_pool(call, args->pool);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!pool || !read_partitions(call, told->partitions, text))
        return false;
    if (!*pool->row.cluster)
        return invalid(call->failure, "pool: %s is not followed", pool->row.name);
    g_autoptr(GRefString) partitions = text->len ? g_ref_string_new(text->str) : NULL;
    struct pool_row row = pool->row;
    row.scheduler = (struct pool_scheduler){told->licences.value ? TRAIT_LICENCES : 0,
                                            told->max_memory_per_core.value, partitions};
    for (size_t i = 0; i < json_array_size(told->whole_nodes_for); i++) {
        const char *name = json_string_value(json_array_get(told->whole_nodes_for, i));
        int index = text_index(name, whole_names);
        if (index < 0)
            return invalid(call->failure, "whole_nodes_for: %s is not cores, gpus or memory",
                           quote(name).text);
        row.scheduler.traits |= whole_traits[index];
    }
    ledger_put_pool(call->ledger, &row, &call->cause);
    put_text(reply, "pool", row.name);
    put_followed(reply, call, pool);
    return true;
}

static void mark_users(GHashTable *set, const json_t *users, bool present)
{
    for (size_t i = 0; i < json_array_size(users); i++) {
        const char *user = json_string_value(json_array_get(users, i));
        if (user && present)
            g_hash_table_add(set, (char *)user);
        else if (user)
            g_hash_table_remove(set, user);
    }
}

/* Those whom an admin added stay, and only those whom the account has lost go. */
static bool merge_members(struct call *call, const char *project, const json_t *before,
                          const json_t *after, json_t *changed)
{
    char *const *members = ledger_members(call->ledger, project, call->failure);
    if (!members)
        return false;
    g_autoptr(GHashTable) set = g_hash_table_new(g_str_hash, g_str_equal);
    for (char *const *member = members; *member; member++)
        g_hash_table_add(set, *member);
    mark_users(set, before, false);
    mark_users(set, after, true);
    g_autoptr(GPtrArray) users = g_ptr_array_new();
    FOR_EACH_KEY (char, user, set)
        g_ptr_array_add(users, user);
    text_sort(users);
    g_ptr_array_add(users, NULL);
    if (g_strv_equal((const char *const *)members, (const char *const *)users->pdata))
        return true;
    ledger_put_members(call->ledger, project, g_strdupv((char **)users->pdata), &call->cause);
    append_text(changed, project);
    return true;
}

static bool read_accounts(struct call *call, const json_t *list, json_t *accounts)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct args item = {0};
        if (!fields_read_all(account_fields, json_array_get(list, i), &call->moment, &item,
                             call->failure))
            return failed_in(call->failure, "projects: item %zu", i + 1);
        json_object_set(accounts, item.project, item.members);
    }
    return true;
}

bool run_follower_users(struct call *call, const struct args *args, json_t *reply)
{
    struct store *store = ledger_store(call->ledger);
    g_autoptr(json_t) after = json_object();
    g_autofree char *stored = NULL;
    if (!read_accounts(call, args->follow.projects, after) ||
        !store_read_follower_members(store, args->follow.cluster, &stored, call->failure))
        return false;
    g_autoptr(json_t) before = stored ? json_loads(stored, 0, NULL) : NULL;
    g_autoptr(json_t) all = json_copy(after);
    json_object_update_missing(all, before);
    json_t *changed = put_list(reply, "changed");
    const char *project = NULL;
    json_t *users = NULL;
    json_object_foreach (all, project, users)
        if (!merge_members(call, project, json_object_get(before, project),
                           json_object_get(after, project), changed))
            return false;
    if (call->dry_run || json_equal(before, after))
        return true;
    char *text = json_dumps(after, JSON_COMPACT | JSON_SORT_KEYS);
    bool ok = store_write_follower_members(store, args->follow.cluster, text, call->failure);
    free(text);
    return ok;
}

bool run_pool_split(struct call *call, const struct args *args, json_t *reply)
{
    const char *name = args->follow.into;
    struct pool *from = call_pool(call, args->pool);
    const struct pool *into = ledger_pool(call->ledger, name);
    g_autoptr(GArray) leaving = from ? nodes_named(call, from, "on", args->on) : NULL;
    if (!leaving || (into && !call_pool(call, name)))
        return false;
    if (into && (into == from || !pool_node_names(into) ||
                 !g_str_equal(into->row.cluster, from->row.cluster) ||
                 memcmp(&into->calendar->node, &from->calendar->node, sizeof(struct shape)) != 0))
        return invalid(call->failure,
                       "into: %s is not another pool of named nodes like those of %s", name,
                       from->row.name);
    g_auto(verdict_t) verdict = {0};
    if (!admit_split(call, from, leaving, name, &verdict)) {
        if (call->failure->code == FAILURE_REFUSED)
            put_text(reply, "reason", "nodes_taken");
        return false;
    }
    shares_warn(call, from->row.name, reply);
    shares_warn(call, name, reply);
    put_text(reply, "pool", from->row.name);
    put_text(reply, "into", name);
    put_number(reply, "nodes", ranges_total(leaving));
    return true;
}
