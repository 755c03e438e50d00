/* A Maui HOSTLIST. Each item is a regular expression that may match anywhere in a node's name, in
 * any letter case, or else one of Moab's ranges, such as R:node[01-20]. */
#ifndef EARMARK_FORMATS_MAUI_HOSTS_H
#define EARMARK_FORMATS_MAUI_HOSTS_H

#include "formats/entry.h"

/* Whether names alone tell which nodes it means, as they don't for Moab's CLASS:batch. */
bool maui_hosts_go_by_name(const char *hosts, struct reading *reading);

/* Those of `names` that the entry's hosts select, borrowed and in order. An item that selects none
 * is invalid, and one that may select more or less than it seems to is a warning. The caller
 * unrefs the array. */
GPtrArray *maui_hosts_select(const struct entry *entry, const GPtrArray *names,
                             struct reading *reading, struct failure *failure);

#endif
