/* Which follower acts on each cluster. */
#ifndef EARMARK_STORE_TABLES_FOLLOWERS_H
#define EARMARK_STORE_TABLES_FOLLOWERS_H

#include "store/store.h"

struct follower_row {
    const char *cluster;
    char tag[16]; /* in the name of all that this database has made there; "" if there is no row */
    char holder[MAX_NAME_BYTES + 1];
    int64_t expires_at;
    int64_t metered_until;
};

/* Fills the rest of the row, if its cluster has one. */
bool store_read_follower(struct store *store, struct follower_row *row, struct failure *failure);
bool store_write_follower(struct store *store, const struct follower_row *row,
                          struct failure *failure);

#endif
