#include "follow/kubernetes/kubeconfig.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/text.h"
#include "follow/cluster.h"
#include "follow/kubernetes/documents.h"
#include "follow/process.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

int64_t kube_time(const char *text)
{
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    return time ? g_date_time_to_unix(time) : NEVER;
}

/* NULL if it is empty, as kubectl takes it. */
static const char *setting(const json_t *object, const char *key)
{
    const char *text = text_of(object, key);
    return text && *text ? text : NULL;
}

static bool read_file(const char *path, char **text, size_t *length, struct failure *failure)
{
    struct stat status;
    g_autoptr(GError) error = NULL;
    if (stat(path, &status) == 0 && (status.st_size > MAX_REQUEST_BYTES || S_ISCHR(status.st_mode)))
        return invalid(failure, "%s is no file of at most 16 MiB", quote(path).text);
    return g_file_get_contents(path, text, length, &error) ||
           invalid(failure, "%s", error->message);
}

/* The first file to have a name has its way. Each entry remembers the folder that its paths are
 * relative to. */
static bool merge_file(json_t *merged, const char *path, struct failure *failure)
{
    static const char *const kinds[] = {"cluster", "user", "context"};
    g_autofree char *text = NULL;
    size_t length = 0;
    if (!read_file(path, &text, &length, failure))
        return false;
    g_autoptr(json_t) documents = documents_from_yaml(text, length, failure);
    if (!documents)
        return failed_in(failure, "%s", path);
    const json_t *file = json_array_get(documents, json_is_null(json_array_get(documents, 0)));
    if (file && !json_is_object(file))
        return invalid(failure, "%s is not a kubeconfig", path);
    g_autofree char *folder = g_path_get_dirname(path);
    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
        struct short_text list = short_text_of("%ss", kinds[k]);
        json_t *known = json_object_get(merged, kinds[k]);
        for (size_t i = 0; i < count_of(file, list.text); i++) {
            const char *name = text_of(item_of(file, list.text, i), "name");
            if (!name || json_object_get(known, name))
                continue;
            json_t *entry = put_object(known, name);
            json_object_update(entry, json_object_get(item_of(file, list.text, i), kinds[k]));
            put(entry, "folder", json_string_nocheck(folder));
        }
    }
    if (!setting(merged, "current-context"))
        put_text(merged, "current-context", text_of(file, "current-context"));
    return true;
}

static char *path_in(const json_t *entry, const char *path)
{
    g_autofree char *folder = g_canonicalize_filename(text_of(entry, "folder"), NULL);
    return g_canonicalize_filename(path, folder);
}

/* From KEY-data, or else from the file that KEY names. */
static bool read_pem(const json_t *entry, const char *key, char **pem, struct failure *failure)
{
    const char *data = setting(entry, short_text_of("%s-data", key).text);
    if (data) {
        gsize length = 0;
        g_autofree guchar *bytes = g_base64_decode(data, &length);
        *pem = g_strndup((const char *)bytes, length);
    } else if (setting(entry, key)) {
        g_autofree char *path = path_in(entry, setting(entry, key));
        if (!read_file(path, pem, NULL, failure))
            return failed_in(failure, "%s", key);
    } else {
        return true;
    }
    return (*pem && strstr(*pem, "-----BEGIN ")) ||
           invalid(failure, "%s%s is not PEM", key, data ? "-data" : "");
}

static char *plugin_input(const struct kube_login *login, const json_t *exec)
{
    g_autoptr(json_t) input = json_pack("{ss ss? s{sb}}", "kind", "ExecCredential", "apiVersion",
                                        text_of(exec, "apiVersion"), "spec", "interactive", false);
    if (flag_of(exec, "provideClusterInfo")) {
        json_t *cluster = put_object(json_object_get(input, "spec"), "cluster");
        put_text(cluster, "server", login->server);
        g_autofree char *authority =
            login->authority
                ? g_base64_encode((const guchar *)login->authority, strlen(login->authority))
                : NULL;
        put_text(cluster, "certificate-authority-data", authority);
    }
    return json_dumps(input, JSON_COMPACT);
}

