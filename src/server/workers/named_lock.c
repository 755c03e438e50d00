#include "server/workers/named_lock.h"

#include "base/collections.h"
#include "server/workers/threads.h"

struct named_locks {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    /* By name, for those that are held: a queue of tickets, the holder's first. */
    GHashTable *lines;
    int64_t last_ticket;
};

/* Call it with the lock. */
static void wait_for_earlier(struct named_locks *locks, const char *name, int64_t ticket)
{
    const GArray *line = NULL;
    while ((line = g_hash_table_lookup(locks->lines, name)) &&
           g_array_index(line, int64_t, 0) < ticket)
        pthread_cond_wait(&locks->ended, &locks->lock);
}

struct named_locks *named_locks_create(void)
{
    struct named_locks *locks = g_new0(struct named_locks, 1);
    waiting_init(&locks->lock, &locks->ended);
    locks->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, array_unref);
    return locks;
}

void named_locks_destroy(struct named_locks *locks)
{
    g_hash_table_unref(locks->lines);
    waiting_clear(&locks->lock, &locks->ended);
    g_free(locks);
}

void named_lock(struct named_locks *locks, const char *name)
{
    pthread_mutex_lock(&locks->lock);
    GArray *line = g_hash_table_lookup(locks->lines, name);
    if (!line) {
        line = g_array_new(FALSE, FALSE, sizeof(int64_t));
        g_hash_table_insert(locks->lines, g_strdup(name), line);
    }
    int64_t ticket = ++locks->last_ticket;
    g_array_append_val(line, ticket);
    wait_for_earlier(locks, name, ticket);
    pthread_mutex_unlock(&locks->lock);
}

void named_unlock(struct named_locks *locks, const char *name)
{
    pthread_mutex_lock(&locks->lock);
    if (g_array_remove_index(g_hash_table_lookup(locks->lines, name), 0)->len == 0)
        g_hash_table_remove(locks->lines, name);
    pthread_cond_broadcast(&locks->ended);
    pthread_mutex_unlock(&locks->lock);
}

void named_locks_await(struct named_locks *locks, const char *name)
{
    pthread_mutex_lock(&locks->lock);
    wait_for_earlier(locks, name, ++locks->last_ticket);
    pthread_mutex_unlock(&locks->lock);
}

bool named_locks_held(struct named_locks *locks, const char *name)
{
    pthread_mutex_lock(&locks->lock);
    bool held = g_hash_table_contains(locks->lines, name);
    pthread_mutex_unlock(&locks->lock);
    return held;
}

bool named_locks_any(struct named_locks *locks)
{
    pthread_mutex_lock(&locks->lock);
    bool any = g_hash_table_size(locks->lines) > 0;
    pthread_mutex_unlock(&locks->lock);
    return any;
}
