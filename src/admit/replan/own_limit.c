/* Making room under a project's limits by moving its own contracts. On trial, they are taken out,
 * the newcomer is put in, and they are planned again, the most urgent first. The plans that this
 * finds are then theirs. */
#include "admit/limits/limits.h"
#include "admit/replan/children.h"
#include "admit/replan/contracts.h"
#include "base/sorted.h"
#include "contracts/contract.h"

enum {
    MOST_LIFTED = 16
};

static const struct span *window_of(const struct promise *contract)
{
    return &g_array_index(contract->terms.details->contract.windows, struct span, 0);
}

static int most_urgent_first(const void *first, const void *second)
{
    int order = sorted_by_first_member(&window_of(*(const struct promise *const *)first)->end,
                                       &window_of(*(const struct promise *const *)second)->end);
    return order ? order : promise_compare(first, second);
}

/* The project's contracts that run once, may move, and are planned within `when`. */
static GPtrArray *in_the_way(struct pool *pool, const char *project, const struct promise *except,
                             struct span when)
{
    GPtrArray *contracts = calendar_group(pool->calendar, GROUP_CONTRACTS);
    for (guint i = contracts->len; i-- > 0;) {
        const struct promise *contract = contracts->pdata[i];
        const struct terms *terms = &contract->terms;
        if (contract == except || !g_str_equal(contract->project, project) ||
            terms->details->when.rule || terms->details->contract.fixed ||
            contract->holder->leases > 0 || terms->start <= pool->calendar->now ||
            terms->start >= when.end || terms->end <= when.start)
            g_ptr_array_remove_index_fast(contracts, i);
    }
    g_ptr_array_sort(contracts, most_urgent_first);
    g_ptr_array_set_size(contracts, (int)MIN(contracts->len, MOST_LIFTED));
    return contracts;
}

static struct terms without_plan(struct ledger *ledger, const struct promise *contract)
{
    struct terms terms = contract->terms;
    details_set_array(&ledger_edit_details(ledger, &terms)->contract.plan, waves_new());
    return terms;
}

static void lift(struct ledger *ledger, struct pool *pool, const GPtrArray *contracts,
                 const struct cause *cause)
{
    for (guint i = 0; i < contracts->len; i++) {
        struct terms terms = without_plan(ledger, contracts->pdata[i]);
        /* Having no plan, it has nothing that could be moved for the others. */
        ledger_edit_details(ledger, &terms)->contract.fixed = true;
        replan_trim_contract(ledger, (struct promise_ref){pool, contracts->pdata[i]}, &terms,
                             cause);
    }
}

static bool plan_again(struct ledger *ledger, struct pool *pool, const GPtrArray *contracts,
                       int64_t headroom, const struct cause *cause)
{
    for (guint i = 0; i < contracts->len; i++) {
        struct contract_change change = {.pool = pool,
                                         .replaces = contracts->pdata[i],
                                         .terms = without_plan(ledger, contracts->pdata[i]),
                                         .from = pool->calendar->now,
                                         .skip_after = NEVER,
                                         .headroom = headroom};
        if (!replan_contract(ledger, &change, cause))
            return false;
    }
    return true;
}

static void clear_move(void *move)
{
    g_array_unref(((struct replan *)move)->plan);
}

/* The plans that the contracts have now, as struct replan. */
static GArray *plans_of(const GPtrArray *contracts)
{
    GArray *plans = g_array_new(FALSE, FALSE, sizeof(struct replan));
    g_array_set_clear_func(plans, clear_move);
    for (guint i = 0; i < contracts->len; i++) {
        const struct promise *contract = contracts->pdata[i];
        struct replan plan = {contract, g_array_copy(contract->terms.details->contract.plan)};
        g_array_append_val(plans, plan);
    }
    return plans;
}

static bool has_plan(const struct replan *move)
{
    const GArray *plan = move->contract->terms.details->contract.plan;
    return plan->len == move->plan->len &&
           (plan->len == 0 ||
            memcmp(plan->data, move->plan->data, plan->len * sizeof(struct wave)) == 0);
}

/* Undoes the trial that began at `mark` and, if it succeeded, gives `others` the plans it found. */
static bool keep_plans(struct ledger *ledger, struct pool *pool, const GPtrArray *others,
                       size_t mark, bool succeeded, const struct cause *cause)
{
    g_autoptr(GArray) moves = succeeded ? plans_of(others) : NULL;
    struct unplaced_child failed = {0};
    ledger_undo_to(ledger, mark);
    for (guint i = moves ? moves->len : 0; i-- > 0;)
        if (has_plan(&g_array_index(moves, struct replan, i)))
            g_array_remove_index(moves, i);
    if (moves && !children_follow(ledger, pool, moves, NULL, &failed, cause))
        ledger_undo_to(ledger, mark);
    placement_result_clear(&failed.result);
    return ledger_mark(ledger) > mark;
}

bool replan_under_limits(struct ledger *ledger, struct pool *pool, const struct draft *draft,
                         int64_t headroom, const struct cause *cause)
{
    g_autoptr(GPtrArray) lifted =
        in_the_way(pool, terms_account(&draft->terms, draft->project), NULL,
                   (struct span){draft->terms.start, draft->terms.end, 0, 0});
    if (lifted->len == 0)
        return false;
    g_autoptr(GPtrArray) others = calendar_group(pool->calendar, GROUP_CONTRACTS);
    size_t mark = ledger_mark(ledger);
    lift(ledger, pool, lifted, cause);
    /* Otherwise a lease and its contract could each hide behind the other, over the limit. */
    struct usage_change alone = {pool, draft->project,
                                 draft->replaces ? draft->replaces->name : "//",
                                 draft->replaces ? &draft->replaces->terms : NULL, &draft->terms};
    struct violation violation;
    if (!limits_are_kept(ledger, &alone, 1, &violation)) {
        ledger_undo_to(ledger, mark);
        return false;
    }
    if (draft->replaces)
        ledger_change_promise(ledger, (struct promise_ref){pool, draft->replaces}, &draft->terms,
                              cause);
    else
        ledger_add_promise(ledger, pool, draft->project, "//", &draft->terms, cause);
    return keep_plans(ledger, pool, others, mark, plan_again(ledger, pool, lifted, headroom, cause),
                      cause);
}

bool replan_under_limits_for_contract(struct ledger *ledger, const struct contract_change *change,
                                      const struct cause *cause)
{
    struct pool *pool = change->pool;
    const GArray *windows = change->terms.details->contract.windows;
    struct span when = {g_array_index(windows, struct span, 0).start,
                        g_array_index(windows, struct span, windows->len - 1).end, 0, 0};
    g_autoptr(GPtrArray) lifted = in_the_way(pool, change->project, change->replaces, when);
    if (lifted->len == 0)
        return false;
    g_autoptr(GPtrArray) others = calendar_group(pool->calendar, GROUP_CONTRACTS);
    struct contract_change trial = *change;
    size_t mark = ledger_mark(ledger);
    g_ptr_array_remove(others, (void *)change->replaces);
    lift(ledger, pool, lifted, cause);
    bool succeeded = replan_contract(ledger, &trial, cause) &&
                     plan_again(ledger, pool, lifted, change->headroom, cause);
    return keep_plans(ledger, pool, others, mark, succeeded, cause);
}
