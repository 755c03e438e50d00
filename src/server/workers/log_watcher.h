/* One thread that watches the end of the log for all who wait on the feed, and now and then has the
 * server do its rounds. Private to src/server. */
#ifndef EARMARK_SERVER_WORKERS_LOG_WATCHER_H
#define EARMARK_SERVER_WORKERS_LOG_WATCHER_H

#include <stdbool.h>
#include <stdint.h>

/* Both are called on the lookout's thread. */
struct duties {
    int64_t (*read_end)(void *context); /* the log's last seq, or -1 if the database is away */
    void (*do_rounds)(void *context);
    void *context;
};

struct lookout;

struct lookout *lookout_create(struct duties duties);
void lookout_start(struct lookout *lookout);

/* It must have started, and nobody may be waiting. */
void lookout_destroy(struct lookout *lookout);

/* Says that this process has written, so that it is worth looking soon. */
void lookout_nudge(struct lookout *lookout);

/* Returns true once the log is seen not to end at `seq`, or false at `until`, which is on the
 * monotonic clock, or when the waiters are dismissed. */
bool lookout_wait(struct lookout *lookout, int64_t seq, int64_t until);

/* Ends every wait, now and later. */
void lookout_dismiss(struct lookout *lookout);

#endif
