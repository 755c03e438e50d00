/* Slurm's verbs. */
#include "follow/slurm/slurm.h"

#include <string.h>

#include "follow/names.h"

enum {
    JOBS_MOVED_AT_ONCE = 1000
};

static void destroy(struct backend *backend)
{
    struct slurm *slurm = (struct slurm *)backend;
    g_strfreev(slurm->environment);
    g_strfreev(slurm->partitions);
    json_decref(slurm->settings);
    json_decref(slurm->licences);
    json_decref(slurm->partition_lines);
    json_decref(slurm->ties);
    json_decref(slurm->markers);
    json_decref(slurm->borrowers);
    g_clear_pointer(&slurm->loan, g_array_unref);
    json_decref(slurm->displaced);
    g_clear_pointer(&slurm->fence, g_array_unref);
    g_ptr_array_unref(slurm->scratch);
    g_hash_table_unref(slurm->allocations);
    g_hash_table_unref(slurm->made);
    g_hash_table_unref(slurm->associated);
    json_decref(slurm->associations);
    json_decref(slurm->parents);
    json_decref(slurm->qos);
    g_free(slurm);
}

static bool observe_work(struct backend *backend, struct cluster *cluster, struct failure *failure)
{
    return slurm_observe_holds((struct slurm *)backend, cluster, failure) &&
           slurm_observe_jobs((struct slurm *)backend, cluster, failure);
}

/* Whether a job is in the way is for the plan to say: it may be the holder's own. */
static bool create_whole(struct step *step, const struct hold *hold)
{
    return slurm_create(
        step, hold,
        WORDS(short_text_of("Flags=IGNORE_JOBS,NO_HOLD_JOBS_AFTER_END%s%s%s",
                            hold->cores->len ? "" : ",ANY_NODES", hold->maintenance ? ",MAINT" : "",
                            hold->shares ? ",OVERLAP" : "")
                  .text));
}

bool slurm_create_like(struct step *step, struct hold *hold, struct hold *like)
{
    if (!(hold->whole ? create_whole(step, hold) : slurm_create_cores(step, hold, like)))
        return false;
    /* Slurm lets no two have the same licences, not even for a moment, so those come in the next
     * round. */
    if (hold->cores->len > 0 && !step->dry_run)
        g_array_set_size(hold->licences, 0);
    return true;
}

/* In an update, a name after a '-' is taken off the list, and an empty list is not always taken. */
static bool can_restate(const json_t *old, const json_t *access)
{
    if (json_equal(old, access))
        return true;
    const char *key = NULL;
    json_t *names = NULL;
    json_object_foreach ((json_t *)access, key, names)
        if (count_of(old, key) == 0 || *json_string_value(json_array_get(names, 0)) == '-' ||
            *json_string_value(item_of(old, key, 0)) == '-')
            return false;
    return json_object_size(old) == json_object_size(access);
}

/* Slurm doesn't check that cores are free in the times that they are moved to. */
bool slurm_can_resize(const struct hold *old, const struct hold *hold, int64_t now)
{
    bool started = old->start <= now;
    if (old->whole != hold->whole || (old->cores->len == 0) != (hold->cores->len == 0) ||
        old->maintenance != hold->maintenance || old->altered || old->clashes ||
        (started && !hold_started(hold, now)) || !can_restate(old->access, hold->access))
        return false;
    if (hold->whole)
        return !old->shares;
    return ranges_equal(old->cores, hold->cores) && ranges_equal(old->gpus, hold->gpus) &&
           (started || (hold->start >= old->start - 1 && hold->end <= old->end));
}

static bool check_extension(struct step *step, const struct hold *old, const struct hold *hold)
{
    for (guint i = 0; hold->end > old->end && i < step->cluster->holds->len; i++) {
        const struct hold *other = step->cluster->holds->pdata[i];
        if (other->start >= old->end && other->start < hold->end &&
            ranges_meet(other->core_ids, old->core_ids))
            return invalid(step->failure, "%s has some of its cores before that end", other->name);
    }
    return true;
}

static bool update_with(struct step *step, const char *name, GStrvBuilder *builder)
{
    g_auto(GStrv) settings = g_strv_builder_end(builder);
    return slurm_update(step, name, (const char *const *)settings);
}

/* Since 23.11, Slurm won't take a user off the lists while a job of theirs is in the reservation,
 * and lets them start more meanwhile. So each such job is let out. */
static bool change_access(struct step *step, const struct hold *hold)
{
    static const char rejected[] = "rejected because of JobId=";
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint moved = 0;; moved++) {
        slurm_add_access(builder, hold->access);
        if (update_with(step, hold->name, builder))
            return true;
        const char *at = strstr(step->failure->message, rejected);
        if (!at || moved > step->cluster->jobs->len)
            return false;
        at += strlen(rejected);
        struct short_text id = short_text_of("%.*s", (int)strspn(at, G_CSET_DIGITS), at);
        if (!slurm_manage(step, WORDS("scontrol", "update", short_text_of("JobId=%s", id.text).text,
                                      "ReservationName=")))
            return false;
        step_tell(step, "move job %s out of %s, which is no longer for its user", id.text,
                  hold->name);
    }
}

