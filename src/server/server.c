#include "server/server.h"

#include "base/ranges.h"
#include "server/delivery/notifier.h"
#include "server/http/listener.h"

static bool read_tls(struct server *server, const struct server_settings *settings,
                     struct failure *failure)
{
    if (!settings->tls_cert)
        return !settings->tls_key || invalid(failure, "--tls-key needs --tls-cert");
    const char *key = settings->tls_key ? settings->tls_key : settings->tls_cert;
    server->certificate = certificate_load(settings->tls_cert, key, failure);
    return server->certificate != NULL;
}

static bool add_listener(struct server *server, const char *address, struct failure *failure)
{
    struct listener listener = {0};
    if (!listen_socket_open(&listener.socket, address, server->certificate, failure))
        return false;
    g_array_append_val(server->listeners, listener);
    if (listener.socket.is_exposed && !server->certificate)
        access_log_say(server->log,
                       "warning: %s has no TLS, so tokens cross the network in the clear",
                       listener.socket.url);
    return true;
}

static bool add_listeners(struct server *server, const json_t *addresses, struct failure *failure)
{
    for (size_t i = 0; i < json_array_size(addresses); i++)
        if (!add_listener(server, json_string_value(json_array_get(addresses, i)), failure))
            return false;
    return server->listeners->len > 0 || add_listener(server, USUAL_ADDRESS, failure);
}

static bool start(struct server *server, const struct server_settings *settings,
                  struct failure *failure)
{
    if (!trust_init(&server->trust, settings, failure) || !read_tls(server, settings, failure))
        return false;
    if (settings->now && !settings->test_clock.value)
        return invalid(failure, "now: a server takes it only with --test-clock");
    server->notifier = notifier_create(settings, failure);
    if (!server->notifier || !add_listeners(server, settings->listen, failure))
        return false;
    server->dispatcher = dispatcher_create(settings->database, settings->now, server->log, failure);
    if (!server->dispatcher)
        return false;
    FOR_EACH (struct listener, listener, server->listeners)
        if (!listener_open(listener, server, failure))
            return false;
    notifier_start(server->notifier, server->dispatcher);
    return true;
}

struct server *server_start(const struct server_settings *settings, struct failure *failure)
{
    if (!libmhd_load(failure))
        return NULL;
    /* Jansson would otherwise choose its seed on whichever threads come first. */
    json_object_seed(0);
    struct server *server = g_new0(struct server, 1);
    *server = (struct server){
        .settings = settings,
        .listeners = g_array_new(FALSE, FALSE, sizeof(struct listener)),
        .log = access_log_create(),
        .connections = connections_create(),
        .metrics = metrics_create(),
        .suspensions = suspensions_create(),
    };
    if (start(server, settings, failure))
        return server;
    server_stop(server);
    return NULL;
}

const char *server_url(const struct server *server, size_t index)
{
    return index < server->listeners->len
               ? g_array_index(server->listeners, struct listener, index).socket.url
               : NULL;
}

void server_refresh(struct server *server)
{
    if (server->certificate)
        certificate_refresh(server->certificate, server->log);
}

void server_stop(struct server *server)
{
    FOR_EACH (struct listener, listener, server->listeners)
        listener_stop_accepting(listener);
    if (server->dispatcher)
        dispatcher_stop_waiting(server->dispatcher);
    connections_drain(server->connections);
    suspensions_close(server->suspensions);
    FOR_EACH (struct listener, listener, server->listeners)
        listener_close(listener);
    notifier_destroy(server->notifier);
    dispatcher_destroy(server->dispatcher);
    access_log_destroy(server->log);
    suspensions_destroy(server->suspensions);
    connections_destroy(server->connections);
    metrics_destroy(server->metrics);
    trust_clear(&server->trust);
    g_array_unref(server->listeners);
    certificate_destroy(server->certificate);
    g_free(server);
}
