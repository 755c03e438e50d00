/* Owners' QoS, and how to put them back as they were found.
 *
 * That is kept in Slurm, in descriptions. One that a follower added has "earmark:TAG", and each
 * companion has "earmark:TAG:CPUS:GPUS", with the limits that the owner's QoS had before, and then
 * ":ACCOUNT" for each that a follower gave it to.
 */
#include <inttypes.h>
#include <string.h>

#include "follow/slurm/slurm.h"

#define NEW_PRIORITY "1000"

enum record_part {
    RECORD_CPUS = 2,
    RECORD_GPUS,
    RECORD_ACCOUNTS,
};

static struct short_text companion_of(const char *name)
{
    return short_text_of("%s" INSIDE_SUFFIX, name);
}

static struct short_text mark_of(const struct slurm *slurm)
{
    return short_text_of("earmark:%s", slurm->backend.tag);
}

static bool is_marked(const struct slurm *slurm, const json_t *qos)
{
    return qos && g_str_has_prefix(text_of(qos, "description"), mark_of(slurm).text);
}

static bool modify(struct step *step, const char *name, const char *setting)
{
    return slurm_manage(step, WORDS("sacctmgr", "-i", "modify", "qos", "where",
                                    short_text_of("name=%s", name).text, "set", setting));
}

static bool describe_as(struct step *step, const char *name, const char *description)
{
    g_autofree char *setting = g_strconcat("Description=", description, NULL);
    if (!modify(step, name, setting))
        return false;
    put_text(json_object_get(slurm_of(step)->qos, name), "description", description);
    return true;
}

static bool add(struct step *step, const char *name, const char *priority, const char *description)
{
    if (!slurm_manage(step,
                      WORDS("sacctmgr", "-i", "add", "qos", short_text_of("name=%s", name).text,
                            short_text_of("Priority=%s", priority).text,
                            short_text_of("Description=%s", description).text)))
        return false;
    step_tell(step, "add the QoS %s, with priority %s", name, priority);
    put(slurm_of(step)->qos, name,
        json_pack("{ss ss si si}", "priority", priority, "description", description, "cpus", -1,
                  "gpus", -1));
    return true;
}

static bool has_qos(const json_t *association, const char *name)
{
    g_auto(GStrv) names = g_strsplit(text_of(association, "qos"), ",", 0);
    return g_strv_contains((const char *const *)names, name);
}

static bool has_record(const json_t *qos)
{
    return g_str_has_prefix(text_of(qos, "description"), "earmark:");
}

/* The name without the suffix of a companion. */
static struct short_text stem_of(const char *name)
{
    size_t cut = g_str_has_suffix(name, INSIDE_SUFFIX) ? strlen(INSIDE_SUFFIX) : 0;
    return short_text_of("%.*s", (int)(strlen(name) - cut), name);
}

/* An owner's QoS may have that suffix too, but has only the mark. */
bool slurm_is_companion(const struct slurm *slurm, const char *name)
{
    const json_t *qos = json_object_get(slurm->qos, name);
    return qos && g_str_has_suffix(name, INSIDE_SUFFIX) && has_record(qos) &&
           (g_str_has_prefix(text_of(qos, "description"),
                             short_text_of("%s:", mark_of(slurm).text).text) ||
            g_strcmp0(text_of(slurm->ties, stem_of(name).text), name) == 0);
}

/* Accounting may be down, or not read yet. */
struct short_text slurm_asked_qos(const struct slurm *slurm, const char *name)
{
    return json_object_get(slurm->markers, name) || slurm_is_companion(slurm, name)
               ? stem_of(name)
               : short_text_of("%s", name);
}

/* Version 0.1.0 left no record. Its companion has nothing but the priority of the owner's QoS,
 * which it limited, and is for nobody who lacks that. */
static bool may_have_old_companion(const struct slurm *slurm, const char *name)
{
    struct short_text inside = companion_of(name);
    const json_t *own = json_object_get(slurm->qos, name);
    const json_t *companion = json_object_get(slurm->qos, inside.text);
    if (!own || !companion || flag_of(companion, "traced") || number_of(own, "cpus") < 0 ||
        !g_str_equal(text_of(companion, "description"), inside.text) ||
        !g_str_equal(text_of(companion, "priority"), text_of(own, "priority")) ||
        *text_of(companion, "limits"))
        return false;
    for (size_t i = 0; i < json_array_size(slurm->associations); i++) {
        const json_t *association = json_array_get(slurm->associations, i);
        if (has_qos(association, inside.text) && !has_qos(association, name))
            return false;
    }
    return true;
}

