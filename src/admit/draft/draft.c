#include "admit/draft/draft.h"

#include "admit/booking_limits.h"
#include "admit/borrowing.h"
#include "admit/queue.h"
#include "admit/replan/contracts.h"
#include "base/instant.h"
#include "count/first_available.h"
#include "ledger/policies.h"
#include "place/series.h"
#include "policy/idle.h"

enum {
    WORK_A_DRAFT = 300 /* and all of deciding on it that is not charged for apart */
};

static void clear_part(void *part)
{
    placement_result_clear(&((struct booking_part *)part)->result);
}

void booking_clear(struct booking *booking)
{
    if (booking->parts)
        g_array_unref(g_steal_pointer(&booking->parts));
}

GArray *booking_parts_new(void)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct booking_part));
    g_array_set_clear_func(parts, clear_part);
    return parts;
}

struct booking_part part_for_promise(struct promise_ref part)
{
    return (struct booking_part){
        .pool = part.pool,
        .draft = {part.pool->calendar, part.promise->project, part.promise, part.promise->terms},
    };
}

struct count_query part_query(const struct call *call, const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    /* With the whole pool out of reach, only what the reservation has is left. */
    int64_t headroom = part->confined ? part->pool->row.nodes : call_headroom(call, part->pool);
    struct count_query query =
        count_query_for(draft->calendar, draft->project, &draft->terms, draft->replaces, headroom);
    /* What a first-available reservation has been given must fit in all of an extension. */
    if (draft->replaces && terms_first_available(&draft->terms))
        query.start = MAX(MIN(query.start, draft->replaces->terms.end),
                          MAX(draft->terms.start, call->moment.now));
    return query;
}

/* Its new slots arrive when they first fit to the end. If they never do, they are due at once, and
 * so are refused. */
static bool await_slots(struct call *call, struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    const struct terms *old = part->draft.replaces ? &part->draft.replaces->terms : NULL;
    if (old && terms->end <= terms_full_at(old))
        terms->count = MIN(terms->count, arrivals_held(old, terms->end - 1));
    if (terms->count == 0)
        return invalid(call->failure, "end: it would have nothing by then; release it instead");
    int64_t start = MAX(terms->start, call->moment.now);
    struct count_query query = part_query(call, part);
    int64_t full_at =
        terms_details(terms)->where.per_node ? start : arrivals_full_at(&query, start);
    if (full_at == query.end || full_at > instant_horizon(call->moment.now))
        full_at = start;
    GArray *spans = arrivals_adjust(part->draft.calendar, old, terms, full_at);
    details_set_array(&ledger_edit_details(call->ledger, terms)->when.arrivals, spans);
    return true;
}

/* Beyond the horizon nothing can be refused, so there an occurrence that doesn't fit is skipped. */
static void skip_conflicts(struct call *call, const struct change_request *request,
                           struct booking_part *part)
{
    int64_t after = request->skip_conflicts ? 0 : instant_horizon(call->moment.now);
    const struct draft *draft = &part->draft;
    if (request->skip_conflicts && !call->force)
        skip_over_limits(call, part);
    if (request->skip_conflicts && calendar_has(draft->calendar, GROUP_CONTRACTS)) {
        replan_make_some_room(call->ledger, part->pool, draft, call_headroom(call, part->pool),
                              &call->cause);
        part->replanned = true;
    }
    if (request->skip_conflicts || !(call->force || part->pool->row.advisory))
        series_skip_conflicts(&part->draft, ledger_edit_details(call->ledger, &part->draft.terms),
                              after, call_headroom(call, part->pool));
}

/* An outage is a fact, so none of its occurrences is skipped for want of room. */
static bool draft_outage(struct call *call, const struct change_request *request,
                         struct booking_part *part)
{
    return !request->repeat || repeat_read(call, request, part);
}

bool draft_note(struct call *call, const struct change_request *request, struct terms *terms)
{
    if (request->note && strlen(request->note) > MAX_NOTE_BYTES)
        return invalid(call->failure, "note: it is longer than the limit of %d bytes",
                       MAX_NOTE_BYTES);
    if (request->note)
        details_set_text(&ledger_edit_details(call->ledger, terms)->note,
                         *request->note ? request->note : NULL);
    return true;
}

static bool is_own_holder(const struct terms *terms)
{
    const struct details *details = terms_details(terms);
    return terms_constrained(terms) || terms_first_available(terms) ||
           access_lists_any(&details->access) || details->qos;
}

static bool draft_reservation(struct call *call, const struct change_request *request,
                              struct booking_part *part, struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    if (request->first_available &&
        (request->repeat || request->flexible || request->size.per_node))
        return invalid(call->failure, "first_available can't go with repeat, flexible or per_node");
    if (request->skip_conflicts && !request->repeat)
        return invalid(call->failure, "skip_conflicts is for a series: give repeat too");
    if (request->flexible || request->first_available) {
        struct details *details = ledger_edit_details(call->ledger, terms);
        details->where.flexible = request->flexible;
        if (request->first_available) {
            details->when.timing = TIMING_FIRST_AVAILABLE;
            details_set_array(&details->where.per_node, NULL);
        }
    }
    if (!access_read_lists(call, request, part, verdict))
        return false;
    if (is_own_holder(terms))
        details_set_reservation_holder(ledger_edit_details(call->ledger, terms),
                                       part->draft.project, request->name);
    if (request->repeat && !repeat_read(call, request, part))
        return false;
    if (request->repeat)
        skip_conflicts(call, request, part);
    return !request->first_available || await_slots(call, part);
}

