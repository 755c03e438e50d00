/* Policy, judged from the rows. Private to src/verify.
 *
 * A sound site can be over a limit: by force, by a scheduler's report, or because a setting changed
 * after a promise was made. But no other change takes it further over. So a project is judged from
 * when the last such promise of its own ends, and on what is still to come. */
#ifndef EARMARK_VERIFY_LIMITS_H
#define EARMARK_VERIFY_LIMITS_H

#include "verify/audit.h"

enum bond {
    BOND_LIMITS,
    BOND_SHARE,
    BOND_PUBLIC_SHARE,
};

struct bound_promise {
    const struct stored_promise *entry;
    const struct pool_row *pool;
    guint holder; /* unique in the site */
};

/* The promises that one policy, or a pool's public share, binds together. */
struct bound_group {
    enum bond bond;
    const struct policy *policy; /* NULL for the public share */
    const char *pool;            /* NULL for the whole site */
    const char *account, *user;  /* NULL where it binds all together */
    int64_t start, end;          /* the time that can be judged */
    GArray *promises;            /* struct bound_promise */
};

/* policies.c: which promises each policy binds. */

struct policy_audit {
    const struct history *history;
    GHashTable *policies, *groups;
    guint holders;
};

/* Whether or not it fails, the audit must be cleared. */
bool policy_audit_begin(struct policy_audit *audit, const struct history *history,
                        struct store *store, struct failure *failure);
void policy_audit_clear(struct policy_audit *audit);

/* Call it with each pool, whose promises must last until the audit is finished. */
void policy_audit_add(struct policy_audit *audit, const struct pool_audit *pool);
void policy_audit_finish(const struct policy_audit *audit);

/* limits.c: the group keeps to what binds it. */
void check_group(const struct history *history, const struct bound_group *group);

#endif
