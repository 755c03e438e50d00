/* Targets for what the follower reads from a scheduler. This file stands in for follow/process.c,
 * so the input is the other program's output, and nothing is run. */
#include <string.h>

#include "follow/process.h"
#include "follow/slurm/slurm.h"
#include "fuzz.h"

static char **outputs; /* those that are still to be given */

/* squeue and sacct are asked to part their fields with a mark, for which the input has '|'. */
static char *mark_in(const char *const *argv)
{
    for (; *argv; argv++) {
        const char *first = strchr(*argv, '|');
        const char *last = first ? strchr(first + 1, '|') : NULL;
        if (last)
            return g_strndup(first, (size_t)(last - first) + 1);
    }
    return g_strdup("|");
}

bool process_run(const char *const *argv, char **environment, struct finished *finished,
                 struct failure *failure)
{
    (void)environment;
    if (!*outputs)
        return failed(failure, FAILURE_UNAVAILABLE, "%s is away", argv[0]);
    g_autofree char *mark = mark_in(argv);
    GString *output = g_string_new(*outputs++);
    g_string_replace(output, "|", mark, 0);
    *finished = (struct finished){true, g_string_free(output, FALSE), g_strdup("")};
    return true;
}

struct dialogue *dialogue_open(const char *program, struct failure *failure)
{
    (void)program;
    (void)failure;
    return g_malloc(1);
}

void dialogue_close(struct dialogue *dialogue)
{
    g_free(dialogue);
}

char *dialogue_ask(struct dialogue *dialogue, const char *line, struct failure *failure)
{
    (void)dialogue;
    (void)line;
    (void)failure;
    return g_strdup(*outputs ? *outputs : "");
}

static void check_cores(const struct cluster *cluster, const GArray *cores)
{
    FOR_EACH (const struct range, range, cores)
        REQUIRE(range->first >= 0 && range->stop <= cluster->nodes->len && range->each > 0);
}

static void read_history(struct backend *backend, struct cluster *cluster, struct failure *failure)
{
    struct follower follower = {.backend = backend};
    struct step *step = &(struct step){
        .follower = &follower, .backend = backend, .cluster = cluster, .failure = failure};
    g_autoptr(GArray) finished = g_array_new(FALSE, FALSE, sizeof(struct job));
    accepted(step->backend->verbs->history(step, 0, finished), step->failure);
    FOR_EACH (struct job, job, finished) {
        check_cores(step->cluster, job->cores);
        job_clear(job);
    }
    accepted(slurm_read_accounts(step), step->failure);
}

/* Takes over the back end. A line of %% parts one command's output from the next's. */
static void observe(struct backend *backend, const struct input *input)
{
    struct failure failure = {0};
    g_auto(GStrv) parts = g_strsplit(input->text, "%%\n", 0);
    struct cluster *cluster = cluster_create();
    outputs = parts;
    cluster->now = NOW;
    backend->tag = "em1";
    if (accepted(backend->verbs->observe_nodes(backend, cluster, &failure) &&
                     backend->verbs->observe_work(backend, cluster, &failure),
                 &failure)) {
        FOR_EACH (const struct job, job, cluster->jobs)
            check_cores(cluster, job->cores);
        for (guint i = 0; i < cluster->holds->len; i++)
            check_cores(cluster, ((const struct hold *)cluster->holds->pdata[i])->cores);
        if (backend->verbs->history)
            read_history(backend, cluster, &failure);
    }
    cluster_destroy(cluster);
    backend->verbs->destroy(backend);
}

static void fuzz_slurm(const struct input *input)
{
    observe(slurm_backend(NULL), input);
}

static void fuzz_exec(const struct input *input)
{
    observe(exec_backend("scheduler"), input);
}

const struct target follower_targets[] = {
    {"slurm", .run = fuzz_slurm},
    {"exec", fuzz_exec, .takes_json = true},
    {0},
};
