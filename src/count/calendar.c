/* Making a calendar, and keeping its sums, sets and indexes as promises come, change and go. */
#include "count/calendar.h"

#include <string.h>

#include "count/demand.h"
#include "count/sets.h"
#include "count/stuck.h"

/* Sums of more than this on a node could overflow, so only placing sees to such memory. */
#define MOST_COUNTED (INT64_C(1) << 32)

static void free_promise(void *id)
{
    details_unref(promise_of(id)->terms.details);
    g_free(promise_of(id));
}

static void free_holder(void *name)
{
    struct holder *holder = holder_of(name);
    FOR_EACH_RESOURCE (resource)
        timeline_clear(&holder->spare[resource]);
    if (holder->lease_set)
        g_hash_table_unref(holder->lease_set);
    g_free(holder);
}

struct calendar *calendar_create(int64_t nodes)
{
    struct calendar *calendar = g_new0(struct calendar, 1);
    calendar->overdue_grace = 1;
    calendar->stuck = g_hash_table_new_full(NULL, NULL, NULL, array_unref);
    calendar->occupancy = occupancy_create(&calendar->time_index);
    calendar->ids = g_hash_table_new_full(g_str_hash, g_str_equal, free_promise, NULL);
    calendar->holders = g_hash_table_new_full(g_str_hash, g_str_equal, free_holder, NULL);
    for (int i = 0; i < GROUPS; i++)
        calendar->groups[i] = g_hash_table_new(NULL, NULL);
    calendar_set_nodes(calendar, nodes, (struct shape){.cores = 1}, NULL);
    return calendar;
}

struct calendar *calendar_create_like(const struct calendar *model)
{
    struct calendar *calendar = calendar_create(0);
    calendar_set_nodes(calendar, ranges_total(model->nodes), model->node,
                       model->named ? model->nodes : NULL);
    calendar->until_released = model->until_released;
    calendar->overdue_grace = model->overdue_grace;
    calendar->now = model->now;
    calendar->budget = model->budget;
    return calendar;
}

static void clear_sums(struct calendar *calendar)
{
    g_autoptr(GPtrArray) holders = set_members(calendar->holders);
    FOR_EACH_RESOURCE (resource) {
        struct counter *counter = &calendar->counters[resource];
        timeline_clear(&counter->demand);
        timeline_clear(&counter->in_use);
        timeline_clear(&counter->down);
        timeline_clear(&counter->waiting);
        if (calendar_is_loading(calendar)) {
            g_array_set_size(counter->demand_batch, 0);
            g_array_set_size(counter->in_use_batch, 0);
        }
        for (guint i = 0; i < holders->len; i++)
            timeline_clear(&holder_of(holders->pdata[i])->spare[resource]);
    }
}

void calendar_destroy(struct calendar *calendar)
{
    if (!calendar)
        return;
    clear_sums(calendar);
    occupancy_destroy(calendar->occupancy);
    unbound_clear(&calendar->unbound);
    g_hash_table_unref(calendar->stuck);
    if (calendar->down_nodes)
        g_array_unref(calendar->down_nodes);
    g_hash_table_unref(calendar->ids);
    g_hash_table_unref(calendar->holders);
    for (int i = 0; i < GROUPS; i++)
        g_hash_table_unref(calendar->groups[i]);
    if (calendar->accounts)
        g_hash_table_unref(calendar->accounts);
    array_unref(calendar->serials);
    g_array_unref(calendar->nodes);
    g_free(calendar);
}

void calendar_begin_loading(struct calendar *calendar)
{
    FOR_EACH_RESOURCE (resource) {
        calendar->counters[resource].demand_batch = timeline_batch_new();
        calendar->counters[resource].in_use_batch = timeline_batch_new();
    }
}

void calendar_finish_loading(struct calendar *calendar)
{
    FOR_EACH_RESOURCE (resource) {
        struct counter *counter = &calendar->counters[resource];
        timeline_add_batch(&counter->demand, g_steal_pointer(&counter->demand_batch));
        timeline_add_batch(&counter->in_use, g_steal_pointer(&counter->in_use_batch));
    }
    stuck_note_all(calendar);
}