bool draft_new(struct call *call, const struct change_request *request, bool open_ended,
               struct booking_part *part, struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    part->draft.calendar = part->pool->calendar;
    if (!size_read(call, &request->size, part) ||
        (!request->repeat &&
         !times_for_new(call, &request->times, open_ended || terms->kind == KIND_OUTAGE, terms)))
        return false;
    if (request->qos)
        details_set_text(&ledger_edit_details(call->ledger, terms)->qos, request->qos);
    if (terms->kind == KIND_RESERVATION) {
        scheduler_widen(call, &request->size, part, verdict);
        return draft_reservation(call, request, part, verdict);
    }
    if (terms->kind == KIND_OUTAGE)
        return draft_outage(call, request, part);
    return !request->reservation || access_join(call, request, part, verdict);
}

static bool edit_times(struct call *call, const struct change_request *request,
                       struct booking_part *part)
{
    const struct promise *old = part->draft.replaces;
    int64_t now = call->moment.now;
    if (request->occurrence.given || request->except || request->skip_conflicts)
        return invalid(call->failure,
                       "'%s' is no series, so it takes no occurrence, except or skip_conflicts",
                       old->id);
    if (old->terms.start <= now && request->times.start.given && request->times.start.value > now)
        return invalid(call->failure,
                       "start: '%s' has run since %s, so it can't start later; release it and "
                       "book anew",
                       old->id, call_when(call, old->terms.start).text);
    return times_edit(call, &request->times, &part->draft.terms);
}

bool draft_change(struct call *call, const struct change_request *request,
                  struct booking_part *part, struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    if (terms_contract(terms))
        return invalid(call->failure,
                       "'%s' is a contract; to ask about a change of it, use update with dry_run",
                       part->draft.replaces->id);
    if (!size_edit(call, request, part) || !access_read_lists(call, request, part, verdict) ||
        !(terms_intermittent(terms) || request->repeat ? repeat_edit : edit_times)(call, request,
                                                                                   part))
        return false;
    if (terms_intermittent(terms) && !request->occurrence.given && terms->kind != KIND_OUTAGE)
        skip_conflicts(call, request, part);
    if (terms_first_available(terms))
        return await_slots(call, part);
    return !terms_details(terms)->reservation || access_join(call, request, part, verdict);
}

/* The idle timer starts afresh for a reservation that it did not apply to. */
static bool read_exemption(struct call *call, const struct change_request *request,
                           struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    const struct promise *old = part->draft.replaces;
    struct number exempt = request->exempt;
    if (exempt.given && terms->kind != KIND_RESERVATION)
        return invalid(call->failure, "exempt: only reservations are reclaimed");
    if (exempt.given && call->role != ROLE_ADMIN)
        return failed(call->failure, FAILURE_DENIED, "only an admin may use exempt");
    if (exempt.given || (call->imported && !old && terms->kind == KIND_RESERVATION))
        ledger_edit_details(call->ledger, terms)->exempt = !exempt.given || exempt.value;
    if (old && !idle_applies(&old->terms) && idle_applies(terms))
        ledger_edit_details(call->ledger, terms)->idle_since = call->moment.now;
    return true;
}

/* What matters only to policy, and so not to `check`. */
static bool add_standing(struct call *call, const struct booking *booking,
                         struct booking_part *part, struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    const struct promise *old = part->draft.replaces;
    if (terms->kind == KIND_LEASE && !(old && old->terms.start <= call->moment.now))
        terms->booked_ahead = terms->start > call->moment.now && !access_covers(call, part);
    note_who_books(call, part->pool, old ? &old->terms : NULL, terms);
    return read_exemption(call, &booking->request, part) &&
           draft_note(call, &booking->request, terms) &&
           (booking->asks_only || booking->request.keeps_turn ||
            qos_settle(call, booking->request.qos, part, verdict));
}

/* How it is to get its turn, or to give others theirs. */
static bool draft_sharing(struct call *call, const struct change_request *request,
                          struct booking_part *part, struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    if (request->lend.given && terms->kind != KIND_RESERVATION)
        return invalid(call->failure, "lend: only a reservation has idle nodes to lend");
    if (request->lend.given)
        ledger_edit_details(call->ledger, terms)->never_lent = !request->lend.value;
    return request->preemptible || terms->standing == STANDING_BORROWED
               ? borrowing_draft(call, request, part, verdict)
               : queue_draft(call, request, part);
}

