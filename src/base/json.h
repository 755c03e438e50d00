/* Reading and setting the members of JSON objects. */
#ifndef EARMARK_BASE_JSON_H
#define EARMARK_BASE_JSON_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Members of a reply. Missing ones are NULL, 0, false, NEVER and an empty list. */
const char *text_of(const json_t *object, const char *key);
int64_t number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
int64_t time_of(const json_t *object, const char *key);
int64_t duration_of(const json_t *object, const char *key); /* NEVER for null */
size_t count_of(const json_t *object, const char *key);
const json_t *item_of(const json_t *object, const char *key, size_t index);

/* An item of a list of times. */
int64_t time_in(const json_t *value);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Each sets a member. The object takes over a json_t; NULL text and a time of NEVER become null. */
void put(json_t *object, const char *key, json_t *value);
void put_text(json_t *object, const char *key, const char *text);
void put_number(json_t *object, const char *key, int64_t number);
void put_flag(json_t *object, const char *key, bool flag);
void put_time(json_t *object, const char *key, int64_t time);

/* Sorts the strings, and lists them. */
void put_sorted(json_t *object, const char *key, GPtrArray *texts);

/* These return the new, empty value, which its parent owns. */
json_t *put_list(json_t *object, const char *key);
json_t *put_object(json_t *object, const char *key);
json_t *append_object(json_t *list);
void append_text(json_t *list, const char *text);

#endif
