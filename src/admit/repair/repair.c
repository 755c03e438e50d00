#include "admit/repair/private.h"

#include "admit/replan/contracts.h"
#include "count/first_available.h"
#include "ledger/journal.h"
#include "place/core_ids.h"
#include "place/initial.h"
#include "place/openings.h"
#include "place/overlaps.h"
#include "place/repair.h"

enum {
    MOST_SEARCHES = 16, /* for one change, after which only free nodes are tried */
    MOST_LEVELS = 32,
    MOST_OPEN_LEVELS = 8,
};

static void set_placement_broken(struct ledger *ledger, struct promise_ref part,
                                 bool placement_broken, const struct cause *cause)
{
    struct terms terms = part.promise->terms;
    ledger_edit_details(ledger, &terms)->placement_broken = placement_broken;
    struct cause settling = cause_after(cause, placement_broken ? "unsettle" : "settle");
    ledger_change_promise(ledger, part, &terms, &settling);
}

static void place_one_again(struct ledger *ledger, struct promise_ref part, enum effort effort,
                            const struct cause *cause)
{
    struct placement_result result = {0};
    place_again(part.pool->calendar, part.promise, effort, &result);
    ledger_record_placement(ledger, part.pool, &result, NULL, cause);
    placement_result_clear(&result);
}

void place_all_promises(struct ledger *ledger, struct pool *pool, const struct cause *cause)
{
    if (pool->calendar->placed == g_hash_table_size(pool->calendar->ids))
        return;
    if (pool->calendar->placed == 0 && pool->calendar->constrained == 0) {
        struct placement_result result = {0};
        place_initially(pool->calendar, &result);
        ledger_record_placement(ledger, pool, &result, NULL, cause);
        placement_result_clear(&result);
    }
    g_autoptr(GPtrArray) promises = calendar_all(pool->calendar);
    g_ptr_array_sort(promises, promise_compare_starts);
    for (guint i = 0; i < promises->len; i++) {
        struct promise_ref part = {pool, promises->pdata[i]};
        if (terms_details(&part.promise->terms)->placement)
            continue;
        place_one_again(ledger, part, EFFORT_BRIEF, cause);
        if (!placement_holds(pool->calendar, part.promise))
            set_placement_broken(ledger, part, true, cause);
    }
}

static void drop_parts(GPtrArray *promises)
{
    for (guint i = promises->len; i-- > 0;)
        if (terms_partial(&((const struct promise *)promises->pdata[i])->terms))
            g_ptr_array_remove_index(promises, i);
}

/* Each of these takes the promises that it has dealt with out of the array. */
static void place_many_parts_again(struct ledger *ledger, struct pool *pool, GPtrArray *promises,
                                   enum effort effort, const struct cause *cause)
{
    struct placement_result result = {0};
    place_parts_again(pool->calendar, promises, effort, &result);
    ledger_record_placement(ledger, pool, &result, NULL, cause);
    placement_result_clear(&result);
    drop_parts(promises);
}

static void search_for_few_parts(struct ledger *ledger, struct pool *pool, GPtrArray *promises,
                                 enum effort effort, const struct cause *cause)
{
    struct placement_result result = {0};
    if (search_for_parts(pool->calendar, promises, MOST_SEARCHES, effort, &result))
        drop_parts(promises);
    ledger_record_placement(ledger, pool, &result, NULL, cause);
    placement_result_clear(&result);
}

