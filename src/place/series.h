/* The occurrences of a series: the spans of a promise that has a rule. */
#ifndef EARMARK_PLACE_SERIES_H
#define EARMARK_PLACE_SERIES_H

#include "base/duration.h"
#include "place/place.h"

/* A series is known this far beyond the horizon, so that even a yearly one has an occurrence there
 * to keep out what would start at the horizon and never end. */
#define SERIES_LEAST_MARGIN (370 * DAY)

/* It is expanded further, so that it needs renewing only now and then. */
#define SERIES_MARGIN (460 * DAY)

/* Takes over the spans, in any order, and sets the terms' times by them. `details` are the terms'.
 */
void series_set_spans(struct terms *terms, struct details *details, GArray *spans);

/* Notes that the occurrence with this nominal start is left out. */
void series_note_skipped(struct details *details, int64_t nominal);

/* The same for many. The details share the array, and add the earlier ones to it. */
void series_note_all_skipped(struct details *details, GArray *nominal);

/* Leaves out each occurrence that starts after `after` and would not be admitted, or has no place.
 * `details` are the draft's. `headroom` is in nodes. */
void series_skip_conflicts(struct draft *draft, struct details *details, int64_t after,
                           int64_t headroom);

#endif
