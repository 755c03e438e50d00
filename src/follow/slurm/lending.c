/* Lending the idle nodes of reservations to jobs that accept preemption.
 *
 * The loan is one more reservation, open to all, that overlaps those nodes. The follower puts the
 * borrowers in it, so they are known by that, and it needs none of Slurm's own preemption. When a
 * holder has a job waiting, its nodes leave the loan and their borrowers are requeued. The loan's
 * end is never far off, so that Slurm ends them if no follower does.
 */
#include "follow/actions.h"
#include "follow/observed.h"
#include "follow/slurm/slurm.h"

enum {
    TRIAL_SECONDS = 60, /* that a borrower may wait in the loan, where it can have no other nodes */
    RETRY_SECONDS = 300, /* before it is put there again */
};

struct short_text slurm_loan_name(const struct slurm *slurm)
{
    return short_text_of("%s.loan", slurm->backend.tag);
}

static bool lends(const struct step *step, const struct desired_hold *target)
{
    const struct cluster *cluster = step->cluster;
    const struct hold *hold = target->hold;
    if (!target->kept || target->shortfall || !hold->whole || hold->maintenance ||
        hold->start > cluster->now || hold->end <= cluster->now + step->follower->settings.lapse ||
        json_is_false(json_object_get(target->promise, "lend")))
        return false;
    FOR_EACH (const struct job, job, cluster->jobs)
        if (!job->running && job_names(job, hold->name) && slurm_could_start(job))
            return false;
    return true;
}

/* The nodes that no holder uses or waits for. The caller unrefs them. */
static GArray *lendable(const struct step *step, const struct desired_holds *desired)
{
    const struct cluster *cluster = step->cluster;
    GArray *nodes = ranges_new();
    for (guint i = 0; i < desired->all->len; i++) {
        const struct desired_hold *target = desired->all->pdata[i];
        const char *name = NULL;
        json_t *pool = NULL;
        json_object_foreach (step->pools, name, pool) {
            g_autoptr(GArray) part = flag_of(pool, "lending") && lends(step, target)
                                         ? cluster_in_pool(cluster, target->hold->cores, name)
                                         : NULL;
            if (part)
                ranges_raise(nodes, part);
        }
    }
    for (guint i = 0; nodes->len > 0 && i < cluster->holds->len; i++) {
        const struct hold *hold = cluster->holds->pdata[i];
        if (hold->start <= cluster->now + step->follower->settings.lapse &&
            (hold->maintenance || !g_hash_table_contains(desired->by_name, hold->name)))
            ranges_drop(nodes, hold->cores);
    }
    FOR_EACH (const struct job, job, cluster->jobs)
        if (job->running && !job->preemptible && ranges_meet(nodes, job->cores))
            ranges_drop(nodes, job->cores);
    return nodes;
}

static bool put_job(struct step *step, const struct job *job, const char *reservation)
{
    return slurm_manage(step, WORDS("scontrol", "update", short_text_of("JobId=%s", job->id).text,
                                    short_text_of("ReservationName=%s", reservation).text)) ||
           step_warn_and_go_on(step, short_text_of("job %s", job->id).text);
}

/* Accounting forgets the reservation of a run that is requeued and let out, which would then be
 * charged for. Like any job, one that has whole nodes has their GPUs. */
static bool meter_run(struct step *step, const struct job *job)
{
    g_autoptr(GArray) gpus = ranges_new();
    FOR_EACH (const struct range, range, job->cores)
        for (int64_t node = range->first; node < range->stop; node++)
            if (cluster_node(step->cluster, node)->shape.gpus > 0)
                ranges_append(gpus, node, node + 1, cluster_node(step->cluster, node)->shape.gpus);
    struct job run = *job;
    run.end = step->cluster->now;
    run.start = MIN(job->start, run.end - 1);
    run.gpus = cluster_fills_nodes(step->cluster, job->cores) ? gpus : job->gpus;
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof run);
    g_array_append_val(runs, run);
    return observed_meter_jobs(step, runs) ||
           step_warn_and_go_on(step, short_text_of("metering job %s", job->id).text);
}

/* One that can't be requeued is cancelled. */
static bool preempt(struct step *step, const struct job *job)
{
    if (!meter_run(step, job))
        return false;
    bool requeued = slurm_manage(step, WORDS("scontrol", "requeue", job->id));
    if (!requeued && (step_is_over(step) || !slurm_manage(step, WORDS("scancel", job->id))))
        return step_warn_and_go_on(step, short_text_of("job %s", job->id).text);
    step_tell(step, "%s job %s, since the nodes that it borrowed are needed",
              requeued ? "requeue" : "cancel", job->id);
    return !requeued || put_job(step, job, "");
}

