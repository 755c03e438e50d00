#include "follow/cluster.h"

#include <inttypes.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/json.h"
#include "base/text.h"

#define NODE_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

int64_t real_now(void)
{
    return g_get_real_time() / G_USEC_PER_SEC;
}

void job_clear(void *item)
{
    struct job *job = item;
    g_clear_pointer(&job->cores, g_array_unref);
    g_clear_pointer(&job->core_ids, g_array_unref);
    g_clear_pointer(&job->licences, g_array_unref);
    g_clear_pointer(&job->gpus, g_array_unref);
    g_clear_pointer(&job->mebibytes, g_array_unref);
}

struct cluster *cluster_create(void)
{
    struct cluster *cluster = g_new0(struct cluster, 1);
    cluster->now = real_now();
    cluster->nodes = g_array_new(FALSE, FALSE, sizeof(struct node));
    cluster->jobs = g_array_new(FALSE, FALSE, sizeof(struct job));
    g_array_set_clear_func(cluster->jobs, job_clear);
    cluster->holds = g_ptr_array_new_with_free_func((GDestroyNotify)hold_destroy);
    cluster->numbers = g_hash_table_new(g_str_hash, g_str_equal);
    cluster->texts = g_string_chunk_new(1 << 16);
    return cluster;
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster)
        return;
    g_array_unref(cluster->nodes);
    g_array_unref(cluster->jobs);
    g_ptr_array_unref(cluster->holds);
    g_hash_table_unref(cluster->numbers);
    g_string_chunk_free(cluster->texts);
    g_free(cluster);
}

const char *cluster_text(struct cluster *cluster, const char *text)
{
    return text && *text ? g_string_chunk_insert(cluster->texts, text) : NULL;
}

const char *cluster_list(struct cluster *cluster, const char *list)
{
    if (!list || !strchr(list, ','))
        return cluster_text(cluster, list);
    g_auto(GStrv) items = g_strsplit(list, ",", 0);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GString) sorted = g_string_new(NULL);
    for (char **item = items; *item; item++)
        if (**item)
            g_ptr_array_add(names, *item);
    text_sort(names);
    for (guint i = 0; i < names->len; i++)
        if (i == 0 || !g_str_equal(names->pdata[i], names->pdata[i - 1]))
            g_string_append_printf(sorted, "%s%s", i ? "," : "", (const char *)names->pdata[i]);
    return cluster_text(cluster, sorted->str);
}

bool cluster_add_node(struct cluster *cluster, struct node node, struct failure *failure)
{
    if (!node.name || (!node.count && node.name[strspn(node.name, NODE_NAME_CHARACTERS)]))
        return invalid(failure, "%s is no name for a node", quote(node.name ? node.name : "").text);
    if (cluster_number(cluster, node.name) >= 0)
        return invalid(failure, "%s is listed twice", quote(node.name).text);
    if (node.shape.cores < 1 || node.shape.cores > MAX_PER_NODE || node.count > MAX_NODES)
        return invalid(failure, "%s has no likely size", quote(node.name).text);
    g_array_append_val(cluster->nodes, node);
    g_hash_table_insert(cluster->numbers, (char *)node.name, GUINT_TO_POINTER(cluster->nodes->len));
    return true;
}

int64_t cluster_number(const struct cluster *cluster, const char *name)
{
    return (int64_t)GPOINTER_TO_UINT(g_hash_table_lookup(cluster->numbers, name)) - 1;
}

GArray *cluster_cores_of(const struct cluster *cluster, const char *hostlist,
                         struct failure *failure)
{
    struct failure ignored;
    int64_t number = cluster_number(cluster, hostlist);
    if (number >= 0)
        return ranges_of(number, number + 1, node_cores(cluster_node(cluster, number)));
    g_autoptr(GPtrArray) names = hostlist_expand(hostlist, failure ? failure : &ignored);
    g_autoptr(GArray) cores = ranges_new();
    for (guint i = 0; names && i < names->len; i++) {
        number = cluster_number(cluster, names->pdata[i]);
        if (number >= 0) {
            struct range all = {number, number + 1, node_cores(cluster_node(cluster, number))};
            g_array_append_val(cores, all);
        } else if (failure) {
            failure_set(failure, FAILURE_INVALID, "there is no node %s",
                        quote(names->pdata[i]).text);
            return NULL;
        }
    }
    ranges_tidy(cores);
    return names || !failure ? g_steal_pointer(&cores) : NULL;
}

char *cluster_hostlist(const struct cluster *cluster, const GArray *nodes)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (const struct range, range, nodes)
        for (int64_t node = range->first; node < range->stop; node++)
            g_ptr_array_add(names, (char *)cluster_node(cluster, node)->name);
    if (names->len == 1)
        return g_strdup(names->pdata[0]);
    return hostlist_compress((const char *const *)names->pdata, names->len);
}

char *cluster_per_node(const struct cluster *cluster, const GArray *cores)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (const struct range, range, cores) {
        /* A hostlist is only for nodes. */
        int64_t width = cluster_node(cluster, range->first)->count ? 1 : range->stop - range->first;
        for (int64_t first = range->first; first < range->stop; first += width) {
            g_autoptr(GArray) nodes = ranges_of(first, first + width, 1);
            g_autofree char *hosts = cluster_hostlist(cluster, nodes);
            g_string_append_printf(text, "%s%s:%" PRId64, text->len ? "," : "", hosts, range->each);
        }
    }
    return g_string_free(text, FALSE);
}

