#include "admit/repair/loans.h"

#include "admit/repair/taken.h"
#include "ledger/journal.h"

/* Adds what `from` has beyond `slots`, highest numbers first, until the total is `total`. */
static void fill_from_the_top(GArray *slots, const GArray *from, int64_t total)
{
    g_autoptr(GArray) more = g_array_copy((GArray *)from);
    g_autoptr(GArray) left_out = ranges_new();
    ranges_subtract(more, slots);
    ranges_fill(left_out, more, MAX(0, ranges_total(more) - (total - ranges_total(slots))));
    ranges_subtract(more, left_out);
    ranges_add(slots, more);
}

/* One that was made before the pool's nodes had names is not. */
static bool is_placed(const struct promise *loan)
{
    return terms_details(&loan->terms)->placement != NULL;
}

/* The loan's slots, if they fit beside what is taken; or NULL. Nodes without names can stand in for
 * each other, so there a loan is wherever there is room. */
static GArray *slots_kept(const struct taken *taken, const struct promise *loan)
{
    const struct calendar *calendar = taken->pool->calendar;
    g_autoptr(GArray) room = taken_room(taken, calendar_slot(calendar, &loan->terms));
    g_autoptr(GArray) slots =
        is_placed(loan) ? terms_nodes_at(&loan->terms, calendar->now) : ranges_new();
    if (is_placed(loan))
        ranges_limit(slots, room);
    else
        fill_from_the_top(slots, room, loan->terms.count);
    return ranges_total(slots) == loan->terms.count ? g_steal_pointer(&slots) : NULL;
}

/* Oldest first. The caller unrefs the array. */
static GPtrArray *loans_of(const struct pool *pool)
{
    GPtrArray *loans = pool->loans ? calendar_all(pool->loans) : g_ptr_array_new();
    g_ptr_array_sort(loans, promise_compare);
    return loans;
}

/* The set of the nodes that firm promises have at some instant of [start, end). */
static GArray *booked_nodes(const struct calendar *calendar, int64_t start, int64_t end)
{
    GArray *nodes = ranges_new();
    g_autoptr(GPtrArray) during = calendar_during(calendar, start, end);
    for (guint i = 0; i < during->len; i++)
        FOR_EACH (const struct piece, piece,
                  terms_details(&((struct promise *)during->pdata[i])->terms)->placement)
            if (piece->start < end && piece->end > start)
                g_array_append_val(nodes, piece->nodes);
    ranges_tidy(nodes);
    return nodes;
}

GArray *loans_find(const struct pool *pool, const struct terms *loan)
{
    const struct calendar *calendar = pool->calendar;
    const struct where *where = &terms_details(loan)->where;
    g_auto(taken_t) taken = taken_by_firm(pool);
    g_autoptr(GPtrArray) loans = loans_of(pool);
    for (guint i = 0; i < loans->len; i++) {
        const struct promise *other = loans->pdata[i];
        if (!is_placed(other))
            taken_tidy(&taken);
        g_autoptr(GArray) slots = is_placed(other) ? terms_nodes_at(&other->terms, calendar->now)
                                                   : slots_kept(&taken, other);
        taken_append(&taken, slots, calendar_slot(calendar, &other->terms));
    }
    taken_tidy(&taken);
    budget_spend(calendar->budget, WORK_A_SPAN * (int64_t)(loans->len + taken.amounts[0]->len));
    g_autoptr(GArray) room = taken_room(&taken, calendar_slot(calendar, loan));
    if (where->on)
        ranges_keep(room, where->on);
    if (where->per_node)
        ranges_limit(room, where->per_node);
    GArray *slots = ranges_new();
    const int64_t unbooked_until[] = {loan->end, calendar->now + 1, calendar->now};
    for (size_t i = 0; i < G_N_ELEMENTS(unbooked_until); i++) {
        g_autoptr(GArray) booked = unbooked_until[i] > calendar->now
                                       ? booked_nodes(calendar, calendar->now, unbooked_until[i])
                                       : ranges_new();
        g_autoptr(GArray) unbooked = g_array_copy(room);
        ranges_drop(unbooked, booked);
        fill_from_the_top(slots, unbooked, loan->count);
    }
    return slots;
}

