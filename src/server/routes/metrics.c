#include "server/routes/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/json.h"
#include "server/delivery/notifier.h"
#include "server/http/request.h"

enum {
    STATUSES = 600
};

/* In microseconds. */
static const int64_t bounds[] = {250, 1000, 2500, 10000, 25000, 100000, 250000, 1000000, 10000000};

struct route_counts {
    int64_t by_status[STATUSES];
    int64_t within[G_N_ELEMENTS(bounds)];
    int64_t count, microseconds;
};

struct metrics {
    pthread_mutex_t lock;
    GTree *tallies; /* by route */
    GHashTable
        *scrapers; /* the digests of the tokens that were good when last they could be tried */
    int64_t started;
};

struct metrics *metrics_create(void)
{
    struct metrics *metrics = g_new0(struct metrics, 1);
    pthread_mutex_init(&metrics->lock, NULL);
    metrics->tallies = g_tree_new_full(compare_keys, NULL, NULL, g_free);
    metrics->scrapers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    metrics->started = g_get_real_time() / G_USEC_PER_SEC;
    return metrics;
}

void metrics_destroy(struct metrics *metrics)
{
    g_tree_unref(metrics->tallies);
    g_hash_table_unref(metrics->scrapers);
    pthread_mutex_destroy(&metrics->lock);
    g_free(metrics);
}

void metrics_count(struct metrics *metrics, const char *route, unsigned status,
                   int64_t microseconds)
{
    pthread_mutex_lock(&metrics->lock);
    struct route_counts *tally = g_tree_lookup(metrics->tallies, route);
    if (!tally) {
        tally = g_new0(struct route_counts, 1);
        g_tree_insert(metrics->tallies, (void *)route, tally);
    }
    tally->by_status[status % STATUSES]++;
    tally->count++;
    tally->microseconds += microseconds;
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++)
        tally->within[i] += microseconds <= bounds[i];
    pthread_mutex_unlock(&metrics->lock);
}

static void declare(GString *text, const char *name, const char *type, const char *help)
{
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_lone(GString *text, const char *name, const char *type, const char *help,
                     double value)
{
    declare(text, name, type, help);
    g_string_append_printf(text, "%s %.15g\n", name, value);
}

static gboolean add_counts(void *route, void *value, void *text)
{
    const struct route_counts *tally = value;
    for (int status = 0; status < STATUSES; status++)
        if (tally->by_status[status])
            g_string_append_printf(text,
                                   "earmark_requests_total{op=\"%s\",status=\"%d\"} %" PRId64 "\n",
                                   (char *)route, status, tally->by_status[status]);
    return FALSE;
}

static gboolean add_times(void *route, void *value, void *text)
{
    const struct route_counts *tally = value;
    const char *op = route;
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++)
        g_string_append_printf(text,
                               "earmark_request_seconds_bucket{op=\"%s\",le=\"%g\"} %" PRId64 "\n",
                               op, (double)bounds[i] / G_USEC_PER_SEC, tally->within[i]);
    g_string_append_printf(text,
                           "earmark_request_seconds_bucket{op=\"%s\",le=\"+Inf\"} %" PRId64 "\n"
                           "earmark_request_seconds_sum{op=\"%s\"} %.6f\n"
                           "earmark_request_seconds_count{op=\"%s\"} %" PRId64 "\n",
                           op, tally->count, op, (double)tally->microseconds / G_USEC_PER_SEC, op,
                           tally->count);
    return FALSE;
}

static void add_requests(GString *text, struct metrics *metrics)
{
    pthread_mutex_lock(&metrics->lock);
    declare(text, "earmark_requests_total", "counter", "Requests, by operation and HTTP status.");
    g_tree_foreach(metrics->tallies, add_counts, text);
    declare(text, "earmark_request_seconds", "histogram", "How long requests took.");
    g_tree_foreach(metrics->tallies, add_times, text);
    pthread_mutex_unlock(&metrics->lock);
}

static GString *label_of(const char *name)
{
    GString *label = g_string_new(name);
    g_string_replace(label, "\\", "\\\\", 0);
    g_string_replace(label, "\"", "\\\"", 0);
    return label;
}

static void add_followers(GString *text, const json_t *pools)
{
    g_autoptr(json_t) clusters = json_object();
    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        if (text_of(pool, "cluster"))
            json_object_set(clusters, text_of(pool, "cluster"), json_object_get(pool, "follower"));
    }
    g_autoptr(GString) times = g_string_new(NULL);
    declare(text, "earmark_follower_up", "gauge",
            "Whether a follower has lately seen the cluster.");
    declare(times, "earmark_follower_seen_timestamp_seconds", "gauge", "When one last did.");
    const char *cluster = NULL;
    json_t *follower = NULL;
    json_object_foreach (clusters, cluster, follower) {
        g_autoptr(GString) name = label_of(cluster);
        int64_t seen = time_of(follower, "seen");
        g_string_append_printf(text, "earmark_follower_up{cluster=\"%s\"} %d\n", name->str,
                               !flag_of(follower, "silent"));
        g_string_append_printf(
            times, "earmark_follower_seen_timestamp_seconds{cluster=\"%s\"} %" PRId64 "\n",
            name->str, seen == NEVER ? 0 : seen);
    }
    g_string_append(text, times->str);
}

