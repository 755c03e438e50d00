/* What each slot of a promise takes, where the request leaves some of that unsaid. */
#include <inttypes.h>

#include "admit/draft/draft.h"
#include "contracts/contract.h"

/* The slot of the reservation that the size names; all 0 if it names none. Of a contract's, it is
 * the one with the least memory for a core. */
static struct shape host_slot(const struct size_request *size, const struct calendar *calendar)
{
    const struct id *id = size->reservation;
    const struct promise *host = id ? calendar_find(calendar, id->project, id->name) : NULL;
    if (!host)
        return (struct shape){0};
    struct shape least = calendar_slot(calendar, &host->terms);
    FOR_EACH (const struct stage, stage, terms_details(&host->terms)->contract.stages) {
        struct shape slot = stage_slot(calendar, stage);
        least = slot.mebibytes / slot.cores < least.mebibytes / least.cores ? slot : least;
    }
    return least;
}

static int64_t memory_for(const struct size_request *size, const struct pool *pool, int64_t cores)
{
    struct shape host = host_slot(size, pool->calendar);
    if (size->only_as_told)
        return 0;
    return MIN(MAX_MEBIBYTES, host.cores > 0 ? shape_share(host, RESOURCE_MEMORY, cores)
                                             : cores * pool_memory_per_core(&pool->row));
}

static void set_slot(struct call *call, struct booking_part *part, struct shape slot,
                     enum sizing sizing)
{
    struct details *details = ledger_edit_details(call->ledger, &part->draft.terms);
    details->slot = slot;
    details->sizing = sizing;
}

/* Sets the count, and returns how many GPUs each slot has; or 0 on failure. */
static int64_t divide_gpus(struct call *call, const struct size_request *size, bool spread,
                           struct booking_part *part)
{
    const struct pool_row *pool = &part->pool->row;
    int64_t each = spread ? 1 : MIN(size->count, pool->gpus > 0 ? pool->gpus : MAX_PER_NODE);
    part->draft.terms.count = size->count / each;
    if (size->count % each != 0 && pool->gpus > 0)
        return invalid(call->failure,
                       "gpus: a node of %s has %" PRId64 ", and %" PRId64 " is not whole nodes' "
                       "worth; give a multiple of that, or %s",
                       pool->name, pool->gpus, size->count,
                       pool->cores < pool->gpus ? "ask for one node at a time"
                                                : "spread to take them from any nodes");
    return each;
}

/* Gives the slot its part of the cores and memory that are named in all. */
static bool divide_named(struct call *call, const struct size_request *size, int64_t count,
                         struct shape *slot)
{
    if (size->cores % count != 0)
        return invalid(call->failure, "cores: %" PRId64 " can't be divided evenly among %s",
                       size->cores, counted(count, slot->gpus == 1 ? "GPU" : "node").text);
    slot->cores = size->cores ? size->cores / count : slot->cores;
    slot->mebibytes = size->mebibytes ? units_for(size->mebibytes, count) : slot->mebibytes;
    return slot->cores <= MAX_PER_NODE ||
           invalid(call->failure, "cores: that is more than the limit of %d on a node",
                   MAX_PER_NODE);
}

static bool read_gpus(struct call *call, const struct size_request *size, struct booking_part *part)
{
    struct shape node = part->draft.calendar->node;
    struct shape host = host_slot(size, part->draft.calendar);
    int64_t each = size->count > 0 ? divide_gpus(call, size, size->spread, part) : 1;
    if (each == 0)
        return false;
    struct shape slot = shape_for_gpus(host.gpus > 0 ? host : node, each);
    if (size->only_as_told && (size->cores || !shape_equal(slot, node)))
        slot.mebibytes = 0;
    if (!divide_named(call, size, MAX(1, part->draft.terms.count), &slot))
        return false;
    if (size->spread || !shape_equal(slot, node))
        set_slot(call, part, slot, size->spread ? SIZING_SPREAD_GPUS : SIZING_GPUS);
    return true;
}

