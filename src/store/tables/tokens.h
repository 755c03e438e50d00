/* Bearer tokens. Only a digest of each secret is kept. */
#ifndef EARMARK_STORE_TABLES_TOKENS_H
#define EARMARK_STORE_TABLES_TOKENS_H

#include "store/store.h"

struct token_row {
    const char *id;
    const char *user;
    const char *label; /* may be NULL */
    bool admin;
    int64_t added_at;
    int64_t expires_at, revoked_at; /* each may be NEVER */
};

typedef void token_visitor(const struct token_row *token, void *context);

bool store_add_token(struct store *store, const struct token_row *token, const char *digest,
                     struct failure *failure);

/* Visits the token with this digest, if there is one. */
bool store_find_token(struct store *store, const char *digest, token_visitor *visit, void *context,
                      struct failure *failure);

/* Visits the tokens by user and id. An `id` or `user` that is not NULL must match. */
bool store_each_token(struct store *store, const char *id, const char *user, token_visitor *visit,
                      void *context, struct failure *failure);

/* Revokes those that match in the same way, unless they are revoked already. */
bool store_revoke_tokens(struct store *store, const char *id, const char *user, int64_t now,
                         struct failure *failure);

/* Copies out the revoked tokens, for a restore to put back. The caller frees `*revoked`. */
bool store_read_revocations(struct store *store, GPtrArray **revoked, struct failure *failure);

/* Those that the database lacks are added, so that a later restore can't bring them back either. */
bool store_write_revocations(struct store *store, const GPtrArray *revoked,
                             struct failure *failure);

#endif
