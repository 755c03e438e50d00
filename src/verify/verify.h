/* Checking a site: all that the engine answers, and all rows that follow from others, are worked
 * out again from the stored rows.
 *
 * The method is the plain one, to sort and sweep. It shares with the engine only src/base and the
 * types of the rows, so that one mistake is not made twice.
 */
#ifndef EARMARK_VERIFY_VERIFY_H
#define EARMARK_VERIFY_VERIFY_H

#include "ledger/ledger.h"

enum topic {
    TOPIC_DATABASE,
    TOPIC_ROWS,
    TOPIC_LOG,
    TOPIC_METER,
    TOPIC_ENGINE,
    TOPIC_CONFLICTS,
    TOPIC_NODES,
    TOPIC_CORES,
    TOPIC_SERIES,
    TOPIC_CONTRACTS,
    TOPIC_TIERS,
    TOPIC_LIMITS,
    TOPIC_WAITING,
    TOPIC_LOANS,
    TOPICS,
};

/* Indexed by topic. */
extern const char *const topic_names[];

struct disagreement {
    enum topic topic;
    char *pool, *id; /* either may be NULL */
    char *message;
};

struct checked {
    int64_t pools, promises, unfinished, log_entries, meter_rows, steps, placements, occurrences;
};

struct findings {
    GArray *disagreements; /* only the first of each topic, where there are many */
    int64_t found[TOPICS];
    struct checked checked;
    GTimeZone *zone; /* of the times in messages; borrowed */
};

void findings_init(struct findings *findings, GTimeZone *zone);
void findings_clear(struct findings *findings);

/* Checks one pool, which must exist, or given NULL all. It changes nothing, and fails only if the
 * store can't be read. */
bool verify_site(struct ledger *ledger, const char *pool, struct findings *findings,
                 struct failure *failure);

#endif
