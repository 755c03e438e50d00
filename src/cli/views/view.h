/* Showing replies to people, in sentences and tables and in local time. Everything shown comes from
 * the reply's JSON, so a program can see all that a person does. */
#ifndef EARMARK_CLI_VIEWS_VIEW_H
#define EARMARK_CLI_VIEWS_VIEW_H

#include "cli/views/wording.h"

/* Prints any reply: errors and warnings to standard error, and the rest to standard output. */
void view_reply(const struct invocation *invocation, const json_t *request, const json_t *reply);

typedef void viewer(const struct view *view, const json_t *reply);

/* promises.c */
viewer view_booking, view_approval, view_rejection, view_update, view_release, view_show, view_list,
    view_sync, view_import;

/* answers.c */
viewer view_check, view_fit, view_conflicts;

/* site.c */
viewer view_pool, view_pools, view_pool_removal, view_project, view_projects, view_clock,
    view_clock_reset, view_operations;

/* policy.c */
viewer view_policy, view_policies, view_policy_removal, view_shares;

/* config.c */
viewer view_config, view_config_changes;

/* usage.c */
viewer view_usage, view_usage_added, view_report;

/* server.c */
viewer view_token, view_tokens, view_revocation, view_whoami;

/* log.c */
viewer view_log, view_feed;

/* follow.c */
viewer view_claim, view_follower_plan, view_marks;

/* forecast.c, gantt.c, nodes.c, site.c, refusal.c */
viewer view_forecast, view_gantt, view_nodes, view_verify, view_refusal;

/* notices.c */
viewer view_notices, view_subscription, view_subscriptions, view_unsubscription, view_test_message,
    view_calendar_address, view_checkin;

/* A table of promises, from the list under this key. */
void print_promises(const struct view *view, const json_t *reply, const char *key);

#endif
