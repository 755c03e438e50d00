#include "server/http/listener.h"

#include <errno.h>

#include "server/http/callbacks.h"
#include "server/workers/threads.h"

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

enum {
    HEADER_BYTES = 16384, /* with the request line */
    CLOSING_LINKS = 100,
    RETRY_USEC = 10000, /* when there are no files to spare */
};

/* libmicrohttpd could do this itself, but with epoll it can abort when it is told to stop. */
static void *take_connections(void *context)
{
    const struct door *door = context;
    for (;;) {
        struct sockaddr_storage address;
        socklen_t size = sizeof address;
        int socket = accept(door->listener.socket, (struct sockaddr *)&address, &size);
        if (socket >= 0)
            mhd.add_connection(door->daemon, socket, (struct sockaddr *)&address, size);
        else if (errno == EINVAL) /* it is barred */
            return NULL;
        else
            g_usleep(RETRY_USEC);
    }
}

bool door_open(struct door *door, struct house *house, const struct tls *tls,
               struct failure *failure)
{
    bool is_secure = tls->certificate && !door->listener.path;
    struct MHD_OptionItem tls_options[] = {
        {is_secure ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, tls->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET |
                     MHD_ALLOW_SUSPEND_RESUME | (is_secure ? MHD_USE_TLS : 0);
    door->daemon =
        mhd.start_daemon(flags, 0, NULL, NULL, on_request, house,                             //
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)(MOST_LINKS + CLOSING_LINKS), //
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES,            //
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, house,                  //
                         MHD_OPTION_URI_LOG_CALLBACK, on_request_line, house,                 //
                         MHD_OPTION_NOTIFY_COMPLETED, on_completion, house,                   //
                         MHD_OPTION_ARRAY, tls_options, MHD_OPTION_END);
    if (!door->daemon && is_secure)
        return invalid(failure, "TLS can't start: the key must be the certificate's own, and have "
                                "no passphrase");
    if (!door->daemon)
        return failed(failure, FAILURE_UNAVAILABLE, "the server can't start");
    door->keeper = start_thread(take_connections, door);
    return true;
}

void door_bar(struct door *door)
{
    shutdown(door->listener.socket, SHUT_RDWR);
    if (door->daemon)
        pthread_join(door->keeper, NULL);
}

void door_close(struct door *door)
{
    if (door->daemon)
        mhd.stop_daemon(door->daemon);
    listener_close(&door->listener);
}
