#include "admit/queue.h"

#include "admit/offers/search.h"
#include "admit/offers/trial.h"

int64_t queue_earliest_start(struct call *call, const struct booking *booking, int64_t from)
{
    offers_begin(booking);
    int64_t start = offer_start(call, booking, from);
    offers_end(booking);
    return start;
}

bool queue_find_start(struct call *call, struct booking *booking, struct verdict *verdict)
{
    if (!booking->request.times.duration.given)
        return invalid(call->failure, "asap needs a duration, since the start and end will move");
    int64_t from = booking_part(booking, 0)->draft.terms.start;
    int64_t start = queue_earliest_start(call, booking, from);
    if (start == NEVER || start == from)
        return true;
    struct booking later = booking_starting(call, booking, start);
    booking_clear(booking);
    *booking = later;
    if (!booking_draft(call, booking, verdict))
        return false;
    ledger_edit_details(call->ledger, &booking_part(booking, 0)->draft.terms)->queue.not_before =
        from;
    return true;
}

bool queue_draft(struct call *call, const struct change_request *request, struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    const struct promise *old = part->draft.replaces;
    bool fixes =
        request->fixes_start || terms_intermittent(terms) ||
        (old && !request->keeps_turn && !request->asap && terms->start != old->terms.start);
    part->needs_room = request->keeps_turn;
    if (request->asap && old && terms->end == NEVER)
        return invalid(call->failure, "asap: '%s' never ends, so it has no duration to keep",
                       old->id);
    if ((fixes || (old && terms->end == NEVER)) && terms_details(terms)->queue.asap)
        ledger_edit_details(call->ledger, terms)->queue.asap = false;
    if (old && terms_details(terms)->queue.by_admin && call->role != ROLE_ADMIN)
        ledger_edit_details(call->ledger, terms)->queue.by_admin = false;
    if (!request->asap && !request->waitlist)
        return true;
    if (request->asap && (request->waitlist || terms_details(terms)->when.timing != TIMING_ONCE ||
                          terms->kind == KIND_OUTAGE))
        return invalid(call->failure, "asap is for a single lease or reservation, and can't go "
                                      "with waitlist, repeat or first_available");
    int64_t from = old && !request->times.start.given ? call->moment.now : terms->start;
    ledger_edit_details(call->ledger, terms)->queue =
        (struct queue_terms){.asap = request->asap,
                             .by_admin = call->role == ROLE_ADMIN,
                             .skips = request->skip_conflicts,
                             .not_before = request->asap ? from : 0};
    return true;
}

bool queue_may_wait(const struct call *call, const struct booking *booking,
                    const struct verdict *verdict)
{
    const struct draft *draft = &booking_part(booking, 0)->draft;
    int64_t slots_a_node =
        shape_slots(draft->calendar->node, calendar_slot(draft->calendar, &draft->terms));
    return verdict->refusal == REFUSAL_SHORTAGE && !draft->replaces &&
           draft->terms.start > call->moment.now && !terms_first_available(&draft->terms) &&
           !booking->request.asap && draft->terms.count <= slots_a_node * verdict->pool->row.nodes;
}

struct promise_ref queue_join(struct call *call, const struct booking *booking)
{
    const struct booking_part *part = booking_part(booking, 0);
    struct terms terms = part->draft.terms;
    terms.standing = STANDING_WAITING;
    return (struct promise_ref){part->pool,
                                ledger_add_promise(call->ledger, part->pool, part->draft.project,
                                                   booking->request.name, &terms, &call->cause)};
}

int64_t queue_position(const struct pool *pool, const struct terms *waiting)
{
    return 1 + calendar_count_older(pool->waiting, waiting->serial);
}
