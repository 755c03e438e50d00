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
    MOST_LINKS = 2000,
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

struct links;
struct link;

/* Raises the process's limit on open files, if it needs to and can. */
struct links *links_create(void);

/* Every link must be closed. */
void links_destroy(struct links *links);

/* The socket stays the caller's, who must keep it open until link_close(). */
struct link *link_open(struct links *links, int socket);
void link_close(struct links *links, struct link *link);

const struct peer *link_peer(const struct link *link);

/* Starts the phase's time. */
void link_enter(struct links *links, struct link *link, enum phase phase);

/* Gives the transfer more time, for so many bytes. */
void link_allow(struct links *links, struct link *link, size_t bytes);

size_t links_count(struct links *links);

/* Takes room for a large body, from what all may hold together. */
bool links_take_room(struct links *links, size_t bytes);
void links_give_room(struct links *links, size_t bytes);

/* Closes the links as they fall idle, and returns when none is left. */
void links_drain(struct links *links);
bool links_draining(struct links *links);

#endif
