/* One row of a sheet of promises, read as a request's fields are. */
#ifndef EARMARK_API_IMPORT_CSV_ROW_H
#define EARMARK_API_IMPORT_CSV_ROW_H

#include "api/import/csv_contract.h"
#include "api/import/restore.h"

enum row_state {
    ROW_OPEN,
    ROW_UNDECIDED,
    ROW_WAITING,
    ROW_OVERDUE,
    ROW_ENDED,
    ROW_CANCELLED,
    ROW_STATES,
};

struct csv_row {
    int line;
    struct args args;
    struct series_history history;
    struct contract_row *contract; /* NULL for any other kind */
};

/* An empty cell, which is NULL, means ROW_OPEN. */
bool row_state_read(const char *cell, enum row_state *state, struct failure *failure);

/* The caller sets `line` and `contract` first. The row borrows from the cells, and from `fields`,
 * which is an empty object at first. */
bool csv_row_read(struct import *import, const struct sheet *table, const char *const *cells,
                  json_t *fields, struct csv_row *row);

bool csv_row_is_past(const struct csv_row *row, int64_t now);

#endif