char *cluster_core_ids_text(const struct cluster *cluster, const GArray *ids, const GArray *nodes)
{
    GString *text = g_string_new(NULL);
    int64_t previous = -1;
    FOR_EACH (const struct range, range, ids) {
        int64_t node = range->first / MAX_PER_NODE;
        if (ranges_at(nodes, node) == 0)
            continue;
        if (node != previous)
            g_string_append_printf(text, "%s%s:", text->len ? " " : "",
                                   cluster_node(cluster, node)->name);
        g_string_append_printf(text, "%s%" PRId64 "-%" PRId64, node == previous ? "," : "",
                               range->first % MAX_PER_NODE, (range->stop - 1) % MAX_PER_NODE);
        previous = node;
    }
    return g_string_free(text, FALSE);
}

GArray *cluster_in_pool(const struct cluster *cluster, const GArray *cores, const char *pool)
{
    GArray *part = ranges_new();
    FOR_EACH (const struct range, range, cores)
        for (int64_t node = range->first; node < range->stop; node++)
            if (g_strcmp0(cluster_node(cluster, node)->pool, pool) == 0)
                ranges_append(part, node, node + 1, range->each);
    return part;
}

bool cluster_fills_nodes(const struct cluster *cluster, const GArray *cores)
{
    FOR_EACH (const struct range, range, cores)
        for (int64_t node = range->first; node < range->stop; node++)
            if (cluster_node(cluster, node)->count ||
                range->each < cluster_node(cluster, node)->shape.cores)
                return false;
    return true;
}

GArray *cores_spread(const GArray *room, int64_t total)
{
    GArray *cores = g_array_copy((GArray *)room);
    ranges_level(cores, 1);
    ranges_level(cores, MAX(1, total / MAX(1, ranges_total(cores))));
    ranges_limit(cores, room);
    ranges_fill(cores, room, total);
    return cores;
}

GArray *cores_of_ids(const GArray *ids)
{
    GArray *cores = ranges_new();
    FOR_EACH (const struct range, range, ids) {
        int64_t node = range->first / MAX_PER_NODE;
        g_array_append_vals(cores, &(struct range){node, node + 1, range->stop - range->first}, 1);
    }
    ranges_tidy(cores);
    return cores;
}

struct hold *cluster_hold(const struct cluster *cluster, const char *name)
{
    for (guint i = 0; i < cluster->holds->len; i++)
        if (g_str_equal(((struct hold *)cluster->holds->pdata[i])->name, name))
            return cluster->holds->pdata[i];
    return NULL;
}

bool list_has(const char *list, const char *name)
{
    for (const char *at = *name ? list : NULL; at && (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ',') && strchr(",", at[strlen(name)]))
            return true;
    return false;
}

bool job_names(const struct job *job, const char *hold)
{
    return list_has(job->holds, hold);
}

GArray *cluster_busy_cores(const struct cluster *cluster, const GArray *nodes, const char *hold,
                           int64_t time)
{
    GArray *busy = ranges_new();
    FOR_EACH (const struct job, job, cluster->jobs)
        if (job->running && job->end > time && ranges_meet(job->cores, nodes) &&
            (hold ? job_names(job, hold) : !job->holds))
            g_array_append_vals(busy, job->cores->data, job->cores->len);
    ranges_tidy(busy);
    return busy;
}

struct hold *hold_create(const char *name)
{
    struct hold *hold = g_new0(struct hold, 1);
    *hold = (struct hold){.name = g_strdup(name),
                          .end = NEVER,
                          .cores = ranges_new(),
                          .core_ids = ranges_new(),
                          .gpus = ranges_new(),
                          .licences = ranges_new(),
                          .mebibytes = ranges_new()};
    return hold;
}

struct hold *hold_copy(const struct hold *hold)
{
    struct hold *copy = g_memdup2(hold, sizeof *hold);
    copy->name = g_strdup(hold->name);
    copy->cores = g_array_copy(hold->cores);
    copy->core_ids = g_array_copy(hold->core_ids);
    copy->licences = g_array_copy(hold->licences);
    copy->gpus = g_array_copy(hold->gpus);
    copy->mebibytes = g_array_copy(hold->mebibytes);
    json_incref(copy->access);
    return copy;
}

void hold_destroy(struct hold *hold)
{
    if (!hold)
        return;
    g_free(hold->name);
    g_array_unref(hold->cores);
    g_array_unref(hold->core_ids);
    g_array_unref(hold->licences);
    g_array_unref(hold->gpus);
    g_array_unref(hold->mebibytes);
    json_decref(hold->access);
    g_free(hold);
}

void hold_set_cores(struct hold *hold, GArray *cores)
{
    g_array_unref(hold->cores);
    hold->cores = cores;
    ranges_keep(hold->gpus, cores);
    ranges_keep(hold->mebibytes, cores);
}

bool holds_overlap(const struct hold *a, const struct hold *b, int64_t now)
{
    return MAX(MAX(a->start, b->start), now) < MIN(a->end, b->end) &&
           ranges_meet(a->cores, b->cores);
}

void access_put(json_t *access, enum access_list list, GPtrArray *names)
{
    json_t *items = names->len ? put_list(access, access_keys[list]) : NULL;
    text_sort(names);
    for (guint i = 0; i < names->len; i++)
        if (i == 0 || !g_str_equal(names->pdata[i], names->pdata[i - 1]))
            append_text(items, names->pdata[i]);
}

json_t *access_from(const json_t *object)
{
    json_t *access = json_object();
    for (enum access_list list = 0; list < ACCESS_LISTS; list++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (size_t i = 0; i < count_of(object, access_keys[list]); i++) {
            const char *name = json_string_value(item_of(object, access_keys[list], i));
            if (name)
                g_ptr_array_add(names, (char *)name);
        }
        access_put(access, list, names);
    }
    return access;
}
