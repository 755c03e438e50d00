/* Making and changing a series. */
#include "place/series.h"
#include "admit/draft/draft.h"
#include "base/instant.h"
#include "base/recurrence.h"
#include "base/when.h"
#include "base/zone.h"

/* A time that the clocks skip on this day is still the time meant on all the others. */
static int64_t wall_time(const struct call *call, GTimeZone *zone, struct number time)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    struct failure ignored;
    int64_t wall = 0;
    if (time.text && when_parse(time.text, call->moment.now, utc, &wall, &ignored) &&
        wall != NEVER && zone_from_wall(zone, wall) == time.value)
        return wall;
    return zone_to_wall(zone, time.value);
}

/* Sets the start and length of the first occurrence, as far as they are given. */
static bool read_pattern(struct call *call, const struct change_request *request,
                         struct details *details)
{
    g_autoptr(GTimeZone) zone = zone_load(details->when.zone, call->failure);
    if (!zone)
        return invalid(call->failure,
                       "tz: a series needs a zone with a name, such as America/Denver");
    if (request->times.start.given)
        details->when.wall_start = wall_time(call, zone, request->times.start);
    int64_t end = 0;
    if (!times_read_end(call, &request->times, zone_from_wall(zone, details->when.wall_start),
                        &end))
        return false;
    if (end != 0 && end != NEVER) {
        details->when.wall_length = request->times.end.given;
        details->when.length =
            request->times.end.given
                ? wall_time(call, zone, request->times.end) - details->when.wall_start
                : request->times.duration.value;
    }
    return (end != NEVER && details->when.length > 0) ||
           invalid(call->failure, "give the duration of each occurrence, or an end after the start "
                                  "for the first; the rule's COUNT or UNTIL ends the series");
}

static bool read_rule(struct call *call, const char *rule, struct details *details)
{
    g_autofree char *clean = recurrence_clean(rule, call->failure);
    details_set_text(&details->when.rule, clean);
    return clean || failed_in(call->failure, "repeat");
}

static bool has_pattern(const struct expansion *expansion, const struct when *when)
{
    const struct when *known = &expansion->when;
    return expansion->spans && g_str_equal(known->rule, when->rule) &&
           g_str_equal(known->zone, when->zone) && known->wall_start == when->wall_start &&
           known->length == when->length && known->wall_length == when->wall_length;
}

static GArray *expand(struct call *call, struct expansion *expansion, struct details *details,
                      int64_t count)
{
    struct when *when = &details->when;
    if (!has_pattern(expansion, when)) {
        int64_t after = call->moment.now - when->length - DAY;
        details_set_array(&expansion->spans,
                          series_expand(call->ledger, details, after, count, call->failure));
        details_set_text(&expansion->when.rule, when->rule);
        details_set_text(&expansion->when.zone, when->zone);
        expansion->when.wall_start = when->wall_start;
        expansion->when.length = when->length;
        expansion->when.wall_length = when->wall_length;
        expansion->when.expanded_until = when->expanded_until;
    }
    if (!expansion->spans) {
        failure_locate(call->failure, "repeat");
        return NULL;
    }
    when->expanded_until = expansion->when.expanded_until;
    GArray *spans = g_array_copy(expansion->spans);
    FOR_EACH (struct span, span, spans)
        span->count = count;
    return spans;
}

/* Takes over the spans. */
static bool set_spans(struct call *call, struct terms *terms, struct details *details,
                      GArray *spans)
{
    series_set_spans(terms, details, spans);
    FOR_EACH (struct span, span, spans)
        if (span + 1 != span_stop && span[1].start < span->end)
            return invalid(call->failure, "two occurrences would overlap, on %s",
                           call_when(call, span[1].start).text);
    return spans_after(spans, call->moment.now) < spans->len ||
           invalid(call->failure, "repeat: %s has no occurrence from now to the booking horizon",
                   quote(details->when.rule).text);
}

/* The same, without those that the request leaves out. The spans may be NULL after a failure. */
static bool set_remaining_spans(struct call *call, const struct change_request *request,
                                struct terms *terms, struct details *details, GArray *spans)
{
    g_autoptr(GArray) remaining = spans;
    return remaining && exceptions_leave_out(call, request, details, remaining) &&
           set_spans(call, terms, details, g_steal_pointer(&remaining));
}

GArray *repeat_expand(struct call *call, const struct change_request *request,
                      struct details *details, int64_t count)
{
    if (!details->when.zone) {
        details_set_text(&details->when.zone, g_time_zone_get_identifier(call->moment.zone));
        details->when.wall_start = zone_to_wall(call->moment.zone, call->moment.now);
    }
    if ((request->repeat && !read_rule(call, request->repeat, details)) ||
        !read_pattern(call, request, details))
        return NULL;
    return expand(call, request->expansion, details, count);
}

