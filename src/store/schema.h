/* The format's versions, and the way from each to the next. Private to src/store and its tests. */
#ifndef EARMARK_STORE_SCHEMA_H
#define EARMARK_STORE_SCHEMA_H

#include "store/store.h"

/* steps[n] takes a database from version n to n + 1. Version 0 is an empty file. */
struct migrations {
    const char *const *steps;
    int64_t latest;
};

extern const struct migrations earmark_migrations;

/* store_open(), up to the latest of these migrations. They all run in one transaction. */
struct store *schema_open(const char *path, const struct migrations *migrations, bool *created,
                          struct failure *failure);

/* Fails if, since this process opened the database, a newer earmark has upgraded it. */
bool schema_still_current(struct store *store, struct failure *failure);

#endif
