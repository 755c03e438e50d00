/* YARN's `list`. */
#include "base/bounds.h"
#include "base/duration.h"
#include "base/json.h"
#include "server/yarn/reservation.h"

/* How long YARN still lists a reservation after its deadline. */
#define RETENTION (DAY * MILLISECONDS)

/* Times are in milliseconds. */
struct selection {
    const char *id; /* if it isn't NULL, the times don't count */
    int64_t start, end;
    bool with_allocations;
};

struct yarn_window {
    int64_t arrival, deadline;
};

/* From `time` on, so much more is held. */
struct delta {
    int64_t time;
    int64_t memory, cores, gpus;
};

/* The first that ends after `time`, if it recurs. */
static struct yarn_window window_after(const struct yarn_definition *definition, int64_t time)
{
    struct yarn_window window = {definition->arrival, definition->deadline};
    if (definition->period == 0 || time < window.deadline)
        return window;
    int64_t shift = ((time - window.deadline) / definition->period + 1) * definition->period;
    return (struct yarn_window){window.arrival + shift, window.deadline + shift};
}

static bool is_selected(const struct yarn_reservation *reservation,
                        const struct selection *selection, int64_t now)
{
    const struct yarn_definition *definition = &reservation->definition;
    if (yarn_is_deleted(reservation) || yarn_is_pending(reservation) ||
        (!yarn_is_open(reservation) && definition->deadline <= now * MILLISECONDS - RETENTION))
        return false;
    struct yarn_window window = window_after(definition, selection->start);
    return selection->id ||
           (window.deadline > selection->start && window.arrival <= selection->end);
}

static int by_time(const void *first, const void *second)
{
    const struct delta *a = first;
    const struct delta *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

/* The plan, and an empty delta at each edge of its window, by time. */
static GArray *deltas_of(const struct yarn_reservation *reservation)
{
    const json_t *contract = reservation->contract;
    const GArray *stages = reservation->definition.stages;
    struct yarn_window window =
        window_after(&reservation->definition, time_of(contract, "deadline") * MILLISECONDS - 1);
    struct delta edges[] = {{.time = window.arrival}, {.time = window.deadline}};
    GArray *deltas = g_array_new(FALSE, FALSE, sizeof(struct delta));
    g_array_append_vals(deltas, edges, G_N_ELEMENTS(edges));
    for (size_t i = 0; i < count_of(contract, "plan"); i++) {
        const json_t *wave = item_of(contract, "plan", i);
        /* Version 0.1.0 did not note that `earmark update` had given it other stages. */
        if (number_of(wave, "stage") >= stages->len)
            continue;
        const struct yarn_stage *stage =
            &g_array_index(stages, struct yarn_stage, number_of(wave, "stage"));
        int64_t memory = number_of(wave, "count") * stage->memory;
        int64_t cores = number_of(wave, "count") * stage->cores;
        int64_t gpus = number_of(wave, "count") * stage->gpus;
        int64_t start = time_of(wave, "start");
        struct delta pair[] = {
            {start == window.arrival / MILLISECONDS ? window.arrival : start * MILLISECONDS, memory,
             cores, gpus},
            {time_of(wave, "end") * MILLISECONDS, -memory, -cores, -gpus},
        };
        g_array_append_vals(deltas, pair, G_N_ELEMENTS(pair));
    }
    g_array_sort(deltas, by_time);
    return deltas;
}

static void put_allocations(json_t *entry, const struct yarn_reservation *reservation)
{
    g_autoptr(GArray) deltas = deltas_of(reservation);
    g_autoptr(json_t) rows = json_array();
    json_t *row = NULL;
    struct delta shown = {0};
    struct delta held = {0};
    for (guint i = 0; i + 1 < deltas->len; i++) {
        const struct delta *delta = &g_array_index(deltas, struct delta, i);
        held.memory += delta->memory;
        held.cores += delta->cores;
        held.gpus += delta->gpus;
        if (delta[1].time == delta->time)
            continue;
        if (!row || held.memory != shown.memory || held.cores != shown.cores ||
            held.gpus != shown.gpus) {
            row = append_object(rows);
            shown = held;
            yarn_put_resource(row, "resource", held.memory, held.cores, held.gpus);
            yarn_put_number(row, "startTime", delta->time);
        }
        yarn_put_number(row, "endTime", delta[1].time);
    }
    yarn_put_list(entry, "resource-allocations", rows);
}

static void put_entry(json_t *entry, const struct yarn_reservation *reservation,
                      bool with_allocations)
{
    struct yarn_definition definition = reservation->definition;
    definition.priority = 0; /* as YARN lists them all */
    yarn_put_number(entry, "acceptance-time", reservation->accepted_at);
    put_text(entry, "user", reservation->user);
    if (with_allocations)
        put_allocations(entry, reservation);
    put_text(entry, "reservation-id", text_of(reservation->contract, "name"));
    yarn_definition_put(entry, &definition);
}

static bool read_selection(struct yarn_call *call, struct selection *selection,
                           struct short_text *id)
{
    const char *id_text = http_query(call->http, "reservation-id");
    const char *include = http_query(call->http, "include-resource-allocations");
    const char *const names[] = {"start-time", "end-time"};
    int64_t times[] = {0, -1};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *text = http_query(call->http, names[i]);
        if (text && *text && !yarn_parse_number(names[i], text, &times[i], call->failure))
            return false;
    }
    if (times[1] >= 0 && times[1] < times[0])
        return invalid(call->failure, "end-time: it is before the start-time");
    *selection = (struct selection){
        .id = id_text && *id_text ? id->text : NULL,
        .start = CLAMP(times[0], 0, MAX_TIME * MILLISECONDS),
        .end = times[1] < 0 ? INT64_MAX : times[1],
        .with_allocations = include && g_ascii_strcasecmp(include, "true") == 0,
    };
    return !selection->id || yarn_parse_id(id_text, id, call->failure);
}

/* An update of one that has finished makes another contract, which takes its place. The table has
 * the newest of each project and name. */
static GHashTable *newest_by_id(const json_t *promises)
{
    GHashTable *newest = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(promises); i++) {
        json_t *promise = json_array_get(promises, i);
        const char *id = text_of(promise, "id");
        if (number_of(promise, "serial") > number_of(g_hash_table_lookup(newest, id), "serial"))
            g_hash_table_insert(newest, (char *)id, promise);
    }
    return newest;
}

bool yarn_list(struct yarn_call *call)
{
    const char *queue = http_query(call->http, "queue");
    struct selection selection;
    struct short_text id;
    if (!read_selection(call, &selection, &id))
        return false;
    if (queue && !text_check_name(queue, call->failure))
        return failed_in(call->failure, "queue");
    call->context.deadline_after = call->now - RETENTION / MILLISECONDS - 1;
    g_autoptr(json_t) promises = yarn_ask_list(call, json_pack("{ss ss ss* sb}", "op", "list",
                                                               "pool", queue ? queue : "default",
                                                               "name", selection.id, "all", true));
    g_autoptr(GHashTable) newest = newest_by_id(promises);
    g_autoptr(json_t) entries = json_array();
    for (size_t i = 0; i < json_array_size(promises); i++) {
        json_t *promise = json_array_get(promises, i);
        g_auto(yarn_reservation_t) reservation = {0};
        if (g_hash_table_lookup(newest, text_of(promise, "id")) == promise &&
            yarn_reservation_of(promise, &reservation) &&
            is_selected(&reservation, &selection, call->now))
            put_entry(append_object(entries), &reservation, selection.with_allocations);
    }
    yarn_put_list(call->answer, "reservations", entries);
    return promises != NULL;
}
