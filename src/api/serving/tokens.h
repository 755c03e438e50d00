/* Bearer tokens. They go by the real clock, so that no pretended time revives one. */
#ifndef EARMARK_API_SERVING_TOKENS_H
#define EARMARK_API_SERVING_TOKENS_H

#include "api/service.h"
#include "store/store.h"

#define TOKEN_PREFIX "emk_"

/* Gives the caller the digest of this secret, to be proved later. */
void token_present(struct caller *caller, const char *secret);

/* Gives the caller the user and rights of their token. Fails with `denied` if it is not in force.
 */
bool token_prove(struct store *store, struct caller *caller, struct failure *failure);

/* Sets whether the user has an admin's token that is in force. */
bool token_find_admin(struct store *store, const char *user, bool *found, struct failure *failure);

/* Appends so many random bytes, which are at most 24, in hex. */
bool secret_append(GString *text, size_t count, struct failure *failure);

#endif
