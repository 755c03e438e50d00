/* Markers, by which job_submit.lua knows a companion QoS from a site's own of a like name. Slurm
 * shows the script no QoS, but it does show the reservations. So each companion has one,
 * "TAG.~qos@NAME", which is after the end of all others and so holds nothing. */
#include "follow/slurm/slurm.h"

#define MARKER_START (PARKING + 1000)

struct short_text slurm_marker_name(const struct slurm *slurm, const char *qos)
{
    return slurm_scratch_name(slurm, short_text_of("qos@%s", qos).text);
}

/* Slurm takes no reservation of nothing. */
static GArray *any_node(const struct cluster *cluster)
{
    for (int64_t number = 0; number < cluster->nodes->len; number++) {
        const struct node *node = cluster_node(cluster, number);
        if (!node->down && !node->ignored && !node->licence)
            return ranges_of(number, number + 1, node->shape.cores);
    }
    return NULL;
}

static bool create_marker(struct step *step, const char *qos)
{
    struct short_text name = slurm_marker_name(slurm_of(step), qos);
    g_autoptr(GArray) node = any_node(step->cluster);
    struct hold marker = {.name = name.text,
                          .start = MARKER_START,
                          .end = MARKER_START + 1,
                          .cores = node,
                          .whole = true};
    if (!node)
        return true;
    if (!step->dry_run &&
        !(step_claim(step) && slurm_create(step, &marker, WORDS("Flags=IGNORE_JOBS,OVERLAP"))))
        return false;
    step_tell(step, "create %s, by which job_submit.lua knows that QoS", name.text);
    return true;
}

static bool remove_marker(struct step *step, const char *qos)
{
    struct short_text name = slurm_marker_name(slurm_of(step), qos);
    if (!step->dry_run && !(step_claim(step) && slurm_delete(step, name.text)))
        return false;
    step_tell(step, "remove %s", name.text);
    return true;
}

bool slurm_keep_markers(struct step *step)
{
    const struct slurm *slurm = slurm_of(step);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (slurm->qos, name, value)
        if (slurm_is_companion(slurm, name) && !json_object_get(slurm->markers, name) &&
            !create_marker(step, name))
            return false;
    json_object_foreach (slurm->markers, name, value)
        if (!slurm_is_companion(slurm, name) && !remove_marker(step, name))
            return false;
    return true;
}
