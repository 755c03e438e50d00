/* `gantt`: who holds what during a span, in rows of like nodes or else of promises. */
#include "api/handlers.h"
#include "api/ops/borrowers.h"
#include "api/ops/node_groups.h"
#include "api/paging.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/sorted.h"
#include "model/placement.h"

#define USUAL_LENGTH (14 * DAY)

enum {
    ITEMS_A_BAR = 4
};

struct chart {
    struct pool *pool;
    struct budget *budget;
    int64_t start, end;
    GArray *nodes;      /* the set that is asked about, and then the part of it on this page */
    int64_t bars_left;  /* the page ends with the row that uses them up */
    GHashTable *placed; /* the set of promises that are on those nodes, on any page */
    GHashTable *drawn;  /* those that have a bar on this one; no child is in either */
    GStringChunk *gpu_ids;
};

static bool is_loan(const struct promise *promise)
{
    return promise->terms.standing == STANDING_BORROWED;
}

/* With its loans. The caller unrefs the array. */
static GPtrArray *promises_during(const struct pool *pool, int64_t start, int64_t end)
{
    GPtrArray *promises = calendar_during(pool->calendar, start, end);
    if (pool_has_loans(pool))
        g_ptr_array_extend_and_steal(promises, calendar_during(pool->loans, start, end));
    return promises;
}

static bool read_span(struct call *call, const struct args *args, struct chart *chart)
{
    struct terms span = {0};
    int64_t horizon = instant_horizon(call->moment.now);
    if (!call_new_times(call, args, true, &span))
        return false;
    if (span.start >= horizon)
        return invalid(call->failure, "start: that is beyond the booking horizon of %d years",
                       HORIZON_YEARS);
    if (!args->end.given && !args->duration.given) {
        g_autoptr(GPtrArray) promises = promises_during(chart->pool, span.start, NEVER);
        span.end = span.start + (promises->len ? HOUR : USUAL_LENGTH);
        for (guint i = 0; i < promises->len; i++)
            span.end = MAX(span.end, ((struct promise *)promises->pdata[i])->held_until);
        span.end = MIN(span.end, span.start + USUAL_LENGTH);
    }
    chart->start = span.start;
    chart->end = MIN(span.end, horizon);
    return true;
}

/* GPUs have IDs only once they are held, and then each node may have its own. */
static void add_held_gpus(const struct chart *chart, struct occupied_run whole,
                          GArray *occupied_runs)
{
    for (int64_t node = whole.first; node < whole.stop && budget_hold(chart->budget, 1); node++) {
        g_autofree char *ids =
            ids_text(chart->pool, &whole.occupant.promise->terms, RESOURCE_GPUS, node);
        struct occupied_run one = {whole.occupant, node, node + 1};
        one.occupant.gpu_ids = *ids ? g_string_chunk_insert_const(chart->gpu_ids, ids) : NULL;
        g_array_append_val(occupied_runs, one);
    }
}

static bool has_any_of(const GArray *nodes, int64_t first, int64_t stop)
{
    guint index = FIRST_ABOVE(struct range, stop, nodes, first);
    return index < nodes->len && g_array_index(nodes, struct range, index).first < stop;
}

static void add_occupied_runs(const struct chart *chart, const struct promise *promise,
                              GArray *occupied_runs)
{
    const struct terms *terms = &promise->terms;
    const GArray *placement = is_on_nodes(promise) ? terms_details(terms)->placement : NULL;
    for (guint i = placement ? placement_after(placement, terms, chart->start) : 0;
         placement && i < placement->len; i++) {
        const struct piece *piece = &g_array_index(placement, struct piece, i);
        if (piece->start >= chart->end || !budget_spend(chart->budget, WORK_A_LOOKUP))
            break;
        int64_t end = terms->kind == KIND_LEASE ? promise->held_until : piece->end;
        struct occupied_run occupied_run = {{promise, MAX(piece->start, chart->start),
                                             MIN(end, chart->end), piece->nodes.each, NULL, NULL},
                                            piece->nodes.first,
                                            piece->nodes.stop};
        if (occupied_run.occupant.start >= occupied_run.occupant.end ||
            !has_any_of(chart->nodes, occupied_run.first, occupied_run.stop))
            continue;
        budget_hold(chart->budget, 1);
        g_hash_table_add(chart->placed, (void *)calendar_principal(chart->pool->calendar, promise));
        if (terms_partial(terms) && terms->details->slot.gpus > 0 &&
            piece->start <= chart->pool->calendar->now)
            add_held_gpus(chart, occupied_run, occupied_runs);
        else
            g_array_append_val(occupied_runs, occupied_run);
    }
}

