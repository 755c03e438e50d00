/* The portal's files, which web/meson.build builds into the program. */
#include <gio/gio.h>
#include <string.h>

#include "server/route.h"

#define RESOURCES "/earmark/web"

/* Only the page's own files and the API, never markup made from text, and never in a frame. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const char *type_of(const char *path)
{
    static const struct {
        const char *suffix, *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(path, types[i].suffix))
            return types[i].type;
    return NULL;
}

bool portal_route(struct http_request *http)
{
    const char *path = g_str_equal(http->path, "/") ? "/index.html" : http->path;
    const char *type = type_of(path);
    if (!type || !g_str_equal(http->method, "GET"))
        return false;
    g_autofree char *name = g_strconcat(RESOURCES, path, NULL);
    g_autoptr(GBytes) file = g_resources_lookup_data(name, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);
    if (!file)
        return false;

    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA1, file);
    g_autofree char *tag = g_strdup_printf("\"%s\"", digest);
    const char *known = http_header(http, "If-None-Match");
    bool unchanged = known && strstr(known, tag);
    http_answer(http, unchanged ? 304 : 200, type, g_bytes_get_data(file, NULL),
                unchanged ? 0 : g_bytes_get_size(file));
    http_add_header(http, "ETag", tag);
    /* A browser asks each time, so that it never mixes the files of two versions. */
    http_add_header(http, "Cache-Control", "no-cache");
    http_add_header(http, "Content-Security-Policy", POLICY);
    http_add_header(http, "Cross-Origin-Opener-Policy", "same-origin");
    http_add_header(http, "Cross-Origin-Resource-Policy", "same-origin");
    http_add_header(http, "Referrer-Policy", "same-origin");
    return true;
}
