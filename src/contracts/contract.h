/* How a contract lies in a calendar.
 *
 * The promise that has its id holds nothing itself. It has the stages, the windows and the plan.
 * The plan's waves are dealt out to children: reservations of the same holder that each have one
 * shape of slot and spans that don't overlap. So counting and placing need know nothing of
 * contracts, and each gang is steady on its nodes.
 *
 *     plan      [--a--)[--a--)  [---c---)          child 0   [--a--)[--a--)  [---c---)
 *                  [----b----)                     child 1      [----b----)
 */
#ifndef EARMARK_CONTRACTS_CONTRACT_H
#define EARMARK_CONTRACTS_CONTRACT_H

#include "count/calendar.h"

/* Indexed by enum mode and enum preference, and NULL-terminated. */
extern const char *const mode_names[];
extern const char *const preference_names[];

static inline const struct stage *contract_stage(const struct details *contract,
                                                 const struct wave *wave)
{
    return &g_array_index(contract->contract.stages, struct stage, wave->stage);
}

static inline struct shape stage_slot(const struct calendar *calendar, const struct stage *stage)
{
    return stage->slot.cores > 0 ? stage->slot : calendar->node;
}

/* The waves that start in [start, end), in order. The caller unrefs the array. */
GArray *contract_waves(const struct details *contract, int64_t start, int64_t end);

/* From the first start to the last end of the window's plan. It starts at NEVER if there is none.
 */
struct span contract_run(const struct details *contract, const struct span *window);

/* From the first start to the last end of the first window whose plan is not over at `time`. It
 * starts at NEVER if there is none. */
struct span contract_next(const struct terms *terms, int64_t time);

/* Removes those waves from a plan in any order. */
void plan_drop(GArray *plan, int64_t start, int64_t end);

/* Takes over a plan in any order, and sets the terms' times by it. `details` are the terms'. */
void contract_set_plan(struct terms *terms, struct details *details, GArray *plan);

/* Whether a lease that names the contract overlaps the window. */
bool contract_is_leased(const struct calendar *calendar, const struct promise *contract,
                        const struct span *window);

/* The contract's children, or its leases, oldest first. The caller unrefs the array. */
GPtrArray *contract_members(const struct calendar *calendar, const struct promise *contract,
                            enum kind kind);

struct child_reservation {
    char name[64]; /* which no user could give */
    struct shape slot;
    GArray *spans;
};

/* The children for the waves that end after `now`. The caller unrefs the array. */
GArray *contract_children(const struct terms *terms, int64_t now);

/* The stretches in which some of its plan runs, as struct span with no count. The caller unrefs the
 * array. */
GArray *contract_stretches(const struct details *details);

#endif
