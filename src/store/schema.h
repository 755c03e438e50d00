/* The format's versions, and the way from each to the next. Private to src/store and its tests. */
#ifndef EARMARK_STORE_SCHEMA_H
#define EARMARK_STORE_SCHEMA_H

#include "store/store.h"

/* The first step takes an empty database, which is version 0, to the oldest version. Each later
 * step takes it to the next. */
struct migrations {
    const char *const *steps;
    int64_t oldest, latest;
};

extern const struct migrations earmark_migrations;

/* Those of earmark's migrations that lead to this version. */
struct migrations schema_up_to(int64_t version);

/* store_open(), up to the latest of these migrations. They all run in one transaction. With
 * `created` NULL it is store_open_existing(). */
struct store *schema_open(const char *location, const struct migrations *migrations, bool *created,
                          struct failure *failure);

/* Finds the version, and fails if the database is not earmark's, is cut short or is of a version
 * that the migrations don't know. Call it in a transaction, lest another process make the schema
 * between the questions. */
bool schema_identify(struct store *store, const struct migrations *migrations, int64_t *version,
                     struct failure *failure);

/* Fails for the version of an empty database. */
bool schema_require_site(const struct store *store, int64_t version, struct failure *failure);

/* Runs the steps that the database lacks, in a transaction of its own. */
bool schema_migrate(struct store *store, const struct migrations *migrations, bool *created,
                    struct failure *failure);

/* Fails if, since this process opened the database, a newer earmark has upgraded it. */
bool schema_still_current(struct store *store, struct failure *failure);

#endif
