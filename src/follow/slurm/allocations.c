/* Which cores, and how many GPUs and how much memory, a job has on each of its nodes. Only scontrol
 * tells, among text that users choose, and at length, so it is asked once for each job. */
#include <inttypes.h>
#include <string.h>

#include "count/calendar.h"
#include "follow/slurm/slurm.h"

enum {
    MOST_ASKED_SINGLY = 8 /* new jobs; for more, all jobs' details are read at once */
};

static int64_t threads_on(const struct cluster *cluster, const GArray *cores)
{
    return cluster_first_node(cluster, cores)->threads;
}

static bool is_partial(const struct cluster *cluster, const struct job *job)
{
    return job->running &&
           job->threads < ranges_total(job->cores) * threads_on(cluster, job->cores);
}

static struct short_text key_of(const struct job *job)
{
    return short_text_of("%s %" PRId64 " %" PRId64, job->name, job->start, job->threads);
}

/* Keeps "hosts ids memory gpus " for each " Nodes=hosts CPU_IDs=ids Mem=memory GRES=..." that comes
 * just before MinCPUsNode. A job's name or command can have a whole line in it, so a job that seems
 * to have that twice, or to be listed twice, is left unknown. */
static void read_allocation(GHashTable *found, char *line)
{
    static const char after[] = " MinCPUsNode=";
    char *name = g_strdup_printf("job-%" PRId64, slurm_number_at(line, "JobId"));
    char *end = strstr(line, after);
    bool trusted = end && !strstr(end + 1, after) && !g_hash_table_contains(found, name);
    if (trusted)
        *end = '\0';
    GString *text = g_string_new(NULL);
    for (const char *at = trusted ? g_strrstr(line, " CoreSpec=") : NULL;
         at && (at = strstr(at + 1, " Nodes="));) {
        g_autofree char *hosts = slurm_value(at, "Nodes");
        g_autofree char *ids = slurm_value(at, "CPU_IDs");
        g_autofree char *gres = slurm_value(at, "GRES");
        if (hosts && ids)
            g_string_append_printf(text, "%s %s %" PRId64 " %" PRId64 " ", hosts, ids,
                                   CLAMP(slurm_number_at(at, "Mem"), 0, MAX_MEBIBYTES),
                                   slurm_count_gpus(gres));
    }
    g_hash_table_insert(found, name, g_string_free(text, FALSE));
}

/* Of one job, which may have ended since; or of all, given NULL. */
static bool ask_allocations(struct slurm *slurm, const char *number, GHashTable *found,
                            struct failure *failure)
{
    g_autofree char *text =
        slurm_read(slurm, WORDS("scontrol", "-a", "-d", "-o", "show", "job", number), failure);
    char *rest = text;
    for (char *line = NULL; text && (line = slurm_cut(&rest, "\n"));)
        if (g_str_has_prefix(line, "JobId="))
            read_allocation(found, line);
    return text || (number && failure->code != FAILURE_UNAVAILABLE);
}

static bool learn_allocations(struct slurm *slurm, const struct cluster *cluster,
                              struct failure *failure)
{
    g_autoptr(GHashTable) earlier = slurm->allocations;
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    slurm->allocations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    FOR_EACH (struct job, job, cluster->jobs) {
        void *key = NULL;
        void *text = NULL;
        if (!is_partial(cluster, job))
            continue;
        if (g_hash_table_steal_extended(earlier, key_of(job).text, &key, &text))
            g_hash_table_insert(slurm->allocations, key, text);
        else
            g_ptr_array_add(unknown, job);
    }
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (unknown->len > MOST_ASKED_SINGLY && !ask_allocations(slurm, NULL, found, failure))
        return false;
    for (guint i = 0; i < unknown->len; i++) {
        const struct job *job = unknown->pdata[i];
        if (unknown->len <= MOST_ASKED_SINGLY &&
            !ask_allocations(slurm, strchr(job->name, '-') + 1, found, failure))
            return false;
        const char *text = g_hash_table_lookup(found, job->name);
        g_hash_table_insert(slurm->allocations, g_strdup(key_of(job).text),
                            g_strdup(text ? text : ""));
    }
    return true;
}

static void add_amount(GArray **amounts, int64_t node, int64_t each)
{
    if (each <= 0)
        return;
    *amounts = *amounts ? *amounts : ranges_new();
    g_array_append_vals(*amounts, &(struct range){node, node + 1, each}, 1);
}

/* Gives the job its GPUs and memory, and returns its core IDs. */
static GArray *take_allocation(const struct slurm *slurm, const struct cluster *cluster,
                               struct job *job)
{
    GArray *ids = ranges_new();
    g_autofree char *text = g_strdup(g_hash_table_lookup(slurm->allocations, key_of(job).text));
    char *rest = text;
    for (const char *hosts = NULL; (hosts = slurm_cut(&rest, " "));) {
        const char *cpus = slurm_cut(&rest, " ");
        int64_t mebibytes = slurm_number(slurm_cut(&rest, " "));
        int64_t gpus = slurm_number(slurm_cut(&rest, " "));
        g_autoptr(GArray) nodes = cluster_cores_of(cluster, hosts, NULL);
        FOR_EACH (const struct range, range, nodes) {
            for (int64_t node = range->first; node < range->stop; node++) {
                slurm_add_ids(ids, cpus, node, cluster_node(cluster, node)->threads);
                add_amount(&job->gpus, node, gpus);
                add_amount(&job->mebibytes, node, slurm->counts_memory ? mebibytes : 0);
            }
        }
    }
    if (job->gpus)
        ranges_tidy(job->gpus);
    if (job->mebibytes)
        ranges_tidy(job->mebibytes);
    ranges_tidy(ids);
    ranges_level(ids, 1);
    return ids;
}

/* The details count only if they agree with squeue, whose facts users can't forge. */
static void allocate(const struct slurm *slurm, const struct cluster *cluster, struct job *job)
{
    int64_t threads = threads_on(cluster, job->cores);
    g_autoptr(GArray) ids = take_allocation(slurm, cluster, job);
    g_autoptr(GArray) cores = cores_of_ids(ids);
    g_autoptr(GArray) room = job->cores;
    g_autoptr(GArray) unlisted = g_array_copy(room);
    ranges_limit(cores, room);
    ranges_drop(unlisted, cores);
    int64_t total = ranges_total(ids);
    bool agrees = unlisted->len == 0 && ranges_total(cores) == total &&
                  total * threads >= job->threads && total <= job->threads &&
                  g_array_index(ids, struct range, ids->len - 1).stop % MAX_PER_NODE <=
                      g_array_index(room, struct range, room->len - 1).each;
    job->cores =
        agrees ? g_steal_pointer(&cores) : cores_spread(room, units_for(job->threads, threads));
    job->core_ids = agrees ? g_steal_pointer(&ids) : NULL;
}

bool slurm_allocate(struct slurm *slurm, struct cluster *cluster, struct failure *failure)
{
    if (!learn_allocations(slurm, cluster, failure))
        return false;
    FOR_EACH (struct job, job, cluster->jobs)
        if (is_partial(cluster, job))
            allocate(slurm, cluster, job);
    return true;
}
