#include "server/workers/batch_worker.h"

#include <semaphore.h>

#include "base/ranges.h"
#include "server/workers/threads.h"

struct waiter {
    struct request *request;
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

/* Adds the new waiters to those that are left. False once there are none, and it is closed. */
static bool take_waiters(struct batch_worker *worker, GArray *waiters)
{
    pthread_mutex_lock(&worker->lock);
    while (worker->waiters->len + waiters->len == 0 && !worker->closed)
        pthread_cond_wait(&worker->arrived, &worker->lock);
    g_array_append_vals(waiters, worker->waiters->data, worker->waiters->len);
    g_array_set_size(worker->waiters, 0);
    pthread_mutex_unlock(&worker->lock);
    return waiters->len > 0;
}

static void *run(void *context)
{
    struct batch_worker *worker = context;
    g_autoptr(GPtrArray) requests = g_ptr_array_new();
    g_autoptr(GArray) waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    while (take_waiters(worker, waiters)) {
        FOR_EACH (struct waiter, waiter, waiters)
            g_ptr_array_add(requests, waiter->request);
        service_serve(worker->service, (struct request **)requests->pdata, requests->len);
        guint left = 0;
        FOR_EACH (struct waiter, waiter, waiters) {
            if (waiter->request->deferral == DEFERRAL_TURN)
                g_array_index(waiters, struct waiter, left++) = *waiter;
            else
                waiter->served(waiter->context);
        }
        g_ptr_array_set_size(requests, 0);
        g_array_set_size(waiters, left);
    }
    return NULL;
}

struct batch_worker *batch_worker_create(struct service *service)
{
    struct batch_worker *worker = g_new0(struct batch_worker, 1);
    worker->service = service;
    worker->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    waiting_init(&worker->lock, &worker->arrived);
    worker->thread = start_thread(run, worker);
    return worker;
}

void batch_worker_destroy(struct batch_worker *worker)
{
    stop_thread(worker->thread, &worker->lock, &worker->arrived, &worker->closed);
    waiting_clear(&worker->lock, &worker->arrived);
    g_array_unref(worker->waiters);
    service_destroy(worker->service);
    g_free(worker);
}

void batch_worker_send(struct batch_worker *worker, struct request *request,
                       void (*served)(void *context), void *context)
{
    pthread_mutex_lock(&worker->lock);
    g_array_append_vals(worker->waiters, &(struct waiter){request, served, context}, 1);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->arrived);
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

void batch_worker_pass(struct batch_worker *worker, struct request *request)
{
    sem_t served;
    sem_init(&served, 0, 0);
    batch_worker_send(worker, request, post, &served);
    while (sem_wait(&served) != 0)
        continue;
    sem_destroy(&served);
}
