#include "server/http/listener.h"

#include <errno.h>

#include "server/http/callbacks.h"
#include "server/workers/threads.h"

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

enum {
    HEADER_BYTES = 16384, /* with the request line */
    CLOSING_CONNECTIONS = 100,
    RETRY_USEC = 10000, /* when there are no files to spare */
};

/* libmicrohttpd could do this itself, but with epoll it can abort when it is told to stop. */
static void *take_connections(void *context)
{
    const struct listener *listener = context;
    for (;;) {
        struct sockaddr_storage address;
        socklen_t size = sizeof address;
        int socket = accept(listener->socket.fd, (struct sockaddr *)&address, &size);
        if (socket >= 0)
            mhd.add_connection(listener->daemon, socket, (struct sockaddr *)&address, size);
        else if (errno == EINVAL) /* it no longer accepts */
            return NULL;
        else
            g_usleep(RETRY_USEC);
    }
}

bool listener_open(struct listener *listener, struct server *server, struct failure *failure)
{
    bool is_secure = server->certificate && !listener->socket.path;
    /* It can't start without one, though on_connection() gives each connection the newest. */
    struct pem_pair pem = is_secure ? certificate_pem(server->certificate) : (struct pem_pair){0};
    struct MHD_OptionItem tls_options[] = {
        {is_secure ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, pem.chain},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, pem.key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET |
                     MHD_ALLOW_SUSPEND_RESUME | (is_secure ? MHD_USE_TLS : 0);
    listener->daemon = mhd.start_daemon(flags, 0, NULL, NULL, on_request, server, //
                                        MHD_OPTION_CONNECTION_LIMIT,
                                        (unsigned)(MOST_CONNECTIONS + CLOSING_CONNECTIONS),       //
                                        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES, //
                                        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,      //
                                        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, server,     //
                                        MHD_OPTION_NOTIFY_COMPLETED, on_completion, server,       //
                                        MHD_OPTION_ARRAY, tls_options, MHD_OPTION_END);
    if (!listener->daemon)
        return failed(failure, FAILURE_UNAVAILABLE, "the server can't start");
    listener->acceptor = start_thread(take_connections, listener);
    return true;
}

void listener_stop_accepting(struct listener *listener)
{
    shutdown(listener->socket.fd, SHUT_RDWR);
    if (listener->daemon)
        pthread_join(listener->acceptor, NULL);
}

void listener_close(struct listener *listener)
{
    if (listener->daemon)
        mhd.stop_daemon(listener->daemon);
    listen_socket_close(&listener->socket);
}
