/* YARN's "reservation-definition", and the contract that it stands for. */
#ifndef EARMARK_SERVER_YARN_DEFINITION_H
#define EARMARK_SERVER_YARN_DEFINITION_H

#include "server/yarn/wire.h"

struct yarn_stage {
    int64_t memory, cores, gpus; /* of each container */
    int64_t containers, gang, duration;
};

/* Times are in milliseconds. */
struct yarn_definition {
    int64_t arrival, deadline;
    int64_t period; /* 0 for once */
    int64_t interpreter, priority;
    char *name;     /* may be NULL */
    GArray *stages; /* struct yarn_stage */
};

typedef struct yarn_definition yarn_definition_t; /* for g_auto */
void yarn_definition_clear(struct yarn_definition *definition);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yarn_definition_t, yarn_definition_clear)

/* Reads the member of `parent` into a zeroed definition, which is to be cleared even on failure.
 * What YARN answers with 503 is FAILURE_UNAVAILABLE. */
bool yarn_definition_read(const json_t *parent, struct yarn_definition *definition,
                          struct failure *failure);

void yarn_definition_put(json_t *parent, const struct yarn_definition *definition);
bool yarn_definition_equal(const struct yarn_definition *a, const struct yarn_definition *b);

/* The fields of `contract` and `update` that say the same, with the window rounded inwards to whole
 * seconds. The caller drops them. `now` is in seconds. */
json_t *yarn_definition_terms(const struct yarn_definition *definition, int64_t now,
                              bool counts_memory);

/* Takes all but the name and priority from the contract, as a reply to YARN's routes gives it. */
void yarn_definition_follow(struct yarn_definition *definition, const json_t *contract);

#endif
