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
    OTHER_FILES = 200, /* the database's, and those of links that are closing */
    MOST_ROOM = 128 << 20,
    LAST_CALL_SECONDS = 1, /* for a new link's first request, once the server is stopping */
};

struct link {
    GList place; /* in `open`, until it is cut */
    int socket;
    struct peer peer;
    enum phase phase;
    int64_t since, deadline; /* on the monotonic clock */
    bool cut;
};

struct links {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t sweeper;
    GQueue open;
    size_t unclosed; /* those that are open, and those that are cut */
    size_t most, room;
    atomic_bool draining;
    bool finished;
};

/* libmicrohttpd then finds the socket dead, and closes the link. */
static void cut(struct links *links, struct link *link)
{
    shutdown(link->socket, SHUT_RDWR);
    g_queue_unlink(&links->open, &link->place);
    link->cut = true;
}

static int64_t deadline_of(const struct links *links, const struct link *link)
{
    if (links->draining && link->phase == PHASE_IDLE)
        return link->since;
    if (links->draining && link->phase == PHASE_NEW)
        return link->since + LAST_CALL_SECONDS * G_TIME_SPAN_SECOND;
    return link->deadline;
}

static void *sweep(void *context)
{
    struct links *links = context;
    pthread_mutex_lock(&links->lock);
    while (!links->finished) {
        int64_t now = g_get_monotonic_time();
        for (GList *next = links->open.head; next;) {
            struct link *link = next->data;
            next = next->next;
            if (deadline_of(links, link) <= now)
                cut(links, link);
        }
        wait_until(&links->changed, &links->lock, now + SWEEP_USEC);
    }
    pthread_mutex_unlock(&links->lock);
    return NULL;
}

struct links *links_create(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 2 * (rlim_t)MOST_LINKS));
    setrlimit(RLIMIT_NOFILE, &files);

    struct links *links = g_new0(struct links, 1);
    links->most = MIN(MOST_LINKS, files.rlim_cur - MIN(OTHER_FILES, files.rlim_cur / 2));
    links->room = MOST_ROOM;
    waiting_init(&links->lock, &links->changed);
    links->sweeper = start_thread(sweep, links);
    return links;
}

void links_destroy(struct links *links)
{
    pthread_mutex_lock(&links->lock);
    links->finished = true;
    pthread_cond_broadcast(&links->changed);
    pthread_mutex_unlock(&links->lock);
    pthread_join(links->sweeper, NULL);
    waiting_clear(&links->lock, &links->changed);
    g_free(links);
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

static void make_way(struct links *links)
{
    struct link *slowest = NULL;
    for (GList *place = links->open.head; place; place = place->next) {
        struct link *link = place->data;
        if (link->phase != PHASE_WORK && (!slowest || link->since < slowest->since))
            slowest = link;
    }
    if (slowest)
        cut(links, slowest);
}

static void enter(struct link *link, enum phase phase)
{
    int64_t seconds = phase == PHASE_IDLE ? IDLE_SECONDS : PATIENCE_SECONDS;
    link->phase = phase;
    link->since = g_get_monotonic_time();
    link->deadline = phase == PHASE_WORK ? INT64_MAX : link->since + seconds * G_USEC_PER_SEC;
}

struct link *link_open(struct links *links, int socket)
{
    struct link *link = g_new0(struct link, 1);
    *link = (struct link){.place.data = link, .socket = socket, .peer = peer_of(socket)};
    enter(link, PHASE_NEW);
    pthread_mutex_lock(&links->lock);
    g_queue_push_tail_link(&links->open, &link->place);
    links->unclosed++;
    if (links->open.length > links->most)
        make_way(links);
    pthread_mutex_unlock(&links->lock);
    return link;
}

void link_close(struct links *links, struct link *link)
{
    pthread_mutex_lock(&links->lock);
    if (!link->cut)
        cut(links, link);
    links->unclosed--;
    if (links->draining)
        pthread_cond_broadcast(&links->changed);
    pthread_mutex_unlock(&links->lock);
    g_free(link);
}

const struct peer *link_peer(const struct link *link)
{
    return &link->peer;
}

void link_enter(struct links *links, struct link *link, enum phase phase)
{
    pthread_mutex_lock(&links->lock);
    enter(link, phase);
    if (links->draining)
        pthread_cond_broadcast(&links->changed);
    pthread_mutex_unlock(&links->lock);
}

void link_allow(struct links *links, struct link *link, size_t bytes)
{
    pthread_mutex_lock(&links->lock);
    link->deadline += (int64_t)bytes * G_USEC_PER_SEC / LEAST_BYTES_A_SECOND;
    pthread_mutex_unlock(&links->lock);
}

size_t links_count(struct links *links)
{
    pthread_mutex_lock(&links->lock);
    size_t count = links->open.length;
    pthread_mutex_unlock(&links->lock);
    return count;
}

bool links_take_room(struct links *links, size_t bytes)
{
    pthread_mutex_lock(&links->lock);
    bool fits = bytes <= links->room;
    links->room -= fits ? bytes : 0;
    pthread_mutex_unlock(&links->lock);
    return fits;
}

void links_give_room(struct links *links, size_t bytes)
{
    pthread_mutex_lock(&links->lock);
    links->room += bytes;
    pthread_mutex_unlock(&links->lock);
}

void links_drain(struct links *links)
{
    pthread_mutex_lock(&links->lock);
    links->draining = true;
    pthread_cond_broadcast(&links->changed);
    while (links->unclosed > 0)
        pthread_cond_wait(&links->changed, &links->lock);
    pthread_mutex_unlock(&links->lock);
}

bool links_draining(struct links *links)
{
    return links->draining;
}
