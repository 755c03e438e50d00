/* Deciding a write outside the database's write lock, so that a long search holds up nobody:
 *
 *     ledger_begin          for reading
 *       ledger_set_now
 *       ledger_stake          and the request changes the cache as usual
 *       ledger_collect        takes the write lock, and sees what others have logged meanwhile
 *       ledger_keep           if the gamble was won
 *     ledger_commit
 *
 * It is won unless they changed a pool that the request loaded or a project that it surveyed, or
 * took the serials that it gave to new promises. A lost one sets serials aside, so the next try
 * can't be lost in that way.
 */
#ifndef EARMARK_LEDGER_OPTIMISTIC_H
#define EARMARK_LEDGER_OPTIMISTIC_H

#include "ledger/ledger.h"

/* It is kept from one try to the next, and starts as zeroes but for the first member. */
struct gamble {
    int tries_left;       /* after which it is best decided under the lock */
    int64_t after, count; /* the serials that are set aside */
    int64_t base;         /* the serial after which this try numbers its promises */
    int64_t began;        /* on the monotonic clock */
    bool lost;
};

void ledger_stake(struct ledger *ledger, struct gamble *gamble);

/* If the gamble is lost, the request's changes are undone. */
bool ledger_collect(struct ledger *ledger, struct gamble *gamble, struct failure *failure);

#endif