/* The states are members of the pool itself or, given a key, of what it has under that. */
static void add_use(GString *text, const char *metric, const json_t *pools, const char *key)
{
    static const char *const states[] = {"leased", "reserved", "down", "free", "stranded"};
    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        const json_t *use = key ? json_object_get(pool, key) : pool;
        g_autoptr(GString) name = label_of(text_of(pool, "pool"));
        for (size_t j = 0; use && j < G_N_ELEMENTS(states) - (key == NULL); j++)
            g_string_append_printf(text, "%s{pool=\"%s\",state=\"%s\"} %" PRId64 "\n", metric,
                                   name->str, states[j], number_of(use, states[j]));
    }
}

static void add_pools(GString *text, const json_t *pools)
{
    declare(text, "earmark_pool_nodes", "gauge", "Each pool's nodes now, by state.");
    add_use(text, "earmark_pool_nodes", pools, NULL);
    declare(text, "earmark_pool_gpus", "gauge", "Each pool's GPUs now, by state.");
    add_use(text, "earmark_pool_gpus", pools, "gpu_use");
}

static void add_deliveries(GString *text, const struct server *server)
{
    g_autoptr(json_t) reply =
        dispatcher_ask_as_admin(server->dispatcher, json_pack("{ss}", "op", "notify.list"));
    int64_t failing = 0;
    int64_t dropped = 0;
    for (size_t i = 0; i < count_of(reply, "subscriptions"); i++) {
        failing += number_of(item_of(reply, "subscriptions", i), "failures") > 0;
        dropped += number_of(item_of(reply, "subscriptions", i), "dropped");
    }
    add_lone(text, "earmark_messages_sent_total", "counter", "Mails and posts that were delivered.",
             (double)notifier_count(server->notifier, false));
    add_lone(text, "earmark_messages_failed_total", "counter", "Tries at those that failed.",
             (double)notifier_count(server->notifier, true));
    add_lone(text, "earmark_subscriptions_failing", "gauge",
             "Subscriptions whose last message failed.", (double)failing);
    add_lone(text, "earmark_notices_dropped", "gauge",
             "Notices that were given up on, after a day.", (double)dropped);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / G_USEC_PER_SEC;
}

static void add_process(GString *text, const struct metrics *metrics)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    add_lone(text, "process_cpu_seconds_total", "counter", "Time spent computing.",
             seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    add_lone(text, "process_start_time_seconds", "gauge", "When the server started.",
             (double)metrics->started);
    g_autofree char *pages = NULL;
    if (g_file_get_contents("/proc/self/statm", &pages, NULL, NULL))
        add_lone(text, "process_resident_memory_bytes", "gauge", "Memory in use.",
                 g_ascii_strtod(pages + strcspn(pages, " "), NULL) * getpagesize());
}

/* Notes what the reply shows of the caller's token, and returns whether it was last found good. */
static bool remember_token(const struct http_request *http, const json_t *reply)
{
    struct metrics *metrics = http->server->metrics;
    const char *digest = http->caller.digest;
    pthread_mutex_lock(&metrics->lock);
    if (http->user && *digest)
        g_hash_table_add(metrics->scrapers, g_strdup(digest));
    else if (g_strcmp0(text_of(reply, "error"), failure_code_name(FAILURE_UNAVAILABLE)) != 0)
        g_hash_table_remove(metrics->scrapers, digest);
    bool good = g_hash_table_contains(metrics->scrapers, digest);
    pthread_mutex_unlock(&metrics->lock);
    return good;
}

static void add_others(GString *text, struct server *server, const json_t *pools)
{
    add_requests(text, server->metrics);
    add_lone(text, "earmark_connections", "gauge", "Open connections.",
             (double)connections_count(server->connections));
    add_lone(text, "earmark_lingering_requests", "gauge",
             "Requests that are slow, or waiting for one that is or for the feed.",
             dispatcher_waiting(server->dispatcher));
    add_lone(text, "earmark_calendars", "gauge",
             "Calendars in memory: one for each pool, and the copies of slow requests.",
             dispatcher_calendars(server->dispatcher));
    add_pools(text, pools);
    add_followers(text, pools);
    add_deliveries(text, server);
    add_process(text, server->metrics);
}

void metrics_route(struct http_request *http)
{
    g_autoptr(json_t) request = json_pack("{ss}", "op", "pool.list");
    g_autoptr(json_t) reply = http_ask(http, request);
    if (!remember_token(http, reply) && !http->user) {
        http_answer_reply(http, reply);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    add_lone(text, "earmark_database_up", "gauge", "Whether the database answers.",
             flag_of(reply, "ok"));
    /* The token may since have been revoked, so it gets no more than /healthz tells anyone. */
    if (http->user)
        add_others(text, http->server, json_object_get(reply, "pools"));
    http_answer(http, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text->str,
                text->len);
}