void repair_placements(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                       enum effort effort, const struct cause *cause)
{
    g_autoptr(GPtrArray) suspects = placement_suspects(pool->calendar);
    if (suspects->len == 0)
        return;
    g_autoptr(GPtrArray) promises = placement_troubled(pool->calendar, suspects, start, end);
    if (are_many_parts(promises))
        place_many_parts_again(ledger, pool, promises, effort, cause);
    for (guint i = 0; i < promises->len; i++)
        place_one_again(ledger, (struct promise_ref){pool, promises->pdata[i]}, EFFORT_NONE, cause);
    if (openings_are_needed(pool->calendar))
        search_for_few_parts(ledger, pool, promises, effort, cause);
    int searches = 0;
    for (guint i = 0; i < promises->len && searches < MOST_SEARCHES; i++) {
        if (!placement_holds(pool->calendar, promises->pdata[i])) {
            place_one_again(ledger, (struct promise_ref){pool, promises->pdata[i]}, effort, cause);
            searches++;
        }
    }
    for (guint i = 0; i < suspects->len; i++) {
        const struct promise *suspect = suspects->pdata[i];
        if (terms_details(&suspect->terms)->placement_broken &&
            placement_holds(pool->calendar, suspect))
            set_placement_broken(ledger, (struct promise_ref){pool, suspect}, false, cause);
    }
}

/* The time, and all that of the promises that have changed in the pool since the mark. */
static struct range with_changed(const struct ledger *ledger, const struct pool *pool, size_t mark,
                                 struct range time)
{
    for (size_t i = mark; i < ledger->journal->len; i++) {
        const struct effect *effect = ledger->journal->pdata[i];
        const struct terms *terms = &effect->entry.subject.terms;
        if (effect->type == EFFECT_PROMISE && effect->pool == pool)
            time = (struct range){MIN(time.first, MAX(terms->start, pool->calendar->now)),
                                  MAX(time.stop, terms->end), 0};
    }
    return time;
}

/* A promise that is moved leaves its old nodes for all its length, so the repair goes that far. */
static void repair_around(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                          const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    repair_placements(ledger, pool, start, end, EFFORT_SOME, cause);
    for (struct range done = {start, end, 0}; ledger_mark(ledger) > mark;) {
        struct range wider = with_changed(ledger, pool, mark, done);
        mark = ledger_mark(ledger);
        if (wider.first < done.first)
            repair_placements(ledger, pool, wider.first, done.first, EFFORT_SOME, cause);
        if (wider.stop > done.stop)
            repair_placements(ledger, pool, done.stop, wider.stop, EFFORT_SOME, cause);
        done = wider;
    }
}

/* Takes over the spans, and gives them to the reservation if there is a place for them. */
static bool try_arrivals(struct ledger *ledger, struct promise_ref part, GArray *spans,
                         enum effort effort, const struct cause *cause)
{
    struct draft draft = {part.pool->calendar, part.promise->project, part.promise,
                          part.promise->terms};
    details_set_array(&ledger_edit_details(ledger, &draft.terms)->when.arrivals, spans);
    struct placement_result result = {0};
    bool placed = !place_needed(draft.calendar, &draft.terms) || place(&draft, effort, &result);
    if (placed) {
        struct cause arrival = cause_after(cause, "fill");
        ledger_record_placement(ledger, part.pool, &result, &draft.terms, cause);
        ledger_change_promise(ledger, part, &draft.terms, &arrival);
    }
    placement_result_clear(&result);
    return placed;
}

/* Of the levels that the count allows, a few rising ones that are free with nothing moved. */
static GArray *open_levels(const struct calendar *calendar, const struct promise *promise,
                           const GArray *counted)
{
    const struct terms *terms = &promise->terms;
    g_autoptr(GArray) allowed = ranges_new();
    FOR_EACH (const struct span, level, counted)
        ranges_append(allowed, level->start, level + 1 == level_stop ? level->end : level[1].start,
                      level->count);
    g_autoptr(GArray) lasting =
        openings_lasting(&(struct draft){calendar, promise->project, promise, *terms});
    ranges_limit(lasting, allowed);
    GArray *levels = spans_new();
    int64_t next = 0;
    FOR_EACH (struct range, run, lasting) {
        if (run->each >= next) {
            g_array_append_vals(levels, &(struct span){run->first, terms->end, run->each, 0}, 1);
            next = MIN(run->each + units_for(terms->count, MOST_OPEN_LEVELS), terms->count);
        }
    }
    return levels;
}