/* The lists and the licences go by themselves, so that a refusal of one holds up nothing else. */
static bool resize(struct step *step, const struct hold *old, const struct hold *hold)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, hold->shares ? "Flags+=IGNORE_JOBS,OVERLAP" : "Flags+=IGNORE_JOBS");
    if (old->start > real_now() && old->start != hold->start)
        g_strv_builder_add(builder, slurm_time("StartTime", hold->start).text);
    g_strv_builder_add(builder, slurm_time("EndTime", hold->end).text);
    if (!ranges_equal(old->cores, hold->cores)) {
        g_autofree char *hosts = cluster_hostlist(step->cluster, hold->cores);
        g_autofree char *setting = g_strconcat("Nodes=", hosts, NULL);
        g_strv_builder_add(builder, setting);
    }
    if (!check_extension(step, old, hold) || !update_with(step, old->name, builder) ||
        (!json_equal(old->access, hold->access) && !change_access(step, hold)))
        return false;
    if (ranges_equal(old->licences, hold->licences))
        return true;
    slurm_add_licences(builder, step->cluster, hold);
    return update_with(step, old->name, builder);
}

static bool remove_hold(struct step *step, const struct hold *hold)
{
    return slurm_delete(step, hold->name);
}

/* Outside, the QoS that is for inside would be beyond the owner's limit. */
static bool leaves_qos(const struct job *job, const char *holds)
{
    return !job->running && job->qos && g_str_has_suffix(job->qos, INSIDE_SUFFIX) && job->holds &&
           strstr(job->holds, short_text_of("@%s", job->qos).text) &&
           !(holds && strstr(holds, job->qos));
}

static bool move(struct step *step, const GPtrArray *jobs, const char *holds)
{
    g_autofree char *target = g_strconcat("ReservationName=", holds, NULL);
    g_autoptr(GString) ids = g_string_new(NULL);
    for (guint i = 0; i < jobs->len; i++) {
        const struct job *job = jobs->pdata[i];
        if (leaves_qos(job, holds)) {
            int length = (int)(strlen(job->qos) - strlen(INSIDE_SUFFIX));
            if (!slurm_do(step, WORDS("scontrol", "update", short_text_of("JobId=%s", job->id).text,
                                      target, short_text_of("QOS=%.*s", length, job->qos).text)))
                return false;
        } else {
            g_string_append_printf(ids, "%s%s", ids->len ? "," : "JobId=", job->id);
        }
        if (ids->len == 0 || (i + 1 < jobs->len && (i + 1) % JOBS_MOVED_AT_ONCE != 0))
            continue;
        if (!slurm_do(step, WORDS("scontrol", "update", ids->str, target)))
            return false;
        g_string_truncate(ids, 0);
    }
    return true;
}

static bool finish(struct step *step, struct desired_holds *desired)
{
    for (guint i = 0; !step->dry_run && i < step->cluster->holds->len; i++) {
        const struct hold *hold = step->cluster->holds->pdata[i];
        struct desired_hold *target = g_hash_table_lookup(desired->by_name, hold->name);
        const struct hold *rival = target && target->kept ? slurm_rival(step, hold, false) : NULL;
        if (rival)
            desired_fall_short(
                target,
                g_strdup_printf("Slurm has given some of its cores to %s too", rival->name));
    }
    return slurm_lend(step, desired) && slurm_leave_fence(step, desired);
}

struct backend *slurm_backend(const char *partitions)
{
    static const struct verbs verbs = {
        .destroy = destroy,
        .observe_nodes = slurm_observe_nodes,
        .observe_work = observe_work,

        .resize = resize,
        .remove = remove_hold,
        .move = move,
        .usage = slurm_usage,
        .restate = slurm_restate,

        .describe = slurm_describe,
        .users = slurm_users,
        .history = slurm_history,
        .keep_shares = slurm_keep_shares,
        .check = slurm_check,
        .undo = slurm_undo_qos,
        .hooks = {.inspect = slurm_inspect,
                  .begin_round = slurm_fence_handovers,
                  .revise = slurm_revise,
                  .set_aside = slurm_set_aside,
                  .serves = slurm_stands_in,
                  .is_worth_keeping = slurm_has_cores_for,
                  .finish = finish},
    };
    struct slurm *slurm = g_new(struct slurm, 1);
    *slurm = (struct slurm){
        .backend = {.verbs = &verbs, .title = "Slurm", .can = {.ahead = true}},
        .environment = slurm_environment(),
        .partitions = partitions ? g_strsplit(partitions, ",", 0) : NULL,
        .ties = json_object(),
        .markers = json_object(),
        .borrowers = json_object(),
        .displaced = json_object(),
        .scratch = g_ptr_array_new_with_free_func(g_free),
        .allocations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .associated = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .made =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
    };
    return &slurm->backend;
}
