#include "server/http/suspend.h"

#include "server/workers/threads.h"

struct pauses {
    pthread_mutex_t lock;
    pthread_cond_t all_ended;
    int count;
    bool closed;
};

struct pauses *pauses_create(void)
{
    struct pauses *pauses = g_new0(struct pauses, 1);
    waiting_init(&pauses->lock, &pauses->all_ended);
    return pauses;
}

void pauses_destroy(struct pauses *pauses)
{
    waiting_clear(&pauses->lock, &pauses->all_ended);
    g_free(pauses);
}

void pauses_close(struct pauses *pauses)
{
    pthread_mutex_lock(&pauses->lock);
    pauses->closed = true;
    while (pauses->count > 0)
        pthread_cond_wait(&pauses->all_ended, &pauses->lock);
    pthread_mutex_unlock(&pauses->lock);
}

bool pause_begin(struct pauses *pauses, struct MHD_Connection *connection)
{
    pthread_mutex_lock(&pauses->lock);
    bool begins = !pauses->closed;
    pauses->count += begins;
    pthread_mutex_unlock(&pauses->lock);
    if (begins)
        mhd.suspend_connection(connection);
    return begins;
}

void pause_end(struct pauses *pauses, struct MHD_Connection *connection)
{
    mhd.resume_connection(connection);
    pthread_mutex_lock(&pauses->lock);
    if (--pauses->count == 0)
        pthread_cond_signal(&pauses->all_ended);
    pthread_mutex_unlock(&pauses->lock);
}
