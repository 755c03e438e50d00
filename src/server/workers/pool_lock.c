#include "server/workers/pool_lock.h"

#include "server/workers/threads.h"

struct turns {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    /* By name, for those that are held: a queue of tickets, the holder's first. */
    GHashTable *lines;
    int64_t last_ticket;
};

static void free_line(void *line)
{
    g_array_unref(line);
}

/* Call it with the lock. */
static void wait_for_earlier(struct turns *turns, const char *name, int64_t ticket)
{
    const GArray *line = NULL;
    while ((line = g_hash_table_lookup(turns->lines, name)) &&
           g_array_index(line, int64_t, 0) < ticket)
        pthread_cond_wait(&turns->ended, &turns->lock);
}

struct turns *turns_create(void)
{
    struct turns *turns = g_new0(struct turns, 1);
    waiting_init(&turns->lock, &turns->ended);
    turns->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_line);
    return turns;
}

void turns_destroy(struct turns *turns)
{
    g_hash_table_unref(turns->lines);
    waiting_clear(&turns->lock, &turns->ended);
    g_free(turns);
}

void turns_take(struct turns *turns, const char *name)
{
    pthread_mutex_lock(&turns->lock);
    GArray *line = g_hash_table_lookup(turns->lines, name);
    if (!line) {
        line = g_array_new(FALSE, FALSE, sizeof(int64_t));
        g_hash_table_insert(turns->lines, g_strdup(name), line);
    }
    int64_t ticket = ++turns->last_ticket;
    g_array_append_val(line, ticket);
    wait_for_earlier(turns, name, ticket);
    pthread_mutex_unlock(&turns->lock);
}

void turns_end(struct turns *turns, const char *name)
{
    pthread_mutex_lock(&turns->lock);
    if (g_array_remove_index(g_hash_table_lookup(turns->lines, name), 0)->len == 0)
        g_hash_table_remove(turns->lines, name);
    pthread_cond_broadcast(&turns->ended);
    pthread_mutex_unlock(&turns->lock);
}

void turns_await(struct turns *turns, const char *name)
{
    pthread_mutex_lock(&turns->lock);
    wait_for_earlier(turns, name, ++turns->last_ticket);
    pthread_mutex_unlock(&turns->lock);
}

bool turns_held(void *context, const char *name)
{
    struct turns *turns = context;
    pthread_mutex_lock(&turns->lock);
    bool held = g_hash_table_contains(turns->lines, name);
    pthread_mutex_unlock(&turns->lock);
    return held;
}

bool turns_any(struct turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    bool any = g_hash_table_size(turns->lines) > 0;
    pthread_mutex_unlock(&turns->lock);
    return any;
}
