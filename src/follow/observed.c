/* Jobs as leases and as usage, and down nodes as outages. */
#include "follow/observed.h"

#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/size.h"
#include "count/calendar.h"
#include "follow/names.h"

enum {
    /* A pool whose facts are as they were is synced only this often, to undo edits by hand. */
    RESYNC_SECONDS = 30,
    METER_SECONDS = 60,
    /* Accounting lags, and what is metered twice counts once. */
    METER_OVERLAP_SECONDS = 300,
    JOBS_METERED_AT_ONCE = 5000,
};

const char *observed_project(const char *account, const char *otherwise)
{
    struct failure ignored;
    if (account && text_check_name(account, &ignored))
        return account;
    return otherwise && text_check_name(otherwise, &ignored) ? otherwise : "unknown";
}

/* A pool that was made by hand may count other cores than the scheduler does. */
static GArray *in_pool_cores(const struct cluster *cluster, const GArray *cores)
{
    GArray *scaled = ranges_new();
    FOR_EACH (const struct range, range, cores) {
        for (int64_t number = range->first; number < range->stop; number++) {
            const struct node *node = cluster_node(cluster, number);
            ranges_append(scaled, number, number + 1,
                          units_for(range->each * node->pool_cores, node->shape.cores));
        }
    }
    return scaled;
}

/* One of the slots that make up what is used on a node. Where memory goes by the core, they are
 * single cores, so that nodes with more and fewer of them make one promise. */
static struct shape slot_on(const struct node *node, struct shape used, int64_t *count)
{
    int64_t nodes =
        node->count
            ? MIN(used.cores, MAX(units_for(used.cores, node->pool_cores), MAX(used.gpus, 1)))
            : 1;
    *count =
        used.gpus == 0 && (node->count || used.mebibytes % used.cores == 0) ? used.cores : nodes;
    return (struct shape){units_for(used.cores, *count), units_for(used.mebibytes, *count),
                          units_for(used.gpus, *count)};
}

struct slot_group {
    struct shape slot;
    GArray *slots; /* on each node */
};

static void clear_group(void *group)
{
    g_array_unref(((struct slot_group *)group)->slots);
}

static void add_to_group(GArray *groups, struct shape slot, int64_t node, int64_t count)
{
    FOR_EACH (struct slot_group, group, groups) {
        if (memcmp(&group->slot, &slot, sizeof slot) == 0) {
            ranges_append(group->slots, node, node + 1, count);
            return;
        }
    }
    g_array_append_vals(groups, &(struct slot_group){slot, ranges_of(node, node + 1, count)}, 1);
}

static json_t *size_of(const struct cluster *cluster, const struct slot_group *group)
{
    const struct node *node = cluster_first_node(cluster, group->slots);
    bool plain = group->slot.cores == 1 && !group->slot.mebibytes && !group->slot.gpus;
    json_t *size = json_object();
    json_t *slot = plain ? NULL : put_object(size, "slot");
    if (slot)
        put_number(slot, "cores", group->slot.cores);
    if (group->slot.mebibytes)
        put_text(slot, "memory", memory_text(group->slot.mebibytes).text);
    if (group->slot.gpus)
        put_number(slot, "gpus", group->slot.gpus);
    g_autofree char *per_node = node->count ? NULL : cluster_per_node(cluster, group->slots);
    if (per_node)
        put_text(size, "per_node", per_node);
    else
        put_number(size,
                   !plain                  ? "slots"
                   : node->pool_cores == 1 ? "nodes"
                                           : "cores",
                   ranges_total(group->slots));
    return size;
}

json_t *observed_sizes(const struct cluster *cluster, const GArray *cores, const GArray *gpus,
                       const GArray *mebibytes)
{
    if (cluster_fills_nodes(cluster, cores)) {
        g_autofree char *hosts = cluster_hostlist(cluster, cores);
        return json_pack("[{ss}]", "on", hosts);
    }
    g_autoptr(GArray) scaled = in_pool_cores(cluster, cores);
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(struct slot_group));
    g_array_set_clear_func(groups, clear_group);
    FOR_EACH (const struct range, range, scaled) {
        for (int64_t number = range->first; number < range->stop; number++) {
            const struct node *node = cluster_node(cluster, number);
            int64_t times = MAX(node->count, 1);
            struct shape used = {
                range->each,
                mebibytes ? MIN(ranges_at(mebibytes, number), node->pool_mebibytes * times) : 0,
                gpus ? MIN(ranges_at(gpus, number), node->pool_gpus * times) : 0};
            int64_t count = 0;
            struct shape slot = slot_on(node, used, &count);
            add_to_group(groups, slot, number, count);
        }
    }
    json_t *sizes = json_array();
    FOR_EACH (const struct slot_group, group, groups)
        json_array_append_new(sizes, size_of(cluster, group));
    return sizes;
}

