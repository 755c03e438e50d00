/* Reservations of cores, which Slurm can't resize and whose cores can't be named.
 *
 * All that Slurm offers is to pick the lowest cores that are unreserved in a window and, unless it
 * is told to ignore jobs, idle by its start. But a reservation keeps its cores when its times
 * change. So a set of cores is put together in windows that nothing else is in:
 *
 *                   now                          WORKSHOP    +10       +20
 *     like          [=============================================)
 *     pieces         picked idle, and moved to       [============)
 *     rest           picked: all the other cores     [======================)
 *     spare          idle ones of like's, to shed                 [=========)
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

#define IGNORING_JOBS ARGS("Flags=IGNORE_JOBS,NO_HOLD_JOBS_AFTER_END")

/* With these flags Slurm checks nothing, and the jobs in it pass the fence. */
static bool move_to(struct step *step, const char *name, int64_t start, int64_t end)
{
    return slurm_update(step, name,
                        ARGS("Flags+=IGNORE_JOBS,OVERLAP", slurm_time("EndTime", end).text,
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

/* Returns the helper's name, which lasts until the scratch is cleared, or NULL. */
static const char *pick(struct step *step, const char *role, GArray *cores, struct span window,
                        bool idle)
{
    struct slurm *slurm = slurm_of(step);
    struct short_text name =
        slurm_scratch_name(slurm, short_text_of("%s%u", role, slurm->scratch->len).text);
    struct hold helper = {
        .name = name.text, .start = window.start, .end = window.end, .cores = cores};
    if (!slurm_create(step, &helper, idle ? ARGS(NULL) : IGNORING_JOBS))
        return NULL;
    g_ptr_array_add(slurm->scratch, g_strdup(name.text));
    return slurm->scratch->pdata[slurm->scratch->len - 1];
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

/* Adds to `got` what it can of `gain`, as pieces in the staging area. */
static bool pick_pieces(struct step *step, const struct hold *hold, const GArray *gain, GArray *got)
{
    struct span window;
    if (gain->len == 0 || !choose_window(step, hold, &window))
        return gain->len == 0;
    FOR_EACH (const struct range, range, gain) {
        for (int64_t node = range->first; node < range->stop; node++) {
            int64_t lacking = cluster_node(step->cluster, node)->down ? 0 : range->each;
            for (int64_t count = lacking; count > 0; count /= 2) {
                g_autoptr(GArray) cores = ranges_of(node, node + 1, count);
                const char *piece =
                    pick(step, "piece", cores, window.end ? window : next_seconds(), true);
                if (piece ? !move_to(step, piece, STAGING, STAGING + WINDOW)
                          : step->failure->code != FAILURE_REFUSED)
                    return false;
                if (piece) {
                    ranges_add(got, cores);
                    break;
                }
            }
        }
    }
    return slurm_fence(step, hold->cores);
}

/* Sets aside idle cores of a stand-in that has not started yet, so that those of its jobs are kept.
 * If it has started after all, the highest-numbered go. */
static bool shed_idle(struct step *step, const struct hold *like, const GArray *excess,
                      const GArray *kept)
{
    g_autoptr(GArray) busy = cluster_busy_cores(step->cluster, kept, like->name, 0);
    g_autoptr(GArray) idle = g_array_copy((GArray *)kept);
    ranges_subtract(idle, busy);
    ranges_limit(idle, excess);
    ranges_keep(idle, busy);
    if (idle->len == 0 || like->start < next_seconds().end)
        return true;
    g_autoptr(GArray) own = g_array_copy((GArray *)kept);
    ranges_keep(own, idle);
    g_autoptr(GArray) others = complement(step->cluster, own);
    struct span before = {.start = STAGING - WINDOW, .end = STAGING};
    struct span window = next_seconds();
    const char *screen = others->len ? pick(step, "screen", others, before, false) : NULL;
    bool screened = others->len == 0 || (screen && move_to(step, screen, window.start, window.end));
    const char *spare = screened ? pick(step, "spare", idle, window, true) : NULL;
    if (spare)
        return move_to(step, spare, STAGING + WINDOW, STAGING + 2 * (int64_t)WINDOW);
    return step->failure->code != FAILURE_UNAVAILABLE;
}

/* Makes the hold from the cores that are in the staging area's first window. */
static bool create_from_staging(struct step *step, const struct hold *hold, const GArray *present)
{
    g_autoptr(GArray) others = complement(step->cluster, present);
    struct hold draft = *hold;
    draft.start = STAGING + WINDOW;
    draft.end = draft.start + WINDOW;
    return (others->len == 0 ||
            pick(step, "rest", others, (struct span){.start = STAGING, .end = draft.end}, false)) &&
           slurm_create(step, &draft, IGNORING_JOBS) &&
           move_to(step, hold->name, hold->start, hold->end);
}

/* Where Slurm doesn't tell how many of each node's cores a hold has, that shows in how many of the
 * others can be picked. */
static bool measure(struct step *step, struct hold *hold)
{
    struct span window = {.start = STAGING, .end = STAGING + WINDOW};
    g_autoptr(GArray) cores = ranges_new();
    bool ok = end_at(step, hold->name, window.end);
    FOR_EACH (const struct range, range, hold->cores) {
        for (int64_t node = range->first; ok && node < range->stop; node++) {
            int64_t left = cluster_node(step->cluster, node)->shape.cores;
            for (int64_t count = INT64_C(1) << g_bit_storage((gulong)left); ok && count > 0;
                 count /= 2) {
                g_autoptr(GArray) some = ranges_of(node, node + 1, count);
                if (count < left && pick(step, "gauge", some, window, false))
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

/* Whether its cores are sure to be free for all of the new one's time, as far as that can be. */
static bool is_usable(const struct hold *like, const struct hold *hold, int64_t now)
{
    if (!like || like->clashes || like->start >= SLURM_NEVER)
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

static bool assemble(struct step *step, struct hold *hold, const struct hold *like)
{
    g_autoptr(GArray) kept = like ? g_array_copy(like->cores) : ranges_new();
    ranges_keep(kept, hold->cores);
    g_autoptr(GArray) lacking = g_array_copy(hold->cores);
    g_autoptr(GArray) excess = g_array_copy(kept);
    g_autoptr(GArray) gain = within_reach(step->cluster, hold, kept);
    g_autoptr(GArray) present = g_array_copy(kept);
    ranges_subtract(lacking, kept);
    ranges_subtract(excess, hold->cores);
    if (!pick_pieces(step, hold, gain, present))
        return false;
    if (lacking->len > 0 && ranges_equal(present, kept))
        return failed(step->failure, FAILURE_REFUSED, "Requested nodes are busy");
    bool stands_in = name_is_stand_in(hold->name);
    if (stands_in && excess->len > 0 && hold_started(hold, real_now()) &&
        hold->end > real_now() + 2 * (int64_t)SHEDDING_DELAY) {
        hold->start = real_now() + SHEDDING_DELAY;
        hold_set_cores(hold, g_array_copy(present));
    } else {
        ranges_limit(hold->cores, present);
    }
    if (!like || kept->len == 0)
        return create_from_staging(step, hold, present);
    bool ok = end_at(step, like->name, STAGING + WINDOW) &&
              (stands_in || shed_idle(step, like, excess, kept)) &&
              create_from_staging(step, hold, present);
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
    return slurm_create(step, &draft, ARGS("Flags=NO_HOLD_JOBS_AFTER_END")) &&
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
    bool made = !like && !fenced && create_outright(step, hold);
    if (!made && (like || fenced || step->failure->code == FAILURE_REFUSED))
        made = slurm_fence(step, hold->cores) && (!like || usable || make_way(step, like, hold)) &&
               assemble(step, hold, usable ? like : NULL);
    if (made)
        g_hash_table_insert(slurm->made, g_strdup(hold->name), g_array_copy(hold->cores));
    return made;
}
