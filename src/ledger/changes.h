/* The change that only the split of a pool makes. The others are in ledger/ledger.h. */
#ifndef EARMARK_LEDGER_CHANGES_H
#define EARMARK_LEDGER_CHANGES_H

#include "ledger/ledger.h"

/* As ledger_add_promise(), but its maker is the user in the terms, and not the cause's. */
const struct promise *ledger_add_moved_promise(struct ledger *ledger, struct pool *pool,
                                               const char *project, const char *name,
                                               const struct terms *terms,
                                               const struct cause *cause);

#endif
