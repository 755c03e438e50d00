#include "server/workers/dispatcher.h"

#include <stdatomic.h>
#include <stdio.h>

#include "api/render/reply.h"
#include "api/serving/feed.h"
#include "base/json.h"
#include "base/text.h"
#include "server/workers/batch_worker.h"
#include "server/workers/log_watcher.h"
#include "server/workers/pool_lock.h"
#include "server/workers/service_pool.h"
#include "server/workers/threads.h"

enum {
    MOST_BRIEF_CHANGES = 100, /* in a check */
    READERS = 3,
    SLOW_SERVICES = 3,
    /* Each keeps a connection, and there must be some left for everyone else. */
    MOST_LINGERING = 1000,
    MOST_LINGERING_EACH = 250,
    COMPLAINT_SECONDS = 10,
};

struct dispatcher {
    struct batch_worker *questions, *writes;
    struct service_pool *readers, *slow;
    struct pool_locks *writing, *asking; /* by pool, for searches */
    struct haste haste;
    struct log_watcher *watcher;
    bool pretends;
    _Atomic int64_t complained_at;
    pthread_mutex_t lock;  /* for these two */
    GHashTable *lingering; /* how many, by user */
    int all_lingering;
};

bool dispatcher_is_brief(const json_t *request)
{
    static const char *const brief[] = {"check",   "clock",  "whoami",  "pool.list", "lease",
                                        "reserve", "update", "release", NULL};
    const char *op = text_of(request, "op");
    if (g_strcmp0(op, "feed") == 0)
        return !json_object_get(request, "after");
    return !op ||
           (g_strv_contains(brief, op) && count_of(request, "changes") <= MOST_BRIEF_CHANGES);
}

static bool linger(struct dispatcher *dispatcher, struct request *request)
{
    const char *user = request->caller->user;
    pthread_mutex_lock(&dispatcher->lock);
    int *count = g_hash_table_lookup(dispatcher->lingering, user);
    bool allowed =
        dispatcher->all_lingering < MOST_LINGERING && (!count || *count < MOST_LINGERING_EACH);
    if (allowed && !count) {
        count = g_new0(int, 1);
        g_hash_table_insert(dispatcher->lingering, g_strdup(user), count);
    }
    if (allowed) {
        ++*count;
        dispatcher->all_lingering++;
    }
    pthread_mutex_unlock(&dispatcher->lock);
    if (allowed)
        return true;
    struct failure failure;
    failure_set(&failure, FAILURE_UNAVAILABLE,
                "too many requests are waiting for searches or for the feed; send it again later");
    json_decref(request->reply);
    request->reply = reply_of_failure(&failure, NULL);
    return false;
}

static void stop_lingering(struct dispatcher *dispatcher, const char *user)
{
    pthread_mutex_lock(&dispatcher->lock);
    int *count = g_hash_table_lookup(dispatcher->lingering, user);
    if (--*count == 0)
        g_hash_table_remove(dispatcher->lingering, user);
    dispatcher->all_lingering--;
    pthread_mutex_unlock(&dispatcher->lock);
}

int dispatcher_lingering(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    int count = dispatcher->all_lingering;
    pthread_mutex_unlock(&dispatcher->lock);
    return count;
}

static void try_briefly(struct dispatcher *dispatcher, struct request *request)
{
    bool writes = request_writes(request->body);
    if (writes || dispatcher_is_brief(request->body)) {
        batch_worker_pass(writes ? dispatcher->writes : dispatcher->questions, request);
        return;
    }
    struct service *reader = service_pool_take(dispatcher->readers);
    service_serve(reader, &request, 1);
    service_pool_give(dispatcher->readers, reader);
}

/* A write that only waits its turn goes back to the worker, where it can share a commit. If
 * searches have kept the pool all the while, it takes the next turn as one of them. */
