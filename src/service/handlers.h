/* The operations' handlers, by the file that has them. */
#ifndef EARMARK_SERVICE_HANDLERS_H
#define EARMARK_SERVICE_HANDLERS_H

#include "service/call.h"
#include "service/operations.h"

/* booking.c */
handler run_lease, run_reserve, run_outage, run_update, run_release;

/* check.c, fit.c */
handler run_check, run_fit;

/* outlook.c */
handler run_forecast, run_conflicts;

/* records.c */
handler run_show, run_list, run_log;

/* pools.c */
handler run_pool_add, run_pool_set, run_pool_list, run_pool_remove;

/* site.c */
handler run_project_set, run_project_list, run_clock, run_clock_reset;

/* sync.c, import.c, atomic.c, catalogue.c */
handler run_sync, run_import, run_atomic, run_operations;

/* Admits and records a new promise of this kind. */
bool book(struct call *call, const struct args *args, enum kind kind, json_t *reply);

enum sync_effect {
    SYNC_UNCHANGED,
    SYNC_ADDED,
    SYNC_CHANGED,
};

/* Records that the named lease runs now, overdue or not, whatever that breaks. */
bool record_running_lease(struct call *call, struct pool *pool, const struct args *lease,
                          enum sync_effect *effect);

#endif
