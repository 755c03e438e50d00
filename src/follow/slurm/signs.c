/* Signs, by which job_submit.lua knows a companion QoS from a site's own of a like name. Slurm
 * shows the script no QoS, but it does show the reservations. So each companion has one,
 * "TAG.~qos@NAME", which is after the end of all others and so holds nothing. */
#include "follow/slurm/slurm.h"

#define SIGN_START (PARKING + 1000)

struct short_text slurm_sign_name(const struct slurm *slurm, const char *qos)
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

static bool put_up(struct step *step, const char *qos)
{
    struct short_text name = slurm_sign_name(slurm_of(step), qos);
    g_autoptr(GArray) node = any_node(step->cluster);
    struct hold sign = {.name = name.text,
                        .start = SIGN_START,
                        .end = SIGN_START + 1,
                        .cores = node,
                        .whole = true};
    if (!node)
        return true;
    if (!step->dry_run &&
        !(step_claim(step) && slurm_create(step, &sign, WORDS("Flags=IGNORE_JOBS,OVERLAP"))))
        return false;
    step_tell(step, "create %s, by which job_submit.lua knows that QoS", name.text);
    return true;
}

static bool take_down(struct step *step, const char *qos)
{
    struct short_text name = slurm_sign_name(slurm_of(step), qos);
    if (!step->dry_run && !(step_claim(step) && slurm_delete(step, name.text)))
        return false;
    step_tell(step, "remove %s", name.text);
    return true;
}

bool slurm_keep_signs(struct step *step)
{
    const struct slurm *slurm = slurm_of(step);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (slurm->qos, name, value)
        if (slurm_is_companion(slurm, name) && !json_object_get(slurm->signs, name) &&
            !put_up(step, name))
            return false;
    json_object_foreach (slurm->signs, name, value)
        if (!slurm_is_companion(slurm, name) && !take_down(step, name))
            return false;
    return true;
}
