#include "api/ops/approval_request.h"

#include <stdlib.h>

#include "admit/approval.h"
#include "api/dispatch.h"
#include "api/ops/approval.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/when.h"
#include "base/zone.h"

json_t *approval_stored(const struct terms *terms)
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
    g_autoptr(json_t) stored = approval_stored(&row->terms);
    return is_update(stored);
}

bool approval_has_lapsed(const struct call *call, const struct promise_row *row)
{
    const struct pool *pool = ledger_pool(call->ledger, row->pool);
    const struct promise *namesake =
        pool && pool->calendar ? calendar_find(pool->calendar, row->project, row->name) : NULL;
    return !row_is_pending(row, call->moment.now) ||
           (approval_is_of_change(row) &&
            !(namesake && namesake->terms.serial < row->terms.serial));
}

struct promise_ref approval_subject(struct pool *pool, const struct promise_row *row)
{
    return (struct promise_ref){pool, approval_is_of_change(row)
                                          ? calendar_find(pool->calendar, row->project, row->name)
                                          : NULL};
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
    struct promise_ref subject = approval_subject(part.pool, &row);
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

void put_approval(json_t *object, const struct call *call, const struct promise_row *row)
{
    g_autoptr(json_t) stored = approval_stored(&row->terms);
    const char *reason = terms_details(&row->terms)->reason;
    json_t *approval = put_object(object, "approval");
    const char *status = reason ? "rejected" : "withdrawn";
    if (row->outcome == OUTCOME_PENDING)
        status = approval_has_lapsed(call, row) ? "lapsed" : "pending";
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
