/* Reservations of cores and GPUs, which Slurm can't resize and whose cores can't be named.
 *
 * All that Slurm offers is to pick some that are unreserved in a window and, unless it is told to
 * ignore jobs, idle by its start. But a reservation keeps them when its times change. So a set is
 * put together in windows that nothing else is in, with a helper of each kind for each node:
 *
 *                   now                          STAGING     +10       +20
 *     like          [=============================================)
 *     pieces         picked idle, and moved to       [============)
 *     rest           picked: all the other cores     [======================)
 *     spare          like's excess, idle ones first               [=========)
 *     the new one    picked: all that is left                     [=========)   and moved to now
 *
 * The nodes are fenced meanwhile. No helper is ever left where it would keep a job from starting.
 * A follower that dies, or a slurmctld that goes back to what it last saved, can leave any of these
 * in the staging area, so that is cleared before each use.
 */

#include "follow/names.h"
#include "follow/slurm/slurm.h"

enum {
    WINDOW = 10,
    /* Helpers are picked this far ahead, so that they can still be moved. */
    LEAD = 6,
    /* A stand-in that is to shed cores starts this late, so that its idle ones can be picked. */
    SHEDDING_DELAY = 25,
    SHORT_FENCE = 20,
};

#define IGNORING_JOBS WORDS("Flags=IGNORE_JOBS,NO_HOLD_JOBS_AFTER_END")

static const struct span first_window = {.start = STAGING, .end = STAGING + WINDOW};
static const struct span second_window = {.start = STAGING + WINDOW,
                                          .end = STAGING + WINDOW + WINDOW};

/* With these flags Slurm checks nothing, and the jobs in it pass the fence. */
static bool move_to(struct step *step, const char *name, int64_t start, int64_t end)
{
    return slurm_update(step, name,
                        WORDS("Flags+=IGNORE_JOBS,OVERLAP", slurm_time("EndTime", end).text,
                              start < 0 ? NULL : slurm_time("StartTime", start).text));
}

static bool end_at(struct step *step, const char *name, int64_t end)
{
    return move_to(step, name, -1, end);
}

static bool cut_short(struct step *step, struct hold *hold, int64_t end)
{
    if (!end_at(step, hold->name, end))
        return false;
    hold->end = end;
    return true;
}

bool slurm_postpone(struct step *step, struct hold *hold)
{
    if (!move_to(step, hold->name, PARKING, PARKING + WINDOW))
        return false;
    hold->start = PARKING;
    hold->end = PARKING + WINDOW;
    return true;
}

static bool clear_staging(struct step *step)
{
    for (guint i = 0; i < step->cluster->holds->len; i++) {
        struct hold *hold = step->cluster->holds->pdata[i];
        if (hold->end == NEVER || hold->end <= SLURM_NEVER || hold->start >= PARKING ||
            !name_is_own(hold->name, step->backend->tag))
            continue;
        if (!(hold->start >= SLURM_NEVER ? slurm_postpone(step, hold)
                                         : cut_short(step, hold, NEVER)))
            return false;
    }
    return slurm_clear_scratch(step);
}

/* So many cores and GPUs of one node. */
struct lot {
    int64_t node, cores, gpus;
};

/* The same for several nodes. */
struct lots {
    GArray *cores, *gpus;
};

static void lots_clear(struct lots *lots)
{
    g_array_unref(lots->cores);
    g_array_unref(lots->gpus);
}

static struct lot lot_in(const GArray *cores, const GArray *gpus, int64_t node)
{
    return (struct lot){node, ranges_at(cores, node), ranges_at(gpus, node)};
}

static void lots_add(struct lots *lots, struct lot lot)
{
    g_autoptr(GArray) cores = ranges_of(lot.node, lot.node + 1, lot.cores);
    g_autoptr(GArray) gpus = ranges_of(lot.node, lot.node + 1, lot.gpus);
    ranges_add(lots->cores, cores);
    ranges_add(lots->gpus, gpus);
}

