/* Arrays of structs of int64_t, as blobs. Private to src/store; docs/format.md has the
 * format. */
#ifndef EARMARK_STORE_PACKING_H
#define EARMARK_STORE_PACKING_H

#include "store/sql.h"

/* The caller frees the value's blob. A table that is NULL gives SQL's NULL. */
struct sql_value table_pack(const GArray *table);

/* Fills an empty table. Returns false if the blob is not one of its kind. */
bool table_unpack(GArray *table, const uint8_t *blob, size_t size);

#endif
