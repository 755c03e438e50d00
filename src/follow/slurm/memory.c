/* The memory that Slurm gives jobs that ask for none. It reserves no memory, so part of a node can
 * be held only where such jobs, on the rest of it, leave that part its share. */
#include <string.h>

#include "base/size.h"
#include "follow/slurm/slurm.h"

/* Mebibytes. */
struct default_memory {
    int64_t per_core;        /* for one job */
    int64_t per_shared_core; /* for all the jobs that can be on a core at once */
    int64_t per_gpu;         /* which a job with GPUs gets in place of the others */
};

static int64_t per_gpu_in(const char *defaults)
{
    g_autofree char *words = g_strdelimit(g_strdup(defaults ? defaults : ""), ",", ' ');
    return CLAMP(slurm_number_at(words, "DefMemPerGPU"), 0, MAX_MEBIBYTES);
}

/* Each is 0 if it is not set. */
struct memory_setting {
    int64_t per_cpu, per_job;
};

/* A partition that sets neither shows UNLIMITED, and has the cluster's. */
static struct memory_setting setting_in(const struct slurm *slurm, const char *line,
                                        const char *cpu_key, const char *job_key)
{
    int64_t per_cpu = slurm_number_at(line, cpu_key);
    int64_t per_job = slurm_number_at(line, job_key);
    if (per_cpu <= 0 && per_job <= 0) {
        per_cpu = slurm_number(slurm_setting(slurm, cpu_key));
        per_job = slurm_number(slurm_setting(slurm, job_key));
    }
    return (struct memory_setting){CLAMP(per_cpu, 0, MAX_MEBIBYTES),
                                   CLAMP(per_job, 0, MAX_MEBIBYTES)};
}

/* With no default, a job gets all of the node's. One that is over MaxMemPerCPU is given more cores,
 * and one that is over MaxMemPerNode doesn't start. */
static int64_t per_core_in(const struct slurm *slurm, const struct node *node, const char *line)
{
    struct memory_setting usual = setting_in(slurm, line, "DefMemPerCPU", "DefMemPerNode");
    struct memory_setting most = setting_in(slurm, line, "MaxMemPerCPU", "MaxMemPerNode");
    bool by_thread = strstr(slurm_setting(slurm, "SelectTypeParameters"), "CR_CPU");
    int64_t jobs = by_thread ? node->threads : 1;
    int64_t per_job = usual.per_cpu   ? usual.per_cpu * node->threads / jobs
                      : usual.per_job ? usual.per_job
                                      : MAX(1, node->shape.mebibytes);
    if (most.per_job && per_job > most.per_job)
        per_job = slurm->version >= MAY_CAP_MEMORY ? most.per_job : 0;
    return most.per_cpu ? MIN(per_job * jobs, most.per_cpu * node->threads) : per_job * jobs;
}

static int64_t jobs_on_a_core(const char *line)
{
    g_autofree char *sharing = slurm_value(line, "OverSubscribe");
    return sharing && g_str_has_prefix(sharing, "FORCE:")
               ? CLAMP(slurm_number(sharing + strlen("FORCE:")), 1, INT16_MAX)
               : 1;
}

/* The most in any of the node's partitions. A job that takes whole nodes keeps off one that is
 * partly reserved. */
static struct default_memory on_node(const struct slurm *slurm, const struct node *node)
{
    g_auto(GStrv) names = g_strsplit(node->partitions ? node->partitions : "", ",", 0);
    struct default_memory most = {0};
    for (char **name = names; slurm->counts_memory && *name; name++) {
        const char *line = slurm_partition_line(slurm, *name);
        if (slurm_is_exclusive(line))
            continue;
        g_autofree char *defaults = slurm_value(line, "JobDefaults");
        int64_t per_gpu = per_gpu_in(defaults);
        int64_t per_core = MIN(per_core_in(slurm, node, line), MAX_MEBIBYTES);
        if (per_gpu == 0)
            per_gpu = per_gpu_in(slurm_setting(slurm, "JobDefaults"));
        most.per_core = MAX(most.per_core, per_core);
        most.per_shared_core = MAX(most.per_shared_core, per_core * jobs_on_a_core(line));
        most.per_gpu = MAX(most.per_gpu, per_gpu);
    }
    return most;
}

/* At worst, one job of one core has all the GPUs. */
bool slurm_defaults_fit(const struct slurm *slurm, const struct node *node)
{
    struct default_memory memory = on_node(slurm, node);
    struct shape shape = node->shape;
    return shape.cores == 1 || (memory.per_shared_core <= shape.mebibytes / shape.cores &&
                                memory.per_gpu * shape.gpus <=
                                    shape.mebibytes - memory.per_shared_core * (shape.cores - 1));
}

bool slurm_count_default_memory(struct step *step, const struct node *node)
{
    int64_t per_core = on_node(slurm_of(step), node).per_core;
    const char *counted_now = text_of(json_object_get(step->pools, node->pool), "memory_per_core");
    int64_t least = 0;
    if (!counted_now || !memory_parse(counted_now, &least, step->failure) || per_core <= least ||
        per_core > node->pool_mebibytes / node->pool_cores)
        return true;
    g_autoptr(json_t) reply =
        step_write(step, json_pack("{ss ss ss}", "op", "pool.set", "pool", node->pool,
                                   "memory_per_core", memory_text(per_core).text));
    if (reply)
        step_tell(step, "count %s with each core of %s, as Slurm does", memory_text(per_core).text,
                  node->pool);
    return reply || step_warn_and_go_on(step, node->pool);
}

static bool is_alike(const struct node *a, const struct node *b)
{
    return a->partitions == b->partitions && a->threads == b->threads &&
           shape_equal(a->shape, b->shape);
}

void slurm_check_default_memory(const struct step *step, struct desired_hold *target)
{
    const struct node *checked = NULL;
    if (target->hold->whole || target->hold->maintenance)
        return;
    FOR_EACH (const struct range, range, target->hold->cores) {
        for (int64_t number = range->first; number < range->stop; number++) {
            const struct node *node = cluster_node(step->cluster, number);
            if (range->each >= node->shape.cores || (checked && is_alike(node, checked)))
                continue;
            checked = node;
            if (slurm_defaults_fit(slurm_of(step), node))
                continue;
            desired_fall_short(target, g_strdup_printf("other jobs get its memory on %s by "
                                                       "default; reserve whole nodes instead",
                                                       node->name));
            return;
        }
    }
}