static void add_ids(GArray *ids, const struct calendar *calendar, enum resource resource,
                    bool lent_too)
{
    g_autoptr(GPtrArray) in_force = calendar_during(calendar, calendar->now, calendar->now + 1);
    for (guint i = 0; i < in_force->len; i++) {
        const struct terms *terms = &((struct promise *)in_force->pdata[i])->terms;
        const GArray *own = details_ids(terms_details(terms), resource);
        if (own && (lent_too || !terms_lent(terms)))
            g_array_append_vals(ids, own->data, own->len);
    }
    ranges_tidy(ids);
}

/* The IDs of cores or GPUs for those slots, which each have `each`. */
static GArray *ids_for(const struct pool *pool, enum resource resource, const GArray *slots,
                       int64_t each)
{
    int64_t a_node = shape_amount(pool->calendar->node, resource);
    g_autoptr(GArray) used = ranges_new();
    g_autoptr(GArray) booked = ranges_new();
    GArray *all = ranges_new();
    add_ids(used, pool->calendar, resource, false);
    add_ids(booked, pool->calendar, resource, true);
    if (pool->loans)
        add_ids(used, pool->loans, resource, true);
    FOR_EACH (const struct range, run, slots) {
        for (int64_t node = run->first; node < run->stop; node++) {
            g_autoptr(GArray) idle = ranges_of(node * a_node, (node + 1) * a_node, 1);
            ranges_drop(idle, used);
            g_autoptr(GArray) unbooked = g_array_copy(idle);
            g_autoptr(GArray) ids = ranges_new();
            ranges_drop(unbooked, booked);
            fill_from_the_top(ids, unbooked, run->each * each);
            fill_from_the_top(ids, idle, run->each * each);
            ranges_add(all, ids);
        }
    }
    return all;
}

void loans_settle(struct ledger *ledger, const struct pool *pool, struct terms *loan,
                  const GArray *slots)
{
    if (!pool->calendar->named)
        return;
    struct details *details = ledger_edit_details(ledger, loan);
    details_set_array(&details->placement, placement_new());
    placement_add(details->placement, loan->start, loan->end, slots);
    if (details->slot.cores > 0)
        details_set_array(&details->core_ids,
                          ids_for(pool, RESOURCE_CORES, slots, details->slot.cores));
    if (details->slot.gpus > 0)
        details_set_array(&details->gpu_ids,
                          ids_for(pool, RESOURCE_GPUS, slots, details->slot.gpus));
}

void loans_keep_place(struct ledger *ledger, const struct pool *pool, struct terms *loan)
{
    if (!terms_details(loan)->placement)
        return;
    g_autoptr(GArray) slots = terms_nodes_at(loan, pool->calendar->now);
    struct details *details = ledger_edit_details(ledger, loan);
    details_set_array(&details->placement, placement_new());
    placement_add(details->placement, loan->start, loan->end, slots);
}

