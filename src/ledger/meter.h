/* What has been held. The past is the sum of three things:
 *
 *     the stored intervals + the journal's corrections + what the unfinished promises say of it
 *
 * A change of a promise's terms changes what they say, so its correction is what they said before
 * less what they say after. That is stored with it, and for one that finishes it is all that it
 * held. So the past stays as it was, however a promise is resized or planned again.
 *
 * A NULL pool is the whole site. These load the pools that they need. If the store fails they go on
 * with less, and ledger_keep() and ledger_commit() then fail. */
#ifndef EARMARK_LEDGER_METER_H
#define EARMARK_LEDGER_METER_H

#include "ledger/ledger.h"
#include "policy/holdings.h"
#include "store/tables/meter.h"

/* That pool, or all of them, loaded. The caller unrefs the array. */
GPtrArray *ledger_scope(struct ledger *ledger, const char *pool);

/* The same, for a caller that looks only at this project's account, if that is not NULL. Other
 * projects' writes then make no slow write stale. */
GPtrArray *ledger_scope_of(struct ledger *ledger, const char *project, const char *pool);

/* The terms, as they count in the pool now, in cores. */
struct held ledger_held(const struct pool *pool, const struct terms *terms);

/* Visits all three kinds of interval, in no order and only up to now. */
void ledger_each_interval(struct ledger *ledger, struct meter_filter filter, meter_visitor *visit,
                          void *context);

/* Visits at least the promises that have intervals in [start, end). One may come again, with a
 * wrong owner. */
void ledger_each_label(struct ledger *ledger, int64_t start, int64_t end, label_visitor *visit,
                       void *context);

/* The project's footprint in [start, now), in a measure that the meter has. The caller unrefs it.
 */
GArray *ledger_past(struct ledger *ledger, const char *project, const char *pool,
                    enum measure measure, int64_t start);

/* The same of one user's promises in it, which is read afresh each time. */
GArray *ledger_past_of_user(struct ledger *ledger, struct meter_filter filter,
                            enum measure measure);

/* Visits the starts that the yearly count takes, past and promised. One may come more than once. */
void ledger_each_counted_start(struct ledger *ledger, const struct meter_filter *filter,
                               counted_start_visitor *visit, void *context);

/* Every pool, loaded, though the request doesn't come to depend on them. The caller unrefs it. */
GPtrArray *ledger_load_aside(struct ledger *ledger);

#endif
