/* Notices, as the journal gives rise to them. They are stored with the next write, and until then
 * are read from the journal, so that looking changes nothing.
 *
 * Most follow from an effect's action: see notices_of_effect(). The rest are raised here. */
#ifndef EARMARK_LEDGER_NOTICES_H
#define EARMARK_LEDGER_NOTICES_H

#include "ledger/ledger.h"
#include "store/tables/notices.h"

/* A notice of the whole promise, dated now, for the caller to complete. */
struct notice notice_about(const struct ledger *ledger, const struct promise_row *row,
                           enum event event);

/* Journals a copy, which is undone like any change. It is not logged. The cause's user becomes its
 * actor. One request, or time at one instant, tells of an event once for each promise: the last. */
void ledger_notify(struct ledger *ledger, struct pool *pool, const struct notice *notice,
                   const struct cause *cause);

/* Visits the notices, stored or not, from `first` to `last`, which are both included. They come in
 * no order, except that of two of one event the later stands. Load every pool first. */
bool ledger_each_notice(struct ledger *ledger, int64_t first, int64_t last, notice_visitor *visit,
                        void *context, struct failure *failure);

/* Up to when the store and the journal have all that time has brought to the pool. */
int64_t ledger_told_until(const struct ledger *ledger, const struct pool *pool);

/* Whether the pool is still at a time from before the upgrade that brought notices. */
bool pool_nothing_told(const struct pool *pool);

#endif