static GStrv plugin_environment(const struct kube_login *login, const json_t *exec)
{
    char *input = plugin_input(login, exec);
    GStrv environment = g_environ_setenv(g_get_environ(), "KUBERNETES_EXEC_INFO", input, TRUE);
    free(input);
    for (size_t i = 0; i < count_of(exec, "env"); i++) {
        const char *name = setting(item_of(exec, "env", i), "name");
        const char *value = text_of(item_of(exec, "env", i), "value");
        if (name && value && !strchr(name, '='))
            environment = g_environ_setenv(environment, name, value, TRUE);
    }
    return environment;
}

static bool run_plugin(struct kube_login *login, const json_t *user, struct failure *failure)
{
    const json_t *exec = json_object_get(user, "exec");
    const char *command = setting(exec, "command");
    if (!command)
        return invalid(failure, "its exec has no command");
    g_autofree char *program = strchr(command, '/') ? path_in(user, command) : g_strdup(command);
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, program);
    for (size_t i = 0; i < count_of(exec, "args"); i++)
        g_ptr_array_add(argv, (char *)json_string_value(item_of(exec, "args", i)));
    if (g_ptr_array_find(argv, NULL, NULL))
        return invalid(failure, "each of its exec's args must be text");
    g_ptr_array_add(argv, NULL);
    g_auto(GStrv) environment = plugin_environment(login, exec);
    struct finished finished;
    if (!process_run((const char *const *)argv->pdata, environment, &finished, failure))
        return false;
    g_autofree char *output = finished.output;
    g_autofree char *errors = finished.errors;
    g_autoptr(json_t) answer = finished.succeeded ? json_loads(output, 0, NULL) : NULL;
    const json_t *status = json_object_get(answer, "status");
    login->token = g_strdup(setting(status, "token"));
    login->certificate = g_strdup(setting(status, "clientCertificateData"));
    login->key = g_strdup(setting(status, "clientKeyData"));
    int64_t expiry = kube_time(text_of(status, "expirationTimestamp"));
    login->good_until = expiry == NEVER ? NEVER : expiry - MINUTE;
    return login->token || login->certificate ||
           failed(failure, FAILURE_UNAVAILABLE, "%s gave no credential: %s", program,
                  quote(g_strstrip(errors)).text);
}

static bool read_user(struct kube_login *login, const json_t *user, struct failure *failure)
{
    static const char *const unsupported[] = {"auth-provider", "username", "as"};
    for (size_t i = 0; i < G_N_ELEMENTS(unsupported); i++)
        if (setting(user, unsupported[i]) || json_is_object(json_object_get(user, unsupported[i])))
            return invalid(failure, "it has '%s'; use a token, a client certificate or exec",
                           unsupported[i]);
    if (json_is_object(json_object_get(user, "exec")))
        return run_plugin(login, user, failure);
    if (setting(user, "tokenFile")) {
        g_autofree char *path = path_in(user, setting(user, "tokenFile"));
        if (!read_file(path, &login->token, NULL, failure))
            return failed_in(failure, "tokenFile");
    } else {
        login->token = g_strdup(setting(user, "token"));
    }
    return read_pem(user, "client-certificate", &login->certificate, failure) &&
           read_pem(user, "client-key", &login->key, failure);
}

static bool check_credentials(struct kube_login *login, struct failure *failure)
{
    for (const char *at = login->token ? g_strstrip(login->token) : ""; *at; at++)
        if (!g_ascii_isgraph(*at))
            return invalid(failure, "its token has a blank or a stray character in it");
    return !login->certificate == !login->key ||
           invalid(failure, "it has only one of a client certificate and its key");
}

