/* The changes made to the cache and not yet stored. Only src/ledger and src/admit read them. */
#ifndef EARMARK_LEDGER_JOURNAL_H
#define EARMARK_LEDGER_JOURNAL_H

#include "ledger/cache.h"

/* The actions, beside operations' names, by which effects are told apart. The log keeps them. */
#define ACTION_GRANT "grant"     /* of one that was on the waiting list */
#define ACTION_LAPSE "lapse"     /* likewise */
#define ACTION_MOVE "move"       /* to other nodes */
#define ACTION_MOVE_UP "move_up" /* to an earlier time */
#define ACTION_PREEMPT "preempt"
#define ACTION_RECLAIM "reclaim"
#define ACTION_REPLAN "replan"
#define ACTION_REVISE "revise" /* only its revision */

enum effect_type {
    EFFECT_PROMISE,
    EFFECT_RECORD, /* on a promise that is in no calendar, before or after */
    EFFECT_POOL,
    EFFECT_POLICY,
    EFFECT_MEMBERS,
    EFFECT_CLOCK,
    EFFECT_NOTICE, /* changes nothing, and is not logged */
};

struct pool_change {
    struct pool_row before, after;
    bool existed, exists;
    bool was_placed; /* the cache had a place for it before */
};

struct policy_change {
    struct policy before, after;
    bool existed, exists;
};

struct effect {
    enum effect_type type;
    struct log_row entry;        /* its text belongs to the effect */
    struct pool *pool;           /* for a promise or a pool */
    struct shape node, was_node; /* for a promise: of its pool, after it and before */
    bool took_serial;
    bool fell_due;         /* it is part of bringing its pool up to now, and no mere trial */
    int64_t notice_period; /* the pool's, for a promise */
    struct notice *notice; /* owned */
    struct policy_change *policy_change; /* owned */
    struct pool_change *pool_change;     /* owned */
    struct roster *roster_before;        /* owned */
};

/* Appends an effect with a copy of the entry, for the caller to complete. */
struct effect *journal_add(struct ledger *ledger, enum effect_type type,
                           const struct log_row *entry);

/* Journals that `before`, or nothing if that is NULL, became `after`. The cache is left alone. */
struct effect *journal_add_promise(struct ledger *ledger, struct pool *pool,
                                   const struct promise *before, const struct promise_row *after,
                                   const struct cause *cause);

/* What time has done since the mark stands. If any is undone, its pool must be advanced again. */
void journal_note_due(struct ledger *ledger, size_t mark);

void effect_free(void *item);

/* meter.c: stores what an effect on a promise does to the past. */
bool meter_store_effect(struct ledger *ledger, const struct effect *effect,
                        struct failure *failure);

/* notices.c: stores the journal's notices, once its effects have their seqs. */
bool notices_store(struct ledger *ledger, bool pretended, struct failure *failure);

#endif
