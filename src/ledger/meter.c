#include "ledger/meter.h"

#include "base/sorted.h"
#include "ledger/journal.h"
#include "ledger/policies.h"
#include "policy/footprint.h"

GPtrArray *ledger_scope(struct ledger *ledger, const char *pool)
{
    GPtrArray *pools = pool ? g_ptr_array_new() : ledger_pools(ledger);
    if (pool && ledger_pool(ledger, pool))
        g_ptr_array_add(pools, ledger_pool(ledger, pool));
    for (guint i = 0; i < pools->len; i++)
        ledger_load(ledger, pools->pdata[i], &ledger->trouble);
    return pools;
}

GPtrArray *ledger_load_aside(struct ledger *ledger)
{
    GPtrArray *pools = ledger_pools(ledger);
    for (guint i = 0; i < pools->len; i++) {
        struct pool *each = pools->pdata[i];
        int64_t loaded_for = each->loaded_for;
        ledger_load(ledger, each, &ledger->trouble);
        each->loaded_for = loaded_for;
    }
    return pools;
}

GPtrArray *ledger_scope_of(struct ledger *ledger, const char *project, const char *pool)
{
    if (pool || !project)
        return ledger_scope(ledger, pool);
    GPtrArray *pools = ledger_load_aside(ledger);
    g_hash_table_add(ledger->projects_read, g_strdup(project));
    return pools;
}

struct held ledger_held(const struct pool *pool, const struct terms *terms)
{
    return (struct held){terms, pool_node(&pool->row), pool->calendar->now, MEASURE_CORES};
}

static const char *holder_in(const struct effect *effect)
{
    return terms_holder(&effect->entry.subject.terms, effect->entry.subject.project);
}

static const char *account_in(const struct effect *effect)
{
    return terms_account(&effect->entry.subject.terms, effect->entry.subject.project);
}

static bool is_of_user(const struct meter_filter *filter, const struct terms *terms)
{
    return !filter->user || g_strcmp0(filter->user, terms->user) == 0;
}

static bool concerns(const struct meter_filter *filter, const struct effect *effect)
{
    const struct promise_row *subject = &effect->entry.subject;
    return effect->entry.time >= filter->start && subject->terms.serial != 0 &&
           is_of_user(filter, &subject->terms) &&
           (!filter->pool || g_str_equal(filter->pool, subject->pool)) &&
           (!filter->project || g_str_equal(filter->project, account_in(effect)));
}

/* The terms before and after an effect, or NULL where they say nothing of the past. */
struct revision {
    const struct terms *was, *is;
};

static struct revision revision_of(const struct effect *effect)
{
    const struct log_row *entry = &effect->entry;
    const struct terms *terms = &entry->subject.terms;
    if (effect->type == EFFECT_RECORD)
        return (struct revision){entry->subject.outcome == OUTCOME_RELEASED ? terms : NULL, NULL};
    return (struct revision){
        entry->was.count > 0 && entry->was.start <= entry->time ? &entry->was : NULL,
        entry->subject.outcome == OUTCOME_OPEN && terms->start <= entry->time ? terms : NULL};
}

/* What one holds less what the other does, which may be negative. Either's terms may be NULL. */
static GArray *difference_in(enum measure measure, struct held more, struct held less,
                             int64_t start, int64_t end)
{
    GArray *runs = held_curve(held_in(more, measure), start, end);
    if (!less.terms)
        return runs;
    g_autoptr(GArray) added = g_array_copy(runs);
    g_autoptr(GArray) taken = held_curve(held_in(less, measure), start, end);
    ranges_subtract(runs, taken);
    ranges_subtract(taken, added);
    FOR_EACH (const struct range, run, taken)
        g_array_append_vals(runs, &(struct range){run->first, run->stop, -run->each}, 1);
    g_array_sort(runs, sorted_by_first_member);
    return runs;
}

/* Visits that as rows, of which no two start together. */
static void visit_difference(struct meter_row row, struct held more, struct held less,
                             int64_t start, int64_t end, meter_visitor *visit, void *context)
{
    g_autoptr(GArray) cores = difference_in(MEASURE_CORES, more, less, start, end);
    g_autoptr(GArray) gpus = difference_in(MEASURE_GPUS, more, less, start, end);
    g_autoptr(GArray) weight = difference_in(MEASURE_WEIGHT, more, less, start, end);
    for (guint next[3] = {0}; start < end; start = row.interval.run.stop) {
        struct range runs[] = {ranges_next(cores, &next[0], start),
                               ranges_next(gpus, &next[1], start),
                               ranges_next(weight, &next[2], start)};
        row.interval.run =
            (struct range){start, MIN(runs[0].stop, MIN(runs[1].stop, runs[2].stop)), runs[0].each};
        row.gpus = runs[1].each;
        row.weight = runs[2].each;
        if (row.interval.run.each != 0 || row.gpus != 0 || row.weight != 0)
            visit(&row, context);
    }
}

