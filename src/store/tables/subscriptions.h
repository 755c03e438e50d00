/* Who is sent notices, and how far that has come. */
#ifndef EARMARK_STORE_TABLES_SUBSCRIPTIONS_H
#define EARMARK_STORE_TABLES_SUBSCRIPTIONS_H

#include "store/store.h"

/* Its times are by the real clock, and 0 for none. It owns its text. */
struct subscription {
    char *id;
    char *user, *project;  /* one of these is NULL, */
    char *email, *webhook; /* and one of these */
    char *secret;          /* that a webhook's messages are signed with */
    char *zone;
    char *events; /* names, joined by commas; NULL for all */
    bool
        admin; /* an admin asked for `awaits_approval`, which a user gets only while they are one */

    int64_t sent_seq; /* the notices up to this one are seen to */
    int64_t sent_at;
    bool test_wanted;
    int64_t next_try; /* no server takes it sooner: one has it, or its receiver is failing */
    int64_t failures, failing_since;
    char *error;
    int64_t dropped; /* how many notices were given up on */
};

/* All of them, by user, project and id, or just the one with this id. NULL on failure. The caller
 * unrefs the array. */
GPtrArray *store_read_subscriptions(struct store *store, const char *id, struct failure *failure);

/* Adds it, or replaces the one with its id. */
bool store_write_subscription(struct store *store, const struct subscription *row,
                              struct failure *failure);
bool store_remove_subscription(struct store *store, const char *id, struct failure *failure);

#endif