/* All else that its node has; but no GPUs, unless they matter. */
static struct lot others_than(const struct cluster *cluster, struct lot lot, bool with_gpus)
{
    struct shape shape = cluster_node(cluster, lot.node)->shape;
    return (struct lot){lot.node, MAX(0, shape.cores - lot.cores),
                        with_gpus ? MAX(0, shape.gpus - lot.gpus) : 0};
}

/* Makes a helper, which lasts until the scratch is cleared, and moves it to `then` unless that is
 * NULL. There is none for no cores. */
static bool pick(struct step *step, const char *role, struct lot lot, struct span window, bool idle,
                 const struct span *then)
{
    struct slurm *slurm = slurm_of(step);
    struct short_text name =
        slurm_scratch_name(slurm, short_text_of("%s%u", role, slurm->scratch->len).text);
    g_autoptr(GArray) cores = ranges_of(lot.node, lot.node + 1, lot.cores);
    g_autoptr(GArray) gpus = ranges_of(lot.node, lot.node + 1, lot.gpus);
    struct hold helper = {
        .name = name.text, .start = window.start, .end = window.end, .cores = cores, .gpus = gpus};
    if (lot.cores == 0)
        return true;
    if (!step_claim(step) || !slurm_create(step, &helper, idle ? WORDS(NULL) : IGNORING_JOBS))
        return false;
    g_ptr_array_add(slurm->scratch, g_strdup(name.text));
    return !then || move_to(step, name.text, then->start, then->end);
}

static struct span next_seconds(void)
{
    int64_t start = real_now() + LEAD;
    return (struct span){.start = start, .end = start + WINDOW};
}

/* All the cores of these nodes, but for these. */
static GArray *complement(const struct cluster *cluster, const GArray *cores)
{
    GArray *rest = ranges_new();
    FOR_EACH (const struct range, range, cores)
        for (int64_t node = range->first; node < range->stop; node++)
            ranges_append(rest, node, node + 1,
                          MAX(0, cluster_node(cluster, node)->shape.cores - range->each));
    return rest;
}

/* The most that can be gained on each node: what no job outside and no other hold has. */
static GArray *within_reach(const struct cluster *cluster, const struct hold *hold,
                            const GArray *kept)
{
    int64_t time = MAX(hold->start, cluster->now);
    g_autoptr(GArray) taken = cluster_busy_cores(cluster, hold->cores, NULL, time);
    g_autoptr(GArray) unwanted = complement(cluster, hold->cores);
    ranges_subtract(taken, unwanted);
    GArray *gain = g_array_copy(hold->cores);
    ranges_subtract(gain, kept);
    ranges_subtract(gain, taken);
    return gain;
}

static bool has_later_holds(const struct cluster *cluster, const struct hold *hold)
{
    for (guint i = 0; i < cluster->holds->len; i++) {
        const struct hold *other = cluster->holds->pdata[i];
        if (other->start > cluster->now && holds_overlap(other, hold, cluster->now))
            return true;
    }
    return false;
}

/* No window may reach into the fence. The next seconds tell which cores are idle, but not which are
 * reserved later; for that, the fence is made to end soon, and the window is what follows it. Slurm
 * takes a job to have its cores at the very second of its limit. */
static bool choose_window(struct step *step, const struct hold *hold, struct span *window)
{
    const struct slurm *slurm = slurm_of(step);
    int64_t soon = real_now() + SHORT_FENCE;
    if (hold->end <= soon + 1 || (hold->start <= soon && !has_later_holds(step->cluster, hold))) {
        *window = (struct span){0};
        return true;
    }
    *window =
        (struct span){.start = MIN(MAX(hold->start, soon) + 1, hold->end - 1), .end = hold->end};
    return slurm->fence_end <= window->start || slurm_end_fence_at(step, soon);
}

