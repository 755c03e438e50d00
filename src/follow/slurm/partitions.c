/* What Slurm's partitions and settings mean for a pool, and for how jobs are submitted. */
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>

#include "base/duration.h"
#include "base/size.h"
#include "follow/slurm/slurm.h"

const char *slurm_partition_line(const struct slurm *slurm, const char *partition)
{
    const char *line = text_of(slurm->partition_lines, partition);
    return line ? line : "";
}

bool slurm_is_exclusive(const char *line)
{
    return strstr(line, " OverSubscribe=EXCLUSIVE") || strstr(line, " Exclusive=NODE");
}

bool slurm_is_default_partition(const struct slurm *slurm, const char *name)
{
    return strstr(slurm_partition_line(slurm, name), " Default=YES") != NULL;
}

static int64_t time_in_line(const char *line, const char *key)
{
    g_autofree char *value = slurm_value(line, key);
    return value ? slurm_duration(value) : NEVER;
}

/* Those that the node is in and that are followed, the default one first. The caller frees them. */
static GStrv partitions_of(const struct slurm *slurm, const struct node *node)
{
    g_auto(GStrv) names = g_strsplit(node->partitions ? node->partitions : "", ",", 0);
    g_autoptr(GStrvBuilder) ordered = g_strv_builder_new();
    for (int usual = 1; usual >= 0; usual--)
        for (char **name = names; *name; name++)
            if (slurm_is_default_partition(slurm, *name) == usual &&
                (!slurm->partitions ||
                 g_strv_contains((const char *const *)slurm->partitions, *name)))
                g_strv_builder_add(ordered, *name);
    return g_strv_builder_end(ordered);
}

/* Whether the list has the account or, where Slurm goes by that, one above it. */
static bool lists_account(const struct slurm *slurm, const char *list, const char *account)
{
    for (size_t depth = 0; account && depth <= json_object_size(slurm->parents); depth++) {
        if (list_has(list, account))
            return true;
        account = slurm->version >= SUBACCOUNTS ? text_of(slurm->parents, account) : NULL;
    }
    return false;
}

static bool is_in_groups(const char *user, char *const *groups)
{
    const struct passwd *entry = getpwnam(user);
    int64_t gid = entry ? (int64_t)entry->pw_gid : -1;
    for (; groups && *groups; groups++) {
        const struct group *group = getgrnam(*groups);
        if (group &&
            (group->gr_gid == gid || g_strv_contains((const char *const *)group->gr_mem, user)))
            return true;
    }
    return false;
}

static bool has_user_in(const json_t *members, char *const *groups)
{
    for (size_t i = 0; i < json_array_size(members); i++)
        if (is_in_groups(json_string_value(json_array_get(members, i)), groups))
            return true;
    return false;
}

static void add_listed(GPtrArray *names, const char *list, const char *prefix)
{
    g_auto(GStrv) items = g_strsplit(list ? list : "", ",", 0);
    for (char **item = items; *item; item++)
        g_ptr_array_add(names, g_strconcat(prefix, *item, NULL));
}

static char *restriction(const char *line, const char *key)
{
    char *value = slurm_value(line, key);
    if (g_strcmp0(value, "ALL") == 0)
        g_clear_pointer(&value, g_free);
    return value;
}

/* A partition that is for some groups is for the projects that have a member in one. */
static void add_accounts(struct step *step, const char *line, GPtrArray *names)
{
    const struct slurm *slurm = slurm_of(step);
    g_autofree char *allowed =
        strstr(line, " RootOnly=YES") ? g_strdup("root") : restriction(line, "AllowAccounts");
    g_autofree char *denied = allowed ? NULL : restriction(line, "DenyAccounts");
    g_autofree char *groups = restriction(line, "AllowGroups");
    add_listed(names, denied, "-");
    if (!groups)
        add_listed(names, allowed ? allowed : "*", "");
    const char *account = NULL;
    json_t *value = NULL;
    json_object_foreach (slurm->parents, account, value) {
        if (denied && lists_account(slurm, denied, account))
            add_listed(names, account, "-");
        else if (allowed && !groups && !g_str_equal(allowed, "root") &&
                 lists_account(slurm, allowed, account))
            add_listed(names, account, "");
    }
    const json_t *members = NULL;
    g_auto(GStrv) group_names =
        groups && step_members(step, "", &members) ? g_strsplit(groups, ",", 0) : NULL;
    json_object_foreach (group_names ? step->projects : NULL, account, value)
        if ((!allowed || lists_account(slurm, allowed, account)) &&
            (list_has(groups, account) || has_user_in(value, group_names)))
            g_ptr_array_add(names, g_strdup(account));
    if (groups && !allowed)
        add_listed(names, groups, "");
}

static void describe_partition(struct step *step, const char *name, json_t *item)
{
    const char *line = slurm_partition_line(slurm_of(step), name);
    int64_t limit = time_in_line(line, "MaxTime");
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    add_accounts(step, line, names);
    put_text(item, "name", name);
    if (limit != NEVER && limit > 0)
        put_number(item, "max_time", limit);
    put_list(item, "accounts");
    access_put(item, LIST_ACCOUNTS, names);
}

int64_t slurm_memory_per_core(const struct slurm *slurm, const struct node *node)
{
    g_auto(GStrv) names = g_strsplit(node->partitions ? node->partitions : "", ",", 0);
    int64_t usual = slurm_number(slurm_setting(slurm, "MaxMemPerCPU"));
    int64_t most = 0;
    for (char **name = names; *name; name++) {
        const char *line = slurm_partition_line(slurm, *name);
        int64_t limit = slurm_number_at(line, "MaxMemPerCPU");
        if (limit <= 0 && (usual <= 0 || slurm_number_at(line, "MaxMemPerNode") > 0))
            return 0;
        most = MAX(most, MIN(limit > 0 ? limit : usual, MAX_MEBIBYTES) * node->threads);
    }
    return slurm->counts_memory && most <= node->shape.mebibytes / node->shape.cores ? most : 0;
}

