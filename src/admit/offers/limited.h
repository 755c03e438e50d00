/* How far policy alone lets a booking go. Each returns its last argument if no policy binds it. */
#ifndef EARMARK_ADMIT_OFFERS_LIMITED_H
#define EARMARK_ADMIT_OFFERS_LIMITED_H

#include "admit/decide.h"

/* It may be 0. */
int64_t permitted_size(const struct call *call, const struct booking *booking, int64_t at_most);

/* `start` itself if none is. `at_most` may be NEVER. */
int64_t permitted_end(const struct call *call, const struct booking *booking, int64_t start,
                      int64_t at_most);

/* For the same length, or NEVER. */
int64_t permitted_start(const struct call *call, const struct booking *booking, int64_t from);

#endif
