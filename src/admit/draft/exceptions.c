/* The occurrences that a series leaves out, and what becomes of them when its times change. */
#include "admit/draft/draft.h"
#include "base/sorted.h"
#include "base/zone.h"
#include "place/series.h"

static bool is_left_out(const struct span *span, const struct span *stretch)
{
    return stretch->start <= span->start && span->start < stretch->end;
}

bool exceptions_leave_out(struct call *call, const struct change_request *request,
                          struct details *details, GArray *spans)
{
    if (!request->except)
        return true;
    g_autoptr(GArray) skipped = times_new();
    g_autoptr(GArray) stretches = ranges_new();
    g_array_sort(spans, sorted_by_first_member);
    FOR_EACH (const struct span, stretch, request->except) {
        guint next = FIRST_FROM(struct span, start, spans, stretch->start);
        bool matches =
            next < spans->len && is_left_out(&g_array_index(spans, struct span, next), stretch);
        if (stretch->start > details->when.expanded_until)
            return invalid(call->failure, "except: %s is beyond the booking horizon of %d years",
                           call_when(call, stretch->start).text, HORIZON_YEARS);
        /* A list of holidays may have dates that the rule misses, but such a time is a slip. */
        if (!matches && stretch->end == stretch->start + 1 && stretch->start > call->moment.now)
            return invalid(
                call->failure,
                "except: no occurrence starts on %s; give just the date to leave out all "
                "of that day",
                call_when(call, stretch->start).text);
        g_array_append_vals(stretches, &(struct range){stretch->start, stretch->end, 1}, 1);
    }
    ranges_tidy(stretches);
    guint kept = 0;
    FOR_EACH (const struct span, span, spans) {
        guint index = FIRST_ABOVE(struct range, stop, stretches, span->start);
        if (index < stretches->len &&
            g_array_index(stretches, struct range, index).first <= span->start &&
            (!request->id || span->start > call->moment.now))
            g_array_append_val(skipped, span->nominal);
        else
            g_array_index(spans, struct span, kept++) = *span;
    }
    g_array_set_size(spans, kept);
    series_note_all_skipped(details, skipped);
    return true;
}

static const struct span *given_at(const GArray *fresh, int64_t nominal)
{
    guint index = FIRST_FROM(struct span, nominal, fresh, nominal);
    const struct span *span = index < fresh->len ? &g_array_index(fresh, struct span, index) : NULL;
    return span && span->nominal == nominal ? span : NULL;
}

bool exceptions_restore(struct call *call, const char *id, int64_t start, struct details *details,
                        const GArray *fresh, GArray *spans)
{
    const struct span *given = given_at(fresh, start);
    g_autoptr(GArray) others = times_new();
    FOR_EACH (const int64_t, nominal, details->when.skipped)
        if (*nominal != start)
            g_array_append_val(others, *nominal);
    if (!given || !details->when.skipped || others->len == details->when.skipped->len)
        return failed(call->failure, FAILURE_NOT_FOUND,
                      "occurrence: '%s' has skipped none that starts on %s and is not yet over", id,
                      call_when(call, start).text);
    details_set_array(&details->when.skipped, g_steal_pointer(&others));
    g_array_sort(g_array_append_val(spans, *given), sorted_by_first_member);
    return true;
}

static int64_t time_of_day(int64_t wall)
{
    return (wall % DAY + DAY) % DAY;
}

GArray *exceptions_nominal_times(const struct details *details)
{
    GArray *times = details->when.skipped ? g_array_copy(details->when.skipped) : times_new();
    FOR_EACH (const struct span, span,
              details->contract.windows ? details->contract.windows : details->when.occurrences)
        g_array_append_val(times, span->nominal);
    g_array_sort(times, sorted_by_first_member);
    return times;
}

static guint times_during(const GArray *times, int64_t start, int64_t end)
{
    return sorted_first_above(times->data, times->len, sizeof(int64_t), 0, end - 1) -
           sorted_first_above(times->data, times->len, sizeof(int64_t), 0, start - 1);
}

/* It is the one at the same time; or else a new one, as much later in the day as the first now is;
 * or else the only one on that date, if the date had no other. */
const struct span *exceptions_successor(const struct redrawing *redrawing, int64_t nominal)
{
    const GArray *fresh = redrawing->fresh;
    GTimeZone *zone = redrawing->zone;
    const struct span *found = given_at(fresh, nominal);
    if (found)
        return found;
    int64_t wall = zone_to_wall(zone, nominal);
    int64_t shift =
        time_of_day(redrawing->when->wall_start) - time_of_day(redrawing->old->wall_start);
    found = given_at(fresh, zone_from_wall(zone, wall + shift));
    if (found && times_during(redrawing->had, found->nominal, found->nominal + 1) == 0)
        return found;
    int64_t start = zone_from_wall(zone, wall - time_of_day(wall));
    int64_t end = zone_from_wall(zone, wall - time_of_day(wall) + DAY);
    guint first = FIRST_FROM(struct span, nominal, fresh, start);
    guint stop = FIRST_FROM(struct span, nominal, fresh, end);
    return stop == first + 1 && times_during(redrawing->had, start, end) == 1
               ? &g_array_index(fresh, struct span, first)
               : NULL;
}

/* One that has no successor stays noted, in case the rule gives it again. */
void exceptions_keep_skipped(const struct call *call, const struct details *before,
                             struct details *details, GArray *fresh)
{
    const struct when *old = &before->when;
    if (!old->skipped)
        return;
    g_autoptr(GTimeZone) zone = zone_load(details->when.zone, call->failure);
    g_autoptr(GArray) had = exceptions_nominal_times(before);
    struct redrawing redrawing = {zone, old, &details->when, had, fresh};
    g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);
    GArray *skipped = times_new();
    FOR_EACH (const int64_t, nominal, old->skipped) {
        const struct span *again = exceptions_successor(&redrawing, *nominal);
        if (!again || g_hash_table_add(gone, (void *)again))
            g_array_append_vals(skipped, again ? &again->nominal : nominal, 1);
    }
    g_array_sort(skipped, sorted_by_first_member);
    details_set_array(&details->when.skipped, skipped);
    guint kept = 0;
    FOR_EACH (const struct span, span, fresh)
        if (!g_hash_table_contains(gone, span))
            g_array_index(fresh, struct span, kept++) = *span;
    g_array_set_size(fresh, kept);
}
