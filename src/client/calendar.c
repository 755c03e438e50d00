/* The public calendar: the engine, behind a check of every argument. */
#include "earmark.h"

#include <string.h>

#include "base/instant.h"
#include "count/check.h"
#include "count/fit.h"

G_STATIC_ASSERT(EARMARK_MAX_TIME == MAX_TIME && EARMARK_MAX_NODES == MAX_NODES);
G_STATIC_ASSERT((int)EARMARK_LEASE == KIND_LEASE && (int)EARMARK_RESERVATION == KIND_RESERVATION &&
                (int)EARMARK_OUTAGE == KIND_OUTAGE);

enum {
    ALL_FLAGS = EARMARK_DRY_RUN | EARMARK_FORCE | EARMARK_UNPRIVILEGED
};

struct earmark_calendar {
    struct calendar *engine;
    int64_t headroom;
    int64_t last_serial;
};

static bool is_count(int64_t nodes)
{
    return nodes >= 0 && nodes <= MAX_NODES;
}

static bool is_time(int64_t time)
{
    return time >= 0 && time <= MAX_TIME;
}

static bool is_name(const char *name)
{
    size_t length = name ? strcspn(name, "/") : 0;
    return length > 0 && length <= MAX_NAME_BYTES && name[length] == '\0';
}

struct earmark_calendar *earmark_calendar_create(int64_t nodes)
{
    if (!is_count(nodes))
        return NULL;
    struct earmark_calendar *calendar = g_new0(struct earmark_calendar, 1);
    calendar->engine = calendar_create(nodes);
    return calendar;
}

void earmark_calendar_destroy(struct earmark_calendar *calendar)
{
    if (calendar)
        calendar_destroy(calendar->engine);
    g_free(calendar);
}

enum earmark_status earmark_calendar_resize(struct earmark_calendar *calendar, int64_t nodes,
                                            int64_t headroom)
{
    if (!is_count(nodes) || !is_count(headroom))
        return EARMARK_INVALID;
    calendar_set_nodes(calendar->engine, nodes, calendar->engine->node, NULL);
    calendar->headroom = headroom;
    return EARMARK_OK;
}

enum earmark_status earmark_calendar_advance(struct earmark_calendar *calendar, int64_t now)
{
    if (!is_time(now))
        return EARMARK_INVALID;
    calendar_set_now(calendar->engine, MAX(now, calendar->engine->now), NULL, NULL);
    return EARMARK_OK;
}

/* Returns whether the promise is valid, though it may have no name. With no nodes, it needs no
 * times. */
static bool read_promise(const struct calendar *engine, const struct earmark_promise *promise,
                         struct edit *edit)
{
    if (!promise || !is_name(promise->project) || (promise->name && !is_name(promise->name)) ||
        (unsigned)promise->kind > KIND_OUTAGE || !is_count(promise->nodes))
        return false;
    *edit = (struct edit){
        .project = promise->project,
        .replaces = promise->name ? calendar_find(engine, promise->project, promise->name) : NULL,
        .terms = {.kind = (enum kind)promise->kind,
                  .start = MAX(promise->start, engine->now),
                  .end = promise->end,
                  .count = promise->nodes},
    };
    return promise->nodes == 0 ||
           (is_time(promise->start) && (is_time(promise->end) || promise->end == NEVER) &&
            edit->terms.start < promise->end);
}

static bool changes_kind(const struct edit *edit)
{
    return edit->replaces && edit->terms.count > 0 &&
           edit->replaces->terms.kind != edit->terms.kind;
}

static struct count_query ask_of(const struct earmark_calendar *calendar, const struct edit *edit,
                                 unsigned flags)
{
    bool limited = (flags & EARMARK_UNPRIVILEGED) && edit->terms.kind != KIND_OUTAGE;
    return count_query_for(calendar->engine, edit->project, &edit->terms, edit->replaces,
                           limited ? calendar->headroom : 0);
}

static void tell(struct earmark_conflict *conflict, struct shortage shortage)
{
    if (conflict)
        *conflict = (struct earmark_conflict){shortage.at, shortage.short_by};
}

static bool has_started(const struct calendar *engine, const struct promise *promise)
{
    return promise && promise->terms.start <= engine->now;
}

static bool postpones_running(const struct calendar *engine, const struct edit *edit)
{
    return has_started(engine, edit->replaces) && edit->terms.start > engine->now;
}

static enum earmark_status record(struct earmark_calendar *calendar,
                                  const struct earmark_promise *promise, bool is_update,
                                  unsigned flags, struct earmark_conflict *conflict)
{
    struct edit edit;
    struct shortage shortage = {0};
    tell(conflict, shortage);
    if (!read_promise(calendar->engine, promise, &edit) || !promise->name || promise->nodes == 0 ||
        flags > ALL_FLAGS)
        return EARMARK_INVALID;
    if (is_update != (edit.replaces != NULL))
        return is_update ? EARMARK_NOT_FOUND : EARMARK_NAME_IN_USE;
    if (changes_kind(&edit) || postpones_running(calendar->engine, &edit))
        return EARMARK_INVALID;
    struct count_query ask = ask_of(calendar, &edit, flags);
    if (!room_admits(&ask, conflict ? &shortage : NULL)) {
        tell(conflict, shortage);
        if (!(flags & EARMARK_FORCE) && ask.kind != KIND_OUTAGE)
            return EARMARK_REFUSED;
    }
    if (flags & EARMARK_DRY_RUN)
        return EARMARK_OK;
    if (edit.replaces) {
        edit.terms.serial = edit.replaces->terms.serial;
        if (edit.terms.start == calendar->engine->now)
            edit.terms.start = MIN(edit.terms.start, edit.replaces->terms.start);
        calendar_change(calendar->engine, edit.replaces, &edit.terms);
    } else {
        edit.terms.serial = ++calendar->last_serial;
        calendar_add(calendar->engine, promise->project, promise->name, &edit.terms);
    }
    return EARMARK_OK;
}