static void each_correction(const struct effect *effect, int64_t start, int64_t end,
                            meter_visitor *visit, void *context)
{
    const struct promise_row *subject = &effect->entry.subject;
    struct revision revision = revision_of(effect);
    int64_t time = effect->type == EFFECT_RECORD ? subject->terms.end : effect->entry.time;
    end = MIN(end, time);
    if (!revision.was && (!revision.is || revision.is->start >= end))
        return;
    struct meter_row row = {subject->pool,
                            account_in(effect),
                            holder_in(effect),
                            (struct usage_interval){.serial = subject->terms.serial,
                                                    .leased = subject->terms.kind == KIND_LEASE},
                            0,
                            0};
    visit_difference(row, (struct held){revision.was, effect->was_node, time, MEASURE_CORES},
                     (struct held){revision.is, effect->node, time, MEASURE_CORES}, start, end,
                     visit, context);
}

static GPtrArray *open_promises(struct pool *pool, const char *project)
{
    return project ? calendar_account(pool->calendar, project) : calendar_all(pool->calendar);
}

void ledger_each_interval(struct ledger *ledger, struct meter_filter filter, meter_visitor *visit,
                          void *context)
{
    g_autoptr(GPtrArray) pools = ledger_scope_of(ledger, filter.project, filter.pool);
    filter.end = MIN(filter.end, ledger->now);
    if (filter.start >= filter.end)
        return;
    store_each_interval(ledger->store, &filter, visit, context, &ledger->trouble);
    for (guint i = 0; i < ledger->journal->len; i++)
        if (concerns(&filter, ledger->journal->pdata[i]))
            each_correction(ledger->journal->pdata[i], filter.start, filter.end, visit, context);
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        g_autoptr(GPtrArray) promises = open_promises(pool, filter.project);
        for (guint j = 0; j < promises->len; j++) {
            const struct promise *promise = promises->pdata[j];
            const struct terms *terms = &promise->terms;
            if (terms->start >= filter.end || !is_of_user(&filter, terms))
                continue;
            struct meter_row row = {pool->row.name,
                                    promise->holder->account,
                                    promise->holder->name,
                                    (struct usage_interval){.serial = terms->serial,
                                                            .leased = terms->kind == KIND_LEASE},
                                    0,
                                    0};
            visit_difference(row, ledger_held(pool, terms), (struct held){0}, filter.start,
                             filter.end, visit, context);
        }
    }
}

void ledger_each_label(struct ledger *ledger, int64_t start, int64_t end, label_visitor *visit,
                       void *context)
{
    store_each_label(ledger->store, start, end, visit, context, &ledger->trouble);
    for (guint i = 0; i < ledger->journal->len; i++) {
        const struct log_row *entry = &((struct effect *)ledger->journal->pdata[i])->entry;
        const struct promise_row *subject = &entry->subject;
        if (subject->terms.serial != 0)
            visit(&(struct label){subject->terms.serial, subject->project, subject->name,
                                  entry->cause.user},
                  context);
    }
}

/* A project's footprint in [since, until). Up to `firm` it can't change. The rest holds only until
 * the next write, which may be dated earlier than a question was. */
struct past {
    GArray *curve;
    int64_t since, firm, until;
    int64_t seq;
    int64_t reach; /* the furthest back that it has been asked for */
};

void past_free(void *past)
{
    g_array_unref(((struct past *)past)->curve);
    g_free(past);
}

/* The pool is "" for the whole site. The caller frees it. */
static char *past_key(const char *account, const char *pool, enum measure measure)
{
    return g_strdup_printf("%d/%s/%s", measure, account, pool);
}

void cache_forget_past(struct ledger *ledger, const struct promise_row *added)
{
    const char *account = terms_account(&added->terms, added->project);
    for (enum measure measure = 0; measure <= MEASURE_WEIGHT; measure++) {
        g_autofree char *in_pool = past_key(account, added->pool, measure);
        g_autofree char *in_site = past_key(account, "", measure);
        g_hash_table_remove(ledger->pasts, in_pool);
        g_hash_table_remove(ledger->pasts, in_site);
    }
}

static void cut_after(GArray *curve, int64_t time)
{
    g_array_set_size(curve, FIRST_FROM(struct range, first, curve, time));
    struct range *last = curve->len ? &g_array_index(curve, struct range, curve->len - 1) : NULL;
    if (last)
        last->stop = MIN(last->stop, time);
}

static struct past *past_from(struct ledger *ledger, const char *key, int64_t start)
{
    struct past *past = g_hash_table_lookup(ledger->pasts, key);
    if (past && (past->seq != ledger->site.last_seq || past->until > ledger->now)) {
        cut_after(past->curve, past->firm);
        past->until = past->firm;
    }
    if (!past || past->since > start || past->until < start) {
        past = g_memdup2(&(struct past){ranges_new(), start, start, start, 0, 0}, sizeof *past);
        g_hash_table_insert(ledger->pasts, g_strdup(key), past);
    }
    past->reach = MAX(past->reach, ledger->now - start);
    if (past->since < ledger->site.clock - 2 * past->reach) {
        g_autoptr(GArray) whole = past->curve;
        past->since = ledger->site.clock - past->reach;
        past->curve = ranges_between(whole, past->since, NEVER);
    }
    return past;
}

