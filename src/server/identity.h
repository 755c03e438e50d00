/* Who is asking. Private to src/server. */
#ifndef EARMARK_SERVER_IDENTITY_H
#define EARMARK_SERVER_IDENTITY_H

#include "server/server.h"

#define NO_CREDENTIALS                                                                             \
    "there are no credentials: set EARMARK_TOKEN, or send 'Authorization: Bearer TOKEN'"

struct http_request;

/* Whose word the server takes. */
struct trust {
    const struct server_settings *settings;
    bool munge;
    GPtrArray *proxy_networks; /* GInetAddressMask */
    GArray *proxy_uids;
};

/* Clear it either way. */
bool trust_init(struct trust *trust, const struct server_settings *settings,
                struct failure *failure);
void trust_clear(struct trust *trust);

/* Gives the request's caller a user, a token that is still to be proved, or nothing if there are no
 * credentials. If they are wrong, or another site's page is asking, it answers and returns false.
 */
bool identity_read(const struct trust *trust, struct http_request *http);

/* The names of those who are admins without a token: root, the server's own user and --admins. The
 * caller drops the list. */
json_t *identity_admins(const struct server_settings *settings);

/* Whether that may have to ask munged, or look up a user. */
bool identity_may_wait(const struct http_request *http);

#endif
