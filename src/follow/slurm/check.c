/* The settings of Slurm's that keep promises and policies from working. */
#include <inttypes.h>
#include <string.h>

#include "follow/slurm/slurm.h"

static bool has(const struct step *step, const char *key, const char *word)
{
    return strstr(slurm_setting(slurm_of(step), key), word) != NULL;
}

static void advise(struct step *step, const char *trouble, const char *line)
{
    step_warn(step, "%s; in slurm.conf, set %s", trouble, line);
}

/* The line that adds to a list that the site has. */
static struct short_text extended(const struct step *step, const char *key, const char *more)
{
    const char *value = slurm_setting(slurm_of(step), key);
    bool empty = !*value || g_str_equal(value, "none");
    return short_text_of("%s=%s%s%s", key, empty ? "" : value, empty ? "" : ",", more);
}

static void check_cluster(struct step *step)
{
    const struct slurm *slurm = slurm_of(step);
    if (!has(step, "SelectType", "cons_"))
        advise(step, "jobs get whole nodes, so no reservation of cores can be used",
               "SelectType=select/cons_tres");
    if (!slurm->counts_memory)
        advise(step, "Slurm doesn't count memory, so any job can take what a reservation needs",
               "SelectTypeParameters=CR_Core_Memory");
    if (*slurm_setting(slurm, "OverTimeLimit") &&
        !g_str_has_prefix(slurm_setting(slurm, "OverTimeLimit"), "0"))
        advise(step, "jobs may run past their limits, and into reservations", "OverTimeLimit=0");
    if (*slurm_setting(slurm, "ResvOverRun") &&
        !g_str_has_prefix(slurm_setting(slurm, "ResvOverRun"), "0"))
        advise(step, "jobs may outlast their reservation, and run into the next", "ResvOverRun=0");
    if (!slurm->needs_associations)
        advise(step,
               "anyone can claim any account, and so use the reservations of a project that has no "
               "members",
               slurm->has_accounting
                   ? extended(step, "AccountingStorageEnforce", "associations").text
                   : "AccountingStorageType=accounting_storage/slurmdbd and "
                     "AccountingStorageEnforce=associations");
}

static void check_partition(struct step *step, const char *name, const char *line)
{
    g_autofree char *overrun = slurm_value(line, "OverTimeLimit");
    if (strstr(line, " MaxTime=UNLIMITED"))
        advise(step,
               short_text_of(
                   "jobs in %s need no time limit, so their nodes can be promised only on a guess",
                   name)
                   .text,
               short_text_of("PartitionName=%s ... MaxTime=7-0", name).text);
    if (overrun && text_index(overrun, WORDS("NONE", "0")) < 0)
        advise(
            step,
            short_text_of("jobs in %s may run past their limits, and into reservations", name).text,
            short_text_of("PartitionName=%s ... OverTimeLimit=0", name).text);
    if (slurm_is_exclusive(line))
        advise(step,
               short_text_of(
                   "jobs in %s get whole nodes, so no reservation of cores can be used there", name)
                   .text,
               short_text_of("PartitionName=%s ... OverSubscribe=NO", name).text);
}

static void check_gpus(struct step *step, const struct node *node)
{
    const struct slurm *slurm = slurm_of(step);
    if (!has(step, "TaskPlugin", "cgroup") || !has(step, "ConstrainDevices", "yes"))
        advise(step, "a job can use GPUs that it didn't ask for, even reserved ones",
               "TaskPlugin=task/cgroup,task/affinity, and in cgroup.conf ConstrainDevices=yes");
    if (slurm->version >= HOLDS_GPUS && !slurm_tracks_gpus(slurm, node->gpu_model) &&
        !(node->gpu_model && strchr(node->gpu_model, '+')))
        advise(step, "Slurm can't reserve these GPUs, so whole nodes are promised for them",
               short_text_of("AccountingStorageTRES=gres/gpu%s%s, beside what it has",
                             node->gpu_model ? ",gres/gpu:" : "",
                             node->gpu_model ? node->gpu_model : "")
                   .text);
}

static void advise_on_defaults(struct step *step, const struct node *node, int64_t share)
{
    g_autofree char *trouble =
        g_strdup_printf("jobs in %s get more than their cores' share of memory by default, so only "
                        "whole nodes can be held there",
                        node->partitions);
    struct short_text line =
        share > 0
            ? short_text_of("DefMemPerCPU=%" PRId64 " or less%s, for each of those partitions",
                            share, node->shape.gpus ? ", in place of any DefMemPerGPU" : "")
            : short_text_of("NodeName=%s ... RealMemory, and DefMemPerCPU", node->name);
    advise(step, trouble, line.text);
}

