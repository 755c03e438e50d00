/* Reading Slurm's nodes. Only admins write the free text in these, and it comes after the keys that
 * are read. */
#include <string.h>

#include "follow/slurm/slurm.h"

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
        if (text_index(*word, WORDS("DOWN", "DRAIN", "FAIL", "FUTURE", "INVALID_REG")) >= 0)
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
        return slurm_not_understood(failure, "scontrol show node", line);
    int64_t threads = MAX(1, cpus / (sockets * per_socket));
    memory -= MAX(0, slurm_number_at(line, "MemSpecLimit"));

    /* A RealMemory of 1 is Slurm's default, and means nothing. */
    struct node node = {
        .name = cluster_text(cluster, name),
        .shape = {(usable > 0 ? usable : cpus) / threads, memory > 1 ? memory : 0,
                  slurm_count_gpus(gres)},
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
        slurm_read(slurm, WORDS("scontrol", "-a", "-o", "show", "node"), failure);
    char *rest = text;
    for (char *line = NULL; text && (line = slurm_cut(&rest, "\n"));)
        if ((cluster->nodes->len == 0 || g_str_has_prefix(line, "NodeName=")) &&
            !read_node(slurm, cluster, line, failure))
            return false;
    return text && (!*rest || slurm_not_understood(failure, "scontrol show node", rest));
}

/* One that can't have a pool of its name is left to Slurm alone. */
static void add_licences(const struct slurm *slurm, struct cluster *cluster)
{
    const char *name = NULL;
    json_t *total = NULL;
    json_object_foreach (slurm->licences, name, total) {
        struct failure ignored;
        struct node licence = {.name = cluster_text(cluster, name),
                               .shape = {.cores = 1},
                               .count = json_integer_value(total),
                               .threads = 1,
                               .licence = true};
        if (licence.count > 0 && text_check_name(name, &ignored))
            cluster_add_node(cluster, licence, &ignored);
    }
}

bool slurm_observe_nodes(struct backend *backend, struct cluster *cluster, struct failure *failure)
{
    struct slurm *slurm = (struct slurm *)backend;
    if (!slurm_configure(slurm, failure) || !read_nodes(slurm, cluster, failure)) {
        /* It may come back with another configuration. */
        slurm->configured_at = 0;
        return false;
    }
    g_strlcpy(cluster->name, slurm_setting(slurm, "ClusterName"), sizeof cluster->name);
    if (cluster->nodes->len > 0)
        add_licences(slurm, cluster);
    return true;
}
