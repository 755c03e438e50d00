/* From a request to the terms that it asks of each pool. A draft is not yet known to fit. */
#ifndef EARMARK_ADMIT_DRAFT_DRAFT_H
#define EARMARK_ADMIT_DRAFT_DRAFT_H

#include "admit/replan/contracts.h"
#include "admit/verdict.h"

/* What becomes of the promise's pin once it has a place. */
enum pinning {
    PINNING_AS_ASKED,
    PINNING_EXACT,       /* it is pinned to just the slots that it got */
    PINNING_NO_PER_NODE, /* its exact nodes were only for this change */
};

struct booking_part {
    struct pool *pool;
    struct draft draft;
    enum pinning pinning;
    bool confined;   /* a lease that must stay within its reservation */
    bool needs_room; /* it waited or moves up for room, so advisory mode doesn't let it in */
    bool replanned;  /* contracts may have moved to let it in */
    const struct promise *waiting; /* that which it makes firm, or NULL */
    /* What try_fit() found: */
    struct placement_result result;
};

/* A request, with its drafts. A copy with another request must be drafted anew. */
struct booking {
    struct change_request request;
    bool open_ended; /* its end is what is sought */
    bool asks_only;  /* it is a question, and so takes no account of force or advisory mode */
    GArray *parts;   /* struct booking_part: one for each pool */
    struct contract_change contract; /* of its only part, if that is a contract */
};

void booking_clear(struct booking *booking);

typedef struct booking booking_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(booking_t, booking_clear)

GArray *booking_parts_new(void);

/* Gives the booking new parts, even if it fails. */
bool booking_draft(struct call *call, struct booking *booking, struct verdict *verdict);

static inline struct booking_part *booking_part(const struct booking *booking, guint index)
{
    return &g_array_index(booking->parts, struct booking_part, index);
}

/* The steps of that for one pool. A new promise's draft starts with its project and kind. */
bool draft_new(struct call *call, const struct change_request *request, bool open_ended,
               struct booking_part *part, struct verdict *verdict);
bool draft_change(struct call *call, const struct change_request *request,
                  struct booking_part *part, struct verdict *verdict);

bool draft_note(struct call *call, const struct change_request *request, struct terms *terms);

/* The part that leaves the promise as it is. */
struct booking_part part_for_promise(struct promise_ref part);

/* The part as the engine takes it, under the caller's limits. */
struct count_query part_query(const struct call *call, const struct booking_part *part);

/* size.c */

bool size_read(struct call *call, const struct size_request *size, struct booking_part *part);
bool size_edit(struct call *call, const struct change_request *request, struct booking_part *part);

/* What the count of a promise on these terms would be given in. */
enum size_unit size_unit_for(const struct size_request *size, const struct terms *terms);

/* Fails a change that would leave a promise holding nothing. */
bool leaves_nothing(struct call *call);

/* The set of the pool's nodes that a hostlist names. The caller unrefs it. */
GArray *nodes_named(struct call *call, const struct pool *pool, const char *field,
                    const char *hostlist);

/* slot.c */

/* Gives a new part, which has its count, its slot unless it is of whole nodes. For a size in GPUs
 * or memory, the count becomes that of the slots. */
bool slot_read(struct call *call, const struct size_request *size, struct booking_part *part);

/* The same, for a change to so many GPUs. */
bool slot_edit_gpus(struct call *call, const struct change_request *request,
                    struct booking_part *part);

/* series.c */

/* Sets a series' rule, zone, start and length as far as they are given, and returns its occurrences
 * from now on. The caller unrefs them. */
GArray *repeat_expand(struct call *call, const struct change_request *request,
                      struct details *details, int64_t count);

/* The unfinished one of these spans that starts then, or was to. NULL on failure. */
struct span *repeat_find(struct call *call, const struct promise *series, GArray *spans,
                         int64_t start);

