/* From the holds that the plan needs to what each node should have. Nothing is written here. */
#include <string.h>

#include "follow/kubernetes/kubeconfig.h"
#include "follow/kubernetes/kubernetes.h"
#include "follow/names.h"

enum {
    LONGEST_ID = 56, /* with "window.", the most that a key's name can have */
    ID_NAME_CHARACTERS = 30,
    ID_DIGEST_DIGITS = 12,
};

char *reservation_id(const char *stem)
{
    size_t length = strlen(stem);
    if (length <= LONGEST_ID && !strchr(stem, '+') && g_ascii_isalnum(stem[length - 1]))
        return g_strdup(stem);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, stem, -1);
    const char *name = strrchr(stem, '.') + 1;
    return g_strdup_printf("%.*s-%.*s-%.*s", (int)strcspn(stem, "."), stem,
                           (int)MIN(strcspn(name, "+"), ID_NAME_CHARACTERS), name, ID_DIGEST_DIGITS,
                           digest);
}

void hold_falls_short(struct desired_hold *target, char *reason)
{
    if (target->shortfall)
        g_free(reason);
    else
        desired_fall_short(target, reason);
}

bool is_within_notice(const struct step *step, int64_t start)
{
    return start <=
           step->cluster->now + kube_of(step)->settings.notice + step->follower->settings.interval;
}

static void index_stems(struct step *step)
{
    GHashTable *stems = kube_of(step)->stems;
    g_hash_table_remove_all(stems);
    for (size_t i = 0; i < count_of(step->plan, "promises"); i++) {
        const json_t *promise = item_of(step->plan, "promises", i);
        char *stem =
            name_stem(step->backend->tag, text_of(promise, "project"), text_of(promise, "name"));
        g_hash_table_insert(stems, reservation_id(stem), stem);
    }
}

/* Runs that follow on at once share a window, so that no pod is refused between them. */
static void add_window(struct step *step, struct desired_hold *target)
{
    const struct hold *hold = target->hold;
    struct kube_window *window = g_hash_table_lookup(kube_of(step)->windows, hold->name);
    if (!window) {
        window = g_new(struct kube_window, 1);
        *window =
            (struct kube_window){MAX(hold->start, step->cluster->now), hold->end, target, false};
        g_hash_table_insert(kube_of(step)->windows, hold->name, window);
    }
    if (hold->start <= window->end)
        window->end = MAX(window->end, hold->end);
}

static struct kube_amounts amounts_of_shape(int64_t cores, int64_t mebibytes, int64_t gpus)
{
    return (struct kube_amounts){
        {[KUBE_MILLICORES] = cores * 1000, [KUBE_MEBIBYTES] = mebibytes, [KUBE_GPUS] = gpus}};
}

static void add_claim(struct step *step, struct desired_hold *target, int64_t number, int64_t cores)
{
    struct kube_node *node = kube_of(step)->nodes->pdata[number];
    const struct node *known = cluster_node(step->cluster, number);
    const struct hold *hold = target->hold;
    struct node_claim claim = {
        .target = target,
        .start = MAX(hold->start, step->cluster->now),
        .end = hold->end,
        .promised = amounts_of_shape(cores, ranges_at(hold->mebibytes, number),
                                     ranges_at(hold->gpus, number)),
        .lends = !hold->maintenance &&
                 flag_of(json_object_get(step->pools, known->pool), "lending") &&
                 !json_is_false(json_object_get(target->promise, "lend")),
        .is_usable = !target->closed,
    };
    claim.whole =
        hold->maintenance ||
        amounts_fit(amounts_of_shape(known->pool_cores, known->pool_mebibytes, known->pool_gpus),
                    claim.promised);
    /* A pool that was made by hand may not count memory, which every pod needs. */
    if (known->pool_mebibytes == 0)
        claim.promised.of[KUBE_MEBIBYTES] =
            node->room.of[KUBE_MEBIBYTES] / known->pool_cores * cores;
    /* A whole node has the fractions too that its pool leaves out. */
    if (claim.whole)
        claim.promised =
            hold->maintenance ? node->room : amounts_larger(claim.promised, node->room);
    claim.granted = claim.promised;
    g_array_append_val(node->claims, claim);
}

static void add_hold(struct step *step, struct desired_hold *target)
{
    g_clear_pointer(&target->awaiting, g_free);
    if (target->impossible || target->hold->end <= step->cluster->now)
        return;
    if (!target->hold->maintenance && !target->closed)
        add_window(step, target);
    FOR_EACH (const struct range, range, target->hold->cores)
        for (int64_t number = range->first; number < range->stop; number++)
            add_claim(step, target, number, range->each);
}

