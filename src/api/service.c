#include "api/service.h"

#include <unistd.h>

#include "admit/hand_on.h"
#include "admit/repair/repair.h"
#include "api/dispatch.h"
#include "api/render/reply.h"
#include "api/session.h"
#include "base/json.h"
#include "ledger/optimistic.h"

enum {
    MOST_OPTIMISTIC_TRIES = 4
};

struct service *service_create(const char *database, const struct failure *trouble)
{
    struct service *service = g_new0(struct service, 1);
    service->database = g_strdup(database);
    service->no_database = *trouble;
    service->local_zone = g_time_zone_new_local();
    service->recent_zone = g_time_zone_ref(service->local_zone);
    return service;
}

void service_destroy(struct service *service)
{
    if (!service)
        return;
    ledger_unref(service->ledger);
    store_close(service->store);
    g_time_zone_unref(service->local_zone);
    g_time_zone_unref(service->recent_zone);
    g_free(service->database);
    g_free(service);
}

void service_guard(struct service *service, const struct pool_guard *guard)
{
    service->guard = guard;
}

bool service_take_created(struct service *service)
{
    bool created = service->created;
    service->created = false;
    return created;
}

int64_t service_clock(const struct service *service)
{
    if (service->pretended_now.given)
        return service->pretended_now.value;
    if (service->store)
        return store_now(service->store);
    return CLAMP(g_get_real_time() / G_USEC_PER_SEC, 0, MAX_TIME);
}

bool service_read_envelope(struct service *service, const struct request *request,
                           struct call *call, struct envelope *envelope)
{
    json_t *body = request->body;
    const struct caller *caller = request->caller;
    GTimeZone *zone = NULL;
    const json_t *now = json_object_get(body, "now");
    if (json_is_null(now))
        service->pretended_now = (struct number){0};
    else if (now && caller && !caller->may_pretend)
        return invalid(call->failure, "now: only a server started with --test-clock takes it");
    call->moment = (struct moment){service_clock(service),
                                   caller && caller->zone ? caller->zone : service->local_zone};
    bool ok = envelope_read(body, &call->moment, &zone, envelope, call->failure);
    if (zone) {
        g_time_zone_unref(service->recent_zone);
        service->recent_zone = zone;
    }
    if (ok && envelope->now.given)
        service->pretended_now = envelope->now;
    return ok;
}

bool service_pretend(struct service *service, const char *now, struct failure *failure)
{
    g_autoptr(json_t) body = json_object();
    put_text(body, "now", now);
    return service_read_envelope(service, &(struct request){.body = body},
                                 &(struct call){.failure = failure}, &(struct envelope){0});
}

/* A connection must not be used on both sides of a fork. */
bool service_open(struct service *service, bool may_create, struct failure *failure)
{
    if (service->ledger && service->opener == getpid())
        return true;
    if (!service->database) {
        *failure = service->no_database;
        return false;
    }
    ledger_unref(g_steal_pointer(&service->ledger));
    store_close(service->store);
    service->store = may_create ? store_open(service->database, &service->created, failure)
                                : store_open_existing(service->database, failure);
    if (service->store)
        service->ledger = ledger_create(advance_pool, queue_hand_on,
                                        service->guard ? service->guard->calendars : NULL);
    service->opener = getpid();
    return service->store != NULL;
}

void service_share_cache(struct service *service, struct service *other)
{
    ledger_unref(service->ledger);
    service->ledger = ledger_ref(other->ledger);
}

void service_forget_unused(struct service *service)
{
    ledger_forget_unused(service->ledger);
}

bool request_writes(const json_t *body)
{
    const char *op = text_of(body, "op");
    const struct operation *operation = op ? operation_find(op) : NULL;
    return operation && operation->access == ACCESS_WRITE && !flag_of(body, "dry_run");
}

void service_serve(struct service *service, struct request *const *requests, size_t count)
{
    session_run(&(struct session){.service = service, .budget = BUDGET_BRIEF}, requests, count);
}

/* The pools are sorted, so two requests can't each wait for the other. */
static void run_holding(struct session *session, struct request *request)
{
    const struct pool_guard *guard = session->service->guard;
    g_auto(GStrv) pools = guard ? g_strdupv(request->pools) : NULL;
    for (char **pool = pools; pool && *pool; pool++)
        guard->hold(guard->context, *pool);
    session->budget = BUDGET_HOLDING;
    session_run(session, &request, 1);
    for (char **pool = pools; pool && *pool; pool++)
        guard->release(guard->context, *pool);
}

void service_run_slow(struct service *service, struct request *request)
{
    struct optimistic optimistic = {0};
    bool may_hold = false;
    json_decref(g_steal_pointer(&request->reply));
    for (int tries = 0; tries < MOST_OPTIMISTIC_TRIES && !request->reply; tries++) {
        struct session session = {service, BUDGET_FULL, &optimistic, .may_hold = false};
        if (may_hold)
            run_holding(&session, request);
        else
            session_run(&session, &request, 1);
        may_hold = session.may_hold;
    }
    if (!request->reply && may_hold)
        run_holding(&(struct session){.service = service}, request);
    request->deferral = DEFERRAL_NONE;
    if (request->reply)
        return;
    struct failure failure;
    failure_set(&failure, FAILURE_UNAVAILABLE,
                "this takes long to decide, and others changed its pool each time meanwhile; "
                "nothing was stored, so send it again later, or ask for less at a time");
    request->reply = reply_of_failure(&failure, NULL);
}

void service_answer(struct service *service, struct exchange *exchanges, size_t count)
{
    g_autofree struct request *requests = g_new(struct request, count);
    g_autofree struct request **list = g_new(struct request *, count);
    for (size_t i = 0; i < count; i++) {
        requests[i] = (struct request){.body = exchanges[i].request, .reply = exchanges[i].reply};
        list[i] = &requests[i];
    }
    for (size_t next = 0; next < count;) {
        service_serve(service, list + next, count - next);
        while (next < count && requests[next].deferral == DEFERRAL_NONE)
            next++;
        if (next < count && requests[next].deferral == DEFERRAL_BUDGET)
            service_run_slow(service, &requests[next++]);
    }
    for (size_t i = 0; i < count; i++) {
        exchanges[i].reply = requests[i].reply;
        g_strfreev(requests[i].pools);
    }
}
