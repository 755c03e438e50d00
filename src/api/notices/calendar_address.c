/* The address at which a calendar program reads a user's bookings. Its secret is kept as a token,
 * to be listed and revoked like one, but under a digest that no bearer's secret has. */
#include <inttypes.h>

#include "api/notices/notices.h"
#include "api/serving/tokens.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "contracts/contract.h"
#include "formats/ics.h"
#include "model/placement.h"
#include "store/tables/tokens.h"

#define ID_PREFIX "cal-"
#define AHEAD (366 * DAY)

enum {
    ID_BYTES = 6,
    SECRET_BYTES = 24,
    MOST_OCCURRENCES = 400, /* of one series */
    UID_DIGITS = 32,
};

static char *digest_of(const char *secret)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    return g_strconcat("calendar:", digest, NULL);
}

static void note_address(const struct token_row *token, void *ids)
{
    if (g_str_has_prefix(token->id, ID_PREFIX) && token->revoked_at == NEVER)
        g_ptr_array_add(ids, g_strdup(token->id));
}

bool run_calendar_address(struct call *call, const struct args *args, json_t *reply)
{
    struct store *store = ledger_store(call->ledger);
    const char *user = args->user ? args->user : call->cause.user;
    if (call->role != ROLE_ADMIN && !g_str_equal(user, call->cause.user))
        return failed(call->failure, FAILURE_DENIED, "only an admin may do that for another user");
    g_autoptr(GPtrArray) old = g_ptr_array_new_with_free_func(g_free);
    bool ok = store_each_token(store, NULL, user, note_address, old, call->failure);
    for (guint i = 0; ok && !call->dry_run && i < old->len; i++)
        ok = store_revoke_tokens(store, old->pdata[i], user, store_now(store), call->failure);
    put_text(reply, "user", user);
    put_sorted(reply, "revoked", old);
    put_text(reply, "path", NULL);
    if (!ok || args->notice.revoke.value || call->dry_run)
        return ok;
    g_autoptr(GString) id = g_string_new(ID_PREFIX);
    g_autoptr(GString) secret = g_string_new(NULL);
    if (!secret_append(id, ID_BYTES, call->failure) ||
        !secret_append(secret, SECRET_BYTES, call->failure))
        return false;
    put_text(reply, "path", short_text_of(CALENDAR_PATH "?secret=%s", secret->str).text);
    g_autofree char *digest = digest_of(secret->str);
    struct token_row token = {id->str, user, "calendar address", false, store_now(store),
                              NEVER,   NEVER};
    return store_add_token(store, &token, digest, call->failure);
}

static void write_alarm(GString *out, const char *edge, int64_t lead, const char *id,
                        const char *verb)
{
    g_autofree char *text = g_strdup_printf("%s %s in %s", id, verb, duration_text(lead).text);
    ics_line(out, "BEGIN:VALARM");
    ics_line(out, "ACTION:DISPLAY");
    ics_text(out, "DESCRIPTION", text);
    ics_line(out, "TRIGGER;RELATED=%s:-PT%" PRId64 "S", edge, lead);
    ics_line(out, "END:VALARM");
}

static struct short_text size_of_span(struct promise_ref ref, struct span span)
{
    const struct terms *terms = &ref.promise->terms;
    int64_t gpus = terms_details(terms)->slot.gpus;
    return gpus ? counted(span.count * gpus, "GPU") : counted(span.count, unit_of(terms));
}

static void write_place(GString *out, struct promise_ref ref, int64_t time)
{
    const struct node_names *names = pool_node_names(ref.pool);
    g_autoptr(GArray) nodes = terms_nodes_at(&ref.promise->terms, time);
    g_autofree char *hosts = names && nodes->len ? node_names_hostlist(names, nodes) : NULL;
    g_autofree char *place = g_strconcat(ref.pool->row.name, hosts ? ": " : NULL, hosts, NULL);
    ics_text(out, "LOCATION", place);
}

