/* Backups, and moving a site between databases. Both are safe while the databases are in use, and
 * happen whole or not at all. A backup is an SQLite database in a single file. */
#ifndef EARMARK_STORE_BACKUP_H
#define EARMARK_STORE_BACKUP_H

#include <limits.h>
#include <stdint.h>

#include "base/failure.h"

/* What was copied. */
struct inventory {
    int64_t pools;
    int64_t promises; /* finished ones too */
    int64_t log_entries;
    /* Tokens that work after a restore into a new database, which knows of no later revocation. */
    int64_t unchecked_tokens;
};

/* The files of a backup that is being written. Zeroes are none. */
struct partial_backup {
    char file[PATH_MAX], journal[PATH_MAX];
};

/* Removes them. The handler of a signal may call it, on the thread that is making the backup. */
void partial_backup_remove(const struct partial_backup *partial);

/* Writes one snapshot of the database, in the format that it has, to a file that only its owner can
 * read. Unless `force`, there must be no such file yet. */
bool store_backup(const char *database, const char *file, bool force,
                  struct partial_backup *partial, struct inventory *inventory,
                  struct failure *failure);

/* Makes the database hold what `source` does: a backup, or any other database, which is only read.
 * Unless `force`, the database must be new or unused. If it wasn't, the restore is logged,
 * and the tokens that were revoked in it stay so. */
bool store_restore(const char *database, const char *source, bool force,
                   struct inventory *inventory, struct failure *failure);

#endif
