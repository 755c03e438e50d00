/* Deciding a write outside the database's write lock, so that a long search holds up nobody:
 *
 *     ledger_begin          for reading
 *       ledger_set_now
 *       optimistic_begin          and the request changes the cache as usual
 *       optimistic_validate        takes the write lock, and sees what others have logged meanwhile
 *       ledger_keep           unless it is stale
 *     ledger_commit
 *
 * It is stale if they changed a project that the request read or a pool that it loaded, or took
 * the serials that it gave to new promises. But their changes to a pool don't count if they are to
 * other projects' promises, at other times, than the request's own there. A stale one sets serials
 * aside, so that the next try can't be stale for want of them.
 */
#ifndef EARMARK_LEDGER_OPTIMISTIC_H
#define EARMARK_LEDGER_OPTIMISTIC_H

#include "ledger/ledger.h"

/* It is kept from one try to the next, and starts as zeroes. */
struct optimistic {
    int64_t after, count; /* the serials that are set aside */
    int64_t base;         /* the serial after which this try numbers its promises */
    bool stale;
};

void optimistic_begin(struct ledger *ledger, struct optimistic *optimistic);

/* If it is stale, the request's changes are undone. */
bool optimistic_validate(struct ledger *ledger, struct optimistic *optimistic,
                         struct failure *failure);

#endif
