/* What one request may use up. It is counted, and never timed, so a request always gets the same
 * answer. There are three measures:
 *
 *     work    a unit is a look at one entry of an array, or about 10 ns
 *     items   the values of the reply, and what is kept to make it; each is about 100 bytes
 *     rows    the changes that are to be stored, which every other writer waits for
 *
 * Once any is exceeded, the request's answer is dropped and its changes are undone. So a loop
 * that can be long charges as it goes, and may then stop with any result that is safe to free.
 * Never charge for filling a cache that outlasts the request: the count would differ between
 * processes. In every function, a NULL budget is one without limits.
 */
#ifndef EARMARK_BASE_BUDGET_H
#define EARMARK_BASE_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

/* The work of some common steps. */
enum {
    WORK_A_LOOKUP = 10, /* in a tree or a timeline */
    WORK_A_SPAN = 50,   /* added to the timelines, or taken out */
    WORK_A_ROW = 200,   /* read from the store */
};

/* For a step that fails for want of budget. Whoever set the budget puts a fuller message in place.
 */
#define OVER_BUDGET "the request is too large"

struct budget {
    int64_t work, most_work;
    int64_t items, most_items;
    int64_t rows, most_rows;
    bool brief; /* others are waiting; if it is exceeded, the request is run again with more */
};

#define BUDGET_UNLIMITED                                                                           \
    ((struct budget){.most_work = INT64_MAX, .most_items = INT64_MAX, .most_rows = INT64_MAX})

static inline bool budget_exceeded(const struct budget *budget)
{
    return budget && (budget->work > budget->most_work || budget->items > budget->most_items ||
                      budget->rows > budget->most_rows);
}

/* Each returns whether the request may go on. */
static inline bool budget_spend(struct budget *budget, int64_t work)
{
    if (budget)
        budget->work += work;
    return !budget_exceeded(budget);
}

static inline bool budget_hold(struct budget *budget, int64_t items)
{
    if (budget)
        budget->items += items;
    return budget_spend(budget, items * WORK_A_LOOKUP);
}

/* For work that may be long, and can't be counted or stopped, such as a query that has no index. */
static inline bool budget_allows_scan(struct budget *budget)
{
    return budget_spend(budget, budget && budget->brief ? budget->most_work + 1 : 0);
}

/* The smaller of `work` and what is left, for a search that keeps its own count. It must go on
 * until it has done more than this, and then spend all that it did. */
static inline int64_t budget_cap(const struct budget *budget, int64_t work)
{
    int64_t left = !budget ? work : budget_exceeded(budget) ? 0 : budget->most_work - budget->work;
    return left < work ? left : work;
}

#endif
