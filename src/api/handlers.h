/* The operations' handlers, by the file that has them. */
#ifndef EARMARK_API_HANDLERS_H
#define EARMARK_API_HANDLERS_H

#include "api/call.h"
#include "api/operations.h"

/* booking.c */
handler run_lease, run_reserve, run_outage, run_update, run_release, run_contract;

/* questions.c */
handler run_check, run_fit;

/* forecast.c */
handler run_forecast, run_conflicts;

/* nodes.c, gantt.c */
handler run_nodes, run_gantt;

/* list.c */
handler run_show, run_list, run_log;

/* pools.c */
handler run_pool_add, run_pool_set, run_pool_list, run_pool_remove;

/* site.c */
handler run_clock, run_clock_reset;

/* projects.c */
handler run_project_set, run_project_list;
void put_roster(json_t *object, const struct roster *roster);

/* approval.c */
handler run_approve, run_reject;

/* policies.c, config_export.c, config_apply.c */
handler run_policy_set, run_policy_list, run_policy_remove, run_config_export, run_config_apply;

/* usage.c, usage_add.c, report.c */
handler run_usage, run_usage_add, run_report, run_shares;

/* verify.c */
handler run_verify;

/* sync.c, import.c, atomic.c, describe_api.c */
handler run_sync, run_import, run_atomic, run_operations;

/* Admits and records a new promise of this kind. */
bool book(struct call *call, const struct args *args, enum kind kind, json_t *reply);

/* tokens.c */
handler run_token_add, run_token_list, run_token_revoke, run_whoami;

/* feed.c */
handler run_feed;

/* alternatives.c */

/* Whether the pool is to be chosen from among several. */
bool args_choose_pool(const struct call *call, const struct args *args);

/* Runs the handler in the first of them that grants it or, for `asap`, in the soonest. */
bool book_in_any_pool(struct call *call, handler *run, const struct args *args, json_t *reply);
handler fit_in_any_pool;

#endif
