/* The names of a follower's holds, which are all that tells it later what they are for:
 *
 *     em4f2a1.class.lab.20270301T090000~@prio
 *     [tag]   [promise] [which run]    |[the QoS that it is tied to]
 *     [stem           ]                 only in a stand-in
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

/* That of the hold that keeps this one's jobs and cores while it is made anew. */
char *name_of_stand_in(const char *name);
bool name_is_stand_in(const char *name);

/* Borrowed from the name, or NULL. */
const char *name_qos(const char *name);

/* Whether it can be a user, group, account or QoS on a command line: it is no option, and has no
 * separator. */
bool name_is_plain(const char *name);

#endif
