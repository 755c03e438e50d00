#include "admit/replan/children.h"

#include <string.h>

#include "contracts/contract.h"
#include "ledger/journal.h"
#include "place/series.h"

/* The terms of a child with these spans. `old` may be NULL. */
static struct terms child_terms(struct ledger *ledger, const struct promise *contract,
                                const struct promise *old, struct shape slot, GArray *spans)
{
    struct terms terms = old ? old->terms : (struct terms){.kind = KIND_RESERVATION};
    struct details *details = ledger_edit_details(ledger, &terms);
    details->when.timing = TIMING_PLANNED;
    details->slot = slot;
    details->when.expanded_until = NEVER;
    if (!old) {
        details_set_holder_of(details, &contract->terms, contract->project);
        details_set_text(&details->parent, contract->id);
    }
    terms.count = 0;
    FOR_EACH (struct span, span, spans)
        terms.count = MAX(terms.count, span->count);
    series_set_spans(&terms, details, g_array_ref(spans));
    return terms;
}

static bool put_child(struct ledger *ledger, struct pool *pool, struct draft *draft,
                      const char *name, struct unplaced_child *failed, const struct cause *cause)
{
    struct placement_result result = {0};
    if (place_needed(draft->calendar, &draft->terms) &&
        !place(draft, failed ? EFFORT_SOME : EFFORT_NONE, &result)) {
        if (failed && !place_assured(draft->calendar, &draft->terms)) {
            *failed =
                (struct unplaced_child){result, calendar_slot(draft->calendar, &draft->terms)};
            return false;
        }
        placement_result_clear(&result);
        place_regardless(draft, &result);
    }
    ledger_record_placement(ledger, pool, &result, &draft->terms, cause);
    placement_result_clear(&result);
    if (draft->replaces)
        ledger_change_promise(ledger, (struct promise_ref){pool, draft->replaces}, &draft->terms,
                              cause);
    else
        ledger_add_promise(ledger, pool, draft->project, name, &draft->terms, cause);
    return true;
}

/* The spans that are in both, as they are. */
static GArray *spans_in_common(const GArray *spans, const GArray *others)
{
    GArray *common = spans_new();
    FOR_EACH (const struct span, span, spans) {
        guint index = spans_after(others, span->start);
        if (index < others->len &&
            memcmp(span, &g_array_index(others, struct span, index), sizeof *span) == 0)
            g_array_append_val(common, *span);
    }
    return common;
}

static const struct child_reservation *successor_of(const struct promise *old,
                                                    const GArray *children)
{
    FOR_EACH (const struct child_reservation, child, children)
        if (g_str_equal(child->name, old->name) && child->spans->len > 0 &&
            memcmp(&child->slot, &old->terms.details->slot, sizeof child->slot) == 0)
            return child;
    return NULL;
}

/* Where no nodes have to be found, a child that is going to be extended need not shrink first. */
static void retract(struct ledger *ledger, struct promise_ref contract, const struct terms *terms,
                    bool lazily, const struct cause *cause)
{
    struct pool *pool = contract.pool;
    g_autoptr(GPtrArray) present =
        contract_members(pool->calendar, contract.promise, KIND_RESERVATION);
    g_autoptr(GArray) children = contract_children(terms, pool->calendar->now);
    for (guint i = 0; i < present->len; i++) {
        const struct promise *old = present->pdata[i];
        const struct child_reservation *child = successor_of(old, children);
        const GArray *had = terms_details(&old->terms)->when.occurrences;
        if (!old->terms.details->parent || (child && lazily && pool->calendar->placed == 0))
            continue;
        g_autoptr(GArray) kept = child ? spans_in_common(child->spans, had) : NULL;
        if (!kept || kept->len == 0) {
            ledger_release_promise(ledger, (struct promise_ref){pool, old}, cause);
        } else if (kept->len < had->len - spans_after(had, pool->calendar->now)) {
            struct draft draft = {pool->calendar, old->project, old,
                                  child_terms(ledger, contract.promise, old, child->slot, kept)};
            put_child(ledger, pool, &draft, NULL, NULL, cause);
        }
    }
}

void children_retract(struct ledger *ledger, struct promise_ref contract, const struct terms *terms,
                      const struct cause *cause)
{
    retract(ledger, contract, terms, false, cause);
}

static bool has_all(const struct promise *old, const GArray *spans, int64_t now)
{
    const GArray *had = terms_details(&old->terms)->when.occurrences;
    g_autoptr(GArray) common = spans_in_common(spans, had);
    return common->len == spans->len && common->len == had->len - spans_after(had, now);
}

bool children_extend(struct ledger *ledger, struct promise_ref contract,
                     struct unplaced_child *failed, const struct cause *cause)
{
    const struct calendar *calendar = contract.pool->calendar;
    const char *project = contract.promise->project;
    g_autoptr(GArray) children = contract_children(&contract.promise->terms, calendar->now);
    FOR_EACH (struct child_reservation, child, children) {
        const struct promise *old = calendar_find(calendar, project, child->name);
        if (child->spans->len == 0 || (old && has_all(old, child->spans, calendar->now)))
            continue;
        struct draft draft = {
            calendar, project, old,
            child_terms(ledger, contract.promise, old, child->slot, child->spans)};
        if (!put_child(ledger, contract.pool, &draft, child->name, failed, cause))
            return false;
    }
    return true;
}

bool children_follow(struct ledger *ledger, struct pool *pool, const GArray *moves,
                     const struct promise *first, struct unplaced_child *failed,
                     const struct cause *cause)
{
    struct cause replanning = cause_after(cause, ACTION_REPLAN);
    FOR_EACH (struct replan, move, moves) {
        struct terms terms = move->contract->terms;
        contract_set_plan(&terms, ledger_edit_details(ledger, &terms), g_array_ref(move->plan));
        retract(ledger, (struct promise_ref){pool, move->contract}, &terms, true, &replanning);
        ledger_change_promise(ledger, (struct promise_ref){pool, move->contract}, &terms,
                              &replanning);
    }
    if (first && !children_extend(ledger, (struct promise_ref){pool, first}, failed, cause))
        return false;
    FOR_EACH (struct replan, move, moves)
        if (!children_extend(ledger, (struct promise_ref){pool, move->contract}, failed,
                             &replanning))
            return false;
    return true;
}
