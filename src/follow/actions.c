#include "follow/actions.h"

#include "base/instant.h"

struct hold *action_create(struct step *step, const struct hold *hold)
{
    if (!step->dry_run && !(step_claim(step) && step->backend->verbs->create(step, hold)))
        return NULL;
    struct hold *made = hold_copy(hold);
    step->writes++;
    g_ptr_array_add(step->cluster->holds, made);
    return made;
}

static void copy_into(GArray *ranges, const GArray *other)
{
    g_array_set_size(ranges, 0);
    ranges_add(ranges, other);
}

bool action_resize(struct step *step, struct hold *old, const struct hold *hold)
{
    if (!step->dry_run && !(step_claim(step) && step->backend->verbs->resize(step, old, hold)))
        return false;
    step->writes++;
    old->start = hold->start;
    old->end = hold->end;
    old->whole = hold->whole;
    old->shares = hold->shares;
    json_t *access = json_incref(hold->access);
    json_decref(old->access);
    old->access = access;
    copy_into(old->gpus, hold->gpus);
    copy_into(old->mebibytes, hold->mebibytes);
    copy_into(old->licences, hold->licences);
    hold_set_cores(old, g_array_copy(hold->cores));
    return true;
}

bool action_remove(struct step *step, struct hold *hold)
{
    if (!step->dry_run && !(step_claim(step) && step->backend->verbs->remove(step, hold)))
        return false;
    step->writes++;
    return g_ptr_array_remove(step->cluster->holds, hold);
}

/* A pending job may wait for any of several holds, and goes on waiting for the others. */
static char *holds_after(const struct job *job, const char *from, const char *to)
{
    g_auto(GStrv) names = g_strsplit(job->holds ? job->holds : "", ",", 0);
    GString *list = g_string_new(to);
    for (char **name = names; *name; name++)
        if (g_strcmp0(*name, from) != 0 && g_strcmp0(*name, to) != 0)
            g_string_append_printf(list, "%s%s", list->len ? "," : "", *name);
    return g_string_free(list, FALSE);
}

bool action_move(struct step *step, const GPtrArray *jobs, const char *from, const char *to)
{
    g_autoptr(GHashTable) batches =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < jobs->len; i++) {
        g_autofree char *holds = holds_after(jobs->pdata[i], from, to);
        if (!g_hash_table_contains(batches, holds))
            g_hash_table_insert(batches, g_strdup(holds), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(batches, holds), jobs->pdata[i]);
    }
    g_autoptr(GList) lists = g_hash_table_get_keys(batches);
    for (const GList *list = lists; list; list = list->next) {
        const GPtrArray *batch = g_hash_table_lookup(batches, list->data);
        const char *holds = cluster_text(step->cluster, list->data);
        if (!step->dry_run && !(step_claim(step) && step->backend->verbs->move(step, batch, holds)))
            return false;
        step->writes++;
        for (guint i = 0; i < batch->len; i++)
            ((struct job *)batch->pdata[i])->holds = holds;
    }
    return true;
}

GPtrArray *jobs_in(const struct cluster *cluster, const struct hold *hold, bool running)
{
    GPtrArray *jobs = g_ptr_array_new();
    FOR_EACH (struct job, job, cluster->jobs)
        if (job->running == running && job_names(job, hold->name))
            g_ptr_array_add(jobs, job);
    return jobs;
}

void tell_of_hold(struct step *step, const char *verb, const struct hold *hold)
{
    g_autofree char *where = hold->whole ? cluster_hostlist(step->cluster, hold->cores)
                                         : cluster_per_node(step->cluster, hold->cores);
    g_autofree char *licences = cluster_per_node(step->cluster, hold->licences);
    int64_t gpus = hold->whole ? 0 : ranges_total(hold->gpus);
    step_tell(step, "%s %s: %s%s%s%s%s, from %s until %s", verb, hold->name, where,
              gpus ? " with " : "", gpus ? counted(gpus, "GPU").text : "",
              *where && *licences ? " and " : "", licences,
              hold_started(hold, step->cluster->now) ? "now" : instant_utc(hold->start).text,
              instant_utc(hold->end).text);
}

bool hold_has_jobs(const struct cluster *cluster, const struct hold *hold)
{
    FOR_EACH (const struct job, job, cluster->jobs)
        if (job_names(job, hold->name))
            return true;
    return false;
}
