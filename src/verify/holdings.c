#include "verify/holdings.h"

#include "base/sorted.h"

GArray *holds_of(const struct terms *terms, struct shape node, int64_t leased_until)
{
    GArray *holds = g_array_new(FALSE, FALSE, sizeof(struct held_span));
    const GArray *stages = terms_details(terms)->contract.stages;
    const GArray *spans = terms_spans(terms);
    struct shape slot = slot_of(terms, node);
    if (stages) {
        FOR_EACH (const struct wave, wave, terms_details(terms)->contract.plan) {
            slot = g_array_index(stages, struct stage, wave->stage).slot;
            struct held_span hold = {wave->start, wave->end, wave->count, slot.cores ? slot : node};
            g_array_append_val(holds, hold);
        }
    } else if (spans) {
        FOR_EACH (const struct span, span, spans)
            g_array_append_vals(holds,
                                &(struct held_span){span->start, span->end, span->count, slot}, 1);
    } else {
        int64_t end = terms->kind == KIND_LEASE ? MAX(terms->end, leased_until) : terms->end;
        g_array_append_vals(holds, &(struct held_span){terms->start, end, terms->count, slot}, 1);
    }
    return holds;
}

struct held_amount load_of(const struct held_span *hold, enum use use, guint holder,
                           const struct promise_row *row)
{
    area slots = hold->slots;
    return (struct held_amount){
        hold->start,
        hold->end,
        use,
        holder,
        {slots * hold->slot.cores, slots * hold->slot.mebibytes, slots * hold->slot.gpus},
        row};
}

struct holder_balance {
    area leased[RESOURCE_TYPES], reserved[RESOURCE_TYPES], awaited[RESOURCE_TYPES];
};

struct edge {
    int64_t time;
    int sign;
    guint balance;
    const struct held_amount *load;
};

static int by_holder(const void *first, const void *second)
{
    guint a = ((const struct held_amount *)first)->holder;
    guint b = ((const struct held_amount *)second)->holder;
    return (a > b) - (a < b);
}

static void cross(const struct edge *edge, struct holder_balance *balance, struct held_total *total)
{
    enum use use = edge->load->use;
    for (int i = 0; i < RESOURCE_TYPES; i++) {
        area change = edge->sign * edge->load->amounts[i];
        total->used[use][i] += change;
        total->held[i] -= MAX(balance->leased[i], balance->reserved[i]);
        total->claimed[i] -= MAX(balance->leased[i], balance->reserved[i] + balance->awaited[i]);
        balance->leased[i] += use == USE_LEASED ? change : 0;
        balance->reserved[i] += use == USE_RESERVED ? change : 0;
        balance->awaited[i] += use == USE_AWAITED ? change : 0;
        total->held[i] += MAX(balance->leased[i], balance->reserved[i]);
        total->claimed[i] += MAX(balance->leased[i], balance->reserved[i] + balance->awaited[i]);
    }
}

void loads_sweep(GArray *loads, int64_t start, total_visitor *visit, void *context)
{
    g_autoptr(GArray) edges = g_array_sized_new(FALSE, FALSE, sizeof(struct edge), 2 * loads->len);
    guint holders = 0;
    g_array_sort(loads, by_holder);
    FOR_EACH (const struct held_amount, load, loads) {
        struct edge ends[] = {{load->start, 1, holders, load}, {load->end, -1, holders, load}};
        if (load->start < load->end)
            g_array_append_vals(edges, ends, 2);
        holders += load + 1 == load_stop || load[1].holder != load->holder;
    }
    g_array_sort(edges, sorted_by_first_member);
    g_autofree struct holder_balance *balances = g_new0(struct holder_balance, holders + 1);
    struct held_total total = {.start = start};
    FOR_EACH (const struct edge, edge, edges) {
        if (edge->time > total.start) {
            total.end = edge->time;
            visit(&total, context);
            total.start = edge->time;
        }
        cross(edge, &balances[edge->balance], &total);
    }
    total.end = NEVER;
    if (total.start < NEVER)
        visit(&total, context);
}