/* A loan's bars are kept apart from the row's others, since it holds nothing against them. */
static json_t *bars_for(json_t *row, const struct promise *promise)
{
    const char *key = is_loan(promise) ? "loans" : "bars";
    json_t *bars = json_object_get(row, key);
    return bars ? bars : put_list(row, key);
}

static json_t *add_bar(json_t *bars, struct chart *chart, const struct promise *promise,
                       int64_t start, int64_t end)
{
    const struct promise *principal = calendar_principal(chart->pool->calendar, promise);
    json_t *bar = append_object(bars);
    put_text(bar, "id", principal->id);
    put_time(bar, "start", start);
    put_time(bar, "end", end);
    g_hash_table_add(chart->drawn, (void *)principal);
    chart->bars_left--;
    return bar;
}

struct occupant_bar {
    const struct occupant *occupant;
    json_t *bar;
};

/* Most promises have the same bar on each of their nodes, so the rows share one object for it.
 * `latest` has the last struct occupant_bar of each promise. */
static void add_occupant_bar(json_t *bars, struct chart *chart, const struct occupant *occupant,
                             GHashTable *latest)
{
    const struct occupant_bar *last = g_hash_table_lookup(latest, occupant->promise);
    if (last && last->occupant->start == occupant->start && last->occupant->end == occupant->end &&
        last->occupant->slots == occupant->slots && last->occupant->gpu_ids == occupant->gpu_ids) {
        json_array_append(bars, last->bar);
        return;
    }
    const struct terms *terms = &occupant->promise->terms;
    struct occupant_bar made = {
        occupant, add_bar(bars, chart, occupant->promise, occupant->start, occupant->end)};
    if (terms_partial(terms))
        put_number(made.bar, "cores", occupant->slots * terms->details->slot.cores);
    if (terms_partial(terms) && terms->details->slot.gpus > 0)
        put_number(made.bar, "gpus", occupant->slots * terms->details->slot.gpus);
    if (occupant->gpu_ids)
        put_text(made.bar, "gpu_ids", occupant->gpu_ids);
    if (terms_partial(terms) && terms->details->slot.mebibytes > 0)
        put_number(made.bar, "memory_mib", occupant->slots * terms->details->slot.mebibytes);
    g_hash_table_insert(latest, (void *)occupant->promise, g_memdup2(&made, sizeof made));
}

/* Where an occupied run starts or stops. */
struct run_edge {
    int64_t node, change;
};

/* The node that the next page starts with, or INT64_MAX. A row can start only at an edge, and has a
 * bar for each run that is open there. Rows that turn out alike are folded, so a page may have
 * fewer bars than are counted here. */
static int64_t page_stop(const struct chart *chart, const GArray *occupied_runs)
{
    struct range hull = ranges_hull(chart->nodes);
    g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(struct run_edge));
    FOR_EACH (const struct occupied_run, run, occupied_runs) {
        const struct run_edge both[] = {{MAX(run->first, hull.first), 1}, {run->stop, -1}};
        if (run->stop > hull.first)
            g_array_append_vals(edges, both, 2);
    }
    budget_spend(chart->budget, WORK_A_LOOKUP * (int64_t)edges->len);
    g_array_sort(edges, sorted_by_first_member);
    int64_t open = 0;
    int64_t bars = 0;
    int64_t previous = hull.first;
    FOR_EACH (const struct run_edge, edge, edges) {
        if (edge->node > previous && has_any_of(chart->nodes, previous, edge->node))
            bars += open;
        if (bars >= chart->bars_left)
            return edge->node < hull.stop ? edge->node : INT64_MAX;
        previous = edge->node;
        open += edge->change;
    }
    return INT64_MAX;
}

