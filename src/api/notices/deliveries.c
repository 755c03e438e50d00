/* What a server asks in order to deliver: it claims what is due, sends it, and reports. A claim
 * that gets no report runs out, and so each notice goes at least once. */
#include "api/notices/notices.h"
#include "api/serving/tokens.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/zone.h"
#include "store/tables/subscriptions.h"

enum {
    MOST_IN_A_MESSAGE = 1000,
    MOST_PASSED_OVER = 1000, /* others' notices, before a subscription's place is moved past them */
    /* In seconds: */
    QUIET = 2,          /* a burst is over after so long without a notice, */
    LONGEST_BURST = 30, /* or so long after its first */
    CLAIM = 3 * DELIVERY_SECONDS,
    FIRST_PAUSE = 2,
    MOST_DOUBLINGS = 11,
};

/* In a project with leads, or that is open to everyone, others' promises are not a member's affair.
 */
static GHashTable *projects_apart(struct call *call, GHashTable *projects, const char *user)
{
    GHashTable *apart = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_KEY (char, project, projects) {
        const struct roster *roster = ledger_roster(call->ledger, project, call->failure);
        if (roster && (*roster->leads || roster->everyone) && !names_have(roster->leads, user))
            g_hash_table_add(apart, project);
    }
    return apart;
}

/* A project's subscription gets no other project's requests. A user's gets all, so their role is
 * proved anew for each message. */
static bool find_admin(struct call *call, const json_t *admins, const struct subscription *row,
                       bool *admin)
{
    *admin = row->admin;
    if (!row->admin || !row->user)
        return true;
    for (size_t i = 0; i < json_array_size(admins); i++)
        if (g_str_equal(json_string_value(json_array_get(admins, i)), row->user))
            return true;
    return token_find_admin(ledger_store(call->ledger), row->user, admin, call->failure);
}

static bool audience_of(struct call *call, const json_t *admins, const struct subscription *row,
                        struct readership *audience)
{
    struct call reader = *call;
    reader.cause.user = row->user;
    reader.groups = NULL;
    *audience = (struct readership){.user = row->user, .site_wide = row->user != NULL};
    if (!find_admin(call, admins, row, &audience->admin))
        return false;
    audience->projects =
        row->user ? call_projects(&reader) : g_hash_table_new(g_str_hash, g_str_equal);
    if (row->user && audience->projects)
        audience->only_own = projects_apart(call, audience->projects, row->user);
    if (row->project)
        g_hash_table_add(audience->projects, row->project);
    g_auto(GStrv) events = g_strsplit(row->events ? row->events : "", ",", 0);
    for (char **name = events; *name; name++)
        audience->events |= 1U << MAX(text_index(*name, event_names), 0);
    return audience->projects != NULL;
}

static bool is_burst_over(const struct call *call, const json_t *notices)
{
    size_t count = json_array_size(notices);
    int64_t now = call->moment.now;
    return !call->real_clock || now > call->clock || count == MOST_IN_A_MESSAGE ||
           time_of(json_array_get(notices, count - 1), "time") + QUIET <= now ||
           time_of(json_array_get(notices, 0), "time") + LONGEST_BURST <= now;
}

struct claiming {
    struct call *call;
    const json_t *admins; /* those of the server who need no token */
    struct notice_page page;
    int64_t mails, webhooks; /* how many more may be claimed */
    int64_t now;             /* by the real clock */
    json_t *deliveries;
    bool due;
};

static bool save(struct claiming *claiming, const struct subscription *row)
{
    struct call *call = claiming->call;
    claiming->due = true;
    return call->dry_run ||
           store_write_subscription(ledger_store(call->ledger), row, call->failure);
}

static bool find_notices(struct claiming *claiming, const struct subscription *row, json_t *notices,
                         int64_t *seq)
{
    struct readership audience;
    if (claiming->page.end <= row->sent_seq || claiming->page.notices->len == 0)
        return true;
    if (!audience_of(claiming->call, claiming->admins, row, &audience))
        return false;
    g_autoptr(GTimeZone) zone = zone_load(row->zone, &(struct failure){0});
    *seq = notice_page_put(&claiming->page, &audience, row->sent_seq, MOST_IN_A_MESSAGE,
                           zone ? zone : claiming->call->moment.zone, notices);
    if (audience.only_own)
        g_hash_table_unref(audience.only_own);
    g_hash_table_unref(audience.projects);
    return true;
}

