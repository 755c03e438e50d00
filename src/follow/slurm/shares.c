/* Owners' shares, as limits on their QoS.
 *
 * One limit can't both cap an owner's jobs outside its reservations and leave the reservations
 * usable. So jobs inside have a companion QoS, which job_submit.lua gives them and which has no
 * limit, and the owner's own is limited to what the reservations leave of the share.
 *
 * Slurm can't change a running job's QoS. So a job keeps the owner's only if the share has room for
 * it until its time limit, and as a reservation draws near, the limit lets in no more than that
 * leaves, and the jobs that are known to end before it.
 */
#include <string.h>

#include "base/duration.h"
#include "follow/desired.h"
#include "follow/names.h"
#include "follow/slurm/slurm.h"

/* A reservation that starts this soon lowers the limit. */
#define NEAR WEEK

/* What one project owns under one QoS, in all the cluster's pools, in Slurm's CPUs. */
struct owner_share {
    const char *project, *normal_qos;
    struct short_text qos, inside;
    int64_t cpus; /* that may run outside its reservations */
    int64_t reserved;
    int64_t gpus;      /* that it owns, less the most that it has reserved now or soon */
    int64_t window;    /* or 0 */
    double cpu_hours;  /* that are left of a windowed share */
    GArray *booked;    /* ranges over time: the CPUs of its reservations */
    GPtrArray *beyond; /* the pending jobs that it has no room for */
    int64_t limit;
};

static void clear_share(void *share)
{
    g_array_unref(((struct owner_share *)share)->booked);
    g_ptr_array_unref(((struct owner_share *)share)->beyond);
}

static int64_t threads_in(const struct cluster *cluster, const char *pool)
{
    FOR_EACH (const struct node, node, cluster->nodes)
        if (node->pool && !node->licence && (!pool || g_str_equal(node->pool, pool)))
            return node->threads;
    return 0;
}

/* Adds the project's reservations and contracts in the pool or, given NULL, in all. */
static void add_booked(const struct step *step, struct owner_share *share, const char *pool)
{
    g_autoptr(GArray) gpus = ranges_new();
    for (size_t i = 0; i < count_of(step->plan, "promises"); i++) {
        const json_t *promise = item_of(step->plan, "promises", i);
        const json_t *scheduler =
            json_object_get(json_object_get(step->pools, text_of(promise, "pool")), "scheduler");
        if (!g_str_equal(text_of(promise, "project"), share->project) ||
            flag_of(scheduler, "licences") || g_str_equal(text_of(promise, "kind"), "outage") ||
            (pool && !g_str_equal(text_of(promise, "pool"), pool)))
            continue;
        int64_t threads = threads_in(step->cluster, text_of(promise, "pool"));
        for (size_t j = 0; j < count_of(promise, "pieces"); j++) {
            const json_t *piece = item_of(promise, "pieces", j);
            g_autoptr(GArray) cores = desired_piece_cores(step->cluster, promise, piece);
            struct range run = {time_of(piece, "start"), time_of(piece, "end"),
                                ranges_total(cores) * threads};
            g_array_append_val(share->booked, run);
            g_autoptr(GArray) nodes = g_array_copy(cores);
            ranges_level(nodes, 1);
            run.each = ranges_total(nodes) * number_of(piece, "gpus");
            if (run.each > 0 && run.first < step->cluster->now + (share->window ? 1 : NEAR))
                g_array_append_val(gpus, run);
        }
    }
    ranges_tidy(share->booked);
    ranges_tidy(gpus);
    int64_t most = 0;
    FOR_EACH (const struct range, run, gpus)
        most = MAX(most, run->each);
    share->gpus -= most;
}

static struct owner_share *share_of(GArray *shares, const char *project, const char *qos)
{
    FOR_EACH (struct owner_share, share, shares)
        if (g_str_equal(share->project, project) && g_str_equal(share->qos.text, qos))
            return share;
    struct owner_share share = {.project = project,
                                .normal_qos = "normal",
                                .qos = short_text_of("%s", qos),
                                .inside = short_text_of("%s" INSIDE_SUFFIX, qos),
                                .booked = ranges_new(),
                                .beyond = g_ptr_array_new()};
    g_array_append_val(shares, share);
    return &g_array_index(shares, struct owner_share, shares->len - 1);
}

/* As large a part of the GPUs as it has of the cores. */
static int64_t gpus_owned(const struct cluster *cluster, const json_t *item)
{
    const char *pool = text_of(item, "pool");
    int64_t cores = 0, gpus = 0;
    FOR_EACH (const struct node, node, cluster->nodes) {
        if (node->pool && !node->licence && (!pool || g_str_equal(node->pool, pool))) {
            cores += node->shape.cores;
            gpus += node->shape.gpus;
        }
    }
    int64_t owned =
        MIN(cores, number_of(item, "priority_cores") + number_of(item, "reserved_cores"));
    return (int64_t)((double)gpus * (double)owned / (double)MAX(cores, 1));
}

