#include "admit/offers/offers.h"

#include "admit/admit.h"
#include "admit/approval.h"
#include "admit/borrowing.h"
#include "admit/offers/search.h"
#include "admit/offers/trial.h"
#include "admit/queue.h"
#include "base/duration.h"
#include "base/instant.h"

#define TIME_TO_ACCEPT (5 * MINUTE)

/* Another end or start is of no use to a series. */
static bool has_plain_times(const struct booking *booking)
{
    FOR_EACH (struct booking_part, part, booking->parts)
        if (terms_intermittent(&part->draft.terms))
            return false;
    return true;
}

static int64_t earlier_end(struct call *call, const struct booking *booking)
{
    if (!has_plain_times(booking))
        return NEVER;
    int64_t end = offer_end(
        call, booking,
        MIN(booking_part(booking, 0)->draft.terms.end, instant_horizon(call->moment.now)));
    FOR_EACH (struct booking_part, part, booking->parts)
        if (end <= MAX(part->draft.terms.start, call->moment.now))
            return NEVER;
    return end;
}

/* Parts can move only if none has started, and all have the same times. */
static int64_t later_start(struct call *call, const struct booking *booking)
{
    const struct terms *first = &booking_part(booking, 0)->draft.terms;
    FOR_EACH (struct booking_part, part, booking->parts) {
        const struct draft *draft = &part->draft;
        if ((draft->replaces && draft->replaces->terms.start <= call->moment.now) ||
            draft->terms.start != first->start || draft->terms.end != first->end)
            return NEVER;
    }
    return has_plain_times(booking) ? offer_start(call, booking, first->start + 1) : NEVER;
}

static int64_t smaller_size(struct call *call, const struct booking *booking)
{
    const struct size_request *given = &booking->request.size;
    const struct terms *terms = &booking_part(booking, 0)->draft.terms;
    int64_t asked = given->unit != SIZE_NOT_GIVEN
                        ? given->count
                        : terms->count * (terms_in_gpus(terms) ? terms->details->slot.gpus : 1);
    int64_t size = booking->parts->len == 1 ? offer_size(call, booking, asked - 1) : 0;
    return size > 0 ? size : NEVER;
}

/* Whether admit() would grant it. If so, `granted` gets the terms of its first part, and `waits`
 * whether it would need approval. */
static bool would_admit(const struct call *call, const struct change_request *request,
                        struct terms *granted, bool *waits)
{
    struct failure ignored = {0};
    struct call trial = *call;
    g_auto(verdict_t) verdict = {0};
    size_t mark = ledger_mark(call->ledger);
    trial.failure = &ignored;
    trial.terse = true;
    bool ok = admit(&trial, request, &verdict);
    if (ok) {
        *granted = g_array_index(verdict.recorded, struct promise_ref, 0).promise->terms;
        ledger_edit_details(call->ledger, granted);
        *waits = verdict.needs_approval;
    }
    ledger_undo_to(call->ledger, mark);
    return ok;
}

static void offer_qos(const struct call *call, struct change_request request,
                      struct verdict *verdict)
{
    struct terms granted;
    request.qos = verdict->required_qos;
    if (would_admit(call, &request, &granted, &(bool){false}))
        g_strlcpy(verdict->offers.qos, request.qos, sizeof verdict->offers.qos);
}

/* Two options can get a new reservation or contract round a shortage. */
static void offer_options_of_request(const struct call *call, struct change_request request,
                                     struct verdict *verdict)
{
    const struct shortfall *shortfall = &verdict->shortfall;
    struct terms granted;
    if (request.id || !terms_reserve(&verdict->asked) || !shortfall->with.ids ||
        request.skip_conflicts || request.first_available)
        return;
    request.skip_conflicts = request.repeat != NULL;
    request.first_available = !request.repeat && request.kind == KIND_RESERVATION &&
                              shortfall->at == verdict->asked.start && shortfall->overdue->len == 0;
    if (!(request.skip_conflicts || request.first_available) ||
        !would_admit(call, &request, &granted, &verdict->offers.waits.option))
        return;
    if (request.first_available) {
        verdict->offers.full_at = terms_full_at(&granted);
        return;
    }
    verdict->offers.skips = 0;
    FOR_EACH (const int64_t, start, granted.details->when.skipped)
        verdict->offers.skips += *start <= instant_horizon(call->moment.now);
}

