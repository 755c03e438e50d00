#include "admit/borrowing.h"

#include "admit/repair/loans.h"

bool borrowing_draft(struct call *call, const struct change_request *request,
                     struct booking_part *part, struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    if (part->draft.replaces)
        return !(size_is_given(&request->size) || request->asap || request->repeat) ||
               invalid(call->failure,
                       "'%s' is preemptible, so only its end can change; borrow more with another "
                       "lease",
                       part->draft.replaces->id);
    if (request->reservation || request->asap || request->waitlist)
        return invalid(call->failure, "preemptible can't go with reservation, asap or waitlist");
    if (terms->start > call->moment.now)
        return invalid(call->failure, "start: a preemptible lease starts now");
    terms->standing = STANDING_BORROWED;
    return part->pool->row.lending || refuse(call, verdict, REFUSAL_NO_LENDING, part->pool);
}

int64_t borrowing_most(const struct booking_part *part)
{
    g_autoptr(GArray) slots = loans_find(part->pool, &part->draft.terms);
    return ranges_total(slots);
}

bool borrowing_try(struct call *call, struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    if (part->draft.replaces) {
        loans_keep_place(call->ledger, part->pool, terms);
        return true;
    }
    g_autoptr(GArray) slots = loans_find(part->pool, terms);
    if (ranges_total(slots) == terms->count) {
        loans_settle(call->ledger, part->pool, terms, slots);
        return true;
    }
    struct placement_result *result = &part->result;
    placement_result_clear(result);
    result->obstacle = OBSTACLE_COUNT;
    result->shortage =
        (struct shortage){.at = terms->start, .short_by = terms->count - ranges_total(slots)};
    result->blockers = calendar_during(part->pool->calendar, terms->start, terms->start + 1);
    for (guint i = result->blockers->len; i-- > 0;) {
        const struct terms *other = &((struct promise *)result->blockers->pdata[i])->terms;
        if (terms_reserve(other) && !terms_details(other)->never_lent)
            g_ptr_array_remove_index_fast(result->blockers, i);
    }
    if (part->pool->loans)
        g_ptr_array_extend_and_steal(result->blockers, calendar_all(part->pool->loans));
    return false;
}

struct promise_ref borrowing_record(struct call *call, const struct booking_part *part,
                                    const char *name)
{
    const struct draft *draft = &part->draft;
    struct promise_ref ref = {part->pool, draft->replaces};
    if (ref.promise)
        ledger_change_promise(call->ledger, ref, &draft->terms, &call->cause);
    else
        ref.promise = ledger_add_promise(call->ledger, ref.pool, draft->project, name,
                                         &draft->terms, &call->cause);
    return ref;
}

/* The set of the nodes that the lease's holder has reserved when it starts. */
static GArray *reserved_nodes(const struct draft *lease)
{
    const struct holder *holder =
        calendar_holder(lease->calendar, terms_holder(&lease->terms, lease->project));
    g_autoptr(GPtrArray) in_force =
        calendar_during(lease->calendar, lease->terms.start, lease->terms.start + 1);
    GArray *nodes = ranges_new();
    for (guint i = 0; i < in_force->len; i++) {
        const struct promise *promise = in_force->pdata[i];
        if (promise->holder != holder || !terms_reserve(&promise->terms))
            continue;
        g_autoptr(GArray) own = terms_nodes_at(&promise->terms, lease->terms.start);
        ranges_add(nodes, own);
    }
    ranges_level(nodes, 1);
    return nodes;
}

/* The nodes that would suit the lease as well as those that it has been given, or NULL. Inside its
 * holder's reservations it must stay there, or it would take nodes that others count on. */
static GArray *nodes_as_good(const struct booking_part *part, const GArray *given)
{
    const struct where *where = &terms_details(&part->draft.terms)->where;
    g_autoptr(GArray) reserved = reserved_nodes(&part->draft);
    g_autoptr(GArray) outside = g_array_copy((GArray *)given);
    ranges_drop(outside, reserved);
    if (reserved->len > 0 && outside->len > 0)
        return NULL;
    GArray *nodes = g_array_copy(reserved->len > 0 ? reserved : part->draft.calendar->nodes);
    /* A part that went to an emptier node would break up room that a later one needs. */
    if (reserved->len == 0 && terms_partial(&part->draft.terms))
        loans_keep_as_full(part->pool, nodes, given);
    if (where->on || where->within)
        ranges_keep(nodes, where->on ? where->on : where->within);
    return nodes;
}

/* Whether the lease has a place, with nothing moved, that spares so many of the oldest loans. */
static bool try_sparing(struct call *call, struct booking_part *part, const GArray *allowed,
                        guint spared)
{
    struct draft narrowed = part->draft;
    g_autoptr(GArray) lent =
        loans_in_the_way(part->pool, calendar_slot(narrowed.calendar, &narrowed.terms),
                         narrowed.terms.start, spared);
    struct where *where = &ledger_edit_details(call->ledger, &narrowed.terms)->where;
    details_set_array(&where->on, g_array_copy((GArray *)allowed));
    ranges_drop(where->on, lent);
    struct placement_result result = {0};
    bool found = where->on->len > 0 && place(&narrowed, EFFORT_NONE, &result) &&
                 (!result.moves || result.moves->len == 0);
    placement_result_clear(found ? &part->result : &result);
    if (found)
        part->result = result;
    return found;
}

void borrowing_spare_loans(struct call *call, struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    const struct placement_result *result = &part->result;
    if (!pool_has_loans(part->pool) || !draft->calendar->named || draft->terms.kind != KIND_LEASE ||
        draft->replaces || !result->placement || (result->moves && result->moves->len > 0) ||
        terms_details(&draft->terms)->where.per_node)
        return;
    g_autoptr(GArray) given = placement_at(result->placement, &draft->terms, draft->terms.start);
    g_autoptr(GArray) allowed = nodes_as_good(part, given);
    guint spared = 0;
    guint most = allowed ? g_hash_table_size(part->pool->loans->ids) : 0;
    for (guint next = most; spared < most; next = most - (most - spared) / 2) {
        if (try_sparing(call, part, allowed, next))
            spared = next;
        else
            most = next - 1;
    }
}
