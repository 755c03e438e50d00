/* The HTTP server. Each address that it listens on has a thread, which reads requests, hands them
 * to the dispatcher, and writes the replies. */
#ifndef EARMARK_SERVER_SERVER_H
#define EARMARK_SERVER_SERVER_H

#include "api/field.h"

#define USUAL_ADDRESS "127.0.0.1:7447"
#define USUAL_PROXY_HEADER "X-Remote-User"

/* The options of `serve`. All that they point to must outlast the server. */
struct server_settings {
    const char *database, *now;
    json_t *listen, *proxy, *admins;
    const char *tls_cert, *tls_key, *munge_socket, *proxy_header, *proxy_groups_header,
        *yarn_project;
    const char *smtp, *smtp_from, *smtp_user, *smtp_password_file, *smtp_ca;
    struct number munge, yarn_trust_user_name, test_clock, smtp_plain;
};

struct server;

/* It is answering by the time this returns. */
struct server *server_start(const struct server_settings *settings, struct failure *failure);

/* Where it listens. NULL after the last. */
const char *server_url(const struct server *server, size_t index);

/* Takes up a renewed certificate. The thread that started the server calls it now and then. */
void server_refresh(struct server *server);

/* Takes no more requests, finishes those that are under way, and frees the server. */
void server_stop(struct server *server);

#endif
