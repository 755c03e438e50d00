/* Running Slurm's commands, and the spellings that they take and give. */
#include <inttypes.h>
#include <string.h>

#include "base/scan.h"
#include "follow/process.h"
#include "follow/slurm/slurm.h"

/* Variables such as SQUEUE_USERS would hide some of what there is. */
char **slurm_environment(void)
{
    char **environment = g_get_environ();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_regex_match_simple("^(SQUEUE_|SCONTROL_|SACCT|SLURM_CLUSTERS$)", *name, 0, 0))
            environment = g_environ_unsetenv(environment, *name);
    environment = g_environ_setenv(environment, "SLURM_TIME_FORMAT", "%s", TRUE);
    environment = g_environ_setenv(environment, "SLURM_BITSTR_LEN", "0", TRUE);
    return g_environ_setenv(environment, "LC_ALL", "C", TRUE);
}

/* Every failure exits with 1, so only the words tell them apart. Each phrase has a blank, and so
 * can't come from a name that a user chose. */
static enum failure_code classify(const char *words)
{
    if (g_regex_match_simple(
            "unable to contact|timed out|zero bytes|transport endpoint|in standby mode|"
            "temporarily unavailable|connection (refused|reset|failure|error|to)|"
            "authentication (error|credential)|: fatal: ",
            words, G_REGEX_CASELESS, 0))
        return FAILURE_UNAVAILABLE;
    bool passes =
        g_regex_match_simple("are busy|overlaps with|is in use|already started", words, 0, 0);
    return passes ? FAILURE_REFUSED : FAILURE_INVALID;
}

char *slurm_read(struct slurm *slurm, const char *const *argv, struct failure *failure)
{
    struct finished finished;
    if (!process_run(argv, slurm->environment, &finished, failure))
        return NULL;
    g_autofree char *output = finished.output;
    g_autofree char *errors = finished.errors;
    /* Silence means "none" only if the command doesn't also say that it got no answer. */
    if (finished.succeeded && (*output || classify(errors) != FAILURE_UNAVAILABLE))
        return g_steal_pointer(&output);
    char *words = g_strstrip(*errors ? errors : output);
    enum failure_code code = classify(words);
    words[strcspn(words, "\n")] = '\0';
    const char *lead = g_str_has_prefix(words, "Error ") ? strstr(words, ": ") : NULL;
    if (*words)
        failure_set(failure, code, "%.500s", lead ? lead + 2 : words);
    else
        failure_set(failure, FAILURE_UNAVAILABLE, "%s failed, and didn't say why", argv[0]);
    return NULL;
}

bool slurm_do(struct step *step, const char *const *argv)
{
    g_autofree char *output = slurm_read(slurm_of(step), argv, step->failure);
    return output != NULL;
}

struct short_text slurm_time(const char *key, int64_t time)
{
    if (time <= real_now())
        return short_text_of("%s=now", key);
    return short_text_of("%s=uts%" PRId64, key, time == NEVER ? SLURM_NEVER : time);
}

static void add_setting(GStrvBuilder *settings, const char *key, const char *value)
{
    g_autofree char *setting = g_strconcat(key, "=", value, NULL);
    g_strv_builder_add(settings, setting);
}

void slurm_add_access(GStrvBuilder *settings, const json_t *access)
{
    const char *key = NULL;
    json_t *names = NULL;
    json_object_foreach ((json_t *)access, key, names) {
        g_autoptr(GString) list = g_string_new(NULL);
        for (size_t i = 0; i < json_array_size(names); i++)
            g_string_append_printf(list, "%s%s", i ? "," : "",
                                   json_string_value(json_array_get(names, i)));
        add_setting(settings, key, list->str);
    }
}

/* Takes over the builder. */
static bool control(struct step *step, GStrvBuilder *words, const char *const *settings)
{
    g_strv_builder_addv(words, (const char **)settings);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_strv_builder_unref(words);
    return slurm_do(step, (const char *const *)argv);
}

