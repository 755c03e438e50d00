#include "api/policy/usage_sums.h"

#include <string.h>

#include "api/budgets.h"
#include "base/duration.h"
#include "base/sorted.h"
#include "base/zone.h"

enum {
    MAX_USAGE_ROWS = 1000000,
    MAX_PERIODS = 100000,
};

/* What is added up. A weight is left out where it is just that of the cores. */
enum metered {
    METERED_CORES,
    METERED_GPUS,
    METERED_WEIGHT,
    METERED,
};

/* The intervals of one holder in one pool. */
struct bundle {
    const char *key, *pool, *project; /* interned in the sums */
    GArray *intervals[METERED];       /* only the cores, until the others are first needed */
};

struct rate {
    int64_t since;
    struct tariff tariff;
};

/* A row's key. Its texts are interned, so that equal ones have one address. */
struct heading {
    int64_t period, serial; /* 0 unless the rows go by those */
    const char *project, *user;
};

struct usage_total {
    struct heading heading;
    const char *pool;
    struct usage_amounts amounts;
};

struct usage_sums {
    const struct call *call;
    struct budget *budget;
    GStringChunk *texts;
    GHashTable *own;     /* the only projects that are wanted, or NULL for all */
    GHashTable *bundles; /* by "pool/holder" */
    GHashTable *rates;   /* by pool: struct rate, oldest first */
    GHashTable *labels;  /* struct label by serial, if the rows go by user or promise */
    GArray *periods;     /* int64_t: the start of each, and then the end of the last */
    GHashTable *rows;    /* a set of struct usage_total */
    enum grouping by;
    int64_t earliest;
    struct bundle *bundle;     /* the one that is being gathered or charged */
    enum metered metered;      /* of the bundle, what is being charged */
    struct usage_total *total; /* the row that was charged last */
    const GArray *bundle_rates;
};

static void free_bundle(void *bundle)
{
    for (int i = 0; i < METERED; i++)
        details_set_array(&((struct bundle *)bundle)->intervals[i], NULL);
    g_free(bundle);
}

static guint hash_heading(const void *key)
{
    const struct heading *heading = key;
    return (guint)heading->period * 7919 + (guint)heading->serial * 31 +
           g_direct_hash(heading->project) / 4 * 131 + g_direct_hash(heading->user);
}

static gboolean same_heading(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(struct heading)) == 0;
}

static struct usage_sums *sums_new(const struct call *call, const struct usage_question *question)
{
    struct usage_sums *sums = g_new(struct usage_sums, 1);
    *sums = (struct usage_sums){
        .call = call,
        .budget = ledger_budget(call->ledger),
        .texts = g_string_chunk_new(4096),
        .bundles = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_bundle),
        .rates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, array_unref),
        .labels = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .periods = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .rows = g_hash_table_new_full(hash_heading, same_heading, g_free, NULL),
        .own = question->projects,
        .by = question->by,
        .earliest = NEVER,
    };
    return sums;
}

void usage_sums_destroy(struct usage_sums *sums)
{
    if (!sums)
        return;
    g_hash_table_unref(sums->rows);
    g_array_unref(sums->periods);
    g_hash_table_unref(sums->labels);
    g_hash_table_unref(sums->rates);
    g_hash_table_unref(sums->bundles);
    g_string_chunk_free(sums->texts);
    g_free(sums);
}

static const char *intern(struct usage_sums *sums, const char *text)
{
    return text ? g_string_chunk_insert_const(sums->texts, text) : NULL;
}

static GArray *intervals_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct usage_interval));
}

static void add_to_bundle(struct bundle *bundle, const struct meter_row *row)
{
    GArray **intervals = bundle->intervals;
    if (!intervals[METERED_GPUS] && row->gpus != 0)
        intervals[METERED_GPUS] = intervals_new();
    if (!intervals[METERED_WEIGHT] && row->weight != row->interval.run.each * WEIGHT_OF_A_CORE) {
        intervals[METERED_WEIGHT] = g_array_copy(intervals[METERED_CORES]);
        FOR_EACH (struct usage_interval, interval, intervals[METERED_WEIGHT])
            interval->run.each *= WEIGHT_OF_A_CORE;
    }
    const enum measure measures[METERED] = {MEASURE_CORES, MEASURE_GPUS, MEASURE_WEIGHT};
    for (int i = 0; i < METERED; i++) {
        struct usage_interval interval = row->interval;
        interval.run = meter_run(row, measures[i]);
        if (interval.run.each != 0 && intervals[i])
            g_array_append_val(intervals[i], interval);
    }
}