struct past_reading {
    struct footprint *footprint;
    enum measure measure;
    const struct ledger *site; /* NULL unless it is of the whole site */
};

static void add_interval(const struct meter_row *row, void *context)
{
    const struct past_reading *reading = context;
    struct range run = meter_run(row, reading->measure);
    if (run.each != 0 && (!reading->site || ledger_in_site(reading->site, row->pool)))
        g_array_append_val(
            footprint_runs(reading->footprint, row->pool, row->holder, row->interval.leased), run);
}

GArray *ledger_past(struct ledger *ledger, const char *project, const char *pool,
                    enum measure measure, int64_t start)
{
    if (start >= ledger->now)
        return ranges_new();
    g_autofree char *key = past_key(project, pool ? pool : "", measure);
    g_ptr_array_unref(ledger_scope_of(ledger, project, pool));
    struct past *past = past_from(ledger, key, start);
    g_autoptr(footprint_t) footprint = footprint_new();
    ledger_each_interval(ledger, (struct meter_filter){project, pool, past->until, NEVER, NULL},
                         add_interval,
                         &(struct past_reading){footprint, measure, pool ? NULL : ledger});
    g_autoptr(GArray) recent = footprint_curve(footprint);
    FOR_EACH (struct range, run, recent)
        ranges_append(past->curve, run->first, run->stop, run->each);
    past->until = ledger->now;
    past->firm = MAX(past->firm, ledger->site.clock);
    past->seq = ledger->site.last_seq;
    return ranges_between(past->curve, start, NEVER);
}

GArray *ledger_past_of_user(struct ledger *ledger, struct meter_filter filter, enum measure measure)
{
    g_autoptr(footprint_t) footprint = footprint_new();
    ledger_each_interval(ledger, filter, add_interval,
                         &(struct past_reading){footprint, measure, filter.pool ? NULL : ledger});
    return footprint_curve(footprint);
}

/* The starts that have come, and that the terms no longer tell of. */
static void each_dropped_start(const struct effect *effect, int64_t start, int64_t end,
                               counted_start_visitor *visit, void *context)
{
    const struct log_row *entry = &effect->entry;
    struct revision revision = revision_of(effect);
    if (!revision.was || !terms_booked(revision.was))
        return;
    end = MIN(end, entry->time + 1);
    g_autoptr(GArray) said = booked_starts(revision.was, start, end);
    g_autoptr(GArray) says = booked_starts(revision.is, start, end);
    FOR_EACH (int64_t, time, said)
        if (!g_array_binary_search(says, time, sorted_by_first_member, NULL))
            visit(&(struct counted_start){entry->subject.pool, entry->subject.name, *time,
                                          entry->subject.terms.user},
                  context);
}

void ledger_each_counted_start(struct ledger *ledger, const struct meter_filter *filter,
                               counted_start_visitor *visit, void *context)
{
    g_autoptr(GPtrArray) pools = ledger_scope_of(ledger, filter->project, filter->pool);
    store_each_counted_start(ledger->store, filter, visit, context, &ledger->trouble);
    for (guint i = 0; i < ledger->journal->len; i++)
        if (concerns(filter, ledger->journal->pdata[i]))
            each_dropped_start(ledger->journal->pdata[i], filter->start, filter->end, visit,
                               context);
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        g_autoptr(GPtrArray) promises = open_promises(pool, filter->project);
        for (guint j = 0; j < promises->len; j++) {
            const struct promise *promise = promises->pdata[j];
            if (!is_of_user(filter, &promise->terms))
                continue;
            g_autoptr(GArray) starts = booked_starts(&promise->terms, filter->start, filter->end);
            FOR_EACH (int64_t, time, starts)
                visit(&(struct counted_start){pool->row.name, promise->name, *time, NULL}, context);
        }
    }
}

struct storing {
    struct store *store;
    const struct effect *effect;
    struct failure *failure;
    bool ok;
};

static void store_interval(const struct meter_row *row, void *context)
{
    struct storing *storing = context;
    storing->ok =
        storing->ok &&
        store_append_interval(storing->store, row, storing->effect->entry.seq, storing->failure);
}

static void store_counted_start(const struct counted_start *counted_start, void *context)
{
    struct storing *storing = context;
    storing->ok =
        storing->ok && store_add_counted_start(storing->store, account_in(storing->effect),
                                               counted_start, storing->failure);
}

bool meter_store_effect(struct ledger *ledger, const struct effect *effect, struct failure *failure)
{
    struct storing storing = {ledger->store, effect, failure, true};
    each_correction(effect, 0, NEVER, store_interval, &storing);
    each_dropped_start(effect, 0, NEVER, store_counted_start, &storing);
    return storing.ok;
}