static void keep_nodes(struct chart *chart, int64_t first, int64_t stop)
{
    g_autoptr(GArray) all = chart->nodes;
    chart->nodes = ranges_between(all, first, stop);
}

/* From the node `first` on. Returns the key of the next page, if there is one. */
static json_t *add_node_rows(json_t *rows, struct chart *chart, const GPtrArray *promises,
                             int64_t first)
{
    g_autoptr(GArray) occupied_runs = g_array_new(FALSE, FALSE, sizeof(struct occupied_run));
    for (guint i = 0; i < promises->len; i++)
        add_occupied_runs(chart, promises->pdata[i], occupied_runs);
    keep_nodes(chart, first, INT64_MAX);
    int64_t stop = chart->bars_left < INT64_MAX ? page_stop(chart, occupied_runs) : INT64_MAX;
    keep_nodes(chart, first, stop);
    g_autoptr(GArray) groups = fold_nodes(chart->nodes, occupied_runs, chart->budget);
    g_autoptr(GHashTable) latest = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    FOR_EACH (const struct node_group, group, groups) {
        if (!budget_hold(chart->budget, (ITEMS_A_BAR - 1) * (int64_t)group->occupants->len))
            break;
        json_t *row = append_object(rows);
        put_hosts(row, "hosts", chart->pool, group->nodes);
        put_number(row, "nodes", ranges_total(group->nodes));
        put_list(row, "bars");
        FOR_EACH (const struct occupant, occupant, group->occupants)
            add_occupant_bar(bars_for(row, occupant->promise), chart, occupant, latest);
    }
    return stop < INT64_MAX ? json_pack("[I]", (json_int_t)stop) : NULL;
}

/* A bar for each stretch in which any of its waves runs. */
static void add_contract_bars(json_t *bars, struct chart *chart, const struct promise *contract)
{
    int64_t start = chart->start;
    int64_t end = chart->start;
    FOR_EACH (const struct wave, wave, terms_details(&contract->terms)->contract.plan) {
        if (wave->start >= chart->end || !budget_hold(chart->budget, ITEMS_A_BAR))
            break;
        if (wave->start > end && start < end)
            add_bar(bars, chart, contract, start, end);
        start = wave->start > end ? wave->start : start;
        end = MAX(end, MIN(wave->end, chart->end));
    }
    if (start < end)
        add_bar(bars, chart, contract, start, end);
}

static void add_promise_row(json_t *rows, struct chart *chart, const struct promise *promise)
{
    json_t *row = append_object(rows);
    put_text(row, "id", promise->id);
    put_size(row, &promise->terms, promise->terms.count);
    put_list(row, "bars");
    json_t *bars = bars_for(row, promise);
    if (terms_contract(&promise->terms)) {
        add_contract_bars(bars, chart, promise);
        return;
    }
    for (int64_t time = chart->start;
         time < chart->end && budget_hold(chart->budget, ITEMS_A_BAR / 2);) {
        struct span span = promise_count_at(promise, time, chart->end);
        if (span.count > 0)
            add_bar(bars, chart, promise, span.start, span.end);
        time = span.end;
    }
}

static void add_outline(json_t *outlines, struct promise_ref part, int64_t now)
{
    struct promise_row row = promise_row_of(part);
    json_t *outline = append_object(outlines);
    put_outline(outline, &row, now);
    if (terms_details(&row.terms)->when.rule)
        put_text(outline, "repeat", terms_details(&row.terms)->when.rule);
}

/* The promises as users know them, by start: a contract once, for all its children. The caller
 * unrefs the array. */
static GPtrArray *principals_of(const struct calendar *calendar, const GPtrArray *promises)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *principals = g_ptr_array_new();
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        void *principal = (void *)calendar_principal(calendar, promise);
        if (!terms_contract(&promise->terms) && g_hash_table_add(seen, principal))
            g_ptr_array_add(principals, principal);
    }
    g_ptr_array_sort(principals, promise_compare_starts);
    return principals;
}