static bool claim(struct claiming *claiming, struct subscription *row)
{
    g_autoptr(json_t) notices = json_array();
    int64_t seq = row->sent_seq;
    int64_t *room = row->email ? &claiming->mails : &claiming->webhooks;
    if (!find_notices(claiming, row, notices, &seq))
        return false;
    if (json_array_size(notices) == 0 && !row->test_wanted) {
        bool moves = seq > row->sent_seq &&
                     (!claiming->call->dry_run || claiming->page.notices->len > MOST_PASSED_OVER);
        row->sent_seq = seq;
        return !moves || save(claiming, row);
    }
    if (*room == 0 ||
        !(row->test_wanted || row->failures > 0 || is_burst_over(claiming->call, notices)))
        return true;
    --*room;
    json_t *delivery = append_object(claiming->deliveries);
    put_text(delivery, "subscription", row->id);
    put_text(delivery, "email", row->email);
    put_text(delivery, "webhook", row->webhook);
    put_text(delivery, "secret", row->secret);
    put_number(delivery, "seq", seq);
    put_flag(delivery, "test", row->test_wanted);
    json_object_set(delivery, "notices", notices);
    row->next_try = claiming->now + CLAIM;
    return save(claiming, row);
}

static int by_failures(const void *first, const void *second)
{
    int64_t a = (*(struct subscription *const *)first)->failures;
    int64_t b = (*(struct subscription *const *)second)->failures;
    return (a > b) - (a < b);
}

bool run_notify_claim(struct call *call, const struct args *args, json_t *reply)
{
    struct store *store = ledger_store(call->ledger);
    struct claiming claiming = {.call = call,
                                .admins = args->users,
                                .mails = args->notice.mails.value,
                                .webhooks = args->notice.webhooks.value,
                                .now = store_now(store),
                                .deliveries = put_list(reply, "deliveries")};
    g_autoptr(GPtrArray) rows = store_read_subscriptions(store, NULL, call->failure);
    if (!rows)
        return false;
    int64_t after = NEVER;
    for (guint i = rows->len; i-- > 0;) {
        const struct subscription *row = rows->pdata[i];
        if (row->next_try > claiming.now || (row->email ? claiming.mails : claiming.webhooks) == 0)
            g_ptr_array_remove_index(rows, i);
        else
            after = MIN(after, row->sent_seq);
    }
    g_ptr_array_sort(rows, by_failures);
    bool ok = rows->len == 0 ||
              notice_page_read(call, after, notices_settled_until(call), &claiming.page);
    for (guint i = 0; ok && i < rows->len; i++)
        ok = claim(&claiming, rows->pdata[i]);
    notice_page_clear(&claiming.page);
    /* To store what time has done would set a test clock, and make slow writes stale. */
    if (!call->dry_run)
        ledger_undo_to(call->ledger, 0);
    put_flag(reply, "due", claiming.due);
    return ok;
}

static void note_failure(struct subscription *row, const struct notice_args *report, int64_t now)
{
    row->next_try = now + MIN((int64_t)FIRST_PAUSE << MIN(row->failures, MOST_DOUBLINGS), HOUR);
    row->failures++;
    row->error = g_utf8_make_valid(short_text_of("%s", report->error).text, -1);
    if (row->failing_since == 0 || report->count.value == 0)
        row->failing_since = report->count.value > 0 ? now : 0;
    if (row->failing_since != 0 && now - row->failing_since >= DAY) {
        row->sent_seq = MAX(row->sent_seq, report->seq.value);
        row->dropped += report->count.value;
        row->failing_since = 0;
    }
}

bool run_notify_report(struct call *call, const struct args *args, json_t *reply)
{
    struct store *store = ledger_store(call->ledger);
    const struct notice_args *report = &args->notice;
    g_autoptr(GPtrArray) rows =
        store_read_subscriptions(store, report->subscription, call->failure);
    put_text(reply, "subscription", report->subscription);
    if (!rows || rows->len == 0)
        return rows != NULL;
    struct subscription *row = rows->pdata[0];
    g_free(g_steal_pointer(&row->error));
    row->test_wanted &= !report->test.value;
    if (report->error) {
        note_failure(row, report, store_now(store));
    } else {
        row->sent_seq = MAX(row->sent_seq, report->seq.value);
        row->sent_at = store_now(store);
        row->next_try = row->failures = row->failing_since = 0;
    }
    return call->dry_run || store_write_subscription(store, row, call->failure);
}
