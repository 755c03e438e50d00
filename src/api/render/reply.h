/* Building replies. */
#ifndef EARMARK_API_RENDER_REPLY_H
#define EARMARK_API_RENDER_REPLY_H

#include <jansson.h>

#include "base/failure.h"
#include "store/rows.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Each sets a member. The object takes over a json_t; NULL text and a time of NEVER become null. */
void put(json_t *object, const char *key, json_t *value);
void put_text(json_t *object, const char *key, const char *text);
void put_number(json_t *object, const char *key, int64_t number);
void put_flag(json_t *object, const char *key, bool flag);
void put_time(json_t *object, const char *key, int64_t time);

/* amount / unit: a whole number if it is one, and otherwise to six decimals. */
void put_ratio(json_t *object, const char *key, area amount, int64_t unit);

/* Sorts the strings, and lists them. */
void put_sorted(json_t *object, const char *key, GPtrArray *texts);

/* These return the new, empty value, which its parent owns. */
json_t *put_list(json_t *object, const char *key);
json_t *put_object(json_t *object, const char *key);
json_t *append_object(json_t *list);

void append_text(json_t *list, const char *text);
void append_id(json_t *list, const char *project, const char *name);

/* What a promise on these terms is counted in: "node", "core" or "slot". */
const char *unit_of(const struct terms *terms);

/* Sets `unit`, unless that is nodes. */
void put_unit(json_t *object, const struct terms *terms);

/* Sets `nodes` or, for parts of nodes, `unit`, `cores`, `slots` and `slot`. */
void put_size(json_t *object, const struct terms *terms, int64_t count);

/* Sets `start`, `end` and the size. */
void put_terms(json_t *object, const struct terms *terms);

/* Takes over a list of one promise's parts, by pool. The first stands for them all. */
void put_parts(json_t *reply, json_t *parts);

void reply_warn(json_t *reply, const char *warning);

/* The reply to a failed request. `details`, which may be NULL, counts only for a refusal. */
json_t *reply_of_failure(const struct failure *failure, json_t *details);

#endif
