/* The columns of a sheet of promises. */
#ifndef EARMARK_API_IMPORT_CSV_COLUMNS_H
#define EARMARK_API_IMPORT_CSV_COLUMNS_H

#include "api/import/import.h"
#include "formats/sheet.h"

/* The first ones. The rest are found by the names of their fields. */
enum promise_column {
    PROMISE_POOL,
    PROMISE_PROJECT,
    PROMISE_STATE,
    PROMISE_ZONE,
    PROMISE_KIND,
    PROMISE_START,
    PROMISE_START_DATE,
    PROMISE_START_TIME,
    PROMISE_END,
    PROMISE_END_DATE,
    PROMISE_END_TIME,
    PROMISE_DATE,
    PROMISE_DURATION,
    PROMISE_ARRIVAL,
    PROMISE_DEADLINE,
    PROMISE_SKIPPED,
    PROMISE_CHANGED,
};

/* An array of struct column, which the caller unrefs. */
GArray *promise_columns(void);

/* Reads the text into a sheet that has those columns, and checks its header. Each row's start and
 * end are left whole, in PROMISE_START and PROMISE_END. */
bool promise_columns_read(struct import *import, const char *text, struct sheet *table);

#endif