static int64_t key_part(const json_t *key, size_t index)
{
    return json_integer_value(json_array_get(key, index));
}

/* Those that come after the key, which is a start and a serial number. Returns the key of the next
 * page, if there is one. */
static json_t *add_promise_rows(json_t *rows, struct chart *chart, const GPtrArray *principals,
                                const json_t *after)
{
    for (guint i = 0; i < principals->len && budget_spend(chart->budget, WORK_A_LOOKUP); i++) {
        const struct promise *promise = principals->pdata[i];
        const struct terms *terms = &promise->terms;
        if (after && (terms->start != key_part(after, 0) ? terms->start < key_part(after, 0)
                                                         : terms->serial <= key_part(after, 1)))
            continue;
        add_promise_row(rows, chart, promise);
        if (chart->bars_left <= 0 && i + 1 < principals->len)
            return json_pack("[II]", (json_int_t)terms->start, (json_int_t)terms->serial);
    }
    return NULL;
}

static void add_unplaced_rows(json_t *rows, struct chart *chart, const GPtrArray *principals)
{
    for (guint i = 0; i < principals->len && budget_spend(chart->budget, WORK_A_LOOKUP); i++)
        if (!g_hash_table_contains(chart->placed, principals->pdata[i]))
            add_promise_row(rows, chart, principals->pdata[i]);
}

static void put_chart(json_t *reply, struct call *call, const struct args *args,
                      struct chart *chart, const json_t *cursor)
{
    struct pool *pool = chart->pool;
    bool by_node = pool_node_names(pool) != NULL;
    g_autoptr(GPtrArray) promises = promises_during(pool, chart->start, chart->end);
    g_ptr_array_sort(promises, promise_compare_starts);
    g_autoptr(GPtrArray) principals = principals_of(pool->calendar, promises);
    put_text(reply, "pool", args->pool);
    put_time(reply, "start", chart->start);
    put_time(reply, "end", chart->end);
    put_text(reply, "by", by_node ? "node" : "promise");
    json_t *rows = put_list(reply, "rows");
    json_t *next = by_node ? add_node_rows(rows, chart, promises, MAX(key_part(cursor, 0), 0))
                           : add_promise_rows(rows, chart, principals, cursor);
    if (by_node && !args->on && !next)
        add_unplaced_rows(rows, chart, principals);
    if (by_node && (cursor || next))
        put_hosts(reply, "hosts", pool, chart->nodes);
    page_put_cursor(reply, args, next);
    json_t *outlines = put_list(reply, "promises");
    for (guint i = 0; i < principals->len; i++) {
        const struct promise *promise = principals->pdata[i];
        if (g_hash_table_contains(chart->drawn, promise) && budget_spend(chart->budget, WORK_A_ROW))
            add_outline(outlines, (struct promise_ref){pool, promise}, call->moment.now);
    }
    put_borrowers(reply, call, pool, chart->nodes, chart->start);
}

bool run_gantt(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) drawn = g_hash_table_new(NULL, NULL);
    g_autoptr(GStringChunk) gpu_ids = g_string_chunk_new(256);
    g_autoptr(json_t) cursor = NULL;
    const struct number *limit = &args->server.limit;
    struct chart chart = {.pool = call_pool(call, args->pool),
                          .budget = ledger_budget(call->ledger),
                          .bars_left = limit->given ? limit->value : INT64_MAX,
                          .placed = placed,
                          .drawn = drawn,
                          .gpu_ids = gpu_ids};
    if (!chart.pool || !read_span(call, args, &chart) ||
        !page_read_cursor(call, args, pool_node_names(chart.pool) ? "i" : "ii", &cursor))
        return false;
    chart.nodes = nodes_in_view(call, chart.pool, args->on);
    if (!chart.nodes)
        return false;
    put_chart(reply, call, args, &chart, cursor);
    g_array_unref(chart.nodes);
    return true;
}