bool slot_read(struct call *call, const struct size_request *size, struct booking_part *part)
{
    if (size->unit == SIZE_GPUS)
        return read_gpus(call, size, part);
    if (size->unit == SIZE_MEMORY) {
        part->draft.terms.count = 1;
        set_slot(call, part, (struct shape){1, size->count, 0}, SIZING_SLOTS);
        return true;
    }
    if (size->slot.cores > 0 && (size->unit == SIZE_NODES || size->unit == SIZE_CORES))
        return invalid(call->failure, "slot goes with slots, not with nodes or cores");
    if (size->unit != SIZE_CORES && size->unit != SIZE_SLOTS && size->slot.cores == 0 &&
        !size->per_node)
        return true;
    struct shape slot = {MAX(1, size->slot.cores), size->slot.mebibytes, size->slot.gpus};
    bool single = shape_equal(slot, (struct shape){.cores = 1});
    if (slot.mebibytes == 0)
        slot.mebibytes = memory_for(size, part->pool, slot.cores);
    set_slot(call, part, slot, single && slot.mebibytes > 0 ? SIZING_CORES : SIZING_SLOTS);
    return true;
}

/* What was the GPUs' share is so still, and what was named stays as it was in all. */
static bool regroup_gpus(struct call *call, const struct size_request *size,
                         struct booking_part *part)
{
    const struct terms *old = &part->draft.replaces->terms;
    struct shape node = part->draft.calendar->node;
    struct shape was = calendar_slot(part->draft.calendar, old);
    struct shape share = shape_for_gpus(node, was.gpus);
    int64_t each = divide_gpus(call, size, false, part);
    if (each == 0)
        return false;
    int64_t count = part->draft.terms.count;
    struct shape slot = shape_for_gpus(node, each);
    if (was.cores != share.cores)
        slot.cores = MIN(MAX_PER_NODE, units_for(was.cores * old->count, count));
    if (was.mebibytes != share.mebibytes)
        slot.mebibytes = units_for(was.mebibytes * old->count, count);
    if (!divide_named(call, size, count, &slot))
        return false;
    if (terms_first_available(old) && shape_slots(was, slot) == 0)
        return invalid(call->failure,
                       "'%s' can't have more cores or memory on a node; book it anew",
                       part->draft.replaces->id);
    if (!shape_equal(slot, was))
        set_slot(call, part, slot, SIZING_GPUS);
    return true;
}

/* Whether its slots may become others, and not just more or fewer. */
static bool may_regroup(const struct change_request *request, const struct booking_part *part)
{
    const struct terms *old = &part->draft.replaces->terms;
    bool cuts = request->size.count < calendar_slot(part->draft.calendar, old).gpus;
    if (request->occurrence.given || request->size.spread || (terms_first_available(old) && !cuts))
        return false;
    if (terms_partial(old))
        return terms_details(old)->sizing == SIZING_GPUS;
    /* A reservation of parts can't be its whole project's, and not every scheduler holds one. */
    return old->kind == KIND_LEASE ||
           (cuts && old->kind == KIND_RESERVATION && terms_by_name(old) &&
            !(part->pool->row.scheduler.traits & TRAIT_WHOLE_FOR_GPUS));
}

bool slot_edit_gpus(struct call *call, const struct change_request *request,
                    struct booking_part *part)
{
    const struct size_request *size = &request->size;
    const struct promise *old = part->draft.replaces;
    struct shape was = calendar_slot(part->draft.calendar, &old->terms);
    if (was.gpus == 0)
        return invalid(call->failure, "gpus: '%s' has none, so give %ss", old->id,
                       unit_of(&old->terms));
    if (size->spread && was.gpus > 1)
        return invalid(call->failure, "spread: the GPUs of '%s' stay together; book it anew",
                       old->id);
    if (size->count == 0)
        return leaves_nothing(call);
    if (may_regroup(request, part))
        return regroup_gpus(call, size, part);
    part->draft.terms.count = size->count / was.gpus;
    if (size->cores || size->mebibytes)
        return invalid(call->failure, "what comes with each GPU of '%s' can't change; book it anew",
                       old->id);
    return size->count % was.gpus == 0 ||
           invalid(call->failure,
                   "gpus: each %s of '%s' has %" PRId64 ", so give a multiple of that%s",
                   unit_of(&old->terms), old->id, was.gpus,
                   request->occurrence.given ? "" : ", or release it and book anew");
}
