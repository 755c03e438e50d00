#include "api/serving/feed.h"

#include <inttypes.h>

#include "api/handlers.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/json.h"

enum {
    USUAL_PAGE = 1000,
    MOST_SCANNED = 100000, /* entries, for one reply */
};

struct page {
    struct call *call;
    GHashTable *own; /* the caller's projects, or NULL if they may see every one's */
    json_t *entries;
};

/* Of what is not theirs, a member learns only that a pool has changed: the log is every project's
 * history, and names its users. */
static void add_entry(const struct log_row *entry, void *context)
{
    const struct page *page = context;
    json_t *item = append_object(page->entries);
    const char *project = entry->subject.project;
    if (!page->own || (project && g_hash_table_contains(page->own, project))) {
        put_log_entry(item, entry);
        return;
    }
    put_number(item, "seq", entry->seq);
    put_time(item, "time", entry->time);
    put_text(item, "action", "change");
    put_text(item, "pool", entry->subject.pool);
}

bool run_feed(struct call *call, const struct args *args, json_t *reply)
{
    int64_t end = ledger_site(call->ledger)->last_seq;
    int64_t seq = args->after.given ? args->after.value : end;
    if (seq > end)
        return invalid(call->failure, "after: the log ends at %" PRId64 "; was it restored?", end);
    if (args->server.wait.value > MAX_FEED_WAIT)
        return invalid(call->failure, "wait: the limit is %d seconds", MAX_FEED_WAIT);
    if (args->project && !call_may_act(call, args->project, KIND_LEASE))
        return false;
    g_autoptr(GHashTable) own = NULL;
    if (!call_visible_projects(call, &own))
        return false;

    struct page page = {call, own, put_list(reply, "entries")};
    int64_t limit = args->server.limit.given ? args->server.limit.value : USUAL_PAGE;
    int64_t stop = MIN(end, seq + MOST_SCANNED);
    /* A filter may pass over every entry, and each that it lets through is read. */
    int64_t scanned = args->pool || args->project ? stop - seq : 0;
    if (!budget_spend(ledger_budget(call->ledger),
                      scanned * WORK_A_LOOKUP + MIN(limit, stop - seq) * WORK_A_ROW))
        return true;
    struct log_filter filter = {
        .subject = {args->pool, args->project, NULL},
        .after = seq,
        .until = stop,
        .first = limit,
        .principals = true,
        .slots_as_logged = true,
    };
    if (seq < stop &&
        !store_each_log_entry(ledger_store(call->ledger), &filter, add_entry, &page, call->failure))
        return false;
    size_t count = json_array_size(page.entries);
    if ((int64_t)count == limit)
        stop = json_integer_value(json_object_get(json_array_get(page.entries, count - 1), "seq"));
    put_number(reply, "seq", stop);
    put_flag(reply, "more", stop < end);
    return true;
}

int64_t feed_patience(json_t *request, const json_t *reply)
{
    if (!json_object_get(request, "wait") || !json_is_false(json_object_get(reply, "more")) ||
        count_of(reply, "entries") > 0)
        return 0;
    struct args args = {0};
    struct failure ignored;
    fields_read(operation_find("feed")->fields, request, NULL, &args, &ignored);
    json_object_set(request, "after", json_object_get(reply, "seq"));
    return args.server.wait.value;
}
