/* Choosing what to withdraw. */
#include "count/check.h"
#include "place/conflicts.h"
#include "place/openings.h"
#include "place/overlaps.h"
#include "place/repair.h"

static int rank(const struct promise *promise, int64_t now)
{
    if (promise->terms.kind == KIND_OUTAGE)
        return 0;
    if (terms_overdue(&promise->terms, now))
        return 5;
    return (terms_running_lease(&promise->terms, now) ? 1 : 3) + !promise->terms.priority;
}

/* A child is as old as its contract. */
static int senior_first(const void *first, const void *second, void *context)
{
    const struct calendar *calendar = context;
    const struct promise *a = calendar_principal(calendar, *(const struct promise *const *)first);
    const struct promise *b = calendar_principal(calendar, *(const struct promise *const *)second);
    int order = rank(a, calendar->now) - rank(b, calendar->now);
    order = order ? order : promise_compare(&a, &b);
    return order ? order : promise_compare(first, second);
}

/* Notes the promise as withdrawn, and takes it out of `kept`. A contract goes with all its
 * children.
 */
static void withdraw(const struct calendar *calendar, const GPtrArray *involved,
                     const struct promise *promise, struct calendar *kept, GHashTable *withdrawn)
{
    const struct promise *principal = calendar_principal(calendar, promise);
    bool whole = terms_contract(&principal->terms);
    for (guint i = 0; i < (whole ? involved->len : 1); i++) {
        const struct promise *part = whole ? involved->pdata[i] : promise;
        if (calendar_principal(calendar, part) != principal)
            continue;
        const struct promise *copy = calendar_find_id(kept, part->id);
        g_hash_table_add(withdrawn, (void *)part);
        if (copy)
            calendar_remove(kept, copy);
    }
}

static GPtrArray *promises_in_conflict(const struct calendar *calendar)
{
    GPtrArray *involved = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) conflicts = conflicts_find(calendar, calendar->now, NEVER);
    FOR_EACH (struct conflict, conflict, conflicts) {
        /* A place depends on what is before and after, too. */
        g_autoptr(GPtrArray) during =
            calendar->placed > 0 ? calendar_all(calendar)
                                 : calendar_during(calendar, conflict->start, conflict->end);
        for (guint i = 0; i < during->len; i++)
            if (g_hash_table_add(seen, during->pdata[i]))
                g_ptr_array_add(involved, during->pdata[i]);
        if (calendar->placed > 0)
            break;
    }
    return involved;
}

/* The set of those that lack a place, or share one. */
static GHashTable *promises_overlapping(const struct calendar *calendar)
{
    GHashTable *overlapping = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) suspects = placement_suspects(calendar);
    struct witness witness;
    witness_init(&witness, calendar);
    for (guint i = 0; i < suspects->len; i++) {
        g_autoptr(GArray) overlaps =
            overlaps_of(&witness, suspects->pdata[i], calendar->now, NEVER);
        g_hash_table_add(overlapping, suspects->pdata[i]);
        FOR_EACH (struct overlap, overlap, overlaps)
            g_hash_table_add(overlapping, (void *)overlap->other.promise);
    }
    witness_clear(&witness);
    return overlapping;
}

/* Whether it fits by count beside those that are kept so far. */
static bool fits(const struct calendar *kept, const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    if (!calendar_has(kept, GROUP_FIRST_AVAILABLE) && !terms_first_available(terms)) {
        struct count_query query = count_query_for(kept, promise->project, terms, NULL, 0);
        return room_admits(&query, NULL);
    }
    struct draft draft = {kept, promise->project, NULL, *terms};
    struct feasibility verdict = check_drafts(kept, &draft, 1);
    return verdict.feasible || verdict.admissible;
}

/* Clears the result. */
static void make_moves(struct calendar *kept, struct placement_result *result)
{
    FOR_EACH (struct move, move, result->moves) {
        struct terms terms = move->promise->terms;
        struct details *details = details_copy(terms.details);
        details_set_array(&details->placement, g_array_ref(move->placement));
        terms.details = details;
        calendar_change(kept, move->promise, &terms);
        details_unref(details);
    }
    placement_result_clear(result);
}

