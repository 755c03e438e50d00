/* The planner sees a pod that may be evicted as leaving at the notice, and so its node as no worse
 * than an empty one after that. This has it move promises to where nobody must go. */
#include "follow/kubernetes/kubernetes.h"

static bool has_room(const struct kube_node *node, const struct node_claim *wanted)
{
    struct kube_amounts load = wanted->promised;
    bool is_empty = true;
    FOR_EACH (const struct node_claim, claim, node->claims) {
        if (claim->start < wanted->end && wanted->start < claim->end) {
            load = amounts_plus(load, claim->promised);
            is_empty = false;
        }
    }
    for (guint i = 0; i < node->pods->len; i++) {
        const struct pod *pod = node->pods->pdata[i];
        if (MIN(pod->end, pod->needed_at) > wanted->start && !(pod->borrows && wanted->lends)) {
            load = amounts_plus(load, pod->use);
            is_empty = false;
        }
    }
    return wanted->whole ? is_empty : amounts_fit(load, node->room);
}

/* `taken` has those that have been moved to since the layout was made. The caller unrefs them. */
static GArray *better_nodes(const struct step *step, const char *pool,
                            const struct node_claim *claim, const GArray *taken)
{
    GArray *nodes = ranges_new();
    for (int64_t number = 0; number < step->cluster->nodes->len; number++) {
        const struct node *node = cluster_node(step->cluster, number);
        if (!node->down && g_strcmp0(node->pool, pool) == 0 &&
            has_room(kube_of(step)->nodes->pdata[number], claim))
            ranges_append(nodes, number, number + 1, 1);
    }
    const char *pin = text_of(claim->target->promise, "on");
    g_autoptr(GArray) allowed =
        pin && nodes->len ? cluster_cores_of(step->cluster, pin, NULL) : NULL;
    if (allowed)
        ranges_keep(nodes, allowed);
    ranges_drop(nodes, taken);
    return nodes;
}

/* Pods come and go, so it is tried when a promise is new, and again from its notice until the
 * first of them is made to leave. */
static bool is_worth_moving(const struct step *step, const struct kube_node *node,
                            const struct node_claim *claim)
{
    const struct desired_hold *target = claim->target;
    if (!claim->has_victims || target->hold->maintenance || claim->start <= step->cluster->now)
        return false;
    for (guint i = 0; i < node->pods->len; i++) {
        const struct pod *pod = node->pods->pdata[i];
        if (pod->cause == target && pod->is_deleted && pod->leave_by != NEVER)
            return false;
    }
    return !json_is_object(json_object_get(target->promise, "enforcement")) ||
           is_within_notice(step, claim->start);
}

static bool try_moving(struct step *step, int64_t number, const struct node_claim *claim,
                       GArray *taken)
{
    const struct node *node = cluster_node(step->cluster, number);
    const char *id = text_of(claim->target->promise, "id");
    g_autoptr(GArray) better = better_nodes(step, node->pool, claim, taken);
    if (better->len == 0)
        return true;
    g_autofree char *hosts = cluster_hostlist(step->cluster, better);
    g_autoptr(json_t) reply = step_write(
        step, json_pack("{ss ss ss sI ss ss}", "op", "follower.move", "id", id, "pool", node->pool,
                        "start", (json_int_t)claim->start, "remove", node->name, "on", hosts));
    if (!reply)
        return step_warn_and_go_on(step, id);
    if (!text_of(reply, "on"))
        return true;
    g_autoptr(GArray) chosen = cluster_cores_of(step->cluster, text_of(reply, "on"), NULL);
    ranges_add(taken, chosen);
    step_tell(step, "move %s from %s to %s, where no pod must go", id, node->name,
              text_of(reply, "on"));
    return true;
}

bool steering_avoid_victims(struct step *step, bool *moved)
{
    const GPtrArray *nodes = kube_of(step)->nodes;
    g_autoptr(GArray) taken = ranges_new();
    for (guint i = 0; i < nodes->len; i++) {
        const struct kube_node *node = nodes->pdata[i];
        FOR_EACH (const struct node_claim, claim, node->claims)
            if (is_worth_moving(step, node, claim) && !try_moving(step, i, claim, taken))
                return false;
    }
    *moved = taken->len > 0;
    return true;
}
