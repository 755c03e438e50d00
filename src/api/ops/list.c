/* Looking things up: `show`, `list` and `log`. */
#include <string.h>

#include "admit/draft/draft.h"
#include "api/budgets.h"
#include "api/handlers.h"
#include "api/ops/approval.h"
#include "api/paging.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/json.h"

/* Where a promise comes in a list. */
struct sort_key {
    int64_t start;
    const char *id, *pool;
    int64_t serial;
};

struct listed {
    struct sort_key rank; /* its text is the promise's */
    json_t *promise;
};

struct listing {
    GArray *items; /* struct listed */
    const struct call *call;
    GHashTable *own;         /* the projects whose finished promises may be seen, or NULL for all */
    const char *state;       /* the only one that is wanted, or NULL */
    const char *user;        /* likewise */
    struct number serial;    /* likewise; a finished series then has its occurrences */
    bool no_changes;         /* leave out requests to change a promise */
    bool hid;                /* some were not */
    struct sort_key after;   /* with no id if the list starts at the first */
    guint most;              /* only so many of the first are needed; 0 for all */
    struct sort_key cut_off; /* what comes after this is not among them; it may have no id */
};

static void clear_listed(void *listed)
{
    json_decref(((struct listed *)listed)->promise);
}

static GArray *new_items(void)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(struct listed));
    g_array_set_clear_func(items, clear_listed);
    return items;
}

