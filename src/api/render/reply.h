/* Building replies. */
#ifndef EARMARK_API_RENDER_REPLY_H
#define EARMARK_API_RENDER_REPLY_H

#include "base/failure.h"
#include "base/json.h"
#include "store/rows.h"

/* amount / unit: a whole number if it is one, and otherwise to six decimals. */
void put_ratio(json_t *object, const char *key, area amount, int64_t unit);

void append_id(json_t *list, const char *project, const char *name);

/* How replies name what is counted in this, such as "core_hours" for "core-hour". */
struct short_text unit_name(const char *unit);

/* How replies name each enum resource. */
extern const char *const resource_names[];

/* Sets `unit`, unless that is nodes. */
void put_unit(json_t *object, const struct terms *terms);

/* Sets `nodes` or, for parts of nodes, `unit`, `cores`, `slots` and `slot`. */
void put_size(json_t *object, const struct terms *terms, int64_t count);

/* Has a size that is set be read in GPUs, even if it is whole nodes. */
void put_in_gpus(json_t *object, int64_t gpus);

/* Sets `start`, `end` and the size. */
void put_terms(json_t *object, const struct terms *terms);

/* Takes over a list of one promise's parts, by pool. The first stands for them all. */
void put_parts(json_t *reply, json_t *parts);

void reply_warn(json_t *reply, const char *warning);

/* The reply to a failed request. `details`, which may be NULL, counts only for a refusal. */
json_t *reply_of_failure(const struct failure *failure, json_t *details);

#endif
