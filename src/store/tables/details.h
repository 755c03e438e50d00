/* The table of promises' details. Private to src/store. */
#ifndef EARMARK_STORE_TABLES_DETAILS_H
#define EARMARK_STORE_TABLES_DETAILS_H

#include "store/sql.h"

/* The texts and tables are in the order of their enums. */
#define DETAIL_COLUMNS                                                                             \
    "flags, slot_cores, slot_mebibytes, slot_gpus, wall_start, length, expanded_until,"            \
    " written_at, idle_since, not_before, lent_cores, lent_gpus, holder, reservation, guest,"      \
    " users, user_groups, accounts, rule, zone, note, qos, enforcement, request, reason,"          \
    " yarn_user, yarn_submission, preempted_by, on_nodes, within_nodes, shares, spans, skipped,"   \
    " placement, core_ids, stages, windows, plan, vouched, lacking, gpu_ids"

/* Takes those columns of a left join. `*details` is then NULL, or the caller's to unref. Returns
 * whether the engine can safely be given them. */
bool take_details(struct sql_row *row, struct terms *terms);

/* A condition on a row of `detail`. */
#define DETAIL_HAS_PARENT "flags / 32 % 2 = 1"

/* Whether a stored slot is within the limits. */
bool slot_is_sound(struct shape slot);

#endif