/* Slurm doesn't tell which GPUs it has picked, and takes those of the follower's other holds if too
 * few are left. So it is asked only where enough are sure to be, even if no two holds that meet the
 * window have the same. */
static bool has_gpus_left(const struct cluster *cluster, struct lot lot, struct span window)
{
    int64_t taken = lot.gpus;
    g_autoptr(GPtrArray) meeting = g_ptr_array_new();
    for (guint i = 0; lot.gpus > 0 && i < cluster->holds->len; i++) {
        const struct hold *other = cluster->holds->pdata[i];
        if (other->start < window.end && other->end > window.start &&
            ranges_at(other->gpus, lot.node) > 0) {
            taken += ranges_at(other->gpus, lot.node);
            g_ptr_array_add(meeting, other->name);
        }
    }
    FOR_EACH (const struct job, job, meeting->len > 0 ? cluster->jobs : NULL)
        if (job->gpus && job->end >= window.start &&
            !(job->holds &&
              g_ptr_array_find_with_equal_func(meeting, job->holds, g_str_equal, NULL)))
            taken += ranges_at(job->gpus, lot.node);
    return taken <= cluster_node(cluster, lot.node)->shape.gpus;
}

/* Cores alone are taken as far as there are any, but GPUs all at once, and with a core at least. */
static bool pick_piece(struct step *step, struct lot lot, struct span window, struct lots *got)
{
    if (cluster_node(step->cluster, lot.node)->down || !has_gpus_left(step->cluster, lot, window))
        return true;
    for (lot.cores = MAX(lot.cores, lot.gpus > 0); lot.cores > 0;
         lot.cores = lot.gpus ? 0 : lot.cores / 2) {
        if (pick(step, "piece", lot, window, true, &first_window)) {
            lots_add(got, lot);
            return true;
        }
        if (step->failure->code != FAILURE_REFUSED)
            return false;
    }
    return true;
}

/* Adds to `got` what it can of what the hold lacks, as pieces in the staging area. */
static bool pick_pieces(struct step *step, const struct hold *hold, struct lots *got)
{
    g_autoptr(GArray) gain =
        hold->gpus->len ? g_array_copy(hold->cores) : within_reach(step->cluster, hold, got->cores);
    g_autoptr(GArray) gpus = g_array_copy(hold->gpus);
    if (hold->gpus->len > 0)
        ranges_subtract(gain, got->cores);
    ranges_subtract(gpus, got->gpus);
    struct span window;
    if (gain->len + gpus->len == 0)
        return true;
    if (!choose_window(step, hold, &window))
        return false;
    FOR_EACH (const struct range, range, hold->cores)
        for (int64_t node = range->first; node < range->stop; node++)
            if (!pick_piece(step, lot_in(gain, gpus, node), window.end ? window : next_seconds(),
                            got))
                return false;
    return slurm_fence(step, hold->cores);
}

/* Sets aside idle cores and GPUs of a stand-in that has not started yet, so that those of its jobs
 * are kept, and takes them off `excess`. */
static bool shed_idle(struct step *step, const struct hold *like, struct lot *excess)
{
    struct lot own = lot_in(like->cores, like->gpus, excess->node);
    struct lot idle = own;
    FOR_EACH (const struct job, job, step->cluster->jobs) {
        if (job->running && job_names(job, like->name)) {
            idle.cores -= ranges_at(job->cores, own.node);
            idle.gpus -= job->gpus ? ranges_at(job->gpus, own.node) : 0;
        }
    }
    struct lot spare = {own.node, MIN(idle.cores, excess->cores), excess->gpus};
    struct span window = next_seconds();
    if (idle.cores == own.cores || spare.cores <= 0 || like->start < window.end ||
        (spare.gpus > 0 && (spare.gpus > idle.gpus || spare.cores < excess->cores)))
        return true;
    struct span before = {.start = STAGING - WINDOW, .end = STAGING};
    if (!pick(step, "screen", others_than(step->cluster, own, own.gpus > 0), before, false,
              &window) ||
        !pick(step, "spare", spare, window, true, &second_window))
        return !step_is_over(step);
    excess->cores -= spare.cores;
    excess->gpus -= spare.gpus;
    return true;
}

