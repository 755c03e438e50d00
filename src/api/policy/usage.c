/* `usage`: what was used and what stood idle, by project, user or promise, and by period. */
#include "api/policy/usage.h"

#include "api/budgets.h"
#include "api/handlers.h"
#include "api/policy/usage_sums.h"
#include "api/render/reply.h"
#include "base/collections.h"
#include "base/duration.h"

struct usage_reply {
    const struct call *call;
    enum grouping by;
    int64_t start;   /* no row is said to start before it */
    json_t *rows;    /* NULL if none are wanted */
    GTree *projects; /* struct usage_amounts, by name */
    struct usage_amounts whole;
};

static void put_amounts(json_t *object, const struct usage_amounts *total)
{
    const area cent = CORE_HOUR * WEIGHT_OF_A_CORE * MILLION / 100;
    put_ratio(object, "used", total->used, HOUR);
    put_ratio(object, "idle", total->idle, HOUR);
    put_ratio(object, "charged", total->charged, HOUR * WEIGHT_OF_A_CORE);
    put_ratio(object, "gpu_hours", total->gpu_seconds, HOUR);
    put_ratio(object, "borrowed", total->borrowed, HOUR);
    put_ratio(object, "borrowed_gpu_hours", total->borrowed_gpu_seconds, HOUR);
    put_ratio(object, "cost", (total->cost + cent / 2) / cent, 100);
}

static void add_amounts(struct usage_amounts *sum, const struct usage_amounts *more)
{
    sum->used += more->used;
    sum->idle += more->idle;
    sum->charged += more->charged;
    sum->gpu_seconds += more->gpu_seconds;
    sum->borrowed += more->borrowed;
    sum->borrowed_gpu_seconds += more->borrowed_gpu_seconds;
    sum->cost += more->cost;
}

static void put_row(json_t *object, const struct usage_reply *reply, const struct usage_row *row)
{
    put_time(object, "start", MAX(row->start, reply->start));
    put_time(object, "end", row->end);
    put_text(object, "project", row->project);
    if (row->promise) {
        struct promise_id id;
        promise_id_set(&id, row->promise->project, row->promise->name);
        put_text(object, "id", id.text);
        put_text(object, "pool", row->pool);
    }
    if (reply->by != BY_PROJECT)
        put_text(object, "user", row->user);
    put_amounts(object, &row->amounts);
}

static void add_row(const struct usage_row *row, void *context)
{
    struct usage_reply *reply = context;
    struct usage_amounts *project = g_tree_lookup(reply->projects, row->project);
    if (!project) {
        project = g_new0(struct usage_amounts, 1);
        g_tree_insert(reply->projects, (char *)row->project, project);
    }
    add_amounts(project, &row->amounts);
    add_amounts(&reply->whole, &row->amounts);
    if (!reply->rows || budget_exceeded(ledger_budget(reply->call->ledger)))
        return;
    json_t *object = append_object(reply->rows);
    put_row(object, reply, row);
    reply_charge(reply->call, object);
}

static GTree *projects_new(void)
{
    return g_tree_new_full(compare_keys, NULL, NULL, g_free);
}

static void put_projects(json_t *list, GTree *projects)
{
    for (GTreeNode *node = g_tree_node_first(projects); node; node = g_tree_node_next(node)) {
        json_t *project = append_object(list);
        put_text(project, "project", g_tree_node_key(node));
        put_amounts(project, g_tree_node_value(node));
    }
}

bool put_project_usage(json_t *object, struct call *call, struct meter_filter filter)
{
    g_autoptr(usage_sums_t) sums =
        usage_sums_create(call, &(struct usage_question){.filter = filter, .by = BY_PROJECT});
    if (!sums)
        return false;
    g_autoptr(GTree) projects = projects_new();
    usage_sums_each_row(sums, add_row, &(struct usage_reply){.call = call, .projects = projects});
    const struct usage_amounts *amounts = g_tree_lookup(projects, filter.project);
    put_amounts(object, amounts ? amounts : &(struct usage_amounts){0});
    return true;
}

static void note_name(const char *pool, int64_t since, const struct tariff *tariff, void *wanted)
{
    (void)since;
    (void)tariff;
    if (g_strcmp0(*(const char **)wanted, pool) == 0)
        *(const char **)wanted = NULL;
}

/* A pool that has been removed still has its usage. */
static bool check_pool(struct call *call, const char *name)
{
    const char *unknown = name;
    return store_each_rate(ledger_store(call->ledger), note_name, (void *)&unknown,
                           call->failure) &&
           (!unknown || call_pool(call, name));
}

static bool read_filter(struct call *call, const struct args *args, struct meter_filter *filter)
{
    *filter = (struct meter_filter){args->project, args->pool, args->start.value, NEVER, NULL};
    if (args->duration.given && !args->start.given)
        filter->start = MAX(0, call->moment.now - args->duration.value);
    if (!call_read_end(call, args, filter->start, &filter->end) || !check_pool(call, args->pool) ||
        (args->project && !call_may_act(call, args->project, KIND_LEASE)))
        return false;
    if (filter->end <= filter->start)
        return invalid(call->failure, "end: %s is not after the start, %s",
                       call_when(call, filter->end).text, call_when(call, filter->start).text);
    filter->end = MAX(filter->start, MIN(filter->end, call->moment.now));
    return true;
}

bool run_usage(struct call *call, const struct args *args, json_t *reply)
{
    struct meter_filter filter;
    if (!read_filter(call, args, &filter))
        return false;
    g_autoptr(GHashTable) own = NULL;
    if (!call_visible_projects(call, &own))
        return false;
    struct usage_question question = {filter, (enum grouping)args->policy.by.value,
                                      args->policy.per, own};
    g_autoptr(usage_sums_t) sums = usage_sums_create(call, &question);
    if (!sums)
        return false;
    int64_t start = args->start.given || args->duration.given
                        ? filter.start
                        : MIN(usage_sums_earliest(sums), filter.end);
    put_text(reply, "pool", args->pool);
    put_time(reply, "start", start);
    put_time(reply, "end", filter.end);
    json_t *list = put_list(reply, "projects");
    g_autoptr(GTree) projects = projects_new();
    struct usage_reply made = {.call = call,
                               .by = question.by,
                               .start = question.per.given ? 0 : start,
                               .projects = projects};
    if (args->policy.by.given || question.per.given || args->policy.csv.value)
        made.rows = put_list(reply, "rows");
    usage_sums_each_row(sums, add_row, &made);
    put_projects(list, projects);
    put_amounts(put_object(reply, "total"), &made.whole);
    if (args->policy.csv.value)
        put_usage_csv(reply, call, question.by);
    return true;
}
