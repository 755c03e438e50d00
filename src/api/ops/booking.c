/* Making, changing and releasing promises. */
#include <inttypes.h>

#include "api/booking/admission.h"
#include "api/booking/approval.h"
#include "api/booking/contracts.h"
#include "api/booking/limits.h"
#include "api/followers/followed.h"
#include "api/handlers.h"
#include "api/render/conflict.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/text.h"
#include "contracts/contract.h"

/* A name that no pool has, since one name in several pools is one promise. */
static bool generate_name(struct call *call, const char *project, const char *stem,
                          struct short_text *name)
{
    for (int64_t number = ledger_site(call->ledger)->last_serial + 1;; number++) {
        *name = short_text_of("%s-%" PRId64, stem, number);
        g_autoptr(GArray) namesakes = ledger_find(call->ledger, project, name->text, call->failure);
        if (!namesakes || namesakes->len == 0)
            return namesakes != NULL;
    }
}

bool choose_name(struct call *call, const struct pool *pool, const char *project, const char *given,
                 const char *stem, struct short_text *name)
{
    if (!given)
        return generate_name(call, project, stem, name);
    *name = short_text_of("%s", given);
    const struct promise *namesake = calendar_find(pool->calendar, project, given);
    return namesake
               ? invalid(call->failure,
                         "name: '%s' is in use by an unfinished %s in %s; update that, or choose "
                         "another name",
                         namesake->id, kind_name(namesake->terms.kind), pool->row.name)
               : approval_leaves_name(call, pool, project, given);
}

static void put_already_leased(json_t *reply, const struct draft *reservation)
{
    const struct terms *terms = &reservation->terms;
    if (terms_by_name(terms) || terms_intermittent(terms))
        return;
    g_autoptr(GPtrArray) leases = calendar_uncovered_leases(
        reservation->calendar, reservation->project, terms->start, terms->end);
    for (guint i = 0; i < leases->len; i++)
        leases->pdata[i] = ((struct promise *)leases->pdata[i])->id;
    if (leases->len > 0)
        put_sorted(reply, "already_leased", leases);
}

/* What an outage breaks is known only once the others have had a chance to move. */
static struct promise_ref record(struct call *call, struct booking_part *proposal, const char *name,
                                 json_t *reply)
{
    struct promise_ref part = apply_part(call, proposal, name);
    const struct terms *terms = &part.promise->terms;
    const struct calendar *calendar = part.pool->calendar;
    bool by_count = proposal->result.obstacle == OBSTACLE_COUNT;
    bool may_have_moved =
        calendar_has(calendar, GROUP_CONTRACTS) || (calendar->placed > 0 && !by_count);
    if (terms->kind != KIND_OUTAGE || !may_have_moved)
        return part;
    json_object_del(reply, "conflict");
    put_first_conflict(reply, part.pool->calendar, MAX(terms->start, call->moment.now), terms->end,
                       part.promise);
    return part;
}

bool book(struct call *call, const struct args *args, enum kind kind, json_t *reply)
{
    g_autoptr(GArray) parts = booking_parts_new();
    struct booking booking = {.args = *args, .kind = kind, .parts = parts};
    const char *project = kind == KIND_OUTAGE ? SITE_PROJECT : args->project;
    struct pool *pool = call_pool(call, args->pool);
    struct short_text name;
    /* Who may lease in a reservation is the reservation's to say. */
    if (!pool || (!args->reservation.name && !call_may_act(call, project, kind)) ||
        !choose_name(call, pool, project, args->name, kind_names[kind], &name))
        return false;
    booking.args.name = name.text;
    size_t mark = ledger_mark(call->ledger);
    if (!booking_propose(call, &booking, reply) || !admit(call, &booking, reply))
        return false;
    if (kind == KIND_RESERVATION)
        put_already_leased(reply, &booking_part(&booking, 0)->draft);
    bool waits = approval_needed(call, pool, NULL, &booking_part(&booking, 0)->draft.terms);
    struct promise_ref part = record(call, booking_part(&booking, 0), booking.args.name, reply);
    if (waits)
        approval_await(call, kind == KIND_LEASE ? "lease" : "reserve", &booking.args, part, mark,
                       reply);
    else
        put_open_promise(reply, call, part);
    return true;
}

bool run_lease(struct call *call, const struct args *args, json_t *reply)
{
    return followed_takes_lease(call, args->pool, reply) && book(call, args, KIND_LEASE, reply);
}

bool run_reserve(struct call *call, const struct args *args, json_t *reply)
{
    return book(call, args, KIND_RESERVATION, reply);
}

bool run_outage(struct call *call, const struct args *args, json_t *reply)
{
    return book(call, args, KIND_OUTAGE, reply);
}

static bool is_guest_in(const struct call *call, const struct terms *terms)
{
    return g_strcmp0(terms_details(terms)->guest, call->cause.user) == 0;
}

/* The parts of the promise, if the caller may change them all. */
static GArray *own_parts(struct call *call, const struct args *args)
{
    g_autoptr(GArray) parts = call_parts(call, args);
    FOR_EACH (struct promise_ref, part, parts)
        if ((!is_guest_in(call, &part->promise->terms) &&
             !call_may_act(call, args->id.project, part->promise->terms.kind)) ||
            !followed_allows_change(call, *part))
            return NULL;
    return g_steal_pointer(&parts);
}

