/* A socket that takes connections. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_SOCKET_H
#define EARMARK_SERVER_HTTP_SOCKET_H

#include "base/failure.h"

struct listener {
    int socket;
    char *url;
    char *path;      /* of a Unix socket, or else NULL */
    bool is_exposed; /* beyond this machine */
};

/* The address is HOST:PORT, a PORT on loopback, or unix:PATH. Port 0 is any that is free. */
bool listener_open(struct listener *listener, const char *address, bool tls,
                   struct failure *failure);

/* Also removes a Unix socket's file. */
void listener_close(struct listener *listener);

#endif