bool repeat_read(struct call *call, const struct change_request *request, struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    struct details *details = ledger_edit_details(call->ledger, terms);
    GArray *spans = repeat_expand(call, request, details, terms->count);
    return set_remaining_spans(call, request, terms, details, spans);
}

/* One that was moved also goes by the start that its rule gave it. */
struct span *repeat_find(struct call *call, const struct promise *series, GArray *spans,
                         int64_t start)
{
    struct span *found = NULL;
    const struct span *next = NULL;
    FOR_EACH (struct span, span, spans) {
        if (span->end <= call->moment.now)
            continue;
        if (span->start == start || (span->nominal == start && !found))
            found = span;
        if (!next && span->end > start)
            next = span;
    }
    if (!found)
        failure_set(call->failure, FAILURE_NOT_FOUND,
                    "occurrence: '%s' has no unfinished one that starts on %s%s%s", series->id,
                    call_when(call, start).text, next ? "; there is one on " : "",
                    next ? call_when(call, next->start).text : "");
    return found;
}

static bool edit_occurrence(struct call *call, const struct change_request *request,
                            struct booking_part *part, struct details *details)
{
    struct terms *terms = &part->draft.terms;
    g_autoptr(GArray) spans = g_array_copy(details->when.occurrences);
    g_autoptr(GArray) fresh = request->restore ? expand(call, request->expansion, details,
                                                        part->draft.replaces->terms.count)
                                               : NULL;
    if (request->restore &&
        !(fresh && exceptions_restore(call, part->draft.replaces->id, request->occurrence.value,
                                      details, fresh, spans)))
        return false;
    struct span *span = repeat_find(call, part->draft.replaces, spans, request->occurrence.value);
    if (!span)
        return false;
    if (terms->kind == KIND_OUTAGE && details->where.on && size_is_given(&request->size))
        return invalid(call->failure, "an occurrence of an outage has the nodes of all the others; "
                                      "release it, and record an outage of its own");
    if (request->repeat || request->except || request->times.end.value == NEVER)
        return invalid(call->failure, "an occurrence must end, and has no rule of its own");
    if (span->start <= call->moment.now && request->times.start.given &&
        request->times.start.value > call->moment.now)
        return invalid(call->failure, "start: that occurrence is running, so it can't start later");
    struct terms one = {.start = span->start, .end = span->end};
    if (request->times.start.given && span->start > call->moment.now)
        one.end += request->times.start.value - span->start;
    if (!times_edit(call, &request->times, &one))
        return false;
    if (one.end > instant_horizon(call->moment.now))
        return invalid(call->failure, "that is beyond the booking horizon of %d years",
                       HORIZON_YEARS);
    *span =
        (struct span){one.start, one.end,
                      size_is_given(&request->size) ? terms->count : span->count, span->nominal};
    terms->count = part->draft.replaces->terms.count;
    return set_spans(call, terms, details, g_steal_pointer(&spans));
}

/* The rule, with its own limit replaced: nothing starts at `end` or later. */
static char *rule_ending(const char *rule, int64_t end)
{
    g_auto(GStrv) parts = g_strsplit(rule, ";", 0);
    GString *text = g_string_new(NULL);
    for (char **part = parts; *part; part++)
        if (!g_str_has_prefix(*part, "COUNT=") && !g_str_has_prefix(*part, "UNTIL="))
            g_string_append_printf(text, "%s%s", text->len ? ";" : "", *part);
    if (end != NEVER) {
        g_string_append_printf(text, ";UNTIL=%s", instant_utc(MAX(end - 1, 0)).text);
        for (gsize i = text->len; text->str[--i] != '=';)
            if (text->str[i] == '-' || text->str[i] == ':')
                g_string_erase(text, (gssize)i, 1);
    }
    return g_string_free(text, FALSE);
}

/* What has started stays. What was skipped, moved or resized stays so, if the rule still gives its
 * date and it starts before `end`. */
static GArray *carry_over(const struct call *call, const struct details *old,
                          struct details *details, GArray *fresh, int64_t end)
{
    int64_t now = call->moment.now;
    GArray *spans = spans_new();
    g_autoptr(GTimeZone) zone = zone_load(details->when.zone, call->failure);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    bool same_length = details->when.length == old->when.length;
    int64_t busy_until = 0;
    exceptions_keep_skipped(call, old, details, fresh);
    g_autoptr(GArray) had = exceptions_nominal_times(old);
    struct redrawing redrawing = {zone, &old->when, &details->when, had, fresh};
    FOR_EACH (const struct span, span, old->when.occurrences) {
        struct span kept = *span;
        const struct span *again = exceptions_successor(&redrawing, span->nominal);
        /* One that has begun as the rule had it doesn't stand for another time of that day. */
        if (again && MAX(span->start, span->nominal) <= now && again->nominal != span->nominal)
            again = NULL;
        if (again && !g_hash_table_add(taken, (void *)again))
            again = NULL;
        /* It was moved from a time that is past, for which the rule gives nothing any more. */
        struct span past = {span->nominal, span->nominal + details->when.length, span->count,
                            span->nominal};
        if (!again && span->nominal <= now && span->start > now)
            again = &past;
        kept.nominal = again ? again->nominal : kept.nominal;
        if (span->start <= now) {
            busy_until = span->end;
        } else if (again) {
            kept.start = span->start == span->nominal ? again->nominal : span->start;
            if (!same_length || span->end - span->start == old->when.length)
                kept.end = kept.start + (same_length && again->nominal == span->nominal
                                             ? span->end - span->start
                                             : again->end - again->nominal);
            else
                kept.end += kept.start - span->start;
            kept.start = MAX(kept.start, now);
        }
        bool has_room = kept.start >= busy_until && kept.start < end;
        if (span->start <= now || (again && has_room && kept.start < kept.end))
            g_array_append_val(spans, kept);
        else if (again && !has_room)
            series_note_skipped(details, kept.nominal);
    }
    FOR_EACH (struct span, span, fresh) {
        if (g_hash_table_contains(taken, span))
            continue;
        if (span->start >= busy_until)
            g_array_append_val(spans, *span);
        else if (span->start > now)
            series_note_skipped(details, span->nominal);
    }
    return spans;
}

