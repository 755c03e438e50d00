/* The feed of changes. Its handler never waits, since it runs in a transaction: whoever holds the
 * request asks again. */
#ifndef EARMARK_API_SERVING_FEED_H
#define EARMARK_API_SERVING_FEED_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_FEED_WAIT = 300,     /* seconds */
    FEED_POLL_USEC = 250000, /* how soon another process's write is noticed */
};

/* If the reply is that of a feed with nothing in it, the seconds that its request would wait, and
 * otherwise 0. The request is moved on past the entries that were passed over. */
int64_t feed_patience(json_t *request, const json_t *reply);

#endif
