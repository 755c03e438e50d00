#include "store/tables/meter.h"

#include <string.h>

#include "store/sql.h"

#define SELECT_INTERVALS                                                                           \
    "SELECT pool, project, coalesce(holder, project), start_at, end_at, cores, serial, leased,"    \
    " gpus, extra_weight FROM meter"                                                               \
    " WHERE end_at > ?1 AND start_at < ?2 AND (?3 IS NULL OR pool = ?3)"

#define FILTER_VALUES(filter)                                                                      \
    SQL_NUMBER((filter)->start), SQL_NUMBER((filter)->end), SQL_TEXT((filter)->pool)

struct meter_visit {
    union {
        meter_visitor *interval;
        label_visitor *label;
        counted_start_visitor *counted_start;
        rate_visitor *rate;
    };
    void *context;
    const struct meter_filter *filter;
};

static bool is_text(const char *text, size_t names)
{
    return text && strlen(text) < names * (MAX_NAME_BYTES + 1);
}

static bool read_interval(struct sql_row *row, void *context)
{
    const struct meter_visit *visit = context;
    struct meter_row meter;
    struct range *run = &meter.interval.run;
    meter.pool = sql_take_text(row);
    meter.account = sql_take_text(row);
    meter.holder = sql_take_text(row);
    run->first = sql_take_number(row);
    run->stop = sql_take_number(row);
    run->each = sql_take_number(row);
    meter.interval.serial = sql_take_number(row);
    meter.interval.leased = sql_take_number(row);
    meter.gpus = sql_take_number(row);
    int64_t extra_weight = sql_take_number(row);
    *run = (struct range){MAX(run->first, visit->filter->start), MIN(run->stop, visit->filter->end),
                          run->each};
    bool sound = is_text(meter.pool, 1) && is_text(meter.account, 1) && is_text(meter.holder, 2) &&
                 run->first <= run->stop && run->each / MAX_STAGES <= MAX_CORES &&
                 run->each / MAX_STAGES >= -MAX_CORES && extra_weight <= INT64_MAX / 2 &&
                 extra_weight >= -INT64_MAX / 2;
    if (!sound)
        return false;
    meter.weight = run->each * WEIGHT_OF_A_CORE + extra_weight;
    visit->interval(&meter, visit->context);
    return true;
}

bool store_each_interval(struct store *store, const struct meter_filter *filter,
                         meter_visitor *visit, void *context, struct failure *failure)
{
    return sql_run(
        store,
        filter->project
            ? SQL(SELECT_INTERVALS
                  " AND project = ?4 AND (?5 IS NULL OR ?5 ="
                  " (SELECT owner FROM promise WHERE promise.serial = meter.serial))",
                  FILTER_VALUES(filter), SQL_TEXT(filter->project), SQL_TEXT(filter->user))
            : SQL(SELECT_INTERVALS, FILTER_VALUES(filter)),
        read_interval, &(struct meter_visit){.interval = visit, context, filter}, failure);
}

bool store_append_interval(struct store *store, const struct meter_row *row, int64_t seq,
                           struct failure *failure)
{
    const struct usage_interval *interval = &row->interval;
    const char *account = row->account;
    return sql_write(store,
                     SQL("INSERT INTO meter (project, end_at, seq, start_at, pool, holder, serial, "
                         "leased, cores, gpus, extra_weight)"
                         " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
                         SQL_TEXT(account), SQL_NUMBER(interval->run.stop), SQL_NUMBER(seq),
                         SQL_NUMBER(interval->run.first), SQL_TEXT(row->pool),
                         SQL_TEXT(g_str_equal(row->holder, account) ? NULL : row->holder),
                         SQL_NUMBER(interval->serial), SQL_NUMBER(interval->leased),
                         SQL_NUMBER(interval->run.each), SQL_NUMBER(row->gpus),
                         SQL_NUMBER(row->weight - interval->run.each * WEIGHT_OF_A_CORE)),
                     failure);
}

static bool read_label(struct sql_row *row, void *context)
{
    const struct meter_visit *visit = context;
    struct label label;
    label.serial = sql_take_number(row);
    label.project = sql_take_text(row);
    label.name = sql_take_text(row);
    label.owner = sql_take_text(row);
    bool sound = is_text(label.project, 1) && is_text(label.name, 1);
    if (sound)
        visit->label(&label, visit->context);
    return sound;
}

