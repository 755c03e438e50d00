#include "plan/calendar.h"

#include <stddef.h>
#include <string.h>

/* The sets hold strings that lie inside their owners, which saves a pointer for each. */
static struct promise *promise_of(char *id)
{
    return id ? (struct promise *)(void *)(id - offsetof(struct promise, id)) : NULL;
}

static struct holder *holder_of(char *project)
{
    return project ? (struct holder *)(void *)(project - offsetof(struct holder, project)) : NULL;
}

static void free_promise(void *id)
{
    g_free(promise_of(id));
}

static void free_holder(void *project)
{
    struct holder *holder = holder_of(project);
    timeline_clear(&holder->spare);
    g_free(holder);
}

struct calendar *calendar_create(int64_t capacity)
{
    struct calendar *calendar = g_new0(struct calendar, 1);
    calendar->capacity = capacity;
    calendar->ids = g_hash_table_new_full(g_str_hash, g_str_equal, free_promise, NULL);
    calendar->projects = g_hash_table_new_full(g_str_hash, g_str_equal, free_holder, NULL);
    return calendar;
}

void calendar_destroy(struct calendar *calendar)
{
    if (!calendar)
        return;
    g_hash_table_unref(calendar->ids);
    g_hash_table_unref(calendar->projects);
    timeline_clear(&calendar->demand);
    timeline_clear(&calendar->in_use);
    timeline_clear(&calendar->down);
    g_free(calendar);
}

const struct promise *calendar_find(const struct calendar *calendar, const char *project,
                                    const char *name)
{
    struct promise_id id;
    promise_id_set(&id, project, name);
    return promise_of(g_hash_table_lookup(calendar->ids, id.text));
}

const struct holder *calendar_holder(const struct calendar *calendar, const char *project)
{
    return holder_of(g_hash_table_lookup(calendar->projects, project));
}

GPtrArray *calendar_during(const struct calendar *calendar, int64_t start, int64_t end)
{
    GPtrArray *found = g_ptr_array_new();
    agenda_during(&calendar->agenda, start, end, found);
    return found;
}

GPtrArray *calendar_uncovered_leases(const struct calendar *calendar, const char *project,
                                     int64_t start, int64_t end)
{
    const struct holder *holder = calendar_holder(calendar, project);
    start = holder ? timeline_first_at_most(&holder->spare, start, end, -1) : end;
    if (start == end)
        return g_ptr_array_new();
    GPtrArray *found = calendar_during(calendar, start, end);
    for (guint i = found->len; i-- > 0;) {
        const struct promise *promise = found->pdata[i];
        int64_t until = MIN(end, promise->held_until);
        if (promise->holder != holder || promise->terms.kind != KIND_LEASE ||
            timeline_first_at_most(&holder->spare, MAX(start, promise->terms.start), until, -1) ==
                until)
            g_ptr_array_remove_index_fast(found, i);
    }
    return found;
}

static bool stays_until_released(const struct calendar *calendar, const struct terms *terms)
{
    return terms->kind == KIND_LEASE && (calendar->until_released || terms->outstays);
}

int64_t calendar_held_until(const struct calendar *calendar, const struct terms *terms)
{
    if (!stays_until_released(calendar, terms))
        return terms->end;
    return MAX(terms->end, MAX(calendar->now, terms->start) + 1);
}

static void count_in_holder(struct calendar *calendar, const struct promise *promise,
                            int64_t leased, int64_t reserved)
{
    int64_t start = promise->terms.start;
    int64_t end = promise->held_until;
    for (int64_t time = start; time < end;) {
        struct run effect = holder_effect(promise->holder, time, end, leased, reserved);
        timeline_add(&calendar->demand, time, effect.end, effect.value);
        time = effect.end;
    }
    timeline_add(&promise->holder->spare, start, end, reserved - leased);
}