static int by_serial(const void *first, const void *second)
{
    const struct sort_key *a = first;
    const struct sort_key *b = second;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static int by_start_then_id(const void *first, const void *second)
{
    const struct sort_key *a = first;
    const struct sort_key *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    int order = strcmp(a->id, b->id);
    order = order ? order : strcmp(a->pool, b->pool);
    return order ? order : by_serial(a, b);
}

static void keep_first(struct listing *listing)
{
    g_array_sort(listing->items, by_start_then_id);
    if (listing->most == 0 || listing->items->len < listing->most)
        return;
    g_array_set_size(listing->items, listing->most);
    listing->cut_off = g_array_index(listing->items, struct listed, listing->most - 1).rank;
}

/* Finished promises are a project's usage, and block nobody. */
static bool is_private(const struct listing *listing, const struct promise_row *row)
{
    return listing->own && row->outcome != OUTCOME_OPEN &&
           !g_hash_table_contains(listing->own, row->project) &&
           g_strcmp0(terms_details(&row->terms)->guest, listing->call->cause.user) != 0;
}

static void list_promise(const struct promise_row *row, void *context)
{
    struct listing *listing = context;
    struct promise_id id;
    promise_id_set(&id, row->project, row->name);
    struct sort_key rank = {row->terms.start, id.text, row->pool, row->terms.serial};
    if ((listing->user && g_strcmp0(listing->user, row->terms.user) != 0) ||
        (listing->serial.given && listing->serial.value != row->terms.serial))
        return;
    listing->hid |= is_private(listing, row);
    if (budget_exceeded(ledger_budget(listing->call->ledger)) ||
        terms_details(&row->terms)->parent ||
        (listing->call->yarn && !terms_details(&row->terms)->yarn.user) ||
        is_private(listing, row) || (listing->no_changes && approval_is_of_change(row)) ||
        (listing->after.id && by_start_then_id(&rank, &listing->after) <= 0) ||
        (listing->cut_off.id && by_start_then_id(&rank, &listing->cut_off) > 0))
        return;
    struct listed listed = {rank, json_object()};
    put_promise(listed.promise, listing->call, row);
    budget_spend(ledger_budget(listing->call->ledger), WORK_A_ROW);
    if (listing->state && !g_str_equal(listing->state, text_of(listed.promise, "state"))) {
        json_decref(listed.promise);
        return;
    }
    if (listing->serial.given)
        put_occurrences_run(listed.promise, listing->call, row);
    listed.rank.id = text_of(listed.promise, "id");
    listed.rank.pool = text_of(listed.promise, "pool");
    g_array_append_val(listing->items, listed);
    /* Those beyond a page are freed as they come. */
    if (listing->most == 0 || (!listing->cut_off.id && listing->items->len <= listing->most))
        reply_charge(listing->call, listed.promise);
    if (listing->items->len == 2 * listing->most)
        keep_first(listing);
}

static bool list_unopen(struct call *call, const struct row_filter *filter, bool finished_too,
                        struct listing *listing)
{
    g_autoptr(GHashTable) own = NULL;
    bool ok = call_visible_projects(call, &own);
    listing->own = own;
    if (!finished_too && !listing->state)
        listing->state = promise_state_names[STATE_PENDING];
    if (ok && finished_too && call->yarn)
        ok = ledger_each_finished_for_yarn(call->ledger, filter, call->yarn->deadline_after,
                                           list_promise, listing, call->failure);
    else if (ok)
        ok = (finished_too ? ledger_each_finished : ledger_each_pending)(
            call->ledger, filter, list_promise, listing, call->failure);
    listing->own = NULL;
    return ok;
}

/* One more than the page was kept, to tell whether there is another. */
static void end_page(struct listing *listing, const struct args *args, json_t *reply)
{
    keep_first(listing);
    json_t *key = NULL;
    if (listing->most > 0 && listing->items->len == listing->most) {
        g_array_set_size(listing->items, listing->most - 1);
        struct sort_key last = g_array_index(listing->items, struct listed, listing->most - 2).rank;
        key = json_pack("[IssI]", (json_int_t)last.start, last.id, last.pool,
                        (json_int_t)last.serial);
    }
    page_put_cursor(reply, args, key);
}

static json_t *promises_of(const GArray *items)
{
    json_t *promises = json_array();
    for (guint i = 0; i < items->len; i++)
        json_array_append(promises, g_array_index(items, struct listed, i).promise);
    return promises;
}

bool run_list(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) pools = call_pools(call, args->pool);
    g_autoptr(GArray) items = new_items();
    g_autoptr(json_t) key = NULL;
    if (!pools || !page_read_cursor(call, args, "issi", &key))
        return false;
    struct number state = args->policy.state;
    struct listing listing = {
        .state = state.given ? promise_state_names[state.value] : NULL,
        .user = args->user,
        .items = items,
        .call = call,
        .after = {json_integer_value(json_array_get(key, 0)),
                  json_string_value(json_array_get(key, 1)),
                  json_string_value(json_array_get(key, 2)),
                  json_integer_value(json_array_get(key, 3))},
        .most = args->server.limit.given ? (guint)args->server.limit.value + 1 : 0,
    };
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        g_autoptr(GPtrArray) promises =
            call->yarn ? calendar_group(pool->calendar, GROUP_CONTRACTS) : pool_promises(pool);
        for (guint j = 0; j < promises->len; j++) {
            struct promise_row row = promise_row_of((struct promise_ref){pool, promises->pdata[j]});
            if ((!args->project || g_str_equal(args->project, row.project)) &&
                (!args->name || g_str_equal(args->name, row.name)))
                list_promise(&row, &listing);
        }
    }
    struct row_filter filter = {args->pool, args->project, args->name};
    if (!list_unopen(call, &filter, args->all.value || state.value >= STATE_ENDED, &listing))
        return false;
    end_page(&listing, args, reply);
    put(reply, "promises", promises_of(items));
    return true;
}

/* The unfinished occurrence, or window of a contract, that starts then. NULL on failure. */
static const struct span *occurrence_named(struct call *call, const struct promise *series,
                                           int64_t start)
{
    const struct details *details = terms_details(&series->terms);
    if (details->when.rule)
        return repeat_find(call, series,
                           terms_contract(&series->terms) ? details->contract.windows
                                                          : details->when.occurrences,
                           start);
    failure_set(call->failure, FAILURE_INVALID, "occurrence: '%s' is no series", series->id);
    return NULL;
}

