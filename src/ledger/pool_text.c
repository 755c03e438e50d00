/* A change of a pool, as the log tells of it. */
#include "ledger/cache.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/size.h"

static void describe_setting(GString *detail, const char *name, const char *before,
                             const char *after)
{
    if (before && g_str_equal(before, after))
        return;
    g_string_append_printf(detail, "%s%s ", detail->len ? ", " : "", name);
    if (before)
        g_string_append_printf(detail, "%s -> ", before);
    g_string_append(detail, after);
}

static void describe_number(GString *detail, const char *name, const int64_t *before, int64_t after)
{
    describe_setting(detail, name, before ? short_text_of("%" PRId64, *before).text : NULL,
                     short_text_of("%" PRId64, after).text);
}

static const char *on_or_off(bool setting)
{
    return setting ? "on" : "off";
}

static const char *or_none(const char *name)
{
    return *name ? name : "none";
}

static void describe_hosts(GString *detail, const char *verb, const struct node_names *node_names,
                           const struct node_names *except)
{
    g_autoptr(GArray) nodes =
        node_names ? g_array_copy(node_names_present(node_names)) : ranges_new();
    if (except)
        ranges_drop(nodes, node_names_present(except));
    g_autofree char *hosts = nodes->len ? node_names_hostlist(node_names, nodes) : NULL;
    if (hosts)
        describe_setting(detail, verb, NULL, hosts);
}

static void describe_rule(GString *detail, const char *name, int64_t before, int64_t after,
                          struct short_text (*text)(int64_t))
{
    if (before != after)
        describe_setting(detail, name, before == NEVER ? "none" : text(before).text,
                         after == NEVER ? "none" : text(after).text);
}

static void describe_rules(GString *detail, struct pool_rules before, struct pool_rules after)
{
    describe_rule(detail, "public_share", before.public_share, after.public_share, decimal_text);
    describe_rule(detail, "approval_above", before.approval_above, after.approval_above,
                  decimal_text);
    describe_rule(detail, "approval_longer", before.approval_longer, after.approval_longer,
                  duration_text);
    describe_rule(detail, "idle_after", before.idle_after, after.idle_after, duration_text);
    describe_rule(detail, "overdue_grace", before.overdue_grace, after.overdue_grace,
                  duration_text);
    describe_rule(detail, "notice", before.notice, after.notice, duration_text);
    describe_rule(detail, "max_booked", before.max_booked, after.max_booked, duration_text);
    describe_rule(detail, "rate", before.tariff.rate, after.tariff.rate, decimal_text);
    describe_rule(detail, "gpu_rate", before.tariff.gpu_rate, after.tariff.gpu_rate, decimal_text);
    if (before.tariff.charge != after.tariff.charge)
        describe_setting(detail, "charge", charge_names[before.tariff.charge],
                         charge_names[after.tariff.charge]);
}

static void describe_memory(GString *detail, const char *name, const int64_t *before, int64_t after)
{
    if (before)
        describe_rule(detail, name, *before ? *before : NEVER, after ? after : NEVER, memory_text);
    else if (after)
        describe_setting(detail, name, NULL, memory_text(after).text);
}

static void describe_labels(GString *detail, const struct pool_row *before,
                            const struct pool_row *after)
{
    if (!g_str_equal(before ? before->gpu_model : "", after->gpu_model))
        describe_setting(detail, "gpu_model", before ? or_none(before->gpu_model) : NULL,
                         or_none(after->gpu_model));
    g_autofree char *features = g_strdup(after->features ? after->features : "none");
    if (g_strcmp0(before ? before->features : NULL, after->features) != 0)
        describe_setting(detail, "features", NULL, g_strdelimit(features, "\n", ' '));
}

char *pool_change_text(const struct pool_row *before, const struct pool_row *after)
{
    GString *detail = g_string_new(NULL);
    describe_number(detail, "nodes", before ? &before->nodes : NULL, after->nodes);
    describe_hosts(detail, "adding", after->node_names, before ? before->node_names : NULL);
    describe_hosts(detail, "removing", before ? before->node_names : NULL, after->node_names);
    describe_number(detail, "cores", before ? &before->cores : NULL, after->cores);
    describe_memory(detail, "memory", before ? &before->mebibytes : NULL, after->mebibytes);
    describe_memory(detail, "memory_per_core", before ? &before->mebibytes_per_core : NULL,
                    after->mebibytes_per_core);
    describe_number(detail, "gpus", before ? &before->gpus : NULL, after->gpus);
    describe_labels(detail, before, after);
    describe_number(detail, "headroom", before ? &before->headroom : NULL, after->headroom);
    describe_setting(detail, "advisory", before ? on_or_off(before->advisory) : NULL,
                     on_or_off(after->advisory));
    describe_setting(detail, "until_released", before ? on_or_off(before->until_released) : NULL,
                     on_or_off(after->until_released));
    if (after->lending || (before && before->lending))
        describe_setting(detail, "lending", before ? on_or_off(before->lending) : NULL,
                         on_or_off(after->lending));
    if (*after->cluster || (before && *before->cluster))
        describe_setting(detail, "cluster", before ? or_none(before->cluster) : NULL,
                         or_none(after->cluster));
    const struct pool_scheduler *told = before ? &before->scheduler : &(struct pool_scheduler){0};
    if (told->traits != after->scheduler.traits ||
        told->max_mebibytes_per_core != after->scheduler.max_mebibytes_per_core)
        describe_setting(detail, "what its scheduler holds", NULL, "changed");
    if (g_strcmp0(told->partitions, after->scheduler.partitions) != 0)
        describe_setting(detail, "partitions", NULL, "changed");
    describe_rules(detail, before ? before->rules : NO_POOL_RULES, after->rules);
    return g_string_free(detail, FALSE);
}
