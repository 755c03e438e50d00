/* The fence: a reservation whose start floats half a minute ahead. No time limit is under a minute,
 * so no outsider's job can start on its nodes, while cores there can still be picked for the next
 * few seconds. Its end is fixed, so that it lapses unless it is tended. */
#include "follow/slurm/slurm.h"

enum {
    FLOAT_SECONDS = 30,
    WORKING_SECONDS = 90, /* that it is raised for */
    LEAST_SECONDS = 45,   /* that it has left whenever work under it begins */
};

struct short_text slurm_scratch_name(const struct slurm *slurm, const char *role)
{
    return short_text_of("%s.~%s", slurm->backend.tag, role);
}

bool slurm_clear_scratch(struct step *step)
{
    GPtrArray *scratch = slurm_of(step)->scratch;
    while (scratch->len > 0) {
        if (!slurm_delete(step, scratch->pdata[scratch->len - 1]))
            return false;
        g_ptr_array_set_size(scratch, (gint)scratch->len - 1);
    }
    return true;
}

static bool raise_fence(struct step *step, GArray *nodes, int64_t end)
{
    struct short_text name = slurm_scratch_name(slurm_of(step), "fence");
    int64_t start = real_now() + FLOAT_SECONDS;
    struct hold fence = {
        .name = name.text, .start = start, .end = end, .cores = nodes, .whole = true};
    return slurm_create(step, &fence, WORDS("Flags=TIME_FLOAT,IGNORE_JOBS,OVERLAP"));
}

/* Takes over the nodes. */
static bool set_fence(struct step *step, GArray *nodes, int64_t end)
{
    struct slurm *slurm = slurm_of(step);
    struct short_text name = slurm_scratch_name(slurm, "fence");
    g_autoptr(GArray) set = nodes;
    ranges_level(set, 1);
    g_autofree char *hosts = cluster_hostlist(step->cluster, set);
    g_autofree char *setting = g_strconcat("Nodes=", hosts, NULL);
    bool stands = slurm->fence &&
                  slurm_update(step, name.text, WORDS(setting, slurm_time("EndTime", end).text));
    if (!stands && ((slurm->fence && !slurm_found_none(step)) || !raise_fence(step, set, end)))
        return false;
    g_clear_pointer(&slurm->fence, g_array_unref);
    slurm->fence = g_steal_pointer(&set);
    slurm->fence_end = end;
    return true;
}

bool slurm_end_fence_at(struct step *step, int64_t end)
{
    return set_fence(step, g_array_copy(slurm_of(step)->fence), end);
}

bool slurm_fence(struct step *step, const GArray *nodes)
{
    const struct slurm *slurm = slurm_of(step);
    if (step->dry_run || nodes->len == 0)
        return true;
    g_autoptr(GArray) all = g_array_copy((GArray *)nodes);
    if (slurm->fence)
        ranges_add(all, slurm->fence);
    ranges_level(all, 1);
    return (ranges_equal(all, slurm->fence) && slurm->fence_end >= real_now() + LEAST_SECONDS) ||
           (step_claim(step) &&
            set_fence(step, g_steal_pointer(&all), real_now() + WORKING_SECONDS));
}

/* Leaves the fence around just these nodes, for so many seconds more at the most. */
static bool unfence(struct step *step, const GArray *nodes, int64_t seconds)
{
    struct slurm *slurm = slurm_of(step);
    g_autoptr(GArray) set = g_array_copy((GArray *)nodes);
    ranges_level(set, 1);
    int64_t left = slurm->fence_end - real_now();
    if (step->dry_run && set->len > 0 && !ranges_equal(set, slurm->fence)) {
        g_autofree char *hosts = cluster_hostlist(step->cluster, set);
        step_tell(step, "fence %s, so that the cores that come free there are kept", hosts);
    }
    if (step->dry_run || !slurm_clear_scratch(step))
        return step->dry_run;
    if (set->len == 0)
        return !slurm->fence || slurm_delete(step, slurm_scratch_name(slurm, "fence").text);
    if (ranges_equal(set, slurm->fence) && left <= seconds && left > seconds / 2)
        return true;
    return set_fence(step, g_steal_pointer(&set), real_now() + seconds);
}

/* Drops the nodes on which a fence would stall the jobs of a hold, and keep out nobody else. */
static void spare_whole_holds(const struct cluster *cluster, GArray *nodes)
{
    for (guint i = 0; nodes->len > 0 && i < cluster->holds->len; i++) {
        const struct hold *hold = cluster->holds->pdata[i];
        if (hold->whole && hold->start <= cluster->now && hold->end > cluster->now)
            ranges_drop(nodes, hold->cores);
    }
}

/* Fences what one hold has and another is to get, or the same is to keep while it is set aside. */
bool slurm_fence_handovers(struct step *step, const struct desired_holds *desired,
                           const GPtrArray *due)
{
    g_autoptr(GPtrArray) outdated = desired_outdated(step, desired);
    g_autoptr(GArray) nodes = g_array_copy(desired->awaited);
    spare_whole_holds(step->cluster, nodes);
    for (guint i = 0; i < due->len; i++) {
        const struct hold *wanted = ((const struct desired_hold *)due->pdata[i])->hold;
        for (guint j = 0; j < outdated->len; j++) {
            const struct hold *other = outdated->pdata[j];
            if (g_str_equal(other->name, wanted->name) ||
                !holds_overlap(other, wanted, step->cluster->now))
                continue;
            g_autoptr(GArray) shared = g_array_copy(wanted->cores);
            ranges_keep(shared, other->cores);
            ranges_add(nodes, shared);
        }
    }
    return slurm_fence(step, nodes) || step_warn_and_go_on(step, "the fence");
}

/* The fence stays where a hold waits for cores, so that each one that comes free is its. */
bool slurm_leave_fence(struct step *step, const struct desired_holds *desired)
{
    g_autoptr(GArray) nodes = g_array_copy(desired->awaited);
    for (guint i = 0; i < desired->all->len; i++) {
        const struct desired_hold *target = desired->all->pdata[i];
        if (target->kept || target->error != FAILURE_REFUSED || target->hold->whole ||
            !hold_started(target->hold, step->cluster->now))
            continue;
        const struct hold *has = cluster_hold(step->cluster, target->hold->name);
        g_autoptr(GArray) lacking = g_array_copy(target->hold->cores);
        if (has)
            ranges_subtract(lacking, has->cores);
        ranges_add(nodes, lacking);
    }
    spare_whole_holds(step->cluster, nodes);
    return (step_claim(step) && unfence(step, nodes, step->follower->settings.lapse)) ||
           step_warn_and_go_on(step, "the fence");
}
