#include "follow/reconcile.h"

#include <string.h>

#include "follow/actions.h"
#include "follow/endings.h"
#include "follow/names.h"

enum {
    MOST_ROUNDS = 5,
    BUSY_PAUSE_SECONDS = 1,
    REFUSED_PAUSE_SECONDS = 10,
};

/* A change that the scheduler refused is not put to it again at every step. */
struct backoff {
    guint digest;
    int64_t retry_at;
    enum failure_code error;
    char reason[];
};

static const struct reconcile_hooks *hooks_of(const struct step *step)
{
    return &step->backend->verbs->hooks;
}

static guint digest_of(const struct desired_hold *target)
{
    g_autoptr(GBytes) cores = g_bytes_new_static(target->hold->cores->data,
                                                 target->hold->cores->len * sizeof(struct range));
    return g_bytes_hash(cores) ^ g_str_hash(text_of(target->promise, "version"));
}

static void set_error(struct desired_hold *target, enum failure_code error, const char *reason)
{
    g_free(target->reason);
    target->error = error;
    target->reason = g_strdup(reason);
}

static void remember_backoffs(const struct step *step, const struct desired_holds *desired)
{
    GHashTable *earlier = step->follower->backoffs;
    GHashTable *backoffs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < desired->all->len; i++) {
        const struct desired_hold *target = desired->all->pdata[i];
        if (target->kept || !target->reason)
            continue;
        const struct backoff *old = g_hash_table_lookup(earlier, target->hold->name);
        struct backoff *backoff = g_malloc(sizeof *backoff + strlen(target->reason) + 1);
        int64_t pause =
            target->error == FAILURE_REFUSED ? BUSY_PAUSE_SECONDS : REFUSED_PAUSE_SECONDS;
        *backoff = (struct backoff){digest_of(target), step->cluster->now + pause, target->error};
        if (old && old->digest == backoff->digest && old->retry_at > step->cluster->now)
            backoff->retry_at = old->retry_at;
        g_stpcpy(backoff->reason, target->reason);
        g_hash_table_insert(backoffs, g_strdup(target->hold->name), backoff);
    }
    g_hash_table_unref(earlier);
    step->follower->backoffs = backoffs;
}

static bool is_backing_off(const struct step *step, struct desired_hold *target)
{
    const struct backoff *backoff =
        g_hash_table_lookup(step->follower->backoffs, target->hold->name);
    if (!backoff || backoff->digest != digest_of(target))
        return false;
    if (backoff->retry_at <= step->cluster->now)
        return false;
    set_error(target, backoff->error, backoff->reason);
    return true;
}

/* Compares what was observed with what is wanted. */
static void compare(const struct step *step, struct desired_holds *desired)
{
    const struct cluster *cluster = step->cluster;
    for (guint i = 0; i < desired->all->len; i++)
        ((struct desired_hold *)desired->all->pdata[i])->kept = false;
    for (guint i = 0; i < cluster->holds->len; i++) {
        struct hold *hold = cluster->holds->pdata[i];
        struct desired_hold *target = g_hash_table_lookup(desired->by_name, hold->name);
        if (!target)
            continue;
        if (hooks_of(step)->inspect)
            hooks_of(step)->inspect(step, hold, target->hold);
        target->kept = desired_is_met(step, hold, target->hold);
    }
}

/* Early in a round, one is spared if its successor is still to be made and can use it. */
static bool is_still_needed(const struct step *step, const struct hold *hold,
                            const struct desired_hold *next, bool early)
{
    const struct reconcile_hooks *hooks = hooks_of(step);
    if (!next->kept && hooks->serves && hooks->serves(hold, next->hold))
        return true;
    return early && !cluster_hold(step->cluster, next->hold->name) &&
           (hold_has_jobs(step->cluster, hold) ||
            (hooks->is_worth_keeping && hooks->is_worth_keeping(step, hold, next->hold)));
}

static bool retire_unwanted(struct step *step, const struct desired_holds *desired, bool early)
{
    g_autoptr(GPtrArray) holds = desired_outdated(step, desired);
    for (guint i = 0; i < holds->len; i++) {
        struct hold *hold = holds->pdata[i];
        if (g_hash_table_contains(desired->by_name, hold->name))
            continue;
        const struct desired_hold *next = ending_successor(step, desired, hold);
        if (next && is_still_needed(step, hold, next, early))
            continue;
        g_autofree char *name = g_strdup(hold->name);
        if (!ending_retire(step, desired, hold) && !step_warn_and_go_on(step, name))
            return false;
    }
    return true;
}

