#include "api/notices/notices.h"

#include "admit/repair/repeats.h"
#include "api/render/reply.h"
#include "ledger/notices.h"

enum {
    USUAL_PAGE = 1000,
    MOST_SCANNED = 20000, /* stored notices, for one reply */
    FIRST_SCANNED = 100,  /* in looking for the newest */
};

static void keep_notice(const struct notice *notice, void *notices)
{
    g_ptr_array_add(notices, notice_copy(notice));
}

static int in_order(const void *first, const void *second)
{
    return notice_compare(*(struct notice *const *)first, *(struct notice *const *)second);
}

/* The sort is stable, so the last of one event's is the one that stands. */
static bool read_seconds(struct call *call, int64_t first, int64_t last, struct notice_page *page)
{
    g_autoptr(GPtrArray) pools = call_pools(call, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    page->notices = g_ptr_array_new_with_free_func(g_free);
    page->seqs = times_new();
    page->end = MIN(last, ledger_site(call->ledger)->clock) * SEQS_A_SECOND;
    if (!pools || !ledger_each_notice(call->ledger, first, last, keep_notice, found, call->failure))
        return false;
    budget_spend(ledger_budget(call->ledger), (int64_t)found->len * WORK_A_LOOKUP);
    g_ptr_array_sort(found, in_order);
    for (guint i = 0; i < found->len; i++)
        if (i + 1 == found->len || notice_compare(found->pdata[i], found->pdata[i + 1]) != 0)
            g_ptr_array_add(page->notices, g_steal_pointer(&found->pdata[i]));
    if (!repeats_drop(call->ledger, page->notices, call->failure))
        return false;
    int64_t seq = 0;
    for (guint i = 0; i < page->notices->len; i++) {
        const struct notice *notice = page->notices->pdata[i];
        seq = MAX(seq, notice->time * SEQS_A_SECOND) + 1;
        g_array_append_val(page->seqs, seq);
    }
    page->end = MAX(page->end, seq);
    return true;
}

bool notice_page_read(struct call *call, int64_t after, int64_t until, struct notice_page *page)
{
    int64_t first = after / SEQS_A_SECOND;
    int64_t last = first;
    if (!store_find_later_notice(ledger_store(call->ledger), MOST_SCANNED, &last, call->failure))
        return false;
    page->more = last > first && last < until;
    return read_seconds(call, first, page->more ? last : until, page);
}

void notice_page_clear(struct notice_page *page)
{
    if (page->notices) {
        g_ptr_array_unref(page->notices);
        g_array_unref(page->seqs);
    }
}

static bool is_for(const struct notice *notice, const struct readership *audience)
{
    bool theirs = g_hash_table_contains(audience->projects, notice->project);
    if (notice->event == EVENT_AWAITS_APPROVAL)
        theirs = audience->admin && (theirs || audience->site_wide);
    else if (audience->only_own)
        theirs = g_strcmp0(notice->user, audience->user) == 0 ||
                 (theirs && !g_hash_table_contains(audience->only_own, notice->project));
    return theirs && (!audience->events || audience->events >> notice->event & 1) &&
           !(audience->user && notice_is_own_doing(notice, audience->user));
}

int64_t notice_page_put(const struct notice_page *page, const struct readership *audience,
                        int64_t after, int64_t limit, GTimeZone *zone, json_t *list)
{
    for (guint i = 0; i < page->notices->len; i++) {
        const struct notice *notice = page->notices->pdata[i];
        int64_t seq = g_array_index(page->seqs, int64_t, i);
        if (seq <= after || !is_for(notice, audience))
            continue;
        if (limit-- == 0)
            return seq - 1;
        g_autofree char *message = notice_message(notice, zone);
        g_autofree char *id = g_strconcat(notice->project, "/", notice->name, NULL);
        json_t *item = append_object(list);
        put_number(item, "seq", seq);
        put_time(item, "time", notice->time);
        put_text(item, "event", event_names[notice->event]);
        put_text(item, "id", id);
        put_text(item, "pool", notice->pool);
        put_text(item, "message", message);
    }
    return MAX(after, page->end);
}

/* The seq after which the audience has `count` notices, or as many as are found without going too
 * far back. */
static bool find_newest(struct call *call, const struct readership *audience, int64_t until,
                        int64_t count, int64_t *after)
{
    for (int64_t scanned = MAX(count, FIRST_SCANNED);; scanned *= 8) {
        g_auto(notice_page_t) page = {0};
        int64_t first = until;
        if (!store_find_earlier_notice(ledger_store(call->ledger), MIN(scanned, MOST_SCANNED),
                                       &first, call->failure))
            return false;
        first = first == until ? 0 : first;
        if (!read_seconds(call, first, until, &page))
            return false;
        int64_t left = count;
        *after = page.end;
        for (guint i = page.notices->len; left > 0 && i-- > 0;) {
            left -= is_for(page.notices->pdata[i], audience);
            *after = g_array_index(page.seqs, int64_t, i) - 1;
        }
        if (left == 0 || first == 0 || scanned >= MOST_SCANNED)
            return true;
    }
}

int64_t notices_settled_until(const struct call *call)
{
    return MAX(ledger_site(call->ledger)->clock, call->moment.now - call->real_clock);
}

bool run_notices(struct call *call, const struct args *args, json_t *reply)
{
    if (args->after.given && args->last.given)
        return invalid(call->failure, "after and last are both given; give one");
    if (args->after.value / SEQS_A_SECOND > call->moment.now)
        return invalid(call->failure, "after: no notice is so late; was the clock set back?");
    if (args->project && !call_may_act(call, args->project, KIND_LEASE))
        return false;
    g_autoptr(GHashTable) projects =
        args->project ? g_hash_table_new(g_str_hash, g_str_equal) : call_projects(call);
    if (!projects)
        return false;
    if (args->project)
        g_hash_table_add(projects, (char *)args->project);
    bool admin = call->role == ROLE_ADMIN;
    struct readership audience = {
        projects, admin && args->project ? NULL : call->cause.user, admin, !args->project, NULL, 0};
    int64_t until = notices_settled_until(call);
    int64_t after =
        args->after.given ? args->after.value : ledger_site(call->ledger)->clock * SEQS_A_SECOND;
    int64_t limit = args->server.limit.given ? args->server.limit.value : USUAL_PAGE;
    g_auto(notice_page_t) page = {0};
    if ((args->last.given && !find_newest(call, &audience, until, args->last.value, &after)) ||
        !notice_page_read(call, after, until, &page))
        return false;
    if (!args->after.given && !args->last.given)
        after = page.end;
    int64_t seq = notice_page_put(&page, &audience, after, limit, call->moment.zone,
                                  put_list(reply, "notices"));
    put_number(reply, "seq", seq);
    put_flag(reply, "more", page.more || seq < page.end);
    return true;
}
