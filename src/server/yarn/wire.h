/* YARN's notation. A number may be a string, and a list of one may be a bare object. Both spellings
 * are read, and those are the ones written. */
#ifndef EARMARK_SERVER_YARN_WIRE_H
#define EARMARK_SERVER_YARN_WIRE_H

#include "base/json.h"
#include "base/text.h"

enum {
    MILLISECONDS = 1000 /* in a second */
};

/* Reads an integer of 64 bits. NULL text leaves `*number` as it is. */
bool yarn_parse_number(const char *name, const char *text, int64_t *number,
                       struct failure *failure);

/* A missing member is 0, or NULL. */
bool yarn_read_number(const json_t *object, const char *key, int64_t *number,
                      struct failure *failure);
bool yarn_read_text(const json_t *object, const char *key, const char **text,
                    struct failure *failure);

/* A member as a list, which the caller drops. It is empty if the member is missing. */
json_t *yarn_read_list(const json_t *object, const char *key);

void yarn_put_number(json_t *object, const char *key, int64_t number);

/* An empty list is left out. The list stays the caller's. */
void yarn_put_list(json_t *object, const char *key, json_t *list);

/* Sets a member to YARN's "resource". */
void yarn_put_resource(json_t *object, const char *key, int64_t memory, int64_t cores,
                       int64_t gpus);

/* Ids are compared by their two numbers, so this gives the one spelling that YARN would print. */
bool yarn_parse_id(const char *text, struct short_text *id, struct failure *failure);

/* The second number is random, since servers share no counter. */
struct short_text yarn_new_id(void);

/* The name of GPUs among a resource's "resourceInformations". */
#define YARN_GPUS "yarn.io/gpu"

#endif
