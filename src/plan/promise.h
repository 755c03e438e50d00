/* A promise: some nodes of one pool, during [start, end). */
#ifndef EARMARK_PLAN_PROMISE_H
#define EARMARK_PLAN_PROMISE_H

#include <stdbool.h>

#include "base/bounds.h"

/* The project that outages belong to. */
#define SITE_PROJECT "site"

/* The values are stored, and public. */
enum kind {
    KIND_LEASE = 0,
    KIND_RESERVATION = 1,
    KIND_OUTAGE = 2,
};

/* Indexed by kind, and NULL-terminated. */
extern const char *const kind_names[];

struct terms {
    enum kind kind;
    bool outstays;  /* a lease that was reported running after its end: it stays until released */
    int64_t serial; /* unique, and higher for newer promises */
    int64_t start;
    int64_t end;
    int64_t nodes;
};

/* A calendar owns its promises. Others only read them, and only until the calendar changes. */
struct promise {
    struct promise *earlier, *later; /* the agenda's */
    int64_t first_start;             /* the agenda's */
    int64_t held_until;              /* the end, unless the lease is overdue */
    struct terms terms;
    struct holder *holder;
    const char *name; /* the tail of the id */
    char id[];
};

struct promise_id {
    char text[2 * (MAX_NAME_BYTES + 1)];
};

/* Writes "project/name" and returns its length. Neither part may exceed MAX_NAME_BYTES. */
int promise_id_set(struct promise_id *id, const char *project, const char *name);

const char *promise_project(const struct promise *promise);

static inline bool terms_equal(const struct terms *a, const struct terms *b)
{
    return a->start == b->start && a->end == b->end && a->nodes == b->nodes &&
           a->outstays == b->outstays;
}

static inline bool terms_overdue(const struct terms *terms, int64_t now)
{
    return terms->kind == KIND_LEASE && terms->end <= now;
}

static inline bool terms_running_lease(const struct terms *terms, int64_t now)
{
    return terms->kind == KIND_LEASE && terms->start <= now;
}

#endif
