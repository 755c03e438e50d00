/* One thread that watches the end of the log for all who wait on the feed, and now and then has the
 * server do its periodic work. Private to src/server. */
#ifndef EARMARK_SERVER_WORKERS_LOG_WATCHER_H
#define EARMARK_SERVER_WORKERS_LOG_WATCHER_H

#include <stdbool.h>
#include <stdint.h>

/* Both are called on the watcher's thread. */
struct log_watcher_calls {
    int64_t (*read_end)(void *context); /* the log's last seq, or -1 if the database is away */
    void (*tick)(void *context);
    void *context;
};

struct log_watcher;

struct log_watcher *log_watcher_create(struct log_watcher_calls calls);
void log_watcher_start(struct log_watcher *watcher);

/* It must have started, and nobody may be waiting. */
void log_watcher_destroy(struct log_watcher *watcher);

/* Says that this process has written, so that it is worth looking soon. */
void log_watcher_notify(struct log_watcher *watcher);

/* Returns true once the log is seen not to end at `seq`, or false at `until`, which is on the
 * monotonic clock, or when the waits are ended. */
bool log_watcher_wait(struct log_watcher *watcher, int64_t seq, int64_t until);

/* Ends every wait, now and later. */
void log_watcher_end_waits(struct log_watcher *watcher);

#endif