static void take_turn(struct dispatcher *dispatcher, struct request *request, bool writes,
                      bool first)
{
    g_autofree char *pool = g_steal_pointer(&request->deferred);
    g_autofree char *user = g_strdup(request->caller->user);
    if (!linger(dispatcher, request))
        return;
    struct pool_locks *locks = writes ? dispatcher->writing : dispatcher->asking;
    bool only_waits = first && !request->searches;
    if (only_waits) {
        pool_locks_await(locks, pool);
        try_briefly(dispatcher, request);
    } else {
        pool_lock(locks, pool);
        struct service *service = service_pool_take(dispatcher->slow);
        service_run_slow(service, request);
        service_pool_give(dispatcher->slow, service);
        pool_unlock(locks, pool);
    }
    stop_lingering(dispatcher, user);
}

static void complain(struct dispatcher *dispatcher, const json_t *reply)
{
    int64_t now = g_get_monotonic_time();
    int64_t last = dispatcher->complained_at;
    if ((last && now - last < COMPLAINT_SECONDS * G_TIME_SPAN_SECOND) ||
        !atomic_compare_exchange_strong(&dispatcher->complained_at, &last, now))
        return;
    g_autofree char *message = text_printable(text_of(reply, "message"));
    (void)fprintf(stderr, "earmark: %s\n", message);
}

/* After a first try. */
static void follow_through(struct dispatcher *dispatcher, struct request *request)
{
    bool writes = request_writes(request->body);
    for (bool first = true; request->deferred; first = false)
        take_turn(dispatcher, request, writes, first);
    if (writes)
        log_watcher_notify(dispatcher->watcher);
    const json_t *reply = request->reply;
    if (g_strcmp0(text_of(reply, "error"), failure_code_name(FAILURE_UNAVAILABLE)) == 0)
        complain(dispatcher, reply);
}

static void await_feed(struct dispatcher *dispatcher, struct request *request, int64_t until)
{
    g_autofree char *user = g_strdup(request->caller->user);
    if (!linger(dispatcher, request))
        return;
    while (feed_patience(request->body, request->reply) > 0 && g_get_monotonic_time() < until &&
           log_watcher_wait(dispatcher->watcher, number_of(request->reply, "seq"), until)) {
        try_briefly(dispatcher, request);
        follow_through(dispatcher, request);
    }
    stop_lingering(dispatcher, user);
}

void dispatcher_begin(struct dispatcher *dispatcher, struct request *request,
                      void (*tried)(void *context), void *context)
{
    batch_worker_send(request_writes(request->body) ? dispatcher->writes : dispatcher->questions,
                      request, tried, context);
}

bool dispatcher_would_wait(const struct request *request)
{
    return request->deferred || feed_patience(request->body, request->reply) > 0;
}

void dispatcher_finish(struct dispatcher *dispatcher, struct request *request)
{
    follow_through(dispatcher, request);
    int64_t patience = feed_patience(request->body, request->reply);
    if (patience > 0)
        await_feed(dispatcher, request, g_get_monotonic_time() + patience * G_USEC_PER_SEC);
}

json_t *dispatcher_ask(struct dispatcher *dispatcher, struct caller *caller, json_t *body)
{
    struct request request = {.body = body, .caller = caller};
    try_briefly(dispatcher, &request);
    dispatcher_finish(dispatcher, &request);
    return request.reply;
}

/* Takes over the request. */
static json_t *ask_as_server(struct dispatcher *dispatcher, json_t *request)
{
    json_t *reply = dispatcher_ask(dispatcher, &(struct caller){.user = "earmark"}, request);
    json_decref(request);
    return reply;
}

static int64_t read_end(void *dispatcher)
{
    g_autoptr(json_t) reply = ask_as_server(dispatcher, json_pack("{ss}", "op", "feed"));
    return flag_of(reply, "ok") ? number_of(reply, "seq") : -1;
}

/* Keeps both workers loaded and caught up. The write changes nothing of its own, but logs what time
 * has done, so that the feed tells of an expiry without waiting for someone to write. That would
 * spoil a search. */
