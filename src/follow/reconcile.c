#include "follow/reconcile.h"

#include <string.h>

#include "follow/actions.h"
#include "follow/endings.h"
#include "follow/names.h"
#include "follow/revise.h"

enum {
    MOST_ROUNDS = 5,
    BUSY_PAUSE_SECONDS = 1,
    REFUSED_PAUSE_SECONDS = 10,
};

/* A change that the scheduler refused is not put to it again at every step. */
struct backoff {
    guint digest;
    int64_t retry_at, displaced_at;
    enum failure_code error;
    char reason[];
};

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
        *backoff = (struct backoff){digest_of(target), step->cluster->now + pause,
                                    target->displaced_at, target->error};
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
    target->displaced_at = MAX(target->displaced_at, backoff->displaced_at);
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
        hold->clashes = revise_clashes(step, hold);
        target->kept = revise_is_needless(step, hold, target->hold);
    }
}

/* The follower's own holds that are not wanted, or not as they are. The caller unrefs the array. */
static GPtrArray *outdated_holds(const struct step *step, const struct desired_holds *desired)
{
    GPtrArray *holds = g_ptr_array_new();
    for (guint i = 0; i < step->cluster->holds->len; i++) {
        struct hold *hold = step->cluster->holds->pdata[i];
        const struct desired_hold *target = g_hash_table_lookup(desired->by_name, hold->name);
        if (name_is_own(hold->name, step->backend->tag) && !(target && target->kept))
            g_ptr_array_add(holds, hold);
    }
    return holds;
}

/* Fences what one hold has and another is to get, or the same is to keep while it is set aside. */
static bool fence_handovers(struct step *step, const struct desired_holds *desired,
                            const GPtrArray *due)
{
    g_autoptr(GPtrArray) outdated = outdated_holds(step, desired);
    g_autoptr(GArray) nodes = g_array_copy(desired->awaited);
    revise_spare_whole_holds(step->cluster, nodes);
    for (guint i = 0; i < due->len; i++) {
        const struct hold *wanted = ((const struct desired_hold *)due->pdata[i])->hold;
        for (guint j = 0; j < outdated->len; j++) {
            const struct hold *other = outdated->pdata[j];
            if (g_str_equal(other->name, wanted->name) ||
                !holds_overlap(other, wanted, step->cluster->now))
                continue;
            g_autoptr(GArray) shared = g_array_copy(wanted->cores);
            ranges_keep(shared, other->cores);
            ranges_add(nodes, shared);
        }
    }
    return action_fence(step, nodes);
}

/* Early in a round, one is spared if its successor is still to be made and can use it. */
static bool retire_unwanted(struct step *step, const struct desired_holds *desired, bool early)
{
    g_autoptr(GPtrArray) holds = outdated_holds(step, desired);
    for (guint i = 0; i < holds->len; i++) {
        struct hold *hold = holds->pdata[i];
        if (g_hash_table_contains(desired->by_name, hold->name))
            continue;
        const struct desired_hold *next = ending_successor(step, desired, hold);
        g_autofree char *stand_in = next ? name_of_stand_in(next->hold->name) : NULL;
        if (next && !next->kept && g_str_equal(hold->name, stand_in))
            continue;
        if (early && next && !cluster_hold(step->cluster, next->hold->name) &&
            revise_is_of_use(step, hold, next->hold))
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

static bool attempt(struct step *step, const struct desired_holds *desired,
                    struct desired_hold *target)
{
    if (revise(step, desired, target)) {
        const struct hold *has = cluster_hold(step->cluster, target->hold->name);
        target->kept = has && revise_is_needless(step, has, target->hold);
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
    g_autoptr(GPtrArray) outdated = outdated_holds(step, desired);
    struct desired_hold *target = due->pdata[0];
    struct hold *blocker = blocker_of(step, outdated, target->hold);
    if (blocker && step->backend->verbs->fence && !step->dry_run) {
        const struct desired_hold *own = g_hash_table_lookup(desired->by_name, blocker->name);
        if (revise_set_aside(step, blocker, own ? own->hold : NULL))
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
            g_autoptr(GPtrArray) outdated = outdated_holds(step, desired);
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
    return (fence_handovers(step, desired, due) || step_warn_and_go_on(step, "the fence")) &&
           retire_unwanted(step, desired, true) && apply_all(step, desired, due) &&
           retire_unwanted(step, desired, false) &&
           (ending_anticipate(step, desired) || step_warn_and_go_on(step, "moving jobs"));
}

/* The fence stays where a hold waits for cores, so that each one that comes free is its. */
static bool leave_fence(struct step *step, const struct desired_holds *desired)
{
    g_autoptr(GArray) nodes = g_array_copy(desired->awaited);
    for (guint i = 0; i < desired->all->len; i++) {
        const struct desired_hold *target = desired->all->pdata[i];
        if (target->kept || target->error != FAILURE_REFUSED || target->hold->whole ||
            !hold_started(target->hold, step->cluster->now))
            continue;
        const struct hold *has = cluster_hold(step->cluster, target->hold->name);
        g_autoptr(GArray) lacking = g_array_copy(target->hold->cores);
        if (has)
            ranges_subtract(lacking, has->cores);
        ranges_add(nodes, lacking);
    }
    revise_spare_whole_holds(step->cluster, nodes);
    return !step->backend->verbs->unfence ||
           (step_claim(step) &&
            step->backend->verbs->unfence(step, nodes, step->follower->settings.lapse)) ||
           step_warn_and_go_on(step, "the fence");
}

bool reconcile(struct step *step, struct desired_holds *desired)
{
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
    bool ok = leave_fence(step, desired);
    step->failure->code = ok ? FAILURE_NONE : step->failure->code;
    return ok;
}
