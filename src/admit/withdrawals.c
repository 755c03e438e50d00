#include "admit/withdrawals.h"

#include <inttypes.h>

#include "admit/admit.h"
#include "admit/hand_on.h"
#include "base/sorted.h"
#include "place/conflicts.h"

enum {
    MOST_SEPARATED = 1000, /* occurrences of one series */
    ALWAYS_REHEARSED = 100,
    FIRST_ESTIMATE = 8,              /* releases */
    MOST_REHEARSAL_WORK = 400000000, /* for more releases than that */
};

static const GArray *occurrences_of(const struct promise *series)
{
    const struct details *details = series->terms.details;
    return terms_contract(&series->terms) ? details->contract.windows : details->when.occurrences;
}

/* The occurrences that touch a conflict, or NULL if giving up some could not be enough. */
static GArray *occurrences_in_conflict(const struct calendar *calendar,
                                       const struct promise *series, const GArray *conflicts)
{
    g_autoptr(GArray) touching = spans_new();
    bool last_touches = false;
    FOR_EACH (const struct span, span, occurrences_of(series)) {
        guint next = FIRST_ABOVE(struct conflict, end, conflicts, span->start);
        last_touches = span->end > calendar->now && next < conflicts->len &&
                       g_array_index(conflicts, struct conflict, next).start < span->end;
        if (last_touches)
            g_array_append_val(touching, *span);
    }
    bool goes_on = last_touches && series->terms.details->when.expanded_until != NEVER;
    return touching->len == 0 || touching->len > MOST_SEPARATED || goes_on
               ? NULL
               : g_steal_pointer(&touching);
}

/* A copy of a calendar, in which each occurrence that touches a conflict is a promise of its own.
 */
struct separation {
    const struct calendar *source;
    struct calendar *calendar;
    GHashTable *separated; /* by series or contract: those occurrences */
    GHashTable *origins;   /* by promise of the copy: struct copied_from */
};

struct copied_from {
    const struct promise *promise;
    guint index; /* among those that are separated, from 1; or 0 for all the rest */
};

static guint index_at(const GArray *separated, int64_t time)
{
    guint next = spans_after(separated, time);
    return next < separated->len && g_array_index(separated, struct span, next).start <= time
               ? next + 1
               : 0;
}

static int64_t serial_of_copy(struct copied_from origin)
{
    return origin.promise->terms.serial * (MOST_SEPARATED + 1) + origin.index;
}

/* One promise may have many copies, so each is named by its serial. */
static struct short_text name_of_copy(struct copied_from origin)
{
    return short_text_of("%" PRId64, serial_of_copy(origin));
}

static void add_copy(struct separation *separation, struct copied_from origin, struct terms terms)
{
    const struct promise *contract = calendar_principal(separation->source, origin.promise);
    struct details *details = NULL;
    if (contract != origin.promise) {
        struct promise_id parent;
        promise_id_set(&parent, contract->project,
                       name_of_copy((struct copied_from){contract, origin.index}).text);
        terms.details = details = details_copy(terms.details);
        details_set_text(&details->parent, parent.text);
    }
    terms.serial = serial_of_copy(origin);
    const struct promise *copy = calendar_add(separation->calendar, origin.promise->project,
                                              name_of_copy(origin).text, &terms);
    g_hash_table_insert(separation->origins, (void *)copy, g_memdup2(&origin, sizeof origin));
    details_unref(details);
}

/* The spans or pieces, which both begin with their start, by index_at() that. */
static GPtrArray *deal(const GArray *items, GArray *(*create)(void), const GArray *separated)
{
    GPtrArray *hands = g_ptr_array_new_with_free_func(array_unref);
    for (guint i = 0; i <= separated->len; i++)
        g_ptr_array_add(hands, create());
    size_t size = g_array_get_element_size(hands->pdata[0]);
    for (guint i = 0; items && i < items->len; i++) {
        const int64_t *start = (const void *)(items->data + i * size);
        g_array_append_vals(hands->pdata[index_at(separated, *start)], start, 1);
    }
    return hands;
}

/* The promise is a series, or a contract's child. */
static void add_parts(struct separation *separation, const struct promise *promise,
                      const GArray *separated)
{
    const struct details *whole = promise->terms.details;
    g_autoptr(GPtrArray) spans = deal(whole->when.occurrences, spans_new, separated);
    g_autoptr(GPtrArray) pieces = deal(whole->placement, placement_new, separated);
    for (guint i = 0; i <= separated->len; i++) {
        GArray *own = spans->pdata[i];
        if (spans_after(own, separation->source->now) == own->len)
            continue;
        struct terms terms = promise->terms;
        struct details *details = details_copy(whole);
        details_set_array(&details->when.occurrences, g_array_ref(own));
        details_set_array(&details->placement,
                          whole->placement ? g_array_ref(pieces->pdata[i]) : NULL);
        terms.start = g_array_index(own, struct span, 0).start;
        terms.end = g_array_index(own, struct span, own->len - 1).end;
        terms.details = details;
        add_copy(separation, (struct copied_from){promise, i}, terms);
        details_unref(details);
    }
}

static void copy_promises(struct separation *separation)
{
    g_autoptr(GPtrArray) promises = calendar_all(separation->source);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        const struct promise *principal = calendar_principal(separation->source, promise);
        const GArray *separated = g_hash_table_lookup(separation->separated, principal);
        if (separated && !terms_contract(&promise->terms))
            add_parts(separation, promise, separated);
        else
            for (guint j = 0; j <= (separated ? separated->len : 0); j++)
                add_copy(separation, (struct copied_from){promise, j}, promise->terms);
    }
}