static bool draft_waiting(struct call *call, struct booking *booking, struct booking_part *part,
                          struct verdict *verdict)
{
    const struct change_request *request = &booking->request;
    struct terms *terms = &part->draft.terms;
    part->waiting = request->waiting;
    part->needs_room = true;
    part->draft.calendar = part->pool->calendar;
    *terms = request->waiting->terms;
    terms->standing = STANDING_FIRM;
    terms->serial = 0;
    if (terms_partial(terms))
        place_all_promises(call->ledger, part->pool, &call->cause);
    if (request->skip_conflicts)
        skip_conflicts(call, request, part);
    return (!request->reservation || access_join(call, request, part, verdict)) &&
           add_standing(call, booking, part, verdict);
}

static bool draft_all_new(struct call *call, struct booking *booking, struct verdict *verdict)
{
    struct change_request request = booking->request;
    struct pool *pool = call_pool(call, request.pool);
    struct booking_part part = {
        .pool = pool,
        .draft = {.project = request.kind == KIND_OUTAGE ? SITE_PROJECT : request.project,
                  .terms = {.kind = request.kind, .revision = call->revision}},
    };
    if (!pool)
        return false;
    g_array_append_val(booking->parts, part);
    if (request.except && !request.repeat)
        return invalid(call->failure, "except is for a series: give repeat too");
    if (request.waiting)
        return draft_waiting(call, booking, booking_part(booking, 0), verdict);
    if (request.asap && request.times.start.given)
        request.times.start.value = MAX(request.times.start.value, call->moment.now);
    if (request.kind == KIND_CONTRACT)
        return draft_contract(call, booking, verdict);
    if (request.kind == KIND_RESERVATION && !request.qos)
        request.qos = ledger_tied_qos(call->ledger, request.project, request.pool);
    return draft_new(call, &request, booking->open_ended, booking_part(booking, 0), verdict) &&
           add_standing(call, booking, booking_part(booking, 0), verdict) &&
           draft_sharing(call, &request, booking_part(booking, 0), verdict);
}

/* A question about a contract is left for draft_change() to turn away. */
static bool check_contracts(struct call *call, const struct booking *booking, const GArray *parts)
{
    const struct change_request *request = &booking->request;
    FOR_EACH (const struct promise_ref, ref, booking->asks_only ? NULL : parts)
        if (terms_contract(&ref->promise->terms))
            return parts->len == 1 ||
                   invalid(
                       call->failure,
                       "'%s' is in %u pools, and a contract is changed in one at a time; say which",
                       ref->promise->id, parts->len);
    return !request_is_for_contract(request) ||
           invalid(call->failure,
                   "'%s/%s' is no contract, so it has no arrival, deadline, stages, gang, "
                   "mode, prefer or fixed",
                   request->id->project, request->id->name);
}

static bool check_firm(struct call *call, const struct booking *booking,
                       const struct promise *promise)
{
    if (promise->terms.standing == STANDING_WAITING)
        return invalid(call->failure,
                       "'%s' is on the waiting list; to change it, release it and ask again",
                       promise->id);
    return promise->terms.standing == STANDING_FIRM || !booking->asks_only ||
           invalid(call->failure, "'%s' is preemptible, so it may have any end", promise->id);
}

static bool draft_all_changes(struct call *call, struct booking *booking, struct verdict *verdict)
{
    const struct change_request *request = &booking->request;
    g_autoptr(GArray) refs = call_unfinished(call, request->id, request->pool);
    if (!refs || !check_contracts(call, booking, refs))
        return false;
    if (refs->len > 1 && size_is_given(&request->size))
        return invalid(call->failure, "'%s/%s' is in %u pools; say which pool to resize it in",
                       request->id->project, request->id->name, refs->len);
    FOR_EACH (struct promise_ref, ref, refs) {
        struct booking_part unchanged = part_for_promise(*ref);
        g_array_append_val(booking->parts, unchanged);
        struct booking_part *part = booking_part(booking, booking->parts->len - 1);
        if (terms_contract(&part->draft.terms) && !booking->asks_only)
            return draft_contract(call, booking, verdict);
        if (booking->open_ended && request->times.start.given)
            part->draft.terms.end = NEVER;
        if (!check_firm(call, booking, ref->promise) ||
            !draft_change(call, request, part, verdict) ||
            !add_standing(call, booking, part, verdict) ||
            !draft_sharing(call, request, part, verdict))
            return false;
    }
    return true;
}

bool booking_draft(struct call *call, struct booking *booking, struct verdict *verdict)
{
    const struct change_request *request = &booking->request;
    booking->parts = booking_parts_new();
    booking->contract = (struct contract_change){0};
    bool ok = call_spend(call, WORK_A_DRAFT) &&
              (request->id ? draft_all_changes : draft_all_new)(call, booking, verdict);
    FOR_EACH (const struct booking_part, part, booking->parts)
        ok = ok && scheduler_admits(call, booking, part, verdict);
    FOR_EACH (struct booking_part, part, request->adjust ? booking->parts : NULL)
        ok = ok && request->adjust(call, part, request->adjust_context);
    return ok;
}
