/* Booking a promise together with what has happened to it since it was first booked. No single
 * request can ask for that, and a series that fits only with its exceptions must come with them. */
#ifndef EARMARK_API_IMPORT_RESTORE_H
#define EARMARK_API_IMPORT_RESTORE_H

#include "api/call.h"

struct series_history {
    const char *skipped;   /* starts or dates, with semicolons between them */
    const char *changed;   /* "occurrence=TIME,start=TIME,end=TIME,size=N", likewise */
    const char *placement; /* a hostlist or, for parts of nodes, as `per_node` */
    struct number by_name;
};

/* As book(). The promise must have a name that is free, and the caller the right to make it. A
 * placement binds only a promise that is running, and only if the nodes are to be had; `*displaced`
 * is set if they are not. */
bool book_restored(struct call *call, const struct args *args, const struct series_history *history,
                   bool *displaced, json_t *reply);

#endif
