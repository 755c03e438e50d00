/* Bringing one of Slurm's reservations to what is desired. One that can't be resized is replaced by
 * way of a stand-in, which keeps its cores and jobs meanwhile:
 *
 *     create stand-in, move jobs, remove hold;  create hold, move jobs back, remove stand-in
 *
 * Each state on that way is one that a later round knows how to go on from.
 */

#include <string.h>

#include "follow/actions.h"
#include "follow/endings.h"
#include "follow/names.h"
#include "follow/slurm/slurm.h"

enum {
    DISPLACING_PAUSE_SECONDS = 60 /* after later holds were moved for one in vain */
};

static bool is_pending_cores(const struct step *step, const struct hold *hold)
{
    return !hold->whole && hold->start > step->cluster->now + 2 * (int64_t)SLACK_SECONDS;
}

const struct hold *slurm_rival(const struct step *step, const struct hold *hold, bool only_senior)
{
    const struct cluster *cluster = step->cluster;
    for (guint i = 0; hold->core_ids->len > 0 && i < cluster->holds->len; i++) {
        const struct hold *other = cluster->holds->pdata[i];
        if (other == hold || !ranges_meet(other->core_ids, hold->core_ids) ||
            !holds_overlap(other, hold, cluster->now + SLACK_SECONDS) ||
            name_is_stand_in(other->name))
            continue;
        if (!only_senior || !name_is_own(other->name, step->backend->tag) ||
            (other->start != hold->start ? other->start < hold->start
                                         : strcmp(other->name, hold->name) < 0))
            return other;
    }
    return NULL;
}

static bool clashes(const struct step *step, const struct hold *hold)
{
    FOR_EACH (const struct job, job, is_pending_cores(step, hold) ? step->cluster->jobs : NULL)
        if (job->end > hold->start && !job->holds && ranges_meet(job->core_ids, hold->core_ids))
            return true;
    return slurm_rival(step, hold, true) != NULL;
}

void slurm_inspect(const struct step *step, struct hold *has, const struct hold *wanted)
{
    has->clashes = clashes(step, has);
    has->altered |= has->maintenance != wanted->maintenance;
}

bool slurm_stands_in(const struct hold *hold, const struct hold *wanted)
{
    g_autofree char *name = name_of_stand_in(wanted->name);
    return g_str_equal(name, hold->name);
}

bool slurm_has_cores_for(const struct step *step, const struct hold *hold,
                         const struct hold *successor)
{
    return !hold->whole && holds_overlap(hold, successor, step->cluster->now);
}

/* As action_create(), but it may get less. */
static struct hold *create_like(struct step *step, const struct hold *hold, struct hold *like)
{
    struct hold *made = hold_copy(hold);
    if (!step->dry_run && !(step_claim(step) && slurm_create_like(step, made, like))) {
        hold_destroy(made);
        return NULL;
    }
    step->writes++;
    g_ptr_array_add(step->cluster->holds, made);
    return made;
}

/* Hands the hold's jobs to a stand-in on these terms, and returns that. */
static struct hold *stand_in_for(struct step *step, struct hold *hold, const struct hold *terms)
{
    g_autofree char *name = name_of_stand_in(hold->name);
    struct hold draft = *terms;
    draft.name = name;
    draft.shares = true;
    struct hold *stand_in = cluster_hold(step->cluster, name);
    stand_in = stand_in ? stand_in : create_like(step, &draft, hold);
    return stand_in &&
                   ending_hand_over(step, hold, stand_in, hold_started(terms, step->cluster->now))
               ? stand_in
               : NULL;
}

bool slurm_set_aside(struct step *step, struct hold *hold, const struct hold *wanted)
{
    if (wanted && !slurm_fence(step, wanted->cores))
        return false;
    if (!hold_has_jobs(step->cluster, hold))
        return action_remove(step, hold);
    return stand_in_for(step, hold, wanted && wanted->whole ? wanted : hold) != NULL;
}

