/* Reading Slurm's configuration, nodes and reservations. Only admins write the free text in these,
 * and it comes after the keys that are read. */
#include <string.h>
#include <unistd.h>

#include "follow/names.h"
#include "follow/slurm/slurm.h"

static bool not_understood(struct failure *failure, const char *command, const char *line)
{
    return invalid(failure, "the output of '%s' is not understood, at %s", command,
                   quote(line).text);
}

static char *setting_in(const char *configuration, const char *key)
{
    g_autoptr(GRegex) pattern = g_regex_new(short_text_of("^%s += (\\S+)", key).text,
                                            G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(pattern, configuration, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool read_configuration(struct slurm *slurm, struct failure *failure)
{
    g_autofree char *text = slurm_read(slurm, ARGS("scontrol", "show", "config"), failure);
    if (!text)
        return false;
    g_autofree char *storage = setting_in(text, "AccountingStorageType");
    g_autofree char *enforced = setting_in(text, "AccountingStorageEnforce");
    g_autofree char *plugins = setting_in(text, "JobSubmitPlugins");
    g_autofree char *hidden = setting_in(text, "PrivateData");
    g_autofree char *owner = setting_in(text, "SlurmUser");
    if (hidden && owner && !g_str_equal(hidden, "none") && geteuid() != 0 &&
        !g_str_has_suffix(owner, short_text_of("(%u)", geteuid()).text))
        return invalid(failure, "PrivateData may hide jobs from this user; run as root or %s",
                       owner);
    slurm->has_accounting = g_strcmp0(storage, "accounting_storage/slurmdbd") == 0;
    slurm->needs_associations =
        slurm->has_accounting && enforced && strstr(enforced, "associations");
    slurm->has_lua = plugins && strstr(plugins, "lua");
    slurm->cluster = setting_in(text, "ClusterName");
    return slurm->cluster || not_understood(failure, "scontrol show config", text);
}

/* gpu:a100:2(S:0),gpu:1,mps:100 */
static int64_t count_gpus(const char *gres)
{
    g_auto(GStrv) items = g_strsplit(gres ? gres : "", ",", 0);
    int64_t gpus = 0;
    for (char **item = items; *item; item++) {
        (*item)[strcspn(*item, "(")] = '\0';
        if (g_str_has_prefix(*item, "gpu:"))
            gpus += MAX(0, slurm_number(strrchr(*item, ':') + 1));
    }
    return gpus;
}

/* "a100", or "a100+v100" for a node that has both. */
static const char *gpu_model(struct cluster *cluster, const char *gres)
{
    g_auto(GStrv) items = g_strsplit(gres ? gres : "", ",", 0);
    g_autoptr(GString) types = g_string_new(NULL);
    for (char **item = items; *item; item++) {
        (*item)[strcspn(*item, "(")] = '\0';
        const char *type = g_str_has_prefix(*item, "gpu:") ? *item + strlen("gpu:") : "";
        if (strchr(type, ':') && !g_str_has_prefix(type, "no_consume:"))
            g_string_append_printf(types, "%.*s,", (int)strcspn(type, ":"), type);
    }
    g_autofree char *model = g_strdup(cluster_list(cluster, types->str));
    return model ? cluster_text(cluster, g_strdelimit(model, ",", '+')) : NULL;
}

/* A node that is powered down to save energy is there when it is needed. */
static bool is_down(const char *state)
{
    g_auto(GStrv) words = g_strsplit_set(state, "+*~#!%$@^-", 0);
    for (char **word = words; *word; word++)
        if (text_index(*word, ARGS("DOWN", "DRAIN", "FAIL", "FUTURE", "INVALID_REG")) >= 0)
            return true;
    return false;
}

static bool is_followed(const struct slurm *slurm, const char *partitions)
{
    for (char **name = slurm->partitions; name && *name; name++)
        if (list_has(partitions, *name))
            return true;
    return !slurm->partitions;
}

static bool read_node(const struct slurm *slurm, struct cluster *cluster, const char *line,
                      struct failure *failure)
{
    g_autofree char *name = slurm_value(line, "NodeName");
    g_autofree char *state = slurm_value(line, "State");
    g_autofree char *features = slurm_value(line, "AvailableFeatures");
    g_autofree char *gres = slurm_value(line, "Gres");
    g_autofree char *partitions = slurm_value(line, "Partitions");
    int64_t cpus = slurm_number_at(line, "CPUTot");
    int64_t usable = slurm_number_at(line, "CPUEfctv");
    int64_t memory = slurm_number_at(line, "RealMemory");
    int64_t sockets = CLAMP(slurm_number_at(line, "Sockets"), 0, MAX_PER_NODE);
    int64_t per_socket = CLAMP(slurm_number_at(line, "CoresPerSocket"), 0, MAX_PER_NODE);
    if (!name || !state || cpus < 1 || memory < 0 || sockets < 1 || per_socket < 1)
        return not_understood(failure, "scontrol show node", line);
    int64_t threads = MAX(1, cpus / (sockets * per_socket));
    memory -= MAX(0, slurm_number_at(line, "MemSpecLimit"));

    /* A RealMemory of 1 is Slurm's default, and means nothing. */
    struct node node = {
        .name = cluster_text(cluster, name),
        .shape = {(usable > 0 ? usable : cpus) / threads, memory > 1 ? memory : 0,
                  count_gpus(gres)},
        .down = is_down(state) || !partitions,
        .threads = threads,
        .gpu_model = gpu_model(cluster, gres),
        .features = cluster_list(cluster, features),
        .partitions = cluster_list(cluster, partitions),
        .ignored = !is_followed(slurm, partitions),
    };
    return cluster_add_node(cluster, node, failure);
}

/* A line that is not an item's goes on from free text that had a line feed in it. */
static bool read_nodes(struct slurm *slurm, struct cluster *cluster, struct failure *failure)
{
    g_autofree char *text =
        slurm_read(slurm, ARGS("scontrol", "-a", "-o", "show", "node"), failure);
    char *rest = text;
    for (char *line = NULL; text && (line = slurm_cut(&rest, "\n"));)
        if ((cluster->nodes->len == 0 || g_str_has_prefix(line, "NodeName=")) &&
            !read_node(slurm, cluster, line, failure))
            return false;
    return text && (!*rest || not_understood(failure, "scontrol show node", rest));
}

bool slurm_observe_nodes(struct backend *backend, struct cluster *cluster, struct failure *failure)
{
    struct slurm *slurm = (struct slurm *)backend;
    if ((slurm->cluster || read_configuration(slurm, failure)) &&
        read_nodes(slurm, cluster, failure)) {
        g_strlcpy(cluster->name, slurm->cluster, sizeof cluster->name);
        return true;
    }
    /* It may come back with another configuration. */
    g_clear_pointer(&slurm->cluster, g_free);
    return false;
}

static json_t *read_access(const char *line)
{
    static const char *const keys[LISTS] = {"Users", "Groups", "Accounts"};
    json_t *access = json_object();
    for (enum access_list list = 0; list < LISTS; list++) {
        g_autofree char *value = slurm_value(line, keys[list]);
        g_auto(GStrv) items = g_strsplit(value ? value : "", ",", 0);
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (char **item = items; *item; item++)
            g_ptr_array_add(names, *item);
        access_put(access, list, names);
    }
    return access;
}

static void read_core_ids(const struct cluster *cluster, const char *line, struct hold *hold)
{
    for (const char *at = line; (at = strstr(at + 1, " NodeName="));) {
        g_autofree char *name = slurm_value(at, "NodeName");
        g_autofree char *ids = slurm_value(at, "CoreIDs");
        int64_t node = name ? cluster_number(cluster, name) : -1;
        if (node >= 0 && ids)
            slurm_add_ids(hold->core_ids, ids, node, 1);
    }
    ranges_tidy(hold->core_ids);
    ranges_level(hold->core_ids, 1);
}

/* CoreCnt is always right. CoreIDs comes late, and can leave cores out. */
static void count_cores(const struct slurm *slurm, struct hold *hold, int64_t total)
{
    g_autoptr(GArray) listed = cores_of_ids(hold->core_ids);
    if (ranges_total(listed) == total) {
        hold_set_cores(hold, g_steal_pointer(&listed));
        return;
    }
    GArray *made = g_hash_table_lookup(slurm->made, hold->name);
    g_autoptr(GArray) nodes = g_array_copy(hold->cores);
    g_autoptr(GArray) made_on = made ? g_array_copy(made) : ranges_new();
    ranges_level(nodes, 1);
    ranges_level(made_on, 1);
    bool known = made && ranges_total(made) == total && ranges_equal(nodes, made_on);
    hold->estimated = !known && ranges_total(nodes) > 1;
    hold_set_cores(hold, known ? g_array_copy(made) : cores_spread(hold->cores, total));
}

static const char *rule_of(const char *const *flags)
{
    static const char *const rules[][2] = {
        {"HOURLY", "FREQ=HOURLY"},
        {"DAILY", "FREQ=DAILY"},
        {"WEEKLY", "FREQ=WEEKLY"},
        {"WEEKDAY", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"},
        {"WEEKEND", "FREQ=WEEKLY;BYDAY=SA,SU"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_strv_contains(flags, rules[i][0]))
            return rules[i][1];
    return NULL;
}

static void take_hold(struct slurm *slurm, struct cluster *cluster, struct hold *hold,
                      const char *line, const char *const *flags)
{
    int64_t total = slurm_number_at(line, "CoreCnt");
    hold->end = hold->end == SLURM_NEVER ? NEVER : hold->end;
    hold->access = read_access(line);
    hold->rule = rule_of(flags);
    for (const char *const *flag = flags; *flag; flag++)
        hold->altered |= text_index(*flag, ARGS("IGNORE_JOBS", "NO_HOLD_JOBS_AFTER_END", "MAINT",
                                                "OVERLAP", "SPEC_NODES", "ALL_NODES")) < 0;
    /* That would let outsiders' jobs run into it. */
    g_autofree char *delay = slurm_value(line, "MaxStartDelay");
    hold->altered |= delay != NULL;
    hold->maintenance = g_strv_contains(flags, "MAINT");
    hold->shares = g_strv_contains(flags, "OVERLAP");
    /* Of the follower's own, only those of cores have that flag, even if they have them all. */
    hold->whole = total >= ranges_total(hold->cores) &&
                  !(hold->shares && name_is_own(hold->name, slurm->backend.tag) &&
                    !name_is_stand_in(hold->name));
    if (!hold->whole) {
        read_core_ids(cluster, line, hold);
        count_cores(slurm, hold, total);
    }
    g_ptr_array_add(cluster->holds, hold);
}

static bool read_hold(struct slurm *slurm, struct cluster *cluster, char *line,
                      struct failure *failure)
{
    const char *fields = strstr(line, " StartTime=");
    if (!g_str_has_prefix(line, "ReservationName=") || !fields ||
        slurm_number_at(fields, "StartTime") < 0 || slurm_number_at(fields, "EndTime") < 0 ||
        slurm_number_at(fields, "CoreCnt") < 0 || !strstr(fields, " Accounts="))
        return not_understood(failure, "scontrol show reservation", line);
    const char *first = strchr(line, '=') + 1;
    g_autofree char *name = g_utf8_make_valid(first, fields - first);
    g_autofree char *hosts = slurm_value(fields, "Nodes");
    g_autofree char *words = slurm_value(fields, "Flags");
    g_auto(GStrv) flags = g_strsplit(words ? words : "", ",", 0);
    g_autoptr(GArray) cores = hosts ? cluster_cores_of(cluster, hosts, NULL) : ranges_new();
    if (g_str_equal(name, slurm_scratch_name(slurm, "fence").text)) {
        ranges_level(cores, 1);
        g_clear_pointer(&slurm->fence, g_array_unref);
        slurm->fence = g_steal_pointer(&cores);
        slurm->fence_end = slurm_number_at(fields, "EndTime");
    } else if (g_str_has_prefix(name, slurm_scratch_name(slurm, "").text)) {
        g_ptr_array_add(slurm->scratch, g_steal_pointer(&name));
    } else if (!g_strv_contains((const char *const *)flags, "TIME_FLOAT")) {
        struct hold *hold = hold_create(name);
        hold->start = slurm_number_at(fields, "StartTime");
        hold->end = slurm_number_at(fields, "EndTime");
        hold_set_cores(hold, g_steal_pointer(&cores));
        take_hold(slurm, cluster, hold, fields, (const char *const *)flags);
    }
    return true;
}

static gboolean is_gone(void *name, void *cores, void *cluster)
{
    (void)cores;
    return cluster_hold(cluster, name) == NULL;
}

bool slurm_observe_holds(struct slurm *slurm, struct cluster *cluster, struct failure *failure)
{
    g_autofree char *text =
        slurm_read(slurm, ARGS("scontrol", "-a", "-o", "show", "reservation"), failure);
    g_clear_pointer(&slurm->fence, g_array_unref);
    g_ptr_array_set_size(slurm->scratch, 0);
    if (!text)
        return false;
    if (g_str_equal(text, "No reservations in the system\n")) {
        g_hash_table_remove_all(slurm->made);
        return true;
    }
    char *rest = text;
    for (char *line = NULL; (line = slurm_cut(&rest, "\n"));)
        if (!read_hold(slurm, cluster, line, failure))
            return false;
    g_hash_table_foreach_remove(slurm->made, is_gone, cluster);
    return (rest != text && !*rest) || not_understood(failure, "scontrol show reservation", rest);
}
