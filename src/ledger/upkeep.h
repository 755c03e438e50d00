/* What follows from a change, or from time passing, without anyone asking for it. Private to
 * src/ledger. */
#ifndef EARMARK_LEDGER_UPKEEP_H
#define EARMARK_LEDGER_UPKEEP_H

#include "ledger/cache.h"

/* Brings a loaded pool up to the request's time: ends what is over, binds cores as they arrive,
 * moves what an overdue lease is in the way of, and extends series as the horizon moves. */
void upkeep_advance(struct ledger *ledger, struct pool *pool);

/* renewal.c: gives each series the occurrences that the horizon has come near. */
void upkeep_renew_series(struct ledger *ledger, struct pool *pool);

/* contracts.c: moves the contracts that are in a conflict out of it, where it can. */
void upkeep_rescue_contracts(struct ledger *ledger, struct pool *pool, const struct cause *cause);

/* contracts.c: plans the windows that the horizon has come near, and skips those that don't fit. */
void upkeep_renew_contract(struct ledger *ledger, struct part part);

#endif
