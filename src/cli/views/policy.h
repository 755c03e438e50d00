/* Policy and metering, for people. */
#ifndef EARMARK_CLI_VIEWS_POLICY_H
#define EARMARK_CLI_VIEWS_POLICY_H

#include "cli/views/view.h"

/* A member that may have a fraction, with at most so many decimals; "" if it is no number. */
struct short_text decimal_cell(const json_t *object, const char *key, int decimals);

/* "4 nodes (128 cores), averaged over any 30d" */
struct short_text share_text(const json_t *policy);

/* The object's pool, or "the whole site". */
const char *scope_of(const json_t *object);

/* Appends "10% public" and the like, for the pool's rules that are set. */
void add_pool_rules(GStrvBuilder *settings, const json_t *pool);

/* The lines under a promise that tell of its tier, QoS, approval and reclaiming. */
void say_policy_marks(const struct view *view, const json_t *promise);

/* The same in a few words, for a table. */
void add_policy_notes(GStrvBuilder *notes, const struct view *view, const json_t *promise);

/* Tells of `exceeding`, and of a limit that force overrode. */
void say_excesses(const json_t *reply);

/* A line for each of its limits. */
void say_limits(const json_t *policy);

#endif
