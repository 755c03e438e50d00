#include "api/ops/node_groups.h"

#include "admit/draft/draft.h"
#include "base/sorted.h"

enum {
    VISITS_AN_ITEM = 10 /* each is a pointer, from a stretch to an occupant */
};

/* Neighbouring nodes that no occupied run parts. */
struct node_stretch {
    int64_t first, stop;
    GPtrArray *occupants; /* into the occupied runs */
};

static void clear_stretch(void *stretch)
{
    g_ptr_array_unref(((struct node_stretch *)stretch)->occupants);
}

static void clear_group(void *group)
{
    g_array_unref(((struct node_group *)group)->nodes);
    g_array_unref(((struct node_group *)group)->occupants);
}

static void add_cuts(GArray *cuts, int64_t first, int64_t stop)
{
    const struct range both[] = {{first, first + 1, 1}, {stop, stop + 1, 1}};
    g_array_append_vals(cuts, both, 2);
}

static GArray *stretches_of(const GArray *nodes, const GArray *occupied_runs)
{
    g_autoptr(GArray) cuts = ranges_new();
    FOR_EACH (const struct range, range, nodes)
        add_cuts(cuts, range->first, range->stop);
    FOR_EACH (const struct occupied_run, occupied_run, occupied_runs)
        add_cuts(cuts, occupied_run->first, occupied_run->stop);
    ranges_tidy(cuts);
    GArray *stretches = g_array_new(FALSE, FALSE, sizeof(struct node_stretch));
    g_array_set_clear_func(stretches, clear_stretch);
    int64_t previous = -1;
    FOR_EACH (const struct range, run, cuts) {
        for (int64_t cut = run->first; cut < run->stop; previous = cut++)
            if (ranges_at(nodes, previous))
                g_array_append_vals(stretches,
                                    &(struct node_stretch){previous, cut, g_ptr_array_new()}, 1);
    }
    return stretches;
}

static void move_in(GArray *stretches, const struct occupied_run *occupied_run,
                    struct budget *budget, int64_t *visits)
{
    guint low = FIRST_FROM(struct node_stretch, first, stretches, occupied_run->first);
    for (; low < stretches->len; low++) {
        struct node_stretch *stretch = &g_array_index(stretches, struct node_stretch, low);
        if (stretch->first >= occupied_run->stop || !budget_spend(budget, 2) ||
            (++*visits % VISITS_AN_ITEM == 0 && !budget_hold(budget, 1)))
            break;
        g_ptr_array_add(stretch->occupants, (void *)&occupied_run->occupant);
    }
}

static GArray *occupants_of(const struct node_stretch *stretch)
{
    GArray *occupants =
        g_array_sized_new(FALSE, FALSE, sizeof(struct occupant), stretch->occupants->len);
    for (guint i = 0; i < stretch->occupants->len; i++)
        g_array_append_vals(occupants, stretch->occupants->pdata[i], 1);
    return occupants;
}

static void free_bytes(void *bytes)
{
    g_bytes_unref(bytes);
}

GArray *fold_nodes(const GArray *nodes, const GArray *occupied_runs, struct budget *budget)
{
    g_autoptr(GArray) stretches = stretches_of(nodes, occupied_runs);
    int64_t visits = 0;
    FOR_EACH (const struct occupied_run, occupied_run, occupied_runs)
        move_in(stretches, occupied_run, budget, &visits);
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct node_group));
    g_array_set_clear_func(groups, clear_group);
    /* From the bytes of a group's occupants to its nodes. */
    g_autoptr(GHashTable) known =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_bytes, NULL);
    FOR_EACH (const struct node_stretch, stretch, stretches) {
        if (budget_exceeded(budget))
            break;
        g_autoptr(GArray) occupants = occupants_of(stretch);
        g_autoptr(GBytes) key =
            g_bytes_new_static(occupants->data, occupants->len * sizeof(struct occupant));
        GArray *members = g_hash_table_lookup(known, key);
        if (!members) {
            budget_hold(budget, occupants->len);
            members = ranges_new();
            g_hash_table_insert(known, g_bytes_ref(key), members);
            g_array_append_vals(groups, &(struct node_group){members, g_array_ref(occupants)}, 1);
        }
        ranges_append(members, stretch->first, stretch->stop, 1);
    }
    return groups;
}

GArray *nodes_in_view(struct call *call, const struct pool *pool, const char *on)
{
    if (on)
        return nodes_named(call, pool, "on", on);
    /* Each name is looked at, however short their hostlist is. */
    if (pool_node_names(pool))
        budget_spend(ledger_budget(call->ledger), WORK_A_LOOKUP * pool->row.nodes);
    return g_array_ref(pool->calendar->nodes);
}

bool is_on_nodes(const struct promise *promise)
{
    return promise->terms.kind != KIND_OUTAGE || terms_details(&promise->terms)->where.on;
}
