/* Planning several jobs at once, to fit a new one in or to give way to something else.
 *
 * It first leaves every job where it was that it can. Then it packs them all from the left, the
 * most urgent first, and moves one that fails up the queue. A few small jobs are then tried
 * exhaustively.
 */
#ifndef EARMARK_CONTRACTS_TOGETHER_H
#define EARMARK_CONTRACTS_TOGETHER_H

#include "contracts/job.h"

/* The jobs come with their old plans, or none, which are not in the load. Either all get plans that
 * are counted in the load, the old ones where those still fit, or nothing changes. */
bool plan_together(struct load *load, struct contract_job *jobs, int count);

#endif
