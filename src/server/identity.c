#include "server/identity.h"

#include <gio/gio.h>
#include <munge.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/serving/tokens.h"
#include "base/text.h"
#include "client/remote.h"
#include "server/http/request.h"

enum {
    ACCOUNT_BYTES = 16384
};

static bool add_proxy(struct trust *trust, const char *text, struct failure *failure)
{
    if (g_str_has_prefix(text, "unix:")) {
        const struct passwd *account = getpwnam(text + strlen("unix:"));
        if (account)
            g_array_append_val(trust->proxy_uids, account->pw_uid);
        return account || invalid(failure, "proxy: %s names no user", quote(text).text);
    }
    GInetAddressMask *network = g_inet_address_mask_new_from_string(text, NULL);
    if (network)
        g_ptr_array_add(trust->proxy_networks, network);
    return network || invalid(failure, "proxy: %s is not like 10.0.0.7, 10.0.0.0/24 or unix:USER",
                              quote(text).text);
}

bool trust_init(struct trust *trust, const struct server_settings *settings,
                struct failure *failure)
{
    *trust = (struct trust){settings, settings->munge.value || settings->munge_socket,
                            g_ptr_array_new_with_free_func(g_object_unref),
                            g_array_new(FALSE, FALSE, sizeof(uid_t))};
    if (settings->proxy_header && json_array_size(settings->proxy) == 0)
        return invalid(failure, "--proxy-header needs --proxy, to say whose word to take");
    if (settings->proxy_groups_header && json_array_size(settings->proxy) == 0)
        return invalid(failure, "--proxy-groups-header needs --proxy, to say whose word to take");
    for (size_t i = 0; i < json_array_size(settings->proxy); i++)
        if (!add_proxy(trust, json_string_value(json_array_get(settings->proxy, i)), failure))
            return false;
    return true;
}

void trust_clear(struct trust *trust)
{
    g_ptr_array_unref(trust->proxy_networks);
    g_array_unref(trust->proxy_uids);
}

static bool take_name(const struct trust *trust, struct http_request *http, const char *user)
{
    struct failure failure;
    if (!text_check_label(user, &failure))
        return http_reject(http, MHD_HTTP_UNAUTHORIZED, "the user's name: %s", failure.message);
    struct caller *caller = &http->caller;
    g_strlcpy(caller->user, user, sizeof caller->user);
    const json_t *admins = trust->settings->admins;
    for (size_t i = 0; i < json_array_size(admins); i++)
        caller->admin |= g_str_equal(json_string_value(json_array_get(admins, i)), user);
    return true;
}

/* Root and the server's own user could open the database anyway. */
static bool take_uid(const struct trust *trust, struct http_request *http, uid_t uid)
{
    char buffer[ACCOUNT_BYTES];
    struct passwd account;
    struct passwd *found = NULL;
    if (getpwuid_r(uid, &account, buffer, sizeof buffer, &found) != 0 || !found)
        return http_reject(http, MHD_HTTP_UNAUTHORIZED, "the server knows no user with the ID %u",
                           uid);
    if (!take_name(trust, http, account.pw_name))
        return false;
    http->caller.admin |= uid == 0 || uid == geteuid();
    return true;
}

json_t *identity_admins(const struct server_settings *settings)
{
    json_t *names = settings->admins ? json_deep_copy(settings->admins) : json_array();
    const uid_t uids[] = {0, geteuid()};
    for (size_t i = 0; i < G_N_ELEMENTS(uids); i++) {
        char buffer[ACCOUNT_BYTES];
        struct passwd account;
        struct passwd *found = NULL;
        if (getpwuid_r(uids[i], &account, buffer, sizeof buffer, &found) == 0 && found &&
            text_check_label(account.pw_name, &(struct failure){0}))
            json_array_append_new(names, json_string(account.pw_name));
    }
    return names;
}

static bool take_munge(const struct trust *trust, struct http_request *http, const char *credential)
{
    munge_ctx_t context = munge_ctx_create();
    if (trust->settings->munge_socket)
        munge_ctx_set(context, MUNGE_OPT_SOCKET, trust->settings->munge_socket);
    void *payload = NULL;
    int length = 0;
    uid_t uid = 0;
    munge_err_t error = munge_decode(credential, context, &payload, &length, &uid, NULL);
    bool is_ours = length == 0 || (length == (int)strlen(MUNGE_PAYLOAD) &&
                                   memcmp(payload, MUNGE_PAYLOAD, (size_t)length) == 0);
    free(payload);
    munge_ctx_destroy(context);
    if (error == EMUNGE_SOCKET || error == EMUNGE_TIMEOUT)
        return http_reject(http, MHD_HTTP_SERVICE_UNAVAILABLE, "the server can't reach munged");
    if (error != EMUNGE_SUCCESS || !is_ours)
        return http_reject(http, MHD_HTTP_UNAUTHORIZED, "the MUNGE credential is not good: %s",
                           error ? munge_strerror(error) : "it was made for another service");
    return take_uid(trust, http, uid);
}

