/* `config.export` */
#include <inttypes.h>
#include <string.h>

#include "api/handlers.h"
#include "api/policy/config.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/size.h"
#include "formats/settings.h"
#include "ledger/policies.h"

typedef struct short_text wording(int64_t value);

static struct short_text count_text(int64_t count)
{
    return short_text_of("%" PRId64, count);
}

static struct short_text flag_text(int64_t flag)
{
    return short_text_of("%s", flag ? "yes" : "no");
}

static void put_unless(json_t *section, const char *key, int64_t value, int64_t usual,
                       wording *word)
{
    if (value != usual)
        put_text(section, key, word(value).text);
}

static json_t *section_in(json_t *config, const char *kind, const char *name)
{
    g_autofree char *heading = g_strconcat(kind, " ", name, NULL);
    return put_object(config, heading);
}

static void put_pool(json_t *config, const struct pool *pool)
{
    const struct pool_row *row = &pool->row;
    json_t *section = section_in(config, "pool", row->name);
    if (row->node_names && row->nodes > 0)
        put_hosts(section, "nodes", pool, node_names_present(row->node_names));
    else
        put_text(section, "nodes", count_text(row->nodes).text);
    put_text(section, "cores", count_text(row->cores).text);
    put_unless(section, "memory", row->mebibytes, 0, memory_text);
    put_unless(section, "gpus", row->gpus, 0, count_text);
    put_unless(section, "memory_per_core", row->mebibytes_per_core, 0, memory_text);
    if (*row->gpu_model)
        put_text(section, "gpu_model", row->gpu_model);
    g_autofree char *features = g_strdup(row->features);
    if (features)
        put_text(section, "features", g_strdelimit(features, "\n", ','));
    put_unless(section, "headroom", row->headroom, 0, count_text);
    put_unless(section, "advisory", row->advisory, false, flag_text);
    put_unless(section, "until_released", row->until_released, false, flag_text);
    put_unless(section, "lending", row->lending, false, flag_text);
    put_unless(section, "public_share", row->rules.public_share, 0, decimal_text);
    put_unless(section, "approval_above", row->rules.approval_above, NEVER, decimal_text);
    put_unless(section, "approval_longer", row->rules.approval_longer, NEVER, duration_text);
    put_unless(section, "idle_after", row->rules.idle_after, NEVER, duration_text);
    put_unless(section, "overdue_grace", row->rules.overdue_grace, NO_POOL_RULES.overdue_grace,
               duration_text);
    put_unless(section, "notice", row->rules.notice, NO_POOL_RULES.notice, duration_text);
    put_unless(section, "max_booked", row->rules.max_booked, NO_POOL_RULES.max_booked,
               duration_text);
    put_unless(section, "rate", row->rules.tariff.rate, 0, decimal_text);
    put_unless(section, "gpu_rate", row->rules.tariff.gpu_rate, 0, decimal_text);
    if (row->rules.tariff.charge != CHARGE_WEIGHT)
        put_text(section, "charge", charge_names[row->rules.tariff.charge]);
}

char *config_policy_heading(const struct policy *policy)
{
    const char *kind = policy->each_user ? "user_" : "";
    if (*policy->project)
        return g_strconcat(kind, "policy ", policy->project, *policy->pool ? "/" : "", policy->pool,
                           NULL);
    return g_strconcat(kind, "defaults", *policy->pool ? " " : "", policy->pool, NULL);
}

static void put_policy(json_t *config, const struct ledger *ledger, const struct policy *policy)
{
    g_autofree char *heading = config_policy_heading(policy);
    json_t *section = put_object(config, heading);
    const struct pool *pool = ledger_pool(ledger, policy->pool);
    if (pool && policy_owns(policy) && policy->owns_cores % pool->row.cores == 0)
        put_text(section, "owns", count_text(policy->owns_cores / pool->row.cores).text);
    else
        put_unless(section, "owns_cores", policy->owns_cores, NEVER, count_text);
    put_unless(section, "window", policy->window, NEVER, duration_text);
    if (*policy->qos)
        put_text(section, "qos", policy->qos);
    if (*policy->normal_qos)
        put_text(section, "normal_qos", policy->normal_qos);
    put_unless(section, "max_nodes", policy->max_nodes, NEVER, count_text);
    put_unless(section, "max_gpus", policy->max_gpus, NEVER, count_text);
    put_unless(section, "max_duration", policy->max_duration, NEVER, duration_text);
    put_unless(section, "reservations_per_year", policy->reservations_per_year, NEVER, count_text);
    put_unless(section, "quota", policy->quota, NEVER, decimal_text);
    put_unless(section, "gpu_quota", policy->gpu_quota, NEVER, decimal_text);
    put_unless(section, "quota_window", policy->quota_window, NEVER, duration_text);
}

json_t *config_of_site(struct call *call)
{
    g_autoptr(GPtrArray) projects = ledger_projects(call->ledger, call->failure);
    g_autoptr(GPtrArray) pools = ledger_pools(call->ledger);
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    if (!projects)
        return NULL;
    json_t *config = json_object();
    for (guint i = 0; i < pools->len; i++)
        put_pool(config, pools->pdata[i]);
    for (guint i = 0; i < projects->len; i++) {
        json_t *section = section_in(config, "project", projects->pdata[i]);
        put_roster(section, ledger_roster(call->ledger, projects->pdata[i], call->failure));
        if (flag_of(section, "everyone"))
            put_text(section, "everyone", "yes");
    }
    for (guint i = 0; i < policies->len; i++)
        put_policy(config, call->ledger, policies->pdata[i]);
    return config;
}

/* A name that a list would split has a line of its own. */
static void append_names(GString *text, const char *key, const json_t *members)
{
    g_autofree char *singular = g_strndup(key, strlen(key) - 1);
    g_autoptr(GString) plain = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(members); i++) {
        const char *user = json_string_value(json_array_get(members, i));
        if (strpbrk(user, " ,;"))
            settings_append(text, singular, user);
        else
            g_string_append_printf(plain, "%s%s", plain->len ? ", " : "", user);
    }
    if (plain->len)
        settings_append(text, key, plain->str);
}

bool run_config_export(struct call *call, const struct args *args, json_t *reply)
{
    (void)args;
    g_autoptr(json_t) config = config_of_site(call);
    g_autoptr(GString) text = g_string_new(
        "# An earmark site. 'earmark config apply FILE' makes a site equal to this.\n");
    const char *heading = NULL;
    json_t *section = NULL;
    json_object_foreach (config, heading, section) {
        const char *name = strchr(heading, ' ');
        const char *mark = name && strchr("\"'", name[1]) ? "\"" : "";
        g_string_append_printf(text, "\n[%.*s%s%s%s]\n",
                               (int)strcspn(heading, " ") + (name != NULL), heading, mark,
                               name ? name + 1 : "", mark);
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (section, key, value) {
            if (json_is_array(value))
                append_names(text, key, value);
            else
                settings_append(text, key, json_string_value(value));
        }
    }
    put_text(reply, "text", text->str);
    return config != NULL;
}
