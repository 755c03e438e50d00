#include "api/booking/qos.h"

#include "api/render/conflict.h"
#include "api/render/reply.h"
#include "ledger/meter.h"
#include "ledger/policies.h"

static bool refuse_qos(const struct booking_part *proposal, const char *required, json_t *reply)
{
    json_t *policy = put_object(reply, "policy");
    put_text(policy, "rule", "qos");
    put_text(policy, "limit", required);
    put_text(policy, "used", terms_details(&proposal->draft.terms)->qos);
    put_refusal(reply, "qos", proposal->pool, NO_OFFERS);
    return false;
}

static bool settle_lease(struct call *call, const struct booking_part *lease, json_t *reply)
{
    const struct draft *draft = &lease->draft;
    const char *holder = terms_details(&draft->terms)->holder.key;
    const struct promise *reservation = holder ? calendar_find_id(draft->calendar, holder) : NULL;
    const char *required = reservation ? terms_details(&reservation->terms)->qos : NULL;
    const char *qos = terms_details(&draft->terms)->qos;
    const struct terms *old = draft->replaces ? &draft->replaces->terms : NULL;
    /* One that got in by force may still shrink. */
    bool no_worse = old && g_strcmp0(qos, terms_details(old)->qos) == 0 &&
                    draft->terms.count <= old->count && draft->terms.start >= old->start &&
                    draft->terms.end <= old->end;
    if (!required || g_strcmp0(qos, required) == 0 || no_worse || call->force)
        return true;
    failure_set(call->failure, FAILURE_REFUSED, "'%s' is tied to the QoS %s, and this lease has %s",
                reservation->id, quote(required).text, qos ? quote(qos).text : "none");
    return refuse_qos(lease, required, reply);
}

/* The oldest of the holder's leases that has another QoS, or NULL. */
static const struct promise *lease_without(const struct calendar *calendar, const char *name,
                                           const char *qos)
{
    const struct holder *holder = calendar_holder(calendar, name);
    const struct promise *oldest = NULL;
    GHashTableIter next;
    void *key = NULL;
    if (!holder || !holder->lease_set)
        return NULL;
    for (g_hash_table_iter_init(&next, holder->lease_set);
         g_hash_table_iter_next(&next, &key, NULL);) {
        const struct promise *lease = key;
        if (g_strcmp0(terms_details(&lease->terms)->qos, qos) != 0 &&
            (!oldest || lease->terms.serial < oldest->terms.serial))
            oldest = lease;
    }
    return oldest;
}

static bool settle_reservation(struct call *call, const char *qos,
                               const struct booking_part *proposal, json_t *reply)
{
    const struct draft *draft = &proposal->draft;
    const char *holder = terms_details(&draft->terms)->holder.key;
    const char *required = ledger_tied_qos(call->ledger, draft->project, proposal->pool->row.name);
    if (!holder)
        return invalid(call->failure,
                       "qos: '%s' is its whole project's, so it can't be tied to a QoS; release it "
                       "and reserve anew",
                       draft->replaces->id);
    const struct promise *stranger = lease_without(draft->calendar, holder, qos);
    if (call->force || (!stranger && (!required || g_str_equal(qos, required))))
        return true;
    if (stranger)
        failure_set(call->failure, FAILURE_REFUSED, "'%s' is in '%s' without the QoS %s",
                    stranger->id, holder, quote(qos).text);
    else
        failure_set(call->failure, FAILURE_REFUSED,
                    "policy ties every reservation of %s to the QoS %s, not to %s", draft->project,
                    quote(required).text, quote(qos).text);
    return refuse_qos(proposal, stranger ? NULL : required, reply);
}

/* The QoS that policy asks of a reservation which lacks it and is to hold more, or else NULL. */
static const char *overdue_tie(const struct call *call, const struct booking_part *proposal)
{
    const struct draft *draft = &proposal->draft;
    const char *required = ledger_tied_qos(call->ledger, draft->project, proposal->pool->row.name);
    if (!required || !draft->replaces || !terms_reserve(&draft->terms) || call->force ||
        g_strcmp0(required, terms_details(&draft->terms)->qos) == 0)
        return NULL;
    g_autoptr(GArray) gained =
        held_beyond(ledger_held(proposal->pool, &draft->terms), &draft->replaces->terms);
    return gained->len > 0 || terms_contract(&draft->terms) ? required : NULL;
}

bool qos_settle(struct call *call, const char *qos, struct booking_part *proposal, json_t *reply)
{
    struct terms *terms = &proposal->draft.terms;
    const char *overdue = qos ? NULL : overdue_tie(call, proposal);
    if (overdue && !terms_by_name(terms)) {
        failure_set(
            call->failure, FAILURE_REFUSED,
            "'%s' is from before policy tied its project's reservations to the QoS %s, so it "
            "can't grow or move; release it and reserve anew",
            proposal->draft.replaces->id, quote(overdue).text);
        return refuse_qos(proposal, overdue, reply);
    }
    qos = qos ? qos : overdue;
    if (qos && terms->kind == KIND_OUTAGE)
        return invalid(call->failure, "qos: an outage has none");
    if (qos && g_strcmp0(qos, terms_details(terms)->qos) != 0)
        details_set_text(&ledger_edit_details(call->ledger, terms)->qos, qos);
    if (terms->kind == KIND_LEASE)
        return settle_lease(call, proposal, reply);
    if (!proposal->draft.replaces)
        qos = terms_details(terms)->qos;
    return !qos || settle_reservation(call, qos, proposal, reply);
}
