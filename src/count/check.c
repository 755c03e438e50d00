#include "count/check.h"

#include <string.h>

#include "base/sorted.h"

/* From `time` on, the drafts add this much. A list of these is a step function. */
struct shift {
    int64_t time;
    const char *holder;
    int64_t leased, reserved, down;
    int64_t demand;
};

static void accumulate(struct shift *total, const struct shift *shift)
{
    total->leased += shift->leased;
    total->reserved += shift->reserved;
    total->down += shift->down;
    total->demand += shift->demand;
}

static void add_span(GArray *shifts, const char *holder, enum kind kind, int64_t start, int64_t end,
                     int64_t amount)
{
    for (int edge = 0; edge < 2 && start < end && amount != 0; edge++) {
        int64_t change = edge ? -amount : amount;
        struct shift shift = {
            .time = edge ? end : start,
            .holder = holder,
            .leased = kind == KIND_LEASE ? change : 0,
            .reserved = kind == KIND_RESERVATION ? change : 0,
            .down = kind == KIND_OUTAGE ? change : 0,
        };
        g_array_append_val(shifts, shift);
    }
}

static void add_terms(GArray *shifts, const struct calendar *calendar, enum resource resource,
                      const char *project, const struct terms *terms, int64_t sign)
{
    const char *holder = terms_holder(terms, project);
    const GArray *spans = terms->count > 0 ? terms_spans(terms) : NULL;
    int64_t each = sign * shape_amount(calendar_slot(calendar, terms), resource);
    FOR_EACH (const struct span, span, spans)
        add_span(shifts, holder, terms->kind, MAX(span->start, calendar->now), span->end,
                 span->count * each);
    if (!spans)
        add_span(shifts, holder, terms->kind, MAX(terms->start, calendar->now),
                 calendar_held_until(calendar, terms), terms->count * each);
}

static int by_holder_and_time(const void *first, const void *second)
{
    const struct shift *a = first;
    const struct shift *b = second;
    int order = strcmp(a->holder, b->holder);
    return order ? order : sorted_by_first_member(a, b);
}

/* Appends what the shifts do to demand, given what each holder already has. A holder's shifts
 * sum to nothing, so the running total is zero between one holder and the next. */
static void add_demand(GArray *shifts, const struct calendar *calendar, enum resource resource)
{
    g_array_sort(shifts, by_holder_and_time);
    struct shift total = {0};
    for (guint i = 0, count = shifts->len; i + 1 < count; i++) {
        struct shift here = g_array_index(shifts, struct shift, i);
        int64_t end = g_array_index(shifts, struct shift, i + 1).time;
        accumulate(&total, &here);
        if (total.leased == 0 && total.reserved == 0)
            continue;
        const struct holder *holder = calendar_holder(calendar, here.holder);
        for (int64_t time = here.time; time < end;) {
            struct run effect =
                holder_effect(holder, resource, time, end, total.leased, total.reserved);
            struct shift ends[] = {{.time = time, .demand = effect.value},
                                   {.time = effect.end, .demand = -effect.value}};
            g_array_append_vals(shifts, ends, 2);
            time = effect.end;
        }
    }
}

/* Judges [start, end), throughout which the drafts add `total`. */
static void judge(struct feasibility *verdict, const struct counter *counter,
                  const struct shift *total, int64_t start, int64_t end)
{
    int64_t raise = total->demand + total->down;
    int64_t at = timeline_first_above(&counter->demand, start, end, counter->capacity - raise);
    if (at == end)
        return;
    int64_t owing =
        verdict->feasible ? counter_first_owing(counter, at, end, counter->capacity - raise) : end;
    if (owing < end) {
        int64_t owed = counter_owed_at(counter, owing) + raise;
        verdict->shortage = (struct shortage){.at = owing, .short_by = owed - counter->capacity};
        verdict->feasible = false;
    }
    int64_t most_in_use = counter->capacity - total->leased - total->down;
    if (raise > 0 ||
        (total->leased > 0 && timeline_first_above(&counter->in_use, at, end, most_in_use) < end))
        verdict->admissible = false;
}

static GArray *shifts_of(const struct calendar *calendar, enum resource resource,
                         const struct draft *drafts, size_t count)
{
    GArray *shifts = g_array_sized_new(FALSE, FALSE, sizeof(struct shift), 8);
    for (size_t i = 0; i < count; i++) {
        add_terms(shifts, calendar, resource, drafts[i].project, &drafts[i].terms, 1);
        if (drafts[i].replaces)
            add_terms(shifts, calendar, resource, drafts[i].project, &drafts[i].replaces->terms,
                      -1);
    }
    add_demand(shifts, calendar, resource);
    g_array_sort(shifts, sorted_by_first_member);
    return shifts;
}

GArray *check_demand_changes(const struct calendar *calendar, enum resource resource,
                             const struct draft *drafts, size_t count)
{
    g_autoptr(GArray) shifts = shifts_of(calendar, resource, drafts, count);
    GArray *changes = spans_new();
    struct span change = {0};
    FOR_EACH (struct shift, shift, shifts) {
        change.end = shift->time;
        if (change.count != 0 && change.start < change.end)
            g_array_append_val(changes, change);
        change = (struct span){shift->time, 0, change.count + shift->demand + shift->down, 0};
    }
    return changes;
}

static struct feasibility check_resource(const struct calendar *calendar, enum resource resource,
                                         const struct draft *drafts, size_t count)
{
    g_autoptr(GArray) shifts = shifts_of(calendar, resource, drafts, count);
    struct feasibility verdict = {.feasible = true, .admissible = true};
    struct shift total = {0};
    int64_t start = calendar->now;
    for (guint i = 0; i < shifts->len && (verdict.admissible || verdict.feasible); i++) {
        const struct shift *shift = &g_array_index(shifts, struct shift, i);
        judge(&verdict, &calendar->counters[resource], &total, start, shift->time);
        accumulate(&total, shift);
        start = shift->time;
    }
    if (verdict.feasible)
        judge(&verdict, &calendar->counters[resource], &total, start, NEVER);
    verdict.shortage.resource = resource;
    return verdict;
}

/* The first, and at one instant the worst. */
static struct shortage first_of(const struct calendar *calendar, struct shortage a,
                                struct shortage b)
{
    if (a.at != b.at)
        return a.at < b.at ? a : b;
    struct amount worst = calendar_greater(calendar, (struct amount){a.resource, a.short_by},
                                           (struct amount){b.resource, b.short_by});
    return worst.resource == a.resource ? a : b;
}

struct feasibility check_drafts(const struct calendar *calendar, const struct draft *drafts,
                                size_t count)
{
    struct feasibility verdict = check_resource(calendar, RESOURCE_CORES, drafts, count);
    bool has_parts = calendar_has(calendar, GROUP_PARTIAL);
    for (size_t i = 0; i < count; i++)
        has_parts |= terms_partial(&drafts[i].terms);
    if (!has_parts)
        return verdict;
    calendar_count_all(calendar);
    for (enum resource resource = RESOURCE_MEMORY; resource < RESOURCE_TYPES; resource++) {
        if (!calendar->counters[resource].in_force)
            continue;
        struct feasibility found = check_resource(calendar, resource, drafts, count);
        if (!found.feasible)
            verdict.shortage = verdict.feasible
                                   ? found.shortage
                                   : first_of(calendar, verdict.shortage, found.shortage);
        verdict.feasible &= found.feasible;
        verdict.admissible &= found.admissible;
    }
    return verdict;
}