enum earmark_status earmark_calendar_admit(struct earmark_calendar *calendar,
                                           const struct earmark_promise *promise, unsigned flags,
                                           struct earmark_conflict *conflict)
{
    return record(calendar, promise, false, flags, conflict);
}

enum earmark_status earmark_calendar_update(struct earmark_calendar *calendar,
                                            const struct earmark_promise *promise, unsigned flags,
                                            struct earmark_conflict *conflict)
{
    return record(calendar, promise, true, flags, conflict);
}

enum earmark_status earmark_calendar_release(struct earmark_calendar *calendar, const char *project,
                                             const char *name)
{
    if (!is_name(project) || !is_name(name))
        return EARMARK_INVALID;
    const struct promise *promise = calendar_find(calendar->engine, project, name);
    if (!promise)
        return EARMARK_NOT_FOUND;
    calendar_remove(calendar->engine, promise);
    return EARMARK_OK;
}

static bool name_one_twice(const struct earmark_promise *changes, size_t count)
{
    if (count < 2)
        return false;
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count; i++)
        if (changes[i].name &&
            !g_hash_table_add(ids, g_strconcat(changes[i].project, "/", changes[i].name, NULL)))
            return true;
    return false;
}

enum earmark_status earmark_calendar_check(const struct earmark_calendar *calendar,
                                           const struct earmark_promise *changes, size_t count,
                                           struct earmark_conflict *conflict)
{
    tell(conflict, (struct shortage){0});
    g_autofree struct edit *edits = g_new(struct edit, count);
    for (size_t i = 0; i < count; i++)
        if (!changes || !read_promise(calendar->engine, &changes[i], &edits[i]) ||
            changes_kind(&edits[i]) ||
            (changes[i].nodes > 0 && postpones_running(calendar->engine, &edits[i])))
            return EARMARK_INVALID;
    if (name_one_twice(changes, count))
        return EARMARK_INVALID;
    struct feasibility verdict = check_edits(calendar->engine, edits, count);
    tell(conflict, verdict.shortage);
    return verdict.feasible ? EARMARK_OK : EARMARK_REFUSED;
}

enum earmark_status earmark_calendar_fit(const struct earmark_calendar *calendar,
                                         const struct earmark_promise *promise,
                                         enum earmark_find find, unsigned flags, int64_t *answer)
{
    if (!promise || !answer || (unsigned)find > EARMARK_FIND_START || flags > ALL_FLAGS)
        return EARMARK_INVALID;
    struct earmark_promise open = *promise;
    if (find == EARMARK_FIND_SIZE)
        open.nodes = 1;
    if (find == EARMARK_FIND_END)
        open.end = NEVER;
    struct edit edit;
    if (!read_promise(calendar->engine, &open, &edit) || open.nodes == 0 || changes_kind(&edit))
        return EARMARK_INVALID;
    if (find == EARMARK_FIND_START ? has_started(calendar->engine, edit.replaces)
                                   : postpones_running(calendar->engine, &edit))
        return EARMARK_INVALID;
    struct count_query ask = ask_of(calendar, &edit, flags);
    if (find == EARMARK_FIND_SIZE)
        *answer = fit_size(&ask);
    else if (find == EARMARK_FIND_END)
        *answer = fit_end(&ask, 1, MAX_TIME);
    else
        *answer = fit_start(&ask, 1, ask.start, length_between(ask.start, promise->end), MAX_TIME);
    return EARMARK_OK;
}

static int64_t from_now_on(const struct earmark_calendar *calendar, int64_t time)
{
    return CLAMP(time, calendar->engine->now, MAX_TIME);
}

struct earmark_step earmark_calendar_forecast(const struct earmark_calendar *calendar, int64_t time)
{
    struct calendar_step step = counter_step_at(&calendar->engine->counters[RESOURCE_CORES],
                                                from_now_on(calendar, time), 1);
    return (struct earmark_step){step.end, step.leased, step.reserved, step.down, step.free};
}

size_t earmark_calendar_in_force(const struct earmark_calendar *calendar, int64_t time,
                                 struct earmark_promise *promises, size_t room)
{
    time = from_now_on(calendar, time);
    g_autoptr(GPtrArray) found = calendar_during(calendar->engine, time, time + 1);
    for (size_t i = 0; i < MIN(room, found->len); i++) {
        const struct promise *promise = found->pdata[i];
        const struct terms *terms = &promise->terms;
        promises[i] = (struct earmark_promise){
            promise->project, promise->name, (enum earmark_kind)terms->kind,
            terms->start,     terms->end,    terms->count};
    }
    return found->len;
}
