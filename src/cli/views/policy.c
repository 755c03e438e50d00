#include "cli/views/policy.h"

#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "policy/policy.h"

struct short_text decimal_cell(const json_t *object, const char *key, int decimals)
{
    const json_t *value = json_object_get(object, key);
    struct short_text cell = {0};
    if (!json_is_number(value))
        return cell;
    g_ascii_formatd(cell.text, sizeof cell.text, short_text_of("%%.%df", decimals).text,
                    json_number_value(value));
    size_t length = strlen(cell.text);
    while (decimals > 0 && cell.text[length - 1] == '0')
        length--;
    cell.text[length - (cell.text[length - 1] == '.')] = '\0';
    return cell;
}

static struct short_text length_cell(const json_t *object, const char *key)
{
    return number_of(object, key) ? duration_text(number_of(object, key)) : (struct short_text){0};
}

struct short_text share_text(const json_t *policy)
{
    struct short_text cores = counted(number_of(policy, "owns_cores"), "core");
    struct short_text nodes = decimal_cell(policy, "owns", 2);
    if (number_of(policy, "owns_gpus") > 0)
        cores = short_text_of("%s and %s", cores.text,
                              counted(number_of(policy, "owns_gpus"), "GPU").text);
    if (*nodes.text && number_of(policy, "owns") != number_of(policy, "owns_cores"))
        cores = short_text_of("%s node%s (%s)", nodes.text, g_str_equal(nodes.text, "1") ? "" : "s",
                              cores.text);
    else if (*nodes.text)
        cores = counted(number_of(policy, "owns"), "node");
    return number_of(policy, "window") ? short_text_of("%s, averaged over any %s", cores.text,
                                                       length_cell(policy, "window").text)
                                       : short_text_of("%s, at every instant", cores.text);
}

static const char *or_else(const char *text, const char *other)
{
    return text ? text : other;
}

const char *scope_of(const json_t *object)
{
    return or_else(text_of(object, "pool"), "the whole site");
}

static struct short_text quota_text(const json_t *policy)
{
    const json_t *quota = json_object_get(policy, "quota");
    struct short_text cores = decimal_cell(quota, "core_hours", 6);
    struct short_text gpus = decimal_cell(quota, "gpu_hours", 6);
    return json_is_object(quota)
               ? short_text_of("%s%s%s%s%s in %s", cores.text, *cores.text ? " core-hours" : "",
                               *cores.text && *gpus.text ? " and " : "", gpus.text,
                               *gpus.text ? " GPU-hours" : "", length_cell(quota, "window").text)
               : (struct short_text){0};
}

void add_pool_rules(GStrvBuilder *settings, const json_t *pool)
{
    double public_share = json_number_value(json_object_get(pool, "public_share"));
    struct short_text approval = decimal_cell(pool, "approval_above", 6);
    if (public_share > 0)
        g_strv_builder_add(settings, short_text_of("%g%% public", 100 * public_share).text);
    if (*approval.text)
        g_strv_builder_add(settings,
                           short_text_of("approval above %s core-hours", approval.text).text);
    if (duration_of(pool, "overdue_grace") != NO_POOL_RULES.overdue_grace)
        g_strv_builder_add(
            settings,
            short_text_of("overdue grace %s", length_cell(pool, "overdue_grace").text).text);
    if (number_of(pool, "approval_longer"))
        g_strv_builder_add(settings, short_text_of("approval to extend past %s",
                                                   length_cell(pool, "approval_longer").text)
                                         .text);
    if (duration_of(pool, "notice") != NO_POOL_RULES.notice)
        g_strv_builder_add(settings,
                           short_text_of("notice %s", length_cell(pool, "notice").text).text);
    if (duration_of(pool, "max_booked") == NEVER)
        g_strv_builder_add(settings, "no max booked");
    else if (duration_of(pool, "max_booked") != NO_POOL_RULES.max_booked)
        g_strv_builder_add(
            settings, short_text_of("max booked %s", length_cell(pool, "max_booked").text).text);
    if (number_of(pool, "idle_after"))
        g_strv_builder_add(
            settings,
            short_text_of("reclaims after %s", length_cell(pool, "idle_after").text).text);
    if (json_number_value(json_object_get(pool, "rate")) > 0)
        g_strv_builder_add(settings,
                           short_text_of("rate %s", decimal_cell(pool, "rate", 6).text).text);
    if (json_number_value(json_object_get(pool, "gpu_rate")) > 0)
        g_strv_builder_add(
            settings, short_text_of("GPU rate %s", decimal_cell(pool, "gpu_rate", 6).text).text);
    if (has_text(pool, "charge", "cores"))
        g_strv_builder_add(settings, "charges cores only");
}

