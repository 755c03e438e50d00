/* One connection to PostgreSQL, on which statements are sent without waiting for their answers,
 * and no wait is endless. Private to src/store.
 *
 * After any failure the pipeline is good only for closing, which undoes its transaction. A
 * `problem` is worded to follow "database <name>".
 */
#ifndef EARMARK_STORE_POSTGRES_PIPELINE_H
#define EARMARK_STORE_POSTGRES_PIPELINE_H

#include "base/text.h"
#include "store/postgres/libpq.h"
#include "store/sql.h"

struct pipeline;

struct problem {
    struct short_text words;
    bool hung_up;    /* the server had closed the connection, so a new one may do better */
    bool unwritable; /* its disk is full, failing or read-only */
};

struct pipeline *pipeline_open(const char *url, struct problem *problem);

/* NULL is allowed. An `inherited` one is closed without a word to the server. */
void pipeline_close(struct pipeline *pipeline, bool inherited);

/* Whether it has prepared so many statements that a new one would be lighter for the server. */
bool pipeline_is_worn(const struct pipeline *pipeline);

bool pipeline_send(struct pipeline *pipeline, struct sql_query query, struct problem *problem);

/* Waits for all that was sent. */
bool pipeline_settle(struct pipeline *pipeline, struct problem *problem);

/* Waits for the next rows of the last statement: all, or one if it is streamed. `*rows` is the
 * caller's to clear, or NULL once there are no more. */
bool pipeline_fetch(struct pipeline *pipeline, PGresult **rows, struct problem *problem);

/* Sends the script, and waits for as long as the server's machine is alive. */
bool pipeline_run_script(struct pipeline *pipeline, const char *script, struct problem *problem);

/* PostgreSQL's numbers for its types, which never change. */
enum {
    TYPE_BYTEA = 17,
    TYPE_BIGINT = 20,
    TYPE_TEXT = 25,
};

#endif
