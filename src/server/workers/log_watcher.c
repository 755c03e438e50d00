#include "server/workers/log_watcher.h"

#include "api/serving/feed.h"
#include "server/workers/threads.h"

enum {
    ROUNDS_USEC = 5 * G_USEC_PER_SEC,
    LEAST_GAP_USEC = 20000, /* between looks, however often the server writes */
};

struct lookout {
    struct duties duties;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t roused, looked;
    int waiters;
    bool nudged, dismissed, finished;
    int64_t end, looked_at; /* what the last look saw, and when it began */
};

static int64_t next_look(const struct lookout *lookout)
{
    if (lookout->waiters == 0)
        return INT64_MAX;
    return lookout->looked_at + (lookout->nudged ? LEAST_GAP_USEC : FEED_POLL_USEC);
}

static void look(struct lookout *lookout, int64_t now)
{
    lookout->nudged = false;
    pthread_mutex_unlock(&lookout->lock);
    int64_t end = lookout->duties.read_end(lookout->duties.context);
    pthread_mutex_lock(&lookout->lock);
    if (end != lookout->end)
        pthread_cond_broadcast(&lookout->looked);
    lookout->end = end;
    lookout->looked_at = now;
}

static void *run(void *context)
{
    struct lookout *lookout = context;
    int64_t next_rounds = g_get_monotonic_time() + ROUNDS_USEC;
    pthread_mutex_lock(&lookout->lock);
    while (!lookout->finished) {
        int64_t now = g_get_monotonic_time();
        if (now >= next_rounds) {
            pthread_mutex_unlock(&lookout->lock);
            lookout->duties.do_rounds(lookout->duties.context);
            pthread_mutex_lock(&lookout->lock);
            next_rounds = g_get_monotonic_time() + ROUNDS_USEC;
        } else if (now >= next_look(lookout)) {
            look(lookout, now);
        } else {
            wait_until(&lookout->roused, &lookout->lock, MIN(next_rounds, next_look(lookout)));
        }
    }
    pthread_mutex_unlock(&lookout->lock);
    return NULL;
}

struct lookout *lookout_create(struct duties duties)
{
    struct lookout *lookout = g_new0(struct lookout, 1);
    lookout->duties = duties;
    waiting_init(&lookout->lock, &lookout->roused);
    condition_init(&lookout->looked);
    return lookout;
}

void lookout_start(struct lookout *lookout)
{
    lookout->thread = start_thread(run, lookout);
}

void lookout_destroy(struct lookout *lookout)
{
    pthread_mutex_lock(&lookout->lock);
    lookout->finished = true;
    pthread_cond_signal(&lookout->roused);
    pthread_mutex_unlock(&lookout->lock);
    pthread_join(lookout->thread, NULL);
    pthread_cond_destroy(&lookout->looked);
    waiting_clear(&lookout->lock, &lookout->roused);
    g_free(lookout);
}

void lookout_nudge(struct lookout *lookout)
{
    pthread_mutex_lock(&lookout->lock);
    if (!lookout->nudged && lookout->waiters > 0)
        pthread_cond_signal(&lookout->roused);
    lookout->nudged = true;
    pthread_mutex_unlock(&lookout->lock);
}

/* A look that began before the wait may be older than what the waiter has seen, so there a lower
 * end is no news. */
static bool has_news(const struct lookout *lookout, int64_t seq, int64_t since)
{
    return lookout->end > seq || (lookout->end != seq && lookout->looked_at > since);
}

bool lookout_wait(struct lookout *lookout, int64_t seq, int64_t until)
{
    int64_t since = g_get_monotonic_time();
    pthread_mutex_lock(&lookout->lock);
    if (lookout->waiters++ == 0)
        pthread_cond_signal(&lookout->roused);
    while (!has_news(lookout, seq, since) && !lookout->dismissed && g_get_monotonic_time() < until)
        wait_until(&lookout->looked, &lookout->lock, until);
    lookout->waiters--;
    bool news = has_news(lookout, seq, since) && !lookout->dismissed;
    pthread_mutex_unlock(&lookout->lock);
    return news;
}

void lookout_dismiss(struct lookout *lookout)
{
    pthread_mutex_lock(&lookout->lock);
    lookout->dismissed = true;
    pthread_cond_broadcast(&lookout->looked);
    pthread_mutex_unlock(&lookout->lock);
}
