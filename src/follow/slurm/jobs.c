/* Reading Slurm's jobs. Users choose some of the text, even an account where there is no
 * accounting, so fields are parted by a mark that is new for each call. */
#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "count/calendar.h"
#include "follow/slurm/slurm.h"

enum {
    MOST_ASKED_SINGLY = 8 /* new jobs; for more, all jobs' details are read at once */
};

enum queue_field {
    QUEUE_NUMBER,
    QUEUE_ID,
    QUEUE_STATE,
    QUEUE_USER,
    QUEUE_ACCOUNT,
    QUEUE_QOS,
    QUEUE_HOLDS,
    QUEUE_CPUS,
    QUEUE_NODES,
    QUEUE_START,
    QUEUE_END,
    QUEUE_LIMIT,
    QUEUE_REASON,
    QUEUE_FIELDS,
};

static const char queue_letters[] = "AiTuaqvCNSelr";

static struct short_text new_mark(void)
{
    return short_text_of("|%08x|", g_random_int());
}

/* Takes the next line's fields, each of which has the mark after it. */
static bool cut_fields(char **text, const char *mark, char **fields, int count)
{
    for (int i = 0; i < count; i++)
        if (!(fields[i] = slurm_cut(text, mark)))
            return false;
    return *(*text)++ == '\n';
}

static const char *text_or_none(struct cluster *cluster, const char *text)
{
    return g_str_equal(text, "(null)") ? NULL : cluster_text(cluster, text);
}

/* Minutes and seconds, with hours and days in front if there are any; or a word for no limit. */
static int64_t read_limit(const char *text)
{
    struct failure ignored;
    int64_t seconds = 0;
    const char *hours = strchr(text, ':') == strrchr(text, ':') ? "0:" : "";
    return g_ascii_isdigit(*text) &&
                   duration_parse(short_text_of("%s%s", hours, text).text, &seconds, &ignored)
               ? seconds
               : NEVER;
}

static bool is_number_or_word(const char *text)
{
    return slurm_number(text) >= 0 || text_index(text, ARGS("NONE", "N/A", "Unknown")) >= 0;
}

/* Whether a job in this state has given up its nodes, or is doing so. */
static bool is_over(const char *state)
{
    return text_index(state, ARGS("COMPLETING", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT",
                                  "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE",
                                  "OUT_OF_MEMORY", "STAGE_OUT", "REVOKED", "REQUEUE_FED")) >= 0;
}

static bool read_job(struct cluster *cluster, char **fields, struct failure *failure)
{
    const char *state = fields[QUEUE_STATE];
    const char *id = fields[QUEUE_ID];
    bool running = text_index(state, ARGS("RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED",
                                          "RESIZING", "SIGNALING")) >= 0;
    if (slurm_number(fields[QUEUE_NUMBER]) < 0 || !g_ascii_isdigit(*id) ||
        id[strspn(id, G_CSET_DIGITS "_+")] || !*state || state[strspn(state, G_CSET_A_2_Z "_")] ||
        (running &&
         (slurm_number(fields[QUEUE_START]) < 0 || slurm_number(fields[QUEUE_CPUS]) < 0 ||
          !is_number_or_word(fields[QUEUE_END]))))
        return invalid(failure, "job %s makes no sense", quote(id).text);
    if (!running && text_index(state, ARGS("PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT",
                                           "RESV_DEL_HOLD")) < 0)
        return is_over(state) || !*fields[QUEUE_NODES] ||
               invalid(failure, "job %s has nodes, in the unknown state %s", id, quote(state).text);
    int64_t end = slurm_number(fields[QUEUE_END]);
    struct job job = {
        .id = cluster_text(cluster, id),
        .name = cluster_text(cluster, short_text_of("job-%s", fields[QUEUE_NUMBER]).text),
        .user = text_or_none(cluster, fields[QUEUE_USER]),
        .account = text_or_none(cluster, fields[QUEUE_ACCOUNT]),
        .qos = text_or_none(cluster, fields[QUEUE_QOS]),
        .holds = text_or_none(cluster, fields[QUEUE_HOLDS]),
        .running = running,
        .reason = running ? NULL : cluster_text(cluster, fields[QUEUE_REASON]),
        .start = slurm_number(fields[QUEUE_START]),
        .end = end < 0 ? NEVER : end,
        .limit = read_limit(fields[QUEUE_LIMIT]),
        .threads = slurm_number(fields[QUEUE_CPUS]),
    };
    /* A job can have no nodes, and only a burst buffer. */
    if (running && *fields[QUEUE_NODES] &&
        !(job.cores = cluster_cores_of(cluster, fields[QUEUE_NODES], failure)))
        return failed_in(failure, "job %s", id);
    if (job.cores || !running)
        g_array_append_val(cluster->jobs, job);
    return true;
}

static bool read_queue(struct slurm *slurm, struct cluster *cluster, struct failure *failure)
{
    struct short_text mark = new_mark();
    g_autoptr(GString) format = g_string_new(NULL);
    for (const char *letter = queue_letters; *letter; letter++)
        g_string_append_printf(format, "%%%c%s", *letter, mark.text);
    g_autofree char *text =
        slurm_read(slurm, ARGS("squeue", "-a", "-h", "-r", "-S", "i", "-o", format->str), failure);
    for (char *rest = text; text && *rest;) {
        char *fields[QUEUE_FIELDS];
        const char *line = rest;
        if (!(cut_fields(&rest, mark.text, fields, QUEUE_FIELDS)
                  ? read_job(cluster, fields, failure)
                  : invalid(failure, "at %s", quote(line).text)))
            return failed_in(failure, "the output of 'squeue' is not understood");
    }
    return text != NULL;
}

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

