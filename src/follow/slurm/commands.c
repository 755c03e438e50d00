/* Running Slurm's commands, and the spellings that they take and give. */
#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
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

bool slurm_busy(struct step *step)
{
    return failed(step->failure, FAILURE_REFUSED, "Requested nodes are busy");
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

/* Cores are reserved in a partition, which must have their nodes. It is also that of the jobs
 * that name none. */
static char *partition_for(const struct slurm *slurm, const struct node *node)
{
    g_auto(GStrv) names = g_strsplit(node->partitions ? node->partitions : "", ",", 0);
    for (char **name = names; *name; name++)
        if (slurm_is_default_partition(slurm, *name))
            return g_strdup(*name);
    return g_strdup(names[0]);
}

/* Unless both the type and the total are given, outsiders get past it by asking the other way. */
static struct short_text gpus_text(const struct node *node, int64_t count)
{
    return short_text_of(
        "gres/gpu=%" PRId64 "%s", count,
        node->gpu_model ? short_text_of(",gres/gpu:%s=%" PRId64, node->gpu_model, count).text : "");
}

static void add_parts(GStrvBuilder *words, const struct step *step, const struct hold *hold)
{
    const struct node *node = cluster_first_node(step->cluster, hold->cores);
    g_autofree char *partition = partition_for(slurm_of(step), node);
    g_autoptr(GString) counts = g_string_new(NULL);
    if (partition)
        add_setting(words, "PartitionName", partition);
    const GArray *listed = slurm_of(step)->version < NO_CORE_LISTS ? hold->cores : NULL;
    if (!listed)
        g_string_printf(counts, "%" PRId64, ranges_total(hold->cores));
    FOR_EACH (const struct range, range, listed)
        for (int64_t number = range->first; number < range->stop; number++)
            g_string_append_printf(counts, "%s%" PRId64, counts->len ? "," : "", range->each);
    add_setting(words, "CoreCnt", counts->str);
    if (hold->gpus && hold->gpus->len > 0)
        add_setting(words, "TRES", gpus_text(node, ranges_total(hold->gpus)).text);
}

void slurm_add_licences(GStrvBuilder *settings, const struct cluster *cluster,
                        const struct hold *hold)
{
    g_autofree char *licences = cluster_per_node(cluster, hold->licences);
    add_setting(settings, "Licenses", licences);
}

bool slurm_create(struct step *step, const struct hold *hold, const char *const *settings)
{
    GStrvBuilder *words = command_on("create", hold->name);
    g_autofree char *hosts = cluster_hostlist(step->cluster, hold->cores);
    if (*hosts)
        add_setting(words, "Nodes", hosts);
    else
        slurm_add_licences(words, step->cluster, hold);
    g_strv_builder_add(words, slurm_time("StartTime", hold->start).text);
    g_strv_builder_add(words, slurm_time("EndTime", hold->end).text);
    if (hold->access)
        slurm_add_access(words, hold->access);
    else
        add_setting(words, "Users", "root");
    if (!hold->whole)
        add_parts(words, step, hold);
    if (!control(step, words, settings))
        return false;
    if (hold->whole || slurm_of(step)->version < NO_CORE_LISTS || slurm_read_back(step, hold))
        return true;
    struct failure mistake = *step->failure;
    if (slurm_delete(step, hold->name))
        *step->failure = mistake;
    return false;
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
    return control(step, command_on("delete", name), WORDS(NULL)) || slurm_found_none(step);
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

int64_t slurm_duration(const char *text)
{
    struct failure ignored;
    int64_t seconds = 0;
    const char *hours = strchr(text, ':') == strrchr(text, ':') ? "0:" : "";
    return g_ascii_isdigit(*text) &&
                   duration_parse(short_text_of("%s%s", hours, text).text, &seconds, &ignored)
               ? seconds
               : NEVER;
}

int64_t slurm_count_gpus(const char *gres)
{
    int64_t gpus = 0;
    for (const char *at = gres; at && (at = strstr(at, "gpu")); at++) {
        if ((at != gres && at[-1] != ',') || !strchr(":(", at[strlen("gpu")]))
            continue;
        g_autofree char *item = g_strndup(at, strcspn(at, "(,"));
        const char *count = strrchr(item, ':');
        int64_t number = count ? slurm_number(count + 1) : -1;
        /* GPUs without device files are only counted, as in "gpu(CNT:2)". */
        if (number < 0 && g_str_has_prefix(at + strlen(item), "(CNT:"))
            number = g_ascii_strtoll(at + strlen(item) + strlen("(CNT:"), NULL, 10);
        gpus += CLAMP(number, 0, MAX_PER_NODE);
    }
    return MIN(gpus, MAX_PER_NODE);
}

/* Of a choice such as "a:1|b:1", it takes the first. */
GArray *slurm_licences_in(const struct cluster *cluster, const char *text)
{
    g_auto(GStrv) items = g_strsplit_set(text ? text : "", ",;", 0);
    GArray *licences = ranges_new();
    for (char **item = items; *item; item++) {
        (*item)[strcspn(*item, "|")] = '\0';
        g_auto(GStrv) parts = g_strsplit_set(*item, ":*=", 2);
        int64_t node = parts[0] ? cluster_number(cluster, parts[0]) : -1;
        int64_t count = node >= 0 && parts[1] ? slurm_number(parts[1]) : 1;
        if (node >= 0 && cluster_node(cluster, node)->licence && count > 0)
            g_array_append_vals(
                licences,
                &(struct range){node, node + 1, MIN(count, cluster_node(cluster, node)->count)}, 1);
    }
    ranges_tidy(licences);
    return licences;
}

bool slurm_not_understood(struct failure *failure, const char *command, const char *line)
{
    return invalid(failure, "the output of '%s' is not understood, at %s", command,
                   quote(line).text);
}