/* A finding that is made for several nodes is told once. */
static void check_nodes(struct step *step)
{
    const struct slurm *slurm = slurm_of(step);
    g_autoptr(json_t) least =
        json_object(); /* memory for each CPU, in each partition without a limit */
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (const struct node, node, step->cluster->nodes) {
        int64_t share = node->shape.mebibytes / node->shape.cores / node->threads;
        if (node->ignored || !node->partitions ||
            !g_hash_table_add(seen, g_strdup_printf("%s %" PRId64 " %d %s", node->partitions, share,
                                                    node->shape.gpus > 0,
                                                    node->gpu_model ? node->gpu_model : "")))
            continue;
        if (node->shape.gpus > 0)
            check_gpus(step, node);
        if (!slurm_defaults_fit(slurm, node))
            advise_on_defaults(step, node, share);
        g_auto(GStrv) names = g_strsplit(node->partitions, ",", 0);
        for (char **name = names; *name; name++) {
            struct node alone = *node;
            alone.partitions = *name;
            if (text_of(slurm->partition_lines, *name))
                check_partition(step, *name, text_of(slurm->partition_lines, *name));
            if (slurm->counts_memory && share > 0 && slurm_memory_per_core(slurm, &alone) == 0)
                put_number(least, *name,
                           json_object_get(least, *name) ? MIN(share, number_of(least, *name))
                                                         : share);
        }
    }
    const char *name = NULL;
    json_t *share = NULL;
    json_object_foreach (least, name, share)
        advise(
            step,
            short_text_of(
                "one job in %s can take all of a node's memory, and leave none for reserved cores",
                name)
                .text,
            short_text_of("PartitionName=%s ... MaxMemPerCPU=%" PRId64, name,
                          (int64_t)json_integer_value(share))
                .text);
}

static void check_owners(struct step *step)
{
    const struct slurm *slurm = slurm_of(step);
    if (!slurm->has_accounting)
        advise(step, "without accounting there is no QoS, so owners' shares do nothing",
               "AccountingStorageType=accounting_storage/slurmdbd");
    if (!has(step, "AccountingStorageEnforce", "limits") ||
        !has(step, "AccountingStorageEnforce", "qos"))
        advise(step, "anyone can use an owner's QoS, or use it without limit",
               "AccountingStorageEnforce=associations,limits,qos");
    if (!has(step, "PriorityType", "multifactor"))
        advise(step, "under priority/basic an owner's QoS gives no priority",
               "PriorityType=priority/multifactor and PriorityWeightQOS=10000");
    else if (slurm_number(slurm_setting(slurm, "PriorityWeightQOS")) <= 0)
        advise(step, "QoS has no weight, so an owner's gives no priority",
               "PriorityWeightQOS=10000");
    if (!slurm->has_lua)
        advise(step,
               "nothing ties owners' reservations to their QoS, without earmark's job_submit.lua",
               extended(step, "JobSubmitPlugins", "lua").text);
    if (has(step, "GresTypes", "gpu") && !slurm_tracks_gpus(slurm, NULL))
        advise(step, "accounting doesn't count GPUs, so owners' shares don't limit them",
               "AccountingStorageTRES=gres/gpu, beside what it has");
}

void slurm_check_shares(struct step *step, const json_t *shares)
{
    g_autoptr(json_t) owners = json_object();
    for (size_t i = 0; i < count_of(shares, "shares"); i++) {
        const json_t *share = item_of(shares, "shares", i);
        const char *project = text_of(share, "project");
        g_autofree char *qos =
            text_of(share, "qos") ? g_ascii_strdown(text_of(share, "qos"), -1) : NULL;
        const char *other = qos ? text_of(owners, qos) : NULL;
        if (!qos)
            step_warn(step,
                      "the share of %s has no QoS, so its jobs get no priority; use 'policy set' "
                      "with --qos",
                      project);
        else if (other && !g_str_equal(other, project))
            step_warn(step,
                      "%s and %s both have the QoS %s, so either can use the other's share; use "
                      "'policy set' with another --qos",
                      other, project, qos);
        else
            put_text(owners, qos, project);
    }
    if (json_object_size(owners) > 0)
        check_owners(step);
}

bool slurm_check(struct step *step, const json_t *shares)
{
    check_cluster(step);
    check_nodes(step);
    slurm_check_shares(step, shares);
    return true;
}