/* All that the count allows or, failing that, as much as there is a place for at each instant. */
static void fill_first_available(struct ledger *ledger, struct promise_ref part,
                                 const struct cause *cause)
{
    const struct calendar *calendar = part.pool->calendar;
    const struct terms *terms = &part.promise->terms;
    bool crowded = openings_are_needed(calendar);
    g_autoptr(GArray) counted = arrivals_possible(calendar, part.promise);
    g_autoptr(GArray) levels = crowded && counted->len > 0
                                   ? open_levels(calendar, part.promise, counted)
                                   : g_array_ref(counted);
    struct terms hoped = *terms;
    FOR_EACH (struct span, level, levels) {
        int64_t gain = level->count - arrivals_held(&hoped, level->start);
        GArray *spans =
            gain > 0 ? arrivals_bring_forward(calendar, &hoped, level->start, gain) : NULL;
        if (spans)
            details_set_array(&ledger_edit_details(ledger, &hoped)->when.arrivals, spans);
    }
    if (hoped.details == terms->details ||
        try_arrivals(ledger, part, g_array_ref(terms_details(&hoped)->when.arrivals), EFFORT_BRIEF,
                     cause) ||
        crowded)
        return;
    g_autoptr(GArray) times = arrivals_chances(calendar, terms, MOST_LEVELS);
    FOR_EACH (int64_t, time, times) {
        int64_t most = 0;
        FOR_EACH (struct span, level, levels)
            most = level->start <= *time ? level->count : most;
        for (int64_t gain = most - arrivals_held(terms, *time); gain > 0;) {
            bool gained =
                try_arrivals(ledger, part, arrivals_bring_forward(calendar, terms, *time, gain),
                             EFFORT_NONE, cause);
            gain = gained ? MIN(gain, most - arrivals_held(terms, *time)) : gain / 2;
        }
    }
}

/* In a followed pool it is the scheduler that picks them. */
void bind_core_ids(struct ledger *ledger, struct pool *pool, const struct cause *cause)
{
    if (*pool->row.cluster || !pool->calendar->named ||
        !calendar_has(pool->calendar, GROUP_PARTIAL))
        return;
    g_autoptr(GArray) bindings = ids_bind(pool->calendar, pool->loans);
    struct cause binding_cause = cause_after(cause, "bind");
    FOR_EACH (struct binding, binding, bindings) {
        struct terms terms = binding->promise->terms;
        struct details *details = ledger_edit_details(ledger, &terms);
        if (binding->ids[RESOURCE_CORES])
            details_set_array(&details->core_ids, g_array_ref(binding->ids[RESOURCE_CORES]));
        if (binding->ids[RESOURCE_GPUS])
            details_set_array(&details->gpu_ids, g_array_ref(binding->ids[RESOURCE_GPUS]));
        ledger_change_promise(ledger, (struct promise_ref){pool, binding->promise}, &terms,
                              &binding_cause);
    }
}

void repair_after_change(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                         const struct cause *cause)
{
    /* Waves lie end to end, so what one frees can let another move, and that one a third. */
    bool contracts = calendar_has(pool->calendar, GROUP_CONTRACTS);
    if (start < end && pool->calendar->placed > 0)
        repair_around(ledger, pool, contracts ? pool->calendar->now : start,
                      contracts ? NEVER : end, cause);
    if (start < end && contracts) {
        size_t mark = ledger_mark(ledger);
        replan_out_of_conflicts(ledger, pool, cause);
        if (ledger_mark(ledger) > mark)
            repair_placements(ledger, pool, pool->calendar->now, NEVER, EFFORT_SOME, cause);
    }
    if (start < end && calendar_has(pool->calendar, GROUP_FIRST_AVAILABLE)) {
        g_autoptr(GPtrArray) waiting = calendar_group(pool->calendar, GROUP_FIRST_AVAILABLE);
        for (guint i = 0; i < waiting->len; i++)
            fill_first_available(ledger, (struct promise_ref){pool, waiting->pdata[i]}, cause);
    }
    if (start < end)
        note_shortages(ledger, pool, cause);
    bind_core_ids(ledger, pool, cause);
    tiers_update(ledger, cause);
}
