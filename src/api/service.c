#include "api/service.h"

#include <unistd.h>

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
    ledger_destroy(service->ledger);
    g_time_zone_unref(service->local_zone);
    g_time_zone_unref(service->recent_zone);
    g_free(service->database);
    g_free(service);
}

void service_hurry(struct service *service, const struct haste *haste)
{
    service->haste = haste;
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
bool service_open(struct service *service, struct failure *failure)
{
    if (service->ledger && service->opener == getpid())
        return true;
    if (!service->database) {
        *failure = service->no_database;
        return false;
    }
    ledger_destroy(g_steal_pointer(&service->ledger));
    struct store *store = store_open(service->database, &service->created, failure);
    if (store)
        service->ledger = ledger_create(store, advance_pool);
    if (store && service->haste)
        ledger_hurry(service->ledger);
    service->opener = getpid();
    return store != NULL;
}

bool request_writes(const json_t *body)
{
    const char *op = text_of(body, "op");
    const struct operation *operation = op ? operation_find(op) : NULL;
    return operation && operation->access == ACCESS_WRITE && !flag_of(body, "dry_run");
}

void service_serve(struct service *service, struct request *const *requests, size_t count)
{
    session_run(service, NULL, requests, count);
}

void service_run_slow(struct service *service, struct request *request)
{
    for (struct optimistic optimistic = {.tries_left = MOST_OPTIMISTIC_TRIES};
         optimistic.tries_left > 0;) {
        session_run(service, &optimistic, &request, 1);
        if (request->reply)
            return;
    }
    session_run(service, NULL, &request, 1);
}

void service_answer(struct service *service, struct exchange *exchanges, size_t count)
{
    g_autofree struct request *requests = g_new(struct request, count);
    g_autofree struct request **list = g_new(struct request *, count);
    for (size_t i = 0; i < count; i++) {
        requests[i] = (struct request){.body = exchanges[i].request, .reply = exchanges[i].reply};
        list[i] = &requests[i];
    }
    service_serve(service, list, count);
    for (size_t i = 0; i < count; i++)
        exchanges[i].reply = requests[i].reply;
}
