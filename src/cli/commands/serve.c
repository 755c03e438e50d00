/* `serve`: runs the server until it is told to stop. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/ask.h"
#include "cli/terminal.h"
#include "server/server.h"

enum {
    REFRESH_MS = 1000
};

#define FIELD(member, type, ...) FIELD_OF(struct server_settings, member, FIELD_##type, __VA_ARGS__)

static const struct field serve_fields[] = {
    FIELD(listen, LABELS, "HOST:PORT, PORT or unix:PATH (default: " USUAL_ADDRESS ")"),
    FIELD(tls_cert, TEXT, "a PEM file of the certificate and its chain, to serve HTTPS"),
    FIELD(tls_key, TEXT, "a PEM file of its key (default: the same file)"),
    FIELD(munge, FLAG, "take MUNGE credentials"),
    FIELD(munge_socket, TEXT, "take them, and ask the munged at this socket"),
    FIELD(proxy, LABELS, "trust this sign-on proxy: an address, ADDRESS/BITS or unix:USER"),
    FIELD(proxy_header, LABEL, "where it names the user (default: " USUAL_PROXY_HEADER ")"),
    FIELD(proxy_groups_header, LABEL, "where it lists the user's groups, with commas between"),
    FIELD(admins, LABELS, "users who are admins by a Unix socket, MUNGE or the proxy"),
    FIELD(yarn_trust_user_name, FLAG, "believe YARN's user.name, which anyone can forge"),
    FIELD(yarn_project, NAME, "the project of YARN's reservations (default: the user's name)"),
    FIELD(smtp, TEXT, "send mail through smtp://HOST:PORT, with STARTTLS, or smtps://HOST:PORT"),
    FIELD(smtp_from, TEXT, "the address that mail comes from"),
    FIELD(smtp_user, TEXT, "sign in there as this user"),
    FIELD(smtp_password_file, TEXT, "with the password in the first line of this file"),
    FIELD(smtp_ca, TEXT, "a PEM file of the authority that signed its certificate"),
    FIELD(smtp_plain, FLAG, "send without TLS, as to a relay on this machine"),
    FIELD(test_clock, FLAG, "let requests set the time with `now`"),
    {0},
};

static void announce_start(const struct server *server)
{
    for (size_t i = 0; server_url(server, i); i++)
        say("Listening on %s", server_url(server, i));
    (void)fflush(stdout);
}

/* Standard output may be a full pipe, so the announcement waits until there is room for it. */
static void await_stop(struct server *server, int signals)
{
    struct pollfd watched[] = {{signals, POLLIN, 0}, {STDOUT_FILENO, POLLOUT, 0}};
    while (!watched[0].revents) {
        if (poll(watched, G_N_ELEMENTS(watched), REFRESH_MS) > 0 && watched[1].revents) {
            announce_start(server);
            watched[1].fd = -1;
        }
        server_refresh(server);
    }
}

static bool serve(const struct server_settings *settings, const sigset_t *stops,
                  struct failure *failure)
{
    int signals = signalfd(-1, stops, SFD_CLOEXEC);
    if (signals < 0)
        return failed(failure, FAILURE_UNAVAILABLE, "the server can't start: %s",
                      g_strerror(errno));
    struct server *server = server_start(settings, failure);
    bool started = server != NULL;
    if (started) {
        await_stop(server, signals);
        server_stop(server);
    }
    close(signals);
    return started;
}

static enum exit_status run_serve(const struct invocation *invocation, json_t *request,
                                  struct failure *failure)
{
    struct server_settings settings = {.now = invocation_value(invocation, "now")};
    if (!fields_read(serve_fields, request, NULL, &settings, failure))
        return EXIT_BAD_REQUEST;
    g_autofree char *database = ask_database(invocation, failure);
    if (!database)
        return EXIT_BAD_REQUEST;
    settings.database = database;

    /* Every thread inherits this, which leaves the signals to await_stop(). */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    (void)signal(SIGPIPE, SIG_IGN);

    if (serve(&settings, &stops, failure))
        return EXIT_DONE;
    /* Telling of the failure may block. */
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL);
    return EXIT_BAD_REQUEST;
}

static const struct tool serve_tool = {
    .usage =
        {
            .name = "serve",
            .summary = "Answer over HTTP: the API, the portal and YARN's reservations",
            .example = "serve --listen 127.0.0.1:7447 --listen unix:/run/earmark/earmark.sock",
            .fields = serve_fields,
        },
    .run = run_serve,
};

const struct tool *const server_tools[] = {&serve_tool, NULL};
