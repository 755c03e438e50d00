/* Which pods must leave a node, and by when: as few and as late as keeps its claims. */
#include <string.h>

#include "follow/kubernetes/kubernetes.h"

enum {
    STEP_SECONDS = 2 /* that a step may take to get to a pod */
};

/* A node at one instant at which a claim starts. */
struct node_instant {
    const struct step *step;
    struct kube_node *node;
    int64_t time;
    GArray *shares;                /* struct claim_share */
    struct kube_amounts load;      /* what is promised, and what stays beyond that */
    struct kube_amounts open;      /* the part of that which has open tickets */
    struct kube_amounts lingering; /* what victims still have then */
    bool is_whole, is_outage, is_lent;
    struct desired_hold *newest; /* of those in force then */
    const struct pod *blocker;   /* one that should go and may not, or NULL */
    const struct pod *victim;    /* one of those that go, or NULL */
    const struct pod *laggard;   /* one of them that is still there then, or NULL */
};

/* What a promise has left there for its pods. */
struct claim_share {
    const char *id;
    struct kube_amounts left;
};

int64_t victim_grace(const struct kube *kube, const struct pod *pod)
{
    return pod->is_deleted ? 1 : CLAMP(kube->settings.notice / 2, 1, pod->grace);
}

bool victim_is_due(const struct step *step, const struct pod *pod)
{
    int64_t margin = step->follower->settings.interval + STEP_SECONDS;
    return !pod->is_spared &&
           pod->due <= step->cluster->now + victim_grace(kube_of(step), pod) + margin &&
           is_within_notice(step, pod->needed_at);
}

/* Where the notice comes late, a reservation still gets its room, and the pod a moment to stop.
 * Nobody waits for an outage's, so there it gets the whole notice. What it has been told stands. */
static void give_due(const struct step *step, struct pod *pod, int64_t time, bool is_outage)
{
    const struct kube *kube = kube_of(step);
    int64_t now = step->cluster->now;
    int64_t notice = kube->settings.notice;
    int64_t least = pod->held_until ? 1 : MIN(victim_grace(kube, pod), USUAL_GRACE_SECONDS);
    if (is_outage && time - now < notice - MAX(notice / 10, STEP_SECONDS))
        least = notice;
    /* If its time passed with nobody stopping it, it has yet to have that moment. */
    bool is_late = !is_outage && !pod->is_deleted && pod->leave_by <= now;
    pod->needed_at = time;
    pod->due = MAX(time, now + least);
    if (is_late)
        return;
    if (pod->leave_by < now + MAX(least, USUAL_GRACE_SECONDS) + STEP_SECONDS &&
        (pod->leave_by >= time || time <= now))
        pod->due = pod->leave_by;
}

static struct claim_share *share_of(const struct node_instant *at, const char *id)
{
    FOR_EACH (struct claim_share, share, id ? at->shares : NULL)
        if (g_str_equal(share->id, id))
            return share;
    return NULL;
}

static void add_claims(struct node_instant *at)
{
    FOR_EACH (const struct node_claim, claim, at->node->claims) {
        const struct hold *hold = claim->target->hold;
        if (claim->start > at->time || claim->end <= at->time || !claim->is_usable)
            continue;
        at->newest = claim->target;
        at->is_whole |= claim->whole;
        at->is_outage |= hold->maintenance;
        at->is_lent &= claim->lends;
        if (hold->maintenance)
            continue;
        struct claim_share *share = share_of(at, hold->name);
        if (share)
            share->left = amounts_plus(share->left, claim->promised);
        else
            g_array_append_vals(at->shares, &(struct claim_share){hold->name, claim->promised}, 1);
        at->load = amounts_plus(at->load, claim->promised);
    }
}

/* What should have ended by now, and has not, still holds its room. */
static bool is_present(const struct node_instant *at, const struct pod *pod)
{
    return pod->needed_at > at->time &&
           (pod->end > at->time || at->time == at->step->cluster->now) &&
           !(pod->borrows && at->is_lent);
}

static bool is_within_share(struct node_instant *at, const struct pod *pod)
{
    struct claim_share *share = at->is_outage ? NULL : share_of(at, pod->reservation);
    if (!share || !(at->is_whole || amounts_fit(pod->use, share->left)))
        return false;
    share->left = amounts_beyond(share->left, pod->use);
    return true;
}

