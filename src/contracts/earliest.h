/* Planning one job as early as it can go. The cost follows the changes in the load, and the waves.
 *
 * Gangs of one stage are alike, so starting each as soon as it fits ends the stage soonest. That
 * makes this exact for one stage, and for the modes any and order. It is exact without gaps too:
 * each rule there is a lower bound on one start that rises with another, so the plans have a least
 * one, which is found by planning forwards and pulling up whatever ends before a gap, until none is
 * left. For the mode all it tries the stages in a few orders, and exhaustive.h has the rest.
 */
#ifndef EARMARK_CONTRACTS_EARLIEST_H
#define EARMARK_CONTRACTS_EARLIEST_H

#include "contracts/job.h"

/* Gives the job, which has no plan, one that is counted in the load. If it fails, nothing has
 * changed. A later deadline gives the same plan or, in the modes any and all, one that ends no
 * later. */
bool plan_earliest(struct load *load, struct contract_job *job);

/* Adds so many gangs of a stage, each as soon as it fits from `from` on. It may fail halfway. */
bool plan_gangs(struct load *load, struct contract_job *job, int stage, int64_t gangs,
                int64_t from);

#endif
