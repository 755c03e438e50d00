#include "admit/awaited.h"

#include "count/first_available.h"
#include "model/placement.h"

/* Whether the holder of the lease has reserved on the node all through that time. The lease then
 * takes nothing that the pin was to get. */
static bool is_reserved_for(const struct draft *draft, struct piece node)
{
    const char *holder = terms_holder(&draft->terms, draft->project);
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    g_autoptr(GArray) reserved = ranges_new();
    g_autoptr(GArray) rest =
        ranges_of(MAX(node.start, draft->terms.start), MIN(node.end, draft->terms.end), 1);
    occupancy_find(draft->calendar->occupancy, node, allocations);
    FOR_EACH (const struct allocation, each, allocations)
        if (terms_reserve(&each->promise->terms) &&
            g_str_equal(each->promise->holder->name, holder))
            g_array_append_vals(reserved, &(struct range){each->piece.start, each->piece.end, 1},
                                1);
    ranges_tidy(reserved);
    ranges_drop(rest, reserved);
    return rest->len == 0;
}

/* Those that bear on the draft, as struct allocation. */
static GArray *pins_for(const struct draft *draft)
{
    g_autoptr(GArray) all = arrivals_awaited_pins(draft->calendar);
    GArray *pins = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    const char *name = terms_holder(&draft->terms, draft->project);
    const struct holder *holder = calendar_holder(draft->calendar, name);
    bool has_reserved =
        draft->terms.kind == KIND_LEASE && holder && holder->promises > holder->leases;
    const struct promise *old = draft->replaces;
    FOR_EACH (const struct allocation, pin, draft->terms.kind == KIND_OUTAGE ? NULL : all) {
        bool senior = old && terms_first_available(&old->terms) &&
                      old->terms.serial < pin->promise->terms.serial;
        if (senior || pin->promise->holder == holder || pin->piece.start >= draft->terms.end ||
            pin->piece.end <= draft->terms.start)
            continue;
        if (!has_reserved) {
            g_array_append_val(pins, *pin);
            continue;
        }
        for (int64_t node = pin->piece.nodes.first; node < pin->piece.nodes.stop; node++) {
            struct allocation one = {pin->promise,
                                     {pin->piece.start, pin->piece.end, {node, node + 1, 1}}};
            if (!is_reserved_for(draft, one.piece))
                g_array_append_val(pins, one);
        }
    }
    return pins;
}

/* Whether the promise, which may be NULL, already has all of those slots throughout. */
static bool has_already(const struct promise *old, struct piece piece)
{
    if (!old || old->terms.start > piece.start || old->held_until < piece.end)
        return false;
    g_autoptr(GArray) gained = ranges_of(piece.nodes.first, piece.nodes.stop, piece.nodes.each);
    g_autoptr(GArray) had = terms_nodes_at(&old->terms, piece.start);
    ranges_subtract(gained, had);
    return gained->len == 0;
}

/* The first that the placement newly takes any of, narrowed to that; or one with no promise. */
static struct allocation first_taken(const struct draft *draft, const GArray *pins,
                                     const GArray *placement)
{
    FOR_EACH (const struct piece, piece, placement) {
        FOR_EACH (const struct allocation, pin, pins) {
            struct piece shared = {MAX(piece->start, pin->piece.start),
                                   MIN(piece->end, pin->piece.end),
                                   {MAX(piece->nodes.first, pin->piece.nodes.first),
                                    MIN(piece->nodes.stop, pin->piece.nodes.stop),
                                    piece->nodes.each}};
            if (shared.start < shared.end && shared.nodes.first < shared.nodes.stop &&
                !has_already(draft->replaces, shared))
                return (struct allocation){pin->promise, shared};
        }
    }
    return (struct allocation){0};
}

void drop_awaited_pins(const struct draft *draft, GArray *nodes)
{
    g_autoptr(GArray) pins = pins_for(draft);
    g_autoptr(GArray) awaited = ranges_new();
    FOR_EACH (const struct allocation, pin, pins)
        g_array_append_val(awaited, pin->piece.nodes);
    ranges_tidy(awaited);
    ranges_drop(nodes, awaited);
}

static bool place_elsewhere(struct call *call, struct booking_part *part, const GArray *pins,
                            enum effort effort)
{
    struct draft narrowed = part->draft;
    struct where *where = &ledger_edit_details(call->ledger, &narrowed.terms)->where;
    GArray **pin = where->on ? &where->on : &where->within;
    details_set_array(pin, g_array_copy(*pin ? *pin : narrowed.calendar->nodes));
    drop_awaited_pins(&part->draft, *pin);
    placement_result_clear(&part->result);
    return !where->per_node && (*pin)->len > 0 && place(&narrowed, effort, &part->result) &&
           !first_taken(&part->draft, pins, part->result.placement).promise;
}

bool keep_off_awaited_pins(struct call *call, struct booking_part *part, enum effort effort)
{
    if (!calendar_has(part->draft.calendar, GROUP_FIRST_AVAILABLE))
        return true;
    struct placement_result *result = &part->result;
    g_autoptr(GArray) pins = pins_for(&part->draft);
    struct allocation taken = first_taken(&part->draft, pins, result->placement);
    if (!taken.promise || place_elsewhere(call, part, pins, effort))
        return true;
    struct range nodes = taken.piece.nodes;
    placement_result_clear(result);
    result->obstacle = OBSTACLE_NODES_TAKEN;
    result->shortage = (struct shortage){.at = taken.piece.start,
                                         .short_by = (nodes.stop - nodes.first) * nodes.each};
    result->retry_at = terms_full_at(&taken.promise->terms);
    result->blockers = g_ptr_array_new();
    g_ptr_array_add(result->blockers, (void *)taken.promise);
    return false;
}
