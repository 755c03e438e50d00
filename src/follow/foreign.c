/* Holds that others made, as pinned promises. Each is marked with its hold's name, and with a
 * digest of the request that made it, so one that differs is simply made anew. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/instant.h"
#include "follow/names.h"
#include "follow/observed.h"
#include "model/promise.h"

bool observed_is_foreign(const json_t *promise)
{
    return g_strcmp0(text_of(json_object_get(promise, "enforcement"), "state"), "foreign") == 0;
}

static char *key_of(const char *pool, const char *kind, const char *name)
{
    return g_strjoin("/", pool, kind, name, NULL);
}

/* The plan's promises by pool and id or, if they are foreign, by pool and hold. */
static GHashTable *index_plan(const json_t *plan)
{
    GHashTable *known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count_of(plan, "promises"); i++) {
        const json_t *promise = item_of(plan, "promises", i);
        const char *pool = text_of(promise, "pool");
        const char *hold = text_of(json_object_get(promise, "enforcement"), "reservation");
        int64_t part = number_of(json_object_get(promise, "enforcement"), "part");
        g_hash_table_insert(known,
                            observed_is_foreign(promise)
                                ? key_of(pool, short_text_of("hold%" PRId64, part).text, hold)
                                : key_of(pool, "id", text_of(promise, "id")),
                            (json_t *)promise);
    }
    return known;
}

static json_t *request_for(const struct cluster *cluster, const struct hold *hold,
                           const json_t *size, size_t index, const char *pool)
{
    bool is_outage = hold->maintenance && hold->whole;
    json_t *request = json_pack("{ss ss sb sI}", "op", is_outage ? "outage" : "reserve", "pool",
                                pool, "force", true, "start", (json_int_t)hold->start);
    g_autofree char *printable = text_printable(hold->name);
    struct short_text name = short_text_of("%.200s", g_strdelimit(printable, "/", '_'));
    put_text(request, "name", observed_part_name(name.text, index).text);
    json_object_update(request, (json_t *)size);
    if (hold->rule) {
        put_text(request, "repeat", hold->rule);
        put_number(request, "duration", hold->end - hold->start);
    } else {
        observed_put_end(request, hold->end, instant_horizon(cluster->now));
    }
    if (!is_outage) {
        const char *account = json_string_value(item_of(hold->access, "accounts", 0));
        put_text(request, "project",
                 observed_project(account && *account != '-' ? account : NULL, name.text));
        json_object_update(request, hold->access);
        put_flag(request, "exempt", true);
    }
    return request;
}

static struct short_text id_of(const json_t *request)
{
    const char *project = text_of(request, "project");
    return short_text_of("%s/%s", project ? project : SITE_PROJECT, text_of(request, "name"));
}

static json_t *release_of(const json_t *promise)
{
    return json_pack("{ss ss ss}", "op", "release", "id", text_of(promise, "id"), "pool",
                     text_of(promise, "pool"));
}

/* A promise with the hold's id and nodes was imported from it, and is replaced. Any other keeps its
 * id. */
static void make_way(const struct step *step, GHashTable *known, const GArray *cores,
                     json_t *request, json_t *requests)
{
    g_autofree char *key = key_of(text_of(request, "pool"), "id", id_of(request).text);
    const json_t *namesake = g_hash_table_lookup(known, key);
    if (!namesake)
        return;
    const char *on = text_of(namesake, "on");
    g_autoptr(GArray) pin = on ? cluster_cores_of(step->cluster, on, NULL) : NULL;
    if (ranges_meet(pin, cores) && !json_is_object(json_object_get(namesake, "enforcement")))
        json_array_append_new(requests, release_of(namesake));
    else
        put(request, "name", json_sprintf("%s~foreign", text_of(request, "name")));
}

static bool record_part(struct step *step, GHashTable *known, const struct hold *hold,
                        const GArray *cores, json_t *request, size_t index)
{
    const char *pool = text_of(request, "pool");
    char *text = json_dumps(request, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, text, -1);
    free(text);
    g_autofree char *key = key_of(pool, short_text_of("hold%zu", index).text, hold->name);
    const json_t *old = g_hash_table_lookup(known, key);
    g_hash_table_remove(known, key);
    if (g_strcmp0(text_of(json_object_get(old, "enforcement"), "digest"), digest) == 0)
        return true;
    json_t *requests = json_array();
    if (old)
        json_array_append_new(requests, release_of(old));
    make_way(step, known, cores, request, requests);
    json_array_append(requests, request);
    json_t *report = json_pack("{ss ss}", "state", "foreign", "digest", digest);
    put_text(report, "reservation", hold->name);
    if (index > 0)
        put_number(report, "part", (int64_t)index);
    put_text(report, "reason", "it was made there, and is changed there");
    json_array_append_new(requests,
                          json_pack("{ss s[{ss ss so}]}", "op", "follower.report", "marks", "id",
                                    id_of(request).text, "pool", pool, "enforcement", report));
    g_autoptr(json_t) reply = step_write(step, requests);
    if (reply)
        step_tell(step, "record the reservation %s as %s in %s", hold->name, id_of(request).text,
                  pool);
    return reply || step_warn_and_go_on(step, hold->name);
}

static bool record_hold(struct step *step, GHashTable *known, const struct hold *hold)
{
    g_autoptr(GArray) all = g_array_copy(hold->cores);
    ranges_add(all, hold->licences);
    const char *pool = NULL;
    json_t *value = NULL;
    json_object_foreach (step->pools, pool, value) {
        g_autoptr(GArray) cores = cluster_in_pool(step->cluster, all, pool);
        g_autoptr(json_t) sizes =
            cores->len > 0 ? observed_sizes(step->cluster, cores, hold->gpus, hold->mebibytes)
                           : NULL;
        for (size_t i = 0; i < json_array_size(sizes); i++) {
            g_autoptr(json_t) request =
                request_for(step->cluster, hold, json_array_get(sizes, i), i, pool);
            if (!record_part(step, known, hold, cores, request, i))
                return false;
        }
    }
    return true;
}

bool observed_record_foreign(struct step *step)
{
    const struct cluster *cluster = step->cluster;
    g_autoptr(GHashTable) known = index_plan(step->plan);
    int64_t horizon = instant_horizon(cluster->now);
    for (guint i = 0; i < cluster->holds->len; i++) {
        const struct hold *hold = cluster->holds->pdata[i];
        if (!name_is_own(hold->name, step->backend->tag) && hold->start < horizon &&
            (hold->rule || hold->end > cluster->now + SLACK_SECONDS) &&
            !record_hold(step, known, hold))
            return false;
    }
    g_autoptr(GList) left = g_hash_table_get_values(known);
    for (const GList *item = left; item; item = item->next) {
        if (!observed_is_foreign(item->data) ||
            time_of(item->data, "end") <= cluster->now + SLACK_SECONDS)
            continue;
        g_autoptr(json_t) reply = step_write(step, release_of(item->data));
        if (reply)
            step_tell(step, "release %s, which %s no longer has", text_of(item->data, "id"),
                      step->backend->title);
        else if (!step_warn_and_go_on(step, text_of(item->data, "id")))
            return false;
    }
    return true;
}
