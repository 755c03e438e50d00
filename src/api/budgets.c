#include "api/budgets.h"

#include <inttypes.h>

#include "api/handlers.h"

enum {
    BRIEF_WORK = 1000000,
    BRIEF_ITEMS = 20000,
    BRIEF_ROWS = 500,
    HOLDING_WORK = 30000000,
    MEMBERS_WORK = 1000000000,
    MEMBERS_ITEMS = 2000000,
    MEMBERS_ROWS = 10000,
    ADMINS_TIMES_WORK = 100,
    ADMINS_ITEMS = 20000000,

    BYTES_AN_ITEM = 32, /* text is held several times over on its way out */
    WORK_A_REQUEST = 1000,
    WORK_AN_ITEM_READ = 100,
};

struct budget budget_for(enum budget_kind kind, enum role role, const struct operation *operation)
{
    struct budget budget = BUDGET_UNLIMITED;
    if (operation->locked)
        return budget;
    if (kind == BUDGET_BRIEF)
        return (struct budget){.most_work = BRIEF_WORK,
                               .most_items = BRIEF_ITEMS,
                               .most_rows = BRIEF_ROWS,
                               .brief = true};
    /* There is no asking for less than a release. */
    if (role == ROLE_ADMIN || operation->run == run_release) {
        budget.most_work = (int64_t)MEMBERS_WORK * ADMINS_TIMES_WORK;
        budget.most_items = ADMINS_ITEMS;
        return budget;
    }
    budget.most_work = kind == BUDGET_HOLDING ? HOLDING_WORK : MEMBERS_WORK;
    budget.most_items = MEMBERS_ITEMS;
    /* What a single change brings about is not its maker's choice. */
    if (operation->run == run_atomic || operation->run == run_import)
        budget.most_rows = MEMBERS_ROWS;
    return budget;
}

/* It stops counting once it is past `most`. */
static int64_t items_in(const json_t *value, int64_t most)
{
    json_t *parent = (json_t *)value;
    int64_t count = 1;
    if (json_is_string(value)) {
        count += (int64_t)json_string_length(value) / BYTES_AN_ITEM;
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value) && count <= most; i++)
            count += items_in(json_array_get(value, i), most - count);
    } else if (json_is_object(value)) {
        for (void *at = json_object_iter(parent); at && count <= most;
             at = json_object_iter_next(parent, at))
            count += items_in(json_object_iter_value(at), most - count);
    }
    return count;
}

bool budget_read_request(struct budget *budget, const json_t *request)
{
    int64_t items = items_in(request, budget->most_work / WORK_AN_ITEM_READ);
    return budget_spend(budget, WORK_A_REQUEST + items * WORK_AN_ITEM_READ);
}

bool reply_charge(const struct call *call, const json_t *part)
{
    struct budget *budget = ledger_budget(call->ledger);
    return budget_hold(budget, items_in(part, budget->most_items - budget->items));
}

bool budget_finish(struct budget *budget, const json_t *reply)
{
    return !budget_exceeded(budget) &&
           budget_hold(budget, MAX(0, items_in(reply, budget->most_items) - budget->items));
}

static const char *how_to_ask_for_less(const struct operation *operation)
{
    if (operation->run == run_atomic)
        return "split it into several smaller ones";
    if (operation->run == run_import)
        return "split the file, or have an admin import it";
    if (field_find(operation->fields, "limit"))
        return "narrow it, or ask for a page at a time, with limit and cursor";
    if (operation->access == ACCESS_WRITE)
        return "ask for fewer nodes, occurrences or stages at a time";
    if (field_find(operation->fields, "end"))
        return field_find(operation->fields, "on")
                   ? "ask about a shorter time, with start and end, or fewer nodes, with on"
                   : "ask about a shorter time, with start and end";
    return field_find(operation->fields, "on") ? "ask about fewer nodes, with on"
                                               : "ask about less at a time, such as one pool";
}

void budget_explain(const struct budget *budget, const struct operation *operation,
                    struct failure *failure)
{
    const char *what = "units of work";
    int64_t limit = budget->most_work;
    if (budget->rows > budget->most_rows) {
        what = "changes";
        limit = budget->most_rows;
    } else if (budget->items > budget->most_items) {
        what = "values";
        limit = budget->most_items;
    }
    failure_set(failure, FAILURE_INVALID,
                "this %s is too large: it takes more than the limit of %" PRId64 " %s; %s",
                operation->name, limit, what, how_to_ask_for_less(operation));
}
