/* Pods as jobs, which have whole cores and an end.
 *
 * A pod with a core or a GPU is a job of its own. The fractions of cores on a node are added up
 * into one job, and metered to their namespaces apart from that. In a reservation
 * they are a job of their namespace's, so that it counts as used.
 */
#include <inttypes.h>
#include <string.h>

#include "count/calendar.h"
#include "follow/kubernetes/kubernetes.h"
#include "policy/metering.h"

enum {
    /* An assumed end moves on in steps, so that it isn't written again every second. */
    RENEWALS_A_NOTICE = 6
};

struct pod_group {
    const char *project, *holds;
    const char *name;
    int64_t start, end;
    struct kube_amounts use;
    bool stays;   /* beside what is promised on its node */
    int64_t kind; /* of a sum of fractions: what its pods have in common */
};

int64_t pod_own_cores(const struct pod *pod)
{
    return MAX(pod->use.of[KUBE_MILLICORES] / 1000, pod->use.of[KUBE_GPUS] > 0);
}

int64_t pod_fraction(const struct pod *pod)
{
    return MAX(pod->use.of[KUBE_MILLICORES] - pod_own_cores(pod) * 1000, 0);
}

int64_t kube_assumed_end(const struct kube *kube, int64_t now)
{
    int64_t notice = kube->settings.notice;
    int64_t period = MAX(notice / RENEWALS_A_NOTICE, 1);
    return units_for(now + notice, period) * period;
}

static int64_t assumed_end(const struct step *step)
{
    return kube_assumed_end(kube_of(step), step->cluster->now);
}

static int64_t end_of(const struct step *step, const struct pod *pod)
{
    /* One that is long past its end is stuck, and so as good as without one. */
    int64_t own = pod->end < step->cluster->now - USUAL_GRACE_SECONDS ? NEVER : pod->end;
    int64_t end = MIN(own, pod->due);
    if (pod->held_until)
        return MIN(end, pod->held_until);
    return own == NEVER && !pod->protection ? MIN(end, assumed_end(step)) : end;
}

static void add_job(GArray *jobs, struct cluster *cluster, int64_t number,
                    const struct pod_group *group, struct shape shape)
{
    struct job job = {
        .name = cluster_text(cluster, group->name),
        .account = cluster_text(cluster, group->project),
        .holds = cluster_text(cluster, group->holds),
        .running = true,
        .start = group->start,
        .end = group->end,
        .cores = ranges_of(number, number + 1, shape.cores),
        .mebibytes = shape.mebibytes ? ranges_of(number, number + 1, shape.mebibytes) : NULL,
        .gpus = shape.gpus ? ranges_of(number, number + 1, shape.gpus) : NULL,
    };
    job.id = job.name;
    g_array_append_val(jobs, job);
}

/* Fractions are together if they end for the same reason. Victims end at different times. */
static void add_fraction(GArray *sums, struct pod_group part, const struct pod *pod)
{
    enum {
        ASSUMED = 0,
        KEPT = 1
    };
    bool is_kept = pod->protection || (pod->end != NEVER && !pod->is_deleted);
    part.kind = is_kept && !part.holds ? KEPT : ASSUMED;
    if (pod->due != NEVER && part.end == pod->due)
        part.kind = pod->due;
    part.project = part.holds ? part.project : FRACTIONS_PROJECT;
    part.use = (struct kube_amounts){{
        [KUBE_MILLICORES] = pod_fraction(pod),
        [KUBE_MEBIBYTES] = pod_own_cores(pod) ? 0 : pod->use.of[KUBE_MEBIBYTES],
    }};
    FOR_EACH (struct pod_group, sum, sums) {
        if (sum->kind == part.kind && g_strcmp0(sum->holds, part.holds) == 0 &&
            g_str_equal(sum->project, part.project)) {
            sum->use = amounts_plus(sum->use, part.use);
            sum->start = MIN(sum->start, part.start);
            sum->end = MAX(sum->end, part.end);
            sum->stays |= part.stays;
            return;
        }
    }
    g_array_append_val(sums, part);
}

