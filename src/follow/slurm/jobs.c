/* Reading Slurm's jobs. Users choose some of the text, even an account where there is no
 * accounting, so fields are parted by a mark that is new for each call. */
#include <inttypes.h>
#include <string.h>

#include "count/calendar.h"
#include "follow/slurm/slurm.h"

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
    QUEUE_LICENCES,
    QUEUE_COMMENT,
    QUEUE_FIELDS,
};

static const char queue_letters[] = "AiTuaqvCNSelrWk";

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

static bool is_number_or_word(const char *text)
{
    return slurm_number(text) >= 0 || text_index(text, WORDS("NONE", "N/A", "Unknown")) >= 0;
}

/* Whether a job in this state has given up its nodes, or is doing so. */
static bool is_over(const char *state)
{
    return text_index(state, WORDS("COMPLETING", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT",
                                   "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE",
                                   "OUT_OF_MEMORY", "STAGE_OUT", "REVOKED", "REQUEUE_FED")) >= 0;
}

static bool read_job(struct cluster *cluster, char **fields, struct failure *failure)
{
    const char *state = fields[QUEUE_STATE];
    const char *id = fields[QUEUE_ID];
    bool running = text_index(state, WORDS("RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED",
                                           "RESIZING", "SIGNALING")) >= 0;
    if (slurm_number(fields[QUEUE_NUMBER]) < 0 || !g_ascii_isdigit(*id) ||
        id[strspn(id, G_CSET_DIGITS "_+")] || !*state || state[strspn(state, G_CSET_A_2_Z "_")] ||
        (running &&
         (slurm_number(fields[QUEUE_START]) < 0 || slurm_number(fields[QUEUE_CPUS]) < 0 ||
          !is_number_or_word(fields[QUEUE_END]))))
        return invalid(failure, "job %s makes no sense", quote(id).text);
    if (!running && text_index(state, WORDS("PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT",
                                            "RESV_DEL_HOLD", "EXPEDITING")) < 0)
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
        .would_borrow = g_str_equal(fields[QUEUE_COMMENT], "preemptible"),
        .reason = running ? NULL : cluster_text(cluster, fields[QUEUE_REASON]),
        .start = slurm_number(fields[QUEUE_START]),
        .end = end < 0 ? NEVER : end,
        .limit = slurm_duration(fields[QUEUE_LIMIT]),
        .threads = slurm_number(fields[QUEUE_CPUS]),
    };
    /* A job can have no nodes, and only a burst buffer. */
    if (running && *fields[QUEUE_NODES] &&
        !(job.cores = cluster_cores_of(cluster, fields[QUEUE_NODES], failure)))
        return failed_in(failure, "job %s", id);
    if ((job.cores || !running) && !g_str_equal(fields[QUEUE_LICENCES], "(null)"))
        job.licences = slurm_licences_in(cluster, fields[QUEUE_LICENCES]);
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
        slurm_read(slurm, WORDS("squeue", "-a", "-h", "-r", "-S", "i", "-o", format->str), failure);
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

bool slurm_observe_jobs(struct slurm *slurm, struct cluster *cluster, struct failure *failure)
{
    if (!read_queue(slurm, cluster, failure))
        return false;
    struct short_text loan = slurm_loan_name(slurm);
    FOR_EACH (struct job, job, cluster->jobs) {
        job->preemptible = job_names(job, loan.text);
        if (job->qos && g_str_has_suffix(job->qos, INSIDE_SUFFIX))
            job->asked_qos = cluster_text(cluster, slurm_asked_qos(slurm, job->qos).text);
    }
    return slurm_allocate(slurm, cluster, failure);
}

bool slurm_could_start(const struct job *job)
{
    return !job->reason ||
           text_index(job->reason, WORDS("Dependency", "DependencyNeverSatisfied", "JobHeldUser",
                                         "JobHeldAdmin", "BeginTime", "JobArrayTaskLimit")) < 0;
}

enum past_field {
    PAST_NUMBER,
    PAST_USER,
    PAST_ACCOUNT,
    PAST_HOLD,
    PAST_HOLD_NUMBER,
    PAST_START,
    PAST_END,
    PAST_CPUS,
    PAST_NODES,
    PAST_TRES,
    PAST_FIELDS,
};

static const char past_columns[] =
    "JobIDRaw,User,Account,Reservation,ReservationId,Start,End,AllocCPUS,NodeList,AllocTRES";

static void read_finished(const struct step *step, char **fields, const char *hold, GArray *jobs)
{
    struct cluster *cluster = step->cluster;
    struct job job = {
        .name = cluster_text(cluster, short_text_of("job-%s", fields[PAST_NUMBER]).text),
        .user = cluster_text(cluster, fields[PAST_USER]),
        .account = cluster_text(cluster, fields[PAST_ACCOUNT]),
        .holds = cluster_text(cluster, hold),
        .preemptible = g_strcmp0(hold, slurm_loan_name(slurm_of(step)).text) == 0,
        .start = slurm_number(fields[PAST_START]),
        .end = slurm_number(fields[PAST_END]),
        .threads = slurm_number(fields[PAST_CPUS]),
    };
    g_autoptr(GArray) room = cluster_cores_of(cluster, fields[PAST_NODES], NULL);
    if (job.start < 0 || job.end < 0 || job.threads < 1 || room->len == 0)
        return;
    job.cores =
        cores_spread(room, units_for(job.threads, cluster_first_node(cluster, room)->threads));
    g_strdelimit(fields[PAST_TRES], ",", ' ');
    int64_t gpus = slurm_number_at(fields[PAST_TRES], "gres/gpu");
    ranges_level(room, MAX_PER_NODE);
    job.gpus = gpus > 0 ? cores_spread(room, MIN(gpus, MAX_PER_NODE)) : NULL;
    g_array_append_val(jobs, job);
}

/* Each run of a requeued job is listed. sacct has only the number of a reservation for a job that
 * started in its first second. */
bool slurm_history(struct step *step, int64_t since, GArray *jobs)
{
    if (!slurm_of(step)->has_accounting)
        return true;
    struct short_text mark = new_mark();
    g_autofree char *text =
        slurm_read(slurm_of(step),
                   WORDS("sacct", "-a", "-X", "-D", "-n", "-p",
                         short_text_of("--delimiter=%s", mark.text).text, "-S",
                         short_text_of("uts%" PRId64, since).text, "-E", "now", "-o", past_columns),
                   step->failure);
    g_autoptr(json_t) names = NULL;
    for (char *rest = text; text && *rest;) {
        char *fields[PAST_FIELDS];
        const char *line = rest;
        if (!cut_fields(&rest, mark.text, fields, PAST_FIELDS) ||
            slurm_number(fields[PAST_NUMBER]) < 0)
            return invalid(step->failure, "the output of 'sacct' is not understood, at %s",
                           quote(line).text);
        bool unnamed = !*fields[PAST_HOLD] && slurm_number(fields[PAST_HOLD_NUMBER]) > 0 &&
                       slurm_number(fields[PAST_END]) >= 0;
        if (unnamed && !names && !(names = slurm_past_holds(step, since)))
            return false;
        read_finished(step, fields,
                      unnamed ? text_of(names, fields[PAST_HOLD_NUMBER]) : fields[PAST_HOLD], jobs);
    }
    return text != NULL;
}
