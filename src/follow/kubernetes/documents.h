/* Kubernetes' objects and files as JSON, for which its YAML is only another spelling. */
#ifndef EARMARK_FOLLOW_KUBERNETES_DOCUMENTS_H
#define EARMARK_FOLLOW_KUBERNETES_DOCUMENTS_H

#include "base/failure.h"
#include "base/json.h"

/* A list of the text's documents, which the caller owns. The text is UTF-8, or UTF-16 with a byte
 * order mark. A scalar is a string, unless it is a bare true, false or null. */
json_t *documents_from_yaml(const char *text, size_t length, struct failure *failure);

/* A member that is not needed, unless its JSON has this text. That may be NULL. */
struct unwanted_member {
    const char *key, *unless;
};

/* Puts 0 in place of each list or object under one of these keys, at any depth; NULL is the last
 * key. Most of a pod is of no use, and passing over it is twenty times quicker than parsing it. */
void drop_members(GString *json, const struct unwanted_member *members);

/* Parses the objects in a list's `items` one at a time, and takes them out of the text, up to any
 * that is not one. Each then stays in the processor's cache, and the next has its memory. */
void take_items(GString *json, void (*take)(const json_t *item, void *context), void *context);

/* The member at a path such as "metadata.name", or NULL. */
json_t *member_at(const json_t *object, const char *path);

/* The same, if it is a string. */
const char *text_at(const json_t *object, const char *path);

#endif