/* One of the follower's own holds that has to change before this one can, or NULL. */
static struct hold *blocker_of(const struct step *step, const GPtrArray *outdated,
                               const struct hold *wanted)
{
    for (guint i = 0; !wanted->maintenance && i < outdated->len; i++) {
        struct hold *other = outdated->pdata[i];
        if (other->whole && !other->shares && !other->maintenance &&
            holds_overlap(other, wanted, step->cluster->now) &&
            !g_str_equal(other->name, wanted->name))
            return other;
    }
    return NULL;
}

static bool revise(struct step *step, const struct desired_holds *desired,
                   const struct desired_hold *target)
{
    if (hooks_of(step)->revise)
        return hooks_of(step)->revise(step, desired, target);
    struct hold *old = cluster_hold(step->cluster, target->hold->name);
    if (old ? !action_resize(step, old, target->hold) : !action_create(step, target->hold))
        return false;
    tell_of_hold(step, old ? "change" : "create", target->hold);
    return true;
}

static bool attempt(struct step *step, const struct desired_holds *desired,
                    struct desired_hold *target)
{
    if (revise(step, desired, target)) {
        const struct hold *has = cluster_hold(step->cluster, target->hold->name);
        target->kept = has && desired_is_met(step, has, target->hold);
        target->writes++;
        set_error(target, FAILURE_NONE, NULL);
        return true;
    }
    if (step_is_over(step))
        return false;
    set_error(target, step->failure->code, step->failure->message);
    return true;
}

/* Where holds are to exchange nodes, one of them has to be set aside. */
static bool break_cycle(struct step *step, const struct desired_holds *desired, GPtrArray *due)
{
    g_autoptr(GPtrArray) outdated = desired_outdated(step, desired);
    struct desired_hold *target = due->pdata[0];
    struct hold *blocker = blocker_of(step, outdated, target->hold);
    if (blocker && hooks_of(step)->set_aside && !step->dry_run) {
        const struct desired_hold *own = g_hash_table_lookup(desired->by_name, blocker->name);
        if (hooks_of(step)->set_aside(step, blocker, own ? own->hold : NULL))
            return true;
        if (!step_warn_and_go_on(step, target->hold->name))
            return false;
    }
    g_ptr_array_remove_index(due, 0);
    return attempt(step, desired, target);
}

static bool apply_all(struct step *step, const struct desired_holds *desired, GPtrArray *due)
{
    while (due->len > 0) {
        guint count = due->len;
        for (guint i = 0; i < due->len;) {
            g_autoptr(GPtrArray) outdated = desired_outdated(step, desired);
            struct desired_hold *target = due->pdata[i];
            if (blocker_of(step, outdated, target->hold))
                i++;
            else if (!attempt(step, desired, g_ptr_array_remove_index(due, i)))
                return false;
        }
        if (due->len == count && !break_cycle(step, desired, due))
            return false;
    }
    return true;
}

/* Those that shrink come first, to make room; then the others, by start. */
static GPtrArray *due_changes(const struct step *step, struct desired_holds *desired)
{
    GPtrArray *due = g_ptr_array_new();
    int shrinking = 0;
    for (guint i = 0; i < desired->all->len; i++) {
        struct desired_hold *target = desired->all->pdata[i];
        if (target->kept || target->impossible || is_backing_off(step, target) ||
            target->error == FAILURE_INVALID || target->hold->end <= real_now() + 1)
            continue;
        const struct hold *has = cluster_hold(step->cluster, target->hold->name);
        bool shrinks = has && ranges_total(has->cores) > ranges_total(target->hold->cores);
        g_ptr_array_insert(due, shrinks ? shrinking++ : -1, target);
    }
    return due;
}

static bool run_round(struct step *step, struct desired_holds *desired)
{
    g_autoptr(GPtrArray) due = due_changes(step, desired);
    return (!hooks_of(step)->begin_round || hooks_of(step)->begin_round(step, desired, due)) &&
           retire_unwanted(step, desired, true) && apply_all(step, desired, due) &&
           retire_unwanted(step, desired, false) &&
           (ending_anticipate(step, desired) || step_warn_and_go_on(step, "moving jobs"));
}

bool reconcile(struct step *step, struct desired_holds *desired)
{
    if (hooks_of(step)->apply)
        return hooks_of(step)->apply(step, desired);
    compare(step, desired);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        int64_t writes = step->writes;
        if (!run_round(step, desired))
            return false;
        if (step->dry_run || step->writes == writes)
            break;
        if (!step_review(step))
            return false;
        compare(step, desired);
    }
    for (guint i = 0; i < desired->all->len; i++) {
        struct desired_hold *target = desired->all->pdata[i];
        if (!target->kept && !target->reason && target->writes >= MOST_ROUNDS)
            set_error(target, FAILURE_INVALID, "yes, but then shows something else");
    }
    remember_backoffs(step, desired);
    bool ok = !hooks_of(step)->finish || hooks_of(step)->finish(step, desired);
    step->failure->code = ok ? FAILURE_NONE : step->failure->code;
    return ok;
}
