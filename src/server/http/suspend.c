#include "server/http/suspend.h"

#include "server/workers/threads.h"

struct suspensions {
    pthread_mutex_t lock;
    pthread_cond_t all_ended;
    int count;
    bool closed;
};

struct suspensions *suspensions_create(void)
{
    struct suspensions *suspensions = g_new0(struct suspensions, 1);
    waiting_init(&suspensions->lock, &suspensions->all_ended);
    return suspensions;
}

void suspensions_destroy(struct suspensions *suspensions)
{
    waiting_clear(&suspensions->lock, &suspensions->all_ended);
    g_free(suspensions);
}

void suspensions_close(struct suspensions *suspensions)
{
    pthread_mutex_lock(&suspensions->lock);
    suspensions->closed = true;
    while (suspensions->count > 0)
        pthread_cond_wait(&suspensions->all_ended, &suspensions->lock);
    pthread_mutex_unlock(&suspensions->lock);
}

bool suspension_begin(struct suspensions *suspensions, struct MHD_Connection *handle)
{
    pthread_mutex_lock(&suspensions->lock);
    bool begins = !suspensions->closed;
    suspensions->count += begins;
    pthread_mutex_unlock(&suspensions->lock);
    if (begins)
        mhd.suspend_connection(handle);
    return begins;
}

void suspension_end(struct suspensions *suspensions, struct MHD_Connection *handle)
{
    mhd.resume_connection(handle);
    pthread_mutex_lock(&suspensions->lock);
    if (--suspensions->count == 0)
        pthread_cond_signal(&suspensions->all_ended);
    pthread_mutex_unlock(&suspensions->lock);
}
