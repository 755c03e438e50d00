/* The open connections. Each has a deadline for whatever it is doing, past which it is closed, and
 * when there are too many the one that has kept the server waiting longest makes way. Private to
 * src/server. */
#ifndef EARMARK_SERVER_HTTP_CONNECTIONS_H
#define EARMARK_SERVER_HTTP_CONNECTIONS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MOST_CONNECTIONS = 2000,
    IDLE_SECONDS = 60,           /* between requests */
    PATIENCE_SECONDS = 10,       /* for a first request, for headers, and for a body either way, */
    LEAST_BYTES_A_SECOND = 65536 /* which earns more time at this rate */
};

struct peer {
    bool is_local; /* on a Unix socket */
    uid_t uid;     /* if so */
    char name[INET6_ADDRSTRLEN];
};

enum phase {
    PHASE_NEW,
    PHASE_IDLE,
    PHASE_TRANSFER, /* of a request or of its answer */
    PHASE_WORK,
};

struct connections;
struct connection;

/* Raises the process's limit on open files, if it needs to and can. */
struct connections *connections_create(void);

/* Every connection must be closed. */
void connections_destroy(struct connections *connections);

/* The socket stays the caller's, who must keep it open until connection_close(). */
struct connection *connection_open(struct connections *connections, int socket);
void connection_close(struct connections *connections, struct connection *connection);

const struct peer *connection_peer(const struct connection *connection);

/* Starts the phase's time. */
void connection_enter(struct connections *connections, struct connection *connection,
                      enum phase phase);

/* Gives the transfer more time, for so many bytes. */
void connection_allow(struct connections *connections, struct connection *connection, size_t bytes);

size_t connections_count(struct connections *connections);

/* Takes room for a large body, from what all may hold together. */
bool connections_take_room(struct connections *connections, size_t bytes);
void connections_give_room(struct connections *connections, size_t bytes);

/* Closes the connections as they fall idle, and returns when none is left. */
void connections_drain(struct connections *connections);
bool connections_draining(struct connections *connections);

#endif
