/* The standing reservations in a maui.cfg or moab.cfg: SRCFG[name] lines, and the older form with
 * one parameter a line, such as SRTASKCOUNT[0]. */
#ifndef EARMARK_FORMATS_MAUI_H
#define EARMARK_FORMATS_MAUI_H

#include "formats/entry.h"

/* The entries in the order that they are first named. Each has begun by `now`, and its times are
 * local to `zone`. The caller unrefs the array. */
GPtrArray *maui_read(const char *text, int64_t now, GTimeZone *zone, struct reading *reading,
                     struct failure *failure);

#endif
