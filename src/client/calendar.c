/* The public calendar: the engine, behind a check of every argument. */
#include "earmark.h"

#include <string.h>

#include "base/instant.h"
#include "count/availability.h"
#include "count/check.h"
#include "count/fit.h"
#include "place/place.h"

G_STATIC_ASSERT(EARMARK_MAX_TIME == MAX_TIME && EARMARK_MAX_NODES == MAX_NODES);
G_STATIC_ASSERT((int)EARMARK_LEASE == KIND_LEASE && (int)EARMARK_RESERVATION == KIND_RESERVATION &&
                (int)EARMARK_OUTAGE == KIND_OUTAGE);

G_STATIC_ASSERT(EARMARK_MAX_SHAPED_NODES == MAX_NAMED_NODES &&
                (int)EARMARK_MEMORY == RESOURCE_MEMORY && (int)EARMARK_GPUS == RESOURCE_GPUS);

enum {
    MOST_MEBIBYTES = 1 << 30,
    ALL_FLAGS = EARMARK_DRY_RUN | EARMARK_FORCE | EARMARK_UNPRIVILEGED
};

struct earmark_calendar {
    struct calendar *engine;
    int64_t headroom;
    int64_t last_serial;
    bool shaped; /* then each promise has a placement */
};

static bool is_count(int64_t nodes)
{
    return nodes >= 0 && nodes <= MAX_NODES;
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

static bool read_shape(struct earmark_shape given, struct shape *shape)
{
    *shape = (struct shape){given.cores, given.mebibytes, given.gpus};
    return given.cores >= 1 && given.cores <= MAX_PER_NODE && given.mebibytes >= 0 &&
           given.mebibytes <= MOST_MEBIBYTES && given.gpus >= 0 && given.gpus <= MAX_PER_NODE;
}

struct earmark_calendar *earmark_calendar_create_shaped(int64_t nodes, struct earmark_shape node)
{
    struct shape shape;
    struct earmark_calendar *calendar = nodes <= MAX_NAMED_NODES && read_shape(node, &shape)
                                            ? earmark_calendar_create(nodes)
                                            : NULL;
    if (calendar) {
        calendar_set_nodes(calendar->engine, nodes, shape, NULL);
        calendar->shaped = true;
    }
    return calendar;
}

struct earmark_shape earmark_calendar_gpu_slot(const struct earmark_calendar *calendar,
                                               int64_t gpus)
{
    struct shape slot = shape_for_gpus(calendar->engine->node, gpus);
    return (struct earmark_shape){slot.cores, slot.mebibytes, slot.gpus};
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
    if (!is_count(nodes) || !is_count(headroom) || calendar->shaped)
        return EARMARK_INVALID;
    calendar_set_nodes(calendar->engine, nodes, calendar->engine->node, NULL);
    calendar->headroom = headroom;
    return EARMARK_OK;
}

enum earmark_status earmark_calendar_advance(struct earmark_calendar *calendar, int64_t now)
{
    if (!is_instant(now))
        return EARMARK_INVALID;
    calendar_set_now(calendar->engine, MAX(now, calendar->engine->now), NULL, NULL);
    return EARMARK_OK;
}

/* Returns whether the promise is valid, though it may have no name. With no nodes, it needs no
 * times. */
static bool read_promise(const struct calendar *engine, const struct earmark_promise *promise,
                         struct draft *draft)
{
    if (!promise || !is_name(promise->project) || (promise->name && !is_name(promise->name)) ||
        (unsigned)promise->kind > KIND_OUTAGE || !is_count(promise->nodes))
        return false;
    *draft = (struct draft){
        .calendar = engine,
        .project = promise->project,
        .replaces = promise->name ? calendar_find(engine, promise->project, promise->name) : NULL,
        .terms = {.kind = (enum kind)promise->kind,
                  .start = MAX(promise->start, engine->now),
                  .end = promise->end,
                  .count = promise->nodes},
    };
    return promise->nodes == 0 ||
           (is_instant(promise->start) && is_instant_or_never(promise->end) &&
            draft->terms.start < promise->end);
}

static bool changes_kind(const struct draft *draft)
{
    return draft->replaces && draft->terms.count > 0 &&
           draft->replaces->terms.kind != draft->terms.kind;
}

static struct count_query query_of(const struct earmark_calendar *calendar,
                                   const struct draft *draft, unsigned flags)
{
    bool limited = (flags & EARMARK_UNPRIVILEGED) && draft->terms.kind != KIND_OUTAGE;
    return count_query_for(calendar->engine, draft->project, &draft->terms, draft->replaces,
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

static bool postpones_running(const struct calendar *engine, const struct draft *draft)
{
    return has_started(engine, draft->replaces) && draft->terms.start > engine->now;
}

/* The terms, with a copy of their details that has this placement. The caller unrefs those. */
static struct terms placed(struct terms terms, GArray *placement, bool broken)
{
    struct details *details = details_copy(terms.details);
    details_set_array(&details->placement, g_array_ref(placement));
    details->placement_broken = broken;
    terms.details = details;
    return terms;
}

static void put_in(struct earmark_calendar *calendar, const char *name, struct draft draft)
{
    if (draft.replaces) {
        draft.terms.serial = draft.replaces->terms.serial;
        calendar_change(calendar->engine, draft.replaces, &draft.terms);
    } else {
        draft.terms.serial = ++calendar->last_serial;
        calendar_add(calendar->engine, draft.project, name, &draft.terms);
    }
}

static void put_in_place(struct earmark_calendar *calendar, const char *name, struct draft draft,
                         const struct placement_result *result)
{
    FOR_EACH (const struct move, move, result->moves) {
        const struct terms *old = &move->promise->terms;
        struct terms moved = placed(*old, move->placement, old->details->placement_broken);
        calendar_change(calendar->engine, move->promise, &moved);
        details_unref(moved.details);
    }
    draft.terms = placed(draft.terms, result->placement, result->placement_broken);
    put_in(calendar, name, draft);
    details_unref(draft.terms.details);
}

/* `slot` has that of a new promise of parts, and is otherwise NULL. */
static enum earmark_status record(struct earmark_calendar *calendar,
                                  const struct earmark_promise *promise, const struct details *slot,
                                  bool is_update, unsigned flags, struct earmark_conflict *conflict)
{
    struct draft draft;
    tell(conflict, (struct shortage){0});
    if (!read_promise(calendar->engine, promise, &draft) || !promise->name || promise->nodes == 0 ||
        flags > ALL_FLAGS)
        return EARMARK_INVALID;
    if (is_update != (draft.replaces != NULL))
        return is_update ? EARMARK_NOT_FOUND : EARMARK_NAME_IN_USE;
    if (changes_kind(&draft) || postpones_running(calendar->engine, &draft))
        return EARMARK_INVALID;
    draft.terms.details = draft.replaces ? draft.replaces->terms.details : slot;
    if (terms_partial(&draft.terms) && draft.terms.count > MAX_NAMED_NODES)
        return EARMARK_INVALID;
    struct count_query query = query_of(calendar, &draft, flags);
    if (draft.replaces && draft.terms.start == calendar->engine->now)
        draft.terms.start = MIN(draft.terms.start, draft.replaces->terms.start);
    struct placement_result result = {0};
    bool fits = room_admits(&query, conflict ? &result.shortage : NULL) &&
                (!calendar->shaped || place(&draft, EFFORT_FULL, &result));
    bool granted = fits || (flags & EARMARK_FORCE) || query.kind == KIND_OUTAGE;
    if (!fits)
        tell(conflict, result.shortage);
    if (granted && !fits && calendar->shaped) {
        placement_result_clear(&result);
        place_regardless(&draft, &result);
    }
    if (granted && !(flags & EARMARK_DRY_RUN)) {
        if (calendar->shaped)
            put_in_place(calendar, promise->name, draft, &result);
        else
            put_in(calendar, promise->name, draft);
    }
    if (calendar->shaped)
        placement_result_clear(&result);
    return granted ? EARMARK_OK : EARMARK_REFUSED;
}

enum earmark_status earmark_calendar_admit_slots(struct earmark_calendar *calendar,
                                                 const struct earmark_promise *promise,
                                                 struct earmark_shape slot, unsigned flags,
                                                 struct earmark_conflict *conflict)
{
    struct details *details = details_copy(NULL);
    bool valid = calendar->shaped && read_shape(slot, &details->slot) && promise &&
                 promise->kind != EARMARK_OUTAGE;
    enum earmark_status status =
        record(calendar, valid ? promise : NULL, details, false, flags, conflict);
    details_unref(details);
    return status;
}

enum earmark_status earmark_calendar_admit(struct earmark_calendar *calendar,
                                           const struct earmark_promise *promise, unsigned flags,
                                           struct earmark_conflict *conflict)
{
    return record(calendar, promise, NULL, false, flags, conflict);
}

enum earmark_status earmark_calendar_update(struct earmark_calendar *calendar,
                                            const struct earmark_promise *promise, unsigned flags,
                                            struct earmark_conflict *conflict)
{
    return record(calendar, promise, NULL, true, flags, conflict);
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
    g_autofree struct draft *drafts = g_new(struct draft, count);
    for (size_t i = 0; i < count; i++)
        if (!changes || !read_promise(calendar->engine, &changes[i], &drafts[i]) ||
            changes_kind(&drafts[i]) ||
            (changes[i].nodes > 0 && postpones_running(calendar->engine, &drafts[i])))
            return EARMARK_INVALID;
    if (name_one_twice(changes, count) || calendar->shaped)
        return EARMARK_INVALID;
    struct feasibility verdict = check_drafts(calendar->engine, drafts, count);
    tell(conflict, verdict.shortage);
    return verdict.feasible ? EARMARK_OK : EARMARK_REFUSED;
}

enum earmark_status earmark_calendar_fit(const struct earmark_calendar *calendar,
                                         const struct earmark_promise *promise,
                                         enum earmark_find find, unsigned flags, int64_t *answer)
{
    if (!promise || !answer || calendar->shaped || (unsigned)find > EARMARK_FIND_START ||
        flags > ALL_FLAGS)
        return EARMARK_INVALID;
    struct earmark_promise open = *promise;
    if (find == EARMARK_FIND_SIZE)
        open.nodes = 1;
    if (find == EARMARK_FIND_END)
        open.end = NEVER;
    struct draft draft;
    if (!read_promise(calendar->engine, &open, &draft) || open.nodes == 0 || changes_kind(&draft))
        return EARMARK_INVALID;
    if (find == EARMARK_FIND_START ? has_started(calendar->engine, draft.replaces)
                                   : postpones_running(calendar->engine, &draft))
        return EARMARK_INVALID;
    struct count_query query = query_of(calendar, &draft, flags);
    if (find == EARMARK_FIND_SIZE)
        *answer = fit_size(&query);
    else if (find == EARMARK_FIND_END)
        *answer = fit_end(&query, 1, MAX_TIME);
    else
        *answer =
            fit_start(&query, 1, query.start, length_between(query.start, promise->end), MAX_TIME);
    return EARMARK_OK;
}

static int64_t from_now_on(const struct earmark_calendar *calendar, int64_t time)
{
    return CLAMP(time, calendar->engine->now, MAX_TIME);
}

/* Takes over the steps of the second from `time`. Nothing can differ until some promise starts or
 * ends, or is on other nodes. */
static struct earmark_step step_from(const struct calendar *engine, int64_t time, GArray *steps)
{
    struct calendar_step step = g_array_index(steps, struct calendar_step, 0);
    g_array_unref(steps);
    g_autoptr(GPtrArray) in_force = calendar_during(engine, time, time + 1);
    int64_t end = NEVER;
    FOR_EACH_RESOURCE (resource)
        end = MIN(end, counter_step_at(&engine->counters[resource], time, 1).end);
    for (guint i = 0; i < in_force->len; i++)
        FOR_EACH (const struct piece, piece,
                  terms_details(&((struct promise *)in_force->pdata[i])->terms)->placement)
            end = piece->end > time ? MIN(end, piece->end) : end;
    return (struct earmark_step){end, step.leased, step.reserved, step.down, step.free};
}

struct earmark_step earmark_calendar_forecast(const struct earmark_calendar *calendar, int64_t time)
{
    const struct calendar *engine = calendar->engine;
    time = from_now_on(calendar, time);
    if (calendar->shaped)
        return step_from(engine, time, availability_in_nodes(engine, time, time + 1));
    struct calendar_step step = counter_step_at(&engine->counters[RESOURCE_CORES], time, 1);
    return (struct earmark_step){step.end, step.leased, step.reserved, step.down, step.free};
}

struct earmark_step earmark_calendar_forecast_in(const struct earmark_calendar *calendar,
                                                 enum earmark_resource resource, int64_t time)
{
    const struct calendar *engine = calendar->engine;
    const struct shape slots[RESOURCE_TYPES] = {
        {.cores = 1}, {.mebibytes = 1}, shape_for_gpus(engine->node, 1)};
    if ((unsigned)resource >= RESOURCE_TYPES)
        return (struct earmark_step){0};
    time = from_now_on(calendar, time);
    return step_from(
        engine, time,
        availability_in(engine, (enum resource)resource, slots[resource], time, time + 1));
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