void loans_keep_as_full(const struct pool *pool, GArray *nodes, const GArray *like)
{
    const struct calendar *calendar = pool->calendar;
    g_autoptr(GPtrArray) in_force = calendar_during(calendar, calendar->now, calendar->now + 1);
    g_auto(taken_t) taken = taken_new(pool);
    for (guint i = 0; i < in_force->len; i++) {
        const struct terms *terms = &((struct promise *)in_force->pdata[i])->terms;
        g_autoptr(GArray) slots = terms_nodes_at(terms, calendar->now);
        taken_append(&taken, slots, calendar_slot(calendar, terms));
    }
    taken_tidy(&taken);
    FOR_EACH_RESOURCE (i) {
        /* One more than is taken, so that every node has a run. */
        g_autoptr(GArray) levels = g_array_copy(calendar->nodes);
        ranges_add(levels, taken.amounts[i]);
        g_autoptr(GArray) theirs = g_array_copy(levels);
        g_autoptr(GArray) wanted = ranges_new();
        g_autoptr(GArray) alike = ranges_new();
        ranges_keep(theirs, like);
        FOR_EACH (const struct range, run, theirs)
            g_array_append_vals(wanted, &(struct range){run->each, run->each + 1, 1}, 1);
        ranges_tidy(wanted);
        FOR_EACH (const struct range, run, levels)
            if (ranges_at(wanted, run->each) > 0)
                ranges_append(alike, run->first, run->stop, 1);
        ranges_keep(nodes, alike);
    }
}

GArray *loans_in_the_way(const struct pool *pool, struct shape slot, int64_t start, guint kept)
{
    g_auto(taken_t) taken = start > pool->calendar->now ? taken_new(pool) : taken_by_firm(pool);
    g_autoptr(GPtrArray) loans = loans_of(pool);
    GArray *nodes = ranges_new();
    for (guint i = 0; i < MIN(kept, loans->len); i++) {
        const struct terms *loan = &((struct promise *)loans->pdata[i])->terms;
        g_autoptr(GArray) slots = loan->end > start ? terms_nodes_at(loan, start) : ranges_new();
        taken_append(&taken, slots, calendar_slot(pool->calendar, loan));
        g_array_append_vals(nodes, slots->data, slots->len);
    }
    taken_tidy(&taken);
    ranges_tidy(nodes);
    g_autoptr(GArray) room = taken_room(&taken, slot);
    ranges_drop(nodes, room);
    return nodes;
}

/* It may have lost some when the pool's nodes were made smaller. */
static bool keeps_ids(const struct terms *loan, enum resource resource, const GArray *firm)
{
    const GArray *ids = details_ids(terms_details(loan), resource);
    return !ids ||
           (ranges_total(ids) == loan->count * shape_amount(loan->details->slot, resource) &&
            !ranges_meet(ids, firm));
}

static void settle_late(struct ledger *ledger, struct promise_ref loan, const GArray *slots,
                        const struct cause *cause)
{
    struct terms terms = loan.promise->terms;
    struct cause settling = cause_after(cause, "settle");
    loans_settle(ledger, loan.pool, &terms, slots);
    ledger_change_promise(ledger, loan, &terms, &settling);
}

static bool could_displace(const struct calendar *calendar, const struct promise *firm,
                           const struct promise *loan)
{
    if (!firm || terms_lent(&firm->terms) ||
        promise_count_at(firm, calendar->now, calendar->now + 1).count == 0)
        return false;
    g_autoptr(GArray) theirs = terms_nodes_at(&firm->terms, calendar->now);
    g_autoptr(GArray) own = terms_nodes_at(&loan->terms, calendar->now);
    return !calendar->named || ranges_meet(theirs, own);
}

/* The id of the promise that needs the loan's place: the last that was changed, or else the last
 * to have started. It is empty if the pool has only lost nodes. */
static const char *displacer_of(const struct ledger *ledger, const struct pool *pool,
                                const struct promise *loan, size_t since)
{
    const struct calendar *calendar = pool->calendar;
    for (size_t i = ledger->journal->len; i-- > since;) {
        const struct effect *effect = ledger->journal->pdata[i];
        const struct promise_row *row = &effect->entry.subject;
        bool grew = effect->pool == pool && effect->type == EFFECT_PROMISE &&
                    (row->terms.count > effect->entry.was.count ||
                     row->terms.start < effect->entry.was.start);
        const struct promise *firm = grew ? calendar_find(calendar, row->project, row->name) : NULL;
        if (could_displace(calendar, firm, loan))
            return calendar_principal(calendar, firm)->id;
    }
    g_autoptr(GPtrArray) in_force = calendar_during(calendar, calendar->now, calendar->now + 1);
    g_ptr_array_sort(in_force, promise_compare_starts);
    for (guint i = in_force->len; i-- > 0;)
        if (could_displace(calendar, in_force->pdata[i], loan))
            return calendar_principal(calendar, in_force->pdata[i])->id;
    return "";
}

