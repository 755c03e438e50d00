/* The notices that writes have stored, and how far each pool's are complete. */
#ifndef EARMARK_STORE_TABLES_NOTICES_H
#define EARMARK_STORE_TABLES_NOTICES_H

#include "model/notice.h"
#include "store/store.h"

typedef void notice_visitor(const struct notice *notice, void *context);

/* It replaces one of the same event. */
bool store_write_notice(struct store *store, const struct notice *notice, struct failure *failure);

/* Visits those from `first` to `last`, which are both included, in no order. */
bool store_each_notice(struct store *store, int64_t first, int64_t last, notice_visitor *visit,
                       void *context, struct failure *failure);

/* Visits the reminders that are dated before a time, and whose notice_edge() is from `first` to
 * `last`. */
bool store_each_reminder(struct store *store, int64_t first, int64_t last, int64_t before,
                         notice_visitor *visit, void *context, struct failure *failure);

/* Each sets `*time` to that of the notice which is `count` on from, or back from, that time. It is
 * left alone if there are not so many. */
bool store_find_later_notice(struct store *store, int64_t count, int64_t *time,
                             struct failure *failure);
bool store_find_earlier_notice(struct store *store, int64_t count, int64_t *time,
                               struct failure *failure);

/* All that time has brought to the pool up to then is stored. `*time` is left alone for a pool that
 * has never been written to, and a write never lowers it. */
bool store_read_told_until(struct store *store, const char *pool, int64_t *time,
                           struct failure *failure);
bool store_write_told_until(struct store *store, const char *pool, int64_t time,
                            struct failure *failure);

/* For a clock that is set back: forgets what was told after that time. */
bool store_rewind_notices(struct store *store, int64_t time, struct failure *failure);

#endif
