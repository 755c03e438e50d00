#include "api/ops/approval.h"

#include <stdlib.h>
#include <string.h>

#include "admit/approval.h"
#include "api/dispatch.h"
#include "api/handlers.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/sorted.h"

enum {
    MAX_REASON_BYTES = 4096
};

static json_t *stored_request(const struct terms *terms)
{
    const char *text = terms_details(terms)->request;
    return text ? json_loads(text, 0, NULL) : NULL;
}

static bool is_update(const json_t *stored)
{
    return g_strcmp0(text_of(json_object_get(stored, "request"), "op"), "update") == 0;
}

bool approval_is_of_change(const struct promise_row *row)
{
    g_autoptr(json_t) stored = stored_request(&row->terms);
    return is_update(stored);
}

/* A change lapses with its promise too. The row's pool is loaded. */
static bool has_lapsed(const struct call *call, const struct promise_row *row)
{
    const struct pool *pool = ledger_pool(call->ledger, row->pool);
    const struct promise *namesake =
        pool && pool->calendar ? calendar_find(pool->calendar, row->project, row->name) : NULL;
    return !row_is_pending(row, call->moment.now) ||
           (approval_is_of_change(row) &&
            !(namesake && namesake->terms.serial < row->terms.serial));
}

/* A copy of a row that lasts as long as the request. */
struct pending_request {
    struct pool *pool;
    struct short_text project, name;
    struct terms terms;
};

static struct promise_row row_of(const struct pending_request *pending, enum outcome outcome)
{
    return (struct promise_row){pending->pool->row.name, pending->project.text, pending->name.text,
                                pending->terms, outcome};
}

struct pending_collector {
    struct ledger *ledger;
    GArray *pending_list;
};

static void gather(const struct promise_row *row, void *context)
{
    const struct pending_collector *gathering = context;
    struct pending_request pending = {.pool = ledger_pool(gathering->ledger, row->pool),
                                      .project = short_text_of("%s", row->project),
                                      .name = short_text_of("%s", row->name),
                                      .terms = row->terms};
    ledger_edit_details(gathering->ledger, &pending.terms);
    if (pending.pool)
        g_array_append_val(gathering->pending_list, pending);
}

static int by_serial(const void *first, const void *second)
{
    return sorted_by_first_member(&((const struct pending_request *)first)->terms.serial,
                                  &((const struct pending_request *)second)->terms.serial);
}

/* Those that are pending, oldest first, with their pools loaded. NULL on failure. */
static GArray *pending_list_of(struct call *call, struct row_filter filter)
{
    g_autoptr(GArray) pending_list = g_array_new(FALSE, FALSE, sizeof(struct pending_request));
    if (!ledger_each_pending(call->ledger, &filter, gather,
                             &(struct pending_collector){call->ledger, pending_list},
                             call->failure))
        return NULL;
    for (guint i = pending_list->len; i-- > 0;) {
        const struct pending_request *pending =
            &g_array_index(pending_list, struct pending_request, i);
        struct promise_row row = row_of(pending, OUTCOME_PENDING);
        if (!ledger_load(call->ledger, pending->pool, call->failure))
            return NULL;
        if (has_lapsed(call, &row))
            g_array_remove_index_fast(pending_list, i);
    }
    g_array_sort(pending_list, by_serial);
    return g_steal_pointer(&pending_list);
}

/* Those with the request's id. */
static GArray *pending_list_for(struct call *call, const struct args *args)
{
    return pending_list_of(call, (struct row_filter){args->pool, args->id.project, args->id.name});
}

/* `reason` may be NULL. */
static struct promise_row conclude(struct call *call, struct pending_request *pending,
                                   enum outcome outcome, const char *reason)
{
    details_set_text(&ledger_edit_details(call->ledger, &pending->terms)->reason, reason);
    struct promise_row row = row_of(pending, outcome);
    return ledger_record(call->ledger, pending->pool, &row, &call->cause);
}