static GArray *gather_shares(struct step *step, const json_t *reply)
{
    GArray *shares = g_array_new(FALSE, TRUE, sizeof(struct owner_share));
    g_array_set_clear_func(shares, clear_share);
    for (size_t i = 0; i < count_of(reply, "shares"); i++) {
        const json_t *item = item_of(reply, "shares", i);
        int64_t threads = threads_in(step->cluster, text_of(item, "pool"));
        g_autofree char *qos =
            text_of(item, "qos") ? g_ascii_strdown(text_of(item, "qos"), -1) : NULL;
        if (!qos || !name_is_plain(qos) || threads == 0)
            continue;
        struct owner_share *share = share_of(shares, text_of(item, "project"), qos);
        if (text_of(item, "normal_qos") && name_is_plain(text_of(item, "normal_qos")))
            share->normal_qos = text_of(item, "normal_qos");
        share->cpus += number_of(item, "priority_cores") * threads;
        share->reserved += number_of(item, "reserved_cores") * threads;
        share->window = MAX(share->window, number_of(item, "window"));
        share->cpu_hours +=
            json_number_value(json_object_get(item, "core_hours_left")) * (double)threads;
        share->gpus += gpus_owned(step->cluster, item);
        add_booked(step, share, text_of(item, "pool"));
        put_text(slurm_of(step)->ties, qos, share->inside.text);
    }
    return shares;
}

static bool is_owners(const struct job *job, const struct owner_share *share)
{
    return job->account && g_ascii_strcasecmp(job->account, share->project) == 0;
}

static bool is_inside(const struct job *job, const struct owner_share *share)
{
    return job->holds && strstr(job->holds, short_text_of("@%s", share->inside.text).text);
}

static bool asks_priority(const struct job *job, const struct owner_share *share)
{
    return g_strcmp0(job->qos, share->qos.text) == 0 ||
           g_strcmp0(job->qos, share->inside.text) == 0;
}

static bool is_priority_outside(const struct job *job, const struct owner_share *share)
{
    return asks_priority(job, share) && is_owners(job, share) && !is_inside(job, share);
}

/* The CPUs of the owner's jobs that run under this QoS. */
static int64_t running_under(const struct cluster *cluster, const struct owner_share *share,
                             const char *qos, bool only_outside)
{
    int64_t cpus = 0;
    FOR_EACH (const struct job, job, cluster->jobs)
        if (job->running && g_strcmp0(job->qos, qos) == 0 && is_owners(job, share) &&
            !(only_outside && is_inside(job, share)))
            cpus += job->threads;
    return cpus;
}

/* A job that outlives its reservation, or is about to, still has the companion. Slurm doesn't count
 * it, so it comes off the limit. */
static int64_t limit_now(const struct cluster *cluster, const struct owner_share *share)
{
    int64_t outside = running_under(cluster, share, share->inside.text, true);
    int64_t beyond = running_under(cluster, share, share->inside.text, false) - share->reserved;
    return MAX(0, share->cpus - MAX(outside, beyond));
}

/* Ranges over time: what the share will have left at the start of each of the owner's later
 * reservations, beside the priority jobs that run now. An amount may be 0 or less. */
static GArray *room_ahead(const struct cluster *cluster, const struct owner_share *share)
{
    GArray *ahead = ranges_new();
    FOR_EACH (const struct range, run, share->window ? NULL : share->booked) {
        struct range room = {run->first, run->stop, share->cpus + share->reserved - run->each};
        if (run->first > cluster->now)
            g_array_append_val(ahead, room);
    }
    FOR_EACH (const struct job, job, cluster->jobs)
        if (ahead->len > 0 && job->running && is_priority_outside(job, share))
            FOR_EACH (struct range, room, ahead)
                room->each -= room->first < job->end ? job->threads : 0;
    return ahead;
}

static int64_t least_before(const GArray *ahead, int64_t time)
{
    int64_t least = INT32_MAX;
    FOR_EACH (const struct range, room, ahead)
        least = room->first < time ? MIN(least, room->each) : least;
    return least;
}

