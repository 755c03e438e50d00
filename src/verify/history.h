/* The log, replayed: what it says that each promise and pool is, and what each promise has held.
 * Private to src/verify. */
#ifndef EARMARK_VERIFY_HISTORY_H
#define EARMARK_VERIFY_HISTORY_H

#include "verify/findings.h"

struct promise_history {
    int64_t serial;
    int64_t start, end, count; /* as its last entry has them */
    int64_t first_at, last_at; /* the times of its entries, or when it began if that is earlier */
    int64_t edited_at;         /* when its terms were last given by anyone */
    int64_t latest_end;        /* that it has ever had */
    int64_t first_seq;
    area slot_seconds; /* what it held until `last_at` */
    area metered;      /* core-seconds, in the meter's rows */
    guint digest;      /* of the rest of its last entry */
    uint8_t outcome;
    bool edited;    /* since it was made */
    bool revised;   /* since it started */
    bool unmetered; /* the meter may have lost some of it, to an upgrade or a clock's reset */
    bool unchecked; /* it was given terms that policy was not asked about */
    bool stored;    /* it has a row */
};

struct pool_history {
    int64_t nodes;
    bool may_be_short;   /* something has happened that can rightly leave it oversubscribed */
    int64_t reshaped_at; /* when its nodes last got another number of cores, or 0 */
    GArray *lives;       /* of the pools that have had its name */
};

struct history {
    struct findings *findings;
    const struct site_row *site;
    const char *pool; /* the only one that matters, or NULL */
    GHashTable *promises, *pools;
    /* Each has an int64_t by account, and by "" for all: */
    GHashTable *settings; /* the last entry that changed its policy; or a default or a pool */
    GHashTable *excused;  /* see history_excused_until() */
    int64_t last_seq, last_at;
};

/* Reads the log and the meter, and checks that each entry follows from those before. Whether or not
 * it fails, the history must be cleared. */
bool history_read(struct history *history, struct ledger *ledger, const char *pool,
                  struct findings *findings, struct failure *failure);
void history_clear(struct history *history);

/* Call it with each stored promise, to compare that with the log and the meter; then finish. */
void history_check_row(struct history *history, const struct promise_row *row, bool sound);
void history_finish(struct history *history);

/* The first gives NULL if the log has nothing on it. */
struct promise_history *history_of_promise(const struct history *history, int64_t serial);
struct pool_history *history_of_pool(const struct history *history, const char *name);

/* Whether the promise can rightly be over a limit or a share. */
bool history_excuses(const struct history *history, const struct promise_row *row);

/* Once all rows are checked: the latest end that such a promise of the account, or given NULL of
 * any, has had; or 0. */
int64_t history_excused_until(const struct history *history, const char *account);

/* meter.c */
bool meter_read(struct history *history, struct store *store, struct failure *failure);
void meter_check_row(const struct history *history, const struct promise_history *promise,
                     const struct promise_row *row);

#endif
