/* Slurm's accounting: its associations and QoS, as sacctmgr shows and changes them. */
#include <inttypes.h>

#include "follow/slurm/slurm.h"

enum {
    ACCOUNTS_TRUSTED_SECONDS = 30,
    NEW_QOS_PRIORITY = 1000,
};

/* The rows of one of sacctmgr's tables, each of three columns. */
static json_t *read_table(struct step *step, const char *const *argv, const char *const *keys)
{
    g_autofree char *text = slurm_read(slurm_of(step), argv, step->failure);
    g_autoptr(json_t) rows = text ? json_array() : NULL;
    char *rest = text;
    for (char *line = NULL; text && (line = slurm_cut(&rest, "\n"));) {
        g_auto(GStrv) cells = g_strsplit(line, "|", 0);
        if (g_strv_length(cells) != 3) {
            failure_set(step->failure, FAILURE_UNAVAILABLE,
                        "the output of 'sacctmgr' is not understood, at %s", quote(line).text);
            return NULL;
        }
        json_t *row = append_object(rows);
        for (int i = 0; i < 3; i++)
            put_text(row, keys[i], cells[i]);
    }
    return g_steal_pointer(&rows);
}

static void take_associations(struct slurm *slurm, json_t *associations)
{
    json_decref(slurm->associations);
    slurm->associations = json_incref(associations);
    g_hash_table_remove_all(slurm->associated);
    for (size_t i = 0; i < json_array_size(associations); i++) {
        const json_t *association = json_array_get(associations, i);
        const char *key = *text_of(association, "user") ? "user" : "account";
        g_hash_table_add(slurm->associated, g_strconcat(key, "=", text_of(association, key), NULL));
    }
}

static void take_qos(struct slurm *slurm, const json_t *rows)
{
    json_decref(slurm->qos);
    slurm->qos = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *limits = g_strdelimit(g_strdup(text_of(row, "limits")), ",", ' ');
        put_number(row, "limit", slurm_number_at(limits, "cpu"));
        json_object_set(slurm->qos, text_of(row, "name"), row);
    }
}

/* While accounting is down, what was last read will do. */
bool slurm_read_accounts(struct step *step)
{
    struct slurm *slurm = slurm_of(step);
    if (real_now() < slurm->accounts_read_at + ACCOUNTS_TRUSTED_SECONDS)
        return slurm->qos || invalid(step->failure, "Slurm's accounting can't be reached");
    g_autoptr(json_t) associations = read_table(
        step,
        ARGS("sacctmgr", "-n", "-P", "show", "association",
             short_text_of("cluster=%s", step->cluster->name).text, "format=account,user,qos"),
        ARGS("account", "user", "qos"));
    const char *const *show_qos =
        ARGS("sacctmgr", "-n", "-P", "show", "qos", "format=name,priority,grptres");
    g_autoptr(json_t) rows =
        associations ? read_table(step, show_qos, ARGS("name", "priority", "limits")) : NULL;
    slurm->accounts_read_at = real_now();
    slurm->accounts_read_for = step->follower->plan_digest;
    if (!rows) {
        step->failure->code = FAILURE_INVALID;
        return slurm->qos != NULL;
    }
    take_associations(slurm, associations);
    take_qos(slurm, rows);
    return true;
}

/* One that is missing is looked for again when the plan changes: it may have been added for that.
 */
bool slurm_lacks_association(struct step *step, const char *key, const char *name)
{
    struct slurm *slurm = slurm_of(step);
    g_autofree char *folded = g_ascii_strdown(name, -1);
    g_autofree char *exact = g_strconcat(key, "=", name, NULL);
    g_autofree char *lower = g_strconcat(key, "=", folded, NULL);
    while (slurm->needs_associations && slurm_read_accounts(step) &&
           !g_hash_table_contains(slurm->associated, exact) &&
           !g_hash_table_contains(slurm->associated, lower)) {
        if (slurm->accounts_read_for == step->follower->plan_digest)
            return true;
        slurm->accounts_read_at = 0;
    }
    return false;
}

bool slurm_manage(struct step *step, const char *const *argv)
{
    return step->dry_run || (step_claim(step) && slurm_do(step, argv));
}

bool slurm_ensure_qos(struct step *step, const char *name, const char *priority)
{
    json_t *all = slurm_of(step)->qos;
    json_t *qos = json_object_get(all, name);
    if (qos && (!priority || g_str_equal(priority, text_of(qos, "priority"))))
        return true;
    struct short_text value =
        priority ? short_text_of("%s", priority) : short_text_of("%d", NEW_QOS_PRIORITY);
    struct short_text setting = short_text_of("Priority=%s", value.text);
    struct short_text which = short_text_of("name=%s", name);
    if (!slurm_manage(step, qos ? ARGS("sacctmgr", "-i", "modify", "qos", "where", which.text,
                                       "set", setting.text)
                                : ARGS("sacctmgr", "-i", "add", "qos", which.text, setting.text)))
        return false;
    step_tell(step, "%s the QoS %s, with priority %s", qos ? "change" : "add", name, value.text);
    put(all, name, json_pack("{ss si}", "priority", value.text, "limit", -1));
    return true;
}

static bool has_qos(const json_t *association, const char *name)
{
    g_auto(GStrv) names = g_strsplit(text_of(association, "qos"), ",", 0);
    return g_strv_contains((const char *const *)names, name);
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

bool slurm_grant_qos(struct step *step, const char *qos, const char *project, const char *other)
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
        if (!slurm_manage(step, ARGS("sacctmgr", "-i", "modify", *user ? "user" : "account", "set",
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

bool slurm_limit_qos(struct step *step, const char *name, int64_t cpus)
{
    json_t *qos = json_object_get(slurm_of(step)->qos, name);
    if (number_of(qos, "limit") == cpus)
        return true;
    if (!slurm_manage(step, ARGS("sacctmgr", "-i", "modify", "qos", "where",
                                 short_text_of("name=%s", name).text, "set",
                                 short_text_of("GrpTRES=cpu=%" PRId64, cpus).text)))
        return false;
    step_tell(step, "limit the QoS %s to %s", name, counted(cpus, "CPU").text);
    put_number(qos, "limit", cpus);
    return true;
}
