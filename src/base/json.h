/* Reading replies. */
#ifndef EARMARK_BASE_JSON_H
#define EARMARK_BASE_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Members of a reply. Missing ones are NULL, 0, false, NEVER and an empty list. */
const char *text_of(const json_t *object, const char *key);
int64_t number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
int64_t time_of(const json_t *object, const char *key);
size_t count_of(const json_t *object, const char *key);
const json_t *item_of(const json_t *object, const char *key, size_t index);

/* An item of a list of times. */
int64_t time_in(const json_t *value);

#endif