bool run_show(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) parts = call_find(call, args);
    g_autoptr(GArray) items = new_items();
    struct listing listing = {
        .items = items, .call = call, .serial = args->serial, .no_changes = true};
    struct terms shown = {0};
    if (parts && args->serial.given &&
        (args->id.occurrence.given || args->start.given || args->end.given || args->duration.given))
        return invalid(call->failure, "serial shows a whole promise, so give no times with it");
    if (!parts || !call_new_times(call, args, true, &shown))
        return false;
    if (args->serial.given)
        g_array_set_size(parts, 0);
    FOR_EACH (struct promise_ref, part, parts) {
        const struct span *occurrence = NULL;
        if (args->id.occurrence.given) {
            occurrence = occurrence_named(call, part->promise, args->id.occurrence.value);
            if (!occurrence)
                return false;
            shown = (struct terms){.start = occurrence->start, .end = occurrence->end};
        }
        struct promise_row row = promise_row_of(*part);
        list_promise(&row, &listing);
        if (budget_exceeded(ledger_budget(call->ledger)))
            return true;
        json_t *promise = g_array_index(items, struct listed, items->len - 1).promise;
        put_occurrences_shown(promise, call, *part, shown.start, shown.end);
        if (occurrence)
            put_one_occurrence(promise, occurrence,
                               occurrence->start <= call->moment.now ? "active" : "scheduled");
        if (!put_requested_change(promise, call, *part))
            return false;
    }
    if (parts->len == 0) {
        struct row_filter filter = {args->pool, args->id.project, args->id.name};
        if (!list_unopen(call, &filter, true, &listing))
            return false;
        if (budget_exceeded(ledger_budget(call->ledger)))
            return true;
        if (items->len == 0 && listing.hid)
            return failed(call->failure, FAILURE_DENIED,
                          "'%s/%s' holds nothing, so only its project's members may see it",
                          filter.project, filter.name);
        if (items->len == 0)
            return failed(call->failure, FAILURE_NOT_FOUND, "there is no %spromise '%s/%s'%s%s%s",
                          args->serial.given ? "finished " : "", filter.project, filter.name,
                          args->serial.given ? " with that serial" : "", args->pool ? " in " : "",
                          args->pool ? args->pool : "");
        /* A name can be used again and again; the newest is meant. */
        g_array_sort(items, by_serial);
        g_array_remove_range(items, 0, items->len - 1);
    }
    put_parts(reply, promises_of(items));
    return true;
}

void put_log_entry(json_t *item, const struct log_row *entry)
{
    put_number(item, "seq", entry->seq);
    put_time(item, "time", entry->time);
    put_text(item, "action", entry->cause.action);
    put_text(item, "user", entry->cause.user);
    if (entry->cause.via)
        put_text(item, "via", entry->cause.via);
    if (entry->cause.forced)
        put_flag(item, "forced", true);
    if (entry->subject.terms.serial == 0) {
        put_text(item, "pool", entry->subject.pool);
        put_text(item, "project", entry->subject.project);
        put_text(item, "detail", entry->detail);
        return;
    }
    put_outline(item, &entry->subject, entry->time);
    if (entry->was.count > 0)
        put_terms(put_object(item, "was"), &entry->was);
}

struct log_listing {
    struct call *call;
    json_t *entries;
};

static void list_entry(const struct log_row *entry, void *context)
{
    const struct log_listing *listing = context;
    if (budget_exceeded(ledger_budget(listing->call->ledger)))
        return;
    json_t *item = append_object(listing->entries);
    put_log_entry(item, entry);
    reply_charge(listing->call, item);
}

bool run_log(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(json_t) key = NULL;
    int64_t limit = args->server.limit.value;
    if (!page_read_cursor(call, args, "i", &key))
        return false;
    if (args->last.value && (limit || key))
        return invalid(call->failure, "last can't go with limit or cursor");
    struct log_filter filter = {
        .subject = {args->pool, args->id.name ? args->id.project : args->project, args->id.name},
        .user = args->user,
        .after = MAX(args->after.value, json_integer_value(json_array_get(key, 0))),
        .since = args->since.value,
        .last = args->last.value,
        .first = limit ? limit + 1 : 0,
        .principals = true,
        .slots_as_logged = true,
    };
    json_t *entries = put_list(reply, "entries");
    if (!store_each_log_entry(ledger_store(call->ledger), &filter, list_entry,
                              &(struct log_listing){call, entries}, call->failure))
        return false;
    bool more = limit && json_array_remove(entries, (size_t)limit) == 0;
    page_put_cursor(
        reply, args,
        more ? json_pack("[O]", json_object_get(json_array_get(entries, (size_t)limit - 1), "seq"))
             : NULL);
    /* A removed pool still has its entries, so only an empty answer can show a mistyped name. */
    return json_array_size(entries) > 0 || !args->pool || call_pool(call, args->pool);
}
