/* What keeps a hold that the scheduler has, just as desired, from being of use. */
#include "base/instant.h"
#include "follow/names.h"
#include "follow/status.h"

/* What is only counted, so that a job can have it without being on a hold's cores. */
enum stock {
    STOCK_LICENCES,
    STOCK_GPUS,
    STOCK_MEMORY,
    STOCKS,
};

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

static const GArray *used_by(const struct job *job, enum stock stock)
{
    return stock == STOCK_LICENCES ? job->licences
           : stock == STOCK_GPUS   ? job->gpus
                                   : job->mebibytes;
}

static int64_t stock_of(const struct node *node, enum stock stock)
{
    return MAX(node->count, 1) * (stock == STOCK_LICENCES ? 1
                                  : stock == STOCK_GPUS   ? node->shape.gpus
                                                          : node->shape.mebibytes);
}

/* Whether other jobs leave less than was promised. */
static char *in_use(const struct cluster *cluster, const struct desired_hold *target,
                    const struct hold *hold, enum stock stock, const GArray *promised)
{
    static const char *const names[] = {"licences of", "GPUs on", "memory on"};
    int64_t time = MAX(hold->start, cluster->now + SLACK_SECONDS);
    g_autoptr(GArray) taken = g_array_copy((GArray *)promised);
    FOR_EACH (const struct job, job, promised->len ? cluster->jobs : NULL)
        if (job->running && job->end > time && ranges_meet(used_by(job, stock), promised) &&
            is_outsider(job, target, hold->start <= cluster->now))
            ranges_add(taken, used_by(job, stock));
    ranges_keep(taken, promised);
    FOR_EACH (const struct range, range, taken)
        for (int64_t number = range->first; number < range->stop; number++)
            if (range->each > stock_of(cluster_node(cluster, number), stock) &&
                range->each > ranges_at(promised, number))
                return g_strdup_printf("other jobs have some of its %s %s", names[stock],
                                       cluster_node(cluster, number)->name);
    return NULL;
}

static char *any_in_use(const struct cluster *cluster, const struct desired_hold *target,
                        const struct hold *hold)
{
    const GArray *promised[STOCKS] = {hold->licences, hold->gpus, target->unheld};
    char *reason = NULL;
    for (enum stock stock = 0; !reason && stock < (hold->whole ? STOCK_GPUS : STOCKS); stock++)
        reason = in_use(cluster, target, hold, stock, promised[stock]);
    return reason;
}

struct hold_obstacle obstacle_to(const struct cluster *cluster, const struct desired_hold *target)
{
    const struct hold *hold = cluster_hold(cluster, target->hold->name);
    if (!hold || target->hold->maintenance)
        return (struct hold_obstacle){0};
    char *lasting = down_nodes(cluster, hold);
    lasting = lasting ? lasting : maintenance(cluster, hold);
    if (lasting)
        return (struct hold_obstacle){HOLD_OBSTRUCTED, lasting};
    enum hold_obstacle_kind kind =
        hold_started(hold, cluster->now) ? HOLD_OBSTRUCTED_FOR_NOW : HOLD_OBSTRUCTED;
    char *lacking = any_in_use(cluster, target, hold);
    const struct job *job = lacking ? NULL : job_in_the_way(cluster, target, hold);
    if (!job)
        return (struct hold_obstacle){lacking ? kind : HOLD_UNOBSTRUCTED, lacking};
    if (job->unlimited)
        return (struct hold_obstacle){
            job->end > hold->start ? HOLD_OBSTRUCTED : HOLD_UNOBSTRUCTED,
            g_strdup_printf("job %s is on its nodes, and has no time limit", job->id)};
    return (struct hold_obstacle){
        kind, job->end == NEVER ? g_strdup_printf("job %s is on its nodes, and has no end", job->id)
                                : g_strdup_printf("job %s is on its nodes until %s", job->id,
                                                  instant_utc(job->end).text)};
}
