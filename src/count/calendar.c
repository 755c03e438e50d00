#include "count/calendar.h"

#include <stddef.h>
#include <string.h>

#include "count/demand.h"
#include "count/stuck.h"

enum {
    FEW_LEASES = 512 /* so many are quicker to look through than all that is in force */
};

/* Sums of more than this on a node could overflow, so only placing sees to such memory. */
#define MOST_COUNTED (INT64_C(1) << 32)

/* The sets hold strings that lie inside their owners, which saves a pointer for each. */
static struct promise *promise_of(char *id)
{
    return id ? (struct promise *)(void *)(id - offsetof(struct promise, id)) : NULL;
}

static struct holder *holder_of(char *name)
{
    return name ? (struct holder *)(void *)(name - offsetof(struct holder, name)) : NULL;
}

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

static void free_curve(void *curve)
{
    g_array_unref(curve);
}

struct calendar *calendar_create(int64_t nodes)
{
    struct calendar *calendar = g_new0(struct calendar, 1);
    calendar_set_nodes(calendar, nodes, (struct shape){.cores = 1}, NULL);
    calendar->overdue_grace = 1;
    calendar->stuck = g_hash_table_new_full(NULL, NULL, NULL, free_curve);
    calendar->occupancy = occupancy_create(&calendar->time_index);
    calendar->ids = g_hash_table_new_full(g_str_hash, g_str_equal, free_promise, NULL);
    calendar->holders = g_hash_table_new_full(g_str_hash, g_str_equal, free_holder, NULL);
    for (int i = 0; i < GROUPS; i++)
        calendar->groups[i] = g_hash_table_new(NULL, NULL);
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

void calendar_destroy(struct calendar *calendar)
{
    if (!calendar)
        return;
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
    g_array_unref(calendar->nodes);
    FOR_EACH_RESOURCE (resource) {
        struct counter *counter = &calendar->counters[resource];
        timeline_clear(&counter->demand);
        timeline_clear(&counter->in_use);
        timeline_clear(&counter->down);
        timeline_clear(&counter->waiting);
    }
    g_free(calendar);
}

void calendar_begin_loading(struct calendar *calendar)
{
    FOR_EACH_RESOURCE (resource)
        calendar->counters[resource].loading = timeline_batch_new();
}

void calendar_finish_loading(struct calendar *calendar)
{
    FOR_EACH_RESOURCE (resource) {
        struct counter *counter = &calendar->counters[resource];
        timeline_add_batch(&counter->demand, g_steal_pointer(&counter->loading));
    }
    stuck_note_all(calendar);
}

const struct promise *calendar_find(const struct calendar *calendar, const char *project,
                                    const char *name)
{
    struct promise_id id;
    promise_id_set(&id, project, name);
    return calendar_find_id(calendar, id.text);
}

const struct promise *calendar_find_id(const struct calendar *calendar, const char *id)
{
    return promise_of(g_hash_table_lookup(calendar->ids, id));
}

const struct promise *calendar_principal(const struct calendar *calendar,
                                         const struct promise *promise)
{
    const char *parent = terms_details(&promise->terms)->parent;
    const struct promise *contract = parent ? calendar_find_id(calendar, parent) : NULL;
    return contract ? contract : promise;
}

const struct holder *calendar_holder(const struct calendar *calendar, const char *name)
{
    return holder_of(g_hash_table_lookup(calendar->holders, name));
}

GPtrArray *calendar_during(const struct calendar *calendar, int64_t start, int64_t end)
{
    GPtrArray *found = g_ptr_array_new();
    time_index_during(&calendar->time_index, start, end, found);
    budget_spend(calendar->budget, WORK_A_LOOKUP * ((int64_t)found->len + 1));
    if (!calendar_has(calendar, GROUP_SERIES))
        return found;
    guint kept = 0;
    for (guint i = 0; i < found->len; i++) {
        struct span first = promise_count_at(found->pdata[i], start, end);
        if (first.count > 0 || first.end < end)
            found->pdata[kept++] = found->pdata[i];
    }
    g_ptr_array_set_size(found, (int)kept);
    return found;
}

GPtrArray *calendar_all(const struct calendar *calendar)
{
    GPtrArray *found = g_ptr_array_new();
    time_index_during(&calendar->time_index, calendar->now, NEVER, found);
    budget_spend(calendar->budget, WORK_A_LOOKUP * (int64_t)found->len);
    return found;
}

GArray *calendar_spans(const struct calendar *calendar, const struct terms *terms)
{
    GArray *spans = spans_new();
    const GArray *stored = terms_spans(terms);
    struct span only = {terms->start, calendar_held_until(calendar, terms), terms->count, 0};
    budget_spend(calendar->budget, stored ? stored->len : 1);
    for (guint i = 0; i < (stored ? stored->len : 1); i++) {
        struct span span = stored ? g_array_index(stored, struct span, i) : only;
        span.start = MAX(span.start, calendar->now);
        if (span.start == calendar->now && spans->len > 0)
            g_array_index(spans, struct span, 0).count += span.count;
        else if (span.start < span.end)
            g_array_append_val(spans, span);
    }
    return spans;
}

static GPtrArray *members_of(GHashTable *set)
{
    GPtrArray *members = g_ptr_array_sized_new(g_hash_table_size(set));
    GHashTableIter next;
    void *promise = NULL;
    g_hash_table_iter_init(&next, set);
    while (g_hash_table_iter_next(&next, &promise, NULL))
        g_ptr_array_add(members, promise);
    return members;
}

GPtrArray *calendar_group(const struct calendar *calendar, enum promise_group group)
{
    GPtrArray *members = members_of(calendar->groups[group]);
    g_ptr_array_sort(members, promise_compare);
    return members;
}

static GHashTable *account_set(struct calendar *calendar, const struct promise *promise)
{
    const char *account = promise->holder->account;
    GHashTable *set = g_hash_table_lookup(calendar->accounts, account);
    if (!set) {
        set = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(calendar->accounts, g_strdup(account), set);
    }
    return set;
}

static void free_set(void *set)
{
    g_hash_table_unref(set);
}

GPtrArray *calendar_account(struct calendar *calendar, const char *project)
{
    if (!calendar->accounts) {
        calendar->accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_set);
        g_autoptr(GPtrArray) ids = members_of(calendar->ids);
        for (guint i = 0; i < ids->len; i++)
            g_hash_table_add(account_set(calendar, promise_of(ids->pdata[i])),
                             promise_of(ids->pdata[i]));
    }
    GHashTable *set = g_hash_table_lookup(calendar->accounts, project);
    budget_spend(calendar->budget, set ? g_hash_table_size(set) : 0);
    return set ? members_of(set) : g_ptr_array_new();
}

