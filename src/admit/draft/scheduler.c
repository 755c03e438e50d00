/* A followed pool promises only what its scheduler can hold, and to those who can use it. */
#include "admit/draft/draft.h"
#include "ledger/partitions.h"

static void take_whole_nodes(const struct calendar *calendar, struct terms *terms,
                             struct details *details)
{
    int64_t fit = shape_slots(calendar->node, details->slot);
    const GArray *exact = details->where.per_node;
    g_autoptr(GArray) nodes = exact ? g_array_copy((GArray *)exact) : NULL;
    if (nodes)
        ranges_level(nodes, 1);
    terms->count = nodes ? ranges_total(nodes) : units_for(terms->count, fit);
    details->slot = (struct shape){0};
    details->sizing = SIZING_SLOTS;
    if (!nodes && details->where.on && ranges_total(details->where.on) == terms->count)
        nodes = g_array_ref(details->where.on);
    details_set_array(&details->where.per_node, g_steal_pointer(&nodes));
}

void scheduler_widen(struct call *call, const struct size_request *size, struct booking_part *part,
                     struct verdict *verdict)
{
    const struct pool_scheduler *scheduler = &part->pool->row.scheduler;
    const struct calendar *calendar = part->pool->calendar;
    struct terms *terms = &part->draft.terms;
    struct shape slot = terms_details(terms)->slot;
    bool names_memory = size->slot.mebibytes > 0 || size->mebibytes > 0;
    if (call->force || !terms_partial(terms) || shape_slots(calendar->node, slot) == 0)
        return;
    bool for_gpus = slot.gpus > 0 && scheduler->traits & TRAIT_WHOLE_FOR_GPUS;
    bool for_cores = scheduler->traits & TRAIT_WHOLE_FOR_CORES;
    bool for_memory = names_memory && scheduler->traits & TRAIT_WHOLE_FOR_MEMORY;
    if (names_memory && !for_gpus && !for_cores && !for_memory &&
        scheduler->max_mebibytes_per_core > 0) {
        struct shape wider = slot;
        wider.cores = units_for(slot.mebibytes, scheduler->max_mebibytes_per_core);
        if (wider.cores <= slot.cores)
            return;
        for_memory = shape_slots(calendar->node, wider) == 0;
        if (!for_memory) {
            ledger_edit_details(call->ledger, terms)->slot = wider;
            verdict->widening = WIDENED_TO_CORES;
        }
    }
    if (!for_gpus && !for_cores && !for_memory)
        return;
    take_whole_nodes(calendar, terms, ledger_edit_details(call->ledger, terms));
    verdict->widening = for_gpus    ? WIDENED_FOR_GPUS
                        : for_cores ? WIDENED_FOR_CORES
                                    : WIDENED_FOR_MEMORY;
}

/* A change that asks for no more time, and for nobody else, is let through. */
bool scheduler_admits(struct call *call, const struct booking *booking,
                      const struct booking_part *part, struct verdict *verdict)
{
    const struct promise *old = part->draft.replaces;
    const char *project = part->draft.project;
    struct terms terms = part->draft.terms;
    if (!part->pool->row.scheduler.partitions || !terms_reserve(&terms) || !project || !*project ||
        (call->force && !booking->asks_only) ||
        (old && terms.end <= old->terms.end && !access_lists_any(&booking->request.lists)))
        return true;
    terms.end = booking->open_ended ? terms.start + 1 : terms.end;
    g_autoptr(GArray) partitions = partitions_parse(part->pool->row.scheduler.partitions);
    struct failure why;
    if (partition_for(call->ledger, partitions, project, &terms, &why))
        return true;
    verdict->unusable = short_text_of("%s", why.message);
    return refuse(call, verdict, REFUSAL_PARTITION, part->pool);
}
