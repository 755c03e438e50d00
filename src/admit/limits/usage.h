/* Which rules bear on a promise, and reading what they measure. Private to src/ledger. */
#ifndef EARMARK_ADMIT_LIMITS_USAGE_H
#define EARMARK_ADMIT_LIMITS_USAGE_H

#include "admit/limits/limits.h"
#include "policy/footprint.h"

struct changes {
    const struct amendment *first, *stop;
};

const char *amendment_holder(const struct amendment *amendment);

/* Appends the gauges of this rule that bear on the amendment, unless the array has them. */
void gauges_add(const struct ledger *ledger, const struct amendment *amendment, enum rule rule,
                GArray *gauges);

/* Whether the gauge counts a promise on these terms, which may be NULL. */
bool gauge_counts(const struct ledger *ledger, const struct gauge *gauge, const struct pool *pool,
                  const char *holder, const struct terms *terms);

/* What a gauge of cores measures. */
struct survey {
    struct ledger *ledger;
    const struct gauge *gauge;
    int64_t start, end;
    struct footprint *footprint; /* from now on */
    GArray *past;
};

/* Of the windows that touch [start, end). */
struct survey survey_of(struct ledger *ledger, const struct gauge *gauge, int64_t start,
                        int64_t end);

/* The caller unrefs each curve. The second is with the changes made, or else with their promises
 * left out, and frees the survey. */
GArray *survey_curve(const struct survey *survey);
GArray *survey_amended(struct survey *survey, struct changes changes, bool left_out);

/* yearly.c: if it is false, the breach, which has its gauge, is filled in. */
bool keeps_to_yearly_count(struct ledger *ledger, struct changes changes, struct breach *breach);

#endif
