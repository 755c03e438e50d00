#include "api/import/restore.h"

#include "admit/admit.h"
#include "admit/part.h"
#include "api/import/cells.h"
#include "api/render/promise.h"
#include "api/render/verdict.h"
#include "base/instant.h"
#include "base/sorted.h"
#include "base/when.h"
#include "place/series.h"

struct occurrence_change {
    struct number occurrence, start, end, size;
};

#define FIELD(member, type, ...)                                                                   \
    FIELD_OF(struct occurrence_change, member, FIELD_##type, __VA_ARGS__)

static const struct field change_of_occurrence[] = {
    FIELD(occurrence, TIME, "the start that the rule gives it", .required = true),
    FIELD(start, TIME, "its new start"),
    FIELD(end, TIME, "its new end"),
    FIELD(size, COUNT, "its new size", .least = 1, .most = MAX_SLOTS),
    {0},
};

/* The index of the first of the spans, which are as the rule gave them, from that start on. */
static guint first_from(const GArray *spans, int64_t nominal)
{
    return FIRST_FROM(struct span, nominal, spans, nominal);
}

static bool no_occurrence(struct call *call, int64_t time)
{
    return invalid(call->failure, "the rule gives no occurrence on %s", call_when(call, time).text);
}

/* Sets the count to 0 of the occurrence that starts then, or of all on a day given without a time.
 */
static bool skip(struct call *call, const char *text, GArray *spans)
{
    int64_t time = 0;
    int64_t stop = 0;
    if (!when_parse_stretch(text, call->moment.now, call->moment.zone, &time, &stop, call->failure))
        return false;
    guint first = first_from(spans, time);
    guint last = first_from(spans, stop);
    for (guint i = first; i < last; i++)
        g_array_index(spans, struct span, i).count = 0;
    return first < last || time <= call->moment.now || no_occurrence(call, time);
}

/* One that was put off may be all that is left of an occurrence in the past: it joins `strays`. */
static bool change(struct call *call, const char *text, const struct draft *series, GArray *spans,
                   GArray *strays)
{
    const struct terms *terms = &series->terms;
    struct occurrence_change change = {0};
    g_autoptr(json_t) pairs = cell_pairs(text, call->failure);
    if (!pairs ||
        !fields_read_all(change_of_occurrence, pairs, &call->moment, &change, call->failure))
        return false;
    int64_t per_slot = terms_in_gpus(terms) ? terms->details->slot.gpus : 1;
    if (change.size.value % per_slot != 0)
        return invalid(call->failure, "size: it must be a multiple of the %s that it has on a node",
                       counted(per_slot, "GPU").text);
    change.size.value /= per_slot;
    int64_t nominal = change.occurrence.value;
    guint index = first_from(spans, nominal);
    bool ruled = index < spans->len && g_array_index(spans, struct span, index).nominal == nominal;
    if (!ruled && nominal > call->moment.now &&
        (!change.start.given || change.start.value > call->moment.now))
        return no_occurrence(call, nominal);
    int64_t length = ruled ? g_array_index(spans, struct span, index).end - nominal
                           : terms->details->when.length;
    struct span span = {change.start.given ? change.start.value : nominal, change.end.value,
                        change.size.given ? change.size.value : terms->count, nominal};
    span.end = change.end.given ? span.end : span.start + length;
    if (span.end <= span.start || span.end > instant_horizon(call->moment.now) ||
        span.count * calendar_slot(series->calendar, terms).cores > MAX_CORES)
        return invalid(call->failure,
                       "the occurrence of %s must end after it starts and within the booking "
                       "horizon, and its size be within the limits",
                       call_when(call, nominal).text);
    span.start = MAX(span.start, call->moment.now);
    span.count *= span.start < span.end;
    if (ruled)
        g_array_index(spans, struct span, index) = span;
    else if (span.count > 0)
        g_array_append_val(strays, span);
    return true;
}

static bool read_exceptions(struct call *call, const struct series_history *history,
                            const struct booking_part *part, GArray *spans)
{
    g_auto(GStrv) skips = g_strsplit_set(history->skipped ? history->skipped : "", ";\n", 0);
    g_auto(GStrv) changes = g_strsplit_set(history->changed ? history->changed : "", ";\n", 0);
    g_autoptr(GArray) strays = spans_new();
    for (char **text = changes; *text; text++)
        if (*g_strstrip(*text) && !change(call, *text, &part->draft, spans, strays))
            return failed_in(call->failure, "changed");
    for (char **text = skips; *text; text++)
        if (*g_strstrip(*text) && !skip(call, *text, spans))
            return failed_in(call->failure, "skipped");
    g_array_append_vals(spans, strays->data, strays->len);
    return true;
}

static bool check_spans(struct call *call, const GArray *spans)
{
    FOR_EACH (const struct span, span, spans)
        if (span + 1 != span_stop && span[1].start < span->end)
            return invalid(call->failure, "changed: two occurrences would overlap, on %s",
                           call_when(call, span[1].start).text);
    return spans->len > 0 || invalid(call->failure, "skipped: that leaves no occurrence");
}

static bool restore_series(struct call *call, const struct series_history *history,
                           struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    g_autoptr(GArray) spans = g_array_copy(terms_details(terms)->when.occurrences);
    if (!read_exceptions(call, history, part, spans))
        return false;
    struct details *details = ledger_edit_details(call->ledger, terms);
    GArray *kept = spans_new();
    GArray *skipped = times_new();
    FOR_EACH (const struct span, span, spans) {
        if (span->count > 0)
            g_array_append_val(kept, *span);
        else
            g_array_append_val(skipped, span->nominal);
    }
    /* Those that were left out beyond the horizon come after all of these. */
    if (details->when.skipped)
        g_array_append_vals(skipped, details->when.skipped->data, details->when.skipped->len);
    details_set_array(&details->when.skipped, skipped);
    series_set_spans(terms, details, kept);
    return check_spans(call, kept);
}

/* The slots on each node, as the size of a promise like this one, or NULL if that is invalid. */
static GArray *read_placement(struct call *call, const char *placement,
                              const struct booking_part *part)
{
    bool partial = terms_partial(&part->draft.terms);
    g_auto(size_request_t) pinned = {.slot = terms_details(&part->draft.terms)->slot};
    *(partial ? &pinned.per_node : &pinned.on) = node_list_new(placement);
    struct booking_part twin = {.pool = part->pool, .draft = {.calendar = part->draft.calendar}};
    return size_read(call, &pinned, &twin) ? terms_details(&twin.draft.terms)->where.per_node
                                           : NULL;
}

static bool lies_within(const GArray *shares, const GArray *pin)
{
    g_autoptr(GArray) outside = g_array_copy((GArray *)shares);
    if (pin)
        ranges_drop(outside, pin);
    return !pin || outside->len == 0;
}

/* Holds it to those nodes while it is placed, and no longer. Returns false, with the part as it
 * was, if that can't be granted. */
static bool restore_placement(struct call *call, GArray *shares, struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    struct terms floating = *terms;
    if (terms_details(terms)->where.per_node)
        return ranges_equal(shares, terms_details(terms)->where.per_node);
    if (ranges_total(shares) != terms->count ||
        !lies_within(shares, terms_details(terms)->where.on))
        return false;
    details_set_array(&ledger_edit_details(call->ledger, terms)->where.per_node,
                      g_array_ref(shares));
    bool granted = try_fit(call, part, EFFORT_FULL);
    if (granted)
        part->pinning = PINNING_NO_PER_NODE;
    else
        *terms = floating;
    return granted;
}

static bool takes_placement(const struct call *call, const struct terms *terms)
{
    return terms->start <= call->moment.now && terms->kind != KIND_OUTAGE &&
           !terms_intermittent(terms) && !terms_first_available(terms);
}

struct restoration {
    const struct args *args;
    const struct series_history *history;
    bool displaced;
};

static bool restore(struct call *call, struct booking_part *part, void *context)
{
    struct restoration *restoration = context;
    const struct args *args = restoration->args;
    const struct series_history *history = restoration->history;
    struct terms *terms = &part->draft.terms;
    if (history->by_name.given && !history->by_name.value && terms_details(terms)->where.on &&
        !args->users && !args->groups && !args->accounts && !args->first_available.value)
        details_set_project_holder(ledger_edit_details(call->ledger, terms));
    if (terms_intermittent(terms) && (history->skipped || history->changed) &&
        !restore_series(call, history, part))
        return false;
    if (terms_intermittent(terms) && args->skip_conflicts.value && terms->kind != KIND_OUTAGE)
        series_skip_conflicts(&part->draft, ledger_edit_details(call->ledger, terms), 0,
                              call_headroom(call, part->pool));
    if (!history->placement || !takes_placement(call, terms))
        return true;
    GArray *shares = read_placement(call, history->placement, part);
    /* A guest in a reservation could otherwise take nodes that are not the reservation's. */
    restoration->displaced = !shares || part->confined || !restore_placement(call, shares, part);
    return true;
}

bool book_restored(struct call *call, const struct args *args, const struct series_history *history,
                   bool *displaced, json_t *reply)
{
    g_auto(change_request_t) request = {0};
    g_auto(verdict_t) verdict = {0};
    struct restoration restoration = {args, history, false};
    if (!change_request_read(call, args, &request))
        return false;
    request.skip_conflicts = false;
    request.adjust = restore;
    request.adjust_context = &restoration;
    /* Its offers would be for the promise without its history. */
    struct call terse = *call;
    terse.terse = true;
    if (!put_verdict(reply, &terse, &verdict, admit(&terse, &request, &verdict)))
        return false;
    if (verdict.needs_approval)
        return failed(call->failure, FAILURE_REFUSED,
                      "it is large enough to need approval, so it can't be restored as it was; "
                      "leave out its placement, by_name, skipped and changed");
    *displaced = restoration.displaced;
    put_open_promise(reply, call, g_array_index(verdict.recorded, struct promise_ref, 0));
    return true;
}
