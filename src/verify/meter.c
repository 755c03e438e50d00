/* The meter against the log. For each promise, the meter's rows and what its terms still say of the
 * past must come to what it held.
 *
 * The log has no details. Where those may have changed after a promise started, the meter is the
 * only record, and has only to be possible. */
#include "store/inspection.h"
#include "verify/history.h"
#include "verify/holdings.h"

static void note_life(const struct stored_pool *pool, void *history)
{
    struct stored_pool life = *pool;
    life.name = NULL;
    g_array_append_val(history_of_pool(history, pool->name)->lives, life);
}

static void add_interval(const struct stored_interval *interval, void *context)
{
    const struct history *history = context;
    struct findings *findings = history->findings;
    struct promise_history *promise = history_of_promise(history, interval->serial);
    findings->checked.meter_rows++;
    if (!promise)
        return;
    if (interval->start >= 0 && interval->start < interval->end && interval->end <= MAX_TIME &&
        (promise->unmetered || interval->end <= promise->last_at))
        promise->metered += (area)interval->cores * (interval->end - interval->start);
    else
        findings_add(findings, TOPIC_METER, (struct subject){history->pool, NULL},
                     "the meter has the promise with the serial %" PRId64
                     " from %s until %s, which is no time that it had passed",
                     interval->serial, findings_when(findings, interval->start).text,
                     findings_when(findings, interval->end).text);
}

bool meter_read(struct history *history, struct store *store, struct failure *failure)
{
    return store_each_stored_pool(store, note_life, history, failure) &&
           store_each_stored_interval(store, history->pool, add_interval, history, failure);
}

/* The pool of that name that the promise was in, or NULL. */
static const struct stored_pool *pool_of(const struct history *history,
                                         const struct promise_row *row)
{
    const struct stored_pool *found = NULL;
    FOR_EACH (const struct stored_pool, life, history_of_pool(history, row->pool)->lives)
        if (life->after_serial < row->terms.serial)
            found = life;
    return found;
}

static area held_between(const struct terms *terms, int64_t node_cores, int64_t start, int64_t end)
{
    g_autoptr(GArray) holds = holds_of(terms, (struct shape){.cores = node_cores}, end);
    area total = 0;
    FOR_EACH (const struct held_span, hold, holds)
        total += (area)hold->slots * hold->slot.cores *
                 MAX(0, MIN(hold->end, end) - MAX(hold->start, start));
    return total;
}

static bool has_whole_nodes(const struct terms *terms)
{
    FOR_EACH (const struct stage, stage, terms_details(terms)->contract.stages)
        if (stage->slot.cores == 0)
            return true;
    return !terms_partial(terms);
}

static struct short_text signed_area(area amount)
{
    return short_text_of("%s%s", amount < 0 ? "-" : "", area_text(ABS(amount)).text);
}

void meter_check_row(const struct history *history, const struct promise_history *promise,
                     const struct promise_row *row)
{
    const struct terms *terms = &row->terms;
    const struct stored_pool *pool = pool_of(history, row);
    if (!pool) {
        findings_add_about(history->findings, TOPIC_ROWS, row, "its pool has no row");
        return;
    }
    if (promise->unmetered)
        return;
    area metered = promise->metered;
    area held = promise->slot_seconds * slot_of(terms, (struct shape){.cores = pool->cores}).cores;
    if (terms_spans(terms))
        held = held_between(terms, pool->cores, promise->first_at, promise->last_at);
    if (terms->kind == KIND_OUTAGE || terms->standing != STANDING_FIRM ||
        terms_details(terms)->parent || terms_details(terms)->request)
        held = 0;
    else if (row->outcome == OUTCOME_OPEN)
        metered += held_between(terms, pool->cores, 0, promise->last_at);
    bool unknown = (promise->revised && terms->details) || terms_details(terms)->lacking ||
                   (has_whole_nodes(terms) &&
                    promise->first_at < history_of_pool(history, row->pool)->reshaped_at) ||
                   (pool->older_than_meter && (promise->revised || promise->metered == 0));
    if (unknown ? metered < 0 : metered != held)
        findings_add_about(history->findings, TOPIC_METER, row,
                           "the meter has %s for it, but by the log it held %s",
                           signed_area(metered).text, signed_area(held).text);
}