/* Adds `nodes` of the promise to the sums; a negative number takes them out. */
static void count(struct calendar *calendar, const struct promise *promise, int64_t nodes)
{
    int64_t start = promise->terms.start;
    switch (promise->terms.kind) {
    case KIND_RESERVATION:
        count_in_holder(calendar, promise, 0, nodes);
        return;
    case KIND_LEASE:
        count_in_holder(calendar, promise, nodes, 0);
        break;
    case KIND_OUTAGE:
        timeline_add(&calendar->demand, start, promise->held_until, nodes);
        timeline_add(&calendar->down, start, promise->held_until, nodes);
        break;
    }
    timeline_add(&calendar->in_use, start, promise->held_until, nodes);
}

static void enter(struct calendar *calendar, struct promise *promise, const struct terms *terms)
{
    promise->terms = *terms;
    promise->held_until = calendar_held_until(calendar, terms);
    count(calendar, promise, terms->nodes);
    agenda_add(&calendar->agenda, promise);
}

static void withdraw(struct calendar *calendar, const struct promise *promise)
{
    agenda_remove(&calendar->agenda, promise);
    count(calendar, promise, -promise->terms.nodes);
}

static struct holder *join_holder(struct calendar *calendar, const char *project)
{
    struct holder *holder = holder_of(g_hash_table_lookup(calendar->projects, project));
    if (!holder) {
        size_t size = strlen(project) + 1;
        holder = g_malloc0(sizeof *holder + size);
        memcpy(holder->project, project, size);
        g_hash_table_add(calendar->projects, holder->project);
    }
    holder->promises++;
    return holder;
}

const struct promise *calendar_add(struct calendar *calendar, const char *project, const char *name,
                                   const struct terms *terms)
{
    struct promise_id id;
    size_t size = (size_t)promise_id_set(&id, project, name) + 1;
    struct promise *promise = g_malloc(sizeof *promise + size);
    memcpy(promise->id, id.text, size);
    promise->name = promise->id + strlen(project) + 1;
    promise->holder = join_holder(calendar, project);
    g_hash_table_add(calendar->ids, promise->id);
    enter(calendar, promise, terms);
    return promise;
}

void calendar_change(struct calendar *calendar, const struct promise *promise,
                     const struct terms *terms)
{
    withdraw(calendar, promise);
    enter(calendar, (struct promise *)promise, terms);
}

void calendar_remove(struct calendar *calendar, const struct promise *promise)
{
    withdraw(calendar, promise);
    if (--promise->holder->promises == 0)
        g_hash_table_remove(calendar->projects, promise->holder->project);
    g_hash_table_remove(calendar->ids, promise->id);
}

void calendar_set_now(struct calendar *calendar, int64_t now, calendar_expiry *on_expiry,
                      void *context)
{
    /* Going back, the overdue leases are those held just past the old `now`. */
    int64_t due_by = now < calendar->now ? calendar->now + 1 : now;
    calendar->now = now;
    const struct promise *first = agenda_first(&calendar->agenda);
    if (!first || first->held_until > due_by)
        return;

    g_autoptr(GPtrArray) due = g_ptr_array_new();
    agenda_ending_by(&calendar->agenda, due_by, due);
    for (guint i = 0; i < due->len; i++) {
        const struct promise *promise = due->pdata[i];
        int64_t held_until = calendar_held_until(calendar, &promise->terms);
        if (held_until <= now) {
            if (on_expiry)
                on_expiry(promise, context);
            calendar_remove(calendar, promise);
        } else if (held_until != promise->held_until) {
            calendar_change(calendar, promise, &promise->terms);
        }
    }
}

struct calendar_step calendar_step_at(const struct calendar *calendar, int64_t time)
{
    struct run demand = timeline_run(&calendar->demand, time, NEVER, INT64_MIN, INT64_MAX);
    struct run in_use = timeline_run(&calendar->in_use, time, demand.end, INT64_MIN, INT64_MAX);
    struct run down = timeline_run(&calendar->down, time, in_use.end, INT64_MIN, INT64_MAX);
    return (struct calendar_step){
        .end = down.end,
        .leased = in_use.value - down.value,
        .reserved = demand.value - in_use.value,
        .down = down.value,
        .free = calendar->capacity - demand.value,
    };
}
