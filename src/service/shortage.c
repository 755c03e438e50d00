#include "service/shortage.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "plan/conflicts.h"
#include "service/reply.h"

enum {
    NAMED_IN_MESSAGE = 3,
    /* Many conflicts that each overlap many promises would make a reply of quadratic size. */
    MOST_NAMED_IN_FULL = 1000000,
};

/* Lists the first `most` ids in order, and counts the rest. Returns how many it listed. */
static guint put_with(json_t *conflict, const GPtrArray *promises, GHashTable *left_out, guint most)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    const char *last_kept = NULL;
    guint count = 0;
    for (guint i = 0; i < promises->len; i++) {
        struct promise *promise = promises->pdata[i];
        if (left_out && g_hash_table_contains(left_out, promise))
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

void put_conflict(json_t *reply, const struct calendar *calendar, struct shortage shortage,
                  GHashTable *left_out)
{
    json_t *conflict = put_object(reply, "conflict");
    put_time(conflict, "at", shortage.at);
    put_number(conflict, "short_by", shortage.short_by);
    g_autoptr(GPtrArray) in_force = calendar_during(calendar, shortage.at, shortage.at + 1);
    put_with(conflict, in_force, left_out, MAX_BLOCKERS_NAMED);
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
        struct promise_row row = part_row((struct part){pool, promise});
        put_promise(append_object(withdraw), &row, call->moment.now);
        if (!g_hash_table_contains(dropped, promise->id))
            append_text(drop, promise->id);
    }
}

void put_conflicts(json_t *reply, const struct call *call, struct pool *pool)
{
    json_t *list = list_in(reply, "conflicts");
    struct conflict conflict = {.end = call->moment.now};
    size_t named = 0;
    while (conflicts_next(pool->calendar, conflict.end, &conflict)) {
        json_t *item = append_object(list);
        put_text(item, "pool", pool->row.name);
        put_time(item, "start", conflict.start);
        put_time(item, "end", conflict.end);
        put_number(item, "short_by", conflict.short_by);
        g_autoptr(GPtrArray) during = calendar_during(pool->calendar, conflict.start, conflict.end);
        named += put_with(item, during, NULL,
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

char *describe_shortage(const struct call *call, const json_t *reply, struct shortage shortage)
{
    const json_t *conflict = json_object_get(reply, "conflict");
    const json_t *with = json_object_get(conflict, "with");
    size_t named = MIN(json_array_size(with), NAMED_IN_MESSAGE);
    int64_t others = (int64_t)(json_array_size(with) - named) +
                     json_integer_value(json_object_get(conflict, "more"));
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s short on %s", counted(shortage.short_by, "node").text,
                    call_when(call, shortage.at).text);
    for (size_t i = 0; i < named; i++) {
        const char *joint = i + 1 == named && others == 0 ? " and " : ", ";
        g_string_append(text, i == 0 ? ", beside " : joint);
        g_string_append(text, json_string_value(json_array_get(with, i)));
    }
    if (others > 0)
        g_string_append_printf(text, " and %s", counted(others, "other").text);
    return g_string_free(text, FALSE);
}