static char *request_text(const struct call *call, const char *op, const struct args *args,
                          struct promise_ref part)
{
    const struct terms *terms = &part.promise->terms;
    g_autoptr(json_t) stored = json_object();
    put_text(stored, "user", call->cause.user);
    if (terms->end != NEVER)
        put_ratio(stored, "core_hours", area_during(part.pool, terms, 0), HOUR);
    json_t *request = put_object(stored, "request");
    put_text(request, "op", op);
    fields_write(operation_find(op)->fields, args, request);
    if (terms_details(terms)->when.zone)
        put_text(request, "tz", terms_details(terms)->when.zone);
    /* A series keeps the time of day at which it was asked for. */
    if (terms_details(terms)->when.rule && !args->id.name) {
        const char *field = terms_contract(terms) ? "arrival" : "start";
        if (!json_object_get(request, field))
            put_number(request, field, call->moment.now);
    }
    return json_dumps(stored, JSON_COMPACT);
}

void approval_await(struct call *call, const char *op, const struct args *args,
                    struct promise_ref part, size_t mark, json_t *reply)
{
    struct short_text project = short_text_of("%s", part.promise->project);
    struct short_text name = short_text_of("%s", part.promise->name);
    struct promise_row row = {part.pool->row.name, project.text, name.text, part.promise->terms,
                              OUTCOME_PENDING};
    row.terms.serial = 0;
    struct details *details = ledger_edit_details(call->ledger, &row.terms);
    char *request = request_text(call, op, args, part);
    details_set_text(&details->request, request);
    free(request);
    details_set_text(&details->enforcement, NULL);
    details_set_array(&details->placement, NULL);
    details_set_array(&details->core_ids, NULL);
    ledger_undo_to(call->ledger, mark);
    row = ledger_record(call->ledger, part.pool, &row, &call->cause);
    put_promise(reply, call, &row);
}

bool approval_leaves_name(struct call *call, const struct pool *pool, const char *project,
                          const char *name)
{
    g_autoptr(GArray) namesakes =
        pending_list_of(call, (struct row_filter){pool->row.name, project, name});
    return namesakes &&
           (namesakes->len == 0 ||
            invalid(call->failure,
                    "name: '%s/%s' awaits approval in %s; release that, or choose another name",
                    project, name, pool->row.name));
}

bool approval_withdraw(struct call *call, const struct args *args, const GArray *open,
                       json_t *released)
{
    g_autoptr(GArray) pending_list = pending_list_for(call, args);
    FOR_EACH (struct pending_request, pending, pending_list) {
        if (!call_may_act(call, args->id.project, KIND_RESERVATION))
            return false;
        struct promise_row row = conclude(call, pending, OUTCOME_CANCELLED, NULL);
        if (open->len == 0 || !approval_is_of_change(&row))
            put_promise(append_object(released), call, &row);
    }
    return pending_list != NULL;
}

bool approval_withdraw_change(struct call *call, const struct args *args, json_t *reply)
{
    if (args->occurrence.given)
        return invalid(call->failure, "pending_change can't go with occurrence");
    g_autoptr(GArray) parts = call_parts(call, args);
    g_autoptr(GArray) pending_list = parts && call_may_act(call, args->id.project, KIND_RESERVATION)
                                         ? pending_list_for(call, args)
                                         : NULL;
    if (!pending_list)
        return false;
    g_autoptr(json_t) withdrawn = json_array();
    FOR_EACH (struct pending_request, pending, pending_list) {
        struct promise_row row = row_of(pending, OUTCOME_PENDING);
        if (!approval_is_of_change(&row))
            continue;
        row = conclude(call, pending, OUTCOME_CANCELLED, NULL);
        put_promise(append_object(withdrawn), call, &row);
    }
    if (json_array_size(withdrawn) == 0)
        return invalid(call->failure, "pending_change: no change of '%s/%s' awaits approval",
                       args->id.project, args->id.name);
    put_parts(reply, g_steal_pointer(&withdrawn));
    return true;
}

bool approval_supersede(struct call *call, const GArray *parts)
{
    FOR_EACH (const struct promise_ref, part, parts) {
        struct promise_row row = promise_row_of(*part);
        g_autoptr(GArray) pending_list =
            pending_list_of(call, (struct row_filter){row.pool, row.project, row.name});
        if (!pending_list)
            return false;
        FOR_EACH (struct pending_request, pending, pending_list)
            conclude(call, pending, OUTCOME_CANCELLED, NULL);
    }
    return true;
}

bool approval_reject_all(struct call *call, struct pool *pool)
{
    g_autoptr(GArray) pending_list =
        pending_list_of(call, (struct row_filter){.pool = pool->row.name});
    FOR_EACH (struct pending_request, pending, pending_list)
        conclude(call, pending, OUTCOME_CANCELLED, "its pool was removed");
    return pending_list != NULL;
}

