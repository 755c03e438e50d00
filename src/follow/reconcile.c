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
struct setback {
    guint digest;
    int64_t retry_at, displaced_at;
    enum failure_code fate;
    char reason[];
};

static guint digest_of(const struct want *want)
{
    g_autoptr(GBytes) cores =
        g_bytes_new_static(want->hold->cores->data, want->hold->cores->len * sizeof(struct range));
    return g_bytes_hash(cores) ^ g_str_hash(text_of(want->promise, "version"));
}

static void set_fate(struct want *want, enum failure_code fate, const char *reason)
{
    g_free(want->reason);
    want->fate = fate;
    want->reason = g_strdup(reason);
}

static void remember_setbacks(const struct step *step, const struct wants *wants)
{
    GHashTable *earlier = step->follower->setbacks;
    GHashTable *setbacks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < wants->all->len; i++) {
        const struct want *want = wants->all->pdata[i];
        if (want->kept || !want->reason)
            continue;
        const struct setback *old = g_hash_table_lookup(earlier, want->hold->name);
        struct setback *setback = g_malloc(sizeof *setback + strlen(want->reason) + 1);
        int64_t pause = want->fate == FAILURE_REFUSED ? BUSY_PAUSE_SECONDS : REFUSED_PAUSE_SECONDS;
        *setback = (struct setback){digest_of(want), step->cluster->now + pause, want->displaced_at,
                                    want->fate};
        if (old && old->digest == setback->digest && old->retry_at > step->cluster->now)
            setback->retry_at = old->retry_at;
        g_stpcpy(setback->reason, want->reason);
        g_hash_table_insert(setbacks, g_strdup(want->hold->name), setback);
    }
    g_hash_table_unref(earlier);
    step->follower->setbacks = setbacks;
}

static bool is_put_off(const struct step *step, struct want *want)
{
    const struct setback *setback = g_hash_table_lookup(step->follower->setbacks, want->hold->name);
    if (!setback || setback->digest != digest_of(want))
        return false;
    want->displaced_at = MAX(want->displaced_at, setback->displaced_at);
    if (setback->retry_at <= step->cluster->now)
        return false;
    set_fate(want, setback->fate, setback->reason);
    return true;
}

/* Compares what was observed with what is wanted. */
static void survey(const struct step *step, struct wants *wants)
{
    const struct cluster *cluster = step->cluster;
    for (guint i = 0; i < wants->all->len; i++)
        ((struct want *)wants->all->pdata[i])->kept = false;
    for (guint i = 0; i < cluster->holds->len; i++) {
        struct hold *hold = cluster->holds->pdata[i];
        struct want *want = g_hash_table_lookup(wants->by_name, hold->name);
        if (!want)
            continue;
        hold->spoilt = revise_is_spoilt(step, hold);
        want->kept = revise_is_needless(step, hold, want->hold);
    }
}

/* The follower's own holds that are not wanted, or not as they are. The caller unrefs the array. */
static GPtrArray *unsettled_holds(const struct step *step, const struct wants *wants)
{
    GPtrArray *holds = g_ptr_array_new();
    for (guint i = 0; i < step->cluster->holds->len; i++) {
        struct hold *hold = step->cluster->holds->pdata[i];
        const struct want *want = g_hash_table_lookup(wants->by_name, hold->name);
        if (name_is_own(hold->name, step->backend->tag) && !(want && want->kept))
            g_ptr_array_add(holds, hold);
    }
    return holds;
}

/* Fences what one hold has and another is to get, or the same is to keep while it is set aside. */
static bool fence_handovers(struct step *step, const struct wants *wants, const GPtrArray *due)
{
    g_autoptr(GPtrArray) unsettled = unsettled_holds(step, wants);
    g_autoptr(GArray) nodes = g_array_copy(wants->awaited);
    revise_spare_whole_holds(step->cluster, nodes);
    for (guint i = 0; i < due->len; i++) {
        const struct hold *wanted = ((const struct want *)due->pdata[i])->hold;
        for (guint j = 0; j < unsettled->len; j++) {
            const struct hold *other = unsettled->pdata[j];
            if (g_str_equal(other->name, wanted->name) ||
                !holds_overlap(other, wanted, step->cluster->now))
                continue;
            g_autoptr(GArray) shared = g_array_copy(wanted->cores);
            ranges_keep(shared, other->cores);
            ranges_add(nodes, shared);
        }
    }
    return act_fence(step, nodes);
}

/* Early in a round, one is spared if its successor is still to be made and can use it. */
static bool retire_unwanted(struct step *step, const struct wants *wants, bool early)
{
    g_autoptr(GPtrArray) holds = unsettled_holds(step, wants);
    for (guint i = 0; i < holds->len; i++) {
        struct hold *hold = holds->pdata[i];
        if (g_hash_table_contains(wants->by_name, hold->name))
            continue;
        const struct want *next = ending_successor(step, wants, hold);
        g_autofree char *stand_in = next ? name_of_stand_in(next->hold->name) : NULL;
        if (next && !next->kept && g_str_equal(hold->name, stand_in))
            continue;
        if (early && next && !cluster_hold(step->cluster, next->hold->name) &&
            revise_is_of_use(step, hold, next->hold))
            continue;
        g_autofree char *name = g_strdup(hold->name);
        if (!ending_retire(step, wants, hold) && !step_bear(step, name))
            return false;
    }
    return true;
}

