#include "server/workers/service_pool.h"

#include "server/workers/threads.h"

struct service_pool {
    pthread_mutex_t lock;
    pthread_cond_t given;
    GQueue idle;
};

struct service_pool *service_pool_create(void)
{
    struct service_pool *services = g_new0(struct service_pool, 1);
    waiting_init(&services->lock, &services->given);
    return services;
}

void service_pool_destroy(struct service_pool *services)
{
    while (services->idle.length > 0)
        service_destroy(g_queue_pop_head(&services->idle));
    waiting_clear(&services->lock, &services->given);
    g_free(services);
}

struct service *service_pool_take(struct service_pool *services)
{
    pthread_mutex_lock(&services->lock);
    while (services->idle.length == 0)
        pthread_cond_wait(&services->given, &services->lock);
    struct service *service = g_queue_pop_head(&services->idle);
    pthread_mutex_unlock(&services->lock);
    return service;
}

void service_pool_give(struct service_pool *services, struct service *service)
{
    pthread_mutex_lock(&services->lock);
    g_queue_push_head(&services->idle, service);
    pthread_cond_signal(&services->given);
    pthread_mutex_unlock(&services->lock);
}

void service_pool_forget_unused(struct service_pool *services)
{
    pthread_mutex_lock(&services->lock);
    for (GList *link = services->idle.head; link; link = link->next)
        service_forget_unused(link->data);
    pthread_mutex_unlock(&services->lock);
}