/* Whether the loans are all placed, and fit together. That takes one look at the nodes, where
 * going through them in order takes one for each. */
static bool all_have_room(const struct taken *firm, const GPtrArray *loans)
{
    const struct calendar *calendar = firm->pool->calendar;
    g_auto(taken_t) taken = taken_new(firm->pool);
    g_autoptr(GArray) absent = ranges_new();
    for (guint i = 0; i < loans->len; i++) {
        const struct terms *loan = &((const struct promise *)loans->pdata[i])->terms;
        g_autoptr(GArray) slots = terms_nodes_at(loan, calendar->now);
        if (ranges_total(slots) != loan->count)
            return false;
        taken_append(&taken, slots, calendar_slot(calendar, loan));
        g_array_append_vals(absent, slots->data, slots->len);
    }
    taken_tidy(&taken);
    FOR_EACH_RESOURCE (i) {
        ranges_add(taken.amounts[i], firm->amounts[i]);
        FOR_EACH (const struct range, run, taken.amounts[i])
            if (run->each > shape_amount(calendar->node, i))
                return false;
    }
    ranges_tidy(absent);
    ranges_drop(absent, calendar->nodes);
    return absent->len == 0;
}

void loans_take_back(struct ledger *ledger, struct pool *pool, size_t since,
                     const struct cause *cause, GPtrArray *ended)
{
    if (!pool_has_loans(pool))
        return;
    g_auto(taken_t) taken = taken_by_firm(pool);
    g_autoptr(GPtrArray) loans = loans_of(pool);
    g_autoptr(GArray) firm_cores = ranges_new();
    g_autoptr(GArray) firm_gpus = ranges_new();
    struct cause preempting = cause_after(cause, ACTION_PREEMPT);
    add_ids(firm_cores, pool->calendar, RESOURCE_CORES, false);
    add_ids(firm_gpus, pool->calendar, RESOURCE_GPUS, false);
    budget_spend(pool->calendar->budget,
                 WORK_A_SPAN * (int64_t)(loans->len + taken.amounts[0]->len));
    bool all_fit = all_have_room(&taken, loans);
    for (guint i = 0; i < loans->len; i++) {
        const struct promise *loan = loans->pdata[i];
        /* The clock has been put back to before it was made. */
        if (loan->terms.start > ledger->now) {
            ledger_release_promise(ledger, (struct promise_ref){pool, loan}, cause);
            continue;
        }
        bool has_ids = keeps_ids(&loan->terms, RESOURCE_CORES, firm_cores) &&
                       keeps_ids(&loan->terms, RESOURCE_GPUS, firm_gpus);
        if (has_ids && all_fit)
            continue;
        g_autoptr(GArray) slots = has_ids ? slots_kept(&taken, loan) : NULL;
        if (slots) {
            if (pool->calendar->named && !is_placed(loan))
                settle_late(ledger, (struct promise_ref){pool, loan}, slots, cause);
            taken_add(&taken, slots, calendar_slot(pool->calendar, &loan->terms));
            continue;
        }
        struct promise_row row = promise_row_of((struct promise_ref){pool, loan});
        details_set_text(&ledger_edit_details(ledger, &row.terms)->preempted_by,
                         displacer_of(ledger, pool, loan, since));
        row.terms.end = ledger->now;
        row.outcome = OUTCOME_RELEASED;
        if (ended)
            g_ptr_array_add(ended, g_strdup(loan->id));
        journal_add_promise(ledger, pool, loan, &row, &preempting);
        calendar_remove(pool->loans, loan);
    }
}
