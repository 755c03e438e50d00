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
    int64_t seen_at; /* when it last saw all of the cluster, or 0 */
};

/* Fills the rest of the row, if its cluster has one. */
bool store_read_follower(struct store *store, struct follower_row *row, struct failure *failure);
bool store_write_follower(struct store *store, const struct follower_row *row,
                          struct failure *failure);

/* The members of projects that the follower last told of, as JSON. The caller frees `*members`,
 * which is NULL if there are none. Writing needs the cluster's row to be there. */
bool store_read_follower_members(struct store *store, const char *cluster, char **members,
                                 struct failure *failure);
bool store_write_follower_members(struct store *store, const char *cluster, const char *members,
                                  struct failure *failure);

#endif
