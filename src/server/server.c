#include "server/server.h"

#include <stdio.h>
#include <string.h>

#include "base/ranges.h"
#include "base/text.h"
#include "server/http/listener.h"

struct server {
    struct house house;
    GArray *doors;
    struct tls tls;
};

static bool read_pem(const char *option, const char *path, const char *kind, char **text,
                     struct failure *failure)
{
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, text, NULL, &error))
        return invalid(failure, "%s: %s", option, error->message);
    return strstr(*text, short_text_of("%s-----", kind).text) ||
           invalid(failure, "%s: %s has no %s in PEM form", option, quote(path).text, kind);
}

static bool read_tls(struct server *server, const struct server_settings *settings,
                     struct failure *failure)
{
    if (!settings->tls_cert)
        return !settings->tls_key || invalid(failure, "--tls-key needs --tls-cert");
    return read_pem("--tls-cert", settings->tls_cert, "CERTIFICATE", &server->tls.certificate,
                    failure) &&
           read_pem("--tls-key", settings->tls_key ? settings->tls_key : settings->tls_cert,
                    "PRIVATE KEY", &server->tls.key, failure);
}

static bool add_door(struct server *server, const char *address, struct failure *failure)
{
    struct door door = {0};
    if (!listener_open(&door.listener, address, server->tls.certificate, failure))
        return false;
    g_array_append_val(server->doors, door);
    if (door.listener.is_exposed && !server->tls.certificate)
        (void)fprintf(stderr,
                      "earmark: warning: %s has no TLS, so tokens cross the network in the clear\n",
                      door.listener.url);
    return true;
}

static bool add_doors(struct server *server, const json_t *addresses, struct failure *failure)
{
    for (size_t i = 0; i < json_array_size(addresses); i++)
        if (!add_door(server, json_string_value(json_array_get(addresses, i)), failure))
            return false;
    return server->doors->len > 0 || add_door(server, USUAL_ADDRESS, failure);
}

static bool start(struct server *server, const struct server_settings *settings, bool *created,
                  struct failure *failure)
{
    struct house *house = &server->house;
    if (!trust_init(&house->trust, settings, failure) || !read_tls(server, settings, failure))
        return false;
    if (settings->now && !house->test_clock)
        return invalid(failure, "now: a server takes it only with --test-clock");
    if (!add_doors(server, settings->listen, failure))
        return false;
    house->crew = crew_create(settings->database, settings->now, created, failure);
    if (!house->crew)
        return false;
    FOR_EACH (struct door, door, server->doors)
        if (!door_open(door, house, &server->tls, failure))
            return false;
    return true;
}

struct server *server_start(const struct server_settings *settings, bool *created,
                            struct failure *failure)
{
    if (!libmhd_load(failure))
        return NULL;
    /* Jansson would otherwise choose its seed on whichever threads come first. */
    json_object_seed(0);
    struct server *server = g_new0(struct server, 1);
    server->doors = g_array_new(FALSE, FALSE, sizeof(struct door));
    server->house = (struct house){
        .log = access_log_create(),
        .links = links_create(),
        .metrics = metrics_create(),
        .pauses = pauses_create(),
        .yarn = {settings->yarn_trust_user_name.value, settings->yarn_project},
        .test_clock = settings->test_clock.value,
    };
    if (start(server, settings, created, failure))
        return server;
    server_stop(server);
    return NULL;
}

const char *server_url(const struct server *server, size_t index)
{
    return index < server->doors->len
               ? g_array_index(server->doors, struct door, index).listener.url
               : NULL;
}

void server_stop(struct server *server)
{
    struct house *house = &server->house;
    FOR_EACH (struct door, door, server->doors)
        door_bar(door);
    if (house->crew)
        crew_stop_waiting(house->crew);
    links_drain(house->links);
    pauses_close(house->pauses);
    FOR_EACH (struct door, door, server->doors)
        door_close(door);
    crew_destroy(house->crew);
    access_log_destroy(house->log);
    pauses_destroy(house->pauses);
    links_destroy(house->links);
    metrics_destroy(house->metrics);
    trust_clear(&house->trust);
    g_array_unref(server->doors);
    g_free(server->tls.certificate);
    g_free(server->tls.key);
    g_free(server);
}