static void note_interval(const struct meter_row *row, void *context)
{
    struct usage_sums *sums = context;
    if (!budget_spend(sums->budget, WORK_A_SPAN) || g_str_equal(row->account, FRACTIONS_PROJECT))
        return;
    char key[3 * (MAX_NAME_BYTES + 1)];
    stpcpy(stpcpy(stpcpy(key, row->pool), "/"), row->holder);
    bool same = sums->bundle && g_str_equal(sums->bundle->key, key);
    struct bundle *bundle = same ? sums->bundle : g_hash_table_lookup(sums->bundles, key);
    if (!bundle) {
        const char *account = row->account;
        if (sums->own && !g_hash_table_contains(sums->own, account))
            return;
        bundle = g_new(struct bundle, 1);
        *bundle = (struct bundle){
            intern(sums, key), intern(sums, row->pool), intern(sums, account), {intervals_new()}};
        g_hash_table_insert(sums->bundles, (char *)bundle->key, bundle);
    }
    sums->bundle = bundle;
    add_to_bundle(bundle, row);
    sums->earliest = MIN(sums->earliest, row->interval.run.first);
}

static void note_rate(const char *pool, int64_t since, const struct tariff *tariff, void *context)
{
    struct usage_sums *sums = context;
    GArray *rates = g_hash_table_lookup(sums->rates, pool);
    /* A pool's first rate also holds for jobs from before it was added. */
    if (!rates) {
        rates = g_array_new(FALSE, FALSE, sizeof(struct rate));
        g_hash_table_insert(sums->rates, g_strdup(pool), rates);
        since = 0;
    }
    g_array_append_vals(rates, &(struct rate){since, *tariff}, 1);
}

static void note_label(const struct label *label, void *context)
{
    struct usage_sums *sums = context;
    if (g_hash_table_contains(sums->labels, &label->serial))
        return;
    struct label *kept = g_new(struct label, 1);
    *kept = (struct label){label->serial, intern(sums, label->project),
                           sums->by == BY_PROMISE ? g_string_chunk_insert(sums->texts, label->name)
                                                  : NULL,
                           intern(sums, label->owner)};
    g_hash_table_insert(sums->labels, &kept->serial, kept);
}

static struct usage_total *total_of(GHashTable *rows, struct heading heading)
{
    struct usage_total *total = g_hash_table_lookup(rows, &heading);
    if (!total) {
        total = g_new0(struct usage_total, 1);
        total->heading = heading;
        g_hash_table_add(rows, total);
    }
    return total;
}

/* The tariff at `time`. Brings `*until` down to when it changes. */
static struct tariff tariff_at(const GArray *rates, int64_t time, int64_t *until)
{
    guint next = rates ? FIRST_ABOVE(struct rate, since, rates, time) : 0;
    if (rates && next < rates->len)
        *until = MIN(*until, g_array_index(rates, struct rate, next).since);
    return next > 0 ? g_array_index(rates, struct rate, next - 1).tariff : (struct tariff){0};
}

static void add_amount(const struct usage_sums *sums, struct tariff tariff, bool leased,
                       area amount)
{
    struct usage_amounts *total = &sums->total->amounts;
    bool by_weight = tariff.charge == CHARGE_WEIGHT && sums->bundle->intervals[METERED_WEIGHT];
    if (sums->metered == METERED_CORES)
        *(leased ? &total->used : &total->idle) += amount;
    if (sums->metered == METERED_GPUS) {
        total->gpu_seconds += amount;
        total->cost += amount * WEIGHT_OF_A_CORE * tariff.gpu_rate;
    } else if (by_weight == (sums->metered == METERED_WEIGHT)) {
        amount *= by_weight ? 1 : WEIGHT_OF_A_CORE;
        total->charged += amount;
        total->cost += amount * tariff.rate;
    }
}