static void repair_in(struct calendar *kept, const struct promise *promise)
{
    struct placement_result result = {0};
    place_again(kept, promise, EFFORT_BRIEF, &result);
    make_moves(kept, &result);
}

/* Moves the promise or, where it can't leave, those that are on its nodes. */
static bool finds_place(struct calendar *kept, const struct promise *promise)
{
    if (placement_holds(kept, promise))
        return true;
    repair_in(kept, promise);
    struct witness witness;
    witness_init(&witness, kept);
    g_autoptr(GArray) overlaps = overlaps_of(&witness, promise, kept->now, NEVER);
    witness_clear(&witness);
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    FOR_EACH (struct overlap, overlap, overlaps)
        if (overlap->other.promise && g_hash_table_add(tried, (void *)overlap->other.promise))
            repair_in(kept, overlap->other.promise);
    return placement_holds(kept, promise);
}

/* Adds the promise if it fits, and has its own place or one that it may move to. An outage is added
 * in any case. */
static bool keep(struct calendar *kept, const struct promise *promise, bool counting_tells)
{
    bool is_fact = promise->terms.kind == KIND_OUTAGE;
    if (!is_fact && !fits(kept, promise))
        return false;
    const struct promise *added =
        calendar_add(kept, promise->project, promise->name, &promise->terms);
    if (counting_tells || finds_place(kept, added) || is_fact)
        return true;
    calendar_remove(kept, added);
    return false;
}

/* Whether it is a part that has not started, and may go to any node. */
static bool is_free_part(const struct promise *promise, int64_t now)
{
    const struct where *where = &terms_details(&promise->terms)->where;
    return terms_partial(&promise->terms) && promise->terms.start > now && !promise_pin(promise) &&
           !where->per_node;
}

/* Adds the promise if it fits by count, and puts it in nobody's way. */
static bool keep_without_place(struct calendar *kept, const struct promise *promise)
{
    if (!fits(kept, promise))
        return false;
    struct terms terms = promise->terms;
    struct details *details = details_copy(terms.details);
    details_set_array(&details->placement, NULL);
    details->placement_broken = false;
    terms.details = details;
    calendar_add(kept, promise->project, promise->name, &terms);
    details_unref(details);
    return true;
}

/* Repairs the parts all at once, seniors first, and withdraws those that find no place. */
static void withdraw_many_parts(const struct calendar *calendar, const GPtrArray *involved,
                                struct calendar *left, GHashTable *withdrawn)
{
    g_autoptr(GPtrArray) suspects = placement_suspects(left);
    g_autoptr(GPtrArray) troubled = placement_troubled(left, suspects, left->now, NEVER);
    g_ptr_array_sort_with_data(troubled, senior_first, left);
    struct placement_result result = {0};
    place_parts_again(left, troubled, EFFORT_SOME, &result);
    make_moves(left, &result);
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    for (guint i = troubled->len; i-- > 0;) {
        const struct promise *promise = troubled->pdata[i];
        if (terms_partial(&promise->terms))
            g_ptr_array_add(parts, (void *)calendar_find_id(calendar, promise->id));
    }
    for (guint i = 0; i < parts->len; i++) {
        const struct promise *part = parts->pdata[i];
        const struct promise *copy = calendar_find_id(left, part->id);
        if (copy && is_free_part(part, left->now) && !placement_holds(left, copy))
            withdraw(calendar, involved, part, left, withdrawn);
    }
}

/* NULL if there are only outages. */
static const struct promise *junior_during(const struct calendar *left,
                                           const struct promise *outage)
{
    int64_t now = left->now;
    g_autoptr(GPtrArray) during =
        calendar_during(left, MAX(outage->terms.start, now), outage->terms.end);
    g_ptr_array_sort_with_data(during, senior_first, (void *)left);
    const struct promise *last = during->pdata[during->len - 1];
    return last->terms.kind == KIND_OUTAGE ? NULL : last;
}

/* Juniors were withdrawn until an outage had its nodes, and some may have been on others. Those
 * whose places are still free stay after all, seniors first. A contract goes only as a whole. */
