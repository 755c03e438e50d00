/* From a sheet's cells to a request's fields: what the importers of CSV share. */
#ifndef EARMARK_API_IMPORT_CELLS_H
#define EARMARK_API_IMPORT_CELLS_H

#include "api/import/import.h"
#include "formats/sheet.h"

/* Those columns, and then one under its own name for each other field. The caller unrefs the array.
 */
GArray *columns_with_fields(const struct column *columns, size_t count, const struct field *fields);

/* As sheet_read(), with a warning for each column that is not used. */
bool import_sheet(struct import *import, const char *text, struct sheet *sheet);

/* Reads the cells of those columns whose first heading is the name of one of the fields. `row` gets
 * them as a request would give them, and `target` borrows from it. */
bool cells_read(struct call *call, const struct sheet *sheet, const char *const *cells,
                const struct field *fields, json_t *row, void *target);

/* "cores=2,memory=4G" as an object, which the caller owns. NULL on failure. */
json_t *cell_pairs(const char *text, struct failure *failure);

/* A number such as 1.2E+03 in plain digits. Any other text stays as it is. */
struct short_text cell_number(const char *text);

/* Fails if the cell starts with a number whose mark may be for thousands: that of 1,536, and that
 * of 1.536 in a sheet that is parted by anything but commas, as one with decimal commas is. */
bool cell_check_mark(const struct sheet *sheet, const char *text, struct failure *failure);

/* Whether the word is one that a row of totals starts with. It may be NULL. */
bool cell_says_total(const char *text);

void import_warn(struct import *import, int line, const char *warning);

/* Gives the column's cells that differ only in letter case, Unicode form or a final full stop the
 * spelling that most of them have, with a warning. */
void column_unify_spelling(struct import *import, struct sheet *sheet, size_t column);

#endif
