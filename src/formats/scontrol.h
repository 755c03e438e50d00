/* The output of Slurm's `scontrol show reservation`, however its lines are wrapped. */
#ifndef EARMARK_FORMATS_SCONTROL_H
#define EARMARK_FORMATS_SCONTROL_H

#include "formats/entry.h"

/* The entries in order. `zone` is the controller's, which the text doesn't tell. The caller unrefs
 * the array. */
GPtrArray *scontrol_read(const char *text, GTimeZone *zone, struct reading *reading,
                         struct failure *failure);

#endif