static GStrvBuilder *command_on(const char *verb, const char *name)
{
    GStrvBuilder *words = g_strv_builder_new();
    g_strv_builder_add_many(words, "scontrol", verb, NULL);
    add_setting(words, "ReservationName", name);
    return words;
}

static GStrvBuilder *creation_of(const struct cluster *cluster, const struct hold *hold)
{
    GStrvBuilder *words = command_on("create", hold->name);
    g_autofree char *hosts = cluster_hostlist(cluster, hold->cores);
    add_setting(words, "Nodes", hosts);
    g_strv_builder_add(words, slurm_time("StartTime", hold->start).text);
    g_strv_builder_add(words, slurm_time("EndTime", hold->end).text);
    if (hold->access)
        slurm_add_access(words, hold->access);
    else
        add_setting(words, "Users", "root");
    g_autoptr(GString) counts = g_string_new(NULL);
    FOR_EACH (const struct range, range, hold->whole ? NULL : hold->cores)
        for (int64_t node = range->first; node < range->stop; node++)
            g_string_append_printf(counts, "%s%" PRId64, counts->len ? "," : "", range->each);
    if (counts->len > 0)
        add_setting(words, "CoreCnt", counts->str);
    return words;
}

bool slurm_create(struct step *step, const struct hold *hold, const char *const *settings)
{
    if (control(step, creation_of(step->cluster, hold), settings))
        return true;
    /* Cores are reserved in a partition, which is the default one if there is any. */
    const char *partitions = cluster_first_node(step->cluster, hold->cores)->partitions;
    if (!partitions || !strstr(step->failure->message, "default partition"))
        return false;
    GStrvBuilder *words = creation_of(step->cluster, hold);
    g_autofree char *partition = g_strndup(partitions, strcspn(partitions, ","));
    add_setting(words, "PartitionName", partition);
    return control(step, words, settings);
}

bool slurm_update(struct step *step, const char *name, const char *const *settings)
{
    return control(step, command_on("update", name), settings);
}

bool slurm_found_none(const struct step *step)
{
    return strstr(step->failure->message, "reservation is invalid") != NULL;
}

bool slurm_delete(struct step *step, const char *name)
{
    return control(step, command_on("delete", name), ARGS(NULL)) || slurm_found_none(step);
}

char *slurm_cut(char **text, const char *separator)
{
    char *first = *text;
    char *end = first;
    size_t length = strlen(separator);
    while ((end = strchr(end, *separator)) && strncmp(end, separator, length) != 0)
        end++;
    if (!end)
        return NULL;
    *end = '\0';
    *text = end + length;
    return first;
}

char *slurm_value(const char *line, const char *key)
{
    size_t length = strlen(key);
    const char *at = line;
    while ((at = strstr(at, key)) && !(at[length] == '=' && (at == line || at[-1] == ' ')))
        at++;
    if (!at)
        return NULL;
    at += length + 1;
    char *value = g_strndup(at, strcspn(at, " "));
    if (!*value || g_str_equal(value, "(null)"))
        g_clear_pointer(&value, g_free);
    return value;
}

int64_t slurm_number(const char *text)
{
    int64_t number = 0;
    return text && scan_digits(&text, &number) && !*text && number <= MAX_TIME ? number : -1;
}

int64_t slurm_number_at(const char *line, const char *key)
{
    g_autofree char *value = slurm_value(line, key);
    return slurm_number(value);
}

bool slurm_add_ids(GArray *ids, const char *text, int64_t node, int64_t threads)
{
    g_autoptr(GArray) listed = ranges_parse(text, MAX_PER_NODE - 1);
    FOR_EACH (const struct range, range, listed)
        g_array_append_vals(ids,
                            &(struct range){node * MAX_PER_NODE + range->first / threads,
                                            node * MAX_PER_NODE + (range->stop - 1) / threads + 1,
                                            1},
                            1);
    return listed != NULL;
}
