/* `usage`: what was used and what stood idle, by project, user or promise, and by period. */
#include "api/policy/usage.h"

#include <string.h>

#include "api/budgets.h"
#include "api/handlers.h"
#include "api/render/reply.h"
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
    const char *key, *pool, *project; /* interned in the tally */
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
    area used, idle; /* core-seconds */
    area charged;    /* weight times seconds */
    area gpu_seconds;
    area borrowed, borrowed_gpu_seconds;
    area cost; /* weight times seconds times millionths */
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

static struct usage_sums tally_new(const struct call *call, enum grouping by)
{
    return (struct usage_sums){
        .call = call,
        .budget = ledger_budget(call->ledger),
        .texts = g_string_chunk_new(4096),
        .bundles = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_bundle),
        .rates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, array_unref),
        .labels = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .periods = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .rows = g_hash_table_new_full(hash_heading, same_heading, g_free, NULL),
        .by = by,
        .earliest = NEVER,
    };
}

static void tally_clear(struct usage_sums *tally)
{
    g_hash_table_unref(tally->rows);
    g_array_unref(tally->periods);
    g_hash_table_unref(tally->labels);
    g_hash_table_unref(tally->rates);
    g_hash_table_unref(tally->bundles);
    g_string_chunk_free(tally->texts);
}

typedef struct usage_sums tally_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tally_t, tally_clear)

static const char *intern(struct usage_sums *tally, const char *text)
{
    return text ? g_string_chunk_insert_const(tally->texts, text) : NULL;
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
    struct usage_sums *tally = context;
    if (!budget_spend(tally->budget, WORK_A_SPAN) || g_str_equal(row->account, FRACTIONS_PROJECT))
        return;
    char key[3 * (MAX_NAME_BYTES + 1)];
    stpcpy(stpcpy(stpcpy(key, row->pool), "/"), row->holder);
    bool same = tally->bundle && g_str_equal(tally->bundle->key, key);
    struct bundle *bundle = same ? tally->bundle : g_hash_table_lookup(tally->bundles, key);
    if (!bundle) {
        const char *account = row->account;
        if (tally->own && !g_hash_table_contains(tally->own, account))
            return;
        bundle = g_new(struct bundle, 1);
        *bundle = (struct bundle){intern(tally, key),
                                  intern(tally, row->pool),
                                  intern(tally, account),
                                  {intervals_new()}};
        g_hash_table_insert(tally->bundles, (char *)bundle->key, bundle);
    }
    tally->bundle = bundle;
    add_to_bundle(bundle, row);
    tally->earliest = MIN(tally->earliest, row->interval.run.first);
}

static void note_rate(const char *pool, int64_t since, const struct tariff *tariff, void *context)
{
    struct usage_sums *tally = context;
    GArray *rates = g_hash_table_lookup(tally->rates, pool);
    /* A pool's first rate also holds for jobs from before it was added. */
    if (!rates) {
        rates = g_array_new(FALSE, FALSE, sizeof(struct rate));
        g_hash_table_insert(tally->rates, g_strdup(pool), rates);
        since = 0;
    }
    g_array_append_vals(rates, &(struct rate){since, *tariff}, 1);
}

