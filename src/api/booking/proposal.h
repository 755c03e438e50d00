/* From a request's fields to what it asks of each pool. */
#ifndef EARMARK_API_BOOKING_PROPOSAL_H
#define EARMARK_API_BOOKING_PROPOSAL_H

#include "api/call.h"

/* What becomes of the promise's pin once it has a place. */
enum pinning {
    PINNING_AS_ASKED,
    PINNING_EXACT,       /* it is pinned to just the slots that it got */
    PINNING_NO_PER_NODE, /* its shares were only for this change */
};

struct booking_part {
    struct pool *pool;
    struct draft draft;
    enum pinning pinning;
    bool confined;  /* a lease that must stay within its reservation */
    bool replanned; /* contracts may have moved to let it in */
    /* What try_fit() found: */
    struct placement_result result;
};

/* A request for a new promise of this kind or, given an id, for a change of one. */
struct booking {
    struct args args;
    enum kind kind;
    bool open_ended; /* its end is what is sought */
    bool asks_only;  /* it is a question, and so takes no account of force or advisory mode */
    GArray *parts;   /* struct booking_part: one for each pool */
};

GArray *booking_parts_new(void);

/* Fills the booking's parts, which the caller has made. `reply` takes the details of a refusal. */
bool booking_propose(struct call *call, struct booking *booking, json_t *reply);

static inline struct booking_part *booking_part(const struct booking *booking, guint index)
{
    return &g_array_index(booking->parts, struct booking_part, index);
}

/* The steps of that for one pool. A new promise's draft starts with its project and kind. */
bool propose_new(struct call *call, const struct args *args, bool open_ended,
                 struct booking_part *proposal, json_t *reply);
bool propose_change(struct call *call, const struct args *args, struct booking_part *proposal,
                    json_t *reply);

/* The proposal that leaves the promise as it is. */
struct booking_part part_for_promise(struct promise_ref part);

/* The proposal as the engine takes it, under the caller's limits. */
struct count_query part_query(const struct call *call, const struct booking_part *proposal);

/* sizing.c */

bool size_is_given(const struct args *args);
bool size_read(struct call *call, const struct args *args, struct booking_part *proposal);
bool size_edit(struct call *call, const struct args *args, struct booking_part *proposal);

/* Fails a change that would leave a promise holding nothing. */
bool leaves_nothing(struct call *call);

/* The field that has the count of a promise on these terms: nodes, cores or slots. */
struct number *size_field(struct args *args, const struct terms *terms);

/* The set of the pool's nodes that a hostlist names. The caller unrefs it. */
GArray *nodes_named(struct call *call, const struct pool *pool, const char *field,
                    const char *hostlist);

/* repeat.c */

/* Sets a series' rule, zone, start and length as far as they are given, and returns its occurrences
 * from now on. The caller unrefs them. */
GArray *repeat_expand(struct call *call, const struct args *args, struct details *details,
                      int64_t count);

/* The unfinished one of these spans that starts then, or was to. NULL on failure. */
struct span *repeat_find(struct call *call, const struct promise *series, GArray *spans,
                         int64_t start);

/* Makes the proposal, which has its size, a series. */
bool repeat_read(struct call *call, const struct args *args, struct booking_part *proposal);

/* Changes a series' times or rule, or one occurrence. Its size has been edited. */
bool repeat_edit(struct call *call, const struct args *args, struct booking_part *proposal);

/* Ends or cancels the occurrence that starts then, and gives what is left of it. */
bool repeat_skip(struct call *call, int64_t start, struct booking_part *proposal,
                 struct span *left);

/* access.c */

/* Sets a reservation's lists of who may lease in it. */
bool access_read_lists(struct call *call, const struct args *args, struct booking_part *proposal,
                       json_t *reply);

/* Puts a lease, which has its times and size, in the reservation that it names or is in. */
bool access_join(struct call *call, const struct args *args, struct booking_part *proposal,
                 json_t *reply);

/* Call it before a reservation's pin becomes `pin`, or NULL as it goes. The leases that took the
 * old pin from it take the new one if they are on those nodes, and otherwise float. */
void access_repin_leases(struct call *call, struct promise_ref reservation, GArray *pin);

/* Keeps of the candidates for a lease only those that its reservation would let it name. */
void access_narrow(const struct booking_part *proposal, GArray *candidates);

/* Whether its holder's reservations have all of the lease. */
bool access_covers(const struct call *call, const struct booking_part *lease);

/* Whether the caller could put a lease of this project in the reservation. */
bool access_allows(struct call *call, const struct promise *reservation, const char *project);

#endif
