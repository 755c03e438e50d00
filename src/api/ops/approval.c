#include "api/ops/approval.h"

#include "base/when.h"
#include "base/zone.h"

#include <stdlib.h>
#include <string.h>

#include "admit/approval.h"
#include "api/dispatch.h"
#include "api/handlers.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/sorted.h"

bool reason_is_short(struct call *call, const char *reason)
{
    return !reason || strlen(reason) <= MAX_REASON_BYTES ||
           invalid(call->failure, "reason: it is longer than the limit of %d bytes",
                   MAX_REASON_BYTES);
}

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
    return (struct promise_row){pending->pool->row.name,
                                pending->project.text,
                                pending->name.text,
                                pending->terms,
                                outcome,
                                NULL};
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
    if (!pending.pool)
        return;
    pending.terms.user = pool_keep_user(pending.pool, row->terms.user);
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

/* The promise that it would change. There is none for a new one. */
static struct promise_ref subject_of(struct pool *pool, const struct promise_row *row)
{
    return (struct promise_ref){pool, approval_is_of_change(row)
                                          ? calendar_find(pool->calendar, row->project, row->name)
                                          : NULL};
}

/* `reason` is NULL unless it is rejected. */
static struct promise_row conclude(struct call *call, struct pending_request *pending,
                                   enum outcome outcome, const char *reason)
{
    struct details *details = ledger_edit_details(call->ledger, &pending->terms);
    details_set_text(&details->reason, reason);
    /* A reason alone marks a rejection, so the asker's own goes with the request. */
    if (!reason && call->reason) {
        g_autoptr(json_t) stored = stored_request(&pending->terms);
        put_text(stored, "reason", call->reason);
        char *request = json_dumps(stored, JSON_COMPACT);
        details_set_text(&details->request, request);
        free(request);
    }
    struct promise_row row = row_of(pending, outcome);
    return ledger_record(call->ledger, pending->pool, &row, &call->cause);
}

/* The same, where nothing else is about to raise the revision of the promise that it would change.
 */
static struct promise_row turn_down(struct call *call, struct pending_request *pending,
                                    const char *reason)
{
    struct promise_row row = conclude(call, pending, OUTCOME_CANCELLED, reason);
    struct promise_ref subject = subject_of(pending->pool, &row);
    if (subject.promise)
        ledger_revise_promise(call->ledger, subject, &call->cause);
    return row;
}

/* A change goes by its own revision, as `list` has it, and by its promise's, as `show` has it. */
static bool have_revision(struct call *call, const struct args *args, const GArray *pending_list,
                          json_t *reply)
{
    int64_t own = 1;
    FOR_EACH (const struct pending_request, pending, pending_list)
        own += pending->terms.revision - 1;
    if (!args->if_revision.given || args->if_revision.value == own)
        return true;
    g_autoptr(GArray) open = call_find(call, args);
    return open && call_has_revision(call, args, open->len ? revision_of_parts(open) : own, reply);
}

static void note_revision(const struct promise_row *row, void *highest)
{
    if (terms_details(&row->terms)->request)
        *(int32_t *)highest = MAX(*(int32_t *)highest, row->terms.revision);
}

