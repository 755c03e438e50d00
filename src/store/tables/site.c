/* The small tables: the site's row, pools and members. */
#include <string.h>

#include "store/packing.h"
#include "store/schema.h"
#include "store/sql.h"
#include "store/tables/meter.h"

static bool within(int64_t value, int64_t most)
{
    return value >= 0 && value <= most;
}

static bool read_site(struct sql_row *row, void *context)
{
    struct site_row *site = context;
    site->clock = sql_take_number(row);
    site->test_clock = sql_take_number(row);
    site->last_seq = sql_take_number(row);
    site->last_serial = sql_take_number(row);
    site->generation = (uint64_t)sql_take_number(row);
    return within(site->clock, MAX_TIME) && within(site->last_seq, INT64_MAX / 2) &&
           within(site->last_serial, INT64_MAX / 2);
}

bool store_read_site(struct store *store, struct site_row *site, struct failure *failure)
{
    site->last_seq = -1;
    if (!schema_still_current(store, failure) ||
        !sql_run(store,
                 SQL_PLAIN("SELECT clock, test_clock, last_seq, last_serial, generation FROM site"),
                 read_site, site, failure))
        return false;
    site->reconnected = sql_take_reconnected(store);
    return site->last_seq >= 0 ||
           sql_reject(store, "is damaged: its table 'site' is empty", failure);
}

bool store_write_site(struct store *store, const struct site_row *site, struct failure *failure)
{
    return sql_write(
        store,
        SQL("UPDATE site SET clock = ?1, test_clock = ?2, last_seq = ?3, last_serial = ?4",
            SQL_NUMBER(site->clock), SQL_NUMBER(site->test_clock), SQL_NUMBER(site->last_seq),
            SQL_NUMBER(site->last_serial)),
        failure);
}

struct pool_visit {
    pool_visitor *visit;
    void *context;
};

static bool is_node_set(const GArray *set, int64_t count)
{
    int64_t last = 0;
    FOR_EACH (const struct range, range, set) {
        if (range->first < last || range->stop <= range->first || range->stop > MAX_NAMED_NODES ||
            range->each != 1)
            return false;
        last = range->stop;
    }
    return ranges_total(set) == count;
}

static bool are_sound(const struct pool_rules *rules)
{
    return within(rules->public_share, MILLION) && tariff_is_sound(&rules->tariff) &&
           rules->approval_above >= 0 && within(rules->overdue_grace - 1, MAX_TIME) &&
           within(rules->notice - 1, MAX_TIME) &&
           (rules->approval_longer == NEVER || within(rules->approval_longer - 1, MAX_TIME)) &&
           (rules->max_booked == NEVER || within(rules->max_booked - 1, MAX_TIME)) &&
           within(rules->idle_since, MAX_TIME) &&
           (rules->idle_after == NEVER || within(rules->idle_after - 1, MAX_TIME));
}

static bool read_pool(struct sql_row *row, void *context)
{
    const struct pool_visit *visit = context;
    struct pool_row pool = {0};
    const char *name = sql_take_text(row);
    pool.nodes = sql_take_number(row);
    pool.cores = sql_take_number(row);
    pool.mebibytes = sql_take_number(row);
    pool.gpus = sql_take_number(row);
    pool.headroom = sql_take_number(row);
    pool.advisory = sql_take_number(row);
    pool.until_released = sql_take_number(row);
    pool.lending = sql_take_number(row);
    pool.after_serial = sql_take_number(row);
    pool.rules.public_share = sql_take_number(row);
    pool.rules.tariff.rate = sql_take_number(row);
    pool.rules.approval_above = sql_take_number(row);
    pool.rules.idle_after = sql_take_number(row);
    pool.rules.idle_since = sql_take_number(row);
    pool.rules.overdue_grace = sql_take_number(row);
    pool.rules.max_booked = sql_take_number(row);
    pool.rules.notice = sql_take_number(row);
    pool.rules.approval_longer = sql_take_number(row);
    const char *hosts = sql_take_text(row);
    struct sql_value packed = sql_take_blob(row);
    const char *cluster = sql_take_text(row);
    g_strlcpy(pool.cluster, cluster ? cluster : "", sizeof pool.cluster);
    pool.scheduler.traits = sql_take_number(row);
    pool.scheduler.max_mebibytes_per_core = sql_take_number(row);
    const char *partitions = sql_take_text(row);
    const char *gpu_model = sql_take_text(row);
    g_strlcpy(pool.gpu_model, gpu_model ? gpu_model : "", sizeof pool.gpu_model);
    const char *features = sql_take_text(row);
    pool.mebibytes_per_core = sql_take_number(row);
    pool.rules.tariff.gpu_rate = sql_take_number(row);
    pool.rules.tariff.charge = sql_take_number(row);
    g_autoptr(GArray) present = ranges_new();
    if (hosts && !(packed.blob && table_unpack(present, packed.blob, packed.size) &&
                   is_node_set(present, pool.nodes)))
        return false;
    if (!name || g_strlcpy(pool.name, name, sizeof pool.name) >= sizeof pool.name ||
        !g_utf8_validate(name, -1, NULL) || !within(pool.nodes, MAX_NODES) ||
        !within(pool.headroom, MAX_NODES) || !within(pool.cores, MAX_PER_NODE) || pool.cores == 0 ||
        !within(pool.mebibytes, MAX_MEBIBYTES) || !within(pool.gpus, MAX_PER_NODE) ||
        !within(pool.mebibytes_per_core, MAX_MEBIBYTES) || !are_sound(&pool.rules) ||
        !within(pool.scheduler.max_mebibytes_per_core, MAX_MEBIBYTES))
        return false;
    pool.node_names = hosts ? node_names_create(hosts, present) : NULL;
    pool.scheduler.partitions = partitions ? g_ref_string_new(partitions) : NULL;
    pool.features = features ? g_ref_string_new(features) : NULL;
    visit->visit(&pool, visit->context);
    pool_row_unref(&pool);
    return true;
}