bool store_each_label(struct store *store, int64_t start, int64_t end, label_visitor *visit,
                      void *context, struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT serial, project, name, owner FROM promise WHERE serial IN ("
                       " SELECT serial FROM meter WHERE end_at > ?1 AND start_at < ?2"
                       " UNION ALL SELECT serial FROM promise WHERE outcome = 0)",
                       SQL_NUMBER(start), SQL_NUMBER(end)),
                   read_label, &(struct meter_visit){.label = visit, context, NULL}, failure);
}

static bool read_counted_start(struct sql_row *row, void *context)
{
    const struct meter_visit *visit = context;
    struct counted_start counted_start;
    counted_start.pool = sql_take_text(row);
    counted_start.name = sql_take_text(row);
    counted_start.start = sql_take_number(row);
    if (counted_start.name)
        visit->counted_start(&counted_start, visit->context);
    return counted_start.name != NULL;
}

bool store_each_counted_start(struct store *store, const struct meter_filter *filter,
                              counted_start_visitor *visit, void *context, struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT pool, name, start_at FROM began WHERE start_at >= ?1"
                       " AND start_at < ?2 AND (?3 IS NULL OR pool = ?3) AND project = ?4"
                       " AND (?5 IS NULL OR user_name = ?5)",
                       FILTER_VALUES(filter), SQL_TEXT(filter->project), SQL_TEXT(filter->user)),
                   read_counted_start,
                   &(struct meter_visit){.counted_start = visit, context, filter}, failure);
}

bool store_add_counted_start(struct store *store, const char *project,
                             const struct counted_start *counted_start, struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO began (project, start_at, name, pool, user_name)"
                         " VALUES (?1, ?2, ?3, ?4, ?5)"
                         " ON CONFLICT DO NOTHING",
                         SQL_TEXT(project), SQL_NUMBER(counted_start->start),
                         SQL_TEXT(counted_start->name), SQL_TEXT(counted_start->pool),
                         SQL_TEXT(counted_start->user)),
                     failure);
}

bool tariff_is_sound(const struct tariff *tariff)
{
    return tariff->rate >= 0 && tariff->rate <= MAX_DECIMAL && tariff->gpu_rate >= 0 &&
           tariff->gpu_rate <= MAX_DECIMAL &&
           (tariff->charge == CHARGE_WEIGHT || tariff->charge == CHARGE_CORES);
}

static bool read_rate(struct sql_row *row, void *context)
{
    const struct meter_visit *visit = context;
    const char *pool = sql_take_text(row);
    int64_t since = sql_take_number(row);
    struct tariff tariff;
    tariff.rate = sql_take_number(row);
    tariff.gpu_rate = sql_take_number(row);
    tariff.charge = sql_take_number(row);
    bool sound = pool && tariff_is_sound(&tariff);
    if (sound)
        visit->rate(pool, since, &tariff, visit->context);
    return sound;
}

bool store_each_rate(struct store *store, rate_visitor *visit, void *context,
                     struct failure *failure)
{
    return sql_run(store,
                   SQL_PLAIN("SELECT pool, since_at, rate, gpu_rate, charge FROM pool_rate"
                             " ORDER BY since_at"),
                   read_rate, &(struct meter_visit){.rate = visit, context, NULL}, failure);
}

bool store_write_rate(struct store *store, const char *pool, int64_t since,
                      const struct tariff *tariff, struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO pool_rate (pool, since_at, rate, gpu_rate, charge)"
                         " VALUES (?1, ?2, ?3, ?4, ?5)"
                         " ON CONFLICT (pool, since_at) DO UPDATE"
                         " SET rate = ?3, gpu_rate = ?4, charge = ?5",
                         SQL_TEXT(pool), SQL_NUMBER(since), SQL_NUMBER(tariff->rate),
                         SQL_NUMBER(tariff->gpu_rate), SQL_NUMBER(tariff->charge)),
                     failure);
}

bool store_rewind_meter(struct store *store, int64_t now, struct failure *failure)
{
    static const char *const steps[] = {
        "DELETE FROM meter WHERE start_at >= ?1",
        "UPDATE meter SET end_at = ?1 WHERE end_at > ?1",
        "DELETE FROM began WHERE start_at > ?1",
        "DELETE FROM pool_rate WHERE since_at >= ?1",
        ("INSERT INTO pool_rate (pool, since_at, rate, gpu_rate, charge)"
         " SELECT name, CAST(?1 AS BIGINT), rate, gpu_rate, charge FROM pool"
         " WHERE removed_at IS NULL"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        if (!sql_write(store, SQL(steps[i], SQL_NUMBER(now)), failure))
            return false;
    return true;
}