static bool read_cluster(struct kube_login *login, const json_t *cluster, struct failure *failure)
{
    const char *server = setting(cluster, "server");
    if (!server)
        return invalid(failure, "it has no server");
    login->server = g_strconcat(strstr(server, "://") ? "" : "https://", server, NULL);
    if (!g_str_has_prefix(login->server, "https://") && !g_str_has_prefix(login->server, "http://"))
        return invalid(failure, "its server must begin with https://");
    while (g_str_has_suffix(login->server, "/"))
        login->server[strlen(login->server) - 1] = '\0';
    login->server_name = g_strdup(setting(cluster, "tls-server-name"));
    login->proxy = g_strdup(setting(cluster, "proxy-url"));
    login->insecure = flag_of(cluster, "insecure-skip-tls-verify");
    return read_pem(cluster, "certificate-authority", &login->authority, failure);
}

static const json_t *entry_named(const json_t *merged, const char *kind, const char *name,
                                 struct failure *failure)
{
    const json_t *entry = name ? json_object_get(json_object_get(merged, kind), name) : NULL;
    if (!entry && name)
        failure_set(failure, FAILURE_INVALID, "it has no %s %s", kind, quote(name).text);
    else if (!entry)
        failure_set(failure, FAILURE_INVALID, "it doesn't say which %s to use", kind);
    return entry;
}

static bool read_context(struct kube_login *login, const json_t *merged, const char *name,
                         struct failure *failure)
{
    login->context = g_strdup(name ? name : setting(merged, "current-context"));
    const json_t *context = entry_named(merged, "context", login->context, failure);
    const json_t *cluster =
        context ? entry_named(merged, "cluster", setting(context, "cluster"), failure) : NULL;
    if (!cluster)
        return false;
    if (!read_cluster(login, cluster, failure))
        return failed_in(failure, "cluster %s", quote(setting(context, "cluster")).text);
    /* Like kubectl, it sends no secret in the clear. */
    if (!setting(context, "user") || !g_str_has_prefix(login->server, "https://"))
        return true;
    const json_t *user = entry_named(merged, "user", setting(context, "user"), failure);
    return user && ((read_user(login, user, failure) && check_credentials(login, failure)) ||
                    failed_in(failure, "user %s", quote(setting(context, "user")).text));
}

static bool read_service_account(struct kube_login *login, struct failure *failure)
{
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST");
    const char *port = g_getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !port)
        return invalid(failure,
                       "there is no kubeconfig; name one with --kubeconfig or $KUBECONFIG");
    login->server =
        g_strdup_printf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    return (read_file(SERVICE_ACCOUNT "token", &login->token, NULL, failure) &&
            read_file(SERVICE_ACCOUNT "ca.crt", &login->authority, NULL, failure) &&
            check_credentials(login, failure)) ||
           failed_in(failure, "the pod's service account");
}

bool kube_login_read(struct kube_login *login, const char *file, const char *context,
                     struct failure *failure)
{
    *login = (struct kube_login){.good_until = real_now() + MINUTE};
    g_autoptr(json_t) merged = json_pack("{s{} s{} s{}}", "cluster", "user", "context");
    const char *listed = g_getenv("KUBECONFIG");
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".kube", "config", NULL);
    bool is_listed = listed && *listed;
    g_auto(GStrv) paths = g_strsplit(file        ? file
                                     : is_listed ? listed
                                                 : usual,
                                     ":", is_listed && !file ? 0 : 1);
    bool found = false;
    for (char **path = paths; *path; path++) {
        if (!file && !g_file_test(*path, G_FILE_TEST_EXISTS))
            continue;
        if (!merge_file(merged, *path, failure))
            return false;
        found = true;
    }
    if (found)
        return read_context(login, merged, context, failure) || failed_in(failure, "kubeconfig");
    return is_listed ? invalid(failure, "$KUBECONFIG is %s, but there is no such file",
                               quote(listed).text)
                     : read_service_account(login, failure);
}

void kube_login_clear(struct kube_login *login)
{
    char *texts[] = {login->server,      login->server_name, login->proxy, login->authority,
                     login->certificate, login->key,         login->token, login->context};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    *login = (struct kube_login){0};
}