/* What is wanted, as far as the other has the cores for it; or all of it, if that leaves none. */
static struct hold *within(const struct hold *wanted, const struct hold *other)
{
    struct hold *part = hold_copy(wanted);
    if (!wanted->whole && ranges_meet(wanted->cores, other->cores)) {
        ranges_limit(part->cores, other->cores);
        ranges_limit(part->gpus, other->gpus);
    }
    return part;
}

static bool take_over(struct step *step, struct hold *like, const struct hold *wanted,
                      const char *verb)
{
    struct hold *part = within(wanted, like);
    const struct hold *made =
        slurm_fence(step, wanted->cores) ? create_like(step, part, like) : NULL;
    hold_destroy(part);
    if (made)
        tell_of_hold(step, verb, made);
    return made && ending_hand_over(step, like, made, hold_started(wanted, step->cluster->now));
}

static bool change(struct step *step, struct hold *old, const struct hold *wanted)
{
    if (step->dry_run || slurm_can_resize(old, wanted, step->cluster->now)) {
        if (!action_resize(step, old, wanted))
            return false;
        tell_of_hold(step, "change", old);
        return true;
    }
    /* Of licences alone, a stand-in would need as many again. */
    if (old->cores->len == 0 && !hold_has_jobs(step->cluster, old))
        return action_remove(step, old);
    struct hold *stand_in =
        slurm_fence(step, wanted->cores) ? stand_in_for(step, old, wanted) : NULL;
    return stand_in && take_over(step, stand_in, wanted, "change");
}

/* The follower's own holds of cores that start while this one lasts, from `since` on. Their cores
 * were picked without regard to it. */
static GPtrArray *rivals_of(const struct step *step, const struct hold *wanted, int64_t since)
{
    GPtrArray *rivals = g_ptr_array_new();
    for (guint i = 0; !wanted->whole && i < step->cluster->holds->len; i++) {
        struct hold *other = step->cluster->holds->pdata[i];
        if (is_pending_cores(step, other) && other->start > wanted->start && other->end > since &&
            name_is_own(other->name, step->backend->tag) && !name_is_stand_in(other->name) &&
            holds_overlap(other, wanted, since) && !g_str_equal(other->name, wanted->name))
            g_ptr_array_add(rivals, other);
    }
    return rivals;
}

/* The next round picks their cores anew, in order of start, which finds room if there is any. */
static bool postpone_all(struct step *step, const GPtrArray *rivals)
{
    for (guint i = 0; !step->dry_run && i < rivals->len; i++) {
        struct hold *rival = rivals->pdata[i];
        if (!slurm_fence(step, rival->cores) || !slurm_postpone(step, rival))
            return false;
        step->writes++;
    }
    return true;
}

/* Whether the cores that it wants are free when it starts, so that only later holds can be in its
 * way. */
static bool fits_at_start(const struct cluster *cluster, const struct hold *wanted)
{
    int64_t start = MAX(wanted->start, cluster->now);
    int64_t time = start > cluster->now ? start : 0;
    g_autoptr(GArray) taken = cluster_busy_cores(cluster, wanted->cores, NULL, time);
    ranges_add(taken, wanted->cores);
    for (guint i = 0; i < cluster->holds->len; i++) {
        const struct hold *other = cluster->holds->pdata[i];
        if (!hold_started(other, start))
            continue;
        g_autoptr(GArray) beyond = cluster_busy_cores(cluster, wanted->cores, other->name, time);
        if (other->end > start)
            ranges_subtract(beyond, other->cores);
        ranges_add(taken, beyond);
        if (other->end > start && !g_str_equal(other->name, wanted->name))
            ranges_add(taken, other->cores);
    }
    ranges_keep(taken, wanted->cores);
    FOR_EACH (const struct range, range, taken)
        for (int64_t node = range->first; node < range->stop; node++)
            if (range->each > cluster_node(cluster, node)->shape.cores ||
                cluster_node(cluster, node)->down)
                return false;
    return true;
}

/* The stand-in that was left halfway, or else a hold of the same promise that goes by another name.
 */
