/* Planning one job as its owner would like. What is preferred never decides whether there is a
 * plan. */
#ifndef EARMARK_CONTRACTS_PREFERENCE_H
#define EARMARK_CONTRACTS_PREFERENCE_H

#include "contracts/job.h"

/* As plan_earliest(), but exact for a small job in the mode all too. */
bool plan_somehow(struct load *load, struct contract_job *job);

/* Changes the job's plan for one that is more as preferred, if it finds one: the one that ends
 * soonest, the one that starts latest, or the earliest that keeps the load lowest where it runs. */
void plan_prefer(struct load *load, struct contract_job *job, enum preference preference);

/* Likewise, for the plan that keeps the peak of one resource lowest. */
void plan_flatten(struct load *load, struct contract_job *job, enum resource resource);

#endif