static void note_label(const struct label *label, void *context)
{
    struct usage_sums *tally = context;
    if (g_hash_table_contains(tally->labels, &label->serial))
        return;
    struct label *kept = g_new(struct label, 1);
    *kept = (struct label){
        label->serial, intern(tally, label->project),
        tally->by == BY_PROMISE ? g_string_chunk_insert(tally->texts, label->name) : NULL,
        intern(tally, label->owner)};
    g_hash_table_insert(tally->labels, &kept->serial, kept);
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

static void add_amount(const struct usage_sums *tally, struct tariff tariff, bool leased,
                       area amount)
{
    struct usage_total *total = tally->total;
    bool by_weight = tariff.charge == CHARGE_WEIGHT && tally->bundle->intervals[METERED_WEIGHT];
    if (tally->metered == METERED_CORES)
        *(leased ? &total->used : &total->idle) += amount;
    if (tally->metered == METERED_GPUS) {
        total->gpu_seconds += amount;
        total->cost += amount * WEIGHT_OF_A_CORE * tariff.gpu_rate;
    } else if (by_weight == (tally->metered == METERED_WEIGHT)) {
        amount *= by_weight ? 1 : WEIGHT_OF_A_CORE;
        total->charged += amount;
        total->cost += amount * tariff.rate;
    }
}

static void charge(const struct usage_interval *interval, void *context)
{
    struct usage_sums *tally = context;
    const GArray *periods = tally->periods;
    const struct label *label =
        tally->by == BY_PROJECT ? NULL : g_hash_table_lookup(tally->labels, &interval->serial);
    struct heading heading = {0, tally->by == BY_PROMISE ? interval->serial : 0,
                              tally->bundle->project, label ? label->owner : NULL};
    for (int64_t time = interval->run.first; time < interval->run.stop &&
                                             g_hash_table_size(tally->rows) <= MAX_USAGE_ROWS &&
                                             budget_spend(tally->budget, WORK_A_LOOKUP);) {
        heading.period = sorted_first_above(periods->data, periods->len, sizeof time, 0, time) - 1;
        int64_t until =
            MIN(interval->run.stop, g_array_index(periods, int64_t, heading.period + 1));
        struct tariff tariff = tariff_at(tally->bundle_rates, time, &until);
        if (!tally->total || !same_heading(tally->total, &heading))
            tally->total = total_of(tally->rows, heading);
        add_amount(tally, tariff, interval->leased, (area)(until - time) * interval->run.each);
        tally->total->pool = tally->bundle->pool;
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
    struct usage_sums *tally;
    struct meter_filter filter;
    GArray *uses;
};

static void note_loan(const struct promise_row *row, void *context)
{
    const struct loan_reading *reading = context;
    struct usage_sums *tally = reading->tally;
    const struct meter_filter *filter = &reading->filter;
    const struct terms *terms = &row->terms;
    const struct pool *pool = ledger_pool(tally->call->ledger, row->pool);
    struct loan_use use = {.start = MAX(terms->start, filter->start),
                           .end = MIN(terms->end, filter->end)};
    if (!pool || use.start >= use.end || (filter->pool && !g_str_equal(filter->pool, row->pool)) ||
        (filter->project && !g_str_equal(filter->project, row->project)) ||
        (tally->own && !g_hash_table_contains(tally->own, row->project)) ||
        !budget_spend(tally->budget, WORK_A_ROW))
        return;
    struct shape slot = calendar_slot(pool->calendar, terms);
    use.cores = terms->count * slot.cores;
    use.gpus = terms->count * slot.gpus;
    use.pool = intern(tally, row->pool);
    use.heading = (struct heading){0, tally->by == BY_PROMISE ? terms->serial : 0,
                                   intern(tally, row->project),
                                   tally->by == BY_PROJECT ? NULL : intern(tally, terms->user)};
    if (tally->by == BY_PROMISE)
        note_label(&(struct label){terms->serial, row->project, row->name, terms->user}, tally);
    tally->earliest = MIN(tally->earliest, use.start);
    g_array_append_val(reading->uses, use);
}

static void add_loan(struct usage_sums *tally, struct loan_use use)
{
    const GArray *periods = tally->periods;
    for (int64_t time = use.start, until = 0;
         time < use.end && budget_spend(tally->budget, WORK_A_LOOKUP); time = until) {
        use.heading.period =
            sorted_first_above(periods->data, periods->len, sizeof time, 0, time) - 1;
        until = MIN(use.end, g_array_index(periods, int64_t, use.heading.period + 1));
        struct usage_total *total = total_of(tally->rows, use.heading);
        total->pool = use.pool;
        total->borrowed += (area)(until - time) * use.cores;
        total->borrowed_gpu_seconds += (area)(until - time) * use.gpus;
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
static bool lay_out_periods(struct call *call, struct usage_sums *tally, struct meter_filter filter,
                            struct number per)
{
    int64_t time =
        per.given ? MAX(filter.start, MIN(tally->earliest, filter.end) - 32 * DAY) : filter.start;
    while (time < filter.end && tally->periods->len <= MAX_PERIODS) {
        g_array_append_val(tally->periods, time);
        time = per.given ? next_period(call->moment.zone, time, (enum period)per.value) : NEVER;
    }
    g_array_append_val(tally->periods, filter.end);
    return time >= filter.end ||
           invalid(call->failure, "per: that is more than the limit of %d periods", MAX_PERIODS);
}

/* The filter ends by now. */
static bool tally_up(struct call *call, struct usage_sums *tally, struct meter_filter filter,
                     struct number per)
{
    if (!budget_allows_scan(tally->budget))
        return invalid(call->failure, OVER_BUDGET);
    ledger_each_interval(call->ledger, filter, note_interval, tally);
    if (tally->by != BY_PROJECT)
        ledger_each_label(call->ledger, filter.start, filter.end, note_label, tally);
    g_autoptr(GArray) loans = g_array_new(FALSE, FALSE, sizeof(struct loan_use));
    if (!ledger_each_loan(call->ledger, filter.start, note_loan,
                          &(struct loan_reading){tally, filter, loans}, call->failure) ||
        !store_each_rate(ledger_store(call->ledger), note_rate, tally, call->failure) ||
        !lay_out_periods(call, tally, filter, per))
        return false;
    FOR_EACH (struct loan_use, loan, loans)
        add_loan(tally, *loan);
    FOR_EACH_VALUE (struct bundle, bundle, tally->bundles) {
        tally->bundle = bundle;
        tally->bundle_rates = g_hash_table_lookup(tally->rates, tally->bundle->pool);
        for (tally->metered = 0; tally->metered < METERED; tally->metered++)
            if (tally->bundle->intervals[tally->metered])
                meter_holder(tally->bundle->intervals[tally->metered], charge, tally);
    }
    return g_hash_table_size(tally->rows) <= MAX_USAGE_ROWS ||
           invalid(
               call->failure,
               "that is more than the limit of %d rows; ask about a shorter time, or one project",
               MAX_USAGE_ROWS);
}

static void put_amounts(json_t *object, const struct usage_total *total)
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

static int by_heading(const void *first, const void *second)
{
    const struct heading *a = first;
    const struct heading *b = second;
    int order = sorted_by_first_member(&a->period, &b->period);
    order = order ? order : strcmp(a->project, b->project);
    order = order ? order : sorted_by_first_member(&a->serial, &b->serial);
    return order ? order : g_strcmp0(a->user, b->user);
}

static void add_total(struct usage_total *sum, const struct usage_total *total)
{
    sum->used += total->used;
    sum->idle += total->idle;
    sum->charged += total->charged;
    sum->gpu_seconds += total->gpu_seconds;
    sum->borrowed += total->borrowed;
    sum->borrowed_gpu_seconds += total->borrowed_gpu_seconds;
    sum->cost += total->cost;
}

static void put_row(json_t *row, const struct usage_sums *tally, const struct usage_total *total)
{
    const struct heading *heading = &total->heading;
    const struct label *label = g_hash_table_lookup(tally->labels, &heading->serial);
    put_time(row, "start", g_array_index(tally->periods, int64_t, heading->period));
    put_time(row, "end", g_array_index(tally->periods, int64_t, heading->period + 1));
    put_text(row, "project", heading->project);
    if (label) {
        struct promise_id id;
        promise_id_set(&id, label->project, label->name);
        put_text(row, "id", id.text);
        put_text(row, "pool", total->pool);
    }
    if (tally->by != BY_PROJECT)
        put_text(row, "user", heading->user);
    put_amounts(row, total);
}

static void put_totals(json_t *reply, const struct usage_sums *tally, bool in_rows)
{
    g_autoptr(GHashTable) projects =
        g_hash_table_new_full(hash_heading, same_heading, g_free, NULL);
    g_autoptr(GList) totals = g_list_sort(g_hash_table_get_keys(tally->rows), by_heading);
    json_t *list = put_list(reply, "projects");
    json_t *rows = in_rows ? put_list(reply, "rows") : NULL;
    struct usage_total whole = {0};
    for (GList *item = totals; item; item = item->next) {
        const struct usage_total *total = item->data;
        if (total->used == 0 && total->idle == 0 && total->charged == 0 &&
            total->gpu_seconds == 0 && total->borrowed == 0)
            continue;
        add_total(total_of(projects, (struct heading){.project = total->heading.project}), total);
        add_total(&whole, total);
        if (!rows || budget_exceeded(tally->budget))
            continue;
        json_t *row = append_object(rows);
        put_row(row, tally, total);
        reply_charge(tally->call, row);
    }
    g_autoptr(GList) sums = g_list_sort(g_hash_table_get_keys(projects), by_heading);
    for (GList *item = sums; item; item = item->next) {
        json_t *project = append_object(list);
        put_text(project, "project", ((struct usage_total *)item->data)->heading.project);
        put_amounts(project, item->data);
    }
    put_amounts(put_object(reply, "total"), &whole);
}

bool put_project_usage(json_t *object, struct call *call, struct meter_filter filter)
{
    g_auto(tally_t) tally = tally_new(call, BY_PROJECT);
    if (!tally_up(call, &tally, filter, (struct number){0}))
        return false;
    put_amounts(object,
                total_of(tally.rows, (struct heading){.project = intern(&tally, filter.project)}));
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

bool run_usage(struct call *call, const struct args *args, json_t *reply)
{
    struct meter_filter filter = {args->project, args->pool, args->start.value, NEVER, NULL};
    if (args->duration.given && !args->start.given)
        filter.start = MAX(0, call->moment.now - args->duration.value);
    if (!call_read_end(call, args, filter.start, &filter.end) || !check_pool(call, args->pool) ||
        (args->project && !call_may_act(call, args->project, KIND_LEASE)))
        return false;
    if (filter.end <= filter.start)
        return invalid(call->failure, "end: %s is not after the start, %s",
                       call_when(call, filter.end).text, call_when(call, filter.start).text);
    filter.end = MAX(filter.start, MIN(filter.end, call->moment.now));
    g_autoptr(GHashTable) own = call->role == ROLE_MEMBER ? call_projects(call) : NULL;
    g_auto(tally_t) tally = tally_new(call, (enum grouping)args->policy.by.value);
    tally.own = own;
    if ((call->role == ROLE_MEMBER && !own) || !tally_up(call, &tally, filter, args->policy.per))
        return false;
    if (!args->start.given && !args->duration.given && !args->policy.per.given)
        g_array_index(tally.periods, int64_t, 0) = MIN(tally.earliest, filter.end);
    put_text(reply, "pool", args->pool);
    put_time(reply, "start",
             args->start.given || args->duration.given ? filter.start
                                                       : MIN(tally.earliest, filter.end));
    put_time(reply, "end", filter.end);
    put_totals(reply, &tally,
               args->policy.by.given || args->policy.per.given || args->policy.csv.value);
    if (args->policy.csv.value)
        put_usage_csv(reply, call, tally.by);
    return true;
}