bool store_each_pool(struct store *store, pool_visitor *visit, void *context,
                     struct failure *failure)
{
    return sql_run(
        store,
        SQL_PLAIN("SELECT name, nodes, cores, mebibytes, gpus, headroom, advisory,"
                  " until_released, lending, after_serial, public_share, rate, approval_above,"
                  " idle_after, idle_since, overdue_grace, max_booked, notice, approval_longer,"
                  " hosts, present, cluster_name,"
                  " scheduler_traits, max_mebibytes_per_core, partitions,"
                  " gpu_model, features, mebibytes_per_core, gpu_rate, charge FROM pool"
                  " WHERE removed_at IS NULL"),
        read_pool, &(struct pool_visit){visit, context}, failure);
}

bool store_write_pool(struct store *store, const struct pool_row *pool, int64_t now,
                      struct failure *failure)
{
    struct sql_value present =
        table_pack(pool->node_names ? node_names_present(pool->node_names) : NULL);
    bool written = sql_write(
        store,
        SQL("INSERT INTO pool (name, added_at, nodes, cores, mebibytes, gpus, headroom, advisory,"
            " until_released, after_serial, hosts, present, cluster_name,"
            " public_share, rate, approval_above, idle_after, idle_since,"
            " scheduler_traits, max_mebibytes_per_core, partitions,"
            " gpu_model, features, mebibytes_per_core, gpu_rate, charge, overdue_grace, "
            "max_booked, lending, notice, approval_longer)"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16,"
            " ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26, ?27, ?28, ?29, ?30, ?31)"
            " ON CONFLICT (name) WHERE removed_at IS NULL DO UPDATE"
            " SET lending = ?29,"
            " nodes = ?3, headroom = ?7, advisory = ?8, until_released = ?9, hosts = ?11,"
            " present = ?12, cluster_name = ?13, public_share = ?14, rate = ?15,"
            " approval_above = ?16, idle_after = ?17, idle_since = ?18,"
            " scheduler_traits = ?19, max_mebibytes_per_core = ?20, partitions = ?21,"
            " cores = ?4, mebibytes = ?5, gpus = ?6, gpu_model = ?22, features = ?23,"
            " mebibytes_per_core = ?24, gpu_rate = ?25, charge = ?26, overdue_grace = ?27, "
            "max_booked = ?28, notice = ?30, approval_longer = ?31",
            SQL_TEXT(pool->name), SQL_NUMBER(now), SQL_NUMBER(pool->nodes), SQL_NUMBER(pool->cores),
            SQL_NUMBER(pool->mebibytes), SQL_NUMBER(pool->gpus), SQL_NUMBER(pool->headroom),
            SQL_NUMBER(pool->advisory), SQL_NUMBER(pool->until_released),
            SQL_NUMBER(pool->after_serial),
            SQL_TEXT(pool->node_names ? node_names_all(pool->node_names) : NULL), present,
            SQL_TEXT(pool->cluster), SQL_NUMBER(pool->rules.public_share),
            SQL_NUMBER(pool->rules.tariff.rate), SQL_NUMBER(pool->rules.approval_above),
            SQL_NUMBER(pool->rules.idle_after), SQL_NUMBER(pool->rules.idle_since),
            SQL_NUMBER(pool->scheduler.traits), SQL_NUMBER(pool->scheduler.max_mebibytes_per_core),
            SQL_TEXT(pool->scheduler.partitions), SQL_TEXT(pool->gpu_model),
            SQL_TEXT(pool->features), SQL_NUMBER(pool->mebibytes_per_core),
            SQL_NUMBER(pool->rules.tariff.gpu_rate), SQL_NUMBER(pool->rules.tariff.charge),
            SQL_NUMBER(pool->rules.overdue_grace), SQL_NUMBER(pool->rules.max_booked),
            SQL_NUMBER(pool->lending), SQL_NUMBER(pool->rules.notice),
            SQL_NUMBER(pool->rules.approval_longer)),
        failure);
    g_free((void *)present.blob);
    return written;
}

bool store_remove_pool(struct store *store, const char *name, int64_t now, struct failure *failure)
{
    return sql_write(store,
                     SQL("UPDATE pool SET removed_at = ?2 WHERE name = ?1 AND removed_at IS NULL",
                         SQL_TEXT(name), SQL_NUMBER(now)),
                     failure);
}