/* Finds the limit, and the jobs beyond the share. The oldest pending have the first claim. */
static void apportion(struct step *step, struct owner_share *share)
{
    const struct cluster *cluster = step->cluster;
    int64_t most = limit_now(cluster, share);
    int64_t taken = running_under(cluster, share, share->qos.text, false);
    double hours = share->cpu_hours;
    int64_t next_step = cluster->now + step->follower->settings.interval;
    g_autoptr(GArray) ahead = room_ahead(cluster, share);
    if (!share->window && share->reserved > 0 && taken > most)
        step_warn(step,
                  "%s runs %s at priority beyond what its reservations leave of its share, since "
                  "Slurm can't change the QoS of a running job",
                  share->project, counted(taken - most, "CPU").text);
    FOR_EACH (struct job, job, cluster->jobs) {
        if (job->running || !is_priority_outside(job, share) || !slurm_could_start(job))
            continue;
        int64_t end = job->limit == NEVER ? NEVER : next_step + job->limit;
        double cost = (double)job->threads * (double)MIN(job->limit, share->window) / (double)HOUR;
        /* Only Slurm knows how many GPUs it would take. */
        if (g_strcmp0(job->reason, "QOSGrpGRES") == 0 ||
            (share->window ? job->threads > share->cpus || cost > hours
                           : job->threads > MIN(most - taken, least_before(ahead, end)))) {
            g_ptr_array_add(share->beyond, job);
            continue;
        }
        taken += job->threads;
        hours -= cost;
        FOR_EACH (struct range, room, ahead)
            room->each -= room->first < end ? job->threads : 0;
    }
    share->limit = MIN(most, taken + MAX(0, least_before(ahead, cluster->now + NEAR)));
}

static bool demote_beyond(struct step *step, const struct owner_share *share)
{
    for (guint i = 0; i < share->beyond->len; i++)
        if (!slurm_change_job_qos(step, share->beyond->pdata[i], share->normal_qos,
                                  "beyond its owner's share"))
            return false;
    return true;
}

/* Gives the companion to the pending jobs that are inside, and to no others. */
static bool relabel_pending(struct step *step, const struct owner_share *share)
{
    FOR_EACH (struct job, job, step->cluster->jobs) {
        if (job->running || !asks_priority(job, share))
            continue;
        bool inside = is_inside(job, share);
        const char *qos = inside ? share->inside.text : share->qos.text;
        if (!g_str_equal(job->qos, qos) &&
            !slurm_change_job_qos(step, job, qos,
                                  inside ? "in a reservation" : "in no reservation"))
            return false;
    }
    return true;
}

/* Owners that have one QoS have one limit, which is why no new policy can share another's. */
static bool limit(struct step *step, const GArray *shares, const char *qos)
{
    int64_t cpus = 0, gpus = 0;
    FOR_EACH (const struct owner_share, share, shares) {
        cpus += g_str_equal(share->qos.text, qos) ? share->limit : 0;
        gpus += g_str_equal(share->qos.text, qos) ? MAX(0, share->gpus) : 0;
    }
    return slurm_limit_qos(step, qos, cpus, slurm_tracks_gpus(slurm_of(step), NULL) ? gpus : -1);
}

/* The jobs beyond the share go before the limit rises, or they could take the others' room. */
static bool keep_share(struct step *step, const GArray *shares, const struct owner_share *share)
{
    const char *own = share->qos.text;
    return slurm_ensure_qos(step, own, share->project) && demote_beyond(step, share) &&
           limit(step, shares, own) && slurm_grant_qos(step, own, share->project) &&
           relabel_pending(step, share);
}

static bool is_tied_to(const json_t *plan, const char *qos)
{
    for (size_t i = 0; i < count_of(plan, "promises"); i++) {
        const char *tie = text_of(item_of(plan, "promises", i), "qos");
        if (tie && g_ascii_strcasecmp(tie, qos) == 0)
            return true;
    }
    return false;
}

/* A QoS whose policy has gone lasts as long as a reservation is tied to it, but only for inside. */
static bool give_up_unowned(struct step *step)
{
    struct slurm *slurm = slurm_of(step);
    g_auto(GStrv) names = slurm_kept_qos(slurm);
    for (char **name = names; *name; name++) {
        if (text_of(slurm->ties, *name))
            continue;
        bool tied = is_tied_to(step->plan, *name);
        if (tied)
            put_text(slurm->ties, *name, short_text_of("%s" INSIDE_SUFFIX, *name).text);
        if (!(tied ? slurm_close_qos(step, *name) : slurm_give_up_qos(step, *name)) &&
            !step_warn_and_go_on(step, *name))
            return false;
    }
    return true;
}

bool slurm_keep_shares(struct step *step, const json_t *reply)
{
    slurm_check_shares(step, reply);
    json_object_clear(slurm_of(step)->ties);
    g_autoptr(GArray) shares = slurm_of(step)->has_accounting ? gather_shares(step, reply) : NULL;
    if (!shares)
        return true;
    if (!slurm_read_accounts(step))
        return false;
    FOR_EACH (struct owner_share, share, shares)
        apportion(step, share);
    FOR_EACH (const struct owner_share, share, shares)
        if (!keep_share(step, shares, share) && !step_warn_and_go_on(step, share->project))
            return false;
    return give_up_unowned(step) && slurm_keep_markers(step);
}
