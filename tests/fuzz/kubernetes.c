/* Targets for Kubernetes' objects and for kubeconfigs. This file stands in for libcurl, so the
 * input is the API server's answers, and nothing is sent. */
#include "follow/kubernetes/kubernetes.h"

#include <string.h>

#include "client/libcurl.h"
#include "follow/kubernetes/kubeconfig.h"
#include "fuzz.h"

#define KUBECONFIG                                                                                 \
    "{current-context: a, contexts: [{name: a, context: {cluster: a}}],"                           \
    " clusters: [{name: a, cluster: {server: 'http://cluster.invalid'}}]}"

/* A line such as {"pods":PAGE} answers a path that ends so, and a further one has the next page.
 * Those of "watch" are events. A write is answered with its body. */
static struct {
    char **lines, **page;
    const char *url, *method, *body;
    GString *reply;
    long status;
} server;

/* clang-tidy 14 sees va_start() only in the first file that it is given.
 * NOLINTBEGIN(clang-analyzer-valist.Uninitialized) */
static CURLcode set_option(CURL *curl, CURLoption option, ...)
{
    (void)curl;
    va_list value;
    va_start(value, option);
    if (option == CURLOPT_URL)
        server.url = va_arg(value, const char *);
    else if (option == CURLOPT_CUSTOMREQUEST)
        server.method = va_arg(value, const char *);
    else if (option == CURLOPT_POSTFIELDS)
        server.body = va_arg(value, const char *);
    else if (option == CURLOPT_WRITEDATA)
        server.reply = va_arg(value, GString *);
    va_end(value);
    return CURLE_OK;
}

static CURLcode get_info(CURL *curl, CURLINFO info, ...)
{
    (void)curl;
    va_list place;
    va_start(place, info);
    if (info == CURLINFO_RESPONSE_CODE)
        *va_arg(place, long *) = server.status;
    va_end(place);
    return CURLE_OK;
}
/* NOLINTEND(clang-analyzer-valist.Uninitialized) */

/* Appends the first answer of that name from this line on, and returns the line after it. */
static char **append_answer(char **line, const char *name)
{
    g_autofree char *prefix = g_strconcat("{\"", name, "\":", NULL);
    for (; *line; line++) {
        if (!g_str_has_prefix(*line, prefix) || !g_str_has_suffix(*line, "}"))
            continue;
        const char *answer = *line + strlen(prefix);
        g_string_append_len(server.reply, answer, (gssize)strlen(answer) - 1);
        g_string_append_c(server.reply, '\n');
        return line + 1;
    }
    return NULL;
}

static CURLcode perform(CURL *curl)
{
    (void)curl;
    g_autofree char *path = g_strndup(server.url, strcspn(server.url, "?"));
    const char *query = server.url + strlen(path);
    server.status = 200;
    if (!g_str_equal(server.method, "GET")) {
        g_string_append(server.reply, server.body ? server.body : "{}");
    } else if (g_str_has_prefix(query, "?watch=")) {
        for (char **line = server.lines; line;)
            line = append_answer(line, "watch");
    } else {
        bool goes_on = server.page && strstr(query, "&continue=");
        server.page = append_answer(goes_on ? server.page : server.lines, strrchr(path, '/') + 1);
        server.status = server.page ? 200 : 404;
    }
    return CURLE_OK;
}

static struct backend *open_backend(void)
{
    static struct kubernetes_settings settings = {.notice = 600};
    if (!settings.kubeconfig)
        settings.kubeconfig = scratch_file("kubeconfig", KUBECONFIG, strlen(KUBECONFIG));
    libcurl.easy_setopt = set_option;
    libcurl.easy_getinfo = get_info;
    libcurl.easy_perform = perform;
    struct backend *backend = kubernetes_backend(&settings, &(struct failure){0});
    REQUIRE(backend);
    return backend;
}

static void drop_naively(json_t *value)
{
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member) {
        const struct unwanted_member *unwanted = unwanted_in_any;
        while (unwanted->key && !g_str_equal(unwanted->key, key))
            unwanted++;
        if (unwanted->key && (json_is_object(member) || json_is_array(member)))
            put_number(value, key, 0);
        else
            drop_naively(member);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        drop_naively(json_array_get(value, i));
}

