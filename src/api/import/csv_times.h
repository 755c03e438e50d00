/* The times in a sheet, whose meaning may depend on other cells than their own. */
#ifndef EARMARK_API_IMPORT_CSV_TIMES_H
#define EARMARK_API_IMPORT_CSV_TIMES_H

#include "api/import/import.h"
#include "formats/sheet.h"

/* Puts the year first in every date such as 4/2/2027 in those columns, which end with -1, going by
 * the dates whose order is plain. */
bool times_settle_order(struct import *import, struct sheet *sheet, const int *columns);

/* The cells that may hold parts of a start or an end. Any may be NULL. */
struct time_cells {
    const char *whole, *date, *time;
};

/* Joins them into `*joined`, which is NULL if all are. A clock without a date is on `*day`, and a
 * date beside a clock becomes `*day`. */
bool times_join(struct sheet *sheet, struct time_cells cells, const char **day, const char **joined,
                struct failure *failure);

#endif
