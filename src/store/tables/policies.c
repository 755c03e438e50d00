#include "store/tables/policies.h"

#include "store/sql.h"

#define LIMIT_COLUMNS                                                                              \
    "max_nodes, max_duration, reservations_per_year, quota, quota_window, max_gpus, gpu_quota"
#define POLICY_COLUMNS "project, pool, qos, normal_qos, owns_cores, share_window, " LIMIT_COLUMNS

struct policy_visit {
    policy_visitor *visit;
    void *context;
    bool each_user;
};

static bool take_name(struct sql_row *row, char *name)
{
    const char *text = sql_take_text(row);
    return text && g_utf8_validate(text, -1, NULL) &&
           g_strlcpy(name, text, MAX_NAME_BYTES + 1) <= MAX_NAME_BYTES;
}

static bool take_setting(struct sql_row *row, int64_t *setting, int64_t least, int64_t most)
{
    *setting = sql_take_number(row);
    return *setting == NEVER || (*setting >= least && *setting <= most);
}

static bool read_policy(struct sql_row *row, void *context)
{
    const struct policy_visit *visit = context;
    struct policy policy = policy_blank(NULL, NULL);
    policy.each_user = visit->each_user;
    bool sound =
        take_name(row, policy.project) && take_name(row, policy.pool) &&
        (policy.each_user || (take_name(row, policy.qos) && take_name(row, policy.normal_qos) &&
                              take_setting(row, &policy.owns_cores, 0, MAX_CORES) &&
                              take_setting(row, &policy.window, 1, MAX_TIME))) &&
        take_setting(row, &policy.max_nodes, 0, MAX_NODES) &&
        take_setting(row, &policy.max_duration, 1, MAX_TIME) &&
        take_setting(row, &policy.reservations_per_year, 0, MAX_SLOTS) &&
        take_setting(row, &policy.quota, 0, NEVER) &&
        take_setting(row, &policy.quota_window, 1, MAX_TIME) &&
        take_setting(row, &policy.max_gpus, 0, MAX_CORES) &&
        take_setting(row, &policy.gpu_quota, 0, NEVER) &&
        (policy.quota == NEVER && policy.gpu_quota == NEVER) == (policy.quota_window == NEVER);
    if (sound)
        visit->visit(&policy, visit->context);
    return sound;
}

bool store_each_policy(struct store *store, policy_visitor *visit, void *context,
                       struct failure *failure)
{
    return sql_run(store, SQL_PLAIN("SELECT " POLICY_COLUMNS " FROM policy"), read_policy,
                   &(struct policy_visit){visit, context, false}, failure) &&
           sql_run(store, SQL_PLAIN("SELECT project, pool, " LIMIT_COLUMNS " FROM user_policy"),
                   read_policy, &(struct policy_visit){visit, context, true}, failure);
}

bool store_remove_policy(struct store *store, const struct policy *policy, struct failure *failure)
{
    return sql_write(store,
                     policy->each_user
                         ? SQL("DELETE FROM user_policy WHERE project = ?1 AND pool = ?2",
                               SQL_TEXT(policy->project), SQL_TEXT(policy->pool))
                         : SQL("DELETE FROM policy WHERE project = ?1 AND pool = ?2",
                               SQL_TEXT(policy->project), SQL_TEXT(policy->pool)),
                     failure);
}

bool store_write_policy(struct store *store, const struct policy *policy, struct failure *failure)
{
    if (policy->each_user)
        return store_remove_policy(store, policy, failure) &&
               sql_write(store,
                         SQL("INSERT INTO user_policy (project, pool, " LIMIT_COLUMNS ")"
                             " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                             SQL_TEXT(policy->project), SQL_TEXT(policy->pool),
                             SQL_NUMBER(policy->max_nodes), SQL_NUMBER(policy->max_duration),
                             SQL_NUMBER(policy->reservations_per_year), SQL_NUMBER(policy->quota),
                             SQL_NUMBER(policy->quota_window), SQL_NUMBER(policy->max_gpus),
                             SQL_NUMBER(policy->gpu_quota)),
                         failure);
    return store_remove_policy(store, policy, failure) &&
           sql_write(store,
                     SQL("INSERT INTO policy (" POLICY_COLUMNS ")"
                         " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
                         SQL_TEXT(policy->project), SQL_TEXT(policy->pool), SQL_TEXT(policy->qos),
                         SQL_TEXT(policy->normal_qos), SQL_NUMBER(policy->owns_cores),
                         SQL_NUMBER(policy->window), SQL_NUMBER(policy->max_nodes),
                         SQL_NUMBER(policy->max_duration),
                         SQL_NUMBER(policy->reservations_per_year), SQL_NUMBER(policy->quota),
                         SQL_NUMBER(policy->quota_window), SQL_NUMBER(policy->max_gpus),
                         SQL_NUMBER(policy->gpu_quota)),
                     failure);
}