static bool may_be_unsteady(const struct terms *terms)
{
    const GArray *placement = terms->details->placement;
    if (terms->kind != KIND_RESERVATION || terms->details->where.flexible ||
        terms_first_available(terms))
        return false;
    FOR_EACH (const struct piece, piece, placement)
        if (piece + 1 != piece_stop && piece[1].start <= piece->end &&
            (piece[1].start != piece->start || piece[1].end != piece->end))
            return true;
    return terms->details->placement_broken;
}

/* Puts a promise that has details in its groups or, with a sign of -1, takes it out. */
static void classify(struct calendar *calendar, const struct promise *promise, int sign)
{
    const struct terms *terms = &promise->terms;
    const bool belongs[GROUPS] = {
        [GROUP_NAMED_OUTAGES] = terms->kind == KIND_OUTAGE && terms_details(terms)->where.on,
        [GROUP_PLACEMENT_BROKEN] = terms->details->placement_broken,
        [GROUP_PARTIAL] = terms_partial(terms),
        [GROUP_FIRST_AVAILABLE] = terms_first_available(terms),
        [GROUP_SERIES] = terms_intermittent(terms),
        [GROUP_CONTRACTS] = terms_contract(terms),
        [GROUP_EARLY] = terms_contract(terms)
                            ? terms->details->contract.preference == PREFER_EARLY &&
                                  !terms->details->contract.fixed
                            : terms->details->queue.asap,
        [GROUP_UNSTEADY] = may_be_unsteady(terms),
        [GROUP_LEFT_SHORT] = terms->details->lacking != NULL,
    };
    for (int i = 0; i < GROUPS; i++) {
        if (belongs[i] && sign > 0)
            g_hash_table_add(calendar->groups[i], (void *)promise);
        else if (belongs[i])
            g_hash_table_remove(calendar->groups[i], promise);
    }
    if (terms_partial(terms))
        unbound_note(&calendar->unbound, promise, sign);
    calendar->placed += terms_details(terms)->placement ? sign : 0;
    calendar->constrained += terms_constrained(terms) ? sign : 0;
}

static bool is_counted(struct shape node, enum resource resource, bool counts_all)
{
    int64_t amount = shape_amount(node, resource);
    return resource == RESOURCE_CORES || (counts_all && amount > 0 && amount <= MOST_COUNTED);
}

/* Works the sums out afresh with these nodes, which it takes over. */
static void recount(struct calendar *calendar, GArray *nodes, struct shape node)
{
    bool was_loading = calendar_is_loading(calendar);
    g_autoptr(GPtrArray) ids = set_members(calendar->ids);
    stuck_forget_all(calendar);
    for (guint i = 0; i < ids->len; i++)
        if (promise_of(ids->pdata[i])->terms.details)
            classify(calendar, promise_of(ids->pdata[i]), -1);
    clear_sums(calendar);
    details_set_array(&calendar->nodes, nodes);
    calendar->node = node;
    FOR_EACH_RESOURCE (resource)
        calendar->counters[resource].in_force = is_counted(node, resource, calendar->counts_all);
    if (!was_loading)
        calendar_begin_loading(calendar);
    for (guint i = 0; i < ids->len; i++) {
        demand_count(calendar, promise_of(ids->pdata[i]), 1);
        if (promise_of(ids->pdata[i])->terms.details)
            classify(calendar, promise_of(ids->pdata[i]), 1);
    }
    if (!was_loading)
        calendar_finish_loading(calendar);
}

void calendar_count_all(const struct calendar *calendar)
{
    if (calendar->counts_all)
        return;
    struct calendar *counting = (struct calendar *)calendar;
    counting->counts_all = true;
    if (is_counted(calendar->node, RESOURCE_MEMORY, true) ||
        is_counted(calendar->node, RESOURCE_GPUS, true))
        recount(counting, g_array_ref(calendar->nodes), calendar->node);
}

