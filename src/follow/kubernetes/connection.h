/* Requests to a cluster's API server.
 *
 * One fails as FAILURE_NOT_FOUND; as FAILURE_REFUSED if the object has changed, a listing has
 * expired or a disruption budget is in the way; as FAILURE_INVALID if the server won't do this one;
 * and as FAILURE_UNAVAILABLE if it can't be reached, is too busy or doesn't know the caller.
 */
#ifndef EARMARK_FOLLOW_KUBERNETES_CONNECTION_H
#define EARMARK_FOLLOW_KUBERNETES_CONNECTION_H

#include "follow/kubernetes/documents.h"

struct kube_connection;

/* It reads the kubeconfig, as kube_login_read() does, but asks nothing yet. */
struct kube_connection *kube_connect(const char *file, const char *context,
                                     struct failure *failure);
void kube_disconnect(struct kube_connection *connection);

/* Takes over the body, which may be NULL, and is a merge patch for PATCH. The caller owns the
 * reply. */
json_t *kube_request(struct kube_connection *connection, const char *method, const char *path,
                     json_t *body, struct failure *failure);

/* The bulk of most kinds of object. */
extern const struct unwanted_member unwanted_in_any[];

/* Takes the objects one at a time, so that no more than a page of them is in memory. */
struct kube_reader {
    void (*begin)(void *context); /* forgets what it has read; a listing may begin anew */
    void (*take)(const json_t *object, bool is_gone, void *context);
    void *context;
    const struct unwanted_member *unwanted; /* in the objects; or NULL */
    char *version;                          /* of what it has read; its own to free */
    int pages;                              /* of the last listing */
};

/* The path may have a query. */
bool kube_list(struct kube_connection *connection, const char *path, struct kube_reader *reader,
               struct failure *failure);

/* The same, for few and small objects. The caller owns the list. */
json_t *kube_list_all(struct kube_connection *connection, const char *path,
                      struct failure *failure);

/* Takes what has changed since the reader's version, which lasts a second. After a failure, list
 * again. */
bool kube_catch_up(struct kube_connection *connection, const char *path, struct kube_reader *reader,
                   struct failure *failure);

#endif