/* Passing over some members must alter no other. */
static void check_dropping(const char *line)
{
    g_autoptr(GString) text = g_string_new(line);
    drop_members(text, unwanted_in_any);
    g_autoptr(json_t) whole = json_loads(line, 0, NULL);
    g_autoptr(json_t) rest = json_loads(text->str, 0, NULL);
    drop_naively(whole);
    drop_naively(rest);
    REQUIRE(!whole || json_equal(whole, rest));
}

static void check_objects(const struct kube *kube)
{
    struct kube_amounts none = {0};
    for (guint i = 0; i < kube->nodes->len; i++) {
        const struct kube_node *node = kube->nodes->pdata[i];
        REQUIRE(amounts_fit(none, node->room) && amounts_fit(node->room, node->allocatable));
    }
    FOR_EACH_VALUE (const struct pod, pod, kube->pods) {
        REQUIRE(amounts_fit(none, pod->use) && amounts_fit(none, pod->tickets) && pod->grace > 0 &&
                pod->start <= real_now());
        (void)pod_protection(kube, pod, NOW);
    }
}

static bool observe(void)
{
    struct failure failure = {0};
    struct follower *follower = follower_create(NULL, open_backend(), &quiet_following);
    struct step step;
    bool ok = accepted(step_open(&step, follower, &failure), &failure);
    if (ok) {
        check_observed(step.cluster);
        check_objects(kube_of(&step));
    }
    step_close(&step);
    follower_destroy(follower);
    return ok;
}

/* One step makes the pools, and another carries out what the lines that are requests ask. */
static void follow(void)
{
    struct failure failure = {0};
    struct earmark *earmark = site_open_empty();
    struct follower *follower = follower_create(earmark, open_backend(), &quiet_following);
    accepted(follower_step(follower, &(int64_t){0}, &failure), &failure);
    for (char **line = server.lines; *line; line++)
        if (g_str_has_prefix(*line, "{\"op\":\"reserve\"") && !strstr(*line, "\"now\":"))
            json_decref(site_answer(earmark, client_exchange(*line, strlen(*line))));
    accepted(follower_step(follower, &(int64_t){0}, &failure), &failure);
    follower_destroy(follower);
    site_close(earmark);
}

static void fuzz_kubernetes(const struct input *input)
{
    g_auto(GStrv) lines = g_strsplit(input->text, "\n", 0);
    for (char **line = lines; *line; line++)
        check_dropping(*line);
    server.lines = lines;
    server.page = NULL;
    if (observe() && strstr(input->text, "{\"op\":"))
        follow();
}

/* Only files in the scratch folder may be read. */
static bool names_other_folder(const char *text, size_t length)
{
    g_autoptr(json_t) documents = documents_from_yaml(text, length, &(struct failure){0});
    g_autofree char *json = documents ? client_dump(documents) : g_strdup("");
    return g_regex_match_simple("(authority|certificate|key|File)\":\"(\\\\.|[^\"])*(/|\\.\\.)",
                                json, G_REGEX_RAW, 0);
}

/* What follows a line with $ is the output of the user's plugin. */
static void fuzz_kubeconfig(const struct input *input)
{
    struct failure failure = {0};
    struct kube_login login;
    const char *plugin = strstr(input->text, "\n$ ");
    size_t length = plugin ? (size_t)(plugin - input->text) : input->size;
    if (names_other_folder(input->text, length))
        return;
    g_autofree char *path = scratch_file("kubeconfig", input->text, length);
    replay_commands(plugin ? plugin : "");
    if (accepted(kube_login_read(&login, path, NULL, &failure), &failure)) {
        REQUIRE(g_str_has_prefix(login.server, "https:") || (!login.token && !login.key));
        REQUIRE(!login.certificate == !login.key && !(login.token && strpbrk(login.token, "\r\n")));
    }
    kube_login_clear(&login);
}

const struct target kubernetes_targets[] = {
    {"kubernetes", fuzz_kubernetes, .takes_json = true},
    {"kubeconfig", .run = fuzz_kubeconfig},
    {0},
};