/* A plan that starts now, or in a window that opens relative to now, slips while the offer is read.
 * Such a deadline is put off a little, if that is granted too. */
static int64_t lasting_deadline(struct call *call, const struct booking *booking, int64_t deadline)
{
    const struct contract_change *change = &booking->contract;
    const char *arrival = booking->request.contract.arrival.text;
    int64_t opens = g_array_index(change->terms.details->contract.windows, struct span, 0).start;
    bool slips = opens <= call->moment.now || (arrival && *arrival == '+');
    if (deadline == NEVER || !call->real_clock || !slips)
        return deadline;
    int64_t later = units_for(deadline + TIME_TO_ACCEPT, MINUTE) * MINUTE;
    return later <= instant_horizon(call->moment.now) && deadline_is_met(call, *change, later)
               ? later
               : deadline;
}

static int64_t other_deadline(struct call *call, const struct booking *booking,
                              enum refusal refusal)
{
    const struct contract_change *change = &booking->contract;
    const struct details *details = change->terms.details;
    int64_t horizon = instant_horizon(call->moment.now);
    if (details->when.rule || call->terse)
        return NEVER;
    bool opens = g_array_index(details->contract.windows, struct span, 0).start < horizon;
    struct change_request other = booking->request;
    struct terms granted;
    if (refusal != REFUSAL_DEADLINE_BEYOND_HORIZON)
        other.contract.deadline =
            GIVEN(lasting_deadline(call, booking, offer_deadline(call, change)));
    else
        other.contract.deadline =
            GIVEN(opens && deadline_is_met(call, *change, horizon) ? horizon : NEVER);
    /* The planner knows nothing of max_booked. */
    return other.contract.deadline.value == NEVER || call->role != ROLE_MEMBER ||
                   would_admit(call, &other, &granted, &(bool){false})
               ? other.contract.deadline.value
               : NEVER;
}

static void offer_nearest(struct call *call, const struct booking *booking, struct offers *offers)
{
    offers->size = smaller_size(call, booking);
    offers->end = earlier_end(call, booking);
    offers->start = later_start(call, booking);
    const struct promise *reservation = offer_reservation(call, booking);
    if (reservation)
        g_strlcpy(offers->reservation.text, reservation->id, sizeof offers->reservation.text);
}

static bool would_wait(const struct call *call, struct booking offered)
{
    struct terms granted;
    bool waits = false;
    offered.request.asap &= offered.request.id || offered.request.times.duration.given;
    return would_admit(call, &offered.request, &granted, &waits) && waits;
}

static void note_approvals(const struct call *call, const struct booking *booking,
                           struct offers *offers)
{
    bool possible = false;
    FOR_EACH (const struct booking_part, part, booking->parts)
        possible |= approval_applies(call, part->pool);
    if (!possible)
        return;
    struct booking later = *booking;
    later.request.contract.deadline = offers->deadline;
    offers->waits.size =
        offers->size != NEVER && would_wait(call, booking_sized(booking, offers->size));
    offers->waits.end =
        offers->end != NEVER && would_wait(call, booking_ending(booking, offers->end));
    offers->waits.start =
        offers->start != NEVER && would_wait(call, booking_starting(call, booking, offers->start));
    struct booking soonest = *booking;
    struct booking in_line = *booking;
    soonest.request.asap = in_line.request.waitlist = true;
    offers->waits.asap = offers->asap && would_wait(call, soonest);
    offers->waits.waitlist = offers->waitlist && would_wait(call, in_line);
    offers->waits.deadline =
        offers->deadline.given && offers->deadline.value != NEVER && would_wait(call, later);
}