void calendar_set_nodes(struct calendar *calendar, int64_t count, struct shape shape, GArray *named)
{
    GArray *nodes = named ? g_array_ref(named) : ranges_of(0, count, 1);
    calendar->named = named != NULL;
    /* Whether a pin is all of the pool decides how what is awaited on it counts. */
    if (!shape_equal(shape, calendar->node) || calendar_has(calendar, GROUP_FIRST_AVAILABLE))
        recount(calendar, nodes, shape);
    else
        details_set_array(&calendar->nodes, nodes);
    calendar->capacity = count * shape.cores;
    FOR_EACH_RESOURCE (resource)
        calendar->counters[resource].capacity =
            count * MIN(shape_amount(shape, resource), MOST_COUNTED);
}

static void note_lease(struct promise *lease)
{
    struct holder *holder = lease->holder;
    if (!holder->lease_set)
        holder->lease_set = g_hash_table_new(NULL, NULL);
    holder->leases += g_hash_table_add(holder->lease_set, lease);
}

static void charge_for_counting(const struct calendar *calendar, const struct terms *terms)
{
    const GArray *spans = terms_spans(terms);
    budget_spend(calendar->budget, WORK_A_SPAN * (1 + (int64_t)(spans ? spans->len : 0)));
}

/* What a change leaves as it is, and so need not be taken out and put back. */
struct unchanged {
    bool count, times;
};

static void enter(struct calendar *calendar, struct promise *promise, const struct terms *terms,
                  struct unchanged unchanged)
{
    promise->terms = *terms;
    promise->held_until = calendar_held_until(calendar, terms);
    if (terms->kind == KIND_LEASE)
        note_lease(promise);
    if (promise->held_until != terms->end)
        g_hash_table_add(calendar->groups[GROUP_OVERDUE], promise);
    if (!unchanged.count) {
        charge_for_counting(calendar, terms);
        demand_count(calendar, promise, 1);
    }
    if (details_ref(terms->details))
        classify(calendar, promise, 1);
    if (!unchanged.times)
        time_index_add(&calendar->time_index, promise);
    if (calendar->serials)
        g_array_insert_vals(calendar->serials, (guint)calendar_count_older(calendar, terms->serial),
                            &terms->serial, 1);
}

/* The promise keeps its reference to its details. */
static void withdraw(struct calendar *calendar, const struct promise *promise,
                     struct unchanged unchanged)
{
    if (!unchanged.times)
        time_index_remove(&calendar->time_index, promise);
    if (calendar->serials)
        g_array_remove_index(calendar->serials,
                             (guint)calendar_count_older(calendar, promise->terms.serial));
    if (promise->held_until != promise->terms.end)
        g_hash_table_remove(calendar->groups[GROUP_OVERDUE], promise);
    if (promise->terms.details)
        classify(calendar, promise, -1);
    if (!unchanged.count) {
        charge_for_counting(calendar, &promise->terms);
        demand_count(calendar, promise, -1);
    }
    if (promise->terms.kind == KIND_LEASE)
        promise->holder->leases -= g_hash_table_remove(promise->holder->lease_set, promise);
}

static struct holder *join_holder(struct calendar *calendar, const char *name, const char *account)
{
    struct holder *holder = holder_of(g_hash_table_lookup(calendar->holders, name));
    if (!holder) {
        size_t size = strlen(name) + 1;
        size_t account_size = strlen(account) + 1;
        holder = g_malloc0(sizeof *holder + size + account_size);
        memcpy(holder->name, name, size);
        holder->account = memcpy(holder->name + size, account, account_size);
        g_hash_table_add(calendar->holders, holder->name);
    }
    holder->promises++;
    return holder;
}

/* What is to be counted anew, of what is stuck, once the promise has come, changed or gone. */
struct unsticking {
    bool all;
    const struct holder *holder;
};

static void note_bearing(struct unsticking *unsticking, const struct calendar *calendar,
                         const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    unsticking->all |= terms->kind == KIND_OUTAGE && terms_details(terms)->where.on;
    if (terms_running_lease(terms, calendar->now) &&
        g_hash_table_contains(calendar->stuck, promise))
        unsticking->holder = promise->holder;
}

static struct unsticking unstick(struct calendar *calendar, const struct promise *promise)
{
    struct unsticking unsticking = {0};
    if (calendar->down_nodes) {
        note_bearing(&unsticking, calendar, promise);
        stuck_forget(calendar, promise);
    }
    return unsticking;
}

