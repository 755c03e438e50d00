/* A notice: something that happened to a promise, or is about to, that its people are told. */
#ifndef EARMARK_MODEL_NOTICE_H
#define EARMARK_MODEL_NOTICE_H

#include "model/promise.h"

/* Notices with one time and cause come in this order. The store keeps the names. */
enum event {
    EVENT_AWAITS_APPROVAL,
    EVENT_APPROVED,
    EVENT_REJECTED,
    EVENT_WITHDRAWN,
    EVENT_CHANGED,
    EVENT_LAPSED,
    EVENT_OVERDUE,
    EVENT_PREEMPTED,
    EVENT_GRANTED,
    EVENT_MOVED,
    EVENT_BROKEN,
    EVENT_MENDED,
    EVENT_STARTING,
    EVENT_ENDING,
    EVENT_RECLAIMING,
    EVENT_RECLAIMED,
};

/* Indexed by enum event, and NULL-terminated. */
extern const char *const event_names[];

/* What a notice is about, where that is not simply the promise. The values are stored. */
enum aspect {
    ASPECT_WHOLE = 0,
    ASPECT_OCCURRENCE = 1, /* one of a series' occurrences, or of a contract's runs */
    ASPECT_CHANGE = 2,     /* a change that needs approval */
    ASPECT_NODES = 3,      /* it has moved to other nodes, and not to another time */
    ASPECT_AT_RISK = 4,    /* of those in a conflict, it is one that would be withdrawn */
};

/* It has no words, so that each reader can have it in their own zone. It borrows its text. */
struct notice {
    int64_t time;
    int64_t log_seq; /* the log's last after the request that caused it; 0 if time did */
    enum event event;
    enum aspect aspect;
    const char *pool, *project, *name;
    int64_t serial;
    enum kind kind;
    int64_t start, end; /* of the promise or occurrence; for `broken`, of the conflict; and for
                           reclaiming, of what is taken back */
    const char *user;   /* who made the promise, or NULL */
    const char *actor;  /* the user who caused it, or NULL */
    const char *why;    /* a reason, a cause or the new nodes; or NULL */
};

/* A notice's `seq` is its time times this, plus its place among the site's notices of that second.
 * So it is the same whether or not the notice has been stored yet. */
#define SEQS_A_SECOND INT64_C(1000000)

/* A copy that holds its own text, to be freed with g_free(). */
struct notice *notice_copy(const struct notice *notice);

/* The start, end or reclaiming that a reminder is of, and 0 for any other notice. */
int64_t notice_edge(const struct notice *notice);

/* Orders notices as they are told. Two that compare equal are of one event. */
int notice_compare(const struct notice *first, const struct notice *second);

/* Whether the user is spared it, as the one who did what it tells of. */
bool notice_is_own_doing(const struct notice *notice, const char *user);

#endif
