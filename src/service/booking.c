/* Making, changing and releasing promises. */
#include <inttypes.h>

#include "base/text.h"
#include "service/admission.h"
#include "service/handlers.h"
#include "service/reply.h"

/* A name that no pool has, since one name in several pools is one promise. */
static bool generate_name(struct call *call, const char *project, enum kind kind,
                          struct phrase *name)
{
    for (int64_t number = ledger_site(call->ledger)->last_serial + 1;; number++) {
        *name = phrase_of("%s-%" PRId64, kind_names[kind], number);
        g_autoptr(GArray) namesakes = ledger_find(call->ledger, project, name->text, call->failure);
        if (!namesakes || namesakes->len == 0)
            return namesakes != NULL;
    }
}

static void put_already_leased(json_t *reply, const struct proposal *reservation)
{
    g_autoptr(GPtrArray) leases =
        calendar_uncovered_leases(reservation->pool->calendar, reservation->project,
                                  reservation->terms.start, reservation->terms.end);
    for (guint i = 0; i < leases->len; i++)
        leases->pdata[i] = ((struct promise *)leases->pdata[i])->id;
    if (leases->len > 0)
        put_sorted(reply, "already_leased", leases);
}

bool book(struct call *call, const struct args *args, enum kind kind, json_t *reply)
{
    struct proposal proposal = {
        .pool = call_pool(call, args->pool),
        .project = kind == KIND_OUTAGE ? SITE_PROJECT : args->project,
        .terms = {.kind = kind, .nodes = args->nodes.value},
    };
    struct phrase generated;
    if (!proposal.pool || !call_may_act(call, proposal.project, kind) ||
        !call_new_times(call, args, kind == KIND_OUTAGE, &proposal.terms) ||
        (!args->name && !generate_name(call, proposal.project, kind, &generated)))
        return false;
    const char *name = args->name ? args->name : generated.text;
    const struct promise *namesake = calendar_find(proposal.pool->calendar, proposal.project, name);
    if (namesake)
        return invalid(call->failure,
                       "name: '%s' is in use by an unfinished %s in %s; update that, or choose "
                       "another name",
                       namesake->id, kind_names[namesake->terms.kind], args->pool);
    if (!admit(call, args, &proposal, 1, reply))
        return false;
    if (kind == KIND_RESERVATION)
        put_already_leased(reply, &proposal);
    struct part part = {proposal.pool,
                        ledger_add_promise(call->ledger, proposal.pool, proposal.project, name,
                                           &proposal.terms, &call->cause)};
    struct promise_row row = part_row(part);
    put_promise(reply, &row, call->moment.now);
    return true;
}

bool run_lease(struct call *call, const struct args *args, json_t *reply)
{
    return book(call, args, KIND_LEASE, reply);
}

bool run_reserve(struct call *call, const struct args *args, json_t *reply)
{
    return book(call, args, KIND_RESERVATION, reply);
}

bool run_outage(struct call *call, const struct args *args, json_t *reply)
{
    return book(call, args, KIND_OUTAGE, reply);
}

/* The parts of the promise, if the caller may change them all. */
static GArray *own_parts(struct call *call, const struct args *args)
{
    g_autoptr(GArray) parts = call_parts(call, args);
    for (guint i = 0; parts && i < parts->len; i++)
        if (!call_may_act(call, args->id.project,
                          g_array_index(parts, struct part, i).promise->terms.kind))
            return NULL;
    return g_steal_pointer(&parts);
}

static bool propose_update(struct call *call, const struct args *args, struct part part,
                           struct proposal *proposal)
{
    const struct terms *old = &part.promise->terms;
    int64_t now = call->moment.now;
    if (old->start <= now && args->start.given && args->start.value > now)
        return invalid(call->failure,
                       "start: '%s' has run since %s, so it can't start later; release it and "
                       "book anew",
                       part.promise->id, call_when(call, old->start).text);
    *proposal = (struct proposal){part.pool, args->id.project, part.promise, *old};
    return call_edit_terms(call, args, &proposal->terms);
}

bool run_update(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) parts = own_parts(call, args);
    if (!parts)
        return false;
    if (!args->start.given && !args->end.given && !args->duration.given && !args->nodes.given)
        return invalid(call->failure, "nothing is to change: give start, end, duration or nodes");
    if (args->nodes.given && parts->len > 1)
        return invalid(call->failure, "'%s/%s' is in %u pools; say which pool to resize it in",
                       args->id.project, args->id.name, parts->len);
    g_autofree struct proposal *proposals = g_new0(struct proposal, parts->len);
    for (guint i = 0; i < parts->len; i++)
        if (!propose_update(call, args, g_array_index(parts, struct part, i), &proposals[i]))
            return false;
    if (!admit(call, args, proposals, parts->len, reply))
        return false;

    json_t *updated = json_array();
    for (guint i = 0; i < parts->len; i++) {
        struct part part = g_array_index(parts, struct part, i);
        if (!terms_equal(&part.promise->terms, &proposals[i].terms))
            ledger_change_promise(call->ledger, part, &proposals[i].terms, &call->cause);
        struct promise_row row = part_row(part);
        put_promise(append_object(updated), &row, call->moment.now);
    }
    put_parts(reply, updated);
    return true;
}

bool run_release(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) parts = own_parts(call, args);
    if (!parts)
        return false;
    json_t *released = json_array();
    for (guint i = 0; i < parts->len; i++) {
        struct promise_row row = ledger_release_promise(
            call->ledger, g_array_index(parts, struct part, i), &call->cause);
        put_promise(append_object(released), &row, call->moment.now);
    }
    put_parts(reply, released);
    return true;
}
