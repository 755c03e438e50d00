/* Slurm's accounting: its associations and QoS, as sacctmgr shows and changes them. */
#include <inttypes.h>

#include "follow/slurm/slurm.h"

enum {
    ACCOUNTS_TRUSTED_SECONDS = 30,
    COLUMNS = 4,
};

/* The rows of one of sacctmgr's tables, each of four columns. The last may be free text. */
static json_t *read_table(struct step *step, const char *const *argv, const char *const *keys)
{
    g_autofree char *text = slurm_read(slurm_of(step), argv, step->failure);
    g_autoptr(json_t) rows = text ? json_array() : NULL;
    char *rest = text;
    for (char *line = NULL; text && (line = slurm_cut(&rest, "\n"));) {
        g_auto(GStrv) cells = g_strsplit(line, "|", COLUMNS);
        if (g_strv_length(cells) != COLUMNS) {
            failure_set(step->failure, FAILURE_UNAVAILABLE,
                        "the output of 'sacctmgr' is not understood, at %s", quote(line).text);
            return NULL;
        }
        json_t *row = append_object(rows);
        for (int i = 0; i < COLUMNS; i++)
            put_text(row, keys[i], cells[i]);
    }
    return g_steal_pointer(&rows);
}

static void take_associations(struct slurm *slurm, json_t *associations)
{
    json_decref(slurm->associations);
    slurm->associations = json_incref(associations);
    g_hash_table_remove_all(slurm->associated);
    json_decref(slurm->parents);
    slurm->parents = json_object();
    for (size_t i = 0; i < json_array_size(associations); i++) {
        const json_t *association = json_array_get(associations, i);
        const char *key = *text_of(association, "user") ? "user" : "account";
        g_hash_table_add(slurm->associated, g_strconcat(key, "=", text_of(association, key), NULL));
        if (!*text_of(association, "user"))
            put_text(slurm->parents, text_of(association, "account"),
                     *text_of(association, "parent") ? text_of(association, "parent") : NULL);
    }
}

static void take_qos(struct slurm *slurm, const json_t *rows)
{
    json_decref(slurm->qos);
    slurm->qos = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *limits = g_strdelimit(g_strdup(text_of(row, "limits")), ",", ' ');
        put_number(row, "cpus", slurm_number_at(limits, "cpu"));
        put_number(row, "gpus", slurm_number_at(limits, "gres/gpu"));
        json_object_set(slurm->qos, text_of(row, "name"), row);
    }
}

/* While accounting is down, what was last read will do. */
bool slurm_read_accounts(struct step *step)
{
    struct slurm *slurm = slurm_of(step);
    if (real_now() < slurm->accounts_read_at + ACCOUNTS_TRUSTED_SECONDS)
        return slurm->qos || invalid(step->failure, "Slurm's accounting can't be reached");
    g_autoptr(json_t) associations =
        read_table(step,
                   WORDS("sacctmgr", "-n", "-P", "show", "association",
                         short_text_of("cluster=%s", step->cluster->name).text,
                         "format=account,user,qos,parentname"),
                   WORDS("account", "user", "qos", "parent"));
    const char *const *show_qos =
        WORDS("sacctmgr", "-n", "-P", "show", "qos", "format=name,priority,grptres,description");
    g_autoptr(json_t) rows =
        associations
            ? read_table(step, show_qos, WORDS("name", "priority", "limits", "description"))
            : NULL;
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

json_t *slurm_past_holds(struct step *step, int64_t since)
{
    g_autoptr(json_t) rows = read_table(step,
                                        WORDS("sacctmgr", "-n", "-P", "show", "reservation",
                                              short_text_of("cluster=%s", step->cluster->name).text,
                                              short_text_of("start=uts%" PRId64, since).text,
                                              "format=id,timestart,timeend,name"),
                                        WORDS("id", "start", "end", "name"));
    json_t *names = rows ? json_object() : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        put_text(names, text_of(json_array_get(rows, i), "id"),
                 text_of(json_array_get(rows, i), "name"));
    return names;
}

json_t *slurm_transactions(struct step *step, const char *action, int64_t first, int64_t last)
{
    return read_table(step,
                      WORDS("sacctmgr", "-n", "-P", "show", "transactions",
                            short_text_of("Action=%s", action).text,
                            "format=timestamp,actor,where,info",
                            short_text_of("End=uts%" PRId64, last + 1).text,
                            first ? short_text_of("Start=uts%" PRId64, first).text : NULL),
                      WORDS("time", "actor", "where", "info"));
}

bool slurm_manage(struct step *step, const char *const *argv)
{
    return step->dry_run || (step_claim(step) && slurm_do(step, argv));
}

json_t *slurm_users(struct step *step)
{
    const struct slurm *slurm = slurm_of(step);
    if (!slurm->has_accounting || !slurm_read_accounts(step) ||
        json_array_size(slurm->associations) == 0)
        return NULL;
    g_autoptr(json_t) members = json_object();
    json_t *projects = json_array();
    for (size_t i = 0; i < json_array_size(slurm->associations); i++) {
        const json_t *association = json_array_get(slurm->associations, i);
        const char *account = text_of(association, "account");
        struct failure ignored;
        if (!text_check_label(text_of(association, "user"), &ignored) ||
            !text_check_name(account, &ignored) || g_str_equal(account, "root"))
            continue;
        if (!json_object_get(members, account))
            json_array_append_new(projects, json_pack("{ss sO}", "project", account, "members",
                                                      put_list(members, account)));
        append_text(json_object_get(members, account), text_of(association, "user"));
    }
    return projects;
}