static void tick(void *context)
{
    struct dispatcher *dispatcher = context;
    json_decref(ask_as_server(dispatcher, json_pack("{ss}", "op", "pool.list")));
    g_autoptr(json_t) clock = ask_as_server(dispatcher, json_pack("{ss}", "op", "clock"));
    if (flag_of(clock, "ok") && !flag_of(clock, "test_clock") && !dispatcher->pretends &&
        !pool_locks_any(dispatcher->writing))
        json_decref(ask_as_server(
            dispatcher, json_pack("{ss s[{ss}]}", "op", "atomic", "requests", "op", "pool.list")));
}

struct opening {
    const char *database, *now;
    bool created;
    struct failure *failure;
};

/* All are opened at the start, lest a later one make a new database in place of a lost file. */
static struct service *open_service(struct opening *opening, const struct haste *haste)
{
    struct service *service = service_create(opening->database, opening->failure);
    service_hurry(service, haste);
    if ((opening->now && !service_pretend(service, opening->now, opening->failure)) ||
        !service_open(service, opening->failure)) {
        service_destroy(service);
        return NULL;
    }
    opening->created |= service_take_created(service);
    return service;
}

static struct batch_worker *open_worker(struct opening *opening, const struct haste *haste)
{
    struct service *service = open_service(opening, haste);
    if (!service)
        return NULL;
    g_autoptr(json_t) loading = json_pack("{ss}", "op", "pool.list");
    struct exchange exchange = {loading, NULL};
    service_answer(service, &exchange, 1);
    json_decref(exchange.reply);
    return batch_worker_create(service);
}

static bool open_services(struct opening *opening, const struct haste *haste,
                          struct service_pool *services, int count)
{
    for (int i = 0; i < count; i++) {
        struct service *service = open_service(opening, haste);
        if (!service)
            return false;
        service_pool_give(services, service);
    }
    return true;
}

struct dispatcher *dispatcher_create(const char *database, const char *now, bool *created,
                                     struct failure *failure)
{
    struct dispatcher *dispatcher = g_new0(struct dispatcher, 1);
    dispatcher->readers = service_pool_create();
    dispatcher->slow = service_pool_create();
    dispatcher->writing = pool_locks_create();
    dispatcher->asking = pool_locks_create();
    dispatcher->haste = (struct haste){pool_locks_held, dispatcher->writing};
    dispatcher->pretends = now != NULL;
    dispatcher->lingering = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pthread_mutex_init(&dispatcher->lock, NULL);
    struct opening opening = {database, now, false, failure};
    dispatcher->questions = open_worker(&opening, &dispatcher->haste);
    dispatcher->writes = dispatcher->questions ? open_worker(&opening, &dispatcher->haste) : NULL;
    if (!dispatcher->writes ||
        !open_services(&opening, &dispatcher->haste, dispatcher->readers, READERS) ||
        !open_services(&opening, NULL, dispatcher->slow, SLOW_SERVICES)) {
        dispatcher_destroy(dispatcher);
        return NULL;
    }
    *created = opening.created;
    dispatcher->watcher =
        log_watcher_create((struct log_watcher_calls){read_end, tick, dispatcher});
    log_watcher_start(dispatcher->watcher);
    return dispatcher;
}

void dispatcher_destroy(struct dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    if (dispatcher->watcher)
        log_watcher_destroy(dispatcher->watcher);
    if (dispatcher->questions)
        batch_worker_destroy(dispatcher->questions);
    if (dispatcher->writes)
        batch_worker_destroy(dispatcher->writes);
    service_pool_destroy(dispatcher->readers);
    service_pool_destroy(dispatcher->slow);
    pool_locks_destroy(dispatcher->writing);
    pool_locks_destroy(dispatcher->asking);
    g_hash_table_unref(dispatcher->lingering);
    pthread_mutex_destroy(&dispatcher->lock);
    g_free(dispatcher);
}

void dispatcher_stop_waiting(struct dispatcher *dispatcher)
{
    log_watcher_end_waits(dispatcher->watcher);
}
