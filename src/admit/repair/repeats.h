/* A reminder falls due again if its pool's `notice` is changed after it was given. It is journalled
 * and stored like any other, so that passing time never has to ask what was told, and is left out
 * when notices are read. */
#ifndef EARMARK_ADMIT_REPAIR_REPEATS_H
#define EARMARK_ADMIT_REPAIR_REPEATS_H

#include "ledger/ledger.h"

/* Removes each reminder that was given before. The array has all of the site's notices of some
 * whole seconds, as struct notice, in order and each once. */
bool repeats_drop(struct ledger *ledger, GPtrArray *notices, struct failure *failure);

#endif