static bool changes_anything(const struct args *args)
{
    return args->start.given || args->end.given || args->duration.given || size_is_given(args) ||
           contract_fields_given(args) || args->repeat || args->users || args->groups ||
           args->accounts || args->qos || args->policy.exempt.given;
}

/* An approval goes with a reservation that moves, unless that leaves leases in its old place. */
static const struct terms *approved_terms(const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    const struct terms *was = &draft->replaces->terms;
    if (part->pool->row.rules.approval_above == NEVER)
        return was;
    g_autoptr(GPtrArray) left_behind = leases_uncovered_by(&(struct usage_change){
        part->pool, draft->project, draft->replaces->name, was, &draft->terms});
    g_autoptr(GArray) gained = held_beyond(ledger_held(part->pool, &draft->terms), was);
    return left_behind->len > 0 && gained->len > 0 ? NULL : was;
}

bool run_update(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) own = own_parts(call, args);
    g_autoptr(GArray) parts = booking_parts_new();
    struct booking booking = {.args = *args, .parts = parts};
    if (!own)
        return false;
    if (!changes_anything(args))
        return invalid(call->failure, "nothing is to change: give start, end, duration or a size");
    if (!approval_supersede(call, own))
        return false;
    FOR_EACH (struct promise_ref, part, own) {
        if (!terms_contract(&part->promise->terms))
            continue;
        if (own->len > 1)
            return invalid(
                call->failure,
                "'%s' is in %u pools, and a contract is changed in one at a time; say which",
                part->promise->id, own->len);
        return contract_update(call, args, *part, reply);
    }
    if (contract_fields_given(args))
        return invalid(call->failure,
                       "'%s/%s' is no contract, so it has no arrival, deadline, stages, gang, "
                       "mode, prefer, fixed or note",
                       args->id.project, args->id.name);
    size_t mark = ledger_mark(call->ledger);
    if (!booking_propose(call, &booking, reply) || !admit(call, &booking, reply))
        return false;
    FOR_EACH (struct booking_part, part, parts)
        if (approval_needed(call, part->pool, approved_terms(part), &part->draft.terms)) {
            approval_await(call, "update", args, record(call, part, NULL, reply), mark, reply);
            return true;
        }
    json_t *updated = json_array();
    FOR_EACH (struct booking_part, part, parts)
        record(call, part, NULL, reply);
    FOR_EACH (struct promise_ref, part, own)
        put_open_promise(append_object(updated), call, *part);
    put_parts(reply, updated);
    return true;
}

struct promise_row release(struct call *call, struct promise_ref part)
{
    int64_t start = part.promise->terms.start;
    int64_t end = part.promise->held_until;
    g_autoptr(GPtrArray) children =
        terms_contract(&part.promise->terms)
            ? contract_members(part.pool->calendar, part.promise, KIND_RESERVATION)
            : g_ptr_array_new();
    for (guint i = 0; i < children->len; i++)
        end_promise(call->ledger, (struct promise_ref){part.pool, children->pdata[i]},
                    &call->cause);
    access_repin_leases(call, part, NULL);
    struct promise_row row = end_promise(call->ledger, part, &call->cause);
    repair_after_change(call->ledger, part.pool, start, end, &call->cause);
    return row;
}

static bool release_whole(struct call *call, struct promise_ref part, json_t *reply)
{
    if (!admit_release(call, part, NULL, reply))
        return false;
    struct promise_row row = release(call, part);
    put_promise(reply, call, &row);
    return true;
}

/* The series goes on, unless that was all it had left. */
static bool release_occurrence(struct call *call, struct promise_ref part, int64_t start,
                               json_t *reply)
{
    struct booking_part proposal = part_for_promise(part);
    struct span left;
    if (terms_contract(&part.promise->terms))
        return contract_skip(call, part, start, reply);
    if (!repeat_skip(call, start, &proposal, &left) ||
        !admit_release(call, part, &proposal.draft.terms, reply))
        return false;
    const GArray *spans = terms_details(&proposal.draft.terms)->when.occurrences;
    if (proposal.draft.terms.details->when.expanded_until == NEVER &&
        spans_after(spans, call->moment.now) == spans->len) {
        struct promise_row row = release(call, part);
        put_promise(reply, call, &row);
    } else {
        put_open_promise(reply, call, apply_part(call, &proposal, NULL));
    }
    json_t *occurrence = put_object(reply, "occurrence");
    put_time(occurrence, "start", left.start);
    put_time(occurrence, "end", left.end);
    put_text(occurrence, "state", left.start > call->moment.now ? "cancelled" : "ended");
    return true;
}

bool run_release(struct call *call, const struct args *args, json_t *reply)
{
    if (args->policy.pending_change.value)
        return approval_withdraw_change(call, args, reply);
    g_autoptr(json_t) released = json_array();
    g_autoptr(GArray) open = call_find(call, args);
    if (!open || (!args->occurrence.given && !approval_withdraw(call, args, open, released)))
        return false;
    g_autoptr(GArray) parts =
        open->len == 0 && json_array_size(released) > 0 ? g_array_ref(open) : own_parts(call, args);
    FOR_EACH (struct promise_ref, part, parts) {
        json_t *item = append_object(released);
        if (!(args->occurrence.given ? release_occurrence(call, *part, args->occurrence.value, item)
                                     : release_whole(call, *part, item))) {
            json_object_update(reply, item);
            return false;
        }
    }
    if (parts)
        put_parts(reply, g_steal_pointer(&released));
    return parts != NULL;
}
