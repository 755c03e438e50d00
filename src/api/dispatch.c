#include "api/dispatch.h"

#include "admit/hand_on.h"
#include "api/render/reply.h"
#include "base/text.h"
#include "base/zone.h"

enum {
    WORK_AN_OPERATION = 500
};

bool envelope_read(json_t *request, struct moment *moment, GTimeZone **zone,
                   struct envelope *envelope, struct failure *failure)
{
    if (!json_is_object(request))
        return invalid(failure, "a request must be a JSON object, such as {\"op\":\"pool.list\"}");
    const char *tz = json_string_value(json_object_get(request, "tz"));
    if (tz) {
        *zone = zone_load(tz, failure);
        if (!*zone)
            return failed_in(failure, "tz");
        moment->zone = *zone;
    }
    return fields_read(envelope_fields, request, moment, envelope, failure);
}

const struct operation *dispatch_find(json_t *request, const struct envelope *envelope,
                                      struct failure *failure)
{
    if (!envelope->op) {
        failure_set(failure, FAILURE_INVALID, "op is missing: the operation, such as reserve");
        return NULL;
    }
    const struct operation *operation = operation_find(envelope->op);
    if (operation)
        return fields_check_known(operation->fields, envelope_fields, request, failure) ? operation
                                                                                        : NULL;
    struct guess guess = {.typed = envelope->op};
    for (size_t i = 0; (operation = operation_at(i)); i++)
        guess_offer(&guess, operation->name);
    failure_set(failure, FAILURE_INVALID, "op: there is no operation %s%s",
                quote(envelope->op).text, guess_hint(&guess).text);
    return NULL;
}

bool dispatch_authorize(struct call *call, const struct operation *operation,
                        const struct envelope *envelope)
{
    if (envelope->as &&
        !(call->role == ROLE_MEMBER && g_str_equal(envelope->as, call->cause.user))) {
        if (call->role == ROLE_MEMBER)
            return failed(call->failure, FAILURE_DENIED, "only an admin may act as another user");
        call->cause.via = call->cause.user;
        call->cause.user = envelope->as;
        call->groups = NULL;
        call->role = ROLE_MEMBER;
    }
    if (envelope->unprivileged.value)
        call->role = MIN(call->role, ROLE_UNPRIVILEGED);
    if (envelope->force.given)
        call->force = envelope->force.value;
    call->dry_run |= envelope->dry_run.value != 0;
    call->cause.action = operation->name;
    if (call->role == ROLE_ADMIN || (!call->force && !operation->for_admins))
        return true;
    return failed(call->failure, FAILURE_DENIED, "only an admin may use %s",
                  operation->for_admins ? operation->name : "force");
}

/* It fails once the budget is exceeded, which ends an `atomic`. */
static bool charge(struct call *call, const struct operation *operation)
{
    if (call->ledger && operation->scans)
        budget_allows_scan(ledger_budget(call->ledger));
    return !call->ledger || call_spend(call, WORK_AN_OPERATION);
}

static bool run(struct call *call, const struct operation *operation, json_t *request,
                json_t *reply)
{
    struct args args = {0};
    put_flag(reply, "ok", true);
    size_t mark = call->ledger ? ledger_mark(call->ledger) : 0;
    bool ok = fields_read(operation->fields, request, &call->moment, &args, call->failure) &&
              charge(call, operation) && operation->run(call, &args, reply);
    if (ok && operation->access == ACCESS_WRITE)
        queue_after_request(call, mark);
    return ok;
}

json_t *dispatch_run(struct call *call, const struct operation *operation, json_t *request)
{
    g_autoptr(json_t) reply = json_object();
    if (!run(call, operation, request, reply))
        return reply_of_failure(call->failure, reply);
    call->failure->code = FAILURE_NONE;
    return g_steal_pointer(&reply);
}

static bool check_inner(const struct operation *operation, const struct envelope *envelope,
                        struct failure *failure)
{
    if (operation->alone)
        return invalid(failure, "%s can't be part of an atomic", operation->name);
    if (envelope->now.given || envelope->key || envelope->dry_run.value)
        return invalid(failure, "now, key and dry_run belong on the atomic itself");
    return true;
}

const struct operation *dispatch_inner(struct call *call, json_t *request, GTimeZone **zone,
                                       struct args *args)
{
    struct envelope envelope = {0};
    if (!envelope_read(request, &call->moment, zone, &envelope, call->failure))
        return NULL;
    const struct operation *operation = dispatch_find(request, &envelope, call->failure);
    bool ok = operation && check_inner(operation, &envelope, call->failure) &&
              dispatch_authorize(call, operation, &envelope) && charge(call, operation) &&
              fields_read(operation->fields, request, &call->moment, args, call->failure);
    return ok ? operation : NULL;
}
