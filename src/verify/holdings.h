/* What promises hold, and its sum over time. Private to src/verify. */
#ifndef EARMARK_VERIFY_HOLDINGS_H
#define EARMARK_VERIFY_HOLDINGS_H

#include "store/rows.h"

struct held_span {
    int64_t start, end, slots;
    struct shape slot;
};

static inline struct shape slot_of(const struct terms *terms, struct shape node)
{
    return terms_partial(terms) ? terms->details->slot : node;
}

/* All that the terms say, past and future, as struct held_span: a contract's waves, the spans of
 * one that has them, or else the one. A lease lasts at least until `leased_until`. The caller
 * unrefs the array. */
GArray *holds_of(const struct terms *terms, struct shape node, int64_t leased_until);

enum use {
    USE_LEASED,
    USE_RESERVED,
    USE_DOWN,
    USE_DOWN_BY_NAME,
    USE_AWAITED, /* by a first-available reservation */
    USES,
};

struct held_amount {
    int64_t start, end;
    enum use use;
    guint holder; /* any number, the same for those that offset each other */
    area amounts[RESOURCE_TYPES];
    const struct promise_row *row;
};

struct held_amount load_of(const struct held_span *hold, enum use use, guint holder,
                           const struct promise_row *row);

/* The sums during [start, end). */
struct held_total {
    int64_t start, end;
    area used[USES][RESOURCE_TYPES];
    area held[RESOURCE_TYPES];    /* the sum over holders of max(leased, reserved) */
    area claimed[RESOURCE_TYPES]; /* the same, with what is awaited as reserved */
};

typedef void total_visitor(const struct held_total *total, void *context);

/* Visits the totals in order, from `start` to NEVER. Reorders the loads. */
void loads_sweep(GArray *loads, int64_t start, total_visitor *visit, void *context);

#endif