static void take_back(const struct calendar *calendar, GPtrArray *juniors, struct calendar *left,
                      GHashTable *withdrawn)
{
    g_ptr_array_sort_with_data(juniors, senior_first, (void *)calendar);
    for (guint i = 0; i < juniors->len; i++) {
        const struct promise *promise = juniors->pdata[i];
        if (terms_contract(&calendar_principal(calendar, promise)->terms) || !fits(left, promise))
            continue;
        const struct promise *copy =
            calendar_add(left, promise->project, promise->name, &promise->terms);
        if (placement_holds(left, copy))
            g_hash_table_remove(withdrawn, promise);
        else
            calendar_remove(left, copy);
    }
}

/* Admitting afresh may have put a senior promise on the nodes of a running one, which a real pool
 * never does. So the rest are repaired where they stand, and what stays broken is withdrawn too. */
static void withdraw_unrepaired(const struct calendar *calendar, const GPtrArray *involved,
                                bool many_parts, GHashTable *withdrawn)
{
    struct calendar *left = calendar_create_like(calendar);
    calendar_begin_loading(left);
    for (guint i = 0; i < involved->len; i++) {
        const struct promise *promise = involved->pdata[i];
        if (!g_hash_table_contains(withdrawn, promise))
            calendar_add(left, promise->project, promise->name, &promise->terms);
    }
    calendar_finish_loading(left);
    if (many_parts)
        withdraw_many_parts(calendar, involved, left, withdrawn);
    g_autoptr(GPtrArray) suspects = placement_suspects(calendar);
    g_autoptr(GPtrArray) juniors = g_ptr_array_new();
    for (guint i = 0; i < suspects->len; i++) {
        const char *id = ((const struct promise *)suspects->pdata[i])->id;
        for (const struct promise *broken = calendar_find_id(left, id);
             broken && !finds_place(left, broken); broken = calendar_find_id(left, id)) {
            bool is_outage = broken->terms.kind == KIND_OUTAGE;
            broken = is_outage ? junior_during(left, broken) : broken;
            if (!broken)
                break;
            const struct promise *original = calendar_find_id(calendar, broken->id);
            if (is_outage)
                g_ptr_array_add(juniors, (void *)original);
            withdraw(calendar, involved, original, left, withdrawn);
        }
    }
    take_back(calendar, juniors, left, withdrawn);
    calendar_destroy(left);
}

/* Admits the promises in conflict to an empty calendar, most senior first. Demand only grows as
 * they are added, so one that is refused would not fit beside the final set either. */
GPtrArray *conflicts_to_withdraw(const struct calendar *calendar)
{
    g_autoptr(GPtrArray) involved = promises_in_conflict(calendar);
    g_ptr_array_sort_with_data(involved, senior_first, (void *)calendar);

    g_autoptr(GHashTable) withdrawn = g_hash_table_new(NULL, NULL);
    struct calendar *kept = calendar_create_like(calendar);
    g_autoptr(GHashTable) overlapping = involved->len > 0 ? promises_overlapping(calendar) : NULL;
    /* Many parts are too slow to admit one by one with a search for each. */
    bool many_parts = involved->len > 0 && openings_are_needed(calendar);
    for (guint i = 0; i < involved->len; i++) {
        const struct promise *promise = involved->pdata[i];
        /* Running leases come first, and never move, so one that has its place keeps it. */
        bool is_placed = terms_running_lease(&promise->terms, calendar->now) &&
                         !g_hash_table_contains(overlapping, promise);
        if (g_hash_table_contains(withdrawn, promise))
            continue;
        if (many_parts && is_free_part(promise, calendar->now)
                ? !keep_without_place(kept, promise)
                : !keep(kept, promise, is_placed || calendar->constrained == 0))
            withdraw(calendar, involved, promise, kept, withdrawn);
    }
    calendar_destroy(kept);
    if (calendar->placed > 0 && involved->len > 0)
        withdraw_unrepaired(calendar, involved, many_parts, withdrawn);

    GPtrArray *juniors_first = g_ptr_array_new();
    for (guint i = involved->len; i-- > 0;) {
        const struct promise *promise = calendar_principal(calendar, involved->pdata[i]);
        if (g_hash_table_contains(withdrawn, involved->pdata[i]) &&
            (juniors_first->len == 0 || juniors_first->pdata[juniors_first->len - 1] != promise))
            g_ptr_array_add(juniors_first, (void *)promise);
    }
    return juniors_first;
}
