/* Noting disagreements. Private to src/verify. */
#ifndef EARMARK_VERIFY_FINDINGS_H
#define EARMARK_VERIFY_FINDINGS_H

#include <inttypes.h>

#include "verify/verify.h"

/* What a disagreement is about. Either may be NULL. */
struct subject {
    const char *pool, *id;
};

void findings_add(struct findings *findings, enum topic topic, struct subject subject,
                  const char *format, ...) G_GNUC_PRINTF(4, 5);

/* The same, about a promise. A child goes by its contract's id. */
void findings_add_about(struct findings *findings, enum topic topic, const struct promise_row *row,
                        const char *format, ...) G_GNUC_PRINTF(4, 5);

/* The id that users know the promise by. Its names may be of any length, or NULL. */
struct promise_id known_id(const struct promise_row *row);

/* Any number, as a time for a message. */
struct short_text findings_when(const struct findings *findings, int64_t time);

#endif
