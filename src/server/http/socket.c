#include "server/http/socket.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

static bool start(struct listen_socket *listening, const struct sockaddr *address, socklen_t size,
                  struct failure *failure)
{
    int on = 1;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && address->sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0) {
        listening->fd = fd;
        return true;
    }
    failure_set(failure, FAILURE_UNAVAILABLE, "%s", g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return false;
}

/* Whether the file is the socket of a server that was killed. */
static bool is_abandoned(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool refused = fd >= 0 && connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 &&
                   errno == ECONNREFUSED;
    if (fd >= 0)
        close(fd);
    return refused;
}

static bool open_unix(struct listen_socket *listening, const char *path, struct failure *failure)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!*path ||
        g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return invalid(failure, "a socket's path has 1 to %zu bytes", sizeof address.sun_path - 1);
    if (is_abandoned(&address))
        unlink(path);
    if (!start(listening, (struct sockaddr *)&address, sizeof address, failure))
        return false;
    /* Anyone may connect, since the kernel says who they are. */
    chmod(path, S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH);
    listening->path = g_canonicalize_filename(path, NULL);
    listening->url = g_strconcat("unix:", listening->path, NULL);
    return true;
}

static void describe(struct listen_socket *listening, bool tls)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(listening->fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    listening->url = g_strdup_printf(strchr(host, ':') ? "%s://[%s]:%s" : "%s://%s:%s",
                                     tls ? "https" : "http", host, port);
    listening->is_exposed = !g_str_has_prefix(host, "127.") && !g_str_equal(host, "::1");
}

static bool open_tcp(struct listen_socket *listening, const char *text, bool tls,
                     struct failure *failure)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    if (!g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL))
        return invalid(failure, "it is not like 127.0.0.1:7447, [::1]:7447, 7447 or unix:PATH");
    g_autofree char *host =
        colon > text ? g_strndup(text, (size_t)(colon - text)) : g_strdup("127.0.0.1");
    g_strstrip(g_strdelimit(host, "[]", ' '));
    struct addrinfo *found = NULL;
    int error = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error)
        return invalid(failure, "%s", gai_strerror(error));
    /* Of a name with both kinds of address, such as localhost, IPv4 is the one that all can reach.
     */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    bool started = start(listening, chosen->ai_addr, chosen->ai_addrlen, failure);
    freeaddrinfo(found);
    if (started)
        describe(listening, tls);
    return started;
}

static const char *after(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

bool listen_socket_open(struct listen_socket *listening, const char *address, bool tls,
                        struct failure *failure)
{
    *listening = (struct listen_socket){0};
    bool is_unix = g_str_has_prefix(address, "unix:") || *address == '/';
    const char *path = after(address, g_str_has_prefix(address, "unix:///") ? "unix://" : "unix:");
    return (is_unix ? open_unix(listening, path, failure)
                    : open_tcp(listening, after(address, tls ? "https://" : "http://"), tls,
                               failure)) ||
           failed_in(failure, "can't listen on %s", quote(address).text);
}

void listen_socket_close(struct listen_socket *listening)
{
    close(listening->fd);
    if (listening->path)
        unlink(listening->path);
    g_free(listening->path);
    g_free(listening->url);
}