/* Makes the part, which has its size, a series. */
bool repeat_read(struct call *call, const struct change_request *request,
                 struct booking_part *part);

/* Changes a series' times or rule, or one occurrence; or, given a rule, makes a series of a single
 * promise. Its size has been edited. */
bool repeat_edit(struct call *call, const struct change_request *request,
                 struct booking_part *part);

/* Ends or cancels the occurrence that starts then, and gives what is left of it. */
bool repeat_skip(struct call *call, int64_t start, struct booking_part *part, struct span *left);

/* exceptions.c */

/* Takes the occurrences that the request leaves out, and that have not begun, from the spans, and
 * notes them as skipped. */
bool exceptions_leave_out(struct call *call, const struct change_request *request,
                          struct details *details, GArray *spans);

/* Moves the skipped occurrence that was to start then from `fresh`, which has all that the rule
 * gives, to `spans`. */
bool exceptions_restore(struct call *call, const char *id, int64_t start, struct details *details,
                        const GArray *fresh, GArray *spans);

/* The times at which its rule had a series' occurrences, or a contract's windows, the skipped ones
 * too. They are in order, and the caller unrefs them. */
GArray *exceptions_nominal_times(const struct details *details);

/* A change of a series' rule or times. */
struct redrawing {
    GTimeZone *zone;
    const struct when *old, *when;
    const GArray *had;   /* the nominal times before it */
    const GArray *fresh; /* struct span: what the rule now gives, and is not over */
};

/* The fresh occurrence that takes the place of the old one at `nominal`, or NULL. */
const struct span *exceptions_successor(const struct redrawing *redrawing, int64_t nominal);

/* Takes from `fresh` the successors of what `old` skipped, and notes those in their place. */
void exceptions_keep_skipped(const struct call *call, const struct details *before,
                             struct details *details, GArray *fresh);

/* access.c */

/* Sets a reservation's lists of who may lease in it. */
bool access_read_lists(struct call *call, const struct change_request *request,
                       struct booking_part *part, struct verdict *verdict);

/* Puts a lease, which has its times and size, in the reservation that it names or is in. */
bool access_join(struct call *call, const struct change_request *request, struct booking_part *part,
                 struct verdict *verdict);

/* Call it before a reservation's pin becomes `pin`, or NULL as it goes. The leases that took the
 * old pin from it take the new one if they are on those nodes, and otherwise float. */
void access_repin_leases(struct call *call, struct promise_ref reservation, GArray *pin);

/* Keeps of the candidates for a lease only those that its reservation would let it name. */
void access_narrow(const struct booking_part *part, GArray *candidates);

/* Whether its holder's reservations have all of the lease. */
bool access_covers(const struct call *call, const struct booking_part *lease);

/* Whether the caller could put a lease of this project in the reservation. */
bool access_allows(struct call *call, const struct promise *reservation, const char *project);

/* Whether this machine surely has no such group. */
bool access_group_is_unknown(const char *name);

/* scheduler.c */

/* Gives a reservation that has just been sized the cores, or the whole nodes, by which its pool's
 * scheduler can hold its GPUs and the memory that it names. With force it stays as it is. */
void scheduler_widen(struct call *call, const struct size_request *size, struct booking_part *part,
                     struct verdict *verdict);

/* Refuses a reservation or contract whose jobs could use none of the pool's partitions. */
bool scheduler_admits(struct call *call, const struct booking *booking,
                      const struct booking_part *part, struct verdict *verdict);

/* qos.c */

/* Gives the part this QoS, unless it is NULL. Refuses a lease whose reservation is tied to another,
 * and a reservation that its policy or its leases tie to another. */
bool qos_settle(struct call *call, const char *qos, struct booking_part *part,
                struct verdict *verdict);

/* contract.c */

/* Drafts the booking's contract, and its one part, which is new or as the contract stands. */
bool draft_contract(struct call *call, struct booking *booking, struct verdict *verdict);

#endif
