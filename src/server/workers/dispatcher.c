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
    SURVEYORS = 3,
    SEARCHERS = 3,
    /* Each keeps a connection, and there must be some left for everyone else. */
    MOST_LINGERING = 1000,
    MOST_LINGERING_EACH = 250,
    COMPLAINT_SECONDS = 10,
};

struct crew {
    struct batch_worker *questions, *writes;
    struct spares *surveyors, *searchers;
    struct turns *writing, *asking; /* by pool, for searches */
    struct haste haste;
    struct lookout *lookout;
    bool pretends;
    _Atomic int64_t complained_at;
    pthread_mutex_t lock;  /* for these two */
    GHashTable *lingering; /* how many, by user */
    int all_lingering;
};

bool crew_is_brief(const json_t *request)
{
    static const char *const brief[] = {"check",   "clock",  "whoami",  "pool.list", "lease",
                                        "reserve", "update", "release", NULL};
    const char *op = text_of(request, "op");
    if (g_strcmp0(op, "feed") == 0)
        return !json_object_get(request, "after");
    return !op ||
           (g_strv_contains(brief, op) && count_of(request, "changes") <= MOST_BRIEF_CHANGES);
}

static bool linger(struct crew *crew, struct errand *errand)
{
    const char *user = errand->caller->user;
    pthread_mutex_lock(&crew->lock);
    int *count = g_hash_table_lookup(crew->lingering, user);
    bool allowed = crew->all_lingering < MOST_LINGERING && (!count || *count < MOST_LINGERING_EACH);
    if (allowed && !count) {
        count = g_new0(int, 1);
        g_hash_table_insert(crew->lingering, g_strdup(user), count);
    }
    if (allowed) {
        ++*count;
        crew->all_lingering++;
    }
    pthread_mutex_unlock(&crew->lock);
    if (allowed)
        return true;
    struct failure failure;
    failure_set(&failure, FAILURE_UNAVAILABLE,
                "too many requests are waiting for searches or for the feed; send it again later");
    json_decref(errand->exchange.reply);
    errand->exchange.reply = reply_of_failure(&failure, NULL);
    return false;
}

static void stop_lingering(struct crew *crew, const char *user)
{
    pthread_mutex_lock(&crew->lock);
    int *count = g_hash_table_lookup(crew->lingering, user);
    if (--*count == 0)
        g_hash_table_remove(crew->lingering, user);
    crew->all_lingering--;
    pthread_mutex_unlock(&crew->lock);
}

int crew_lingering(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    int count = crew->all_lingering;
    pthread_mutex_unlock(&crew->lock);
    return count;
}

static void try_briefly(struct crew *crew, struct errand *errand)
{
    bool writes = request_writes(errand->exchange.request);
    if (writes || crew_is_brief(errand->exchange.request)) {
        lane_pass(writes ? crew->writes : crew->questions, errand);
        return;
    }
    struct service *surveyor = spares_take(crew->surveyors);
    service_serve(surveyor, &errand, 1);
    spares_give(crew->surveyors, surveyor);
}

/* A write that only waits its turn goes back to the lane, where it can share a commit. If searches
 * have kept the pool all the while, it takes the next turn as one of them. */
static void take_turn(struct crew *crew, struct errand *errand, bool writes, bool first)
{
    g_autofree char *pool = g_steal_pointer(&errand->put_off);
    g_autofree char *user = g_strdup(errand->caller->user);
    if (!linger(crew, errand))
        return;
    struct turns *turns = writes ? crew->writing : crew->asking;
    bool only_waits = first && !errand->searches;
    if (only_waits) {
        turns_await(turns, pool);
        try_briefly(crew, errand);
    } else {
        turns_take(turns, pool);
        struct service *searcher = spares_take(crew->searchers);
        service_run_slow(searcher, errand);
        spares_give(crew->searchers, searcher);
        turns_end(turns, pool);
    }
    stop_lingering(crew, user);
}

static void complain(struct crew *crew, const json_t *reply)
{
    int64_t now = g_get_monotonic_time();
    int64_t last = crew->complained_at;
    if ((last && now - last < COMPLAINT_SECONDS * G_TIME_SPAN_SECOND) ||
        !atomic_compare_exchange_strong(&crew->complained_at, &last, now))
        return;
    g_autofree char *message = text_printable(text_of(reply, "message"));
    (void)fprintf(stderr, "earmark: %s\n", message);
}

/* After a first try. */
static void follow_through(struct crew *crew, struct errand *errand)
{
    bool writes = request_writes(errand->exchange.request);
    for (bool first = true; errand->put_off; first = false)
        take_turn(crew, errand, writes, first);
    if (writes)
        lookout_nudge(crew->lookout);
    const json_t *reply = errand->exchange.reply;
    if (g_strcmp0(text_of(reply, "error"), failure_code_name(FAILURE_UNAVAILABLE)) == 0)
        complain(crew, reply);
}

