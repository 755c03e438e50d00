/* Which rules bear on a promise, and reading what they measure. Private to this folder. */
#ifndef EARMARK_ADMIT_LIMITS_USAGE_H
#define EARMARK_ADMIT_LIMITS_USAGE_H

#include "admit/limits/limits.h"
#include "policy/footprint.h"

struct changes {
    const struct usage_change *first, *stop;
};

const char *usage_change_holder(const struct usage_change *change);
const char *usage_change_account(const struct usage_change *change);

/* Appends the limits of this rule that bear on the change, unless the array has them. */
void limits_add(const struct ledger *ledger, const struct usage_change *change, enum rule rule,
                GArray *limits);

/* Whether the limit counts a promise on these terms, which may be NULL. */
bool limit_counts(const struct ledger *ledger, const struct limit *limit, const struct pool *pool,
                  const char *account, const struct terms *terms);

/* What a limit on amounts measures. */
struct limit_usage {
    struct ledger *ledger;
    const struct limit *limit;
    int64_t start, end;
    struct footprint *footprint; /* from now on */
    GArray *past;
};

/* Of the windows that touch [start, end). */
struct limit_usage limit_usage_of(struct ledger *ledger, const struct limit *limit, int64_t start,
                                  int64_t end);

/* The caller unrefs each curve. The second is with the changes made, or else with their promises
 * left out, and frees the usage. */
GArray *limit_usage_curve(const struct limit_usage *usage);
GArray *limit_usage_amended(struct limit_usage *usage, struct changes changes, bool left_out);

/* yearly.c: if it is false, the violation, which has its limit, is filled in. */
bool keeps_to_yearly_count(struct ledger *ledger, struct changes changes,
                           struct violation *violation);

#endif
