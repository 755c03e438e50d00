/* A new promise, or a change of one, that its calendar does not have yet. */
#ifndef EARMARK_COUNT_DRAFT_H
#define EARMARK_COUNT_DRAFT_H

#include "count/calendar.h"

struct draft {
    const struct calendar *calendar;
    const char *project;
    const struct promise *replaces; /* NULL for a new promise */
    struct terms terms;
};

#endif
