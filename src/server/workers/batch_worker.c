#include "server/workers/batch_worker.h"

#include <semaphore.h>

#include "base/ranges.h"
#include "server/workers/threads.h"

struct waiter {
    struct errand *errand;
    void (*served)(void *context);
    void *context;
};

struct batch_worker {
    struct service *service;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    GArray *waiters;
    bool closed;
};

/* Exchanges an empty array for the waiters. It comes back empty once the lane is closed. */
static GArray *take_waiters(struct batch_worker *lane, GArray *empty)
{
    pthread_mutex_lock(&lane->lock);
    while (lane->waiters->len == 0 && !lane->closed)
        pthread_cond_wait(&lane->arrived, &lane->lock);
    GArray *waiters = lane->waiters;
    lane->waiters = empty;
    pthread_mutex_unlock(&lane->lock);
    return waiters;
}

static void *run(void *context)
{
    struct batch_worker *lane = context;
    g_autoptr(GPtrArray) errands = g_ptr_array_new();
    GArray *waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    while ((waiters = take_waiters(lane, waiters))->len > 0) {
        FOR_EACH (struct waiter, waiter, waiters)
            g_ptr_array_add(errands, waiter->errand);
        service_serve(lane->service, (struct errand **)errands->pdata, errands->len);
        FOR_EACH (struct waiter, waiter, waiters)
            waiter->served(waiter->context);
        g_ptr_array_set_size(errands, 0);
        g_array_set_size(waiters, 0);
    }
    g_array_unref(waiters);
    return NULL;
}

struct batch_worker *lane_create(struct service *service)
{
    struct batch_worker *lane = g_new0(struct batch_worker, 1);
    lane->service = service;
    lane->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    waiting_init(&lane->lock, &lane->arrived);
    lane->thread = start_thread(run, lane);
    return lane;
}

void lane_destroy(struct batch_worker *lane)
{
    pthread_mutex_lock(&lane->lock);
    lane->closed = true;
    pthread_cond_signal(&lane->arrived);
    pthread_mutex_unlock(&lane->lock);
    pthread_join(lane->thread, NULL);
    waiting_clear(&lane->lock, &lane->arrived);
    g_array_unref(lane->waiters);
    service_destroy(lane->service);
    g_free(lane);
}

void lane_send(struct batch_worker *lane, struct errand *errand, void (*served)(void *context),
               void *context)
{
    pthread_mutex_lock(&lane->lock);
    g_array_append_vals(lane->waiters, &(struct waiter){errand, served, context}, 1);
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->arrived);
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

void lane_pass(struct batch_worker *lane, struct errand *errand)
{
    sem_t served;
    sem_init(&served, 0, 0);
    lane_send(lane, errand, post, &served);
    while (sem_wait(&served) != 0)
        continue;
    sem_destroy(&served);
}