static bool is_within(const struct slurm *slurm, const char *account, const char *above)
{
    for (size_t depth = 0; account && depth <= json_object_size(slurm->parents); depth++) {
        if (g_ascii_strcasecmp(above, account) == 0)
            return true;
        account = text_of(slurm->parents, account);
    }
    return false;
}

/* One that the site has changed since it was added, or given to others, has become the site's. */
static bool is_as_added(const struct slurm *slurm, const char *name, const char *project)
{
    const json_t *own = json_object_get(slurm->qos, name);
    for (size_t i = 0; i < json_array_size(slurm->associations); i++) {
        const json_t *association = json_array_get(slurm->associations, i);
        if (has_qos(association, name) &&
            !is_within(slurm, text_of(association, "account"), project))
            return false;
    }
    return g_str_equal(text_of(own, "priority"), NEW_PRIORITY) &&
           g_str_equal(text_of(own, "description"), name) && !strchr(text_of(own, "limits"), ',');
}

/* Gives what version 0.1.0 added the record that it lacks. The limit is already a follower's. */
static bool adopt(struct step *step, const char *name, const char *project)
{
    const struct slurm *slurm = slurm_of(step);
    struct short_text inside = companion_of(name);
    enum old_qos added = OLD_QOS_NONE;
    if (!may_have_old_companion(slurm, name))
        return true;
    if (!slurm_trace_qos(step, name, &added))
        return false;
    put_flag(json_object_get(slurm->qos, inside.text), "traced", added == OLD_QOS_NONE);
    if (added == OLD_QOS_BOTH && is_as_added(slurm, name, project) &&
        !describe_as(step, name, mark_of(slurm).text))
        return false;
    return added == OLD_QOS_NONE ||
           describe_as(step, inside.text, short_text_of("%s:-1:-1", mark_of(slurm).text).text);
}

bool slurm_ensure_qos(struct step *step, const char *name, const char *project)
{
    const struct slurm *slurm = slurm_of(step);
    struct short_text inside = companion_of(name);
    json_t *companion = json_object_get(slurm->qos, inside.text);
    if (!adopt(step, name, project))
        return false;
    if (companion && !has_record(companion)) {
        put_text(slurm->ties, name, name);
        return invalid(step->failure,
                       "its share is not kept, since that needs the name %s, and the site has a "
                       "QoS of that name; give its policy another qos",
                       inside.text);
    }
    if (!json_object_get(slurm->qos, name) && !add(step, name, NEW_PRIORITY, mark_of(slurm).text))
        return false;
    const json_t *own = json_object_get(slurm->qos, name);
    const char *priority = text_of(own, "priority");
    if (!companion)
        return add(step, inside.text, priority,
                   short_text_of("%s:%" PRId64 ":%" PRId64, mark_of(slurm).text,
                                 number_of(own, "cpus"), number_of(own, "gpus"))
                       .text);
    if (!is_marked(slurm, companion))
        step_warn(step,
                  "the QoS %s is kept by another cluster's or database's follower too, and has "
                  "only one limit; "
                  "give each its own QoS",
                  name);
    if (g_str_equal(priority, text_of(companion, "priority")))
        return true;
    if (!modify(step, inside.text, short_text_of("Priority=%s", priority).text))
        return false;
    step_tell(step, "change the QoS %s, with priority %s", inside.text, priority);
    put_text(companion, "priority", priority);
    return true;
}

bool slurm_limit_qos(struct step *step, const char *name, int64_t cpus, int64_t gpus)
{
    json_t *qos = json_object_get(slurm_of(step)->qos, name);
    bool of_gpus = gpus >= 0 || number_of(qos, "gpus") >= 0;
    if (number_of(qos, "cpus") == cpus && number_of(qos, "gpus") == gpus)
        return true;
    if (!modify(step, name,
                short_text_of("GrpTRES=cpu=%" PRId64 "%s", cpus,
                              of_gpus ? short_text_of(",gres/gpu=%" PRId64, gpus).text : "")
                    .text))
        return false;
    if (cpus < 0)
        step_tell(step, "take the limit off the QoS %s", name);
    else
        step_tell(step, "limit the QoS %s to %s%s%s", name, counted(cpus, "CPU").text,
                  gpus < 0 ? "" : " and ", gpus < 0 ? "" : counted(gpus, "GPU").text);
    put_number(qos, "cpus", cpus);
    put_number(qos, "gpus", gpus);
    return true;
}

