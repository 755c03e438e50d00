/* Policies and pools' rules, as requests give them and replies describe them. */
#ifndef EARMARK_API_POLICY_POLICIES_H
#define EARMARK_API_POLICY_POLICIES_H

#include "api/call.h"

/* policies.c */

/* Applies the fields of `policy.set` to the policy, which has its project and pool. */
bool policy_read(struct call *call, const struct args *args, struct policy *policy);
void put_policy(json_t *object, const struct call *call, const struct policy *policy);

bool pool_settings_read(struct call *call, const struct args *args, struct pool_row *row);
void put_pool_rules(json_t *object, const struct pool_rules *rules);

void remove_pool_policies(struct call *call, const struct pool *pool);

/* shares.c */

/* Refuses, with the arithmetic, if the shares in the pool, or in the whole site, add up to more
 * than is not public. Given NULL it looks at every pool. */
bool shares_admit(struct call *call, const char *pool, json_t *reply);

/* The same, as a warning. */
void shares_warn(const struct call *call, const char *pool, json_t *reply);

/* How many cores are owned in all. */
int64_t shares_total(const struct ledger *ledger);

/* Sets `exceeding`: the promises that are over a limit. A NULL project or pool is any. */
bool put_exceeding(json_t *reply, struct call *call, const char *project, const char *pool);

/* Fails if the policy, which was `old` or NULL, gives an owner a QoS that another has in the same
 * cluster, since the scheduler has one limit for each QoS. */
bool shares_check_qos(struct call *call, const struct policy *old, const struct policy *policy);

#endif
