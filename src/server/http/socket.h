/* A socket that takes connections. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_SOCKET_H
#define EARMARK_SERVER_HTTP_SOCKET_H

#include "base/failure.h"

struct listen_socket {
    int fd;
    char *url;
    char *path;      /* of a Unix socket, or else NULL */
    bool is_exposed; /* beyond this machine */
};

/* The address is HOST:PORT, a PORT on loopback, or unix:PATH. Port 0 is any that is free. */
bool listen_socket_open(struct listen_socket *listening, const char *address, bool tls,
                        struct failure *failure);

/* Also removes a Unix socket's file. */
void listen_socket_close(struct listen_socket *listening);

#endif
