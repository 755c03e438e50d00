/* What keeps a hold that the scheduler has, just as desired, from being of use. */
#include "base/instant.h"
#include "follow/names.h"
#include "follow/status.h"

static char *down_nodes(const struct cluster *cluster, const struct hold *hold)
{
    g_autoptr(GArray) down = ranges_new();
    FOR_EACH (const struct range, range, hold->cores) {
        for (int64_t number = range->first; number < range->stop; number++) {
            const struct node *node = cluster_node(cluster, number);
            if (node->down &&
                range->each > (node->count ? node->count - node->down : 0) * node->shape.cores)
                ranges_append(down, number, number + 1, 1);
        }
    }
    g_autofree char *hosts = down->len ? cluster_hostlist(cluster, down) : NULL;
    return hosts ? g_strdup_printf("%s %s out of service", hosts,
                                   ranges_total(down) == 1 ? "is" : "are")
                 : NULL;
}

static char *maintenance(const struct cluster *cluster, const struct hold *hold)
{
    for (guint i = 0; i < cluster->holds->len; i++) {
        const struct hold *other = cluster->holds->pdata[i];
        if (other->maintenance && other->whole &&
            holds_overlap(other, hold, cluster->now + SLACK_SECONDS))
            return g_strdup_printf("%s has some of its nodes for maintenance", other->name);
    }
    return NULL;
}

/* One in an earlier hold is seen to when that ends. */
static bool is_outsider(const struct job *job, const struct desired_hold *target, bool started)
{
    g_autofree char *stem = job->holds && started ? name_stem_of(job->holds) : NULL;
    return !job->preemptible && (!job->holds || (started && !g_str_equal(stem, target->stem)));
}

static const struct job *job_in_the_way(const struct cluster *cluster,
                                        const struct desired_hold *target, const struct hold *hold)
{
    bool started = hold->start <= cluster->now;
    int64_t time = MAX(hold->start, cluster->now + SLACK_SECONDS);
    const struct job *last = NULL;
    FOR_EACH (const struct job, job, cluster->jobs)
        if (job->running && (job->end > time || job->unlimited) &&
            (!last || job->end > last->end) &&
            (hold->whole ? ranges_meet(job->cores, hold->cores)
                         : ranges_meet(job->core_ids, hold->core_ids)) &&
            is_outsider(job, target, started))
            last = job;
    return last;
}

/* A scheduler may reserve licences that are in use. */
static char *licences_in_use(const struct cluster *cluster, const struct desired_hold *target,
                             const struct hold *hold)
{
    int64_t time = MAX(hold->start, cluster->now + SLACK_SECONDS);
    g_autoptr(GArray) taken = g_array_copy(hold->licences);
    FOR_EACH (const struct job, job, taken->len ? cluster->jobs : NULL)
        if (job->running && job->licences && job->end > time &&
            is_outsider(job, target, hold->start <= cluster->now))
            ranges_add(taken, job->licences);
    ranges_keep(taken, hold->licences);
    FOR_EACH (const struct range, range, taken)
        for (int64_t number = range->first; number < range->stop; number++)
            if (range->each > cluster_node(cluster, number)->count)
                return g_strdup_printf("other jobs have some of its licences of %s",
                                       cluster_node(cluster, number)->name);
    return NULL;
}

struct obstacle obstacle_to(const struct cluster *cluster, const struct desired_hold *target)
{
    const struct hold *hold = cluster_hold(cluster, target->hold->name);
    if (!hold || target->hold->maintenance)
        return (struct obstacle){0};
    char *lasting = down_nodes(cluster, hold);
    lasting = lasting ? lasting : maintenance(cluster, hold);
    if (lasting)
        return (struct obstacle){OBSTACLE_LASTING, lasting};
    enum obstacle_kind kind =
        hold_started(hold, cluster->now) ? OBSTACLE_PASSING : OBSTACLE_LASTING;
    char *licences = licences_in_use(cluster, target, hold);
    const struct job *job = licences ? NULL : job_in_the_way(cluster, target, hold);
    if (!job)
        return (struct obstacle){licences ? kind : OBSTACLE_NONE, licences};
    if (job->unlimited)
        return (struct obstacle){
            job->end > hold->start ? OBSTACLE_LASTING : OBSTACLE_NONE,
            g_strdup_printf("job %s is on its nodes, and has no time limit", job->id)};
    return (struct obstacle){
        kind, job->end == NEVER ? g_strdup_printf("job %s is on its nodes, and has no end", job->id)
                                : g_strdup_printf("job %s is on its nodes until %s", job->id,
                                                  instant_utc(job->end).text)};
}
