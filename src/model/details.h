/* All that a promise can have beyond its times and count. Most promises have none of it.
 *
 * Details are shared, by reference count, and never change once a calendar has them: a change is
 * made to a copy. The same goes for the texts (GRefString) and arrays in them, which may be NULL.
 */
#ifndef EARMARK_MODEL_DETAILS_H
#define EARMARK_MODEL_DETAILS_H

#include <stdbool.h>

#include "base/ranges.h"

struct shape {
    int64_t cores, mebibytes, gpus;
};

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

enum detail_text {
    DETAIL_HOLDER,      /* if that is not the project: the id of a reservation */
    DETAIL_RESERVATION, /* the id that a lease named */
    DETAIL_GUEST,       /* who made the lease, if only the reservation's lists let them */
    DETAIL_USERS,       /* these three have a name on each line */
    DETAIL_GROUPS,
    DETAIL_ACCOUNTS,
    DETAIL_RULE,
    DETAIL_ZONE,
    DETAIL_NOTE,
    DETAIL_QOS,         /* that of a lease, or the one that a reservation is tied to */
    DETAIL_ENFORCEMENT, /* what a follower last said of it, as JSON */
    DETAIL_REQUEST,     /* of one that awaits approval: the request, as JSON */
    DETAIL_REASON,      /* why it was rejected */
    DETAIL_TEXTS,
};

enum detail_table {
    DETAIL_ON,        /* ranges: the set of nodes that it is pinned to */
    DETAIL_WITHIN,    /* ranges: for a lease without a pin, that of its reservation */
    DETAIL_PER_NODE,  /* ranges: the slots that it must have on each node */
    DETAIL_SPANS,     /* spans, by start: a series' occurrences, or slots as they arrive */
    DETAIL_SKIPPED,   /* int64_t: the nominal starts that a series leaves out, in order */
    DETAIL_PLACEMENT, /* pieces, by start: its part of the pool's witness */
    DETAIL_CORE_IDS,  /* ranges: the set of node * cores a node + core, for those held now */
    DETAIL_STAGES,    /* stages: a promise that has them is a contract (contracts/contract.h) */
    DETAIL_WINDOWS,   /* spans, by start: from each arrival to its deadline */
    DETAIL_PLAN,      /* waves, by start */
    DETAIL_TABLES,
};

struct details {
    struct shape slot; /* all 0 for whole nodes */
    bool flexible;
    bool first_available;
    bool placement_broken; /* it may lack a place, or share one. Of two that clash, one has this set
                            */
    bool wall_length;
    bool child; /* it holds part of a contract's plan */
    bool fixed;
    bool exempt;    /* from being reclaimed when idle */
    bool reclaimed; /* that is how it ended */
    enum mode mode;
    enum preference preference;
    int64_t wall_start, length; /* of a series, as in base/recurrence.h */
    int64_t expanded_until;     /* the series has no other occurrence up to here; may be NEVER */
    int64_t written_at;         /* its placement and core IDs were true then */
    int64_t idle_since;         /* it has been in use up to then, by leases that are over */
    char *texts[DETAIL_TEXTS];
    GArray *tables[DETAIL_TABLES];
};

/* Each takes NULL, which stands for no details. */
struct details *details_copy(const struct details *details);
const struct details *details_ref(const struct details *details);
void details_unref(const struct details *details);

/* Copies the text, which may be NULL. */
void details_set_text(struct details *details, enum detail_text which, const char *text);

/* Takes over the table, which may be NULL. */
void details_set_table(struct details *details, enum detail_table which, GArray *table);

/* An empty array of that table's kind of element. Each kind is made of int64_t alone. */
GArray *details_new_table(enum detail_table which);

#endif