struct short_text observed_part_name(const char *name, size_t index)
{
    return index ? short_text_of("%s~%zu", name, index + 1) : short_text_of("%s", name);
}

void observed_put_end(json_t *request, int64_t end, int64_t horizon)
{
    put(request, "end", end > horizon ? json_string("never") : json_integer(end));
}

struct job_reading {
    struct step *step;
    GHashTable *promises; /* ids, by the stem or the foreign name of their holds */
    json_t *lists;        /* by pool */
    int64_t horizon;
};

static void job_reading_open(struct job_reading *reading, struct step *step)
{
    *reading =
        (struct job_reading){step, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                             json_object(), instant_horizon(step->cluster->now)};
    for (size_t i = 0; i < count_of(step->plan, "promises"); i++) {
        const json_t *promise = item_of(step->plan, "promises", i);
        char *key = observed_is_foreign(promise)
                        ? g_strdup(text_of(json_object_get(promise, "enforcement"), "reservation"))
                        : name_stem(step->backend->tag, text_of(promise, "project"),
                                    text_of(promise, "name"));
        bool is_outage = g_str_equal(text_of(promise, "kind"), "outage");
        g_hash_table_insert(reading->promises, key,
                            is_outage ? NULL : g_strdup(text_of(promise, "id")));
    }
    const char *pool = NULL;
    json_t *value = NULL;
    json_object_foreach (step->pools, pool, value)
        put_list(reading->lists, pool);
}

static void job_reading_close(struct job_reading *reading)
{
    g_hash_table_unref(reading->promises);
    json_decref(reading->lists);
}

static void put_label(json_t *item, const char *key, const char *label)
{
    struct failure ignored;
    if (label && text_check_label(label, &ignored))
        put_text(item, key, label);
}

static json_t *list_job(const struct job_reading *reading, const struct job *job, const char *pool)
{
    json_t *item = append_object(json_object_get(reading->lists, pool));
    put_text(item, "project", observed_project(job->account, job->user));
    put_text(item, "name", job->name);
    put_label(item, "user", job->user);
    put_number(item, "start", MIN(job->start, job->end - 1));
    observed_put_end(item, job->end, reading->horizon);
    if (job->holds) {
        bool own = name_is_own(job->holds, reading->step->backend->tag);
        g_autofree char *key = own ? name_stem_of(job->holds) : g_strdup(job->holds);
        put_label(item, "reservation", g_hash_table_lookup(reading->promises, key));
    }
    return item;
}

typedef void part_lister(const struct job_reading *reading, const struct job *job,
                         const GArray *cores);

static void list_parts(const struct job_reading *reading, const struct job *job, part_lister *list)
{
    const struct cluster *cluster = reading->step->cluster;
    g_autoptr(GArray) left = g_array_copy(job->cores);
    if (job->licences)
        ranges_add(left, job->licences);
    while (left->len > 0) {
        g_autoptr(GArray) part =
            cluster_in_pool(cluster, left, cluster_first_node(cluster, left)->pool);
        if (cluster_first_node(cluster, part)->pool)
            list(reading, job, part);
        ranges_drop(left, part);
    }
}

static void list_lease(const struct job_reading *reading, const struct job *job,
                       const GArray *cores)
{
    const struct cluster *cluster = reading->step->cluster;
    const struct node *node = cluster_first_node(cluster, cores);
    g_autoptr(json_t) sizes = observed_sizes(cluster, cores, job->gpus, job->mebibytes);
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        json_t *lease = list_job(reading, job, node->pool);
        put_text(lease, "name", observed_part_name(job->name, i).text);
        put_label(lease, "qos", job->asked_qos ? job->asked_qos : job->qos);
        json_object_update(lease, json_array_get(sizes, i));
        if (job->core_ids && json_array_size(sizes) == 1 && json_object_get(lease, "per_node") &&
            node->pool_cores == node->shape.cores) {
            g_autofree char *ids = cluster_core_ids_text(cluster, job->core_ids, cores);
            put_text(lease, "core_ids", ids);
        }
    }
    /* Its lease has run out, though the job is as it was. */
    if (job->end <= cluster->now)
        json_object_del(reading->step->follower->synced, node->pool);
}