static void withhold(const struct step *step, const char *id)
{
    struct kube_window *window = g_hash_table_lookup(kube_of(step)->windows, id);
    if (!window || window->start <= step->cluster->now || window->is_withheld)
        return;
    window->is_withheld = true;
    window->first->awaiting = g_strdup("pods of its last run may be pending, and would start "
                                       "early, so it gets its tickets only when it starts");
}

/* A window binds a pod only when it is made. */
static void withhold_from_pending(const struct step *step)
{
    const struct kube *kube = kube_of(step);
    FOR_EACH_VALUE (struct pod, pod, kube->pods)
        if (pod_is_holder(pod) && !pod->node && !pod->is_finished)
            withhold(step, pod->reservation);
    const char *name = NULL;
    json_t *namespace = NULL;
    json_object_foreach (kube->namespaces, name, namespace) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (json_object_get(namespace, "annotations"), key, value) {
            g_auto(GStrv) times = g_strsplit(json_string_value(value), " ", 2);
            if (times[0] && kube_time(times[0]) <= step->cluster->now)
                withhold(step, key + strlen(WINDOW_PREFIX));
        }
    }
}

void layout_make(struct step *step, struct desired_holds *desired)
{
    struct kube *kube = kube_of(step);
    index_stems(step);
    kube_nodes_take_pods(kube);
    g_hash_table_remove_all(kube->windows);
    for (guint i = 0; i < kube->nodes->len; i++)
        g_array_set_size(((struct kube_node *)kube->nodes->pdata[i])->claims, 0);
    for (guint i = 0; i < desired->all->len; i++)
        add_hold(step, desired->all->pdata[i]);
    withhold_from_pending(step);
    FOR_EACH_VALUE (struct pod, pod, kube->pods) {
        pod->protection = pod_protection(kube, pod, step->cluster->now);
        pod->needed_at = pod->due = NEVER;
        pod->held_until = 0;
        pod->cause = NULL;
        pod->is_spared = false;
    }
    for (guint i = 0; i < kube->nodes->len; i++)
        victims_choose(step, kube->nodes->pdata[i]);
}

const char *layout_taint(const struct step *step, const struct kube_node *node)
{
    const char *value = NULL;
    FOR_EACH (const struct node_claim, claim, node->claims) {
        if (!is_within_notice(step, claim->start))
            break;
        if (!claim->lends)
            return "kept";
        value = "lent";
    }
    return value;
}

/* A kubelet that restarts fails the pods whose tickets are short, but passes over those that the
 * node doesn't have at all. So there are none, rather than 0 or fewer than are in use. Nor are
 * there any while its pods are being evicted, or their successors would come back. */
static void put_tickets(json_t *tickets, const struct step *step, const struct kube_node *node,
                        const char *id, struct kube_amounts amounts)
{
    struct kube_amounts used = {0};
    for (guint i = 0; i < node->pods->len; i++) {
        const struct pod *pod = node->pods->pdata[i];
        if (g_strcmp0(pod->reservation, id) != 0)
            continue;
        if (pod->held_until && victim_is_due(step, pod))
            return;
        used = amounts_plus(used, pod->tickets);
    }
    for (int r = 0; r < KUBE_RESOURCES && amounts_fit(used, amounts); r++)
        if (amounts.of[r] > 0)
            put_number(tickets, ticket_name(id, (enum kube_resource)r).text, amounts.of[r]);
}

/* What the claims of the same promise have on the node when its window opens. */
static struct kube_amounts granted_to(const struct kube_node *node, const char *id, int64_t time)
{
    struct kube_amounts sum = {0};
    FOR_EACH (const struct node_claim, claim, node->claims) {
        if (claim->start > time || claim->end <= time)
            continue;
        if (claim->target->hold->maintenance)
            return (struct kube_amounts){0};
        if (g_str_equal(claim->target->hold->name, id))
            sum = amounts_plus(sum, claim->granted);
    }
    return sum;
}

json_t *layout_tickets(const struct step *step, const struct kube_node *node, bool with_open)
{
    json_t *tickets = json_object();
    FOR_EACH (const struct node_claim, claim, node->claims) {
        const char *id = claim->target->hold->name;
        const struct kube_window *window = g_hash_table_lookup(kube_of(step)->windows, id);
        if (window && !window->is_withheld && claim->start <= window->start)
            put_tickets(tickets, step, node, id, granted_to(node, id, window->start));
    }
    if (with_open)
        put_tickets(tickets, step, node, OPEN_ID, node->open);
    return tickets;
}
