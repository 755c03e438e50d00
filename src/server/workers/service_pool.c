#include "server/workers/service_pool.h"

#include "server/workers/threads.h"

struct spares {
    pthread_mutex_t lock;
    pthread_cond_t given;
    GQueue idle;
};

struct spares *spares_create(void)
{
    struct spares *spares = g_new0(struct spares, 1);
    waiting_init(&spares->lock, &spares->given);
    return spares;
}

void spares_destroy(struct spares *spares)
{
    while (spares->idle.length > 0)
        service_destroy(g_queue_pop_head(&spares->idle));
    waiting_clear(&spares->lock, &spares->given);
    g_free(spares);
}

struct service *spares_take(struct spares *spares)
{
    pthread_mutex_lock(&spares->lock);
    while (spares->idle.length == 0)
        pthread_cond_wait(&spares->given, &spares->lock);
    struct service *service = g_queue_pop_head(&spares->idle);
    pthread_mutex_unlock(&spares->lock);
    return service;
}

void spares_give(struct spares *spares, struct service *service)
{
    pthread_mutex_lock(&spares->lock);
    g_queue_push_head(&spares->idle, service);
    pthread_cond_signal(&spares->given);
    pthread_mutex_unlock(&spares->lock);
}