static json_t *down_in(const struct cluster *cluster, const json_t *pool)
{
    const char *name = text_of(pool, "pool");
    g_autoptr(GArray) down = ranges_new();
    for (int64_t number = 0; number < cluster->nodes->len; number++) {
        const struct node *node = cluster_node(cluster, number);
        if (node->count && g_strcmp0(node->pool, name) == 0)
            return json_integer(node->down + MAX(0, number_of(pool, "nodes") - node->count));
        if (node->down && g_strcmp0(node->pool, name) == 0)
            ranges_append(down, number, number + 1, 1);
    }
    if (!text_of(pool, "hosts"))
        return json_integer(number_of(pool, "nodes"));
    const char *missing = text_of(pool, "missing");
    g_autofree char *hosts = cluster_hostlist(cluster, down);
    return json_sprintf("%s%s%s", hosts, *hosts && missing ? "," : "", missing ? missing : "");
}

static uint64_t mixed(uint64_t digest, uint64_t more)
{
    digest = (digest ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ (digest >> 32);
}

static uint64_t with_text(uint64_t digest, const char *text)
{
    while (*text)
        digest = mixed(digest, (unsigned char)*text++);
    return mixed(digest, 0);
}

/* A request with every job is tens of megabytes, so only its digest is kept. No two requests feed
 * it the same numbers, so about one change in 2^64 is missed, and that only for RESYNC_SECONDS. */
static uint64_t with_value(uint64_t digest, json_t *value)
{
    const char *key = NULL;
    json_t *member = NULL;
    digest = mixed(digest, json_typeof(value));
    if (json_is_string(value))
        return with_text(digest, json_string_value(value));
    if (json_is_integer(value))
        return mixed(digest, (uint64_t)json_integer_value(value));
    g_assert(!json_is_real(value));
    digest = mixed(digest, json_object_size(value) + json_array_size(value));
    json_object_foreach (value, key, member)
        digest = with_value(with_text(digest, key), member);
    for (size_t i = 0; i < json_array_size(value); i++)
        digest = with_value(digest, json_array_get(value, i));
    return digest;
}

static bool sync_pool(struct step *step, const char *pool, json_t *leases, bool *sent)
{
    g_autoptr(json_t) request =
        json_pack("{ss sb ss sO so}", "op", "sync", "terse", true, "pool", pool, "leases", leases,
                  "down", down_in(step->cluster, json_object_get(step->pools, pool)));
    g_autoptr(json_t) digest = json_integer((json_int_t)with_value(1, request));
    if (json_equal(digest, json_object_get(step->follower->synced, pool)))
        return true;
    g_autoptr(json_t) reply = step_write(step, json_incref(request));
    if (!reply)
        return step_warn_and_go_on(step, short_text_of("the jobs in %s", pool).text);
    *sent = true;
    if (!step->dry_run)
        json_object_set(step->follower->synced, pool, digest);
    int64_t added = (int64_t)count_of(reply, "added");
    size_t changed = count_of(reply, "changed");
    size_t ended = count_of(reply, "ended");
    if (added || changed || ended)
        step_tell(step, "record in %s: %s started, %zu changed, %zu ended", pool,
                  counted(added, "job").text, changed, ended);
    return true;
}

static bool record_jobs(struct step *step, bool *sent)
{
    struct follower *follower = step->follower;
    if (step->cluster->now >= follower->synced_at + RESYNC_SECONDS) {
        json_object_clear(follower->synced);
        follower->synced_at = step->cluster->now;
    }
    struct job_reading reading;
    job_reading_open(&reading, step);
    FOR_EACH (const struct job, job, step->cluster->jobs)
        if (job->running && !job->preemptible)
            list_parts(&reading, job, list_lease);
    bool ok = true;
    const char *pool = NULL;
    json_t *leases = NULL;
    json_object_foreach (reading.lists, pool, leases)
        ok = ok && sync_pool(step, pool, leases, sent);
    job_reading_close(&reading);
    return ok;
}

/* A dry run's writes are not in the log. */
static bool refresh_plan(struct step *step)
{
    g_autoptr(json_t) log =
        step->dry_run ? NULL : follower_send(step->follower, json_pack("{ss}", "op", "feed"));
    return (flag_of(log, "ok") && number_of(log, "seq") == step->follower->seq) ||
           step_read_plan(step);
}

bool observed_record(struct step *step)
{
    bool sent = false;
    if (!observed_record_pools(step) || !step_read_plan(step))
        return false;
    if (step->changes > 0)
        json_object_clear(step->follower->synced);
    int64_t before = step->changes;
    const struct verbs *verbs = step->backend->verbs;
    return observed_record_foreign(step) && (step->changes == before || step_read_plan(step)) &&
           (!verbs->observe_jobs || verbs->observe_jobs(step)) && record_jobs(step, &sent) &&
           (!sent || refresh_plan(step));
}

bool observed_record_users(struct step *step)
{
    struct follower *follower = step->follower;
    g_autoptr(json_t) projects =
        step->backend->verbs->users ? step->backend->verbs->users(step) : NULL;
    if (!projects || json_equal(projects, follower->users))
        return true;
    g_autoptr(json_t) reply = step_ask(step, json_pack("{ss ss sO sb}", "op", "follower.users",
                                                       "cluster", step->cluster->name, "projects",
                                                       projects, "dry_run", step->dry_run));
    if (!reply)
        return step_warn_and_go_on(step, "the members of projects");
    if (count_of(reply, "changed") > 0)
        step_tell(step, "take the members of %s from %s",
                  counted((int64_t)count_of(reply, "changed"), "project").text,
                  step->backend->title);
    json_decref(follower->users);
    follower->users = g_steal_pointer(&projects);
    return true;
}

static void list_usage(const struct job_reading *reading, const struct job *job,
                       const GArray *cores)
{
    const struct cluster *cluster = reading->step->cluster;
    const struct node *node = cluster_first_node(cluster, cores);
    g_autoptr(GArray) scaled = in_pool_cores(cluster, cores);
    g_autoptr(GArray) gpus = job->gpus ? g_array_copy(job->gpus) : ranges_new();
    ranges_keep(gpus, cores);
    json_t *item = list_job(reading, job, node->pool);
    put_number(item, "cores", ranges_total(scaled));
    if (job->preemptible)
        put_flag(item, "preemptible", true);
    if (gpus->len > 0 && node->pool_gpus > 0 && ranges_total(scaled) <= MAX_PER_NODE)
        put_number(item, "gpus", ranges_total(gpus));
}

static bool add_usage(struct step *step, const char *pool, const json_t *jobs)
{
    for (size_t next = 0; next < json_array_size(jobs);) {
        json_t *some = json_array();
        while (next < json_array_size(jobs) && json_array_size(some) < JOBS_METERED_AT_ONCE)
            json_array_append(some, json_array_get(jobs, next++));
        g_autoptr(json_t) reply = step_write(
            step, json_pack("{ss ss so}", "op", "usage.add", "pool", pool, "jobs", some));
        if (!reply)
            return false;
    }
    return true;
}

bool observed_meter_jobs(struct step *step, const GArray *jobs)
{
    struct job_reading reading;
    job_reading_open(&reading, step);
    FOR_EACH (const struct job, job, jobs)
        if (job->start < job->end && job->end <= step->cluster->now)
            list_parts(&reading, job, list_usage);
    bool ok = true;
    const char *pool = NULL;
    json_t *list = NULL;
    json_object_foreach (reading.lists, pool, list)
        ok = ok && add_usage(step, pool, list);
    job_reading_close(&reading);
    return ok;
}

/* Accounting can be down by itself, and is then caught up on later. */
bool observed_meter(struct step *step)
{
    struct follower *follower = step->follower;
    int64_t now = step->cluster->now;
    if (!step->backend->verbs->history || step->dry_run ||
        now < follower->metered_at + METER_SECONDS)
        return true;
    follower->metered_at = now;
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(struct job));
    g_array_set_clear_func(jobs, job_clear);
    if (step->backend->verbs->history(step, follower->metered - METER_OVERLAP_SECONDS, jobs) &&
        observed_meter_jobs(step, jobs))
        follower->metered = now;
    else
        step_warn(step, "finished jobs can't be metered for now: %s", step->failure->message);
    step->failure->code = FAILURE_NONE;
    return true;
}