static struct hold *predecessor_of(const struct step *step, const struct desired_holds *desired,
                                   const struct desired_hold *target, bool exists)
{
    g_autofree char *name = name_of_stand_in(target->hold->name);
    struct hold *found = cluster_hold(step->cluster, name);
    for (guint i = 0; !found && !exists && i < step->cluster->holds->len; i++) {
        struct hold *hold = step->cluster->holds->pdata[i];
        if (!hold->whole && g_str_has_prefix(hold->name, target->stem) &&
            !g_hash_table_contains(desired->by_name, hold->name) &&
            holds_overlap(hold, target->hold, step->cluster->now) &&
            ending_successor(step, desired, hold) == target)
            found = hold;
    }
    return found;
}

static bool bring_nearer(struct step *step, const struct desired_holds *desired,
                         const struct desired_hold *target)
{
    const struct hold *wanted = target->hold;
    struct hold *old = cluster_hold(step->cluster, wanted->name);
    struct hold *like = predecessor_of(step, desired, target, old != NULL);
    /* A stand-in that was left before it came into force can't take the hold's place. */
    if (like && old && old->start < like->start && !hold_started(like, step->cluster->now))
        return slurm_fence(step, wanted->cores) &&
               ending_hand_over(step, like, old, hold_started(old, step->cluster->now)) &&
               change(step, old, wanted);
    if (like)
        return slurm_fence(step, wanted->cores) && (!old || stand_in_for(step, old, wanted)) &&
               take_over(step, like, wanted, "create");
    if (old)
        return change(step, old, wanted);
    const struct hold *made = create_like(step, wanted, NULL);
    if (made)
        tell_of_hold(step, "create", made);
    return made != NULL;
}

/* A hold that can't get more cores yet must still get its new times and lists, and give up what it
 * is to. */
static void change_the_rest(struct step *step, const struct hold *wanted)
{
    struct failure busy = *step->failure;
    struct hold *old = cluster_hold(step->cluster, wanted->name);
    struct hold *part = old ? within(wanted, old) : NULL;
    if (!part ||
        (ranges_equal(part->cores, wanted->cores) && ranges_equal(part->gpus, wanted->gpus)) ||
        desired_is_met(step, old, part) || change(step, old, part))
        *step->failure = busy;
    hold_destroy(part);
}

/* Later holds are moved for one only so often. */
static bool may_displace(struct step *step, const struct desired_hold *target)
{
    json_t *displaced = slurm_of(step)->displaced;
    const char *name = NULL;
    json_t *time = NULL;
    void *next = NULL;
    json_object_foreach_safe(displaced, next, name,
                             time) if (json_integer_value(time) + DISPLACING_PAUSE_SECONDS <=
                                       step->cluster->now) json_object_del(displaced, name);
    struct short_text key =
        short_text_of("%s %s", text_of(target->promise, "version"), target->hold->name);
    if (json_object_get(displaced, key.text))
        return false;
    put_number(displaced, key.text, step->cluster->now);
    return true;
}

bool slurm_revise(struct step *step, const struct desired_holds *desired,
                  const struct desired_hold *target)
{
    const struct hold *wanted = target->hold;
    const struct hold *old = cluster_hold(step->cluster, wanted->name);
    if (old && hold_started(old, step->cluster->now) && old->end < wanted->end) {
        g_autoptr(GPtrArray) reached = rivals_of(step, wanted, old->end);
        if (!postpone_all(step, reached))
            return false;
    }
    if (bring_nearer(step, desired, target))
        return true;
    if (step->failure->code != FAILURE_REFUSED)
        return false;
    g_autoptr(GPtrArray) rivals = rivals_of(step, wanted, step->cluster->now);
    if (rivals->len > 0 && fits_at_start(step->cluster, wanted) && may_displace(step, target) &&
        postpone_all(step, rivals) && bring_nearer(step, desired, target))
        return true;
    if (step->failure->code == FAILURE_REFUSED)
        change_the_rest(step, wanted);
    return false;
}
