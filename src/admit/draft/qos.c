/* Tying reservations to a QoS, so that nothing runs in one without it. */
#include "admit/draft/draft.h"
#include "ledger/meter.h"
#include "ledger/policies.h"

static bool refuse_qos(struct call *call, const struct booking_part *part, enum refusal refusal,
                       const char *required, struct verdict *verdict)
{
    verdict->project = part->draft.project;
    verdict->qos = terms_details(&part->draft.terms)->qos;
    verdict->required_qos = required;
    return refuse(call, verdict, refusal, part->pool);
}

static bool settle_lease(struct call *call, const struct booking_part *lease,
                         struct verdict *verdict)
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
    verdict->reservation = reservation->id;
    return refuse_qos(call, lease, REFUSAL_QOS_OF_RESERVATION, required, verdict);
}

/* The oldest of the holder's leases that has another QoS, or NULL. */
static const struct promise *lease_without(const struct calendar *calendar, const char *name,
                                           const char *qos)
{
    const struct holder *holder = calendar_holder(calendar, name);
    const struct promise *oldest = NULL;
    FOR_EACH_KEY (const struct promise, lease, holder ? holder->lease_set : NULL) {
        if (g_strcmp0(terms_details(&lease->terms)->qos, qos) != 0 &&
            (!oldest || lease->terms.serial < oldest->terms.serial))
            oldest = lease;
    }
    return oldest;
}

static bool settle_reservation(struct call *call, const char *qos, const struct booking_part *part,
                               struct verdict *verdict)
{
    const struct draft *draft = &part->draft;
    const char *holder = terms_details(&draft->terms)->holder.key;
    const char *required = ledger_tied_qos(call->ledger, draft->project, part->pool->row.name);
    if (!holder)
        return invalid(call->failure,
                       "qos: '%s' is its whole project's, so it can't be tied to a QoS; release it "
                       "and reserve anew",
                       draft->replaces->id);
    const struct promise *stranger = lease_without(draft->calendar, holder, qos);
    if (call->force || (!stranger && (!required || g_str_equal(qos, required))))
        return true;
    if (!stranger)
        return refuse_qos(call, part, REFUSAL_QOS_OF_POLICY, required, verdict);
    verdict->reservation = holder;
    verdict->promise = stranger->id;
    return refuse_qos(call, part, REFUSAL_QOS_OF_LEASE, NULL, verdict);
}

/* The QoS that policy asks of a reservation which lacks it and is to hold more, or else NULL. */
static const char *missing_tie(const struct call *call, const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    const char *required = ledger_tied_qos(call->ledger, draft->project, part->pool->row.name);
    if (!required || !draft->replaces || !terms_reserve(&draft->terms) || call->force ||
        g_strcmp0(required, terms_details(&draft->terms)->qos) == 0)
        return NULL;
    g_autoptr(GArray) gained =
        held_beyond(ledger_held(part->pool, &draft->terms), &draft->replaces->terms);
    return gained->len > 0 || terms_contract(&draft->terms) ? required : NULL;
}

bool qos_settle(struct call *call, const char *qos, struct booking_part *part,
                struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    const char *missing = qos ? NULL : missing_tie(call, part);
    if (missing && !terms_by_name(terms)) {
        verdict->reservation = part->draft.replaces->id;
        return refuse_qos(call, part, REFUSAL_QOS_UNTIED, missing, verdict);
    }
    qos = qos ? qos : missing;
    if (qos && terms->kind == KIND_OUTAGE)
        return invalid(call->failure, "qos: an outage has none");
    if (qos && g_strcmp0(qos, terms_details(terms)->qos) != 0)
        details_set_text(&ledger_edit_details(call->ledger, terms)->qos, qos);
    if (terms->kind == KIND_LEASE)
        return settle_lease(call, part, verdict);
    if (!part->draft.replaces)
        qos = terms_details(terms)->qos;
    return !qos || settle_reservation(call, qos, part, verdict);
}
