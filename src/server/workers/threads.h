/* Threads and timed waits. They are POSIX's, since ThreadSanitizer can't see GLib's locks. Private
 * to src/server. */
#ifndef EARMARK_SERVER_WORKERS_THREADS_H
#define EARMARK_SERVER_WORKERS_THREADS_H

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

static inline pthread_t start_thread(void *(*run)(void *), void *context)
{
    pthread_t thread = 0;
    int error = pthread_create(&thread, NULL, run, context);
    if (error)
        g_error("a thread can't be started: %s", g_strerror(error));
    return thread;
}

/* Sets the flag that the thread looks at under the lock, wakes it, and waits until it has ended. */
static inline void stop_thread(pthread_t thread, pthread_mutex_t *lock, pthread_cond_t *wake,
                               bool *stopping)
{
    pthread_mutex_lock(lock);
    *stopping = true;
    pthread_cond_broadcast(wake);
    pthread_mutex_unlock(lock);
    pthread_join(thread, NULL);
}

static inline void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

static inline void waiting_init(pthread_mutex_t *lock, pthread_cond_t *condition)
{
    pthread_mutex_init(lock, NULL);
    condition_init(condition);
}

static inline void waiting_clear(pthread_mutex_t *lock, pthread_cond_t *condition)
{
    pthread_cond_destroy(condition);
    pthread_mutex_destroy(lock);
}

/* The time is as g_get_monotonic_time() gives it. It may return sooner. */
static inline void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t time)
{
    struct timespec until = {time / G_USEC_PER_SEC, time % G_USEC_PER_SEC * 1000};
    pthread_cond_timedwait(condition, lock, &until);
}

#endif
