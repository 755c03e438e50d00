/* The names of a follower's holds, which are all that tells it later what they are for:
 *
 *     em4f2a1.class.lab.20270301T090000
 *     [tag]   [promise] [which run]
 *     [stem           ]
 *
 * Whatever users call a promise, its stem has only letters, digits and "_-+.", and is no other's.
 * The caller frees each text.
 */
#ifndef EARMARK_FOLLOW_NAMES_H
#define EARMARK_FOLLOW_NAMES_H

#include "base/text.h"

char *name_stem(const char *tag, const char *project, const char *name);

/* The stem that a name of the follower's own begins with. */
char *name_stem_of(const char *name);

/* "20270301T090000", in UTC. */
struct short_text name_stamp(int64_t time);

bool name_is_own(const char *name, const char *tag);

#endif