static void charge(const struct usage_interval *interval, void *context)
{
    struct usage_sums *sums = context;
    const GArray *periods = sums->periods;
    const struct label *label =
        sums->by == BY_PROJECT ? NULL : g_hash_table_lookup(sums->labels, &interval->serial);
    struct heading heading = {0, sums->by == BY_PROMISE ? interval->serial : 0,
                              sums->bundle->project, label ? label->owner : NULL};
    for (int64_t time = interval->run.first; time < interval->run.stop &&
                                             g_hash_table_size(sums->rows) <= MAX_USAGE_ROWS &&
                                             budget_spend(sums->budget, WORK_A_LOOKUP);) {
        heading.period = sorted_first_above(periods->data, periods->len, sizeof time, 0, time) - 1;
        int64_t until =
            MIN(interval->run.stop, g_array_index(periods, int64_t, heading.period + 1));
        struct tariff tariff = tariff_at(sums->bundle_rates, time, &until);
        if (!sums->total || !same_heading(sums->total, &heading))
            sums->total = total_of(sums->rows, heading);
        add_amount(sums, tariff, interval->leased, (area)(until - time) * interval->run.each);
        sums->total->pool = sums->bundle->pool;
        time = until;
    }
}

/* A preemptible lease, as far as it lies in the time that is asked about. */
struct loan_use {
    struct heading heading;
    const char *pool;
    int64_t start, end, cores, gpus;
};

struct loan_reading {
    struct usage_sums *sums;
    struct meter_filter filter;
    GArray *uses;
};

static void note_loan(const struct promise_row *row, void *context)
{
    const struct loan_reading *reading = context;
    struct usage_sums *sums = reading->sums;
    const struct meter_filter *filter = &reading->filter;
    const struct terms *terms = &row->terms;
    const struct details *details = terms_details(terms);
    struct loan_use use = {.start = MAX(terms->start, filter->start),
                           .end = MIN(terms->end, filter->end)};
    if (use.start >= use.end || (filter->pool && !g_str_equal(filter->pool, row->pool)) ||
        (filter->project && !g_str_equal(filter->project, row->project)) ||
        (sums->own && !g_hash_table_contains(sums->own, row->project)) ||
        !budget_spend(sums->budget, WORK_A_ROW))
        return;
    use.cores = terms->count * (terms_partial(terms) ? details->slot.cores : details->lent_cores);
    use.gpus = terms->count * (terms_partial(terms) ? details->slot.gpus : details->lent_gpus);
    use.pool = intern(sums, row->pool);
    use.heading =
        (struct heading){0, sums->by == BY_PROMISE ? terms->serial : 0, intern(sums, row->project),
                         sums->by == BY_PROJECT ? NULL : intern(sums, terms->user)};
    if (sums->by == BY_PROMISE)
        note_label(&(struct label){terms->serial, row->project, row->name, terms->user}, sums);
    sums->earliest = MIN(sums->earliest, use.start);
    g_array_append_val(reading->uses, use);
}

static void add_loan(struct usage_sums *sums, struct loan_use use)
{
    const GArray *periods = sums->periods;
    for (int64_t time = use.start, until = 0;
         time < use.end && budget_spend(sums->budget, WORK_A_LOOKUP); time = until) {
        use.heading.period =
            sorted_first_above(periods->data, periods->len, sizeof time, 0, time) - 1;
        until = MIN(use.end, g_array_index(periods, int64_t, use.heading.period + 1));
        struct usage_total *total = total_of(sums->rows, use.heading);
        total->pool = use.pool;
        total->amounts.borrowed += (area)(until - time) * use.cores;
        total->amounts.borrowed_gpu_seconds += (area)(until - time) * use.gpus;
    }
}

static int64_t next_period(GTimeZone *zone, int64_t time, enum period per)
{
    g_autoptr(GDateTime) day = g_date_time_new_from_unix_utc(zone_to_wall(zone, time) / DAY * DAY);
    int days = per == PER_DAY ? 1
                              : g_date_get_days_in_month((GDateMonth)g_date_time_get_month(day),
                                                         (GDateYear)g_date_time_get_year(day)) +
                                    1 - g_date_time_get_day_of_month(day);
    return MAX(time + 1, zone_from_wall(zone, g_date_time_to_unix(day) + days * DAY));
}

