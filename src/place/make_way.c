#include "place/make_way.h"

#include "place/keep_nodes.h"
#include "place/overlaps.h"

/* As much of the allocation as is on those nodes, and has not been lifted. The caller unrefs it. */
static GArray *slots_left(const struct witness *witness, const struct allocation *allocation,
                          struct range where)
{
    g_autoptr(GArray) nodes = ranges_new();
    g_autoptr(GArray) current = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    const struct piece *piece = &allocation->piece;
    witness_allocations_of(witness, allocation->promise, piece->start, piece->start + 1, current);
    FOR_EACH (struct allocation, same, current)
        if (same->piece.start == piece->start && same->piece.end == piece->end)
            g_array_append_val(nodes, same->piece.nodes);
    ranges_tidy(nodes);
    return ranges_between(nodes, where.first, where.stop);
}

static void displace(struct witness *witness, const struct allocation *allocation,
                     struct range where)
{
    g_autoptr(GArray) nodes = slots_left(witness, allocation, where);
    witness_lift(witness, allocation, nodes, true);
}

/* Moves a running reservation's idle slots on the overlap's nodes to where its holder's leases run,
 * as far as it can, and adds them to `taken`. */
static void go_under_leases(struct witness *witness, const struct overlap *overlap, GArray *taken)
{
    const struct promise *promise = overlap->other.promise;
    struct unplaced rest = {promise, witness->calendar->now, overlap->other.piece.end, INT64_MAX};
    g_autoptr(GArray) has =
        placement_at(witness_edit(witness, promise), &promise->terms, rest.start);
    g_autoptr(GArray) uncovered = busy_slots(witness, promise, rest.start, rest.start + 1);
    g_autoptr(GArray) idle = slots_left(witness, &overlap->other, overlap->where.nodes);
    g_autoptr(GArray) room = greedy_find(witness, &rest, OBSTACLES_UNMOVABLE);
    ranges_subtract(idle, uncovered);
    ranges_subtract(uncovered, has);
    ranges_limit(room, uncovered);
    g_autoptr(GArray) leaving = ranges_new();
    g_autoptr(GArray) arriving = ranges_new();
    ranges_fill(leaving, idle, ranges_total(room));
    ranges_fill(arriving, room, ranges_total(leaving));
    witness_lift(witness, &overlap->other, leaving, false);
    placement_add(witness_edit(witness, promise), rest.start, rest.end, arriving);
    FOR_EACH (struct range, range, arriving)
        g_array_append_vals(taken, &(struct allocation){promise, {rest.start, rest.end, *range}},
                            1);
}

void let_yield(struct witness *witness, GArray *taken)
{
    g_autoptr(GArray) overlaps = overlaps_new();
    FOR_EACH (const struct allocation, allocation, taken)
        overlaps_find(witness, allocation, OBSTACLES_UNMOVABLE, overlaps);
    FOR_EACH (struct overlap, overlap, overlaps)
        if (overlap->other.promise && allocation_yields(&overlap->other, witness->calendar->now))
            go_under_leases(witness, overlap, taken);
}

void make_way(struct witness *witness, const GArray *taken)
{
    FOR_EACH (const struct allocation, allocation, taken) {
        g_autoptr(GArray) overlaps = overlaps_new();
        overlaps_find(witness, allocation, OBSTACLES_ALL, overlaps);
        FOR_EACH (struct overlap, overlap, overlaps)
            if (overlap->other.promise &&
                allocation_movable(&overlap->other, witness->calendar->now))
                displace(witness, &overlap->other, overlap->where.nodes);
    }
}

/* The start of the promise's occurrence, or only span, that is in force at `time`. */
static int64_t span_start(const struct promise *promise, int64_t time)
{
    const GArray *spans = terms_spans(&promise->terms);
    return spans ? g_array_index(spans, struct span, spans_after(spans, time)).start
                 : promise->terms.start;
}

static bool is_handed_over(const struct promise *promise, const struct piece *piece, int64_t now)
{
    if (promise->terms.kind != KIND_RESERVATION || promise_flexible(promise) ||
        terms_first_available(&promise->terms))
        return false;
    return piece->end < promise_count_at(promise, piece->start, NEVER).end ||
           piece->start > MAX(now, span_start(promise, piece->start));
}

/* Until when some reservation could gain by changing nodes beside its holder's leases. */
static int64_t handovers_useful_until(const struct witness *witness, const GPtrArray *promises)
{
    const struct promise *subject = witness->subject;
    int64_t until = 0;
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        const struct holder *holder = promise->holder;
        bool has_leases =
            holder->leases > 0 || (holder == subject->holder && subject->terms.kind == KIND_LEASE);
        if (promise->terms.kind == KIND_RESERVATION && has_leases &&
            !terms_constrained(&promise->terms))
            until = MAX(until, promise->held_until);
    }
    return until;
}

int64_t handovers_may_start(const struct witness *witness)
{
    g_autoptr(GPtrArray) promises = calendar_all(witness->calendar);
    g_ptr_array_remove_fast(promises, (void *)witness->replaced);
    g_ptr_array_add(promises, (void *)witness->subject);
    budget_spend(witness->calendar->budget, promises->len);
    int64_t until = handovers_useful_until(witness, promises);
    int64_t from = witness->calendar->now;
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        if (terms_constrained(&promise->terms) && promise->terms.start < until)
            from = MAX(from, promise->held_until);
    }
    return from < until ? from : NEVER;
}

/* One that has begun must keep the nodes that it has, so its handover stays. */
static bool may_be_made_steady(const struct promise *promise, const struct piece *piece,
                               int64_t now)
{
    return is_handed_over(promise, piece, now) && span_start(promise, piece->start) > now;
}

bool undo_handovers(struct witness *witness)
{
    const struct promise *subject = witness->subject;
    if (!calendar_has(witness->calendar, GROUP_UNSTEADY))
        return false;
    g_autoptr(GPtrArray) unsteady = calendar_group(witness->calendar, GROUP_UNSTEADY);
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    for (guint i = 0; i < unsteady->len; i++)
        if (unsteady->pdata[i] != witness->replaced)
            witness_allocations_of(witness, unsteady->pdata[i],
                                   MAX(subject->terms.start, witness->calendar->now),
                                   subject->held_until, allocations);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    FOR_EACH (struct allocation, allocation, allocations) {
        const struct promise *promise = allocation->promise;
        if (!may_be_made_steady(promise, &allocation->piece, witness->calendar->now) ||
            !g_hash_table_add(done, (void *)promise))
            continue;
        g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
        witness_allocations_of(witness, promise, witness->calendar->now, NEVER, own);
        FOR_EACH (struct allocation, part, own) {
            struct piece piece = part->piece;
            struct span whole = promise_count_at(promise, piece.start, NEVER);
            g_autoptr(GArray) nodes =
                ranges_of(piece.nodes.first, piece.nodes.stop, piece.nodes.each);
            if (!may_be_made_steady(promise, &piece, witness->calendar->now))
                continue;
            witness_lift(witness, part, nodes, false);
            if (piece.end == whole.end)
                witness_add_unplaced(witness, promise, span_start(promise, piece.start), whole.end,
                                     ranges_total(nodes));
        }
    }
    return g_hash_table_size(done) > 0;
}