/* One of the follower's own holds that has to change before this one can, or NULL. */
static struct hold *blocker_of(const struct step *step, const GPtrArray *unsettled,
                               const struct hold *wanted)
{
    for (guint i = 0; !wanted->maintenance && i < unsettled->len; i++) {
        struct hold *other = unsettled->pdata[i];
        if (other->whole && !other->shares && !other->maintenance &&
            holds_overlap(other, wanted, step->cluster->now) &&
            !g_str_equal(other->name, wanted->name))
            return other;
    }
    return NULL;
}

static bool attempt(struct step *step, const struct wants *wants, struct want *want)
{
    if (revise(step, wants, want)) {
        const struct hold *has = cluster_hold(step->cluster, want->hold->name);
        want->kept = has && revise_is_needless(step, has, want->hold);
        want->writes++;
        set_fate(want, FAILURE_NONE, NULL);
        return true;
    }
    if (step_is_over(step))
        return false;
    set_fate(want, step->failure->code, step->failure->message);
    return true;
}

/* Where holds are to exchange nodes, one of them has to be set aside. */
static bool break_cycle(struct step *step, const struct wants *wants, GPtrArray *due)
{
    g_autoptr(GPtrArray) unsettled = unsettled_holds(step, wants);
    struct want *want = due->pdata[0];
    struct hold *blocker = blocker_of(step, unsettled, want->hold);
    if (blocker && step->backend->verbs->fence && !step->dry_run) {
        const struct want *own = g_hash_table_lookup(wants->by_name, blocker->name);
        if (revise_set_aside(step, blocker, own ? own->hold : NULL))
            return true;
        if (!step_bear(step, want->hold->name))
            return false;
    }
    g_ptr_array_remove_index(due, 0);
    return attempt(step, wants, want);
}

static bool apply_all(struct step *step, const struct wants *wants, GPtrArray *due)
{
    while (due->len > 0) {
        guint count = due->len;
        for (guint i = 0; i < due->len;) {
            g_autoptr(GPtrArray) unsettled = unsettled_holds(step, wants);
            struct want *want = due->pdata[i];
            if (blocker_of(step, unsettled, want->hold))
                i++;
            else if (!attempt(step, wants, g_ptr_array_remove_index(due, i)))
                return false;
        }
        if (due->len == count && !break_cycle(step, wants, due))
            return false;
    }
    return true;
}

/* Those that shrink come first, to make room; then the others, by start. */
static GPtrArray *due_changes(const struct step *step, struct wants *wants)
{
    GPtrArray *due = g_ptr_array_new();
    int shrinking = 0;
    for (guint i = 0; i < wants->all->len; i++) {
        struct want *want = wants->all->pdata[i];
        if (want->kept || want->impossible || is_put_off(step, want) ||
            want->fate == FAILURE_INVALID || want->hold->end <= real_now() + 1)
            continue;
        const struct hold *has = cluster_hold(step->cluster, want->hold->name);
        bool shrinks = has && ranges_total(has->cores) > ranges_total(want->hold->cores);
        g_ptr_array_insert(due, shrinks ? shrinking++ : -1, want);
    }
    return due;
}

static bool run_round(struct step *step, struct wants *wants)
{
    g_autoptr(GPtrArray) due = due_changes(step, wants);
    return (fence_handovers(step, wants, due) || step_bear(step, "the fence")) &&
           retire_unwanted(step, wants, true) && apply_all(step, wants, due) &&
           retire_unwanted(step, wants, false) &&
           (ending_anticipate(step, wants) || step_bear(step, "moving jobs"));
}

/* The fence stays where a hold waits for cores, so that each one that comes free is its. */
static bool leave_fence(struct step *step, const struct wants *wants)
{
    g_autoptr(GArray) nodes = g_array_copy(wants->awaited);
    for (guint i = 0; i < wants->all->len; i++) {
        const struct want *want = wants->all->pdata[i];
        if (want->kept || want->fate != FAILURE_REFUSED || want->hold->whole ||
            !hold_started(want->hold, step->cluster->now))
            continue;
        const struct hold *has = cluster_hold(step->cluster, want->hold->name);
        g_autoptr(GArray) lacking = g_array_copy(want->hold->cores);
        if (has)
            ranges_subtract(lacking, has->cores);
        ranges_add(nodes, lacking);
    }
    revise_spare_whole_holds(step->cluster, nodes);
    return !step->backend->verbs->unfence ||
           (step_claim(step) &&
            step->backend->verbs->unfence(step, nodes, step->follower->settings.lapse)) ||
           step_bear(step, "the fence");
}

bool reconcile(struct step *step, struct wants *wants)
{
    survey(step, wants);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        int64_t writes = step->writes;
        if (!run_round(step, wants))
            return false;
        if (step->dry_run || step->writes == writes)
            break;
        if (!step_review(step))
            return false;
        survey(step, wants);
    }
    for (guint i = 0; i < wants->all->len; i++) {
        struct want *want = wants->all->pdata[i];
        if (!want->kept && !want->reason && want->writes >= MOST_ROUNDS)
            set_fate(want, FAILURE_INVALID, "yes, but then shows something else");
    }
    remember_setbacks(step, wants);
    bool ok = leave_fence(step, wants);
    step->failure->code = ok ? FAILURE_NONE : step->failure->code;
    return ok;
}
