/* The store's SQL, respelled for PostgreSQL. Private to src/store. */
#ifndef EARMARK_STORE_POSTGRES_DIALECT_H
#define EARMARK_STORE_POSTGRES_DIALECT_H

#include "store/sql.h"

/* The caller frees each. A value that is NULL has no type to give its parameter, so it is written
 * into the text, which then serves only for values that are NULL in the same places. */
char *dialect_statement(struct sql_query query);

/* Several statements, as one. */
char *dialect_script(const char *script);

#endif
