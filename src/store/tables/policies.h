/* The table of policies. Names are as struct policy has them. */
#ifndef EARMARK_STORE_TABLES_POLICIES_H
#define EARMARK_STORE_TABLES_POLICIES_H

#include "store/store.h"

typedef void policy_visitor(const struct policy *policy, void *context);
bool store_each_policy(struct store *store, policy_visitor *visit, void *context,
                       struct failure *failure);

/* Adds it, or replaces the one of its project and pool. */
bool store_write_policy(struct store *store, const struct policy *policy, struct failure *failure);
bool store_remove_policy(struct store *store, const struct policy *policy, struct failure *failure);

#endif
