/* Reading a reply's members, and putting them into words. */
#ifndef EARMARK_CLI_WORDING_H
#define EARMARK_CLI_WORDING_H

#include "cli/invocation.h"
#include "cli/terminal.h"

struct view {
    const struct invocation *invocation;
    const json_t *request;
    GTimeZone *zone;
};

/* Members of a reply. Missing ones are NULL, 0, false, NEVER and an empty list. */
const char *text_of(const json_t *object, const char *key);
int64_t number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
int64_t time_of(const json_t *object, const char *key);
size_t count_of(const json_t *object, const char *key);
const json_t *item_of(const json_t *object, const char *key, size_t index);

/* A member for a cell: a number, or a time as instant_local() writes it. */
struct phrase number_cell(const json_t *object, const char *key);
struct phrase time_cell(const struct view *view, const json_t *object, const char *key);

/* A time for a sentence. */
struct phrase spoken(const struct view *view, const json_t *object, const char *key);

/* "from <start> until <end> (7d)" */
struct phrase span_of(const struct view *view, const json_t *object);

/* The first of a list of texts, with commas and then "and 12 more". The caller frees it. */
char *joined(const json_t *object, const char *key);

/* "<pool> <verb> 3 nodes short on <time>, beside a/x, b/y", after a lead. */
void say_conflict(const struct view *view, enum tone tone, const char *lead, const char *verb,
                  const json_t *reply);

void say_zone(const struct view *view);

#endif