bool slurm_tracks_gpus(const struct slurm *slurm, const char *model)
{
    const char *tracked = slurm_setting(slurm, "AccountingStorageTRES");
    return list_has(tracked, "gres/gpu") &&
           (!model || list_has(tracked, short_text_of("gres/gpu:%s", model).text));
}

/* With --mem-per-gpu, a job gets round MaxMemPerCPU. */
bool slurm_describe(struct step *step, const struct node *node, json_t *scheduler)
{
    const struct slurm *slurm = slurm_of(step);
    bool divides = slurm_defaults_fit(slurm, node);
    if ((divides && !slurm_count_default_memory(step, node)) ||
        (slurm->has_accounting && !slurm_read_accounts(step)))
        return false;
    int64_t per_core = node->shape.gpus ? 0 : slurm_memory_per_core(slurm, node);
    json_t *whole = put_list(scheduler, "whole_nodes_for");
    if (node->shape.gpus &&
        !(divides && slurm->version >= HOLDS_GPUS && slurm_tracks_gpus(slurm, node->gpu_model)))
        append_text(whole, "gpus");
    if (per_core > 0)
        put_text(scheduler, "max_memory_per_core", memory_text(per_core).text);
    else
        append_text(whole, "memory");
    if (!divides)
        append_text(whole, "cores");
    g_auto(GStrv) names = partitions_of(slurm, node);
    json_t *partitions = *names ? put_list(scheduler, "partitions") : NULL;
    for (char **name = names; *name; name++)
        describe_partition(step, *name, append_object(partitions));
    return true;
}

static bool is_in_any(const struct node *node, const GPtrArray *partitions)
{
    for (guint i = 0; i < partitions->len; i++)
        if (list_has(node->partitions, partitions->pdata[i]))
            return true;
    return partitions->len == 0 || node->down;
}

void slurm_check_partitions(const struct step *step, struct desired_hold *target)
{
    /* Its pool may have nodes of another kind still. */
    FOR_EACH (const struct range, range, target->hold->cores)
        for (int64_t number = range->first; number < range->stop; number++)
            if (!is_in_any(cluster_node(step->cluster, number), target->partitions))
                desired_fall_short(target,
                                   g_strdup_printf("%s is not in the partition %s",
                                                   cluster_node(step->cluster, number)->name,
                                                   (const char *)target->partitions->pdata[0]));
    for (guint i = 0; i < target->partitions->len; i++) {
        const char *name = target->partitions->pdata[i];
        g_autofree char *state = slurm_value(slurm_partition_line(slurm_of(step), name), "State");
        if (state && !g_str_equal(state, "UP"))
            desired_fall_short(target, g_strdup_printf("the partition %s is %s", name, state));
    }
}

/* Slurm starts no job whose time limit reaches into the next reservation of its nodes, which the
 * partition's default may well do. Returns a limit that doesn't, or NEVER if that is no worry. */
static int64_t fitting_limit(const struct step *step, const struct desired_hold *target)
{
    const struct hold *hold = cluster_hold(step->cluster, target->hold->name);
    const char *line = target->partitions->len
                           ? slurm_partition_line(slurm_of(step), target->partitions->pdata[0])
                           : "";
    int64_t usual =
        MIN(MIN(time_in_line(line, "DefaultTime"), time_in_line(line, "MaxTime")), 365 * DAY);
    int64_t gap = NEVER;
    for (guint i = 0; hold && hold->whole && i < step->cluster->holds->len; i++) {
        const struct hold *other = step->cluster->holds->pdata[i];
        if (other->start >= hold->end && ranges_meet(other->cores, hold->cores))
            gap = MIN(gap, other->start - hold->end);
    }
    if (gap >= usual)
        return NEVER;
    int64_t length = hold->end - hold->start;
    int64_t limit = MAX(MIN(gap, length), length / 4);
    return limit < usual ? limit : NEVER;
}

char *slurm_usage(struct step *step, const char *holds, const struct desired_hold *first)
{
    const json_t *access = first->hold->access;
    GString *text = g_string_new("sbatch --reservation=");
    g_string_append(text, holds);
    const char *account = json_string_value(item_of(access, "accounts", 0));
    if (count_of(access, "accounts") == 1 && *account != '-')
        g_string_append_printf(text, " --account=%s", account);
    const char *qos = name_qos(first->hold->name);
    if (qos)
        g_string_append_printf(text, " --qos=%s", slurm_asked_qos(slurm_of(step), qos).text);
    g_autoptr(GString) partitions = g_string_new(NULL);
    for (guint i = 0; i < first->partitions->len; i++)
        if (name_is_plain(first->partitions->pdata[i]) &&
            !list_has(partitions->str, first->partitions->pdata[i]))
            g_string_append_printf(partitions, "%s%s", partitions->len ? "," : "",
                                   (const char *)first->partitions->pdata[i]);
    if (partitions->len > 0 && !slurm_is_default_partition(slurm_of(step), partitions->str))
        g_string_append_printf(text, " --partition=%s", partitions->str);
    int64_t limit = fitting_limit(step, first);
    if (limit != NEVER)
        g_string_append_printf(text, " --time=%" PRId64, MAX(1, (limit + MINUTE / 2) / MINUTE));
    g_autofree char *licences = cluster_per_node(step->cluster, first->hold->licences);
    if (*licences && first->hold->cores->len == 0)
        g_string_append_printf(text, " --licenses=%s", licences);
    return g_string_free(text, FALSE);
}
