/* The partitions by which jobs reach a followed pool's nodes, in order of preference. They are kept
 * as a text with a line for each: its name, its time limit and its accounts, parted by tabs. */
#ifndef EARMARK_LEDGER_PARTITIONS_H
#define EARMARK_LEDGER_PARTITIONS_H

#include "ledger/ledger.h"

struct partition {
    char *name;
    int64_t max_time; /* in seconds, or NEVER */
    GStrv accounts;   /* "*" admits all, and "-name" keeps one out */
};

/* The text may be NULL. The array of struct partition owns their texts. The caller unrefs it. */
GArray *partitions_parse(const char *text);

/* No name has a tab or a line feed. */
void partitions_append(GString *text, const struct partition *partition);

/* The one for the jobs of this project's reservation or contract: the first that lets them run for
 * as long as it does, or else the one that comes nearest. If there is none that they can use, or
 * only with a time limit that makes it useless, it fails as FAILURE_REFUSED. */
const struct partition *partition_for(struct ledger *ledger, const GArray *partitions,
                                      const char *project, const struct terms *terms,
                                      struct failure *failure);

#endif
