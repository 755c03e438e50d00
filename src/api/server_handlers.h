/* The handlers of the operations for tokens and the feed of changes. */
#ifndef EARMARK_API_SERVER_HANDLERS_H
#define EARMARK_API_SERVER_HANDLERS_H

#include "api/call.h"
#include "api/operations.h"

/* server_tokens.c */
handler run_token_add, run_token_list, run_token_revoke, run_whoami;

/* server_feed.c */
handler run_feed;

#endif
