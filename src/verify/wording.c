/* Nodes and promises, as messages name them. */
#include "verify/survey.h"

struct short_text nodes_short_text(const struct pool_audit *survey, int64_t first, int64_t stop)
{
    const struct node_names *node_names = survey->pool->node_names;
    g_autoptr(GArray) nodes = ranges_of(first, stop, 1);
    if (node_names)
        ranges_keep(nodes, node_names_present(node_names));
    if (!node_names || ranges_total(nodes) < stop - first)
        return short_text_of("node number %" PRId64, first);
    g_autofree char *hosts = node_names_hostlist(node_names, nodes);
    return short_text_of("%s", hosts);
}

char *ids_at(const GArray *loads, int64_t instant)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const struct held_amount, load, loads)
        if (load->start <= instant && instant < load->end && ids->len < MAX_BLOCKERS_NAMED)
            g_ptr_array_add(ids, g_strdup(known_id(load->row).text));
    text_sort(ids);
    g_ptr_array_add(ids, NULL);
    return g_strjoinv(", ", (char **)ids->pdata);
}