/* Only nodes are lent, so nothing would bring licences back for those who are promised them. */
static bool needs_licences(const struct job *job)
{
    return job->licences && job->licences->len > 0;
}

static bool is_within(const GArray *cores, const GArray *nodes)
{
    g_autoptr(GArray) beyond = g_array_copy((GArray *)cores);
    ranges_drop(beyond, nodes);
    return beyond->len == 0;
}

/* Lets out the borrowers that can't stay, and adds the cores of those that run on to `used`. Sets
 * `*waiting` if some are left to wait there. */
static bool recall(struct step *step, const GArray *nodes, GArray *used, bool *waiting)
{
    const json_t *tried = slurm_of(step)->borrowers;
    FOR_EACH (const struct job, job, step->cluster->jobs) {
        if (!job->preemptible)
            continue;
        bool stays = job->running ? is_within(job->cores, nodes)
                                  : nodes->len > 0 && step->cluster->now <
                                                          number_of(tried, job->id) + TRIAL_SECONDS;
        stays = stays && !needs_licences(job);
        if (stays && job->running)
            ranges_add(used, job->cores);
        *waiting |= stays && !job->running;
        if (!stays &&
            !(job->running && !step->undoing ? preempt(step, job) : put_job(step, job, "")))
            return false;
    }
    return true;
}

/* The jobs that ask to borrow, have found no other place, and fit in so many cores. */
static GPtrArray *applicants(struct step *step, int64_t cpus)
{
    json_t *tried = slurm_of(step)->borrowers;
    const char *id = NULL;
    json_t *time = NULL;
    void *next = NULL;
    json_object_foreach_safe(tried, next, id, time) if (json_integer_value(time) + RETRY_SECONDS <=
                                                        step->cluster->now)
        json_object_del(tried, id);
    GPtrArray *jobs = g_ptr_array_new();
    FOR_EACH (struct job, job, step->cluster->jobs) {
        if (job->running || !job->would_borrow || job->holds || needs_licences(job) ||
            job->threads > cpus || !slurm_could_start(job) || g_strcmp0(job->reason, "None") == 0 ||
            json_object_get(tried, job->id))
            continue;
        cpus -= job->threads;
        g_ptr_array_add(jobs, job);
    }
    return jobs;
}

static bool set_loan(struct step *step, GArray *nodes)
{
    const struct slurm *slurm = slurm_of(step);
    struct short_text name = slurm_loan_name(slurm);
    int64_t lapse = step->follower->settings.lapse;
    int64_t now = real_now();
    if (step->dry_run || (nodes->len == 0 && !slurm->loan) ||
        (nodes->len > 0 && ranges_equal(nodes, slurm->loan) && slurm->loan_end > now + lapse / 2))
        return true;
    if (!step_claim(step))
        return false;
    if (nodes->len == 0)
        return slurm_delete(step, name.text);
    g_autofree char *hosts = cluster_hostlist(step->cluster, nodes);
    g_autofree char *setting = g_strconcat("Nodes=", hosts, NULL);
    if (slurm->loan)
        return slurm_update(step, name.text,
                            WORDS(setting, slurm_time("EndTime", now + lapse).text));
    g_autoptr(json_t) everyone = json_pack("{s[s]}", "users", "-root");
    struct hold loan = {.name = name.text,
                        .start = now,
                        .end = now + lapse,
                        .cores = nodes,
                        .access = everyone,
                        .whole = true};
    return slurm_create(step, &loan, WORDS("Flags=IGNORE_JOBS,OVERLAP,NO_HOLD_JOBS_AFTER_END"));
}

bool slurm_lend(struct step *step, const struct desired_holds *desired)
{
    struct slurm *slurm = slurm_of(step);
    g_autoptr(GArray) nodes = lendable(step, desired);
    g_autoptr(GArray) used = ranges_new();
    bool waiting = false;
    if (!recall(step, nodes, used, &waiting))
        return false;
    int64_t threads = nodes->len ? cluster_first_node(step->cluster, nodes)->threads : 0;
    g_autoptr(GPtrArray) jobs =
        applicants(step, (ranges_total(nodes) - ranges_total(used)) * threads);
    /* A holder's jobs wait for any node that is in the loan, so it has no more than are wanted. */
    if (!waiting && jobs->len == 0)
        ranges_keep(nodes, used);
    if (!set_loan(step, nodes))
        return step_warn_and_go_on(step, "lending idle nodes");
    for (guint i = 0; i < jobs->len; i++) {
        const struct job *job = jobs->pdata[i];
        put_number(slurm->borrowers, job->id, step->cluster->now);
        if (!put_job(step, job, slurm_loan_name(slurm).text))
            return false;
        step_tell(step, "let job %s borrow idle reserved nodes", job->id);
    }
    return true;
}
