#include "plan/check.h"

#include <string.h>

/* From `time` on, the edits add this much. A list of these is a step function. */
struct shift {
    int64_t time;
    const char *project;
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

static void add_shift(GArray *shifts, const char *project, enum kind kind, int64_t time,
                      int64_t nodes)
{
    struct shift shift = {
        .time = time,
        .project = project,
        .leased = kind == KIND_LEASE ? nodes : 0,
        .reserved = kind == KIND_RESERVATION ? nodes : 0,
        .down = kind == KIND_OUTAGE ? nodes : 0,
    };
    g_array_append_val(shifts, shift);
}

static void add_terms(GArray *shifts, const struct calendar *calendar, const char *project,
                      const struct terms *terms, int64_t sign)
{
    int64_t start = MAX(terms->start, calendar->now);
    int64_t end = calendar_held_until(calendar, terms);
    if (start < end && terms->nodes > 0) {
        add_shift(shifts, project, terms->kind, start, sign * terms->nodes);
        add_shift(shifts, project, terms->kind, end, -sign * terms->nodes);
    }
}

static int by_time(const void *first, const void *second)
{
    const struct shift *a = first;
    const struct shift *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

static int by_project_and_time(const void *first, const void *second)
{
    const struct shift *a = first;
    const struct shift *b = second;
    int order = strcmp(a->project, b->project);
    return order ? order : by_time(a, b);
}

/* Appends what the shifts do to demand, given what each project already holds. A project's shifts
 * sum to nothing, so the running total is zero between one project and the next. */
static void add_demand(GArray *shifts, const struct calendar *calendar)
{
    g_array_sort(shifts, by_project_and_time);
    struct shift total = {0};
    for (guint i = 0, count = shifts->len; i + 1 < count; i++) {
        struct shift here = g_array_index(shifts, struct shift, i);
        int64_t end = g_array_index(shifts, struct shift, i + 1).time;
        accumulate(&total, &here);
        if (total.leased == 0 && total.reserved == 0)
            continue;
        const struct holder *holder = calendar_holder(calendar, here.project);
        for (int64_t time = here.time; time < end;) {
            struct run effect = holder_effect(holder, time, end, total.leased, total.reserved);
            struct shift ends[] = {{.time = time, .demand = effect.value},
                                   {.time = effect.end, .demand = -effect.value}};
            g_array_append_vals(shifts, ends, 2);
            time = effect.end;
        }
    }
}

/* Judges [start, end), throughout which the edits add `total`. */
static void judge(struct verdict *verdict, const struct calendar *calendar,
                  const struct shift *total, int64_t start, int64_t end)
{
    int64_t raise = total->demand + total->down;
    int64_t at = timeline_first_above(&calendar->demand, start, end, calendar->capacity - raise);
    if (at == end)
        return;
    if (verdict->feasible) {
        int64_t demand = timeline_at(&calendar->demand, at) + raise;
        verdict->shortage = (struct shortage){at, demand - calendar->capacity};
        verdict->feasible = false;
    }
    int64_t most_in_use = calendar->capacity - total->leased - total->down;
    if (raise > 0 ||
        (total->leased > 0 && timeline_first_above(&calendar->in_use, at, end, most_in_use) < end))
        verdict->admissible = false;
}

struct verdict check_edits(const struct calendar *calendar, const struct edit *edits, size_t count)
{
    g_autoptr(GArray) shifts = g_array_sized_new(FALSE, FALSE, sizeof(struct shift), 8);
    for (size_t i = 0; i < count; i++) {
        add_terms(shifts, calendar, edits[i].project, &edits[i].terms, 1);
        if (edits[i].replaces)
            add_terms(shifts, calendar, edits[i].project, &edits[i].replaces->terms, -1);
    }
    add_demand(shifts, calendar);
    g_array_sort(shifts, by_time);

    struct verdict verdict = {.feasible = true, .admissible = true};
    struct shift total = {0};
    int64_t start = calendar->now;
    for (guint i = 0; i < shifts->len && verdict.admissible; i++) {
        const struct shift *shift = &g_array_index(shifts, struct shift, i);
        judge(&verdict, calendar, &total, start, shift->time);
        accumulate(&total, shift);
        start = shift->time;
    }
    if (verdict.feasible)
        judge(&verdict, calendar, &total, start, NEVER);
    return verdict;
}
