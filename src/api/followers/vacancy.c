#include "api/followers/vacancy.h"

#include "model/placement.h"

struct node_count {
    int64_t cores;      /* that running leases have */
    int64_t free_until; /* when anything else first has some of it */
};

void vacancy_clear(struct vacancy *vacancy)
{
    g_clear_pointer(&vacancy->nodes, g_free);
}

static bool counts_only_cores(const struct terms *terms)
{
    return !terms_details(terms)->slot.mebibytes && !terms_details(terms)->slot.gpus;
}

static void count_promise(struct node_count *nodes, const struct calendar *calendar,
                          const struct terms *terms)
{
    int64_t stop = g_array_index(calendar->nodes, struct range, calendar->nodes->len - 1).stop;
    bool runs = terms_running_lease(terms, calendar->now) && counts_only_cores(terms);
    FOR_EACH (const struct piece, piece, terms_details(terms)->placement) {
        if (piece->end <= calendar->now && terms->kind != KIND_LEASE)
            continue;
        for (int64_t node = piece->nodes.first; node < MIN(piece->nodes.stop, stop); node++) {
            if (runs)
                nodes[node].cores += piece->nodes.each * calendar_slot(calendar, terms).cores;
            else
                nodes[node].free_until = MIN(nodes[node].free_until, piece->start);
        }
    }
}

static struct node_count *count_all(const struct calendar *calendar)
{
    int64_t stop = g_array_index(calendar->nodes, struct range, calendar->nodes->len - 1).stop;
    struct node_count *nodes = g_new0(struct node_count, (gsize)stop);
    for (int64_t node = 0; node < stop; node++)
        nodes[node] = (struct node_count){0, NEVER};
    g_autoptr(GPtrArray) promises = calendar_all(calendar);
    for (guint i = 0; i < promises->len; i++)
        count_promise(nodes, calendar, &((const struct promise *)promises->pdata[i])->terms);
    return nodes;
}

bool vacancy_takes(struct vacancy *vacancy, struct call *call, struct booking_part *lease,
                   const char *name)
{
    const struct calendar *calendar = lease->draft.calendar;
    struct terms *terms = &lease->draft.terms;
    const GArray *shares = terms_details(terms)->where.per_node;
    if (!*lease->pool->row.cluster || !shares || !counts_only_cores(terms) ||
        terms->end <= calendar->now)
        return false;
    if (!vacancy->nodes)
        vacancy->nodes = count_all(calendar);
    int64_t cores = calendar_slot(calendar, terms).cores;
    FOR_EACH (const struct range, range, shares)
        for (int64_t node = range->first; node < range->stop; node++)
            if (vacancy->nodes[node].cores + range->each * cores > calendar->node.cores ||
                vacancy->nodes[node].free_until < terms->end)
                return false;
    GArray *placement = placement_new();
    placement_add(placement, terms->start, terms->end, shares);
    details_set_array(&ledger_edit_details(call->ledger, terms)->placement, placement);
    ledger_add_promise(call->ledger, lease->pool, lease->draft.project, name, terms, &call->cause);
    count_promise(vacancy->nodes, calendar, terms);
    return true;
}
