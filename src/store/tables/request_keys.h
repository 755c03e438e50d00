/* The keys that make it safe to send a request again. */
#ifndef EARMARK_STORE_TABLES_REQUEST_KEYS_H
#define EARMARK_STORE_TABLES_REQUEST_KEYS_H

#include "store/store.h"

/* The first answer to a request that carried a key. */
struct key_row {
    const char *user;
    const char *key;
    char *digest; /* of the request */
    char *reply;
};

/* Looks up the row's user and key. Its digest and reply stay NULL, or are the caller's to free. */
bool store_read_key(struct store *store, struct key_row *row, struct failure *failure);
bool store_write_key(struct store *store, const struct key_row *row, int64_t now,
                     struct failure *failure);

/* Forgets the request keys that were first used before `time`. */
bool store_forget_keys(struct store *store, int64_t time, struct failure *failure);

#endif
