#include "place/parts.h"

#include "place/exact.h"
#include "place/greedy.h"
#include "place/local_search.h"

enum {
    /* A local search's limits, for each share of effort: */
    LOCAL_WORK = 500000,
    LOCAL_WORK_A_NODE = 2000, /* if that is more, */
    MOST_LOCAL_NODES = 2000,  /* up to so many */
    LOCAL_PATIENCE = 300,
    FEW_PARTS = 64,
    RARE = 8, /* less than one in so many */
};

bool search_neighbourhood(struct neighbourhood *around, const GArray *items, enum effort effort)
{
    const struct calendar *calendar = around->witness->calendar;
    int64_t nodes = MIN(ranges_total(calendar->nodes), MOST_LOCAL_NODES);
    int64_t share = effort;
    int64_t work = budget_cap(calendar->budget, share * MAX(LOCAL_WORK, LOCAL_WORK_A_NODE * nodes));
    struct search_limits limits = {NEVER, share * LOCAL_PATIENCE, around->work + work};
    return local_search(around, items, limits) ||
           exact_search(around, items,
                        around->work + budget_cap(calendar->budget, share * LOCAL_WORK));
}

bool solve_locally(struct witness *witness, enum effort effort)
{
    const struct calendar *calendar = witness->calendar;
    struct witness trial;
    witness_copy(&trial, witness);
    greedy_fill(&trial, OBSTACLES_ALL);
    struct neighbourhood around;
    neighbourhood_init(&around, &trial, witness->unplaced);
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(struct local_item));
    FOR_EACH (struct unplaced, unplaced, trial.unplaced) {
        struct local_item item = neighbourhood_item(&around, unplaced);
        g_array_append_val(items, item);
    }
    bool solved = search_neighbourhood(&around, items, effort);
    if (solved) {
        neighbourhood_write_back(&around);
        g_array_set_size(trial.unplaced, 0);
    }
    budget_spend(calendar->budget, around.work);
    neighbourhood_clear(&around);
    witness_clear(solved ? witness : &trial);
    if (solved)
        *witness = trial;
    return solved;
}

bool is_among_plain_parts(const struct witness *witness, enum effort effort)
{
    int64_t start = NEVER;
    int64_t end = 0;
    bool special_unplaced = false;
    FOR_EACH (const struct unplaced, unplaced, witness->unplaced) {
        start = MIN(start, unplaced->start);
        end = MAX(end, unplaced->end);
        special_unplaced |= promise_flexible(unplaced->promise);
    }
    int64_t parts = 0;
    int64_t wholes = 0;
    int64_t special = 0;
    g_autoptr(GArray) allocations = witness_allocations(witness, start, end);
    FOR_EACH (struct allocation, allocation, allocations) {
        const struct promise *promise = allocation->promise;
        int64_t nodes = allocation->piece.nodes.stop - allocation->piece.nodes.first;
        *(terms_partial(&promise->terms) ? &parts : &wholes) += nodes;
        if (effort == EFFORT_FULL &&
            (promise_flexible(promise) || witness_use(witness, promise, 0, 0, 1).holder))
            special += nodes;
    }
    return parts > FEW_PARTS && parts > wholes &&
           (effort < EFFORT_FULL || (!special_unplaced && special * RARE < parts));
}
