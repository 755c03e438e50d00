/* What is in use on a pool's nodes now, and so what is left to lend. */
#ifndef EARMARK_ADMIT_REPAIR_TAKEN_H
#define EARMARK_ADMIT_REPAIR_TAKEN_H

#include "ledger/ledger.h"

/* How much of each resource is taken on each node, as ranges. */
struct taken {
    const struct pool *pool;
    GArray *amounts[RESOURCE_TYPES];
};

void taken_clear(struct taken *taken);

typedef struct taken taken_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(taken_t, taken_clear)

struct taken taken_new(const struct pool *pool);

/* The amounts must be tidied before they are read. */
void taken_append(struct taken *taken, const GArray *slots, struct shape slot);

void taken_tidy(struct taken *taken);

void taken_add(struct taken *taken, const GArray *slots, struct shape slot);

/* How many more slots of this shape each node has room for. The caller unrefs them. */
GArray *taken_room(const struct taken *taken, struct shape slot);

/* What no loan may have now. */
struct taken taken_by_firm(const struct pool *pool);

#endif
