/* A promise: some slots of one pool, during [start, end). */
#ifndef EARMARK_MODEL_PROMISE_H
#define EARMARK_MODEL_PROMISE_H

#include "base/bounds.h"
#include "model/details.h"

/* The project that outages belong to. */
#define SITE_PROJECT "site"

/* The first three values are stored, and public. */
enum kind {
    KIND_LEASE = 0,
    KIND_RESERVATION = 1,
    KIND_OUTAGE = 2,
    KIND_CONTRACT,
};

/* Of the kinds that a request can give, NULL-terminated. */
extern const char *const kind_names[];

const char *kind_name(enum kind kind);

/* Only a firm promise counts in its pool's calendar. The values are stored. */
enum standing {
    STANDING_FIRM = 0,
    STANDING_WAITING = 1,  /* on the waiting list: it holds nothing */
    STANDING_BORROWED = 2, /* a loan: a lease of what is idle, which ends when that is needed */
};

struct terms {
    /* These two come first, so that the time index finds all that it reads close together. */
    int64_t serial; /* unique, and higher for newer promises */
    int64_t start;
    int64_t end;
    enum kind kind;
    bool until_released; /* a lease that was reported running after its end: it stays until released
                          */
    bool booked_ahead;   /* a lease that was booked for later, outside any reservation */
    bool priority;       /* it is within what its project owns */
    bool by_member;      /* it counts towards max_booked, but for what is vouched for */
    uint8_t standing;    /* enum standing */
    int32_t revision; /* the ledger's to set: it rises from 1 with each change that is asked for */
    const char *user; /* who made it, or NULL; borrowed */
    int64_t count;    /* of slots */
    const struct details *details; /* borrowed, and NULL if there are none */
};

/* A calendar owns its promises. Others only read them, and only until the calendar changes. */
struct promise {
    struct promise *earlier, *later; /* the time index's */
    int64_t first_start, next_start; /* the time index's */
    int64_t held_until;              /* the end, unless the lease is overdue */
    struct terms terms;
    struct holder *holder;
    const char *project;
    const char *name; /* the tail of the id */
    char id[];        /* if its holder is not its project, the project follows */
};

struct promise_id {
    char text[2 * (MAX_NAME_BYTES + 1)];
};

/* Writes "project/name" and returns its length. Neither part may exceed MAX_NAME_BYTES. */
int promise_id_set(struct promise_id *id, const char *project, const char *name);

/* Orders an array of pointers to promises, oldest first. */
int promise_compare(const void *first, const void *second);

/* The same, by start and then by age. */
int promise_compare_starts(const void *first, const void *second);

/* How many slots the promise counts for at `start`, and until when, up to `end`, that stays so. */
struct span promise_count_at(const struct promise *promise, int64_t start, int64_t end);

extern const struct details no_details;

/* Never NULL: terms without details have all zeroes. */
static inline const struct details *terms_details(const struct terms *terms)
{
    return terms->details ? terms->details : &no_details;
}

/* Whether it sets slots aside for its holder's leases. */
static inline bool terms_reserve(const struct terms *terms)
{
    return terms->kind == KIND_RESERVATION || terms->kind == KIND_CONTRACT;
}

static inline bool terms_equal(const struct terms *a, const struct terms *b)
{
    return a->start == b->start && a->end == b->end && a->count == b->count &&
           a->until_released == b->until_released && a->priority == b->priority &&
           a->by_member == b->by_member && a->details == b->details;
}

/* Whether they promise the same. How that is carried out may differ: the placement, the tier and
 * the like. */
bool terms_promise_the_same(const struct terms *a, const struct terms *b);

static inline bool terms_overdue(const struct terms *terms, int64_t now)
{
    return terms->kind == KIND_LEASE && terms->end <= now;
}

static inline bool terms_running_lease(const struct terms *terms, int64_t now)
{
    return terms->kind == KIND_LEASE && terms->start <= now;
}

static inline bool terms_partial(const struct terms *terms)
{
    return terms->details && terms->details->slot.cores > 0;
}

/* Whether its size is given and shown in GPUs, though it is counted in slots. */
static inline bool terms_in_gpus(const struct terms *terms)
{
    enum sizing sizing = terms_details(terms)->sizing;
    return sizing == SIZING_GPUS || sizing == SIZING_SPREAD_GPUS;
}

/* Whether what it leaves unused may be borrowed. */
static inline bool terms_lent(const struct terms *terms)
{
    return terms->kind == KIND_RESERVATION && !terms_details(terms)->never_lent;
}

/* Whether it holds slots only during its spans, which don't overlap. */
static inline bool terms_intermittent(const struct terms *terms)
{
    enum timing timing = terms_details(terms)->when.timing;
    return timing == TIMING_SERIES || timing == TIMING_PLANNED;
}

static inline bool terms_first_available(const struct terms *terms)
{
    return terms_details(terms)->when.timing == TIMING_FIRST_AVAILABLE;
}

/* Its occurrences or its arrivals, only to be read; or NULL if it holds all of its count from its
 * start to its end. */
const GArray *terms_spans(const struct terms *terms);

static inline bool terms_contract(const struct terms *terms)
{
    return terms->kind == KIND_CONTRACT;
}

/* Whether counting alone can't tell that there is a place for it. */
static inline bool terms_constrained(const struct terms *terms)
{
    return terms_partial(terms) || terms_details(terms)->where.on ||
           terms_details(terms)->where.within || terms_details(terms)->where.per_node;
}

/* Whether it is a reservation that only the leases that name it use, or such a lease. */
static inline bool terms_by_name(const struct terms *terms)
{
    return terms_details(terms)->holder.scope == HOLDER_RESERVATION;
}

/* The key of the holder of a promise of this project. */
static inline const char *terms_holder(const struct terms *terms, const char *project)
{
    const char *key = terms_details(terms)->holder.key;
    return key ? key : project;
}

/* The project that answers for it: its own, or the one whose reservation it is in. */
static inline const char *terms_account(const struct terms *terms, const char *project)
{
    const char *account = terms_details(terms)->holder.account;
    return account ? account : project;
}

/* The index of the first of a series' occurrences that ends after `time`. */
guint spans_after(const GArray *spans, int64_t time);

/* When a first-available reservation has all its slots. For any other promise, its start. */
int64_t terms_full_at(const struct terms *terms);

/* What a promise on these terms is counted in: "node", "core" or "slot". */
const char *unit_of(const struct terms *terms);

#endif