static GPtrArray *leases_during(const struct holder *holder, int64_t start, int64_t end)
{
    GPtrArray *found = g_ptr_array_new();
    GHashTableIter next;
    void *key = NULL;
    g_hash_table_iter_init(&next, holder->lease_set);
    while (g_hash_table_iter_next(&next, &key, NULL)) {
        const struct promise *lease = key;
        if (lease->terms.start < end && lease->held_until > start)
            g_ptr_array_add(found, key);
    }
    return found;
}

GPtrArray *calendar_uncovered_leases(const struct calendar *calendar, const char *project,
                                     int64_t start, int64_t end)
{
    const struct holder *holder = calendar_holder(calendar, project);
    start = holder_first_uncovered(holder, start, end);
    if (start == end)
        return g_ptr_array_new();
    GPtrArray *found = holder->leases > FEW_LEASES ? calendar_during(calendar, start, end)
                                                   : leases_during(holder, start, end);
    for (guint i = found->len; i-- > 0;) {
        const struct promise *promise = found->pdata[i];
        int64_t until = MIN(end, promise->held_until);
        if (promise->holder != holder || promise->terms.kind != KIND_LEASE ||
            holder_first_uncovered(holder, MAX(start, promise->terms.start), until) == until)
            g_ptr_array_remove_index_fast(found, i);
    }
    return found;
}

static bool stays_until_released(const struct calendar *calendar, const struct terms *terms)
{
    return terms->kind == KIND_LEASE && (calendar->until_released || terms->until_released);
}

