/* Request keys, which make a write safe to send again. Each user has their own. */
#ifndef EARMARK_API_KEYS_H
#define EARMARK_API_KEYS_H

#include "api/call.h"

/* Sets `*reply` to the first reply, if the key has been used. Fails if that was for another
 * request. */
bool key_recall(struct call *call, const char *key, json_t *request, json_t **reply);

/* Keeps the reply for at least 30 days, and forgets those that are older. */
bool key_remember(struct call *call, const char *key, json_t *request, const json_t *reply);

#endif