/* No pod's name has a tilde. */
static const char *name_of_sum(struct cluster *cluster, const char *node,
                               const struct pod_group *sum)
{
    const char *kind = sum->kind > 1 ? "~leaving-" : sum->kind ? "~kept" : "";
    return cluster_text(cluster, short_text_of("pods~%s%s%s%s%.0" PRId64, node,
                                               sum->holds ? "~" : "", sum->holds ? sum->holds : "",
                                               kind, sum->kind > 1 ? sum->kind : 0)
                                     .text);
}

static GArray *groups_on(struct step *step, const struct kube_node *node)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct pod_group));
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct pod_group));
    for (guint i = 0; i < node->pods->len; i++) {
        const struct pod *pod = node->pods->pdata[i];
        /* As an overdue lease, one that is a moment late would push promises off its node. */
        if (pod->borrows || end_of(step, pod) <= step->cluster->now)
            continue;
        struct pod_group group = {
            .project = pod->namespace,
            .holds = pod->held_until ? g_hash_table_lookup(kube_of(step)->stems, pod->reservation)
                                     : NULL,
            .name = pod->name,
            .start = pod->start,
            .end = end_of(step, pod),
            .use = pod->use,
            .stays = pod->due == NEVER && !pod->held_until,
        };
        group.use.of[KUBE_MILLICORES] = pod_own_cores(pod) * 1000;
        if (pod_own_cores(pod))
            g_array_append_val(groups, group);
        if (!pod_own_cores(pod) || pod_fraction(pod))
            add_fraction(sums, group, pod);
    }
    FOR_EACH (struct pod_group, sum, sums)
        sum->name = name_of_sum(step->cluster, node->name, sum);
    return g_array_append_vals(groups, sums->data, sums->len);
}

/* The most that is promised on the node at once, from now until then. */
static struct kube_amounts promised_on(const struct kube_node *node, int64_t until)
{
    struct kube_amounts most = {0};
    FOR_EACH (const struct node_claim, at, node->claims) {
        struct kube_amounts sum = {0};
        if (at->start > until)
            break;
        FOR_EACH (const struct node_claim, claim, node->claims)
            if (claim->start <= at->start && at->start < claim->end)
                sum = amounts_plus(sum, claim->promised);
        most = amounts_larger(most, sum);
    }
    return most;
}

/* Pools are rounded down and jobs up, which must not look like a node that is overfull. */
static int64_t rounded_into(int64_t amount, int64_t left, int64_t rounding)
{
    return amount > left && amount - left <= rounding ? left : amount;
}

static void list_node(struct step *step, int64_t number)
{
    const struct kube_node *node = kube_of(step)->nodes->pdata[number];
    const struct node *known = cluster_node(step->cluster, number);
    struct kube_amounts all = {{known->pool_cores * 1000, known->pool_mebibytes, known->pool_gpus}};
    struct kube_amounts spare = amounts_beyond(node->room, all);
    struct kube_amounts now = amounts_beyond(all, promised_on(node, step->cluster->now));
    struct kube_amounts later = amounts_beyond(all, promised_on(node, assumed_end(step)));
    g_autoptr(GArray) groups = groups_on(step, node);
    FOR_EACH (const struct pod_group, group, groups) {
        struct kube_amounts use = group->use;
        bool is_sum = strchr(group->name, '~') != NULL;
        use.of[KUBE_MILLICORES] = MAX(units_for(use.of[KUBE_MILLICORES], 1000), 1) * 1000;
        for (int r = is_sum ? KUBE_MILLICORES : KUBE_MEBIBYTES; !group->holds && r < KUBE_GPUS; r++)
            use.of[r] =
                rounded_into(use.of[r], group->stays ? MIN(now.of[r], later.of[r]) : now.of[r],
                             spare.of[r] + (r == KUBE_MILLICORES ? 1000 : 0));
        if (use.of[KUBE_MILLICORES] < 1000)
            continue;
        now = group->holds ? now : amounts_beyond(now, use);
        later = group->stays ? amounts_beyond(later, use) : later;
        add_job(step->cluster->jobs, step->cluster, number, group,
                (struct shape){MIN(use.of[KUBE_MILLICORES] / 1000, known->pool_cores),
                               use.of[KUBE_MEBIBYTES], use.of[KUBE_GPUS]});
    }
}

void kube_leases_list(struct step *step)
{
    for (int64_t number = 0; number < step->cluster->nodes->len; number++)
        if (cluster_node(step->cluster, number)->pool)
            list_node(step, number);
}
