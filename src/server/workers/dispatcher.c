#include "server/workers/dispatcher.h"

#include <jemalloc/jemalloc.h>
#include <stdatomic.h>

#include "api/render/reply.h"
#include "api/serving/feed.h"
#include "base/json.h"
#include "base/text.h"
#include "server/workers/batch_worker.h"
#include "server/workers/log_watcher.h"
#include "server/workers/named_lock.h"
#include "server/workers/service_pool.h"
#include "server/workers/threads.h"
#include "store/store.h"

enum {
    SLOW_SERVICES = 6,
    /* Each keeps a connection, and there must be some left for everyone else. */
    MOST_WAITING = 1000,
    MOST_WAITING_EACH = 250,
    LONG_TURN_USEC = 100000,
    COMPLAINT_SECONDS = 10,
};

struct dispatcher {
    struct batch_worker *questions, *writes;
    struct service_pool *slow;
    struct named_locks *pools, *users;
    struct pool_guard guard;
    struct log_watcher *watcher;
    struct access_log *log;
    bool pretends;
    char *database;
    _Atomic int64_t complained_at;
    atomic_int calendars;
    atomic_bool unwritable, probing;
    pthread_mutex_t lock; /* for these two */
    GHashTable *waiting;  /* how many, by user */
    int all_waiting;
};