static void await_feed(struct crew *crew, struct errand *errand, int64_t until)
{
    struct exchange *exchange = &errand->exchange;
    g_autofree char *user = g_strdup(errand->caller->user);
    if (!linger(crew, errand))
        return;
    while (feed_patience(exchange->request, exchange->reply) > 0 &&
           g_get_monotonic_time() < until &&
           lookout_wait(crew->lookout, number_of(exchange->reply, "seq"), until)) {
        try_briefly(crew, errand);
        follow_through(crew, errand);
    }
    stop_lingering(crew, user);
}

void crew_begin(struct crew *crew, struct errand *errand, void (*tried)(void *context),
                void *context)
{
    lane_send(request_writes(errand->exchange.request) ? crew->writes : crew->questions, errand,
              tried, context);
}

bool crew_would_wait(const struct errand *errand)
{
    return errand->put_off || feed_patience(errand->exchange.request, errand->exchange.reply) > 0;
}

void crew_finish(struct crew *crew, struct errand *errand)
{
    follow_through(crew, errand);
    int64_t patience = feed_patience(errand->exchange.request, errand->exchange.reply);
    if (patience > 0)
        await_feed(crew, errand, g_get_monotonic_time() + patience * G_USEC_PER_SEC);
}

json_t *crew_ask(struct crew *crew, struct caller *caller, json_t *request)
{
    struct errand errand = {.exchange.request = request, .caller = caller};
    try_briefly(crew, &errand);
    crew_finish(crew, &errand);
    return errand.exchange.reply;
}

/* Takes over the request. */
static json_t *ask_as_server(struct crew *crew, json_t *request)
{
    json_t *reply = crew_ask(crew, &(struct caller){.user = "earmark"}, request);
    json_decref(request);
    return reply;
}

static int64_t read_end(void *crew)
{
    g_autoptr(json_t) reply = ask_as_server(crew, json_pack("{ss}", "op", "feed"));
    return flag_of(reply, "ok") ? number_of(reply, "seq") : -1;
}

/* Keeps both lanes loaded and caught up. The write changes nothing of its own, but logs what time
 * has done, so that the feed tells of an expiry without waiting for someone to write. That would
 * spoil a search. */
static void do_rounds(void *context)
{
    struct crew *crew = context;
    json_decref(ask_as_server(crew, json_pack("{ss}", "op", "pool.list")));
    g_autoptr(json_t) clock = ask_as_server(crew, json_pack("{ss}", "op", "clock"));
    if (flag_of(clock, "ok") && !flag_of(clock, "test_clock") && !crew->pretends &&
        !turns_any(crew->writing))
        json_decref(ask_as_server(
            crew, json_pack("{ss s[{ss}]}", "op", "atomic", "requests", "op", "pool.list")));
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

static struct batch_worker *open_lane(struct opening *opening, const struct haste *haste)
{
    struct service *service = open_service(opening, haste);
    if (!service)
        return NULL;
    g_autoptr(json_t) loading = json_pack("{ss}", "op", "pool.list");
    struct exchange exchange = {loading, NULL};
    service_answer(service, &exchange, 1);
    json_decref(exchange.reply);
    return lane_create(service);
}

static bool open_spares(struct opening *opening, const struct haste *haste, struct spares *spares,
                        int count)
{
    for (int i = 0; i < count; i++) {
        struct service *service = open_service(opening, haste);
        if (!service)
            return false;
        spares_give(spares, service);
    }
    return true;
}

struct crew *crew_create(const char *database, const char *now, bool *created,
                         struct failure *failure)
{
    struct crew *crew = g_new0(struct crew, 1);
    crew->surveyors = spares_create();
    crew->searchers = spares_create();
    crew->writing = turns_create();
    crew->asking = turns_create();
    crew->haste = (struct haste){turns_held, crew->writing};
    crew->pretends = now != NULL;
    crew->lingering = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pthread_mutex_init(&crew->lock, NULL);
    struct opening opening = {database, now, false, failure};
    crew->questions = open_lane(&opening, &crew->haste);
    crew->writes = crew->questions ? open_lane(&opening, &crew->haste) : NULL;
    if (!crew->writes || !open_spares(&opening, &crew->haste, crew->surveyors, SURVEYORS) ||
        !open_spares(&opening, NULL, crew->searchers, SEARCHERS)) {
        crew_destroy(crew);
        return NULL;
    }
    *created = opening.created;
    crew->lookout = lookout_create((struct duties){read_end, do_rounds, crew});
    lookout_start(crew->lookout);
    return crew;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    if (crew->lookout)
        lookout_destroy(crew->lookout);
    if (crew->questions)
        lane_destroy(crew->questions);
    if (crew->writes)
        lane_destroy(crew->writes);
    spares_destroy(crew->surveyors);
    spares_destroy(crew->searchers);
    turns_destroy(crew->writing);
    turns_destroy(crew->asking);
    g_hash_table_unref(crew->lingering);
    pthread_mutex_destroy(&crew->lock);
    g_free(crew);
}

void crew_stop_waiting(struct crew *crew)
{
    lookout_dismiss(crew->lookout);
}
