#include "follow/endings.h"

#include "follow/actions.h"
#include "follow/names.h"

enum {
    STEP_SECONDS = 3 /* that a step may take */
};

static bool is_ending(const struct step *step, const struct hold *hold)
{
    return step->backend->can.ahead &&
           hold->end <= step->cluster->now + step->follower->settings.interval + STEP_SECONDS;
}

/* One that has run its time is succeeded only by one that follows at once. */
struct desired_hold *ending_successor(const struct step *step, const struct desired_holds *desired,
                                      const struct hold *hold)
{
    const struct reconcile_hooks *hooks = &step->backend->verbs->hooks;
    g_autofree char *stem = name_stem_of(hold->name);
    struct desired_hold *next = NULL;
    for (guint i = 0; i < desired->all->len; i++) {
        struct desired_hold *target = desired->all->pdata[i];
        if (target->impossible || !g_str_equal(target->stem, stem) || is_ending(step, target->hold))
            continue;
        if (hooks->serves && hooks->serves(hold, target->hold))
            return target;
        if (!next && (!is_ending(step, hold) ||
                      target->hold->start <= MAX(hold->end, step->cluster->now + SLACK_SECONDS)))
            next = target;
    }
    return next;
}

/* A job that the new hold doesn't admit, or that has just ended, must not keep the others. */
static bool move_or_free(struct step *step, const GPtrArray *jobs, const char *from, const char *to)
{
    if (action_move(step, jobs, from, to))
        return true;
    for (guint i = 0; i < jobs->len; i++) {
        g_autoptr(GPtrArray) one = g_ptr_array_new();
        g_ptr_array_add(one, jobs->pdata[i]);
        if (step_is_over(step))
            return false;
        if (!action_move(step, one, from, to) && to && step->failure->code == FAILURE_INVALID)
            action_move(step, one, from, NULL);
    }
    return !step_is_over(step);
}

bool ending_hand_over(struct step *step, struct hold *from, const struct hold *to, bool open)
{
    g_autoptr(GPtrArray) running = jobs_in(step->cluster, from, true);
    g_autoptr(GPtrArray) pending = jobs_in(step->cluster, from, false);
    return move_or_free(step, running, from->name, open ? to->name : NULL) &&
           move_or_free(step, pending, from->name, to->name) && action_remove(step, from);
}

/* Whether the job, let out of a hold of cores, would be on what another promise has. The scheduler
 * starts such a job without looking at the holds that come after. */
static bool would_intrude(const struct step *step, const struct job *job, const struct hold *own)
{
    const struct cluster *cluster = step->cluster;
    for (guint i = 0; own->shares && i < cluster->holds->len; i++) {
        const struct hold *other = cluster->holds->pdata[i];
        if (other != own && !other->maintenance && other->start < job->end &&
            other->end > cluster->now &&
            (other->whole ? ranges_meet(other->cores, job->cores)
                          : ranges_meet(other->core_ids, job->core_ids)))
            return true;
    }
    return false;
}

static bool move_and_tell(struct step *step, const GPtrArray *jobs, const char *kind,
                          const struct hold *from, const struct hold *to)
{
    if (jobs->len == 0)
        return true;
    if (!move_or_free(step, jobs, from->name, to ? to->name : NULL))
        return false;
    step_tell(step, "move %s out of %s%s%s", counted(jobs->len, kind).text, from->name,
              to ? ", into " : "", to ? to->name : "");
    return true;
}

/* Sets `*left` if running jobs stay in it. */
static bool vacate(struct step *step, const struct desired_holds *desired, const struct hold *hold,
                   bool *left)
{
    if (!step->backend->verbs->move)
        return true;
    int64_t now = step->cluster->now;
    g_autoptr(GPtrArray) running = jobs_in(step->cluster, hold, true);
    g_autoptr(GPtrArray) pending = jobs_in(step->cluster, hold, false);
    const struct desired_hold *target =
        running->len + pending->len > 0 ? ending_successor(step, desired, hold) : NULL;
    const struct hold *next = target ? cluster_hold(step->cluster, target->hold->name) : NULL;
    bool continues = next && (hold_started(target->hold, now) ||
                              (is_ending(step, hold) && next->start <= hold->end));
    guint count = running->len;
    for (guint i = count; !continues && !step->undoing && i-- > 0;)
        if (step->follower->settings.leave_jobs || would_intrude(step, running->pdata[i], hold))
            g_ptr_array_remove_index(running, i);
    *left = running->len < count;
    return move_and_tell(step, running, "running job", hold, continues ? next : NULL) &&
           move_and_tell(step, pending, "pending job", hold, next);
}

bool ending_retire(struct step *step, const struct desired_holds *desired, struct hold *hold)
{
    bool left = false;
    g_autofree char *name = g_strdup(hold->name);
    if (!vacate(step, desired, hold, &left))
        return false;
    if (!left || !step->backend->can.ahead) {
        if (!action_remove(step, hold))
            return false;
        step_tell(step, "remove %s", name);
        return true;
    }
    struct hold ended = *hold;
    ended.end = MAX(real_now(), hold->start + 1);
    if (hold->end <= ended.end)
        return true;
    if (!action_resize(step, hold, &ended))
        return false;
    step_tell(step, "end %s, with the jobs that run in it", name);
    return true;
}

bool ending_anticipate(struct step *step, const struct desired_holds *desired)
{
    const struct cluster *cluster = step->cluster;
    for (guint i = 0; i < cluster->holds->len; i++) {
        const struct hold *hold = cluster->holds->pdata[i];
        bool left = false;
        if (is_ending(step, hold) && g_hash_table_contains(desired->by_name, hold->name) &&
            !vacate(step, desired, hold, &left))
            return false;
    }
    return true;
}