static bool start_waiting(struct dispatcher *dispatcher, const char *user)
{
    pthread_mutex_lock(&dispatcher->lock);
    int *count = g_hash_table_lookup(dispatcher->waiting, user);
    bool allowed = dispatcher->all_waiting < MOST_WAITING && (!count || *count < MOST_WAITING_EACH);
    if (allowed && !count) {
        count = g_new0(int, 1);
        g_hash_table_insert(dispatcher->waiting, g_strdup(user), count);
    }
    if (allowed) {
        ++*count;
        dispatcher->all_waiting++;
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return allowed;
}

static void turn_away(struct request *request)
{
    struct failure failure;
    failure_set(&failure, FAILURE_UNAVAILABLE, TOO_MANY_WAITING);
    request->deferral = DEFERRAL_NONE;
    json_decref(request->reply);
    request->reply = reply_of_failure(&failure, NULL);
}

static void stop_waiting(struct dispatcher *dispatcher, const char *user)
{
    pthread_mutex_lock(&dispatcher->lock);
    int *count = g_hash_table_lookup(dispatcher->waiting, user);
    if (--*count == 0)
        g_hash_table_remove(dispatcher->waiting, user);
    dispatcher->all_waiting--;
    pthread_mutex_unlock(&dispatcher->lock);
}

int dispatcher_waiting(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    int count = dispatcher->all_waiting;
    pthread_mutex_unlock(&dispatcher->lock);
    return count;
}

int dispatcher_calendars(struct dispatcher *dispatcher)
{
    return dispatcher->calendars;
}

/* An admin is trusted with every service. */
bool dispatcher_take_turn(struct dispatcher *dispatcher, const struct caller *caller,
                          struct turn *turn)
{
    if (turn->user)
        return true;
    if (!start_waiting(dispatcher, caller->user))
        return false;
    *turn = (struct turn){g_strdup(caller->user), !caller->admin, 0};
    if (turn->locked)
        named_lock(dispatcher->users, turn->user);
    turn->began = g_get_monotonic_time();
    return true;
}

static void return_free_memory(void)
{
    mallctl("arena." G_STRINGIFY(MALLCTL_ARENAS_ALL) ".purge", NULL, NULL, NULL, 0);
}

void dispatcher_end_turn(struct dispatcher *dispatcher, struct turn *turn)
{
    /* Each thread's arena would otherwise keep the most that it ever had. */
    if (turn->user && g_get_monotonic_time() - turn->began > LONG_TURN_USEC)
        return_free_memory();
    if (turn->locked)
        named_unlock(dispatcher->users, turn->user);
    if (turn->user)
        stop_waiting(dispatcher, turn->user);
    g_free(turn->user);
    *turn = (struct turn){0};
}

static struct batch_worker *worker_for(struct dispatcher *dispatcher, const struct request *request)
{
    return request_writes(request->body) ? dispatcher->writes : dispatcher->questions;
}

/* It goes back to the worker, where it can share a commit. */
static void await_pools(struct dispatcher *dispatcher, struct request *request)
{
    g_autofree char *user = g_strdup(request->caller->user);
    if (!start_waiting(dispatcher, user)) {
        turn_away(request);
        return;
    }
    for (char **pool = request->pools; *pool; pool++)
        named_locks_await(dispatcher->pools, *pool);
    batch_worker_pass(dispatcher->writes, request);
    stop_waiting(dispatcher, user);
}

static void run_slow(struct dispatcher *dispatcher, struct request *request, struct turn *turn)
{
    struct caller caller = *request->caller;
    const char *as = text_of(request->body, "as");
    if (caller.admin && as) {
        g_strlcpy(caller.user, as, sizeof caller.user);
        caller.admin = false;
    }
    if (!dispatcher_take_turn(dispatcher, &caller, turn)) {
        turn_away(request);
        return;
    }
    struct service *service = service_pool_take(dispatcher->slow);
    service_run_slow(service, request);
    service_pool_give(dispatcher->slow, service);
}

static void complain(struct dispatcher *dispatcher, const json_t *reply)
{
    int64_t now = g_get_monotonic_time();
    int64_t last = dispatcher->complained_at;
    if ((last && now - last < COMPLAINT_SECONDS * G_TIME_SPAN_SECOND) ||
        !atomic_compare_exchange_strong(&dispatcher->complained_at, &last, now))
        return;
    access_log_say(dispatcher->log, "%s", text_of(reply, "message"));
}

/* After a first try. A write that finds its pool held twice joins the queue to hold it. */
static void follow_through(struct dispatcher *dispatcher, struct request *request,
                           struct turn *turn)
{
    if (request->deferral == DEFERRAL_POOL)
        await_pools(dispatcher, request);
    if (request->deferral)
        run_slow(dispatcher, request, turn);
    g_strfreev(g_steal_pointer(&request->pools));
    if (request_writes(request->body))
        log_watcher_notify(dispatcher->watcher);
    if (request->unwritable)
        dispatcher->unwritable = true;
    const json_t *reply = request->reply;
    if (g_strcmp0(text_of(reply, "error"), failure_code_name(FAILURE_UNAVAILABLE)) == 0)
        complain(dispatcher, reply);
}

static void await_feed(struct dispatcher *dispatcher, struct request *request, struct turn *turn,
                       int64_t until)
{
    g_autofree char *user = g_strdup(request->caller->user);
    if (!start_waiting(dispatcher, user)) {
        turn_away(request);
        return;
    }
    while (feed_patience(request->body, request->reply) > 0 && g_get_monotonic_time() < until) {
        dispatcher_end_turn(dispatcher, turn);
        if (!log_watcher_wait(dispatcher->watcher, number_of(request->reply, "seq"), until))
            break;
        batch_worker_pass(dispatcher->questions, request);
        follow_through(dispatcher, request, turn);
    }
    stop_waiting(dispatcher, user);
}

void dispatcher_begin(struct dispatcher *dispatcher, struct request *request,
                      void (*tried)(void *context), void *context)
{
    batch_worker_send(worker_for(dispatcher, request), request, tried, context);
}

bool dispatcher_would_wait(const struct request *request)
{
    return request->deferral || feed_patience(request->body, request->reply) > 0;
}

void dispatcher_finish(struct dispatcher *dispatcher, struct request *request, struct turn *turn)
{
    follow_through(dispatcher, request, turn);
    int64_t patience = feed_patience(request->body, request->reply);
    if (patience > 0)
        await_feed(dispatcher, request, turn, g_get_monotonic_time() + patience * G_USEC_PER_SEC);
}

json_t *dispatcher_ask(struct dispatcher *dispatcher, struct caller *caller, json_t *body,
                       struct turn *turn)
{
    struct request request = {.body = body, .caller = caller};
    batch_worker_pass(worker_for(dispatcher, &request), &request);
    dispatcher_finish(dispatcher, &request, turn);
    return request.reply;
}

static json_t *ask_as_earmark(struct dispatcher *dispatcher, json_t *body, bool admin)
{
    struct turn turn = {0};
    json_t *reply = dispatcher_ask(dispatcher, &(struct caller){.user = "earmark", .admin = admin},
                                   body, &turn);
    dispatcher_end_turn(dispatcher, &turn);
    json_decref(body);
    return reply;
}

json_t *dispatcher_ask_as_server(struct dispatcher *dispatcher, json_t *body)
{
    return ask_as_earmark(dispatcher, body, false);
}

json_t *dispatcher_ask_as_admin(struct dispatcher *dispatcher, json_t *body)
{
    return ask_as_earmark(dispatcher, body, true);
}

bool dispatcher_can_write(struct dispatcher *dispatcher)
{
    if (dispatcher->unwritable && !atomic_exchange(&dispatcher->probing, true)) {
        dispatcher->unwritable = !store_probe(dispatcher->database, &(struct failure){0});
        dispatcher->probing = false;
    }
    return !dispatcher->unwritable;
}

static int64_t read_end(void *dispatcher)
{
    g_autoptr(json_t) reply = dispatcher_ask_as_server(dispatcher, json_pack("{ss}", "op", "feed"));
    return flag_of(reply, "ok") ? number_of(reply, "seq") : -1;
}

/* Keeps the cache loaded and caught up. The write changes nothing of its own, but logs what time
 * has done, so that the feed tells of an expiry without waiting for someone to write. That would
 * make a slow write stale. */
static void keep_up(struct dispatcher *dispatcher)
{
    json_decref(dispatcher_ask_as_server(dispatcher, json_pack("{ss}", "op", "pool.list")));
    g_autoptr(json_t) clock =
        dispatcher_ask_as_server(dispatcher, json_pack("{ss}", "op", "clock"));
    if (flag_of(clock, "ok") && !flag_of(clock, "test_clock") && !dispatcher->pretends &&
        !named_locks_any(dispatcher->pools))
        json_decref(dispatcher_ask_as_server(
            dispatcher, json_pack("{ss s[{ss}]}", "op", "atomic", "requests", "op", "pool.list")));
}

static void tick(void *context)
{
    struct dispatcher *dispatcher = context;
    keep_up(dispatcher);
    service_pool_forget_unused(dispatcher->slow);
    return_free_memory();
}

static bool is_held(void *pools, const char *pool)
{
    return named_locks_held(pools, pool);
}

static void hold(void *pools, const char *pool)
{
    named_lock(pools, pool);
}

static void release(void *pools, const char *pool)
{
    named_unlock(pools, pool);
}

struct opening {
    const char *database, *now;
    bool created;
    struct failure *failure;
};

/* All are opened at the start, lest a later one make a new database in place of a lost file. */
static struct service *open_service(struct opening *opening, const struct pool_guard *guard)
{
    struct service *service = service_create(opening->database, opening->failure);
    service_guard(service, guard);
    if ((opening->now && !service_pretend(service, opening->now, opening->failure)) ||
        !service_open(service, true, opening->failure)) {
        service_destroy(service);
        return NULL;
    }
    opening->created |= service_take_created(service);
    return service;
}

static bool open_workers(struct opening *opening, struct dispatcher *dispatcher)
{
    struct service *questions = open_service(opening, &dispatcher->guard);
    struct service *writes = questions ? open_service(opening, &dispatcher->guard) : NULL;
    if (!writes) {
        service_destroy(questions);
        return false;
    }
    service_share_cache(writes, questions);
    g_autoptr(json_t) loading = json_pack("{ss}", "op", "pool.list");
    struct exchange exchange = {loading, NULL};
    service_answer(questions, &exchange, 1);
    json_decref(exchange.reply);
    dispatcher->questions = batch_worker_create(questions);
    dispatcher->writes = batch_worker_create(writes);
    return true;
}

static bool open_services(struct opening *opening, const struct pool_guard *guard,
                          struct service_pool *services, int count)
{
    for (int i = 0; i < count; i++) {
        struct service *service = open_service(opening, guard);
        if (!service)
            return false;
        service_pool_give(services, service);
    }
    return true;
}

struct dispatcher *dispatcher_create(const char *database, const char *now, struct access_log *log,
                                     struct failure *failure)
{
    struct dispatcher *dispatcher = g_new0(struct dispatcher, 1);
    dispatcher->slow = service_pool_create();
    dispatcher->pools = named_locks_create();
    dispatcher->users = named_locks_create();
    dispatcher->guard =
        (struct pool_guard){is_held, hold, release, dispatcher->pools, &dispatcher->calendars};
    dispatcher->database = g_strdup(database);
    dispatcher->log = log;
    dispatcher->pretends = now != NULL;
    dispatcher->waiting = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pthread_mutex_init(&dispatcher->lock, NULL);
    struct opening opening = {database, now, false, failure};
    if (!open_workers(&opening, dispatcher) ||
        !open_services(&opening, &dispatcher->guard, dispatcher->slow, SLOW_SERVICES)) {
        dispatcher_destroy(dispatcher);
        return NULL;
    }
    g_autofree char *name = text_without_password(database);
    if (opening.created)
        access_log_say(log, "created the database %s", quote(name).text);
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
    service_pool_destroy(dispatcher->slow);
    named_locks_destroy(dispatcher->pools);
    named_locks_destroy(dispatcher->users);
    g_hash_table_unref(dispatcher->waiting);
    pthread_mutex_destroy(&dispatcher->lock);
    g_free(dispatcher->database);
    g_free(dispatcher);
}

void dispatcher_stop_waiting(struct dispatcher *dispatcher)
{
    log_watcher_end_waits(dispatcher->watcher);
}
