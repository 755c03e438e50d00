/* Where a cluster's API server is, and who to be there. */
#ifndef EARMARK_FOLLOW_KUBERNETES_KUBECONFIG_H
#define EARMARK_FOLLOW_KUBERNETES_KUBECONFIG_H

#include "base/failure.h"
#include "base/json.h"

/* Each text may be NULL, except the server's URL. Certificates and the key are PEM. */
struct kube_login {
    char *context; /* the one that was used */
    char *server, *server_name, *proxy;
    bool insecure; /* the server's certificate is not checked */
    char *authority, *certificate, *key, *token;
    int64_t
        good_until; /* when it should be read again, since tokens and certificates are renewed */
};

/* Looks where kubectl does: in the file, if one is given; in those of $KUBECONFIG; in
 * ~/.kube/config; or else at the pod's service account. `context` may be NULL. It runs the user's
 * exec plugin, if there is one. Clear the login either way. */
bool kube_login_read(struct kube_login *login, const char *file, const char *context,
                     struct failure *failure);
void kube_login_clear(struct kube_login *login);

/* An RFC 3339 time, or NEVER. It takes NULL. */
int64_t kube_time(const char *text);

#endif
