/* From a request's fields to the typed values that src/admit takes. Each function that can fail
 * fills the call's failure. */
#ifndef EARMARK_API_CALL_H
#define EARMARK_API_CALL_H

#include "admit/call.h"
#include "api/args.h"

/* The request starts as zeroes, borrows from the fields, and is the caller's to clear even after a
 * failure. */
bool change_request_read(struct call *call, const struct args *args,
                         struct change_request *request);

/* Whether the fields say how large a promise is, or which nodes it has. */
bool args_have_size(const struct args *args);

/* These are call_lookup(), call_unfinished(), times_read_end() and times_for_new() for fields. */
GArray *call_find(struct call *call, const struct args *args);
GArray *call_parts(struct call *call, const struct args *args);
bool call_read_end(struct call *call, const struct args *args, int64_t start, int64_t *end);
bool call_new_times(struct call *call, const struct args *args, bool endless, struct terms *terms);

/* The occurrence that the id or the field names, if either does. */
bool call_read_occurrence(struct call *call, const struct args *args, struct number *occurrence);

/* Refuses a request whose `if_revision` is not this one. */
bool call_has_revision(struct call *call, const struct args *args, int64_t revision, json_t *reply);

/* That of a promise with these parts, as struct promise_ref. It rises with each part's. */
int64_t revision_of_parts(const GArray *parts);

/* Sets `*projects` to the set of those whose records the caller may see, for it to unref; or to
 * NULL if it may see all. */
bool call_visible_projects(struct call *call, GHashTable **projects);

#endif
