/* What is asked for, typed and free of any pool. It borrows its text. */
#ifndef EARMARK_ADMIT_REQUEST_H
#define EARMARK_ADMIT_REQUEST_H

#include "base/bounds.h"
#include "model/promise.h"

struct number {
    bool given;
    int64_t value;
    const char *text; /* as it was given, if that was as text */
};

#define GIVEN(amount) ((struct number){true, (amount), NULL})

struct id {
    const char *name; /* NULL if it was not given */
    char project[MAX_NAME_BYTES + 1];
    /* Of an occurrence's id, whose name then points at the copy here: */
    struct number occurrence;
    char series[MAX_NAME_BYTES + 1];
};

/* The text, which is a promise's own id, is borrowed. */
struct id id_of_text(const char *text);

/* What gives "+2h" and "tomorrow 09:00" their meaning. */
struct moment {
    int64_t now;
    GTimeZone *zone;
};

/* Nodes by name. A pool's numbers for them are worked out once, and kept here for all the copies of
 * the request. */
struct node_list {
    const char *text;
    const struct pool *pool;
    GArray *nodes;
};

enum size_unit {
    SIZE_NOT_GIVEN,
    SIZE_NODES,
    SIZE_CORES,
    SIZE_SLOTS,
    SIZE_GPUS,
    SIZE_MEMORY, /* so many MiB, with one core. It is only asked about. */
};

struct size_request {
    enum size_unit unit;
    int64_t count;
    struct shape slot;                              /* all 0 if none is given */
    struct node_list *on, *per_node, *add, *remove; /* each may be NULL */
    /* With GPUs: */
    bool spread;
    int64_t cores, mebibytes; /* in all; 0 for their share */
    /* What is not named comes from: */
    const struct id *reservation; /* this one, if it is not NULL, or else the pool */
    bool only_as_told;            /* or from nowhere */
};

struct time_request {
    struct number start, end, duration;
};

/* The occurrences that a rule was last found to give, kept likewise. */
struct expansion {
    struct when when;
    GArray *spans;
};

struct stage_request {
    struct size_request size;
    struct number duration, gang;
};

struct contract_request {
    GArray *stages; /* struct stage_request; or NULL, for the one that the size and gang give */
    struct number gang, arrival, deadline, mode, prefer, fixed;
};

struct booking_part;
struct call;

/* A new promise or, given an id, a change of one. A copy with other values is another request, and
 * only the original is cleared. */
struct change_request {
    const struct id *id;
    const char *pool, *project, *name;
    enum kind kind; /* of a new one */
    struct size_request size;
    struct time_request times;
    struct contract_request contract;
    const char *repeat, *qos, *note;
    struct expansion *expansion;
    const struct id *reservation;
    struct access_lists lists; /* each is NULL where it is not given */
    struct number occurrence, exempt;
    GArray *except; /* struct span: occurrences that start in one are left out; or NULL */
    bool flexible, first_available, skip_conflicts, restore;

    bool asap, fixes_start, waitlist, preemptible;
    struct number lend;
    /* Only for freed room that is handed on: */
    const struct promise *waiting; /* it is this, and needs no other terms */
    bool keeps_turn;               /* it stays free to move up again */
    /* If it is set, this has the last word on each draft. */
    bool (*adjust)(struct call *call, struct booking_part *part, void *context);
    void *adjust_context;
};

/* NULL for NULL. */
struct node_list *node_list_new(const char *text);

void size_request_clear(struct size_request *size);
void change_request_clear(struct change_request *request);

typedef struct size_request size_request_t;
typedef struct change_request change_request_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(size_request_t, size_request_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(change_request_t, change_request_clear)

bool size_is_given(const struct size_request *size);

/* Whether it has any field that only a contract takes. */
bool request_is_for_contract(const struct change_request *request);

#endif
