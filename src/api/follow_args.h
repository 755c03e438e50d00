/* The fields that only the operations for followers take. */
#ifndef EARMARK_API_FOLLOW_ARGS_H
#define EARMARK_API_FOLLOW_ARGS_H

#include "api/field.h"

struct follow_args {
    const char *cluster, *follower, *replaces, *core_ids, *version;
    struct number resign, metered, terse;
    json_t *marks, *enforcement;
};

#endif