void put_approval(json_t *object, const struct call *call, const struct promise_row *row)
{
    g_autoptr(json_t) stored = stored_request(&row->terms);
    const char *reason = terms_details(&row->terms)->reason;
    json_t *approval = put_object(object, "approval");
    const char *status = reason ? "rejected" : "withdrawn";
    if (row->outcome == OUTCOME_PENDING)
        status = has_lapsed(call, row) ? "lapsed" : "pending";
    if (g_str_equal(status, "lapsed"))
        put_text(object, "state", "cancelled");
    put_text(approval, "status", status);
    put_text(approval, "user", text_of(stored, "user"));
    put_flag(approval, "change", is_update(stored));
    json_object_set(approval, "core_hours",
                    json_object_get(stored, "core_hours") ? json_object_get(stored, "core_hours")
                                                          : json_null());
    if (reason && *reason)
        put_text(object, "reason", reason);
}

struct latest {
    const struct call *call;
    json_t *promise;
    int64_t serial;
};

static void note_change(const struct promise_row *row, void *context)
{
    struct latest *latest = context;
    if (row->terms.serial < latest->serial || !approval_is_of_change(row))
        return;
    latest->serial = row->terms.serial;
    put_promise(put_object(latest->promise, "change"), latest->call, row);
}

bool put_requested_change(json_t *object, struct call *call, struct promise_ref part)
{
    struct failure not_a_member;
    struct call asking = *call;
    asking.failure = &not_a_member;
    struct row_filter filter = {part.pool->row.name, part.promise->project, part.promise->name};
    bool asks_approval = part.pool->row.rules.approval_above != NEVER;
    return !call_may_act(&asking, filter.project, KIND_RESERVATION) ||
           (asks_approval ? ledger_each_finished : ledger_each_pending)(
               call->ledger, &filter, note_change,
               &(struct latest){call, object, part.promise->terms.serial}, call->failure);
}

static GArray *pending_list_named(struct call *call, const struct args *args)
{
    g_autoptr(GArray) pending_list = pending_list_for(call, args);
    if (!pending_list || pending_list->len > 0)
        return g_steal_pointer(&pending_list);
    g_autoptr(GArray) parts = call_parts(call, args);
    if (parts)
        failure_set(call->failure, FAILURE_INVALID, "'%s/%s' doesn't await approval",
                    args->id.project, args->id.name);
    return NULL;
}

/* It is admitted under its asker's limits, and is that user's promise. */
static bool run_pending(const struct call *call, const struct pending_request *pending,
                        json_t *reply)
{
    g_autoptr(json_t) stored = stored_request(&pending->terms);
    g_autoptr(GTimeZone) zone = NULL;
    struct call asker = *call;
    struct args args = {0};
    const struct operation *operation =
        dispatch_inner(&asker, json_object_get(stored, "request"), &zone, &args);
    asker.role = ROLE_UNPRIVILEGED;
    asker.approved = true;
    asker.cause =
        (struct cause){call->cause.action, text_of(stored, "user"), call->cause.user, false};
    return operation && operation->run(&asker, &args, reply);
}

bool run_approve(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) pending_list = pending_list_named(call, args);
    g_autoptr(json_t) approved = json_array();
    FOR_EACH (struct pending_request, pending, pending_list) {
        json_t *outcome = append_object(approved);
        conclude(call, pending, OUTCOME_APPROVED, NULL);
        if (!run_pending(call, pending, outcome)) {
            json_object_update(reply, outcome);
            return false;
        }
    }
    if (pending_list)
        put_parts(reply, g_steal_pointer(&approved));
    return pending_list != NULL;
}

bool run_reject(struct call *call, const struct args *args, json_t *reply)
{
    const char *reason = args->policy.reason ? args->policy.reason : "";
    if (strlen(reason) > MAX_REASON_BYTES)
        return invalid(call->failure, "reason: it is longer than the limit of %d bytes",
                       MAX_REASON_BYTES);
    g_autoptr(GArray) pending_list = pending_list_named(call, args);
    g_autoptr(json_t) rejected = json_array();
    FOR_EACH (struct pending_request, pending, pending_list) {
        struct promise_row row = conclude(call, pending, OUTCOME_CANCELLED, reason);
        put_promise(append_object(rejected), call, &row);
    }
    if (pending_list)
        put_parts(reply, g_steal_pointer(&rejected));
    return pending_list != NULL;
}
