/* What the reading of a scheduler's file leaves beside its entries: their text, and warnings. */
#ifndef EARMARK_FORMATS_READING_H
#define EARMARK_FORMATS_READING_H

#include "base/text.h"

struct origin {
    const char *file; /* NULL for the main one */
    int line;
    int position; /* counts the lines of all files, in the order read */
};

/* "line 12", or "line 12 of nodes.conf". */
struct short_text origin_text(struct origin origin);

/* These are false, for `return invalid_at(...)`. */
#define failed_at(failure, origin) failed_in(failure, "%s", origin_text(origin).text)
#define invalid_at(failure, origin, ...)                                                           \
    (failure_set(failure, FAILURE_INVALID, __VA_ARGS__), failed_at(failure, origin))

typedef struct reading reading_t; /* for g_autoptr */

struct reading *reading_create(void);
void reading_destroy(struct reading *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(reading_t, reading_destroy)

/* A copy that lasts as long as the reading. */
const char *reading_keep(struct reading *reading, const char *text);

/* A short line can stand for a million names. Call this before working through some, and it fails
 * once the file has asked for too many. */
bool reading_count_names(struct reading *reading, int64_t names, struct failure *failure);

void reading_warn(struct reading *reading, struct origin origin, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Warns that something, such as "Weight", has no counterpart and is left out. */
void reading_pass_over(struct reading *reading, struct origin origin, const char *what);

/* The warnings in the order of the file. Those that say the same are one, which starts like
 * "lines 3-5, 9: ". The array frees them. */
GPtrArray *reading_warnings(struct reading *reading);

#endif
