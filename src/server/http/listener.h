/* An address that the server answers on, with a thread that takes connections and another,
 * libmicrohttpd's, that reads and writes them all. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_LISTENER_H
#define EARMARK_SERVER_HTTP_LISTENER_H

#include <pthread.h>

#include "server/http/request.h"
#include "server/http/socket.h"

struct listener {
    struct listen_socket socket;
    struct MHD_Daemon *daemon; /* NULL until it is open */
    pthread_t acceptor;
};

/* Its socket is open, and the listener must not move afterwards. */
bool listener_open(struct listener *listener, struct server *server, struct failure *failure);

/* Whoever connects from now on is refused at once, and can try another server. */
void listener_stop_accepting(struct listener *listener);

/* It must have stopped accepting, and no connection may be suspended. */
void listener_close(struct listener *listener);

#endif