/* The first association that should have the QoS and doesn't: the project's own, or one that has
 * the other QoS. An account's comes before its users', who inherit from it. */
static const json_t *first_lacking(const struct slurm *slurm, const char *qos, const char *project,
                                   const char *other)
{
    for (size_t i = 0; i < json_array_size(slurm->associations); i++) {
        const json_t *association = json_array_get(slurm->associations, i);
        bool due = other ? has_qos(association, other)
                         : !*text_of(association, "user") &&
                               g_ascii_strcasecmp(text_of(association, "account"), project) == 0;
        if (due && !has_qos(association, qos))
            return association;
    }
    return NULL;
}

static bool grant(struct step *step, const char *qos, const char *project, const char *other)
{
    struct slurm *slurm = slurm_of(step);
    g_autofree char *previous = NULL;
    for (const json_t *lacking = NULL; (lacking = first_lacking(slurm, qos, project, other));) {
        const char *user = text_of(lacking, "user");
        const char *account = text_of(lacking, "account");
        struct short_text whom =
            short_text_of("%s%sthe account %s", user, *user ? " in " : "", account);
        if (g_strcmp0(previous, whom.text) == 0)
            return invalid(step->failure, "%s was given the QoS %s, but lacks it", whom.text, qos);
        g_free(previous);
        previous = g_strdup(whom.text);
        if (!slurm_manage(step, WORDS("sacctmgr", "-i", "modify", *user ? "user" : "account", "set",
                                      short_text_of("qos+=%s", qos).text, "where",
                                      short_text_of("cluster=%s", step->cluster->name).text,
                                      short_text_of("name=%s", *user ? user : account).text,
                                      *user ? short_text_of("account=%s", account).text : NULL)))
            return false;
        step_tell(step, "give the QoS %s to %s", qos, whom.text);
        slurm->accounts_read_at = step->dry_run ? slurm->accounts_read_at : 0;
        if (step->dry_run || !slurm_read_accounts(step))
            return step->dry_run;
    }
    return true;
}

bool slurm_grant_qos(struct step *step, const char *name, const char *project)
{
    const struct slurm *slurm = slurm_of(step);
    struct short_text inside = companion_of(name);
    const json_t *companion = json_object_get(slurm->qos, inside.text);
    const json_t *lacking = first_lacking(slurm, name, project, NULL);
    g_autofree char *record =
        lacking && is_marked(slurm, companion)
            ? g_strconcat(text_of(companion, "description"), ":", text_of(lacking, "account"), NULL)
            : NULL;
    return (!record || describe_as(step, inside.text, record)) &&
           grant(step, name, project, NULL) && grant(step, inside.text, NULL, name);
}

bool slurm_change_job_qos(struct step *step, struct job *job, const char *qos, const char *why)
{
    if (!slurm_manage(step, WORDS("scontrol", "update", short_text_of("JobId=%s", job->id).text,
                                  short_text_of("QOS=%s", qos).text)))
        return step_warn_and_go_on(step, short_text_of("job %s", job->id).text);
    step_tell(step, "give job %s the QoS %s, since it is %s", job->id, qos, why);
    job->qos = cluster_text(step->cluster, qos);
    return true;
}

GStrv slurm_kept_qos(const struct slurm *slurm)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    const char *name = NULL;
    json_t *qos = NULL;
    json_object_foreach (slurm->qos, name, qos)
        if (!slurm_is_companion(slurm, name) &&
            (is_marked(slurm, qos) ||
             is_marked(slurm, json_object_get(slurm->qos, companion_of(name).text))))
            g_strv_builder_add(names, name);
    return g_strv_builder_end(names);
}

/* The parts of the companion's description, or none if it is not ours. The caller frees them. */
static GStrv record_of(const struct slurm *slurm, const char *name)
{
    const json_t *companion = json_object_get(slurm->qos, companion_of(name).text);
    return g_strsplit(is_marked(slurm, companion) ? text_of(companion, "description") : "", ":", 0);
}

/* Whether a follower gave the QoS to the account, or to one above it. */
static bool was_granted(const struct slurm *slurm, GStrv record, const char *account)
{
    for (guint i = RECORD_ACCOUNTS; i < g_strv_length(record); i++)
        if (is_within(slurm, account, record[i]))
            return true;
    return false;
}

static bool restore_limits(struct step *step, const char *name, GStrv record)
{
    return g_strv_length(record) <= RECORD_GPUS ||
           slurm_limit_qos(step, name, slurm_number(record[RECORD_CPUS]),
                           slurm_number(record[RECORD_GPUS]));
}

