/* Policies in the ledger. A NULL project is the defaults, and a NULL pool the whole site. */
#ifndef EARMARK_LEDGER_POLICIES_H
#define EARMARK_LEDGER_POLICIES_H

#include "ledger/ledger.h"

bool ledger_has_policies(const struct ledger *ledger);

/* Just that one, or NULL. */
const struct policy *ledger_policy(const struct ledger *ledger, const char *project,
                                   const char *pool);

/* The same, or the one beside it that binds each user. */
const struct policy *ledger_policy_for(const struct ledger *ledger, const char *project,
                                       const char *pool, bool each_user);

/* All of them, by project and pool. The caller unrefs the array. */
GPtrArray *ledger_policies(const struct ledger *ledger);

/* Whether the pool counts toward the whole site's limits and shares. One of licences doesn't. */
bool ledger_in_site(const struct ledger *ledger, const char *pool);

/* Those that bind a project in a pool: its own or, if it has neither, the defaults. Each may be
 * NULL. */
struct policies_in_force {
    const struct policy *pool, *site;
};

struct policies_in_force ledger_policies_in_force(const struct ledger *ledger, const char *project,
                                                  const char *pool);

/* Those two, and then the two that bind each of its users. Neither kind takes the place of the
 * other's defaults. Each may be NULL. */
enum {
    BINDING_POLICIES = 4
};

struct binding_policies {
    const struct policy *each[BINDING_POLICIES];
};

struct binding_policies ledger_binding_policies(const struct ledger *ledger, const char *project,
                                                const char *pool);

/* Whether there is any of those. */
bool ledger_governs(const struct ledger *ledger, const char *project, const char *pool);

/* The policy by which the project owns something there, or NULL. The pool's comes first. */
const struct policy *ledger_share(const struct ledger *ledger, const char *project,
                                  const char *pool);

/* The QoS that its reservations there are tied to, or NULL. */
const char *ledger_tied_qos(const struct ledger *ledger, const char *project, const char *pool);

void ledger_put_policy(struct ledger *ledger, const struct policy *policy,
                       const struct cause *cause);
void ledger_remove_policy(struct ledger *ledger, const struct policy *policy,
                          const struct cause *cause);

#endif
