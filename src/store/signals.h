/* Putting signals off for a few steps that must not be left half done. Private to src/store. */
#ifndef EARMARK_STORE_SIGNALS_H
#define EARMARK_STORE_SIGNALS_H

#include <signal.h>

/* For this thread. Returns what to restore. */
static inline sigset_t signals_hold(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static inline void signals_restore(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

#endif
