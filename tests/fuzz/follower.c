/* Targets for what the follower reads from a scheduler's commands. */
#include "follow/slurm/slurm.h"
#include "fuzz.h"

static void check_told(bool trouble, const char *text, void *context)
{
    (void)trouble;
    (void)context;
    REQUIRE(*text);
}

const struct follow_settings quiet_following = {
    .interval = 10, .lapse = 60, .assumed_limit = 3600, .tell = check_told};

static void check_amounts(const struct cluster *cluster, const GArray *amounts)
{
    FOR_EACH (const struct range, range, amounts)
        REQUIRE(range->first >= 0 && range->stop <= cluster->nodes->len && range->each > 0);
}

static void check_job(const struct cluster *cluster, const struct job *job)
{
    check_amounts(cluster, job->cores);
    check_amounts(cluster, job->gpus);
    check_amounts(cluster, job->mebibytes);
    check_amounts(cluster, job->licences);
}

void check_observed(const struct cluster *cluster)
{
    FOR_EACH (const struct node, node, cluster->nodes)
        REQUIRE(node->shape.cores > 0 && node->shape.mebibytes >= 0 && node->shape.gpus >= 0 &&
                node->threads > 0 &&
                cluster_node(cluster, cluster_number(cluster, node->name)) == node);
    FOR_EACH (const struct job, job, cluster->jobs)
        check_job(cluster, job);
    for (guint i = 0; i < cluster->holds->len; i++) {
        const struct hold *hold = cluster->holds->pdata[i];
        check_amounts(cluster, hold->cores);
        check_amounts(cluster, hold->gpus);
        check_amounts(cluster, hold->licences);
    }
}

static void read_history(struct step *step)
{
    g_autoptr(GArray) finished = g_array_new(FALSE, FALSE, sizeof(struct job));
    accepted(slurm_history(step, 0, finished), step->failure);
    FOR_EACH (struct job, job, finished) {
        check_job(step->cluster, job);
        job_clear(job);
    }
}

/* What is read only when it is needed: accounting, settings and partitions. */
static void read_rest_of_slurm(struct step *step)
{
    read_history(step);
    if (slurm_of(step)->has_accounting && accepted(slurm_read_accounts(step), step->failure)) {
        json_decref(slurm_users(step));
        g_strfreev(slurm_kept_qos(slurm_of(step)));
    }
    step->projects = json_pack("{s[] s[]}", "a", "b");
    FOR_EACH (const struct node, node, step->cluster->nodes) {
        g_autoptr(json_t) scheduler = json_object();
        slurm_describe(step, node, scheduler);
        REQUIRE(slurm_memory_per_core(slurm_of(step), node) * node->shape.cores <=
                node->shape.mebibytes);
    }
    g_autoptr(json_t) shares = json_pack("{s[{ss ss}]}", "shares", "project", "a", "qos", "a");
    slurm_check(step, shares);
}

/* Takes over the back end. */
static void observe(struct backend *backend, const struct input *input,
                    void (*read_rest)(struct step *step))
{
    struct failure failure = {0};
    struct follower *follower = follower_create(NULL, backend, &quiet_following);
    struct step step;
    replay_commands(input->text);
    backend->tag = "em1";
    if (accepted(step_open(&step, follower, &failure) && step_review(&step), &failure)) {
        check_observed(step.cluster);
        if (read_rest)
            read_rest(&step);
    }
    step_close(&step);
    follower_destroy(follower);
}

static void fuzz_slurm(const struct input *input)
{
    observe(slurm_backend(NULL), input, read_rest_of_slurm);
}

static void fuzz_exec(const struct input *input)
{
    observe(exec_backend("scheduler"), input, NULL);
}

const struct target follower_targets[] = {
    {"slurm", .run = fuzz_slurm},
    {"exec", fuzz_exec, .takes_json = true},
    {0},
};
