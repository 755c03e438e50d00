#include "api/render/conflict.h"

#include <inttypes.h>
#include <string.h>

#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/text.h"
#include "place/conflicts.h"

enum {
    NAMED_IN_MESSAGE = 3,
    /* Many conflicts that each overlap many promises would make a reply of quadratic size. */
    MOST_NAMED_IN_FULL = 1000000,
};

/* Lists the first `most` ids in order, and counts the rest. Returns how many it listed. */
static guint put_with(json_t *conflict, const struct calendar *calendar, const GPtrArray *promises,
                      GHashTable *left_out, guint most)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_autoptr(GHashTable) contracts = g_hash_table_new(NULL, NULL);
    const char *last_kept = NULL;
    guint count = 0;
    for (guint i = 0; i < promises->len; i++) {
        struct promise *promise =
            (struct promise *)calendar_principal(calendar, promises->pdata[i]);
        if ((left_out && g_hash_table_contains(left_out, promise)) ||
            (promise != promises->pdata[i] && !g_hash_table_add(contracts, promise)))
            continue;
        count++;
        if (!last_kept || strcmp(promise->id, last_kept) < 0)
            g_ptr_array_add(ids, promise->id);
        if (ids->len == 2 * most) {
            text_sort(ids);
            g_ptr_array_set_size(ids, (int)most);
            last_kept = ids->pdata[most - 1];
        }
    }
    text_sort(ids);
    g_ptr_array_set_size(ids, (int)MIN(ids->len, most));
    put_sorted(conflict, "with", ids);
    if (count > ids->len)
        put_number(conflict, "more", count - ids->len);
    return ids->len;
}

static void put_overdue(json_t *conflict, const GPtrArray *promises, int64_t now)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (guint i = 0; i < promises->len && ids->len < MAX_BLOCKERS_NAMED; i++)
        if (terms_overdue(&((struct promise *)promises->pdata[i])->terms, now))
            g_ptr_array_add(ids, ((struct promise *)promises->pdata[i])->id);
    if (ids->len > 0)
        put_sorted(conflict, "overdue", ids);
}

json_t *put_conflict(json_t *reply, const struct calendar *calendar, struct shortage shortage,
                     const GPtrArray *with, GHashTable *left_out)
{
    json_t *conflict = put_object(reply, "conflict");
    put_time(conflict, "at", shortage.at);
    put_number(conflict, "short_by", shortage.short_by);
    g_autoptr(GPtrArray) in_force =
        with ? NULL : calendar_during(calendar, shortage.at, shortage.at + 1);
    put_with(conflict, calendar, with ? with : in_force, left_out, MAX_BLOCKERS_NAMED);
    put_overdue(conflict, with ? with : in_force, calendar->now);
    return conflict;
}

void put_cores_short(json_t *conflict, const struct calendar *calendar, int64_t cores)
{
    bool in_nodes = cores % calendar->node.cores == 0;
    put_number(conflict, "short_by", in_nodes ? cores / calendar->node.cores : cores);
    if (!in_nodes)
        put_text(conflict, "unit", "cores");
}

int64_t put_first_conflict(json_t *reply, const struct calendar *calendar, int64_t start,
                           int64_t end, const struct promise *left_out)
{
    g_autoptr(GArray) conflicts = conflicts_find(calendar, start, end);
    g_autoptr(GHashTable) itself = g_hash_table_new(NULL, NULL);
    g_hash_table_add(itself, (void *)left_out);
    FOR_EACH (struct conflict, conflict, conflicts) {
        if (left_out && !conflict_involves(calendar, conflict, left_out))
            continue;
        int64_t at = MAX(conflict->start, start);
        int64_t over = calendar_owed_at(calendar, at) - calendar->capacity;
        json_t *item =
            put_conflict(reply, calendar, (struct shortage){at, 0}, conflict->with, itself);
        put_cores_short(item, calendar, over > 0 ? over : conflict->short_by);
        return at;
    }
    return NEVER;
}

static json_t *list_in(json_t *reply, const char *key)
{
    json_t *list = json_object_get(reply, key);
    return list ? list : put_list(reply, key);
}

static void put_withdrawals(json_t *reply, const struct call *call, struct pool *pool)
{
    json_t *drop = list_in(reply, "drop");
    json_t *withdraw = list_in(reply, "withdraw");
    g_autoptr(GHashTable) dropped = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(drop); i++)
        g_hash_table_add(dropped, (char *)json_string_value(json_array_get(drop, i)));
    g_autoptr(GPtrArray) promises = conflicts_to_withdraw(pool->calendar);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        put_open_promise(append_object(withdraw), call, (struct promise_ref){pool, promise});
        if (!g_hash_table_contains(dropped, promise->id))
            append_text(drop, promise->id);
    }
}

void put_conflicts(json_t *reply, const struct call *call, struct pool *pool)
{
    json_t *list = list_in(reply, "conflicts");
    g_autoptr(GArray) conflicts = conflicts_find(pool->calendar, call->moment.now, NEVER);
    size_t named = 0;
    FOR_EACH (struct conflict, conflict, conflicts) {
        json_t *item = append_object(list);
        put_text(item, "pool", pool->row.name);
        put_time(item, "start", conflict->start);
        put_time(item, "end", conflict->end);
        put_cores_short(item, pool->calendar, conflict->short_by);
        g_autoptr(GPtrArray) during =
            conflict->with ? g_ptr_array_ref(conflict->with)
                           : calendar_during(pool->calendar, conflict->start, conflict->end);
        named += put_with(item, pool->calendar, during, NULL,
                          named < MOST_NAMED_IN_FULL ? during->len : MAX_BLOCKERS_NAMED);
    }
    put_withdrawals(reply, call, pool);
}

void put_refusal(json_t *reply, const char *reason, const struct pool *pool, struct offers offers)
{
    put_text(reply, "reason", reason);
    put_text(reply, "pool", pool->row.name);
    if (!json_object_get(reply, "conflict"))
        put(reply, "conflict", json_null());
    json_t *object = put_object(reply, "offers");
    put(object, "size", offers.size == NEVER ? json_null() : json_integer(offers.size));
    put_time(object, "end", offers.end);
    put_time(object, "start", offers.start);
}

char *describe_shortage(const struct call *call, const json_t *reply, int64_t at)
{
    const json_t *conflict = json_object_get(reply, "conflict");
    const json_t *with = json_object_get(conflict, "with");
    size_t named = MIN(json_array_size(with), NAMED_IN_MESSAGE);
    int64_t others = (int64_t)(json_array_size(with) - named) +
                     json_integer_value(json_object_get(conflict, "more"));
    GString *text = g_string_new(NULL);
    const char *units = json_string_value(json_object_get(conflict, "unit"));
    struct short_text unit =
        units ? short_text_of("%.*s", (int)strlen(units) - 1, units) : short_text_of("node");
    g_string_printf(
        text, "%s short on %s",
        counted(json_integer_value(json_object_get(conflict, "short_by")), unit.text).text,
        call_when(call, at).text);
    for (size_t i = 0; i < named; i++) {
        const char *joint = i + 1 == named && others == 0 ? " and " : ", ";
        g_string_append(text, i == 0 ? ", beside " : joint);
        g_string_append(text, json_string_value(json_array_get(with, i)));
    }
    if (others > 0)
        g_string_append_printf(text, " and %s", counted(others, "other").text);
    const char *overdue =
        json_string_value(json_array_get(json_object_get(conflict, "overdue"), 0));
    if (overdue)
        g_string_append_printf(text, "; %s is overdue, and keeps its nodes until it is released",
                               overdue);
    return g_string_free(text, FALSE);
}
