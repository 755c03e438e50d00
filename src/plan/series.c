#include "plan/series.h"

enum {
    MOST_SEARCHES = 24
};

static int by_first_member(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

void series_set_spans(struct terms *terms, struct details *details, GArray *spans)
{
    g_array_sort(spans, by_first_member);
    details_set_table(details, DETAIL_SPANS, spans);
    if (spans->len > 0) {
        terms->start = g_array_index(spans, struct span, 0).start;
        terms->end = g_array_index(spans, struct span, spans->len - 1).end;
    }
    if (details->expanded_until != NEVER)
        terms->end = NEVER;
    /* Cores are unbound only from what is under way, and this may no longer be. */
    if (terms->start > details->written_at)
        details_set_table(details, DETAIL_CORE_IDS, NULL);
}

void series_note_all_skipped(struct details *details, GArray *nominal)
{
    const GArray *before = details->tables[DETAIL_SKIPPED];
    if (before)
        g_array_append_vals(nominal, before->data, before->len);
    g_array_sort(nominal, by_first_member);
    details_set_table(details, DETAIL_SKIPPED, g_array_ref(nominal));
}

void series_note_skipped(struct details *details, int64_t nominal)
{
    g_autoptr(GArray) one = details_new_table(DETAIL_SKIPPED);
    series_note_all_skipped(details, g_array_append_val(one, nominal));
}

static bool has_place(const struct draft *series, const struct span *occurrence, int *searches)
{
    if (!place_needed(series->calendar, &series->terms) ||
        place_assured(series->calendar, &series->terms))
        return true;
    struct draft alone = *series;
    struct details *details = details_copy(series->terms.details);
    alone.terms.details = details;
    details->expanded_until = NEVER;
    series_set_spans(&alone.terms, details,
                     g_array_append_vals(details_new_table(DETAIL_SPANS), occurrence, 1));
    struct arrangement arrangement = {0};
    bool placed = place(&alone, EFFORT_NONE, &arrangement);
    if (arrangement.hindrance == HINDRANCE_GAVE_UP && (*searches)++ < MOST_SEARCHES) {
        arrangement_clear(&arrangement);
        placed = place(&alone, EFFORT_BRIEF, &arrangement);
    }
    arrangement_clear(&arrangement);
    details_unref(details);
    return placed;
}

void series_skip_conflicts(struct draft *draft, struct details *details, int64_t after,
                           int64_t headroom)
{
    struct ask ask =
        ask_for(draft->calendar, draft->project, &draft->terms, draft->replaces, headroom);
    g_autoptr(GArray) kept = details_new_table(DETAIL_SPANS);
    g_autoptr(GArray) skipped = details_new_table(DETAIL_SKIPPED);
    int searches = 0;
    FOR_EACH (const struct span, span, ask.occurrences) {
        struct ask one = ask_for_occurrence(&ask, span);
        if (span->start <= after || one.start == one.end ||
            (room_admits(&one, NULL) && has_place(draft, span, &searches)))
            g_array_append_val(kept, *span);
        else
            g_array_append_val(skipped, span->nominal);
    }
    /* With nothing left it is better refused. */
    if (skipped->len == 0 || spans_after(kept, draft->calendar->now) == kept->len)
        return;
    series_note_all_skipped(details, skipped);
    series_set_spans(&draft->terms, details, g_steal_pointer(&kept));
}