static void say_approval(const char *label, const json_t *promise)
{
    const json_t *approval = json_object_get(promise, "approval");
    const char *status = text_of(approval, "status");
    const char *reason = text_of(promise, "reason");
    struct short_text hours = decimal_cell(approval, "core_hours", 2);
    if (g_str_equal(status, "pending"))
        say_detail(
            label, "%s asked for %s%s; %s until an admin approves it", text_of(approval, "user"),
            *hours.text ? hours.text : "no end", *hours.text ? " core-hours" : "",
            flag_of(approval, "change") ? "the promise stays as it was" : "it holds nothing");
    else
        say_detail(label, "%s%s%s", g_str_equal(status, "lapsed") ? "not approved in time" : status,
                   reason ? ": " : "", reason ? reason : "");
}

void say_policy_marks(const struct view *view, const json_t *promise)
{
    const json_t *change = json_object_get(promise, "change");
    const char *tier = text_of(promise, "tier");
    bool leases = has_text(promise, "kind", "lease");
    if (tier)
        say_detail("Tier:", "%s, %s its owner's share", tier,
                   g_str_equal(tier, "priority") ? "within" : "beyond");
    if (text_of(promise, "qos"))
        say_detail("QoS:", "%s%s", text_of(promise, "qos"),
                   leases ? "" : ", which every lease in it must have");
    if (json_object_get(promise, "approval"))
        say_approval("Approval:", promise);
    if (change) {
        say_detail("Change:", "to %s, %s", size_text(change).text, span_of(view, change).text);
        say_approval("", change);
    }
    if (text_of(promise, "reclaim_at"))
        say_detail("Idle:", "%s will be reclaimed on %s, unless a lease uses it by then",
                   text_of(promise, "repeat") ? "this occurrence" : "it",
                   spoken(view, promise, "reclaim_at").text);
    if (flag_of(promise, "reclaimed"))
        say_detail("Idle:", "%s", "it was reclaimed, since no lease used it");
}

void add_policy_notes(GStrvBuilder *notes, const struct view *view, const json_t *promise)
{
    const json_t *approval = json_object_get(promise, "approval");
    if (text_of(promise, "tier"))
        g_strv_builder_add(notes, text_of(promise, "tier"));
    if (text_of(promise, "qos"))
        g_strv_builder_add(notes, short_text_of("QoS %s", text_of(promise, "qos")).text);
    if (flag_of(approval, "change"))
        g_strv_builder_add(notes, "a change");
    if (approval && !has_text(approval, "status", "pending"))
        g_strv_builder_add(notes, text_of(approval, "status"));
    else if (approval)
        g_strv_builder_add(notes, short_text_of("asked by %s", text_of(approval, "user")).text);
    if (text_of(promise, "reclaim_at"))
        g_strv_builder_add(notes, short_text_of("reclaimed on %s if idle",
                                                time_cell(view, promise, "reclaim_at").text)
                                      .text);
    if (flag_of(promise, "reclaimed"))
        g_strv_builder_add(notes, "reclaimed");
}

void say_excesses(const json_t *reply)
{
    const char *overridden = text_of(json_object_get(reply, "policy"), "rule");
    int64_t count = (int64_t)count_of(reply, "exceeding") + number_of(reply, "more_exceeding");
    if (overridden)
        announce(TONE_WARNING, "Warning:", "it was forced past the policy's %s.", overridden);
    if (count == 0)
        return;
    announce(
        TONE_WARNING, "Note:", "%s over a limit. Nothing is cancelled, but none can grow.",
        short_text_of("%s %s", counted(count, "promise").text, count == 1 ? "is" : "are").text);
    struct table *table = table_create(WORDS("ID", "POOL", "RULE"));
    for (size_t i = 0; i < count_of(reply, "exceeding"); i++) {
        const json_t *item = item_of(reply, "exceeding", i);
        table_add(table, WORDS(text_of(item, "id"), text_of(item, "pool"), text_of(item, "rule")));
    }
    table_finish(table);
}

