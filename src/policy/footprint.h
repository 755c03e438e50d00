/* A footprint is the sum, over holders, of max(leased, reserved). It is gathered as runs of a
 * measure, in any order, and some may be negative as long as no sum is. */
#ifndef EARMARK_POLICY_FOOTPRINT_H
#define EARMARK_POLICY_FOOTPRINT_H

#include "base/ranges.h"

struct footprint;

struct footprint *footprint_new(void);
void footprint_free(struct footprint *footprint);

typedef struct footprint footprint_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(footprint_t, footprint_free)

/* The array that takes what this holder leases, or else reserves. It stays the footprint's. */
GArray *footprint_runs(struct footprint *footprint, const char *pool, const char *holder,
                       bool leased);

/* The footprint, and the part of it that is leased. The caller unrefs each. */
GArray *footprint_curve(struct footprint *footprint);
GArray *footprint_leased(struct footprint *footprint);

#endif
