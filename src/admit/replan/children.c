#include "admit/replan/children.h"

#include <string.h>

#include "contracts/contract.h"
#include "place/series.h"

/* The terms of a strand with these spans. `old` may be NULL. */
static struct terms strand_terms(struct ledger *ledger, const struct promise *contract,
                                 const struct promise *old, struct shape slot, GArray *spans)
{
    struct terms terms = old ? old->terms : (struct terms){.kind = KIND_RESERVATION};
    struct details *details = ledger_edit_details(ledger, &terms);
    details->strand = true;
    details->slot = slot;
    details->expanded_until = NEVER;
    if (!old)
        details_set_text(details, DETAIL_HOLDER, contract->id);
    terms.count = 0;
    FOR_EACH (struct span, span, spans)
        terms.count = MAX(terms.count, span->count);
    series_set_spans(&terms, details, g_array_ref(spans));
    return terms;
}

static bool put_strand(struct ledger *ledger, struct pool *pool, struct draft *draft,
                       const char *name, struct arrangement *failed, const struct cause *cause)
{
    struct arrangement arrangement = {0};
    if (place_needed(draft->calendar, &draft->terms) &&
        !place(draft, failed ? EFFORT_SOME : EFFORT_NONE, &arrangement)) {
        if (failed && !place_assured(draft->calendar, &draft->terms)) {
            *failed = arrangement;
            return false;
        }
        arrangement_clear(&arrangement);
        place_regardless(draft, &arrangement);
    }
    ledger_arrange(ledger, pool, &arrangement, &draft->terms, cause);
    arrangement_clear(&arrangement);
    if (draft->replaces)
        ledger_change_promise(ledger, (struct part){pool, draft->replaces}, &draft->terms, cause);
    else
        ledger_add_promise(ledger, pool, draft->project, name, &draft->terms, cause);
    return true;
}

/* The spans that are in both, as they are. */
static GArray *spans_in_common(const GArray *spans, const GArray *others)
{
    GArray *common = details_new_table(DETAIL_SPANS);
    FOR_EACH (const struct span, span, spans) {
        guint index = spans_after(others, span->start);
        if (index < others->len &&
            memcmp(span, &g_array_index(others, struct span, index), sizeof *span) == 0)
            g_array_append_val(common, *span);
    }
    return common;
}

static const struct strand *successor_of(const struct promise *old, const GArray *strands)
{
    FOR_EACH (const struct strand, strand, strands)
        if (g_str_equal(strand->name, old->name) && strand->spans->len > 0 &&
            memcmp(&strand->slot, &old->terms.details->slot, sizeof strand->slot) == 0)
            return strand;
    return NULL;
}

/* Where no nodes have to be found, a strand that is going to be extended need not shrink first. */
static void retract(struct ledger *ledger, struct part contract, const struct terms *terms,
                    bool lazily, const struct cause *cause)
{
    struct pool *pool = contract.pool;
    g_autoptr(GPtrArray) present =
        contract_members(pool->calendar, contract.promise, KIND_RESERVATION);
    g_autoptr(GArray) strands = contract_strands(terms, pool->calendar->now);
    for (guint i = 0; i < present->len; i++) {
        const struct promise *old = present->pdata[i];
        const struct strand *strand = successor_of(old, strands);
        const GArray *had = terms_table(&old->terms, DETAIL_SPANS);
        if (!old->terms.details->strand || (strand && lazily && pool->calendar->placed == 0))
            continue;
        g_autoptr(GArray) kept = strand ? spans_in_common(strand->spans, had) : NULL;
        if (!kept || kept->len == 0) {
            ledger_release_promise(ledger, (struct part){pool, old}, cause);
        } else if (kept->len < had->len - spans_after(had, pool->calendar->now)) {
            struct draft draft = {pool->calendar, promise_project(old), old,
                                  strand_terms(ledger, contract.promise, old, strand->slot, kept)};
            put_strand(ledger, pool, &draft, NULL, NULL, cause);
        }
    }
}

void strands_retract(struct ledger *ledger, struct part contract, const struct terms *terms,
                     const struct cause *cause)
{
    retract(ledger, contract, terms, false, cause);
}

static bool has_all(const struct promise *old, const GArray *spans, int64_t now)
{
    const GArray *had = terms_table(&old->terms, DETAIL_SPANS);
    g_autoptr(GArray) common = spans_in_common(spans, had);
    return common->len == spans->len && common->len == had->len - spans_after(had, now);
}

bool strands_extend(struct ledger *ledger, struct part contract, struct arrangement *failed,
                    const struct cause *cause)
{
    const struct calendar *calendar = contract.pool->calendar;
    const char *project = promise_project(contract.promise);
    g_autoptr(GArray) strands = contract_strands(&contract.promise->terms, calendar->now);
    FOR_EACH (struct strand, strand, strands) {
        const struct promise *old = calendar_find(calendar, project, strand->name);
        if (strand->spans->len == 0 || (old && has_all(old, strand->spans, calendar->now)))
            continue;
        struct draft draft = {
            calendar, project, old,
            strand_terms(ledger, contract.promise, old, strand->slot, strand->spans)};
        if (!put_strand(ledger, contract.pool, &draft, strand->name, failed, cause))
            return false;
    }
    return true;
}

bool strands_follow(struct ledger *ledger, struct pool *pool, const GArray *moves,
                    const struct promise *first, struct arrangement *failed,
                    const struct cause *cause)
{
    struct cause replanning = cause_after(cause, "replan");
    FOR_EACH (struct replan, move, moves) {
        struct terms terms = move->contract->terms;
        contract_set_plan(&terms, ledger_edit_details(ledger, &terms), g_array_ref(move->plan));
        retract(ledger, (struct part){pool, move->contract}, &terms, true, &replanning);
        ledger_change_promise(ledger, (struct part){pool, move->contract}, &terms, &replanning);
    }
    if (first && !strands_extend(ledger, (struct part){pool, first}, failed, cause))
        return false;
    FOR_EACH (struct replan, move, moves)
        if (!strands_extend(ledger, (struct part){pool, move->contract}, failed, &replanning))
            return false;
    return true;
}
