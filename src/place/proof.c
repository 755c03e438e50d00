#include "place/proof.h"

static bool blame(struct placement_result *result, enum obstacle obstacle, int64_t at,
                  int64_t short_by)
{
    result->obstacle = obstacle;
    result->shortage = (struct shortage){.at = at, .short_by = short_by};
    return true;
}

bool proves_capacity(const struct witness *witness, struct placement_result *result)
{
    const struct calendar *calendar = witness->calendar;
    FOR_EACH (const struct unplaced, unplaced, witness->unplaced) {
        struct shape slot = calendar_slot(calendar, &unplaced->promise->terms);
        const GArray *pin = promise_pin(unplaced->promise);
        int64_t most =
            shape_slots(calendar->node, slot) * ranges_total(pin ? pin : calendar->nodes);
        if (unplaced->slots > most) {
            result->blockers = g_ptr_array_new();
            result->retry_at = NEVER;
            return blame(result, OBSTACLE_CAPACITY, unplaced->start, unplaced->slots - most);
        }
    }
    return false;
}

static int64_t lacking_until(const struct witness *witness, struct unplaced unplaced, int64_t end,
                             enum obstacle_filter obstacles)
{
    unplaced.end = end;
    g_autoptr(GArray) nodes = greedy_find(witness, &unplaced, obstacles);
    return unplaced.slots - ranges_total(nodes);
}

static void add_blocker(struct placement_result *result, const struct promise *promise)
{
    if (!result->blockers)
        result->blockers = g_ptr_array_new();
    if (promise)
        g_ptr_array_add(result->blockers, (void *)promise);
}

/* It first fails where the longest stretch from its start that would fit comes to an end. Until one
 * of the obstacles up to there is over, a later start has them all in its way too. */
static void explain_blocked(const struct witness *witness, const struct unplaced *unplaced,
                            enum obstacle_filter obstacles, struct placement_result *result)
{
    g_autoptr(GArray) allocations = witness_allocations(witness, unplaced->start, unplaced->end);
    int64_t at = unplaced->start;
    int64_t latest = at;
    FOR_EACH (struct allocation, allocation, allocations)
        latest = MAX(latest, allocation->piece.start);
    while (at < latest) {
        int64_t middle = at + (latest - at) / 2;
        if (lacking_until(witness, *unplaced, middle + 1, obstacles) > 0)
            latest = middle;
        else
            at = middle + 1;
    }
    blame(result, OBSTACLE_NODES_TAKEN, at, lacking_until(witness, *unplaced, at + 1, obstacles));
    result->retry_at = NEVER;
    add_blocker(result, NULL);
    const GArray *pin = promise_pin(unplaced->promise);
    FOR_EACH (struct allocation, allocation, allocations) {
        struct range range = allocation->piece.nodes;
        g_autoptr(GArray) nodes = ranges_of(range.first, range.stop, 1);
        if (pin)
            ranges_keep(nodes, pin);
        if (allocation->promise == witness->subject || allocation->piece.start > at ||
            nodes->len == 0 || !is_obstacle(allocation, obstacles, witness->calendar->now))
            continue;
        result->retry_at = MIN(result->retry_at, allocation->piece.end);
        add_blocker(result, allocation->promise);
    }
    promises_drop_repeats(result->blockers);
}

bool proves_unplaced_blocked(const struct witness *witness, enum obstacle_filter obstacles,
                             struct placement_result *result)
{
    FOR_EACH (const struct unplaced, unplaced, witness->unplaced) {
        if (!promise_flexible(unplaced->promise) &&
            lacking_until(witness, *unplaced, unplaced->end, obstacles) > 0) {
            explain_blocked(witness, unplaced, obstacles, result);
            return true;
        }
    }
    return false;
}

bool proves_displaced_stuck(const struct witness *witness, struct placement_result *result)
{
    const struct terms *subject = &witness->subject->terms;
    FOR_EACH (const struct unplaced, unplaced, witness->unplaced) {
        if (unplaced->promise == witness->subject || !promise_pin(unplaced->promise) ||
            promise_flexible(unplaced->promise))
            continue;
        /* All its slots count, and not only those that were lifted. */
        struct unplaced whole = *unplaced;
        struct span span = promise_count_at(unplaced->promise, unplaced->start, unplaced->end);
        if (!terms_spans(&unplaced->promise->terms) ||
            terms_intermittent(&unplaced->promise->terms))
            whole.slots = terms_details(&unplaced->promise->terms)->placement_broken
                              ? unplaced->slots
                              : span.count;
        int64_t lacking = lacking_until(witness, whole, unplaced->end, OBSTACLES_UNYIELDING);
        if (lacking > 0) {
            add_blocker(result, unplaced->promise);
            return blame(result, OBSTACLE_NODES_TAKEN, MAX(unplaced->start, subject->start),
                         MIN(lacking, subject->count));
        }
    }
    return false;
}

/* How many of the subject's slots at that instant don't fit on these nodes. */
static int64_t excess_at(const struct witness *witness, int64_t at, const GArray *nodes)
{
    const struct promise *subject = witness->subject;
    if (!terms_partial(&subject->terms))
        return ranges_total(nodes);
    struct witness without;
    witness_copy(&without, witness);
    GArray *placement = witness_edit(&without, subject);
    g_autoptr(GArray) excess = placement_at(placement, &subject->terms, at);
    g_array_set_size(placement, 0);
    g_autoptr(GArray) room = greedy_find(
        &without, &(struct unplaced){subject, at, at + 1, INT64_MAX}, OBSTACLES_UNMOVABLE);
    witness_clear(&without);
    ranges_subtract(excess, room);
    return MAX(1, ranges_total(excess));
}

bool proves_nodes_taken(const struct witness *witness, const GArray *taken,
                        struct placement_result *result)
{
    g_autoptr(GArray) overlaps = overlaps_new();
    int64_t at = NEVER;
    FOR_EACH (const struct allocation, allocation, taken) {
        if (allocation->piece.start <= at)
            overlaps_find(witness, allocation, OBSTACLES_UNMOVABLE, overlaps);
        FOR_EACH (struct overlap, overlap, overlaps)
            at = MIN(at, overlap->where.start);
    }
    if (overlaps->len == 0)
        return false;
    g_autoptr(GArray) nodes = ranges_new();
    result->retry_at = NEVER;
    FOR_EACH (struct overlap, overlap, overlaps) {
        if (overlap->where.start > at)
            continue;
        g_array_append_val(nodes, overlap->where.nodes);
        add_blocker(result, overlap->other.promise);
        if (overlap->other.promise)
            result->retry_at = MIN(result->retry_at, overlap->other.piece.end);
    }
    promises_drop_repeats(result->blockers);
    ranges_tidy(nodes);
    ranges_level(nodes, 1);
    return blame(result, OBSTACLE_NODES_TAKEN, at, excess_at(witness, at, nodes));
}