/* A loan has no other time, so only its size can be less. */
static void offer_smaller_loan(const struct booking *booking, struct verdict *verdict)
{
    const struct size_request *size = &booking->request.size;
    int64_t most = borrowing_most(booking_part(booking, 0));
    if (most > 0 && !size->per_node && (!verdict->in_gpus || size->spread))
        verdict->offers.size = most;
}

static void offer_turns(const struct call *call, const struct booking *booking,
                        struct verdict *verdict)
{
    struct change_request request = booking->request;
    struct terms granted;
    if (request.id || request.asap || request.waitlist || verdict->asked.kind == KIND_OUTAGE)
        return;
    verdict->offers.asap =
        verdict->offers.start != NEVER && request.times.duration.given && !request.first_available;
    verdict->offers.waitlist = queue_may_wait(call, booking, verdict);
    request.preemptible = request.kind == KIND_LEASE && verdict->pool->row.lending;
    verdict->offers.preemptible =
        request.preemptible && would_admit(call, &request, &granted, &(bool){false});
}

static void search_for_offers(struct call *call, const struct booking *booking,
                              struct verdict *verdict)
{
    enum refusal refusal = verdict->refusal;
    struct offers *offers = &verdict->offers;
    bool was_decided = verdict->asked.count > 0;
    if (budget_exceeded(ledger_budget(call->ledger)))
        return;
    if (was_decided && booking->contract.pool)
        offers->deadline = GIVEN(other_deadline(call, booking, refusal));
    if (call->terse)
        return;
    if (verdict->required_qos)
        offer_qos(call, booking->request, verdict);
    if (refusal == REFUSAL_START_BEYOND_HORIZON || refusal == REFUSAL_END_BEYOND_HORIZON)
        offers->end = earlier_end(call, booking);
    else if (was_decided && booking->request.preemptible)
        offer_smaller_loan(booking, verdict);
    else if (was_decided && !booking->contract.pool)
        offer_nearest(call, booking, offers);
    if (verdict->shows_asked && !booking->request.preemptible)
        offer_turns(call, booking, verdict);
    /* GPUs that go together are one slot, of which only some may be lacking. */
    if (verdict->in_gpus && verdict->asked.count == 1 && offers->size != NEVER &&
        g_strcmp0(verdict->shortfall.unit, "GPU") == 0)
        verdict->shortfall.short_by -= offers->size;
    offers->length = was_decided ? length_between(verdict->asked.start, verdict->asked.end) : NEVER;
}

/* The planner is no exact search, so a plan that it found without the overdue leases' nodes it may
 * miss with them. */
static void confirm_deadline(struct call *call, const struct booking *booking,
                             struct verdict *verdict)
{
    const struct contract_change *change = &booking->contract;
    struct number *deadline = &verdict->offers.deadline;
    if (!deadline->given || deadline->value == NEVER ||
        !calendar_has(change->pool->calendar, GROUP_OVERDUE))
        return;
    struct change_request other = booking->request;
    other.contract.deadline = *deadline;
    if (!would_admit(call, &other, &(struct terms){0}, &(bool){false}))
        deadline->value = other_deadline(call, booking, verdict->refusal);
}

void offers_find(struct call *call, const struct booking *booking, struct verdict *verdict)
{
    if (!call->terse)
        offers_begin(booking);
    search_for_offers(call, booking, verdict);
    if (call->terse)
        return;
    offers_end(booking);
    if (budget_exceeded(ledger_budget(call->ledger)))
        return;
    /* These tell what the request would get, so they suppose nothing. */
    offer_options_of_request(call, booking->request, verdict);
    confirm_deadline(call, booking, verdict);
    note_approvals(call, booking, &verdict->offers);
}
