/* Reading a reply's members, and putting them into words. */
#ifndef EARMARK_CLI_VIEWS_WORDING_H
#define EARMARK_CLI_VIEWS_WORDING_H

#include "base/json.h"
#include "cli/invocation.h"
#include "cli/terminal.h"

enum {
    HOSTS_IN_CELL = 32 /* characters */
};

struct view {
    const struct invocation *invocation;
    const json_t *request;
    GTimeZone *zone;
};

/* Whether the member is just this text. */
bool has_text(const json_t *object, const char *key, const char *text);

/* A member for a cell: a number, or a time as instant_local() writes it. */
struct short_text number_cell(const json_t *object, const char *key);
struct short_text time_cell(const struct view *view, const json_t *object, const char *key);

/* What the object's sizes count: "node", "core" or "slot". */
const char *unit_word(const json_t *object);

/* A promise's size, in that unit. */
int64_t size_of(const json_t *object);

/* "24 cores", for a member that is counted in the object's unit. */
struct short_text amount_of(const json_t *object, const char *key);

/* "2 cores, 4G, 1 GPU", of a pool's nodes or of a slot. */
struct short_text shape_text(const json_t *shape);

/* "10 nodes", "24 cores" or "4 slots". */
struct short_text size_text(const json_t *object);

/* The same, with what each slot has. */
struct short_text size_in_full(const json_t *object);

/* Whether any item of the list under this key counts something other than nodes. */
bool has_parts(const json_t *object, const char *key);

/* A hostlist of at most `most` characters, with "..." for what is left out. NULL gives "". */
struct short_text hosts_cell(const char *hosts, size_t most);

/* A time for a sentence. */
struct short_text spoken(const struct view *view, const json_t *object, const char *key);

/* "from <start> until <end> (7d)" */
struct short_text span_of(const struct view *view, const json_t *object);

/* The first of a list of texts, with commas and then "and 12 more". The caller frees it. */
char *joined(const json_t *object, const char *key);
char *joined_up_to(const json_t *object, const char *key, size_t most);

/* Appends a blank and the word, in quotes if a shell would need them. */
void append_word(GString *line, const char *typed);

/* A command to paste, for the same database or server as this one. The caller frees it. */
char *command_for(const struct view *view, const char *name, const char *argument);

/* "<pool> <verb> 3 nodes short on <time>, beside a/x, b/y", after a lead. */
void say_conflict(const struct view *view, enum tone tone, const char *lead, const char *verb,
                  const json_t *reply);

void say_zone(const struct view *view);

#endif
