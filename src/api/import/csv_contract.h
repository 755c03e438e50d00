/* A sheet's row that is a contract. It is booked by the requests that a user would make. */
#ifndef EARMARK_API_IMPORT_CSV_CONTRACT_H
#define EARMARK_API_IMPORT_CSV_CONTRACT_H

#include "api/import/import.h"
#include "formats/sheet.h"

struct contract_row {
    json_t *request;          /* the caller's, and empty at first */
    struct args args;         /* which borrow from it */
    struct number start, end; /* of the run that it had, if the row has a window as well */
    const char *skipped;
};

/* Whether its kind says so or, if it has none, it has a deadline or stages. */
bool cells_are_contract(const struct sheet *sheet, const char *const *cells);

/* The name of a column that only contracts have and that the row fills in, or NULL. */
const char *cells_contract_only(const struct sheet *sheet, const char *const *cells);

bool contract_row_read(struct import *import, const struct sheet *sheet, const char *const *cells,
                       struct contract_row *row);

/* Whether its deadline, or the end of the run that it had, has passed. */
bool contract_row_is_past(const struct contract_row *row, int64_t now);

/* Plans it: for the time that it had if that can be, since leases may count on it. `outcome` gets
 * the reply. If it is refused, nothing has changed. */
bool contract_row_book(struct import *import, const struct contract_row *row, json_t *outcome);

#endif