/* An item of `except`, which has been read, as it reads the same on any later day. */
static struct short_text lasting_date(const struct call *call, const json_t *item)
{
    struct span stretch = {0};
    when_parse_stretch(json_string_value(item), call->moment.now, call->moment.zone, &stretch.start,
                       &stretch.end, call->failure);
    if (stretch.end == stretch.start + 1)
        return instant_utc(stretch.start);
    return short_text_of("%.10s", instant_utc(zone_to_wall(call->moment.zone, stretch.start)).text);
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
    json_t *except = args->except ? put_list(request, "except") : NULL;
    for (size_t i = 0; i < json_array_size(args->except); i++)
        append_text(except, lasting_date(call, json_array_get(args->except, i)).text);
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

bool approval_await(struct call *call, const char *op, const struct args *args,
                    struct promise_ref part, size_t mark, json_t *reply)
{
    struct short_text project = short_text_of("%s", part.promise->project);
    struct short_text name = short_text_of("%s", part.promise->name);
    struct promise_row row = {part.pool->row.name, project.text,    name.text,
                              part.promise->terms, OUTCOME_PENDING, NULL};
    row.terms.serial = 0;
    /* A request lapses at its end, which for an overdue lease has passed. */
    if (terms_overdue(&row.terms, call->moment.now))
        row.terms.end = part.promise->held_until;
    struct details *details = ledger_edit_details(call->ledger, &row.terms);
    char *request = request_text(call, op, args, part);
    details_set_text(&details->request, request);
    free(request);
    details_set_text(&details->enforcement, NULL);
    details_set_array(&details->placement, NULL);
    details_forget_ids(details);
    ledger_undo_to(call->ledger, mark);
    struct promise_ref subject = subject_of(part.pool, &row);
    if (subject.promise) {
        ledger_revise_promise(call->ledger, subject, &call->cause);
        row.terms.revision = subject.promise->terms.revision;
    } else {
        /* So an admin who has read an earlier request of this name can't approve this one unread.
         */
        row.terms.revision = 0;
        if (!ledger_each_finished(call->ledger,
                                  &(struct row_filter){row.pool, row.project, row.name},
                                  note_revision, &row.terms.revision, call->failure))
            return false;
        row.terms.revision++;
    }
    row = ledger_record(call->ledger, part.pool, &row, &call->cause);
    put_promise(reply, call, &row);
    return true;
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

/* A pending change goes with its promise, whoever asked for it. The same id may be someone else's
 * in another pool. */
static bool may_withdraw(struct call *call, const struct pending_request *pending)
{
    struct promise_row row = row_of(pending, OUTCOME_PENDING);
    const struct promise *subject = subject_of(pending->pool, &row).promise;
    return call_may_change(call, row.project, subject ? &subject->terms : &pending->terms);
}

bool approval_withdraw(struct call *call, const struct args *args, const GArray *open,
                       json_t *released, json_t *reply)
{
    g_autoptr(GArray) pending_list = pending_list_for(call, args);
    if (pending_list && pending_list->len > 0 && !have_revision(call, args, pending_list, reply))
        return false;
    FOR_EACH (struct pending_request, pending, pending_list) {
        if (!may_withdraw(call, pending))
            return false;
        struct promise_row row = conclude(call, pending, OUTCOME_CANCELLED, NULL);
        if (open->len == 0 || !approval_is_of_change(&row))
            put_promise(append_object(released), call, &row);
    }
    return pending_list != NULL;
}

bool approval_withdraw_change(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) parts = call_parts(call, args);
    g_autoptr(GArray) pending_list = parts && call_may_act(call, args->id.project, KIND_RESERVATION)
                                         ? pending_list_for(call, args)
                                         : NULL;
    if (!pending_list || !have_revision(call, args, pending_list, reply))
        return false;
    g_autoptr(json_t) withdrawn = json_array();
    FOR_EACH (struct pending_request, pending, pending_list) {
        struct promise_row row = row_of(pending, OUTCOME_PENDING);
        if (!approval_is_of_change(&row))
            continue;
        if (!may_withdraw(call, pending))
            return false;
        row = turn_down(call, pending, NULL);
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
            turn_down(call, pending, NULL);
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

    if (text_of(stored, "reason"))
        put_text(object, "reason", text_of(stored, "reason"));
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
    bool asks_approval = part.pool->row.rules.approval_above != NEVER ||
                         part.pool->row.rules.approval_longer != NEVER;
    return !call_may_act(&asking, filter.project, KIND_RESERVATION) ||
           (asks_approval ? ledger_each_finished : ledger_each_pending)(
               call->ledger, &filter, note_change,
               &(struct latest){call, object, part.promise->terms.serial}, call->failure);
}

static GArray *pending_list_named(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) pending_list = pending_list_for(call, args);
    if (!pending_list)
        return NULL;
    if (pending_list->len > 0)
        return have_revision(call, args, pending_list, reply) ? g_steal_pointer(&pending_list)
                                                              : NULL;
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
    /* Version 0.1.0 let YARN's routes leave a request waiting, with their data as its note. */
    const struct yarn_origin *origin = &terms_details(&pending->terms)->yarn;
    struct yarn_context yarn = {origin->user, origin->submission, 0};
    if (origin->user && g_strcmp0(args.note, origin->submission) == 0) {
        asker.yarn = &yarn;
        args.note = NULL;
    }
    asker.revision = pending->terms.revision;
    args.if_revision.given = false;
    asker.cause =
        (struct cause){call->cause.action, text_of(stored, "user"), call->cause.user, false};
    return operation && operation->run(&asker, &args, reply);
}

bool run_approve(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) pending_list = pending_list_named(call, args, reply);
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
    g_autoptr(GArray) pending_list =
        reason_is_short(call, reason) ? pending_list_named(call, args, reply) : NULL;
    g_autoptr(json_t) rejected = json_array();
    FOR_EACH (struct pending_request, pending, pending_list) {
        struct promise_row row = turn_down(call, pending, reason);
        put_promise(append_object(rejected), call, &row);
    }
    if (pending_list)
        put_parts(reply, g_steal_pointer(&rejected));
    return pending_list != NULL;
}