/* Whole days or months, but for the first and last, which the filter may cut. */
static bool lay_out_periods(struct call *call, struct usage_sums *sums, struct meter_filter filter,
                            struct number per)
{
    int64_t time =
        per.given ? MAX(filter.start, MIN(sums->earliest, filter.end) - 32 * DAY) : filter.start;
    while (time < filter.end && sums->periods->len <= MAX_PERIODS) {
        g_array_append_val(sums->periods, time);
        time = per.given ? next_period(call->moment.zone, time, (enum period)per.value) : NEVER;
    }
    g_array_append_val(sums->periods, filter.end);
    return time >= filter.end ||
           invalid(call->failure, "per: that is more than the limit of %d periods", MAX_PERIODS);
}

static bool add_up(struct call *call, struct usage_sums *sums, struct meter_filter filter,
                   struct number per)
{
    if (!budget_allows_scan(sums->budget))
        return invalid(call->failure, OVER_BUDGET);
    ledger_each_interval(call->ledger, filter, note_interval, sums);
    if (sums->by != BY_PROJECT)
        ledger_each_label(call->ledger, filter.start, filter.end, note_label, sums);
    g_autoptr(GArray) loans = g_array_new(FALSE, FALSE, sizeof(struct loan_use));
    if (!ledger_each_loan(call->ledger, filter.start, note_loan,
                          &(struct loan_reading){sums, filter, loans}, call->failure) ||
        !store_each_rate(ledger_store(call->ledger), note_rate, sums, call->failure) ||
        !lay_out_periods(call, sums, filter, per))
        return false;
    FOR_EACH (struct loan_use, loan, loans)
        add_loan(sums, *loan);
    FOR_EACH_VALUE (struct bundle, bundle, sums->bundles) {
        sums->bundle = bundle;
        sums->bundle_rates = g_hash_table_lookup(sums->rates, sums->bundle->pool);
        for (sums->metered = 0; sums->metered < METERED; sums->metered++)
            if (sums->bundle->intervals[sums->metered])
                meter_holder(sums->bundle->intervals[sums->metered], charge, sums);
    }
    return g_hash_table_size(sums->rows) <= MAX_USAGE_ROWS ||
           invalid(
               call->failure,
               "that is more than the limit of %d rows; ask about a shorter time, or one project",
               MAX_USAGE_ROWS);
}

struct usage_sums *usage_sums_create(struct call *call, const struct usage_question *question)
{
    g_autoptr(usage_sums_t) sums = sums_new(call, question);
    return add_up(call, sums, question->filter, question->per) ? g_steal_pointer(&sums) : NULL;
}

int64_t usage_sums_earliest(const struct usage_sums *sums)
{
    return sums->earliest;
}

static int by_heading(const void *first, const void *second)
{
    const struct heading *a = first;
    const struct heading *b = second;
    int order = sorted_by_first_member(&a->period, &b->period);
    order = order ? order : strcmp(a->project, b->project);
    order = order ? order : sorted_by_first_member(&a->serial, &b->serial);
    return order ? order : g_strcmp0(a->user, b->user);
}

void usage_sums_each_row(const struct usage_sums *sums,
                         void (*visit)(const struct usage_row *row, void *context), void *context)
{
    g_autoptr(GList) totals = g_list_sort(g_hash_table_get_keys(sums->rows), by_heading);
    for (GList *item = totals; item; item = item->next) {
        const struct usage_total *total = item->data;
        const struct heading *heading = &total->heading;
        const struct usage_amounts *amounts = &total->amounts;
        if (amounts->used == 0 && amounts->idle == 0 && amounts->charged == 0 &&
            amounts->gpu_seconds == 0 && amounts->borrowed == 0)
            continue;
        const int64_t *period = &g_array_index(sums->periods, int64_t, heading->period);
        visit(&(struct usage_row){period[0], period[1], heading->project, heading->user,
                                  g_hash_table_lookup(sums->labels, &heading->serial), total->pool,
                                  *amounts},
              context);
    }
}
