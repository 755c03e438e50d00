/* The ledger is this process's cache of the store: the pools, and their unfinished promises.
 *
 *     ledger_begin        opens a transaction, and catches up on what others have logged
 *       ledger_set_now      once for each request, which then reads and changes the cache,
 *       ledger_keep         and ends by writing its changes to the transaction,
 *       or ledger_discard   or by undoing them
 *     ledger_commit       or ledger_abort, after any failure of a request
 *
 * Each change to the cache is an entry of one journal, which can undo it or store and log it.
 * What falls due as time passes is such a change too, so a read leaves no trace. Pointers that the
 * ledger gives out last until the request ends.
 *
 * Threads may share a ledger, each with a store of its own. They take turns, a transaction each,
 * and call nothing else outside one.
 */
#ifndef EARMARK_LEDGER_LEDGER_H
#define EARMARK_LEDGER_LEDGER_H

#include <stdatomic.h>

#include "model/roster.h"
#include "place/place.h"
#include "store/store.h"

struct ledger;

/* How far a pool's notices have come. See admit/repair/reminders.c. */
struct told {
    int64_t stored_until; /* the store has all that time brought up to then, */
    int64_t until;        /* and with the journal, up to then */
    GHashTable *states;   /* what the last review found, or NULL for nothing */
    bool reviewed;        /* there has been one that still holds */
};

struct pool {
    struct pool_row row;
    struct calendar *calendar; /* ready once ledger_load() has been called in this request */
    /* The promises that are not firm. Each is NULL until it has had one. */
    struct calendar *waiting, *loans;
    bool exists;
    bool advanced;      /* all that fell due by the calendar's now has been done */
    bool used;          /* since the last ledger_forget_unused() */
    atomic_int *census; /* counts its calendar, if it is not NULL */
    int64_t loaded_for; /* the last request that may depend on all of it */
    struct told told;
    GHashTable *ceilings;      /* see ledger/ceilings.h; or NULL */
    int64_t ceilings_at;       /* the calendar's now, for which they hold */
    GStringChunk *users;       /* those of its promises, each once */
    int64_t seen_at, seen_for; /* when its follower last saw the cluster, as read in that request */
};

/* NULL for a pool given by count. */
static inline const struct node_names *pool_node_names(const struct pool *pool)
{
    return pool->row.node_names;
}

/* A copy of the user's name, or of NULL, that lasts as long as the pool. */
const char *pool_keep_user(struct pool *pool, const char *user);

static inline bool pool_has_loans(const struct pool *pool)
{
    return pool->loans && g_hash_table_size(pool->loans->ids) > 0;
}

/* Whether anything would take room that is freed. */
static inline bool pool_has_queue(const struct pool *pool)
{
    return calendar_has(pool->calendar, GROUP_EARLY) ||
           (pool->waiting && g_hash_table_size(pool->waiting->ids) > 0);
}

/* The unfinished promise of that id, firm or not; or NULL. */
const struct promise *pool_find(const struct pool *pool, const char *project, const char *name);

/* All of those. The caller unrefs the array. */
GPtrArray *pool_promises(const struct pool *pool);

/* The same without the waiting list, and oldest first. */
GPtrArray *pool_granted_promises(const struct pool *pool);

/* A promise, with the pool that it is in. */
struct promise_ref {
    struct pool *pool;
    const struct promise *promise;
};

/* Does to a loaded pool all that has fallen due by the request's time. */
typedef void pool_advance(struct ledger *ledger, struct pool *pool);

/* Offers the room that has been freed in [start, end) to those who wait for it. */
typedef void pool_hand_on(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                          const struct cause *cause);

/* What time does takes decisions, which are made above the ledger. `census` may be NULL; otherwise
 * it is raised by one for as long as each pool's calendar is in memory. */
struct ledger *ledger_create(pool_advance *advance, pool_hand_on *hand_on, atomic_int *census);

struct ledger *ledger_ref(struct ledger *ledger);

/* NULL is allowed. */
void ledger_unref(struct ledger *ledger);

/* Frees the calendars that no request has loaded since the last call. It waits for its turn. */
void ledger_forget_unused(struct ledger *ledger);

/* The transaction's, for what is not cached: the log, and request keys. */
struct store *ledger_store(const struct ledger *ledger);

const struct site_row *ledger_site(const struct ledger *ledger);

/* If either fails, the transaction has been rolled back. */
bool ledger_begin(struct ledger *ledger, struct store *store, bool for_writing,
                  struct failure *failure);
bool ledger_commit(struct ledger *ledger, struct failure *failure);

/* Rolls the transaction back and forgets the cache. */
void ledger_abort(struct ledger *ledger);

/* Starts a request, and returns its time: `now`, or the last write's time if that is later. */
int64_t ledger_set_now(struct ledger *ledger, int64_t now);

/* `pretended` says that the request's time was given by the caller. */
bool ledger_keep(struct ledger *ledger, bool pretended, struct failure *failure);
void ledger_discard(struct ledger *ledger);

/* The request's, which each loaded calendar has too. It starts without limits. What time does to a
 * pool is not charged. */
struct budget *ledger_budget(struct ledger *ledger);

/* The names of the pools that this request has changed, sorted. The caller frees them. */
GStrv ledger_changed_pools(const struct ledger *ledger);

