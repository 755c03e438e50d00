/* Metering what no lease has: pods that the follower did not see run, fractions of cores, and
 * borrowers. */
#include <inttypes.h>

#include "base/duration.h"
#include "follow/kubernetes/kubernetes.h"

/* A follower that runs meters more often than this. */
#define AWAY_SECONDS (2 * MINUTE)

/* What is metered as one job. */
struct pod_use {
    const char *namespace, *holds;
    int64_t number; /* of one of its nodes */
    int64_t start, end, cores, gpus;
    int64_t millicore_seconds; /* of a sum of fractions */
    bool is_lent;
};

static void add_use(struct step *step, const char *name, struct pod_use use, GArray *jobs)
{
    if (use.cores == 0 || use.start >= use.end)
        return;
    struct job job = {
        .name = cluster_text(step->cluster, name),
        .account = cluster_text(step->cluster, use.namespace),
        .holds = cluster_text(step->cluster, use.holds),
        .start = use.start,
        .end = use.end,
        .cores = ranges_of(use.number, use.number + 1, use.cores),
        .gpus = use.gpus ? ranges_of(use.number, use.number + 1, use.gpus) : NULL,
        .preemptible = use.is_lent,
    };
    job.id = job.name;
    g_array_append_val(jobs, job);
}

/* Each of these is passed over if a lease of the pod's name touches it, so nothing counts twice.
 * One that still runs has a lease from this step on. */
static void add_unseen(struct step *step, const struct pod *pod, struct pod_use use, GArray *jobs)
{
    const struct kube *kube = kube_of(step);
    int64_t away_by = step->follower->metered + AWAY_SECONDS;
    bool was_away = step->follower->metered < kube->step_began - AWAY_SECONDS;
    use.holds = pod_is_holder(pod) ? g_hash_table_lookup(kube->stems, pod->reservation) : NULL;
    /* A reservation that is over has been charged in full. */
    if (pod_is_holder(pod) && !use.holds)
        return;
    use.start = pod->start;
    use.end = pod->is_finished ? pod->end : kube->step_began - SLACK_SECONDS;
    if (pod->is_finished || (was_away && pod->start >= step->follower->metered))
        add_use(step, pod->name, use, jobs);
    if (!was_away)
        return;
    /* Its lease ran out for want of renewal. */
    use.start = MAX(pod->start, kube_assumed_end(kube, away_by) + 1);
    add_use(step, pod->name, use, jobs);
}

/* Takes over the key. A sum begins as `first`. */
static struct pod_use *sum_for(GHashTable *sums, char *key, struct pod_use first)
{
    struct pod_use *sum = g_hash_table_lookup(sums, key);
    if (sum) {
        g_free(key);
        return sum;
    }
    first.cores = first.gpus = 0;
    sum = g_memdup2(&first, sizeof first);
    g_hash_table_insert(sums, key, sum);
    return sum;
}

/* They become as few whole cores as do it, for as long as comes to the same. */
static void add_fractions(struct step *step, struct pod_use sum, GArray *jobs)
{
    int64_t core_seconds = (sum.millicore_seconds + 500) / 1000;
    sum.start = step->follower->metered;
    int64_t length = step->cluster->now - sum.start;
    const int64_t parts[][2] = {{core_seconds / length, length}, {1, core_seconds % length}};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        sum.cores = parts[i][0];
        sum.end = sum.start + parts[i][1];
        add_use(step,
                short_text_of("fractions~%" PRId64 "~%zu%s", sum.start, i,
                              sum.is_lent ? "~borrowed" : "")
                    .text,
                sum, jobs);
    }
}

/* Its name is the same if it is metered again later, as after a crash. */
static void add_borrowers(struct step *step, struct pod_use sum, GArray *jobs)
{
    add_use(step,
            short_text_of("borrowers~%" PRId64 "~%" PRId64, sum.start,
                          sum.end < step->cluster->now ? sum.end : 0)
                .text,
            sum, jobs);
}

/* Only a pool that lends does so for nothing. */
static void meter_pod(struct step *step, const struct pod *pod, int64_t since, GHashTable *sums,
                      GArray *jobs)
{
    int64_t number = pod->node ? cluster_number(step->cluster, pod->node) : -1;
    const char *pool = number >= 0 ? cluster_node(step->cluster, number)->pool : NULL;
    if (!pool || pod_is_overhead(pod) || (pod->is_finished && pod->end < since))
        return;
    struct pod_use use = {
        .namespace = pod->namespace,
        .number = number,
        .start = MAX(pod->start, step->follower->metered),
        .end = MIN(pod->is_finished ? pod->end : NEVER, step->cluster->now),
        .cores = pod_own_cores(pod),
        .gpus = pod->use.of[KUBE_GPUS],
        .is_lent = pod->borrows && flag_of(json_object_get(step->pools, pool), "lending"),
    };
    if (!pod->borrows)
        add_unseen(step, pod, use, jobs);
    if (use.start >= use.end || pod->held_until || (pod->is_finished && pod_is_holder(pod)))
        return;
    if (pod->borrows && use.cores > 0) {
        struct pod_use *sum = sum_for(
            sums,
            g_strdup_printf("%s/%s/%" PRId64 "/%" PRId64, pod->namespace, pool, use.start, use.end),
            use);
        sum->cores += use.cores;
        sum->gpus += use.gpus;
    }
    if (pod_fraction(pod) > 0) {
        struct pod_use *sum =
            sum_for(sums, g_strdup_printf("%s/%s/%d", pod->namespace, pool, use.is_lent), use);
        sum->millicore_seconds += pod_fraction(pod) * (use.end - use.start);
    }
}

bool kube_usage_list(struct step *step, int64_t since, GArray *jobs)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    FOR_EACH_VALUE (struct pod, pod, kube_of(step)->pods)
        meter_pod(step, pod, since, sums, jobs);
    g_autoptr(GList) all = g_hash_table_get_values(sums);
    for (const GList *item = all; item; item = item->next) {
        const struct pod_use *sum = item->data;
        (sum->millicore_seconds ? add_fractions : add_borrowers)(step, *sum, jobs);
    }
    return true;
}
