/* Settling the requests that await approval: approving, rejecting and withdrawing them. */
#include "api/ops/approval.h"

#include <stdlib.h>
#include <string.h>

#include "admit/approval.h"
#include "api/dispatch.h"
#include "api/handlers.h"
#include "api/ops/approval_request.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/json.h"
#include "base/sorted.h"

bool reason_is_short(struct call *call, const char *reason)
{
    return !reason || strlen(reason) <= MAX_REASON_BYTES ||
           invalid(call->failure, "reason: it is longer than the limit of %d bytes",
                   MAX_REASON_BYTES);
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
        if (approval_has_lapsed(call, &row))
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

/* `reason` is NULL unless it is rejected. */
static struct promise_row conclude(struct call *call, struct pending_request *pending,
                                   enum outcome outcome, const char *reason)
{
    struct details *details = ledger_edit_details(call->ledger, &pending->terms);
    details_set_text(&details->reason, reason);
    /* A reason alone marks a rejection, so the asker's own goes with the request. */
    if (!reason && call->reason) {
        g_autoptr(json_t) stored = approval_stored(&pending->terms);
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
    struct promise_ref subject = approval_subject(pending->pool, &row);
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
    const struct promise *subject = approval_subject(pending->pool, &row).promise;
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
    g_autoptr(json_t) stored = approval_stored(&pending->terms);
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
