/* Subscribing to notices by mail or webhook. */
#include <string.h>

#include "api/notices/notices.h"
#include "api/render/reply.h"
#include "api/serving/tokens.h"
#include "base/json.h"
#include "store/tables/subscriptions.h"

enum {
    ID_BYTES = 4,
    SECRET_BYTES = 24,
    MOST_FOR_ONE = 10, /* subscriptions, of a user or a project */
    MAX_URL_BYTES = 2000,
};

static bool check_webhook(const char *url, struct failure *failure)
{
    bool plain = strlen(url) <= MAX_URL_BYTES;
    for (const char *at = url; plain && *at; at++)
        plain = g_ascii_isgraph(*at);
    g_autoptr(GUri) uri = plain ? g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL) : NULL;
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    return ((g_str_equal(scheme, "https") || g_str_equal(scheme, "http")) && g_uri_get_host(uri) &&
            *g_uri_get_host(uri)) ||
           invalid(failure,
                   "webhook: it must be a URL such as https://chat.example.org/hooks/x, of at most "
                   "%d bytes",
                   MAX_URL_BYTES);
}

static bool read_events(struct call *call, const json_t *names, char **events)
{
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned seen = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int event = text_index(name, event_names);
        if (event < 0) {
            g_autofree char *known = g_strjoinv(", ", (char **)event_names);
            return invalid(call->failure, "events: %s is not one of %s", quote(name).text, known);
        }
        if (event == EVENT_AWAITS_APPROVAL && call->role != ROLE_ADMIN)
            return failed(call->failure, FAILURE_DENIED,
                          "only an admin may ask for awaits_approval");
        if (!(seen >> event & 1))
            g_string_append_printf(text, "%s%s", seen ? "," : "", event_names[event]);
        seen |= 1U << event;
    }
    *events = seen ? g_strdup(text->str) : NULL;
    return !names || seen ||
           invalid(call->failure, "events: the list is empty; leave it out for all");
}

static bool is_own(const struct call *call, const char *user)
{
    return g_strcmp0(user, call->cause.user) == 0;
}

static bool check_new(struct call *call, const struct args *args, const char *user)
{
    const struct notice_args *given = &args->notice;
    if (args->user && args->project)
        return invalid(call->failure, "user and project are both given; give one");
    if (!given->email == !given->webhook)
        return invalid(call->failure, "give either an email or a webhook");
    if (call->role != ROLE_ADMIN && (given->webhook || !is_own(call, user)))
        return failed(call->failure, FAILURE_DENIED, "only an admin may name %s",
                      given->webhook ? "a webhook" : "an address for someone else");
    if (given->webhook)
        return check_webhook(given->webhook, call->failure);
    return text_check_mail_address(given->email, call->failure) ||
           failed_in(call->failure, "email");
}

/* A webhook's path is its password, so only an admin sees more than its host. */
static void put_webhook(json_t *object, const struct call *call, const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *shown = call->role == ROLE_ADMIN
                                 ? text_without_password(url)
                                 : g_strdup_printf("%s://%s/...", uri ? g_uri_get_scheme(uri) : "",
                                                   uri ? g_uri_get_host(uri) : "");
    put_text(object, "webhook", shown);
}

static void put_subscription(json_t *object, const struct call *call,
                             const struct subscription *row)
{
    put_text(object, "subscription", row->id);
    put_text(object, row->user ? "user" : "project", row->user ? row->user : row->project);
    if (row->email)
        put_text(object, "email", row->email);
    else
        put_webhook(object, call, row->webhook);
    g_auto(GStrv) events = row->events ? g_strsplit(row->events, ",", 0) : NULL;
    put(object, "events", events ? json_array() : json_null());
    for (char **event = events; event && *event; event++)
        append_text(json_object_get(object, "events"), *event);
    put_text(object, "tz", row->zone);
    put_time(object, "sent", row->sent_at ? row->sent_at : NEVER);
    put_flag(object, "test", row->test_wanted);
    put_number(object, "failures", row->failures);
    put_number(object, "dropped", row->dropped);
    if (row->failures > 0) {
        put_text(object, "last_error", row->error);
        put_time(object, "next_try", row->next_try);
    }
}

static bool has_same_reader(const struct subscription *row, const char *user, const char *project)
{
    return g_strcmp0(row->user, user) == 0 && g_strcmp0(row->project, project) == 0;
}

/* It starts with what happens from now on. */
static struct subscription *add_new(struct call *call, const struct args *args, const char *user,
                                    GPtrArray *rows)
{
    g_autoptr(GString) id = g_string_new(NULL);
    g_autoptr(GString) secret = g_string_new(NULL);
    g_auto(notice_page_t) page = {0};
    int64_t now = call->moment.now;
    if (!secret_append(id, ID_BYTES, call->failure) ||
        !secret_append(secret, SECRET_BYTES, call->failure) ||
        !notice_page_read(call, now * SEQS_A_SECOND, now, &page))
        return NULL;
    struct subscription *row = g_new(struct subscription, 1);
    *row = (struct subscription){.id = g_strdup(id->str),
                                 .user = g_strdup(user),
                                 .project = g_strdup(args->project),
                                 .email = g_strdup(args->notice.email),
                                 .webhook = g_strdup(args->notice.webhook),
                                 .secret = args->notice.webhook ? g_strdup(secret->str) : NULL,
                                 .sent_seq = MAX(page.end, now * SEQS_A_SECOND)};
    g_ptr_array_add(rows, row);
    return row;
}

