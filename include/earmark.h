/* libearmark: admission control and advance reservations for shared clusters and testbeds.
 *
 * There are two ways in. earmark_call() takes every operation as JSON, and keeps the results in a
 * database that many processes may share. An earmark_calendar is one pool, in memory, with no JSON,
 * database or clock on its path, for a scheduler to embed.
 *
 * Each object is for one thread at a time. The library never prints, and aborts only if memory
 * runs out.
 */
#ifndef EARMARK_H
#define EARMARK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EARMARK_API __attribute__((visibility("default")))

/* The library's version, such as "0.1.0". */
EARMARK_API const char *earmark_version(void);

/* ---- Every operation, on a database or a server ---- */

struct earmark;

/* `database` is a path, a postgresql:// URL, a server's URL, or NULL for the database or server
 * that the `earmark` command would use. It is opened or created by the first call that needs it, so
 * any trouble with it arrives as a reply. A child of fork() may go on using the handle. Never
 * returns NULL. */
EARMARK_API struct earmark *earmark_open(const char *database);

/* The same, for the server at an http://, https:// or unix: URL. Where either is NULL, the one that
 * the `earmark` command would use is taken. */
EARMARK_API struct earmark *earmark_connect(const char *server, const char *token);

/* Frees the handle. NULL is allowed. */
EARMARK_API void earmark_close(struct earmark *earmark);

/* Answers one request, such as {"op":"pool.list"}, with one line of JSON, after any write is
 * durable. Refusals and errors are replies too: it never returns NULL. */
EARMARK_API char *earmark_call(struct earmark *earmark, const char *request);

/* Frees a reply. NULL is allowed. */
EARMARK_API void earmark_free(char *reply);

/* ---- One pool's calendar, in memory ----
 *
 * Times are seconds, from 0 to EARMARK_MAX_TIME, and intervals are half-open. A start before the
 * calendar's time means that time, and a length counts from there. A promise that has started can't
 * be given a later start: that is EARMARK_INVALID. There is no booking horizon. A call that returns
 * anything but EARMARK_OK has changed nothing. No call scans the calendar.
 */

#define EARMARK_NEVER INT64_MAX
#define EARMARK_MAX_TIME INT64_C(253402300799)
#define EARMARK_MAX_NODES INT64_C(10000000)

enum earmark_status {
    EARMARK_OK = 0,
    EARMARK_REFUSED = 1,
    EARMARK_INVALID = 2, /* an argument is out of range, or the interval is empty or past */
    EARMARK_NOT_FOUND = 3,
    EARMARK_NAME_IN_USE = 4,
};

enum earmark_kind {
    EARMARK_LEASE = 0,       /* work that holds nodes; it uses its project's reservations first */
    EARMARK_RESERVATION = 1, /* nodes that no other project gets */
    EARMARK_OUTAGE = 2,      /* nodes out of service; it is never refused */
};

enum earmark_flag {
    EARMARK_DRY_RUN = 1,      /* answer, and change nothing */
    EARMARK_FORCE = 2,        /* record it even if it doesn't fit */
    EARMARK_UNPRIVILEGED = 4, /* keep out of the pool's headroom */
};

enum earmark_find {
    EARMARK_FIND_SIZE = 0,  /* the most nodes, possibly 0 */
    EARMARK_FIND_END = 1,   /* the latest end: the start if nothing fits, or EARMARK_NEVER */
    EARMARK_FIND_START = 2, /* the earliest start, from `start` on, for the same length; or
                               EARMARK_NEVER if there is none */
};

/* The project and name are 1 to 255 bytes with no slash, and together tell promises apart. */
struct earmark_promise {
    const char *project;
    const char *name;
    enum earmark_kind kind;
    int64_t start;
    int64_t end; /* may be EARMARK_NEVER */
    int64_t nodes;
};

/* The first instant that fails, and by how many nodes. `short_by` is 0 if none does. */
struct earmark_conflict {
    int64_t at;
    int64_t short_by;
};

/* The state of the pool from some instant until `end`, when it next differs. */
struct earmark_step {
    int64_t end;
    int64_t leased;
    int64_t reserved; /* and not in use by the project */
    int64_t down;
    int64_t free; /* negative when the pool is oversubscribed */
};

struct earmark_calendar;

/* An empty calendar, at time 0. NULL unless 0 <= nodes <= EARMARK_MAX_NODES. */
EARMARK_API struct earmark_calendar *earmark_calendar_create(int64_t nodes);

/* Frees the calendar. NULL is allowed. */
EARMARK_API void earmark_calendar_destroy(struct earmark_calendar *calendar);

/* Sets the pool's size and headroom, even if that oversubscribes it. */
EARMARK_API enum earmark_status earmark_calendar_resize(struct earmark_calendar *calendar,
                                                        int64_t nodes, int64_t headroom);

