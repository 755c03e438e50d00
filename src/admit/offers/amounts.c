#include "admit/offers/amounts.h"

#include "admit/offers/trial.h"

static enum size_unit unit_in(const struct booking *booking)
{
    return size_unit_for(&booking->request.size, &booking_part(booking, 0)->draft.terms);
}

bool booking_is_of_amount(const struct booking *booking)
{
    return unit_in(booking) == SIZE_GPUS || unit_in(booking) == SIZE_MEMORY;
}

static bool is_granted(struct call *call, const struct booking *booking, int64_t size)
{
    size_t mark = ledger_mark(call->ledger);
    g_auto(booking_t) sized = booking_sized(booking, size);
    bool granted = decide_quietly(call, &sized, EFFORT_BRIEF);
    ledger_undo_to(call->ledger, mark);
    return granted;
}

/* The largest multiple of `step`, up to `at_most`, that a binary search finds; or 0. */
static int64_t most_steps(struct call *call, const struct booking *booking, int64_t step,
                          int64_t at_most)
{
    int64_t fits = 0;
    for (int64_t most = at_most / step, next = most; fits < most; next = most - (most - fits) / 2) {
        if (is_granted(call, booking, next * step))
            fits = next;
        else
            most = next - 1;
    }
    return fits * step;
}

/* Cores that are named in all must divide evenly, so only their divisors are sizes. */
static int64_t largest_divisor(struct call *call, const struct booking *booking, int64_t step,
                               int64_t at_most)
{
    int64_t cores = booking->request.size.cores;
    for (int64_t slots = MIN(cores, at_most / step); slots > 0; slots--)
        if (cores % slots == 0 && is_granted(call, booking, slots * step))
            return slots * step;
    return 0;
}

int64_t offer_amount(struct call *call, const struct booking *booking, int64_t at_most)
{
    const struct booking_part *part = booking_part(booking, 0);
    const struct pool_row *pool = &part->pool->row;
    if (unit_in(booking) == SIZE_MEMORY)
        return most_steps(call, booking, 1, MIN(at_most, pool->mebibytes));
    const struct details *details = terms_details(&part->draft.terms);
    bool spread = booking->request.size.spread || details->sizing == SIZING_SPREAD_GPUS;
    bool in_slots =
        part->draft.replaces && details->sizing != SIZING_GPUS && details->slot.gpus > 0;
    int64_t step = spread ? 1 : in_slots ? details->slot.gpus : MAX(1, pool->gpus);
    at_most = MIN(at_most, pool->nodes * pool->gpus);
    int64_t size =
        (booking->request.size.cores ? largest_divisor : most_steps)(call, booking, step, at_most);
    return size > 0 ? size : most_steps(call, booking, 1, MIN(at_most, step - 1));
}