/* The promise is NULL if it has gone. */
static void stick(struct calendar *calendar, const struct promise *promise,
                  struct unsticking unsticking)
{
    if (promise && (calendar->down_nodes || promise->terms.kind == KIND_OUTAGE)) {
        stuck_note(calendar, promise);
        note_bearing(&unsticking, calendar, promise);
    }
    if (unsticking.all)
        stuck_note_all(calendar);
    else if (unsticking.holder)
        stuck_note_holder(calendar, unsticking.holder);
}

const struct promise *calendar_add(struct calendar *calendar, const char *project, const char *name,
                                   const struct terms *terms)
{
    if (terms_partial(terms))
        calendar_count_all(calendar);
    struct promise_id id;
    size_t size = (size_t)promise_id_set(&id, project, name) + 1;
    size_t project_size = strlen(project) + 1;
    size_t extra = terms_details(terms)->holder.key ? project_size : 0;
    struct promise *promise = g_malloc(sizeof *promise + size + extra);
    memcpy(promise->id, id.text, size);
    memcpy(promise->id + size, project, extra);
    promise->name = promise->id + project_size;
    promise->holder =
        join_holder(calendar, terms_holder(terms, project), terms_account(terms, project));
    promise->project = extra ? promise->id + size : promise->holder->name;
    g_hash_table_add(calendar->ids, promise->id);
    if (calendar->accounts)
        g_hash_table_add(calendar_account_set(calendar, promise), promise);
    enter(calendar, promise, terms, (struct unchanged){0});
    occupancy_add(calendar->occupancy, promise);
    stick(calendar, promise, (struct unsticking){0});
    return promise;
}

/* Moving a promise to other nodes, or binding its cores, should not cost a recount. */
static bool counts_the_same(const struct promise *promise, const struct terms *b,
                            int64_t held_until)
{
    const struct terms *a = &promise->terms;
    if (a->kind != b->kind || terms_details(a)->when.timing != terms_details(b)->when.timing ||
        terms_first_available(a) || !shape_equal(terms_details(a)->slot, terms_details(b)->slot) ||
        (a->kind == KIND_OUTAGE && terms_details(a)->where.on != terms_details(b)->where.on))
        return false;
    return terms_intermittent(a)
               ? terms_spans(a) == terms_spans(b)
               : a->start == b->start && promise->held_until == held_until && a->count == b->count;
}

void calendar_change(struct calendar *calendar, const struct promise *promise,
                     const struct terms *terms)
{
    if (terms_partial(terms))
        calendar_count_all(calendar);
    const struct details *before = promise->terms.details;
    int64_t held_until = calendar_held_until(calendar, terms);
    struct unchanged unchanged = {
        .count = counts_the_same(promise, terms, held_until),
        .times = promise->terms.start == terms->start && promise->held_until == held_until &&
                 promise->terms.serial == terms->serial &&
                 terms_intermittent(&promise->terms) == terms_intermittent(terms),
    };
    bool moves = terms_details(&promise->terms)->placement != terms_details(terms)->placement ||
                 promise->held_until != held_until;
    struct unsticking unsticking = unstick(calendar, promise);
    if (moves)
        occupancy_remove(calendar->occupancy, promise);
    withdraw(calendar, promise, unchanged);
    enter(calendar, (struct promise *)promise, terms, unchanged);
    if (moves)
        occupancy_add(calendar->occupancy, promise);
    stick(calendar, promise, unsticking);
    details_unref(before);
}

void calendar_remove(struct calendar *calendar, const struct promise *promise)
{
    struct unsticking unsticking = unstick(calendar, promise);
    occupancy_remove(calendar->occupancy, promise);
    withdraw(calendar, promise, (struct unchanged){0});
    stick(calendar, NULL, unsticking);
    if (calendar->accounts)
        g_hash_table_remove(calendar_account_set(calendar, promise), promise);
    if (--promise->holder->promises == 0)
        g_hash_table_remove(calendar->holders, promise->holder->name);
    g_hash_table_remove(calendar->ids, promise->id);
}
