#include "policy/holdings.h"

#include "base/instant.h"
#include "contracts/contract.h"

struct clip {
    int64_t start, end, factor;
    GArray *runs;
};

static void append_run(const struct clip *clip, int64_t start, int64_t end, int64_t amount)
{
    struct range run = {MAX(start, clip->start), MIN(end, clip->end), amount * clip->factor};
    if (run.first < run.stop && run.each != 0)
        g_array_append_val(clip->runs, run);
}

int64_t measure_slot(enum measure measure, struct shape node, struct shape slot)
{
    slot = slot.cores > 0 ? slot : node;
    switch (measure) {
    case MEASURE_WEIGHT:
        return shape_weight(node, slot);
    case MEASURE_MEMORY_WORTH:
        return shape_worth(node, RESOURCE_MEMORY, slot.mebibytes);
    case MEASURE_GPU_WORTH:
        return shape_worth(node, RESOURCE_GPUS, slot.gpus);
    default:
        return shape_amount(slot, (enum resource)measure);
    }
}

static void append_promised(struct held held, int64_t start, int64_t end, int64_t factor,
                            GArray *runs)
{
    const struct terms *terms = held.terms;
    const struct details *details = terms_details(terms);
    const GArray *spans = terms_spans(terms);
    const struct clip clip = {start, end, factor, runs};
    int64_t unit = measure_slot(held.measure, held.node, details->slot);
    if (terms->kind == KIND_OUTAGE || details->parent || terms->standing != STANDING_FIRM)
        return;
    if (terms_contract(terms)) {
        FOR_EACH (const struct wave, wave, details->contract.plan)
            append_run(&clip, wave->start, wave->end,
                       wave->count * measure_slot(held.measure, held.node,
                                                  contract_stage(details, wave)->slot));
    } else if (terms_first_available(terms)) {
        FOR_EACH (const struct span, span, spans)
            append_run(&clip, span->start, MIN(span->end, held.now), span->count * unit);
        append_run(&clip, MAX(terms->start, held.now), terms->end, terms->count * unit);
    } else if (spans) {
        for (guint i = spans_after(spans, start); i < spans->len; i++) {
            const struct span *span = &g_array_index(spans, struct span, i);
            if (span->start >= end)
                break;
            append_run(&clip, span->start, span->end, span->count * unit);
        }
    } else {
        /* An overdue lease holds its nodes through the current second. */
        int64_t until = terms->kind == KIND_LEASE ? MAX(terms->end, held.now + 1) : terms->end;
        append_run(&clip, terms->start, until, terms->count * unit);
    }
}

/* What an outage has left it short of, it has not held. It may yet get what it is to lack. */
void held_append(struct held held, int64_t start, int64_t end, int64_t factor, GArray *runs)
{
    const struct details *details = terms_details(held.terms);
    if (!details->lacking || start >= held.now) {
        append_promised(held, start, end, factor, runs);
        return;
    }
    g_autoptr(GArray) curve = ranges_new();
    g_autoptr(GArray) lacked = ranges_new();
    int64_t unit = measure_slot(held.measure, held.node, details->slot);
    append_promised(held, start, end, 1, curve);
    ranges_tidy(curve);
    FOR_EACH (const struct range, run, details->lacking)
        append_run(&(struct clip){start, MIN(end, held.now), unit, lacked}, run->first, run->stop,
                   run->each);
    ranges_subtract(curve, lacked);
    FOR_EACH (const struct range, run, curve)
        append_run(&(struct clip){start, end, factor, runs}, run->first, run->stop, run->each);
}

GArray *held_curve(struct held held, int64_t start, int64_t end)
{
    GArray *curve = ranges_new();
    if (held.terms)
        held_append(held, start, end, 1, curve);
    if (curve->len > 1)
        ranges_tidy(curve);
    return curve;
}

GArray *held_beyond(struct held held, const struct terms *other)
{
    GArray *curve = held_curve(held, held.now, NEVER);
    held.terms = other;
    g_autoptr(GArray) less = held_curve(held, held.now, NEVER);
    ranges_subtract(curve, less);
    return curve;
}

/* From the first start to the last end of each window that has a plan. */
static GArray *contract_runs(const struct terms *terms)
{
    GArray *runs = spans_new();
    FOR_EACH (const struct span, window, terms_details(terms)->contract.windows) {
        struct span run = contract_run(terms->details, window);
        if (run.start != NEVER)
            g_array_append_val(runs, run);
    }
    return runs;
}

static GArray *runs_of(const struct terms *terms)
{
    if (terms_contract(terms))
        return contract_runs(terms);
    if (terms_intermittent(terms))
        return g_array_ref(terms_details(terms)->when.occurrences);
    return g_array_append_vals(spans_new(), &(struct span){terms->start, terms->end, 0, 0}, 1);
}

struct span held_longest(struct held held)
{
    g_autoptr(GArray) runs = runs_of(held.terms);
    struct span longest = {0};
    struct span stretch = {0};
    FOR_EACH (const struct span, run, runs) {
        stretch.start = run->start == stretch.end ? stretch.start : run->start;
        stretch.end = run->end;
        if ((stretch.end > held.now || held.terms->kind == KIND_LEASE) &&
            length_between(stretch.start, stretch.end) > length_between(longest.start, longest.end))
            longest = stretch;
    }
    return longest;
}

GArray *booked_starts(const struct terms *terms, int64_t start, int64_t end)
{
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) runs = terms && terms_booked(terms) ? runs_of(terms) : NULL;
    FOR_EACH (const struct span, run, runs)
        if (run->start >= start && run->start < end)
            g_array_append_val(starts, run->start);
    return starts;
}
