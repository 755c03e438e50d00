#include "place/place.h"

#include "place/keep_nodes.h"
#include "place/large_slots.h"
#include "place/make_way.h"
#include "place/proof.h"
#include "place/trial.h"

bool place_needed(const struct calendar *calendar, const struct terms *terms)
{
    return calendar->named || calendar->placed > 0 || terms_partial(terms);
}

bool place_assured(const struct calendar *calendar, const struct terms *terms)
{
    return calendar->constrained == 0 && !terms_constrained(terms);
}

static bool fills_at_once(struct witness *witness, struct placement_result *result)
{
    struct witness trial;
    witness_copy(&trial, witness);
    bool filled = greedy_fill(&trial, OBSTACLES_ALL);
    if (filled) {
        placement_result_from(&trial, result);
    } else {
        struct unplaced *stuck = &g_array_index(trial.unplaced, struct unplaced, 0);
        result->shortage =
            (struct shortage){MAX(stuck->start, witness->subject->terms.start),
                              MIN(stuck->slots, witness->subject->terms.count), RESOURCE_CORES};
    }
    witness_clear(&trial);
    return filled;
}

static bool takes_free_nodes(struct draft_trial *trial, struct placement_result *result)
{
    keep_nodes(&trial->witness, trial->taken);
    if (!proves_nodes_taken(&trial->witness, trial->taken, result))
        return true;
    placement_result_clear(result);
    let_yield(&trial->witness, trial->taken);
    return !proves_nodes_taken(&trial->witness, trial->taken, result);
}

/* The last resort: the handovers that were planned stay, and there may be more once the constrained
 * promises are over. `differs` says that the search so far has been without the planned ones. */
static bool fits_with_handovers(const struct draft_trial *trial, const struct witness *own,
                                bool differs, enum effort effort, struct placement_result *result)
{
    int64_t from = effort == EFFORT_NONE ? NEVER : handovers_may_start(own);
    if (from == NEVER && !differs)
        return false;
    struct witness witness;
    witness_copy(&witness, own);
    make_way(&witness, trial->taken);
    bool placed = differs && fills_at_once(&witness, result);
    if (!placed && repack(&witness, effort, from)) {
        placement_result_from(&witness, result);
        placed = true;
    }
    witness_clear(&witness);
    return placed;
}

static bool arrange(struct draft_trial *trial, enum effort effort, struct placement_result *result)
{
    struct witness *witness = &trial->witness;
    const struct terms *terms = &trial->subject->terms;
    bool assured = place_assured(witness->calendar, terms);
    if (!takes_free_nodes(trial, result))
        return false;
    struct witness own;
    witness_copy(&own, witness);
    bool steadied = terms_constrained(terms) &&
                    (trial->taken->len > 0 || witness->unplaced->len > 0) &&
                    undo_handovers(witness);
    make_way(witness, trial->taken);
    bool placed = fills_at_once(witness, result);
    bool refuted = !placed && !assured &&
                   (proves_capacity(&own, result) ||
                    proves_unplaced_blocked(&own, OBSTACLES_UNYIELDING, result) ||
                    (!steadied && proves_displaced_stuck(witness, result)) ||
                    proves_too_many_large(&own, result));
    if (!placed && !refuted) {
        placed = repack(witness, effort, assured ? HANDOVERS_ALWAYS : HANDOVERS_NEVER);
        if (placed)
            placement_result_from(witness, result);
        else
            placed = !assured && fits_with_handovers(trial, &own, steadied, effort, result);
        if (!placed && !proves_unplaced_blocked(&own, OBSTACLES_UNMOVABLE, result))
            result->obstacle = OBSTACLE_GAVE_UP;
    }
    witness_clear(&own);
    return placed;
}

bool place(const struct draft *draft, enum effort effort, struct placement_result *result)
{
    struct draft_trial trial;
    trial_open(&trial, draft);
    bool placed = arrange(&trial, effort, result);
    trial_close(&trial);
    result->placement_broken = terms_details(&draft->terms)->placement_broken;
    return placed;
}

bool place_refuted(const struct draft *draft)
{
    struct draft_trial trial;
    struct placement_result proof = {0};
    trial_open(&trial, draft);
    bool refuted = !takes_free_nodes(&trial, &proof) ||
                   proves_unplaced_blocked(&trial.witness, OBSTACLES_UNYIELDING, &proof);
    trial_close(&trial);
    placement_result_clear(&proof);
    return refuted;
}

void place_regardless(const struct draft *draft, struct placement_result *result)
{
    struct draft_trial trial;
    trial_open(&trial, draft);
    keep_nodes(&trial.witness, trial.taken);
    if (!greedy_fill(&trial.witness, OBSTACLES_ALL) && draft->terms.kind == KIND_LEASE)
        greedy_fill(&trial.witness, OBSTACLES_IN_USE);
    if (terms_running_lease(&draft->terms, draft->calendar->now))
        greedy_fill(&trial.witness, OBSTACLES_IN_USE_UNMOVABLE);
    placement_result_from(&trial.witness, result);
    g_autoptr(GArray) overlaps =
        overlaps_of(&trial.witness, trial.subject, draft->calendar->now, NEVER);
    result->placement_broken = terms_details(&draft->terms)->placement_broken ||
                               overlaps->len > 0 || trial.witness.unplaced->len > 0;
    trial_close(&trial);
}

/* The nodes that the witness leaves wholly to the subject. */
GArray *place_candidates(const struct draft *draft, const struct placement_result *result)
{
    struct draft_trial trial;
    trial_open(&trial, draft);
    FOR_EACH (struct move, move, result->moves)
        g_hash_table_insert(trial.witness.placements, (void *)move->promise,
                            g_array_ref(move->placement));
    struct unplaced unplaced = {trial.subject, MAX(draft->terms.start, draft->calendar->now),
                                trial.subject->held_until, INT64_MAX};
    GArray *nodes = greedy_find(&trial.witness, &unplaced, OBSTACLES_ALL);
    ranges_level(nodes, 1);
    trial_close(&trial);
    return nodes;
}
