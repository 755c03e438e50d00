/* The ledger's state. Only src/ledger and src/admit look inside it. */
#ifndef EARMARK_LEDGER_CACHE_H
#define EARMARK_LEDGER_CACHE_H

#include <pthread.h>

#include "ledger/ledger.h"
#include "store/store.h"

/* What loading a pool does while several are brought up to now together. */
enum lockstep {
    LOCKSTEP_OFF,
    LOCKSTEP_LOADING,   /* nothing: its time is left as it is */
    LOCKSTEP_ADVANCING, /* it is brought to the ledger's time, and nothing is reclaimed */
};

struct ledger {
    pthread_mutex_t in_use; /* by a transaction; it guards all that follows */
    pthread_mutex_t next;   /* held while waiting for that, so that threads alternate */
    struct store *store;    /* that transaction's */
    atomic_int *census;
    pool_advance *advance;
    pool_hand_on *hand_on;
    struct site_row site;
    int64_t now;
    GTree *pools;           /* struct pool, by name; NULL when nothing is cached */
    GHashTable *members;    /* struct roster, by project, for those asked about */
    GHashTable *policies;   /* all of them, by "project/pool" */
    GHashTable *pasts;      /* the meter's, likewise, for those asked about */
    GHashTable *awaited;    /* the set of pools that may have pending requests; NULL until asked */
    struct failure trouble; /* of the store in this transaction, where no caller could be told */
    guint tiered;           /* how many of the journal's effects the tiers allow for */
    GPtrArray *journal;     /* struct effect, oldest first */
    guint settled;          /* how many at its head are time passing, left by earlier requests */
    int unloaded_pools;     /* how many have no calendar yet */
    GPtrArray *edited;      /* the details that this request has made */
    int64_t request;        /* counts them */
    GHashTable *projects_read; /* the set of projects that it has looked at across the site */
    bool site_changed;         /* in this transaction */
    bool has_rules;            /* the pools' rows and the policies are all here */
    struct budget budget;      /* the request's */
    enum lockstep lockstep;
};

/* Brings the cache to the site's row, which has just been read. */
bool cache_update(struct ledger *ledger, const struct site_row *site, struct failure *failure);

/* Whether the log may no longer lead on from what is cached. */
bool cache_is_cut_off(const struct ledger *ledger, const struct site_row *site);

/* Applies the log's entries after the cache's last. The journal must not touch their promises. */
bool cache_apply_log(struct ledger *ledger, struct failure *failure);

/* Finds or makes the cache's place for a pool of this name. A new one does not `exist`. */
struct pool *cache_place_pool(struct ledger *ledger, const char *name);

/* Gives a pool that has no calendar an empty one. */
void cache_add_calendar(struct ledger *ledger, struct pool *pool);

/* Frees the place of a pool that never came to exist. */
void cache_drop_pool(struct ledger *ledger, struct pool *pool);

void cache_set_pool(struct pool *pool, const struct pool_row *row, bool exists);

/* The loaded pool's calendar for promises of this standing. */
struct calendar *cache_calendar(struct pool *pool, enum standing standing);

/* Makes the loaded pool hold the promise as the row has it: added, changed or gone. */
const struct promise *cache_set_promise(struct pool *pool, const struct promise_row *row);

/* Fails with the ledger's trouble, if it has any. */
bool cache_is_untroubled(const struct ledger *ledger, struct failure *failure);

/* lookup.c: call it for each row that is recorded, here or by another process. */
void cache_note_pending(struct ledger *ledger, const struct promise_row *row);

/* policies.c */
void cache_set_policy(struct ledger *ledger, const struct policy *policy, bool exists);

/* meter.c */
void past_free(void *past);

/* Call it when a promise that is already over is added, or taken back. */
void cache_forget_past(struct ledger *ledger, const struct promise_row *added);

/* The settings that differ, or every one if `before` is NULL. The caller frees it. */
char *pool_change_text(const struct pool_row *before, const struct pool_row *after);

#endif