static void write_event(GString *out, struct promise_ref ref, struct span span, int64_t now)
{
    const struct promise *promise = ref.promise;
    const struct terms *terms = &promise->terms;
    const char *pool = ref.pool->row.name;
    bool outage = terms->kind == KIND_OUTAGE;
    g_autofree char *identity = g_strdup_printf("%s/%s/%" PRId64 "/%" PRId64, pool, promise->id,
                                                terms->serial, span.nominal);
    g_autofree char *uid = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    g_autofree char *summary =
        g_strdup_printf("%s: %s of %s%s", promise->id,
                        terms_contract(terms) ? "a run" : size_of_span(ref, span).text, pool,
                        outage ? " down" : "");
    ics_line(out, "BEGIN:VEVENT");
    ics_line(out, "UID:%.*s@earmark", UID_DIGITS, uid);
    ics_instant(out, "DTSTAMP", now);
    ics_instant(out, "DTSTART", span.start);
    ics_instant(out, "DTEND", span.end == NEVER ? instant_horizon(now) : span.end);
    ics_text(out, "SUMMARY", summary);
    if (terms_details(terms)->note)
        ics_text(out, "DESCRIPTION", terms->details->note);
    write_place(out, ref, MAX(span.start, now));
    ics_line(out, "TRANSP:TRANSPARENT");
    if (!outage)
        write_alarm(out, "START", ref.pool->row.rules.notice, promise->id, "starts");
    if (!outage && span.end != NEVER)
        write_alarm(out, "END", ref.pool->row.rules.notice, promise->id, "ends");
    ics_line(out, "END:VEVENT");
}

static void write_promise(GString *out, struct promise_ref ref, int64_t now)
{
    const struct terms *terms = &ref.promise->terms;
    if (!terms_intermittent(terms)) {
        write_event(out, ref, (struct span){terms->start, terms->end, terms->count, 0}, now);
        return;
    }
    g_autoptr(GArray) spans = terms_contract(terms) ? contract_stretches(terms->details)
                                                    : g_array_ref(terms->details->when.occurrences);
    guint first = spans_after(spans, now);
    for (guint i = first; i < MIN(spans->len, first + MOST_OCCURRENCES); i++)
        if (g_array_index(spans, struct span, i).start <= now + AHEAD)
            write_event(out, ref, g_array_index(spans, struct span, i), now);
}

/* A project's reservations are for all its members, and a lease is its maker's own affair. */
static bool is_users(const struct promise *promise, const char *user, GHashTable *projects)
{
    const struct terms *terms = &promise->terms;
    return !terms_details(terms)->parent && terms->kind != KIND_OUTAGE &&
           (g_strcmp0(terms->user, user) == 0 ||
            (terms_reserve(terms) && g_hash_table_contains(projects, promise->project)));
}

static void write_pool(GString *out, struct pool *pool, const char *user, GHashTable *projects)
{
    g_autoptr(GPtrArray) promises = pool_granted_promises(pool);
    size_t before = out->len;
    for (guint i = 0; i < promises->len; i++)
        if (is_users(promises->pdata[i], user, projects))
            write_promise(out, (struct promise_ref){pool, promises->pdata[i]}, pool->calendar->now);
    for (guint i = 0; out->len > before && i < promises->len; i++)
        if (((struct promise *)promises->pdata[i])->terms.kind == KIND_OUTAGE)
            write_promise(out, (struct promise_ref){pool, promises->pdata[i]}, pool->calendar->now);
}

static void note_owner(const struct token_row *token, void *user)
{
    if (token->revoked_at == NEVER)
        *(struct short_text *)user = short_text_of("%s", token->user);
}

bool run_calendar_read(struct call *call, const struct args *args, json_t *reply)
{
    g_autofree char *digest = digest_of(args->notice.secret);
    struct short_text user = {""};
    if (!store_find_token(ledger_store(call->ledger), digest, note_owner, &user, call->failure))
        return false;
    if (!*user.text)
        return failed(call->failure, FAILURE_NOT_FOUND,
                      "there is no such calendar; 'calendar address' makes a new one");
    struct call reader = *call;
    reader.cause.user = user.text;
    reader.groups = NULL;
    g_autoptr(GHashTable) projects = call_projects(&reader);
    g_autoptr(GPtrArray) pools = projects ? call_pools(call, NULL) : NULL;
    if (!pools)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    ics_line(out, "BEGIN:VCALENDAR");
    ics_line(out, "VERSION:2.0");
    ics_line(out, "PRODID:-//earmark//earmark//EN");
    ics_text(out, "X-WR-CALNAME", short_text_of("earmark: %s", user.text).text);
    ics_line(out, "REFRESH-INTERVAL;VALUE=DURATION:PT15M");
    /* A calendar must have something in it. */
    ics_zone(out, utc, call->moment.now, call->moment.now + AHEAD);
    for (guint i = 0; i < pools->len; i++)
        write_pool(out, pools->pdata[i], user.text, projects);
    ics_line(out, "END:VCALENDAR");
    put_text(reply, "text", out->str);
    return true;
}