/* Moves the calendar's time on, and forgets what has ended. An earlier time is ignored. */
EARMARK_API enum earmark_status earmark_calendar_advance(struct earmark_calendar *calendar,
                                                         int64_t now);

/* Records the promise if that makes no instant worse, and copies its names. `flags` is a sum of
 * enum earmark_flag. `conflict`, which may be NULL, is also set for a forced promise or an outage
 * that leaves the pool short. */
EARMARK_API enum earmark_status earmark_calendar_admit(struct earmark_calendar *calendar,
                                                       const struct earmark_promise *promise,
                                                       unsigned flags,
                                                       struct earmark_conflict *conflict);

/* The same, for new times and a new size for the promise of this project, name and kind. */
EARMARK_API enum earmark_status earmark_calendar_update(struct earmark_calendar *calendar,
                                                        const struct earmark_promise *promise,
                                                        unsigned flags,
                                                        struct earmark_conflict *conflict);

/* Forgets the promise, and so frees its nodes and its name. */
EARMARK_API enum earmark_status earmark_calendar_release(struct earmark_calendar *calendar,
                                                         const char *project, const char *name);

/* With these changes, could every promise be kept from now on? EARMARK_OK if so, and
 * EARMARK_REFUSED if not. A change replaces the promise of its project and name, if there is one,
 * and no two may name the same; with 0 nodes it removes it. A name may be NULL. */
EARMARK_API enum earmark_status earmark_calendar_check(const struct earmark_calendar *calendar,
                                                       const struct earmark_promise *changes,
                                                       size_t count,
                                                       struct earmark_conflict *conflict);

/* Finds the size, end or start with which the promise would be admitted; its own size or end is
 * ignored if that is what is sought. If it names a recorded promise, the answer is for an update of
 * that one, which has no start to find once it has started. The name may be NULL. */
EARMARK_API enum earmark_status earmark_calendar_fit(const struct earmark_calendar *calendar,
                                                     const struct earmark_promise *promise,
                                                     enum earmark_find find, unsigned flags,
                                                     int64_t *answer);

/* How busy the pool is at `time`. Ask again at the step's end to walk through the future. */
EARMARK_API struct earmark_step earmark_calendar_forecast(const struct earmark_calendar *calendar,
                                                          int64_t time);

/* The promises in force at `time`, such as those behind a conflict, soonest to end first. Fills in
 * up to `room` and returns how many there are. Their names last until the calendar changes. */
EARMARK_API size_t earmark_calendar_in_force(const struct earmark_calendar *calendar, int64_t time,
                                             struct earmark_promise *promises, size_t room);

/* ---- Cores, memory and GPUs ----
 *
 * A calendar whose nodes have a shape also takes promises of slots, each of which is a part of one
 * node. It counts every resource, and admits only what it has found nodes for, which can take a
 * search. It has no resize, check or fit: those give EARMARK_INVALID, so ask with EARMARK_DRY_RUN.
 * An update keeps the promise's slot. Such a promise's `nodes`, and its conflict's `short_by`,
 * count slots.
 */

#define EARMARK_MAX_SHAPED_NODES INT64_C(1000000)

/* What a node has, or a slot takes: 1 to 1,000,000 cores, up to 2^30 MiB, and up to 1,000,000 GPUs.
 */
struct earmark_shape {
    int64_t cores;
    int64_t mebibytes;
    int64_t gpus;
};

enum earmark_resource {
    EARMARK_CORES = 0,
    EARMARK_MEMORY = 1, /* in MiB */
    EARMARK_GPUS = 2,
};

/* An empty calendar of such nodes, at time 0. NULL unless 0 <= nodes <= EARMARK_MAX_SHAPED_NODES,
 * and the shape is within its limits. */
EARMARK_API struct earmark_calendar *earmark_calendar_create_shaped(int64_t nodes,
                                                                    struct earmark_shape node);

/* The slot for so many GPUs on one node, with their share of its cores and memory. */
EARMARK_API struct earmark_shape earmark_calendar_gpu_slot(const struct earmark_calendar *calendar,
                                                           int64_t gpus);

/* As earmark_calendar_admit(), for a lease or a reservation of up to EARMARK_MAX_SHAPED_NODES such
 * slots. */
EARMARK_API enum earmark_status earmark_calendar_admit_slots(struct earmark_calendar *calendar,
                                                             const struct earmark_promise *promise,
                                                             struct earmark_shape slot,
                                                             unsigned flags,
                                                             struct earmark_conflict *conflict);

/* As earmark_calendar_forecast(), in a resource. Only what could be booked is free: a GPU, for one,
 * with its share of its node. A step may end before anything differs. It is all 0 for an unknown
 * resource. */
EARMARK_API struct earmark_step
earmark_calendar_forecast_in(const struct earmark_calendar *calendar,
                             enum earmark_resource resource, int64_t time);

#ifdef __cplusplus
}
#endif

#endif
