/* The fields that only the operations for tokens and the feed of changes take. */
#ifndef EARMARK_API_SERVER_ARGS_H
#define EARMARK_API_SERVER_ARGS_H

#include "api/field.h"

struct server_args {
    const char *label, *token_id, *cursor;
    struct number admin, expires, limit, wait;
};

#endif
