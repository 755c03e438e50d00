/* Kubernetes' objects and files as JSON, for which its YAML is only another spelling. */
#ifndef EARMARK_FOLLOW_KUBERNETES_DOCUMENTS_H
#define EARMARK_FOLLOW_KUBERNETES_DOCUMENTS_H

#include "base/failure.h"
#include "base/json.h"

/* A list of the text's documents, which the caller owns. The text is UTF-8, or UTF-16 with a byte
 * order mark. A scalar is a string, unless it is a bare true, false or null. */
json_t *documents_from_yaml(const char *text, size_t length, struct failure *failure);

/* The member at a path such as "metadata.name", or NULL. */
json_t *member_at(const json_t *object, const char *path);

/* The same, if it is a string. */
const char *text_at(const json_t *object, const char *path);

#endif