/* What follows the scheme, or NULL if the header has another. */
static const char *after_scheme(const char *header, const char *scheme)
{
    size_t length = strlen(scheme);
    if (g_ascii_strncasecmp(header, scheme, length) != 0 || header[length] != ' ')
        return NULL;
    return header + length + strspn(header + length, " ");
}

static bool is_proxy(const struct trust *trust, const struct peer *peer)
{
    for (guint i = 0; peer->is_local && i < trust->proxy_uids->len; i++)
        if (g_array_index(trust->proxy_uids, uid_t, i) == peer->uid)
            return true;
    if (peer->is_local || trust->proxy_networks->len == 0)
        return false;
    g_autoptr(GInetAddress) address = g_inet_address_new_from_string(peer->name);
    for (guint i = 0; address && i < trust->proxy_networks->len; i++)
        if (g_inet_address_mask_matches(trust->proxy_networks->pdata[i], address))
            return true;
    return false;
}

struct header_count {
    const char *name;
    int count;
};

static enum MHD_Result count_header(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    (void)value;
    struct header_count *tally = context;
    tally->count += g_ascii_strcasecmp(name, tally->name) == 0;
    return MHD_YES;
}

/* A proxy that adds its header, and leaves the client's own, must not let the client choose. */
static bool read_proxys_header(struct http_request *http, const char *name, const char **value)
{
    struct header_count tally = {name, 0};
    mhd.get_connection_values(http->handle, MHD_HEADER_KIND, count_header, &tally);
    *value = http_header(http, name);
    return tally.count <= 1 || http_reject(http, MHD_HTTP_UNAUTHORIZED, "%s is given twice", name);
}

static bool take_proxys_word(const struct trust *trust, struct http_request *http)
{
    const char *header = trust->settings->proxy_header;
    const char *groups_header = trust->settings->proxy_groups_header;
    const char *user = NULL;
    if (!read_proxys_header(http, header ? header : USUAL_PROXY_HEADER, &user) ||
        (groups_header && !read_proxys_header(http, groups_header, &http->caller.groups)))
        return false;
    http->by_proxy = true;
    return !user || !*user || take_name(trust, http, user);
}

static bool names_host(const char *origin, const char *host)
{
    const char *slashes = strstr(origin, "://");
    return slashes && host && g_ascii_strcasecmp(slashes + strlen("://"), host) == 0;
}

/* Only a browser can set Sec-Fetch-Site. An older one, or one on plain HTTP, gives just Origin. */
static bool is_from_other_site(const struct http_request *http)
{
    const char *site = http_header(http, "Sec-Fetch-Site");
    if (site)
        return !g_str_equal(site, "same-origin") && !g_str_equal(site, "none");
    const char *origin = http_header(http, "Origin");
    return origin && !names_host(origin, http_header(http, "Host")) &&
           !names_host(origin, http_header(http, "X-Forwarded-Host"));
}

bool identity_may_wait(const struct http_request *http)
{
    const char *header = http_header(http, "Authorization");
    return header ? !after_scheme(header, "Bearer") : connection_peer(http->connection)->is_local;
}

static bool take_token(const struct trust *trust, struct http_request *http)
{
    const char *header = http_header(http, "Authorization");
    const char *token = header ? after_scheme(header, "Bearer") : NULL;
    /* A proxy may pass on the token of its own sign-on. */
    if (!token || (!g_str_has_prefix(token, TOKEN_PREFIX) &&
                   is_proxy(trust, connection_peer(http->connection))))
        return false;
    token_present(&http->caller, token);
    return true;
}

bool identity_read(const struct trust *trust, struct http_request *http)
{
    if (is_from_other_site(http))
        return http_reject(http, MHD_HTTP_FORBIDDEN, "another site's page may not ask");
    if (take_token(trust, http))
        return true;
    const char *header = http_header(http, "Authorization");
    const char *credential = header && trust->munge ? after_scheme(header, "MUNGE") : NULL;
    const struct peer *peer = connection_peer(http->connection);
    if (credential)
        return take_munge(trust, http, credential);
    if (is_proxy(trust, peer))
        return take_proxys_word(trust, http);
    if (header)
        return http_reject(http, MHD_HTTP_UNAUTHORIZED,
                           "this server takes only 'Authorization: Bearer TOKEN'%s",
                           trust->munge ? " and 'Authorization: MUNGE CREDENTIAL'" : "");
    /* What a browser or a proxy sends through the socket is not the wish of the peer's user. */
    bool relayed = http_is_from_page(http) || http_header(http, "X-Forwarded-For") ||
                   http_header(http, "Forwarded");
    return !peer->is_local || relayed || take_uid(trust, http, peer->uid);
}