/* Makes the hold from what is in the staging area's first window. Slurm may be told only totals, so
 * on each node just the hold's own are left for it. */
static bool create_from_staging(struct step *step, const struct hold *hold, const struct hold *like,
                                const struct lots *present)
{
    struct span both = {.start = first_window.start, .end = second_window.end};
    FOR_EACH (const struct range, range, hold->cores) {
        for (int64_t node = range->first; node < range->stop; node++) {
            struct lot has = lot_in(present->cores, present->gpus, node);
            struct lot excess = {node, has.cores - range->each,
                                 has.gpus - ranges_at(hold->gpus, node)};
            if ((like && excess.cores > 0 && !shed_idle(step, like, &excess)) ||
                !pick(step, "rest", others_than(step->cluster, has, has.gpus > 0), both, false,
                      NULL) ||
                !pick(step, "spare", excess, second_window, false, NULL))
                return false;
        }
    }
    struct hold draft = *hold;
    draft.start = second_window.start;
    draft.end = second_window.end;
    return slurm_create(step, &draft, IGNORING_JOBS) &&
           move_to(step, hold->name, hold->start, hold->end);
}

/* Where Slurm doesn't tell how many of each node's cores a hold has, that shows in how many of the
 * others can be picked. */
static bool measure(struct step *step, struct hold *hold)
{
    g_autoptr(GArray) cores = ranges_new();
    bool ok = end_at(step, hold->name, first_window.end);
    FOR_EACH (const struct range, range, hold->cores) {
        for (int64_t node = range->first; ok && node < range->stop; node++) {
            int64_t left = cluster_node(step->cluster, node)->shape.cores;
            for (int64_t count = INT64_C(1) << g_bit_storage((gulong)left); ok && count > 0;
                 count /= 2) {
                if (count < left &&
                    pick(step, "gauge", (struct lot){node, count, 0}, first_window, false, NULL))
                    left -= count;
                else if (count < left)
                    ok = step->failure->code == FAILURE_REFUSED;
            }
            ranges_append(cores, node, node + 1, left);
        }
    }
    if (!ok || !end_at(step, hold->name, hold->end) || !slurm_clear_scratch(step))
        return false;
    hold->estimated = ranges_total(cores) != ranges_total(hold->cores);
    if (!hold->estimated) {
        g_hash_table_insert(slurm_of(step)->made, g_strdup(hold->name), g_array_copy(cores));
        hold_set_cores(hold, g_steal_pointer(&cores));
    }
    return true;
}

/* A helper needs a core, so GPUs can be shed only along with some. */
static bool can_shed(const struct hold *like, const struct hold *hold)
{
    g_autoptr(GArray) gpus = g_array_copy(like->gpus);
    g_autoptr(GArray) cores = g_array_copy(like->cores);
    ranges_subtract(gpus, hold->gpus);
    ranges_subtract(cores, hold->cores);
    ranges_drop(gpus, cores);
    return gpus->len == 0 || ranges_hull(hold->cores).stop - ranges_hull(hold->cores).first == 1;
}

/* Whether its cores are sure to be free for all of the new one's time, as far as that can be. */
static bool is_usable(const struct hold *like, const struct hold *hold, int64_t now)
{
    if (!like || like->clashes || like->start >= SLURM_NEVER || !can_shed(like, hold))
        return false;
    int64_t delay = name_is_stand_in(like->name) ? SHEDDING_DELAY : 0;
    return (hold_started(like, now + delay) && hold_started(hold, now)) ||
           (like->start <= hold->start && like->end >= hold->end);
}