static void say_policy_heading(const char *lead, const json_t *policy)
{
    const char *project = text_of(policy, "project");
    announce(TONE_GOOD, lead, "the %s%s%s in %s.", project ? "policy of " : "default policy",
             project ? project : "", flag_of(policy, "each_user") ? " for each user" : "",
             scope_of(policy));
}

static void say_setting(const char *label, const char *before, const char *value, const char *after)
{
    if (value && *value)
        say_detail(label, "%s%s%s", before, value, after);
}

static void say_most(const json_t *policy, const char *key, const char *noun, const char *when)
{
    if (json_is_number(json_object_get(policy, key)))
        say_detail("At most:", "%s %s", counted(number_of(policy, key), noun).text, when);
}

void say_limits(const json_t *policy)
{
    say_most(policy, "max_nodes", "node", "at once");
    say_most(policy, "max_gpus", "GPU", "at once");
    say_setting("At most:", "", length_cell(policy, "max_duration").text, " for one promise");
    say_most(policy, "reservations_per_year", "reservation", "a year");
    say_setting("Quota:", "", quota_text(policy).text, "");
}

void view_policy(const struct view *view, const json_t *reply)
{
    (void)view;
    say_policy_heading("Set", reply);
    if (number_of(reply, "owns_cores"))
        say_detail("Owns:", "%s", share_text(reply).text);
    say_setting("QoS:", "", text_of(reply, "qos"), ", which its reservations are tied to");
    say_setting("Beyond:", "the QoS ", text_of(reply, "normal_qos"), "");
    say_limits(reply);
    say_excesses(reply);
}

void view_policy_removal(const struct view *view, const json_t *reply)
{
    (void)view;
    say_policy_heading("Removed", reply);
    say_excesses(reply);
}

void view_policies(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "policies") == 0) {
        say("There are no policies to list. Set one: %s policy set POOL --project NAME --owns "
            "NODES",
            view->invocation->program);
        return;
    }
    struct table *table =
        table_create(WORDS("PROJECT", "POOL", "BINDS", ">OWNS CORES", "WINDOW", "QOS", "NORMAL QOS",
                           ">MAX NODES", ">MAX GPUS", "MAX DURATION", ">A YEAR", "QUOTA"));
    for (size_t i = 0; i < count_of(reply, "policies"); i++) {
        const json_t *policy = item_of(reply, "policies", i);
        table_add(table,
                  WORDS(or_else(text_of(policy, "project"), "(default)"),
                        or_else(text_of(policy, "pool"), "(site)"),
                        flag_of(policy, "each_user") ? "each user" : NULL,
                        decimal_cell(policy, "owns_cores", 0).text,
                        length_cell(policy, "window").text, text_of(policy, "qos"),
                        text_of(policy, "normal_qos"), decimal_cell(policy, "max_nodes", 0).text,
                        decimal_cell(policy, "max_gpus", 0).text,
                        length_cell(policy, "max_duration").text,
                        decimal_cell(policy, "reservations_per_year", 0).text,
                        quota_text(policy).text));
    }
    table_finish(table);
}

void view_shares(const struct view *view, const json_t *reply)
{
    (void)view;
    if (count_of(reply, "shares") == 0) {
        say("No project owns a share.");
        return;
    }
    struct table *table = table_create(WORDS("PROJECT", "POOL", ">OWNS", "WINDOW", ">RESERVED",
                                             ">AT PRIORITY", ">CORE-HOURS LEFT", "QOS"));
    for (size_t i = 0; i < count_of(reply, "shares"); i++) {
        const json_t *share = item_of(reply, "shares", i);
        table_add(table,
                  WORDS(text_of(share, "project"), or_else(text_of(share, "pool"), "(site)"),
                        number_cell(share, "owns_cores").text, length_cell(share, "window").text,
                        number_cell(share, "reserved_cores").text,
                        number_cell(share, "priority_cores").text,
                        decimal_cell(share, "core_hours_left", 1).text, text_of(share, "qos")));
    }
    table_finish(table);
    say("In cores, now. AT PRIORITY is what may run under the share outside its reservations.");
}
