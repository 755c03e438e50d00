#include "server/workers/log_watcher.h"

#include "api/serving/feed.h"
#include "server/workers/threads.h"

enum {
    TICK_USEC = 5 * G_USEC_PER_SEC,
    LEAST_GAP_USEC = 20000, /* between looks, however often the server writes */
};

struct log_watcher {
    struct log_watcher_calls calls;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake, looked;
    int waiters;
    bool notified, waits_ended, finished;
    int64_t end, looked_at; /* what the last look saw, and when it began */
};

static int64_t next_look(const struct log_watcher *watcher)
{
    if (watcher->waiters == 0)
        return INT64_MAX;
    return watcher->looked_at + (watcher->notified ? LEAST_GAP_USEC : FEED_POLL_USEC);
}

static void look(struct log_watcher *watcher, int64_t now)
{
    watcher->notified = false;
    pthread_mutex_unlock(&watcher->lock);
    int64_t end = watcher->calls.read_end(watcher->calls.context);
    pthread_mutex_lock(&watcher->lock);
    if (end != watcher->end)
        pthread_cond_broadcast(&watcher->looked);
    watcher->end = end;
    watcher->looked_at = now;
}

static void *run(void *context)
{
    struct log_watcher *watcher = context;
    int64_t next_tick = g_get_monotonic_time() + TICK_USEC;
    pthread_mutex_lock(&watcher->lock);
    while (!watcher->finished) {
        int64_t now = g_get_monotonic_time();
        if (now >= next_tick) {
            pthread_mutex_unlock(&watcher->lock);
            watcher->calls.tick(watcher->calls.context);
            pthread_mutex_lock(&watcher->lock);
            next_tick = g_get_monotonic_time() + TICK_USEC;
        } else if (now >= next_look(watcher)) {
            look(watcher, now);
        } else {
            wait_until(&watcher->wake, &watcher->lock, MIN(next_tick, next_look(watcher)));
        }
    }
    pthread_mutex_unlock(&watcher->lock);
    return NULL;
}

struct log_watcher *log_watcher_create(struct log_watcher_calls calls)
{
    struct log_watcher *watcher = g_new0(struct log_watcher, 1);
    watcher->calls = calls;
    waiting_init(&watcher->lock, &watcher->wake);
    condition_init(&watcher->looked);
    return watcher;
}

void log_watcher_start(struct log_watcher *watcher)
{
    watcher->thread = start_thread(run, watcher);
}

void log_watcher_destroy(struct log_watcher *watcher)
{
    stop_thread(watcher->thread, &watcher->lock, &watcher->wake, &watcher->finished);
    pthread_cond_destroy(&watcher->looked);
    waiting_clear(&watcher->lock, &watcher->wake);
    g_free(watcher);
}

void log_watcher_notify(struct log_watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    if (!watcher->notified && watcher->waiters > 0)
        pthread_cond_signal(&watcher->wake);
    watcher->notified = true;
    pthread_mutex_unlock(&watcher->lock);
}

/* A look that began before the wait may be older than what the waiter has seen, so there a lower
 * end is no news. */
static bool has_news(const struct log_watcher *watcher, int64_t seq, int64_t since)
{
    return watcher->end > seq || (watcher->end != seq && watcher->looked_at > since);
}

bool log_watcher_wait(struct log_watcher *watcher, int64_t seq, int64_t until)
{
    int64_t since = g_get_monotonic_time();
    pthread_mutex_lock(&watcher->lock);
    if (watcher->waiters++ == 0)
        pthread_cond_signal(&watcher->wake);
    while (!has_news(watcher, seq, since) && !watcher->waits_ended &&
           g_get_monotonic_time() < until)
        wait_until(&watcher->looked, &watcher->lock, until);
    watcher->waiters--;
    bool news = has_news(watcher, seq, since) && !watcher->waits_ended;
    pthread_mutex_unlock(&watcher->lock);
    return news;
}

void log_watcher_end_waits(struct log_watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    watcher->waits_ended = true;
    pthread_cond_broadcast(&watcher->looked);
    pthread_mutex_unlock(&watcher->lock);
}
