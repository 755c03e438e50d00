/* All that a promise can have beyond its kind, times and count. Most promises have none of it.
 *
 * Details are shared, by reference count, and never change once a calendar has them: a change is
 * made to a copy. The same goes for the texts (GRefString) and arrays in them, which may be NULL.
 */
#ifndef EARMARK_MODEL_DETAILS_H
#define EARMARK_MODEL_DETAILS_H

#include <stdbool.h>

#include "base/ranges.h"
#include "model/holder_id.h"
#include "model/shape.h"

/* So many slots during [start, end). */
struct span {
    int64_t start, end, count;
    int64_t nominal; /* for an occurrence, the start that its rule gave it */
};

/* So many slots on each of some nodes during [start, end). */
struct piece {
    int64_t start, end;
    struct range nodes;
};

/* So many slots of a contract, in gangs that each last `duration` without a break. */
struct stage {
    int64_t count, gang, duration;
    struct shape slot; /* all 0 for whole nodes */
};

/* So much of a contract's stage runs during [start, end). */
struct wave {
    int64_t start, end, count;
    int64_t stage;
};

/* Which of a contract's stages run, and how. The values of both are stored. */
enum mode {
    MODE_ALL = 0,
    MODE_ANY = 1,
    MODE_ORDER = 2,
    MODE_ORDER_NO_GAP = 3,
};

enum preference {
    PREFER_FLAT = 0,
    PREFER_EARLY = 1,
    PREFER_LATE = 2,
};

/* When, between its start and end, a promise holds its slots. */
enum timing {
    TIMING_ONCE,            /* throughout */
    TIMING_SERIES,          /* during the occurrences of its rule */
    TIMING_FIRST_AVAILABLE, /* each from its arrival */
    TIMING_PLANNED,         /* as a contract's plan says: the children do, and the contract never */
};

struct when {
    enum timing timing;
    GArray *occurrences; /* struct span, apart and by start: a series', or a child's waves */
    GArray *arrivals;    /* struct span, by start: a first-available reservation's slots */
    /* Of a series, or of a contract that recurs, as in base/recurrence.h: */
    char *rule, *zone;
    int64_t wall_start, length;
    bool wall_length;
    int64_t expanded_until; /* it has no other occurrence up to here; may be NEVER */
    GArray *skipped;        /* int64_t: the nominal starts that it leaves out, in order */
};

/* Which nodes it may have. The arrays are ranges of nodes. */
struct where {
    GArray *on;       /* the set that it is pinned to */
    GArray *within;   /* for a lease without a pin, that of its reservation */
    GArray *per_node; /* the slots that it must have on each */
    bool flexible;    /* its nodes may be exchanged at any instant */
};

/* Who may lease in a reservation. Each has a name on each line. */
struct access_lists {
    char *users, *groups, *accounts;
};

static inline bool access_lists_any(const struct access_lists *lists)
{
    return lists->users || lists->groups || lists->accounts;
}

/* See contracts/contract.h. */
struct contract_terms {
    GArray *stages;  /* struct stage */
    GArray *windows; /* struct span, by start: from each arrival to its deadline */
    GArray *plan;    /* struct wave, by start */
    enum mode mode;
    enum preference preference;
    bool fixed;
};

/* How the size of a promise of parts was given, where its slot doesn't tell. The values are
 * stored. */
enum sizing {
    SIZING_SLOTS = 0,
    SIZING_CORES = 1,       /* each with the memory that a core takes */
    SIZING_GPUS = 2,        /* on one node, or else whole nodes' worth */
    SIZING_SPREAD_GPUS = 3, /* each is a slot */
};

/* Of a promise that waits for room, or moves up when some is freed. */
struct queue_terms {
    bool asap;
    bool by_admin;      /* so it may have the headroom */
    bool skips;         /* a series that will do without the occurrences that don't fit */
    int64_t not_before; /* the earliest start that was asked for */
};

/* Of a contract that was made through YARN's routes. No request can read or set it. */
struct yarn_origin {
    char *user;       /* who submitted it; NULL for any other promise */
    char *submission; /* the time and the definition, as JSON */
    bool outdated;    /* it has been updated in another way since */
};

struct details {
    struct shape slot; /* all 0 for whole nodes */
    enum sizing sizing;
    struct when when;
    struct where where;
    struct holder_id holder;
    char *parent; /* the id of the contract whose waves it holds. Users see only the parent. */
    struct access_lists access;
    struct contract_terms contract;
    struct yarn_origin yarn;
    struct queue_terms queue;

    /* The nodes that it has: */
    GArray *placement;     /* struct piece, by start: its part of the pool's witness */
    GArray *core_ids;      /* ranges: the set of node * cores a node + core, for those held now */
    GArray *gpu_ids;       /* likewise */
    int64_t written_at;    /* these were true then */
    bool placement_broken; /* it may lack a place, or share one. Of two that clash, one has this */

    /* Of a lease: */
    char *reservation; /* the id that it named */
    char *guest;       /* who made it, if only the reservation's lists let them */

    /* Ranges over time: */
    GArray *vouched; /* the weight that an admin had booked or approved when a member added to it */
    GArray *lacking; /* the slots of a reservation that outages leave it short of */

    /* Of lending: */
    bool never_lent;    /* a reservation whose idle nodes are not */
    char *preempted_by; /* the id of what ended a loan, or "" if its nodes left the pool */
    int64_t lent_cores, lent_gpus; /* of each whole node of a loan, whatever the pool becomes */

    /* Of reclaiming: */
    bool exempt;
    bool reclaimed;     /* that is how it ended */
    int64_t idle_since; /* it has been in use up to then, by leases that are over */

    char *qos; /* that of a lease, or the one that a reservation is tied to */
    char *note;
    char *enforcement; /* what a follower last said of it, as JSON */
    char *request;     /* of one that awaits approval: the request, as JSON */
    char *reason;      /* why that was rejected, or why the promise was released */
};

/* The IDs that it has of a resource: cores or GPUs. */
static inline GArray *details_ids(const struct details *details, enum resource resource)
{
    return resource == RESOURCE_GPUS ? details->gpu_ids : details->core_ids;
}

/* Each takes NULL, which stands for no details. */
struct details *details_copy(const struct details *details);
const struct details *details_ref(const struct details *details);
void details_unref(const struct details *details);

/* Whether all their texts and arrays are equal. An empty array is equal to none. */
bool details_same_contents(const struct details *a, const struct details *b);

/* See terms_promise_the_same(). */
bool details_promise_the_same(const struct details *a, const struct details *b);

/* Each sets a member of details that are being edited. The text is copied, and the array taken
 * over. Either may be NULL. */
void details_set_text(char **member, const char *text);
void details_set_array(GArray **member, GArray *array);

/* Of cores and of GPUs. */
static inline void details_forget_ids(struct details *details)
{
    details_set_array(&details->core_ids, NULL);
    details_set_array(&details->gpu_ids, NULL);
}

/* Empty arrays. Each kind of element is made of int64_t alone. */
GArray *spans_new(void);
GArray *times_new(void);
GArray *stages_new(void);
GArray *waves_new(void);

#endif
