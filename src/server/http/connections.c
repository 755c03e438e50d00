#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for ucred
#include "server/http/connections.h"

#include <glib.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "server/workers/threads.h"

enum {
    SWEEP_USEC = 250000,
    OTHER_FILES = 200, /* the database's, and those of connections that are closing */
    MOST_ROOM = 128 << 20,
    LAST_CALL_SECONDS = 1, /* for a new connection's first request, once the server is stopping */
};

struct connection {
    GList place; /* in `open`, until it is cut */
    int socket;
    struct peer peer;
    enum phase phase;
    int64_t since, deadline; /* on the monotonic clock */
    bool cut;
};

struct connections {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t sweeper;
    GQueue open;
    size_t unclosed; /* those that are open, and those that are cut */
    size_t most, room;
    atomic_bool draining;
    bool finished;
};

/* libmicrohttpd then finds the socket dead, and closes the connection. */
static void cut(struct connections *connections, struct connection *connection)
{
    shutdown(connection->socket, SHUT_RDWR);
    g_queue_unlink(&connections->open, &connection->place);
    connection->cut = true;
}

static int64_t deadline_of(const struct connections *connections,
                           const struct connection *connection)
{
    if (connections->draining && connection->phase == PHASE_IDLE)
        return connection->since;
    if (connections->draining && connection->phase == PHASE_NEW)
        return connection->since + LAST_CALL_SECONDS * G_TIME_SPAN_SECOND;
    return connection->deadline;
}

static void *sweep(void *context)
{
    struct connections *connections = context;
    pthread_mutex_lock(&connections->lock);
    while (!connections->finished) {
        int64_t now = g_get_monotonic_time();
        for (GList *next = connections->open.head; next;) {
            struct connection *connection = next->data;
            next = next->next;
            if (deadline_of(connections, connection) <= now)
                cut(connections, connection);
        }
        wait_until(&connections->changed, &connections->lock, now + SWEEP_USEC);
    }
    pthread_mutex_unlock(&connections->lock);
    return NULL;
}

struct connections *connections_create(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 2 * (rlim_t)MOST_CONNECTIONS));
    setrlimit(RLIMIT_NOFILE, &files);

    struct connections *connections = g_new0(struct connections, 1);
    connections->most =
        MIN(MOST_CONNECTIONS, files.rlim_cur - MIN(OTHER_FILES, files.rlim_cur / 2));
    connections->room = MOST_ROOM;
    waiting_init(&connections->lock, &connections->changed);
    connections->sweeper = start_thread(sweep, connections);
    return connections;
}

void connections_destroy(struct connections *connections)
{
    stop_thread(connections->sweeper, &connections->lock, &connections->changed,
                &connections->finished);
    waiting_clear(&connections->lock, &connections->changed);
    g_free(connections);
}

static struct peer peer_of(int socket)
{
    struct peer peer = {.name = "-"};
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    if (getpeername(socket, (struct sockaddr *)&address, &size) != 0)
        return peer;
    if (address.ss_family != AF_UNIX) {
        getnameinfo((struct sockaddr *)&address, size, peer.name, sizeof peer.name, NULL, 0,
                    NI_NUMERICHOST);
        return peer;
    }
    struct ucred credentials = {0};
    size = sizeof credentials;
    peer.is_local = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0;
    peer.uid = credentials.uid;
    g_snprintf(peer.name, sizeof peer.name, "unix:%u", peer.uid);
    return peer;
}

static void make_way(struct connections *connections)
{
    struct connection *slowest = NULL;
    for (GList *place = connections->open.head; place; place = place->next) {
        struct connection *connection = place->data;
        if (connection->phase != PHASE_WORK && (!slowest || connection->since < slowest->since))
            slowest = connection;
    }
    if (slowest)
        cut(connections, slowest);
}

static void enter(struct connection *connection, enum phase phase)
{
    int64_t seconds = phase == PHASE_IDLE ? IDLE_SECONDS : PATIENCE_SECONDS;
    connection->phase = phase;
    connection->since = g_get_monotonic_time();
    connection->deadline =
        phase == PHASE_WORK ? INT64_MAX : connection->since + seconds * G_USEC_PER_SEC;
}

struct connection *connection_open(struct connections *connections, int socket)
{
    struct connection *connection = g_new0(struct connection, 1);
    *connection =
        (struct connection){.place.data = connection, .socket = socket, .peer = peer_of(socket)};
    enter(connection, PHASE_NEW);
    pthread_mutex_lock(&connections->lock);
    g_queue_push_tail_link(&connections->open, &connection->place);
    connections->unclosed++;
    if (connections->open.length > connections->most)
        make_way(connections);
    pthread_mutex_unlock(&connections->lock);
    return connection;
}

void connection_close(struct connections *connections, struct connection *connection)
{
    pthread_mutex_lock(&connections->lock);
    if (!connection->cut)
        cut(connections, connection);
    connections->unclosed--;
    if (connections->draining)
        pthread_cond_broadcast(&connections->changed);
    pthread_mutex_unlock(&connections->lock);
    g_free(connection);
}

const struct peer *connection_peer(const struct connection *connection)
{
    return &connection->peer;
}

void connection_enter(struct connections *connections, struct connection *connection,
                      enum phase phase)
{
    pthread_mutex_lock(&connections->lock);
    enter(connection, phase);
    if (connections->draining)
        pthread_cond_broadcast(&connections->changed);
    pthread_mutex_unlock(&connections->lock);
}

void connection_allow(struct connections *connections, struct connection *connection, size_t bytes)
{
    pthread_mutex_lock(&connections->lock);
    connection->deadline += (int64_t)bytes * G_USEC_PER_SEC / LEAST_BYTES_A_SECOND;
    pthread_mutex_unlock(&connections->lock);
}

size_t connections_count(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    size_t count = connections->open.length;
    pthread_mutex_unlock(&connections->lock);
    return count;
}

bool connections_take_room(struct connections *connections, size_t bytes)
{
    pthread_mutex_lock(&connections->lock);
    bool fits = bytes <= connections->room;
    connections->room -= fits ? bytes : 0;
    pthread_mutex_unlock(&connections->lock);
    return fits;
}

void connections_give_room(struct connections *connections, size_t bytes)
{
    pthread_mutex_lock(&connections->lock);
    connections->room += bytes;
    pthread_mutex_unlock(&connections->lock);
}

void connections_drain(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    connections->draining = true;
    pthread_cond_broadcast(&connections->changed);
    while (connections->unclosed > 0)
        pthread_cond_wait(&connections->changed, &connections->lock);
    pthread_mutex_unlock(&connections->lock);
}

bool connections_draining(struct connections *connections)
{
    return connections->draining;
}