/* To undo only the later part of a request. */
size_t ledger_mark(const struct ledger *ledger);
void ledger_undo_to(struct ledger *ledger, size_t mark);

/* NULL if there is none. */
struct pool *ledger_pool(const struct ledger *ledger, const char *name);

/* Every pool, by name. The caller unrefs the array. */
GPtrArray *ledger_pools(const struct ledger *ledger);

/* Brings the pool's calendar into memory, and up to the request's time. */
bool ledger_load(struct ledger *ledger, struct pool *pool, struct failure *failure);

/* The unfinished promises with this id, as struct promise_ref, by pool. Their pools are loaded. The
 * caller unrefs the array. */
GArray *ledger_find(struct ledger *ledger, const char *project, const char *name,
                    struct failure *failure);

/* Visits the finished and pending promises, in no order. Load the pools that matter first. */
bool ledger_each_finished(struct ledger *ledger, const struct row_filter *filter,
                          promise_visitor *visit, void *context, struct failure *failure);

/* The same, but it may leave out all that are not YARN's, or whose deadline was no later. */
bool ledger_each_finished_for_yarn(struct ledger *ledger, const struct row_filter *filter,
                                   int64_t deadline_after, promise_visitor *visit, void *context,
                                   struct failure *failure);

/* Whether the row is a request that awaits approval, and would not be over by then. */
static inline bool row_is_pending(const struct promise_row *row, int64_t time)
{
    return row->outcome == OUTCOME_PENDING && row->terms.end > time;
}

/* Visits those, in no order. */
bool ledger_each_pending(struct ledger *ledger, const struct row_filter *filter,
                         promise_visitor *visit, void *context, struct failure *failure);

/* Visits each change to a promise that is not stored yet, oldest first. */
void ledger_each_unstored(const struct ledger *ledger, promise_visitor *visit, void *context);

/* NULL on failure. */
const struct roster *ledger_roster(struct ledger *ledger, const char *project,
                                   struct failure *failure);

/* The members that it lists by name. */
char *const *ledger_members(struct ledger *ledger, const char *project, struct failure *failure);

/* The projects that anyone may act for, sorted. The caller unrefs the array. */
GPtrArray *ledger_projects(struct ledger *ledger, struct failure *failure);

/* The changes. None can fail, and none is checked: admission is the caller's. A pool that is
 * changed, or whose promises are, must be loaded. */

/* Adds the pool, or changes the one of that name.  */
struct pool *ledger_put_pool(struct ledger *ledger, const struct pool_row *row,
                             const struct cause *cause);

/* The pool must have no unfinished promises. */
void ledger_remove_pool(struct ledger *ledger, struct pool *pool, const struct cause *cause);

/* Takes over the roster. Call ledger_roster() first. */
void ledger_put_roster(struct ledger *ledger, const char *project, struct roster *roster,
                       const struct cause *cause);

/* The same for its members alone, of whom those who were leads stay so. */
void ledger_put_members(struct ledger *ledger, const char *project, char **users,
                        const struct cause *cause);

/* The name must be free in the pool. The ledger assigns the serial: ledger_site()'s last, plus 1.
 */
const struct promise *ledger_add_promise(struct ledger *ledger, struct pool *pool,
                                         const char *project, const char *name,
                                         const struct terms *terms, const struct cause *cause);

void ledger_change_promise(struct ledger *ledger, struct promise_ref part,
                           const struct terms *terms, const struct cause *cause);

/* Raises its revision, as when a change of it starts or ceases to wait for approval. */
void ledger_revise_promise(struct ledger *ledger, struct promise_ref part,
                           const struct cause *cause);

/* Stores a promise that holds nothing now: one that is pending, no longer so, or was over before it
 * was told of. With a serial of 0 it is new. Returns the row as it is stored. */
struct promise_row ledger_record(struct ledger *ledger, struct pool *pool,
                                 const struct promise_row *row, const struct cause *cause);

/* Gives the terms a copy of their details, to be changed until they are handed to the ledger. */
struct details *ledger_edit_details(struct ledger *ledger, struct terms *terms);

/* Ends or cancels the promise now, frees it, and returns what is left of it. */
struct promise_row ledger_release_promise(struct ledger *ledger, struct promise_ref part,
                                          const struct cause *cause);

/* Adds why to the release that was made at this mark, and returns the promise with it. */
struct promise_row ledger_give_reason(struct ledger *ledger, size_t release, const char *reason);

/* A view of an unfinished promise, which borrows its text. */
struct promise_row promise_row_of(struct promise_ref part);

/* Makes the result's moves, and puts its placement, if it has one, in the terms. */
void ledger_record_placement(struct ledger *ledger, struct pool *pool,
                             const struct placement_result *result, struct terms *terms,
                             const struct cause *cause);

/* Makes a promise that waits firm, on these terms. It keeps its serial, but not its address. */
const struct promise *ledger_grant_promise(struct ledger *ledger, struct promise_ref waiting,
                                           const struct terms *terms, const struct cause *cause);

/* Visits each loan that may end after that time, as it now stands. Load the pools first. */
bool ledger_each_loan(struct ledger *ledger, int64_t ending_after, promise_visitor *visit,
                      void *context, struct failure *failure);

#endif
