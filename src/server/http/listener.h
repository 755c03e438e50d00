/* An address that the server answers on, with a thread that takes connections and another,
 * libmicrohttpd's, that reads and writes them all. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_LISTENER_H
#define EARMARK_SERVER_HTTP_LISTENER_H

#include <pthread.h>

#include "server/http/request.h"
#include "server/http/socket.h"

/* In PEM form. Both are NULL if there is no TLS. */
struct tls {
    char *certificate, *key;
};

struct door {
    struct listener listener;
    struct MHD_Daemon *daemon; /* NULL until it is open */
    pthread_t keeper;
};

/* The listener is open, and the door must not move afterwards. */
bool door_open(struct door *door, struct house *house, const struct tls *tls,
               struct failure *failure);

/* Whoever connects from now on is refused at once, and can try another server. */
void door_bar(struct door *door);

/* It must be barred, and no connection may be paused. */
void door_close(struct door *door);

#endif
