/* Which database to use. */
#ifndef EARMARK_CLIENT_CONFIG_H
#define EARMARK_CLIENT_CONFIG_H

#include "base/failure.h"

/* The first of: `given`, $EARMARK_DB, `db` in the user's earmark.conf and then in the site's, and a
 * file in the user's data directory, whose folder this makes. The caller frees the path. */
char *config_database(const char *given, struct failure *failure);

#endif