/* An end without a start is the end of the whole series. */
static GArray *redraw(struct call *call, const struct change_request *request,
                      const struct terms *terms, struct details *details, const struct details *old)
{
    struct change_request pattern = *request;
    pattern.times.end.given &= request->times.start.given;
    bool ends = request->times.end.given && !request->times.start.given;
    if (request->repeat && !read_rule(call, request->repeat, details))
        return NULL;
    g_autofree char *rule = ends ? rule_ending(details->when.rule, request->times.end.value) : NULL;
    if ((rule && !read_rule(call, rule, details)) || !read_pattern(call, &pattern, details))
        return NULL;
    g_autoptr(GArray) fresh = expand(call, request->expansion, details, terms->count);
    return fresh ? carry_over(call, old, details, fresh, ends ? request->times.end.value : NEVER)
                 : NULL;
}

/* Makes a single promise the only occurrence of a series, which has yet to be given its rule. */
static bool become_series(struct call *call, const struct change_request *request,
                          struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    const char *id = part->draft.replaces->id;
    if (terms->kind == KIND_LEASE || terms_first_available(terms))
        return invalid(call->failure, "repeat: '%s' is %s, which can't be a series", id,
                       terms->kind == KIND_LEASE ? "a lease" : "first available");
    if (terms->end == NEVER)
        return invalid(call->failure, "repeat: '%s' never ends; give it an end first", id);
    if (request->occurrence.given)
        return invalid(call->failure, "'%s' is no series, so it takes no occurrence", id);
    struct details *details = ledger_edit_details(call->ledger, terms);
    struct span only = {terms->start, terms->end, part->draft.replaces->terms.count, terms->start};
    details_set_text(&details->when.zone, g_time_zone_get_identifier(call->moment.zone));
    details->when.wall_start = zone_to_wall(call->moment.zone, terms->start);
    details->when.length = terms->end - terms->start;
    details->when.expanded_until = NEVER;
    series_set_spans(terms, details, g_array_append_val(spans_new(), only));
    return true;
}

bool repeat_edit(struct call *call, const struct change_request *request, struct booking_part *part)
{
    struct terms *terms = &part->draft.terms;
    if (!terms_intermittent(terms) && !become_series(call, request, part))
        return false;
    const struct details *old = terms->details;
    struct details *details = ledger_edit_details(call->ledger, terms);
    if (request->occurrence.given)
        return edit_occurrence(call, request, part, details);
    bool retimed = request->times.start.given || request->times.end.given ||
                   request->times.duration.given || request->repeat;
    GArray *spans =
        retimed ? redraw(call, request, terms, details, old) : g_array_copy(old->when.occurrences);
    FOR_EACH (struct span, span, spans)
        if (size_is_given(&request->size) && span->end > call->moment.now)
            span->count = terms->count;
    return set_remaining_spans(call, request, terms, details, spans);
}

bool repeat_skip(struct call *call, int64_t start, struct booking_part *part, struct span *left)
{
    struct terms *terms = &part->draft.terms;
    if (!terms_intermittent(terms))
        return invalid(call->failure, "occurrence: '%s' is no series", part->draft.replaces->id);
    g_autoptr(GArray) spans = g_array_copy(terms_details(terms)->when.occurrences);
    struct span *span = repeat_find(call, part->draft.replaces, spans, start);
    if (!span)
        return false;
    struct details *details = ledger_edit_details(call->ledger, terms);
    if (span->start <= call->moment.now)
        span->end = call->moment.now;
    *left = *span;
    if (span->start >= call->moment.now) {
        series_note_skipped(details, span->nominal);
        g_array_remove_index(spans, (guint)(span - &g_array_index(spans, struct span, 0)));
    }
    series_set_spans(terms, details, g_steal_pointer(&spans));
    return true;
}
