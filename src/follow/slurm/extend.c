/* `extend-job`. Slurm lets root extend a job into anyone's reservation, so its lease is extended
 * first, which is admitted like any change. */
#include <inttypes.h>

#include "api/render/reply.h"
#include "base/duration.h"
#include "count/calendar.h"
#include "follow/names.h"
#include "follow/observed.h"
#include "follow/slurm/slurm.h"

static const struct job *find_job(struct step *step, const char *id)
{
    FOR_EACH (const struct job, job, step->cluster->jobs) {
        if (!g_str_equal(job->id, id) && !g_str_equal(strchr(job->name, '-') + 1, id))
            continue;
        if (job->running && job->end != NEVER && job->limit != NEVER)
            return job;
        failure_set(step->failure, FAILURE_INVALID, "job %s %s", job->id,
                    job->running ? "has no time limit"
                                 : "is not running; until it does, scontrol can change its limit");
        return NULL;
    }
    failure_set(step->failure, FAILURE_NOT_FOUND, "Slurm has no running job %s", quote(id).text);
    return NULL;
}

/* Of each of the job's leases. Returns the reply for the first, or else a refusal. */
static json_t *set_end(struct step *step, const struct job *job, int64_t end)
{
    json_t *first = NULL;
    for (size_t part = 0;; part++) {
        json_t *id = json_sprintf("%s/%s", observed_project(job->account, job->user),
                                  observed_part_name(job->name, part).text);
        g_autoptr(json_t) reply = follower_send(
            step->follower, json_pack("{ss so sI sb}", "op", "update", "id", id, "end",
                                      (json_int_t)end, "dry_run", step->dry_run));
        if (first && g_strcmp0(text_of(reply, "error"), failure_code_name(FAILURE_NOT_FOUND)) == 0)
            return first;
        if (!flag_of(reply, "ok")) {
            json_decref(first);
            return g_steal_pointer(&reply);
        }
        first = first ? first : g_steal_pointer(&reply);
    }
}

static bool set_limit(struct step *step, const char *id, int64_t limit)
{
    return slurm_do(step, WORDS("scontrol", "update", short_text_of("JobId=%s", id).text,
                                short_text_of("TimeLimit=%" PRId64, limit / MINUTE).text));
}

/* The node has room for a later reservation of cores, but Slurm may have given that the job's, and
 * doesn't always say which. The follower picks cores again for one that ends a second early. */
static bool repick_reached(struct step *step, const struct job *job, int64_t end)
{
    for (guint i = 0; i < step->cluster->holds->len; i++) {
        const struct hold *hold = step->cluster->holds->pdata[i];
        int64_t sooner = MIN(hold->end, SLURM_NEVER) - 1;
        if (!hold->whole && hold->start >= job->end && hold->start < MIN(end, sooner) &&
            name_is_own(hold->name, step->backend->tag) && ranges_meet(hold->cores, job->cores) &&
            !slurm_update(step, hold->name, WORDS(slurm_time("EndTime", sooner).text)))
            return false;
    }
    return true;
}

/* Between the two changes, a follower may put the lease back, and someone may book what that frees.
 * So it is asked for again once Slurm has the new limit. */
static json_t *extend(struct step *step, const struct job *job, int64_t seconds)
{
    g_autoptr(json_t) reply = set_end(step, job, job->end + seconds);
    if (g_strcmp0(text_of(reply, "error"), failure_code_name(FAILURE_NOT_FOUND)) == 0 &&
        !step->dry_run) {
        if (!observed_record(step))
            return NULL;
        json_decref(reply);
        reply = set_end(step, job, job->end + seconds);
    }
    if (flag_of(reply, "ok") && !step->dry_run) {
        if (!set_limit(step, job->id, job->limit + seconds)) {
            json_decref(set_end(step, job, job->end));
            return NULL;
        }
        json_decref(reply);
        reply = set_end(step, job, job->end + seconds);
        if (!(flag_of(reply, "ok") ? repick_reached(step, job, job->end + seconds)
                                   : set_limit(step, job->id, job->limit)))
            return NULL;
    }
    put_text(reply, "job", job->id);
    put_time(reply, "was", job->end);
    return g_steal_pointer(&reply);
}

static bool check_followed(struct step *step)
{
    g_autoptr(json_t) reply = step_ask(step, json_pack("{ss}", "op", "pool.list"));
    for (size_t i = 0; i < count_of(reply, "pools"); i++)
        if (g_strcmp0(text_of(item_of(reply, "pools", i), "cluster"), step->cluster->name) == 0)
            return true;
    return reply && invalid(step->failure, "this database doesn't follow %s; see 'follow slurm'",
                            step->cluster->name);
}

json_t *follower_extend_job(struct follower *follower, const char *id, int64_t seconds)
{
    struct failure failure = {0};
    struct step step;
    bool ready = step_open(&step, follower, &failure) && check_followed(&step) &&
                 step_learn_tag(&step) && step_review(&step);
    const struct job *job = ready ? find_job(&step, id) : NULL;
    json_t *reply = job ? extend(&step, job, units_for(seconds, MINUTE) * MINUTE) : NULL;
    step_close(&step);
    return reply ? reply : reply_of_failure(&failure, NULL);
}
