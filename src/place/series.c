#include "place/series.h"

#include "base/sorted.h"

enum {
    MOST_SEARCHES = 48
};

void series_set_spans(struct terms *terms, struct details *details, GArray *spans)
{
    g_array_sort(spans, sorted_by_first_member);
    details_set_array(&details->when.occurrences, spans);
    if (details->when.timing == TIMING_ONCE)
        details->when.timing = TIMING_SERIES;
    if (spans->len > 0) {
        terms->start = g_array_index(spans, struct span, 0).start;
        terms->end = g_array_index(spans, struct span, spans->len - 1).end;
    }
    if (details->when.expanded_until != NEVER)
        terms->end = NEVER;
    /* Cores are unbound only from what is under way, and this may no longer be. */
    if (terms->start > details->written_at)
        details_forget_ids(details);
}

void series_note_all_skipped(struct details *details, GArray *nominal)
{
    const GArray *before = details->when.skipped;
    if (before)
        g_array_append_vals(nominal, before->data, before->len);
    g_array_sort(nominal, sorted_by_first_member);
    details_set_array(&details->when.skipped, g_array_ref(nominal));
}

void series_note_skipped(struct details *details, int64_t nominal)
{
    g_autoptr(GArray) one = times_new();
    series_note_all_skipped(details, g_array_append_val(one, nominal));
}

struct occurrence_filter {
    const struct draft *series;
    GArray *kept, *skipped;
    int searches;
};

/* The series with only these occurrences. The caller unrefs its details. */
static struct draft draft_of(const struct draft *series, const struct span *spans, guint count)
{
    struct draft some = *series;
    struct details *details = details_copy(series->terms.details);
    some.terms.details = details;
    details->when.expanded_until = NEVER;
    series_set_spans(&some.terms, details, g_array_append_vals(spans_new(), spans, count));
    return some;
}

static bool is_refuted(const struct draft *series, const struct span *occurrence)
{
    struct draft alone = draft_of(series, occurrence, 1);
    bool refuted = place_refuted(&alone);
    details_unref(alone.terms.details);
    return refuted;
}

/* They are tried together, and in halves if that fails, since one try can cost as much as many. */
static void filter_occurrences(struct occurrence_filter *filter, const struct span *spans,
                               guint count)
{
    struct draft some = draft_of(filter->series, spans, count);
    struct placement_result result = {0};
    bool placed = place(&some, EFFORT_NONE, &result);
    if (result.obstacle == OBSTACLE_GAVE_UP && filter->searches++ < MOST_SEARCHES) {
        placement_result_clear(&result);
        placed = place(&some, count > 1 ? EFFORT_SOME : EFFORT_BRIEF, &result);
    }
    placement_result_clear(&result);
    details_unref(some.terms.details);
    if (placed) {
        g_array_append_vals(filter->kept, spans, count);
    } else if (count == 1) {
        g_array_append_val(filter->skipped, spans->nominal);
    } else {
        filter_occurrences(filter, spans, count / 2);
        filter_occurrences(filter, spans + count / 2, count - count / 2);
    }
}

void series_skip_conflicts(struct draft *draft, struct details *details, int64_t after,
                           int64_t headroom)
{
    const struct calendar *calendar = draft->calendar;
    struct count_query query =
        count_query_for(calendar, draft->project, &draft->terms, draft->replaces, headroom);
    bool needs_place =
        place_needed(calendar, &draft->terms) && !place_assured(calendar, &draft->terms);
    g_autoptr(GArray) kept = spans_new();
    g_autoptr(GArray) unproven = spans_new();
    g_autoptr(GArray) skipped = times_new();
    FOR_EACH (const struct span, span, query.occurrences) {
        struct count_query one = count_query_for_occurrence(&query, span);
        if (span->start <= after || one.start == one.end)
            g_array_append_val(kept, *span);
        else if (room_admits(&one, NULL) && !(needs_place && is_refuted(draft, span)))
            g_array_append_val(needs_place ? unproven : kept, *span);
        else
            g_array_append_val(skipped, span->nominal);
    }
    if (unproven->len > 0)
        filter_occurrences(&(struct occurrence_filter){draft, kept, skipped, 0},
                           &g_array_index(unproven, struct span, 0), unproven->len);
    /* With nothing left it is better refused. */
    if (skipped->len == 0 || spans_after(kept, calendar->now) == kept->len)
        return;
    series_note_all_skipped(details, skipped);
    series_set_spans(&draft->terms, details, g_steal_pointer(&kept));
}