/* Only the server that sends knows who is an admin without a token. */
static bool set_approvals(struct call *call, const char *events, struct subscription *row,
                          json_t *reply)
{
    row->admin = call->role == ROLE_ADMIN &&
                 (events ? strstr(events, event_names[EVENT_AWAITS_APPROVAL]) != NULL
                         : is_own(call, row->user));
    if (!row->admin || !row->user || !events)
        return true;
    bool has_token = false;
    if (!token_find_admin(ledger_store(call->ledger), row->user, &has_token, call->failure))
        return false;
    if (!has_token) {
        g_autofree char *warning = g_strdup_printf(
            "%s has no admin's token, and so gets awaits_approval only as an admin of the server "
            "that sends it, such as one of its --admins",
            quote(row->user).text);
        reply_warn(reply, warning);
    }
    return true;
}

/* Naming the same reader and address again changes its events and zone. */
bool run_notify_add(struct call *call, const struct args *args, json_t *reply)
{
    struct store *store = ledger_store(call->ledger);
    const char *user = args->user || args->project ? args->user : call->cause.user;
    g_autofree char *events = NULL;
    if (!check_new(call, args, user) || !read_events(call, args->notice.events, &events))
        return false;
    g_autoptr(GPtrArray) rows = store_read_subscriptions(store, NULL, call->failure);
    struct subscription *row = NULL;
    int others = 0;
    for (guint i = 0; rows && !row && i < rows->len; i++) {
        struct subscription *old = rows->pdata[i];
        if (!has_same_reader(old, user, args->project))
            continue;
        others++;
        if (g_strcmp0(old->email, args->notice.email) == 0 &&
            g_strcmp0(old->webhook, args->notice.webhook) == 0)
            row = old;
    }
    if (!row && others >= MOST_FOR_ONE)
        return invalid(call->failure,
                       "a user or project may have %d subscriptions; remove one first",
                       MOST_FOR_ONE);
    if (!rows || !(row = row ? row : add_new(call, args, user, rows)) ||
        !set_approvals(call, events, row, reply))
        return false;
    g_free(row->events);
    row->events = g_steal_pointer(&events);
    g_free(row->zone);
    row->zone = g_strdup(g_time_zone_get_identifier(call->moment.zone));
    put_subscription(reply, call, row);
    if (row->secret)
        put_text(reply, "secret", call->dry_run ? NULL : row->secret);
    return call->dry_run || store_write_subscription(store, row, call->failure);
}

static bool allows(const char *wanted, const char *text)
{
    return !wanted || g_strcmp0(wanted, text) == 0;
}

/* Those that the fields match and the caller may change or, with `of_projects`, see. */
static GPtrArray *matching(struct call *call, const struct args *args, bool of_projects)
{
    bool admin = call->role == ROLE_ADMIN;
    if (!admin && ((args->user && !is_own(call, args->user)) || (args->project && !of_projects))) {
        failure_set(call->failure, FAILURE_DENIED,
                    "only an admin may do that to another's subscriptions");
        return NULL;
    }
    g_autoptr(GHashTable) projects = call_projects(call);
    GPtrArray *rows = projects ? store_read_subscriptions(ledger_store(call->ledger),
                                                          args->notice.subscription, call->failure)
                               : NULL;
    for (guint i = rows ? rows->len : 0; i-- > 0;) {
        const struct subscription *row = rows->pdata[i];
        bool allowed =
            admin || is_own(call, row->user) ||
            (of_projects && row->project && g_hash_table_contains(projects, row->project));
        if (!allowed || !allows(args->user, row->user) || !allows(args->project, row->project) ||
            !allows(args->notice.email, row->email) || !allows(args->notice.webhook, row->webhook))
            g_ptr_array_remove_index(rows, i);
    }
    return rows;
}

bool run_notify_list(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) rows = matching(call, args, true);
    json_t *list = put_list(reply, "subscriptions");
    for (guint i = 0; rows && i < rows->len; i++)
        put_subscription(append_object(list), call, rows->pdata[i]);
    return rows != NULL;
}

/* With no field given, the caller's own. It fails if there are none. */
static GPtrArray *named(struct call *call, const struct args *args)
{
    struct args narrowed = *args;
    const struct notice_args *given = &args->notice;
    if (!given->subscription && !args->user && !args->project && !given->email && !given->webhook)
        narrowed.user = call->cause.user;
    g_autoptr(GPtrArray) rows = matching(call, &narrowed, false);
    if (rows && rows->len == 0) {
        failure_set(call->failure, FAILURE_NOT_FOUND,
                    "there is no such subscription; 'notify list' shows them");
        return NULL;
    }
    return g_steal_pointer(&rows);
}

bool run_notify_remove(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) rows = named(call, args);
    json_t *list = put_list(reply, "subscriptions");
    bool ok = rows != NULL;
    for (guint i = 0; ok && i < rows->len; i++) {
        const struct subscription *row = rows->pdata[i];
        put_subscription(append_object(list), call, row);
        ok = call->dry_run ||
             store_remove_subscription(ledger_store(call->ledger), row->id, call->failure);
    }
    return ok;
}

bool run_notify_test(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) rows = named(call, args);
    json_t *list = put_list(reply, "subscriptions");
    bool ok = rows != NULL;
    for (guint i = 0; ok && i < rows->len; i++) {
        struct subscription *row = rows->pdata[i];
        row->test_wanted = true;
        if (row->failures > 0)
            row->next_try = 0;
        put_subscription(append_object(list), call, row);
        ok = call->dry_run ||
             store_write_subscription(ledger_store(call->ledger), row, call->failure);
    }
    return ok;
}