bool slurm_close_qos(struct step *step, const char *name)
{
    const struct slurm *slurm = slurm_of(step);
    g_auto(GStrv) record = record_of(slurm, name);
    bool added = is_marked(slurm, json_object_get(slurm->qos, name));
    for (size_t i = 0; !added && i < json_array_size(slurm->associations); i++) {
        const json_t *association = json_array_get(slurm->associations, i);
        if (has_qos(association, name) &&
            !was_granted(slurm, record, text_of(association, "account")))
            return restore_limits(step, name, record);
    }
    return slurm_limit_qos(step, name, 0, -1);
}

/* Gives the pending jobs the usual QoS, and counts those that have this one still. Given a record,
 * it goes only by the jobs of the accounts in that. */
static bool clear_of_jobs(struct step *step, const char *name, GStrv record, int64_t *left)
{
    FOR_EACH (struct job, job, step->cluster->jobs) {
        if (g_strcmp0(job->qos, name) != 0 ||
            (record && !was_granted(slurm_of(step), record, job->account)))
            continue;
        if (!job->running && !slurm_change_job_qos(step, job, "normal", "no owner's any more"))
            return false;
        *left += g_strcmp0(job->qos, name) == 0;
    }
    return true;
}

static bool take_from(struct step *step, const char *name, const char *account)
{
    if (first_lacking(slurm_of(step), name, account, NULL) ||
        !json_object_get(slurm_of(step)->parents, account))
        return true;
    if (!slurm_manage(step, WORDS("sacctmgr", "-i", "modify", "account", "set",
                                  short_text_of("qos-=%s", name).text, "where",
                                  short_text_of("cluster=%s", step->cluster->name).text,
                                  short_text_of("name=%s", account).text)))
        return false;
    step_tell(step, "take the QoS %s from the account %s", name, account);
    return true;
}

static bool delete_qos(struct step *step, const char *name)
{
    if (!json_object_get(slurm_of(step)->qos, name))
        return true;
    if (!slurm_manage(step, WORDS("sacctmgr", "-i", "delete", "qos", "where",
                                  short_text_of("name=%s", name).text)))
        return false;
    step_tell(step, "remove the QoS %s", name);
    json_object_del(slurm_of(step)->qos, name);
    return true;
}

bool slurm_give_up_qos(struct step *step, const char *name)
{
    struct slurm *slurm = slurm_of(step);
    struct short_text inside = companion_of(name);
    g_auto(GStrv) record = record_of(slurm, name);
    guint parts = g_strv_length(record);
    bool added = is_marked(slurm, json_object_get(slurm->qos, name));
    bool withdrawn = added || parts > RECORD_ACCOUNTS;
    int64_t left = 0;
    if ((parts > 0 && !clear_of_jobs(step, inside.text, NULL, &left)) ||
        !clear_of_jobs(step, name, added ? NULL : record, &left))
        return false;
    if (left > 0 && step->undoing)
        step_warn(step, "the QoS %s stays while it has %s; undo again once they are over", name,
                  counted(left, "job").text);
    /* Nothing new starts under it meanwhile, unless no follower will be there to finish this. */
    if (left > 0 && withdrawn && !step->undoing)
        return slurm_close_qos(step, name);
    if ((left > 0 || !added) && !restore_limits(step, name, record))
        return false;
    if (left > 0)
        return true;
    for (guint i = RECORD_ACCOUNTS; !added && i < parts; i++)
        if (!take_from(step, name, record[i]))
            return false;
    bool ok = (parts == 0 || delete_qos(step, inside.text)) && (!added || delete_qos(step, name));
    slurm->accounts_read_at = step->dry_run ? slurm->accounts_read_at : 0;
    return ok;
}

bool slurm_undo_qos(struct step *step, const json_t *shares)
{
    if (!slurm_of(step)->has_accounting)
        return true;
    if (!slurm_read_accounts(step))
        return false;
    for (size_t i = 0; i < count_of(shares, "shares"); i++) {
        const json_t *share = item_of(shares, "shares", i);
        const char *qos = text_of(share, "qos");
        g_autofree char *name = qos ? g_ascii_strdown(qos, -1) : NULL;
        if (name && !adopt(step, name, text_of(share, "project")))
            return false;
    }
    g_auto(GStrv) names = slurm_kept_qos(slurm_of(step));
    for (char **name = names; *name; name++)
        if (!slurm_give_up_qos(step, *name))
            return false;
    return slurm_keep_markers(step);
}
