#include "api/booking/proposal.h"

#include "admit/replan/contracts.h"
#include "api/booking/limits.h"
#include "api/booking/qos.h"
#include "base/instant.h"
#include "count/first_available.h"
#include "ledger/policies.h"
#include "place/series.h"
#include "policy/idle.h"

static void clear_proposal(void *proposal)
{
    placement_result_clear(&((struct booking_part *)proposal)->result);
}

GArray *booking_parts_new(void)
{
    GArray *proposals = g_array_new(FALSE, FALSE, sizeof(struct booking_part));
    g_array_set_clear_func(proposals, clear_proposal);
    return proposals;
}

struct booking_part part_for_promise(struct promise_ref part)
{
    return (struct booking_part){
        .pool = part.pool,
        .draft = {part.pool->calendar, part.promise->project, part.promise, part.promise->terms},
    };
}

struct count_query part_query(const struct call *call, const struct booking_part *proposal)
{
    const struct draft *draft = &proposal->draft;
    /* With the whole pool out of reach, only what the reservation has is left. */
    int64_t headroom =
        proposal->confined ? proposal->pool->row.nodes : call_headroom(call, proposal->pool);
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
static bool await_slots(struct call *call, struct booking_part *proposal)
{
    struct terms *terms = &proposal->draft.terms;
    const struct terms *old = proposal->draft.replaces ? &proposal->draft.replaces->terms : NULL;
    if (old && terms->end <= terms_full_at(old))
        terms->count = MIN(terms->count, arrivals_held(old, terms->end - 1));
    if (terms->count == 0)
        return invalid(call->failure, "end: it would have nothing by then; release it instead");
    int64_t start = MAX(terms->start, call->moment.now);
    struct count_query query = part_query(call, proposal);
    int64_t full_at =
        terms_details(terms)->where.per_node ? start : arrivals_full_at(&query, start);
    if (full_at == query.end || full_at > instant_horizon(call->moment.now))
        full_at = start;
    GArray *spans = arrivals_adjust(proposal->draft.calendar, old, terms, full_at);
    details_set_array(&ledger_edit_details(call->ledger, terms)->when.arrivals, spans);
    return true;
}

/* Beyond the horizon nothing can be refused, so there an occurrence that doesn't fit is skipped. */
static void skip_conflicts(struct call *call, const struct args *args,
                           struct booking_part *proposal)
{
    int64_t after = args->skip_conflicts.value ? 0 : instant_horizon(call->moment.now);
    const struct draft *draft = &proposal->draft;
    if (args->skip_conflicts.value && !call->force)
        skip_over_limits(call, proposal);
    if (args->skip_conflicts.value && calendar_has(draft->calendar, GROUP_CONTRACTS)) {
        replan_make_some_room(call->ledger, proposal->pool,
                              &(struct edit){draft->project, draft->replaces, draft->terms},
                              call_headroom(call, proposal->pool), &call->cause);
        proposal->replanned = true;
    }
    if (args->skip_conflicts.value || !(call->force || proposal->pool->row.advisory))
        series_skip_conflicts(&proposal->draft,
                              ledger_edit_details(call->ledger, &proposal->draft.terms), after,
                              call_headroom(call, proposal->pool));
}

static bool is_own_holder(const struct terms *terms)
{
    const struct details *details = terms_details(terms);
    return terms_constrained(terms) || terms_first_available(terms) || details->access.users ||
           details->access.groups || details->access.accounts || details->qos;
}

static bool propose_reservation(struct call *call, const struct args *args,
                                struct booking_part *proposal, json_t *reply)
{
    struct terms *terms = &proposal->draft.terms;
    if (args->first_available.value && (args->repeat || args->flexible.value || args->per_node))
        return invalid(call->failure, "first_available can't go with repeat, flexible or per_node");
    if (args->skip_conflicts.value && !args->repeat)
        return invalid(call->failure, "skip_conflicts is for a series: give repeat too");
    if (args->flexible.value || args->first_available.value) {
        struct details *details = ledger_edit_details(call->ledger, terms);
        details->where.flexible = args->flexible.value;
        if (args->first_available.value) {
            details->when.timing = TIMING_FIRST_AVAILABLE;
            details_set_array(&details->where.per_node, NULL);
        }
    }
    if (!access_read_lists(call, args, proposal, reply))
        return false;
    if (is_own_holder(terms))
        details_set_holder(ledger_edit_details(call->ledger, terms), HOLDER_RESERVATION,
                           proposal->draft.project, args->name);
    if (args->repeat && !repeat_read(call, args, proposal))
        return false;
    if (args->repeat)
        skip_conflicts(call, args, proposal);
    return !args->first_available.value || await_slots(call, proposal);
}

bool propose_new(struct call *call, const struct args *args, bool open_ended,
                 struct booking_part *proposal, json_t *reply)
{
    struct terms *terms = &proposal->draft.terms;
    proposal->draft.calendar = proposal->pool->calendar;
    if (!size_read(call, args, proposal) ||
        (!args->repeat &&
         !call_new_times(call, args, open_ended || terms->kind == KIND_OUTAGE, terms)))
        return false;
    if (args->qos)
        details_set_text(&ledger_edit_details(call->ledger, terms)->qos, args->qos);
    if (terms->kind == KIND_RESERVATION)
        return propose_reservation(call, args, proposal, reply);
    return !args->reservation.name || access_join(call, args, proposal, reply);
}

static bool edit_times(struct call *call, const struct args *args, struct booking_part *proposal)
{
    const struct promise *old = proposal->draft.replaces;
    int64_t now = call->moment.now;
    if (args->occurrence.given || args->repeat || args->skip_conflicts.value)
        return invalid(call->failure,
                       "'%s' is no series, so it takes no occurrence, repeat or "
                       "skip_conflicts",
                       old->id);
    if (old->terms.start <= now && args->start.given && args->start.value > now)
        return invalid(call->failure,
                       "start: '%s' has run since %s, so it can't start later; release it and "
                       "book anew",
                       old->id, call_when(call, old->terms.start).text);
    return call_edit_times(call, args, &proposal->draft.terms);
}

bool propose_change(struct call *call, const struct args *args, struct booking_part *proposal,
                    json_t *reply)
{
    struct terms *terms = &proposal->draft.terms;
    if (terms_contract(terms))
        return invalid(call->failure,
                       "'%s' is a contract; to ask about a change of it, use update with dry_run",
                       proposal->draft.replaces->id);
    if (!size_edit(call, args, proposal) || !access_read_lists(call, args, proposal, reply) ||
        !(terms_intermittent(terms) ? repeat_edit : edit_times)(call, args, proposal))
        return false;
    if (terms_intermittent(terms) && !args->occurrence.given)
        skip_conflicts(call, args, proposal);
    if (terms_first_available(terms))
        return await_slots(call, proposal);
    return !terms_details(terms)->reservation || access_join(call, args, proposal, reply);
}

/* The idle timer starts afresh for a reservation that it did not apply to. */
static bool read_exemption(struct call *call, const struct args *args,
                           struct booking_part *proposal)
{
    struct terms *terms = &proposal->draft.terms;
    const struct promise *old = proposal->draft.replaces;
    struct number exempt = args->policy.exempt;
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
                         struct booking_part *proposal, json_t *reply)
{
    struct terms *terms = &proposal->draft.terms;
    const struct promise *old = proposal->draft.replaces;
    if (terms->kind == KIND_LEASE && !(old && old->terms.start <= call->moment.now))
        terms->booked_ahead = terms->start > call->moment.now && !access_covers(call, proposal);
    return read_exemption(call, &booking->args, proposal) &&
           (booking->asks_only || qos_settle(call, booking->args.qos, proposal, reply));
}

static bool booking_propose_new(struct call *call, struct booking *booking, json_t *reply)
{
    struct args args = booking->args;
    struct booking_part proposal = {
        .pool = call_pool(call, args.pool),
        .draft = {.project = booking->kind == KIND_OUTAGE ? SITE_PROJECT : args.project,
                  .terms.kind = booking->kind},
    };
    g_array_append_val(booking->parts, proposal);
    if (proposal.pool && booking->kind == KIND_RESERVATION && !args.qos)
        args.qos = ledger_tied_qos(call->ledger, args.project, args.pool);
    return proposal.pool &&
           propose_new(call, &args, booking->open_ended, booking_part(booking, 0), reply) &&
           add_standing(call, booking, booking_part(booking, 0), reply);
}

bool booking_propose(struct call *call, struct booking *booking, json_t *reply)
{
    const struct args *args = &booking->args;
    if (!args->id.name)
        return booking_propose_new(call, booking, reply);
    g_autoptr(GArray) parts = call_parts(call, args);
    if (parts && parts->len > 1 && size_is_given(args))
        return invalid(call->failure, "'%s/%s' is in %u pools; say which pool to resize it in",
                       args->id.project, args->id.name, parts->len);
    FOR_EACH (struct promise_ref, part, parts) {
        struct booking_part proposal = part_for_promise(*part);
        if (booking->open_ended && args->start.given)
            proposal.draft.terms.end = NEVER;
        if (!propose_change(call, args, &proposal, reply) ||
            !add_standing(call, booking, &proposal, reply))
            return false;
        g_array_append_val(booking->parts, proposal);
    }
    return parts != NULL;
}
