/* Who may act for each project. */
#ifndef EARMARK_STORE_TABLES_ROSTERS_H
#define EARMARK_STORE_TABLES_ROSTERS_H

#include "model/roster.h"
#include "store/store.h"

/* A project that is not stored has an empty one. NULL on failure. */
struct roster *store_read_roster(struct store *store, const char *project, struct failure *failure);
bool store_write_roster(struct store *store, const char *project, const struct roster *roster,
                        struct failure *failure);

/* Each adds copies of names to a set: of the projects that list the user or, given NULL, anyone;
 * and of those that admit a group, or everyone. */
bool store_find_projects_of(struct store *store, const char *user, GHashTable *projects,
                            struct failure *failure);
bool store_find_projects_with_groups(struct store *store, GHashTable *projects,
                                     struct failure *failure);

#endif