static void stay_or_go(struct node_instant *at, struct pod *pod)
{
    struct claim_share *share = share_of(at, pod->reservation);
    struct kube_amounts extra = share ? amounts_beyond(pod->use, share->left) : pod->use;
    bool fits = !at->is_whole && amounts_fit(extra, amounts_beyond(at->node->room, at->load));
    if (!fits && !pod->protection) {
        give_due(at->step, pod, at->time, at->is_outage);
        pod->cause = at->newest;
        pod->is_spared = at->node->is_unschedulable && !at->is_outage;
        if (pod->is_spared && at->time == at->step->cluster->now)
            pod->due = NEVER;
        at->victim = pod;
        if (pod->due > at->time || at->time == at->step->cluster->now) {
            at->lingering = amounts_plus(at->lingering, extra);
            at->laggard = pod->is_spared ? at->laggard : pod;
        }
        return;
    }
    at->blocker = fits ? at->blocker : pod;
    at->load = amounts_plus(at->load, extra);
    if (share)
        share->left = amounts_beyond(share->left, pod->use);
    if (pod->reservation && !pod_is_holder(pod))
        at->open = amounts_plus(at->open, extra);
}

static void judge(const struct node_instant *at, struct node_claim *claim)
{
    const char *node = at->node->name;
    struct desired_hold *target = claim->target;
    /* With tickets for room that is not free, the holder would preempt whom the scheduler chose. */
    struct kube_amounts lacking =
        amounts_beyond(amounts_plus(at->load, at->lingering), at->node->room);
    claim->granted = amounts_beyond(claim->promised, lacking);
    claim->has_victims = at->victim || at->blocker;
    if (at->blocker)
        hold_falls_short(target, g_strdup_printf("pod %s/%s is in its way on %s, and %s",
                                                 at->blocker->namespace, at->blocker->name, node,
                                                 at->blocker->protection));
    else if (!target->hold->maintenance && !amounts_fit(at->load, at->node->room))
        hold_falls_short(target,
                         g_strdup_printf("%s has less room than is promised there; its DaemonSets "
                                         "may take more than when its pool was made",
                                         node));
    if (at->laggard && !target->awaiting)
        target->awaiting = g_strdup_printf("pod %s/%s has yet to leave %s", at->laggard->namespace,
                                           at->laggard->name, node);
}

static void clear_at(const struct step *step, struct kube_node *node, int64_t time)
{
    g_autoptr(GArray) shares = g_array_new(FALSE, FALSE, sizeof(struct claim_share));
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    struct node_instant at = {step, node, time, shares, .is_lent = true};
    add_claims(&at);
    for (guint i = 0; i < node->pods->len; i++)
        if (is_present(&at, node->pods->pdata[i]) && !is_within_share(&at, node->pods->pdata[i]))
            g_ptr_array_add(others, node->pods->pdata[i]);
    for (guint i = 0; i < others->len; i++)
        stay_or_go(&at, others->pdata[i]);
    FOR_EACH (struct node_claim, claim, node->claims)
        if (claim->start == time && claim->is_usable)
            judge(&at, claim);
    struct kube_amounts open = amounts_beyond(node->room, amounts_beyond(at.load, at.open));
    if (is_within_notice(step, time))
        node->open = at.is_whole ? (struct kube_amounts){0}
                                 : amounts_beyond(open, amounts_beyond(open, node->open));
}

/* Those that are best kept come first. Each stays if it still fits, so none goes that could stay.
 */
static int by_worth(const void *first, const void *second)
{
    const struct pod *a = *(struct pod *const *)first;
    const struct pod *b = *(struct pod *const *)second;
    const int64_t keys[][2] = {
        {!a->protection, !b->protection},
        {a->is_deleted, b->is_deleted},
        {a->leave_by != NEVER, b->leave_by != NEVER},
        {pod_is_holder(a), pod_is_holder(b)},
        {b->priority, a->priority},
        {a->use.of[KUBE_GPUS], b->use.of[KUBE_GPUS]},
        {a->use.of[KUBE_MILLICORES], b->use.of[KUBE_MILLICORES]},
        {a->start, b->start},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return strcmp(a->uid, b->uid);
}

static void note_reservation(const struct step *step, const struct kube_node *node, struct pod *pod)
{
    int64_t now = step->cluster->now;
    int64_t until = now;
    FOR_EACH (const struct node_claim, claim, node->claims)
        if (claim->start <= until && g_str_equal(claim->target->hold->name, pod->reservation))
            until = MAX(until, claim->end);
    pod->held_until = until > now ? until : 0;
    if (step->follower->settings.leave_jobs && !step->undoing && until != NEVER)
        give_due(step, pod, until, false);
}

void victims_choose(const struct step *step, struct kube_node *node)
{
    node->open = node->room;
    g_ptr_array_sort(node->pods, by_worth);
    for (guint i = 0; i < node->pods->len; i++)
        if (pod_is_holder(node->pods->pdata[i]))
            note_reservation(step, node, node->pods->pdata[i]);
    int64_t last = 0;
    FOR_EACH (const struct node_claim, claim, node->claims) {
        if (claim->is_usable && claim->start != last) {
            clear_at(step, node, claim->start);
            last = claim->start;
        }
    }
}