/* Keeps "hosts ids " for each of the line's "  Nodes=hosts CPU_IDs=ids". A job's name can have a
 * whole line in it, so a job that seems to be listed twice is left unknown. */
static void read_allocation(GHashTable *found, const char *line)
{
    int64_t number = slurm_number_at(line, "JobId");
    char *name = g_strdup_printf("job-%" PRId64, number);
    GString *text = g_string_new(NULL);
    for (const char *at = line; (at = strstr(at + 1, "  Nodes="));) {
        g_autofree char *hosts = slurm_value(at, "Nodes");
        g_autofree char *ids = slurm_value(at, "CPU_IDs");
        if (hosts && ids && !g_hash_table_contains(found, name))
            g_string_append_printf(text, "%s %s ", hosts, ids);
    }
    g_hash_table_insert(found, name, g_string_free(text, FALSE));
}

/* Of one job, which may have ended since; or of all, given NULL. */
static bool ask_allocations(struct slurm *slurm, const char *number, GHashTable *found,
                            struct failure *failure)
{
    g_autofree char *text =
        slurm_read(slurm, ARGS("scontrol", "-a", "-d", "-o", "show", "job", number), failure);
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

static GArray *ids_in(const struct cluster *cluster, const char *allocation)
{
    GArray *ids = ranges_new();
    g_autofree char *text = g_strdup(allocation);
    char *rest = text;
    for (const char *hosts = NULL; (hosts = slurm_cut(&rest, " "));) {
        const char *cpus = slurm_cut(&rest, " ");
        g_autoptr(GArray) nodes = cluster_cores_of(cluster, hosts, NULL);
        FOR_EACH (const struct range, range, nodes)
            for (int64_t node = range->first; node < range->stop; node++)
                slurm_add_ids(ids, cpus, node, cluster_node(cluster, node)->threads);
    }
    ranges_tidy(ids);
    ranges_level(ids, 1);
    return ids;
}

/* The details count only if they agree with squeue, whose facts users can't forge. */
static void allocate(const struct slurm *slurm, const struct cluster *cluster, struct job *job)
{
    int64_t threads = threads_on(cluster, job->cores);
    g_autoptr(GArray) ids =
        ids_in(cluster, g_hash_table_lookup(slurm->allocations, key_of(job).text));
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

bool slurm_observe_jobs(struct slurm *slurm, struct cluster *cluster, struct failure *failure)
{
    if (!read_queue(slurm, cluster, failure) || !learn_allocations(slurm, cluster, failure))
        return false;
    FOR_EACH (struct job, job, cluster->jobs)
        if (is_partial(cluster, job))
            allocate(slurm, cluster, job);
    return true;
}

enum past_field {
    PAST_NUMBER,
    PAST_USER,
    PAST_ACCOUNT,
    PAST_HOLD,
    PAST_START,
    PAST_END,
    PAST_CPUS,
    PAST_NODES,
    PAST_FIELDS,
};

static void read_finished(struct cluster *cluster, char **fields, GArray *jobs)
{
    struct job job = {
        .name = cluster_text(cluster, short_text_of("job-%s", fields[PAST_NUMBER]).text),
        .user = cluster_text(cluster, fields[PAST_USER]),
        .account = cluster_text(cluster, fields[PAST_ACCOUNT]),
        .holds = cluster_text(cluster, fields[PAST_HOLD]),
        .start = slurm_number(fields[PAST_START]),
        .end = slurm_number(fields[PAST_END]),
        .threads = slurm_number(fields[PAST_CPUS]),
    };
    g_autoptr(GArray) room = cluster_cores_of(cluster, fields[PAST_NODES], NULL);
    if (job.start < 0 || job.end < 0 || job.threads < 1 || room->len == 0)
        return;
    job.cores = cores_spread(room, units_for(job.threads, threads_on(cluster, room)));
    g_array_append_val(jobs, job);
}

bool slurm_history(struct step *step, int64_t since, GArray *jobs)
{
    if (!slurm_of(step)->has_accounting)
        return true;
    struct short_text mark = new_mark();
    g_autofree char *text = slurm_read(
        slurm_of(step),
        ARGS("sacct", "-a", "-X", "-n", "-p", short_text_of("--delimiter=%s", mark.text).text, "-S",
             short_text_of("uts%" PRId64, since).text, "-E", "now", "-o",
             "JobIDRaw,User,Account,Reservation,Start,End,AllocCPUS,NodeList"),
        step->failure);
    for (char *rest = text; text && *rest;) {
        char *fields[PAST_FIELDS];
        const char *line = rest;
        if (!cut_fields(&rest, mark.text, fields, PAST_FIELDS) ||
            slurm_number(fields[PAST_NUMBER]) < 0)
            return invalid(step->failure, "the output of 'sacct' is not understood, at %s",
                           quote(line).text);
        read_finished(step->cluster, fields, jobs);
    }
    return text != NULL;
}