static void add_withdrawal(GArray *withdrawals, const struct promise *promise,
                           struct span occurrence)
{
    struct withdrawal withdrawal = {.occurrence = occurrence};
    g_strlcpy(withdrawal.id.text, promise->id, sizeof withdrawal.id.text);
    g_array_append_val(withdrawals, withdrawal);
}

/* A series goes whole if it would lose more than what was separated, or have nothing left. */
static bool goes_whole(const struct separation *separation, const GPtrArray *chosen,
                       const struct promise *series)
{
    const GArray *all = occurrences_of(series);
    guint left = all->len - spans_after(all, separation->source->now);
    for (guint i = 0; i < chosen->len; i++) {
        const struct copied_from *origin =
            g_hash_table_lookup(separation->origins, chosen->pdata[i]);
        if (origin->promise == series && (origin->index == 0 || --left == 0))
            return true;
    }
    return false;
}

static void choose_among_occurrences(struct separation *separation, GArray *withdrawals)
{
    copy_promises(separation);
    g_autoptr(GPtrArray) chosen = conflicts_to_withdraw(separation->calendar);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) whole = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < chosen->len; i++) {
        const struct copied_from *origin =
            g_hash_table_lookup(separation->origins, chosen->pdata[i]);
        const struct promise *promise = origin->promise;
        const GArray *separated = g_hash_table_lookup(separation->separated, promise);
        if (g_hash_table_add(seen, (void *)promise) &&
            (!separated || goes_whole(separation, chosen, promise))) {
            g_hash_table_add(whole, (void *)promise);
            add_withdrawal(withdrawals, promise, (struct span){0});
        }
        if (separated && !g_hash_table_contains(whole, promise))
            add_withdrawal(withdrawals, promise,
                           g_array_index(separated, struct span, origin->index - 1));
    }
}

static void choose(const struct calendar *calendar, GArray *withdrawals)
{
    g_autoptr(GHashTable) separated = g_hash_table_new_full(NULL, NULL, NULL, array_unref);
    g_autoptr(GPtrArray) series = calendar_group(calendar, GROUP_SERIES);
    g_autoptr(GArray) conflicts =
        series->len > 0 ? conflicts_find(calendar, calendar->now, NEVER) : NULL;
    for (guint i = 0; i < series->len; i++) {
        const struct promise *promise = series->pdata[i];
        GArray *touching = promise->terms.details->when.rule && promise->terms.kind != KIND_OUTAGE
                               ? occurrences_in_conflict(calendar, promise, conflicts)
                               : NULL;
        if (touching)
            g_hash_table_insert(separated, (void *)promise, touching);
    }
    if (g_hash_table_size(separated) == 0) {
        g_autoptr(GPtrArray) chosen = conflicts_to_withdraw(calendar);
        for (guint i = 0; i < chosen->len; i++)
            add_withdrawal(withdrawals, chosen->pdata[i], (struct span){0});
        return;
    }
    g_autoptr(GHashTable) origins = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct separation separation = {calendar, calendar_create_like(calendar), separated, origins};
    choose_among_occurrences(&separation, withdrawals);
    calendar_destroy(separation.calendar);
}

static bool rehearse(const struct call *call, struct pool *pool,
                     const struct withdrawal *withdrawal)
{
    struct failure ignored;
    struct call admin = *call;
    struct released released;
    g_auto(verdict_t) verdict = {0};
    struct promise_ref ref = {pool, calendar_find_id(pool->calendar, withdrawal->id.text)};
    struct number start = {withdrawal->occurrence.count > 0, withdrawal->occurrence.start, NULL};
    admin.failure = &ignored;
    admin.role = ROLE_ADMIN;
    admin.force = true;
    size_t mark = ledger_mark(call->ledger);
    if (!ref.promise || !admit_release(&admin, ref, start, &released, &verdict))
        return false;
    queue_after_request(&admin, mark);
    return true;
}

/* Whether all the releases would take too long, going by the work of those that are done. */
static bool takes_too_long(guint releases, guint done, int64_t work)
{
    return releases > ALWAYS_REHEARSED && done >= FIRST_ESTIMATE &&
           work / done > MOST_REHEARSAL_WORK / releases;
}

/* The choice counts on moves that the pool may not find after each release. So the releases are
 * carried out, and more is chosen from what is then still in conflict. */
GArray *withdrawals_for(const struct call *call, struct pool *pool)
{
    GArray *withdrawals = g_array_new(FALSE, FALSE, sizeof(struct withdrawal));
    const struct budget *budget = ledger_budget(call->ledger);
    size_t mark = ledger_mark(call->ledger);
    choose(pool->calendar, withdrawals);
    int64_t before = budget->work;
    for (guint done = 0; pool->calendar->placed > 0 && done < withdrawals->len;) {
        if (budget_exceeded(budget) ||
            takes_too_long(withdrawals->len, done, budget->work - before) ||
            !rehearse(call, pool, &g_array_index(withdrawals, struct withdrawal, done)))
            break;
        if (++done == withdrawals->len)
            choose(pool->calendar, withdrawals);
    }
    ledger_undo_to(call->ledger, mark);
    return withdrawals;
}