/* A hold whose cores are of no use to its successor must not keep that from picking them. */
static bool make_way(struct step *step, struct hold *like, const struct hold *hold)
{
    if (!holds_overlap(like, hold, 0) || like->start >= PARKING)
        return true;
    if (like->start > real_now() + LEAD)
        return slurm_postpone(step, like);
    return hold->start <= MAX(like->start, real_now()) || cut_short(step, like, hold->start);
}

static bool has_excess(const GArray *has, const GArray *wanted)
{
    g_autoptr(GArray) excess = g_array_copy((GArray *)has);
    ranges_subtract(excess, wanted);
    return excess->len > 0;
}

/* Cuts the hold down to what is present. A stand-in that is to shed some has it all, for now. */
static void settle_for(struct hold *hold, const struct lots *kept, const struct lots *present)
{
    if (name_is_stand_in(hold->name) && has_excess(kept->cores, hold->cores) &&
        hold_started(hold, real_now()) && hold->end > real_now() + 2 * (int64_t)SHEDDING_DELAY) {
        hold->start = real_now() + SHEDDING_DELAY;
        ranges_raise(hold->cores, present->cores);
        ranges_raise(hold->gpus, present->gpus);
    }
    ranges_limit(hold->cores, present->cores);
    ranges_limit(hold->gpus, present->gpus);
}

static bool assemble(struct step *step, struct hold *hold, const struct hold *like)
{
    __attribute__((cleanup(lots_clear))) struct lots kept = {
        like ? g_array_copy(like->cores) : ranges_new(),
        like ? g_array_copy(like->gpus) : ranges_new()};
    ranges_keep(kept.cores, hold->cores);
    ranges_keep(kept.gpus, hold->cores);
    __attribute__((cleanup(lots_clear))) struct lots present = {g_array_copy(kept.cores),
                                                                g_array_copy(kept.gpus)};
    if (!pick_pieces(step, hold, &present))
        return false;
    if ((has_excess(hold->cores, kept.cores) || has_excess(hold->gpus, kept.gpus)) &&
        ranges_equal(present.cores, kept.cores))
        return slurm_busy(step);
    settle_for(hold, &kept, &present);
    if (!like || kept.cores->len == 0)
        return create_from_staging(step, hold, NULL, &present);
    bool ok = end_at(step, like->name, first_window.end) &&
              create_from_staging(step, hold, name_is_stand_in(hold->name) ? NULL : like, &present);
    struct failure first = *step->failure;
    bool restored = end_at(step, like->name, MAX(like->end, real_now() + WINDOW));
    if (!ok)
        *step->failure = first;
    return ok && restored;
}

/* With no fence in the way, Slurm can be asked for all of it at once. */
static bool create_outright(struct step *step, const struct hold *hold)
{
    int64_t now = real_now();
    struct hold draft = *hold;
    bool is_far = hold->start > now + LEAD && hold->start + 1 < hold->end;
    draft.start += is_far;
    return slurm_create(step, &draft, WORDS("Flags=NO_HOLD_JOBS_AFTER_END")) &&
           move_to(step, hold->name, is_far ? hold->start : -1, hold->end);
}

bool slurm_create_cores(struct step *step, struct hold *hold, struct hold *like)
{
    struct slurm *slurm = slurm_of(step);
    bool usable = is_usable(like, hold, real_now());
    bool fenced = ranges_meet(slurm->fence, hold->cores);
    if (!clear_staging(step) || (usable && like->estimated && !measure(step, like)))
        return false;
    usable = usable && !like->estimated;
    /* Nothing would show whether GPUs went to the right nodes, or are another's too. */
    bool in_pieces = like || fenced || hold->gpus->len > 0;
    bool made = !in_pieces && create_outright(step, hold);
    if (!made && (in_pieces || step->failure->code == FAILURE_REFUSED))
        made = slurm_fence(step, hold->cores) && (!like || usable || make_way(step, like, hold)) &&
               assemble(step, hold, usable ? like : NULL);
    if (made)
        g_hash_table_insert(slurm->made, g_strdup(hold->name), g_array_copy(hold->cores));
    return made;
}
