/* Trying every plan of a few small jobs together.
 *
 * It goes forward in time, and at each instant chooses how many gangs of each stage start. A gang
 * that could as well have started sooner is not tried, so the instants are the arrivals and those
 * at which the load falls. A job without gaps may need to start later than it could; for that,
 * every multiple of the greatest common divisor of all the times is tried too or, where those are
 * too many, each of the first instants give or take the durations of some gangs.
 */
#ifndef EARMARK_CONTRACTS_EXHAUSTIVE_H
#define EARMARK_CONTRACTS_EXHAUSTIVE_H

#include "contracts/job.h"

/* Gives each of the jobs, which have no plans, one that is counted in the load. It fails, and
 * changes nothing, if there are none, or the jobs are too large, or it has done `work` more. */
bool plan_exhaustively(struct load *load, struct contract_job *jobs, int count, int64_t work);

#endif
