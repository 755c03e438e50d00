/* The syntax that schedulers' files share: lines, comments, Key=value settings and lists. All the
 * text that these give out belongs to the reading. */
#ifndef EARMARK_FORMATS_CONF_H
#define EARMARK_FORMATS_CONF_H

#include "formats/reading.h"

struct conf_cursor {
    struct reading *reading;
    const char *at;     /* the start of the next line */
    struct origin last; /* of the line before it */
};

struct conf_line {
    struct origin origin; /* of its first part */
    const char *text;     /* without blanks in front; may be empty */
    const char *comment;  /* what follows the '#', or "" */
};

struct conf_cursor conf_start(struct reading *reading, const char *text);

/* Takes a line as it stands. Returns false at the end. */
bool conf_next_raw(struct conf_cursor *cursor, struct conf_line *line);

/* Takes a line without its comment, joined to those that backslashes continue it on. */
bool conf_next(struct conf_cursor *cursor, struct conf_line *line);

/* For splicing files together: ends the line if it is open, and appends a comment that tells
 * conf_next() where the lines after it come from. */
void conf_append_origin(GString *text, const char *file, int line);

struct setting {
    const char *key; /* "" for words in front of the first key */
    const char *value;
};

/* The line's settings. A value runs up to the next key, blanks and all, and loses its quotes. The
 * caller unrefs the array. */
GArray *conf_settings(struct reading *reading, const char *text);

/* The same, for scontrol's output: without quotes, a Comment, Reason or Extra is free text to the
 * end of the line. */
GArray *conf_listed_settings(struct reading *reading, const char *text);

/* The items between any of the separators, outside brackets, trimmed and without the empty ones.
 * The caller unrefs the array. */
GPtrArray *conf_items(struct reading *reading, const char *text, const char *separators);

/* Reads a setting's value, which must be only digits. */
bool conf_number(struct setting setting, int64_t least, int64_t most, int64_t *number,
                 struct failure *failure);

/* Counts the cores in a list of IDs such as 0-3,8, where each core has so many IDs. */
bool conf_count_cores(struct setting setting, int64_t ids_per_core, int64_t *cores,
                      struct failure *failure);

#endif