int64_t calendar_held_until(const struct calendar *calendar, const struct terms *terms)
{
    int64_t from = MAX(calendar->now, terms->start);
    if (!stays_until_released(calendar, terms) || terms->end > from)
        return terms->end;
    if (calendar->staying && g_hash_table_contains(calendar->staying, &terms->serial))
        return NEVER;
    return from + calendar->overdue_grace;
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

/* Takes every promise out of the sums, and puts it back with these nodes, which it takes over. */
static void recount(struct calendar *calendar, GArray *nodes, struct shape node, bool counts_all)
{
    if (calendar->ids)
        stuck_forget_all(calendar);
    g_autoptr(GPtrArray) ids = calendar->ids ? members_of(calendar->ids) : g_ptr_array_new();
    for (guint i = 0; i < ids->len; i++) {
        if (promise_of(ids->pdata[i])->terms.details)
            classify(calendar, promise_of(ids->pdata[i]), -1);
        demand_count(calendar, promise_of(ids->pdata[i]), -1);
    }
    details_set_array(&calendar->nodes, nodes);
    calendar->node = node;
    calendar->counts_all = counts_all;
    FOR_EACH_RESOURCE (resource) {
        int64_t amount = shape_amount(node, resource);
        calendar->counters[resource].in_force =
            resource == RESOURCE_CORES || (counts_all && amount > 0 && amount <= MOST_COUNTED);
    }
    for (guint i = 0; i < ids->len; i++) {
        demand_count(calendar, promise_of(ids->pdata[i]), 1);
        if (promise_of(ids->pdata[i])->terms.details)
            classify(calendar, promise_of(ids->pdata[i]), 1);
    }
    if (calendar->ids)
        stuck_note_all(calendar);
}

void calendar_count_all(const struct calendar *calendar)
{
    if (!calendar->counts_all)
        recount((struct calendar *)calendar, g_array_ref(calendar->nodes), calendar->node, true);
}

void calendar_set_nodes(struct calendar *calendar, int64_t count, struct shape shape, GArray *named)
{
    GArray *nodes = named ? g_array_ref(named) : ranges_of(0, count, 1);
    calendar->named = named != NULL;
    /* Whether a pin is all of the pool decides how what is awaited on it counts. */
    if (!shape_equal(shape, calendar->node) || calendar_has(calendar, GROUP_FIRST_AVAILABLE))
        recount(calendar, nodes, shape, calendar->counts_all);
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

static void enter(struct calendar *calendar, struct promise *promise, const struct terms *terms,
                  bool counted)
{
    promise->terms = *terms;
    promise->held_until = calendar_held_until(calendar, terms);
    if (terms->kind == KIND_LEASE)
        note_lease(promise);
    if (promise->held_until != terms->end)
        g_hash_table_add(calendar->groups[GROUP_OVERDUE], promise);
    if (!counted) {
        charge_for_counting(calendar, terms);
        demand_count(calendar, promise, 1);
    }
    if (details_ref(terms->details))
        classify(calendar, promise, 1);
    time_index_add(&calendar->time_index, promise);
}

/* The promise keeps its reference to its details. */
static void withdraw(struct calendar *calendar, const struct promise *promise, bool stays_counted)
{
    time_index_remove(&calendar->time_index, promise);
    if (promise->held_until != promise->terms.end)
        g_hash_table_remove(calendar->groups[GROUP_OVERDUE], promise);
    if (promise->terms.details)
        classify(calendar, promise, -1);
    if (!stays_counted) {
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
    note_bearing(&unsticking, calendar, promise);
    stuck_forget(calendar, promise);
    return unsticking;
}

/* The promise is NULL if it has gone. */
static void stick(struct calendar *calendar, const struct promise *promise,
                  struct unsticking unsticking)
{
    if (promise) {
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
        g_hash_table_add(account_set(calendar, promise), promise);
    enter(calendar, promise, terms, false);
    occupancy_add(calendar->occupancy, promise);
    stick(calendar, promise, (struct unsticking){0});
    return promise;
}

/* Moving a series to other nodes should not cost a recount of all its occurrences. */
static bool counts_the_same(const struct terms *a, const struct terms *b)
{
    return terms_intermittent(a) && terms_spans(a) == terms_spans(b) &&
           shape_equal(a->details->slot, b->details->slot) &&
           (a->kind != KIND_OUTAGE || a->details->where.on == b->details->where.on);
}

void calendar_change(struct calendar *calendar, const struct promise *promise,
                     const struct terms *terms)
{
    if (terms_partial(terms))
        calendar_count_all(calendar);
    const struct details *before = promise->terms.details;
    bool same = counts_the_same(&promise->terms, terms);
    bool moves = terms_details(&promise->terms)->placement != terms_details(terms)->placement ||
                 promise->held_until != calendar_held_until(calendar, terms);
    struct unsticking unsticking = unstick(calendar, promise);
    if (moves)
        occupancy_remove(calendar->occupancy, promise);
    withdraw(calendar, promise, same);
    enter(calendar, (struct promise *)promise, terms, same);
    if (moves)
        occupancy_add(calendar->occupancy, promise);
    stick(calendar, promise, unsticking);
    details_unref(before);
}

void calendar_remove(struct calendar *calendar, const struct promise *promise)
{
    struct unsticking unsticking = unstick(calendar, promise);
    occupancy_remove(calendar->occupancy, promise);
    withdraw(calendar, promise, false);
    stick(calendar, NULL, unsticking);
    if (calendar->accounts)
        g_hash_table_remove(account_set(calendar, promise), promise);
    if (--promise->holder->promises == 0)
        g_hash_table_remove(calendar->holders, promise->holder->name);
    g_hash_table_remove(calendar->ids, promise->id);
}

static void recount_overdue(struct calendar *calendar)
{
    g_autoptr(GPtrArray) overdue =
        calendar_has(calendar, GROUP_OVERDUE) ? calendar_group(calendar, GROUP_OVERDUE) : NULL;
    for (guint i = 0; overdue && i < overdue->len; i++) {
        const struct promise *lease = overdue->pdata[i];
        if (lease->held_until != calendar_held_until(calendar, &lease->terms))
            calendar_change(calendar, lease, &lease->terms);
    }
}

void calendar_set_overdue_grace(struct calendar *calendar, int64_t grace)
{
    calendar->overdue_grace = grace;
    recount_overdue(calendar);
}

void calendar_suppose_overdue_stay(struct calendar *calendar, const struct promise *spared,
                                   const struct holder *spared_holder)
{
    if (!calendar_has(calendar, GROUP_OVERDUE))
        return;
    g_autoptr(GPtrArray) overdue = calendar_group(calendar, GROUP_OVERDUE);
    calendar->staying = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (guint i = 0; i < overdue->len; i++) {
        const struct promise *lease = overdue->pdata[i];
        if (lease != spared && lease->holder != spared_holder)
            g_hash_table_add(calendar->staying, g_memdup2(&lease->terms.serial, sizeof(int64_t)));
    }
    recount_overdue(calendar);
}

void calendar_suppose_overdue_go(struct calendar *calendar)
{
    if (calendar->staying)
        g_hash_table_unref(g_steal_pointer(&calendar->staying));
    recount_overdue(calendar);
}

void calendar_set_now(struct calendar *calendar, int64_t now, calendar_expiry *on_expiry,
                      void *context)
{
    int64_t before = calendar->now;
    calendar->now = now;
    if (now != before)
        stuck_note_time(calendar, before);
    recount_overdue(calendar);
    const struct promise *first = time_index_first(&calendar->time_index);
    if (!first || first->held_until > now)
        return;

    g_autoptr(GPtrArray) due = g_ptr_array_new();
    time_index_ending_by(&calendar->time_index, now, due);
    for (guint i = 0; i < due->len; i++) {
        const struct promise *promise = due->pdata[i];
        int64_t held_until = calendar_held_until(calendar, &promise->terms);
        if (held_until <= now) {
            if (on_expiry)
                on_expiry(promise, context);
            calendar_remove(calendar, promise);
        } else if (held_until != promise->held_until) {
            calendar_change(calendar, promise, &promise->terms);
        }
    }
}
