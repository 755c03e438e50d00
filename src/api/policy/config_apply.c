/* `config.apply`: each section becomes a request. What changed is then read off the site itself. */
#include <string.h>

#include "api/handlers.h"
#include "api/policy/config.h"
#include "api/policy/policies.h"
#include "api/render/reply.h"
#include "base/json.h"
#include "formats/settings.h"
#include "ledger/policies.h"

enum section_kind {
    SECTION_POOL,
    SECTION_PROJECT,
    SECTION_POLICY,
    SECTION_DEFAULTS,
};

static const char *const section_kinds[] = {"pool", "project", "policy", "defaults", NULL};

/* Before the last two, it makes the section that of the policy for each user. */
#define EACH_USER "user_"
static const char *const section_operations[] = {"pool.add", "project.set", "policy.set",
                                                 "policy.set"};

/* A section, as the request that would make it on an empty site. */
struct config_section {
    const struct section *section;
    enum section_kind kind;
    json_t *request;
    struct args args;
};

static void clear_section(void *part)
{
    json_decref(((struct config_section *)part)->request);
}

/* A project's lists, each with the key that gives it one name whole. */
static const char *const name_lists[][2] = {
    {"members", "member"}, {"leads", "lead"}, {"groups", "group"}};

/* False if the setting is of no such list. */
static bool add_names(json_t *request, const struct section_setting *setting)
{
    for (size_t i = 0; i < G_N_ELEMENTS(name_lists); i++) {
        bool whole = g_str_equal(setting->key, name_lists[i][1]);
        if (!whole && !g_str_equal(setting->key, name_lists[i][0]))
            continue;
        g_auto(GStrv) names = g_strsplit_set(setting->value, whole ? "\n" : " \t,;", 0);
        for (char **name = names; *name; name++)
            if (**name)
                append_text(json_object_get(request, name_lists[i][0]), *name);
        return true;
    }
    return false;
}

static json_t *labels_in(const char *text)
{
    json_t *labels = json_array();
    g_auto(GStrv) items = g_strsplit(text, ",", 0);
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            append_text(labels, *item);
    return labels;
}

static bool add_setting(struct call *call, const struct field *fields, json_t *request,
                        const struct section_setting *setting)
{
    const char *key = setting->key;
    if (field_find(fields, "members") && add_names(request, setting))
        return true;
    if (g_str_equal(key, "add") || g_str_equal(key, "remove"))
        return invalid(call->failure, "%s is no setting; the file says what there is to be", key);
    int quota_key = text_index(key, (const char *[]){"quota", "gpu_quota", "quota_window", NULL});
    if (field_find(fields, "quota") && quota_key >= 0) {
        request = json_object_get(request, "quota") ? json_object_get(request, "quota")
                                                    : put_object(request, "quota");
        key = (const char *[]){"core_hours", "gpu_hours", "window"}[quota_key];
        fields = quota_fields;
    }
    if (g_str_equal(key, "pool") || g_str_equal(key, "project") || g_str_equal(key, "unset") ||
        g_str_equal(key, "each_user"))
        return invalid(call->failure, "%s is no setting; names go in the [section]'s heading", key);
    if (json_object_get(request, key))
        return invalid(call->failure, "%s is set twice in this section", setting->key);
    /* It is read alone first, so that a mistake in it has its line. */
    const struct field *field = field_find(fields, key);
    g_autoptr(json_t) alone = json_object();
    put(alone, key,
        field && field->type == FIELD_LABELS ? labels_in(setting->value)
                                             : field_from_text(field, setting->value));
    json_object_update(request, alone);
    if (!field)
        return fields_check_known(fields, NULL, alone, call->failure);
    struct field lenient[] = {*field, {0}};
    lenient->least = field->type == FIELD_NODES ? 0 : field->least;
    return fields_read(lenient, alone, &call->moment, &(struct args){0}, call->failure);
}

static void put_names(struct config_section *part)
{
    const char *name = part->section->name;
    const char *slash = part->kind == SECTION_POLICY ? strchr(name, '/') : NULL;
    g_autofree char *first =
        g_strstrip(g_strndup(name, slash ? (size_t)(slash - name) : strlen(name)));
    g_autofree char *second = slash ? g_strstrip(g_strdup(slash + 1)) : NULL;
    bool is_pool = part->kind == SECTION_POOL || part->kind == SECTION_DEFAULTS;
    if (*name || part->kind != SECTION_DEFAULTS)
        put_text(part->request, is_pool ? "pool" : "project", first);
    if (second)
        put_text(part->request, "pool", second);
    for (size_t i = 0; part->kind == SECTION_PROJECT && i < G_N_ELEMENTS(name_lists); i++)
        put_list(part->request, name_lists[i][0]);
}

static bool failed_at(struct call *call, const struct section *section)
{
    return failed_in(call->failure, "line %d, [%s%s%.80s]", section->line, section->kind,
                     *section->name ? " " : "", section->name);
}

static bool read_section(struct call *call, const struct section *section, GArray *parts)
{
    bool each_user = g_str_has_prefix(section->kind, EACH_USER);
    int kind = text_index(section->kind + (each_user ? strlen(EACH_USER) : 0), section_kinds);
    if (kind < (each_user ? SECTION_POLICY : 0))
        return invalid(call->failure,
                       "line %d: %s is no kind of section; there are pool, project, policy, "
                       "defaults, user_policy and user_defaults",
                       section->line, quote(section->kind).text);
    g_array_append_vals(
        parts, &(struct config_section){section, (enum section_kind)kind, json_object(), {0}}, 1);
    struct config_section *part = &g_array_index(parts, struct config_section, parts->len - 1);
    const struct field *fields = operation_find(section_operations[kind])->fields;
    put_names(part);
    if (each_user)
        put_flag(part->request, "each_user", true);
    FOR_EACH (const struct section_setting, setting, section->settings)
        if (!add_setting(call, fields, part->request, setting))
            return failed_in(call->failure, "line %d", setting->line);
    const json_t *quota = json_object_get(part->request, "quota");
    if (quota && (json_object_size(quota) == 1 || !json_object_get(quota, "window")))
        return invalid(call->failure,
                       "quota and quota_window go together, as do gpu_quota and quota_window") ||
               failed_at(call, section);
    /* A pool can be emptied, though not made empty. */
    bool emptied = g_strcmp0(text_of(part->request, "nodes"), "0") == 0;
    if (emptied)
        put_number(part->request, "nodes", 1);
    bool ok = fields_read(fields, part->request, &call->moment, &part->args, call->failure);
    part->args.nodes.value *= !emptied;
    return ok || failed_at(call, section);
}

static char *heading_of(const struct config_section *part)
{
    struct policy policy = policy_blank(part->args.project, part->args.pool);
    policy.each_user = part->args.people.each_user.value;
    if (part->kind >= SECTION_POLICY)
        return config_policy_heading(&policy);
    return g_strconcat(section_kinds[part->kind], " ",
                       part->kind == SECTION_POOL ? policy.pool : policy.project, NULL);
}

/* `headings` gains each section's. */
static GArray *read_sections(struct call *call, const GArray *sections, GHashTable *headings)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct config_section));
    g_array_set_clear_func(parts, clear_section);
    FOR_EACH (const struct section, section, sections) {
        if (!read_section(call, section, parts))
            return NULL;
        if (!g_hash_table_add(headings, heading_of(&g_array_index(parts, struct config_section,
                                                                  parts->len - 1)))) {
            failure_set(call->failure, FAILURE_INVALID, "there is such a section already");
            failed_at(call, section);
            return NULL;
        }
    }
    return g_steal_pointer(&parts);
}

/* Passes on a handler's warnings, or the details of its refusal. */
static bool run(struct call *call, handler *handle, const struct args *args, json_t *reply)
{
    g_autoptr(json_t) inner = json_object();
    bool ok = handle(call, args, inner);
    for (size_t i = 0; ok && i < count_of(inner, "warnings"); i++)
        reply_warn(reply, json_string_value(item_of(inner, "warnings", i)));
    if (!ok) {
        json_object_update(reply, inner);
        put(reply, "offers", json_pack("{snsnsn}", "size", "end", "start"));
    }
    return ok;
}

static bool remove_unlisted(struct call *call, json_t *before, GHashTable *headings, json_t *reply)
{
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    for (guint i = 0; i < policies->len; i++) {
        g_autofree char *heading = config_policy_heading(policies->pdata[i]);
        if (!g_hash_table_contains(headings, heading))
            record_policy_removal(call->ledger, policies->pdata[i], &call->cause);
    }
    g_autoptr(json_t) nobody = json_array();
    const char *heading = NULL;
    json_t *section = NULL;
    json_object_foreach (before, heading, section) {
        const char *name = strchr(heading, ' ');
        bool is_pool = g_str_has_prefix(heading, "pool ");
        if (g_hash_table_contains(headings, heading) ||
            !(is_pool || json_object_get(section, "members")))
            continue;
        struct args args = {.pool = name + 1,
                            .project = name + 1,
                            .members = nobody,
                            .groups = nobody,
                            .people.everyone = GIVEN(false)};
        if (!run(call, is_pool ? run_pool_remove : run_project_set, &args, reply))
            return failed_in(call->failure, "the file has no [%s]", heading);
    }
    return true;
}

static bool apply_project(struct call *call, const struct args *stated, json_t *reply)
{
    struct args args = *stated;
    args.people.everyone.given = true;
    return run(call, run_project_set, &args, reply);
}

static bool apply_pool(struct call *call, const struct args *stated, json_t *reply)
{
    struct pool *pool = ledger_pool(call->ledger, stated->pool);
    if (!pool)
        return run(call, run_pool_add, stated, reply);
    struct args args = *stated;
    g_autoptr(json_t) unset = json_pack("[ssssss]", "approval_above", "approval_longer",
                                        "idle_after", "gpu_model", "features", "memory_per_core");
    args.policy.unset = unset;
    args.memory.given = args.gpus.given = true;
    args.headroom.given = args.until_released.given = args.lending.given = true;
    if (!args.policy.overdue_grace.given)
        args.policy.overdue_grace = GIVEN(NO_POOL_RULES.overdue_grace);
    if (!args.policy.notice.given)
        args.policy.notice = GIVEN(NO_POOL_RULES.notice);
    if (!args.policy.max_booked.given)
        args.policy.max_booked = GIVEN(NO_POOL_RULES.max_booked);
    args.policy.public_share.given = args.policy.rate.given = args.policy.gpu_rate.given = true;
    args.advisory.given |= pool->row.advisory;
    args.nodes.given = args.nodes.value != 0 || pool->row.nodes != 0;
    return run(call, run_pool_set, &args, reply);
}

/* One that takes nodes from a later one has to wait for that. */
static bool apply_pools(struct call *call, const GArray *parts, json_t *reply)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    FOR_EACH (struct config_section, part, parts) {
        g_autoptr(json_t) outcome = json_object();
        size_t mark = ledger_mark(call->ledger);
        if (part->kind != SECTION_POOL)
            continue;
        if (apply_pool(call, &part->args, outcome))
            json_object_update(reply, outcome);
        else if (call->failure->code == FAILURE_UNAVAILABLE)
            return false;
        else {
            ledger_undo_to(call->ledger, mark);
            g_ptr_array_insert(waiting, 0, part);
        }
    }
    for (guint i = 0; i < waiting->len; i++) {
        const struct config_section *part = waiting->pdata[i];
        if (!apply_pool(call, &part->args, reply))
            return failed_at(call, part->section);
    }
    return true;
}

static bool apply_policy(struct call *call, const struct args *args)
{
    struct policy policy = policy_blank(args->project, args->pool);
    if ((args->pool && !call_pool(call, args->pool)) || !policy_read(call, args, &policy))
        return false;
    record_policy(call->ledger, &policy, &call->cause);
    return true;
}

/* Either section may be NULL. */
static void put_change(json_t *changes, const char *heading, json_t *before, json_t *after)
{
    if (json_equal(before, after))
        return;
    json_t *change = append_object(changes);
    put_text(change, "section", heading);
    put_text(change, "action", !before ? "add" : !after ? "remove" : "change");
    json_t *settings = put_list(change, "settings");
    g_autoptr(json_t) keys = json_copy(after ? after : before);
    json_object_update_missing(keys, before);
    const char *key = NULL;
    json_t *either = NULL;
    json_object_foreach (keys, key, either) {
        json_t *from = json_object_get(before, key);
        json_t *to = json_object_get(after, key);
        if (!json_equal(from, to))
            json_array_append_new(settings,
                                  json_pack("{sssO?sO?}", "setting", key, "from", from, "to", to));
    }
}

static bool put_changes(json_t *reply, struct call *call, json_t *before)
{
    g_autoptr(json_t) after = config_of_site(call);
    json_t *changes = put_list(reply, "changes");
    const char *heading = NULL;
    json_t *section = NULL;
    json_object_foreach (before, heading, section)
        if (!json_object_get(after, heading))
            put_change(changes, heading, section, NULL);
    json_object_foreach (after, heading, section)
        put_change(changes, heading, json_object_get(before, heading), section);
    return after != NULL;
}

bool run_config_apply(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) sections = settings_parse(args->text, call->failure);
    if (sections && sections->len == 0)
        return invalid(call->failure, "the file has no [section], and would remove everything");
    g_autoptr(GHashTable) headings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) parts = sections ? read_sections(call, sections, headings) : NULL;
    g_autoptr(json_t) before = parts ? config_of_site(call) : NULL;
    struct call step = *call;
    step.provisional = true;
    if (!before || !remove_unlisted(&step, before, headings, reply) ||
        !apply_pools(&step, parts, reply))
        return false;
    FOR_EACH (const struct config_section, part, parts)
        if (part->kind != SECTION_POOL &&
            !(part->kind == SECTION_PROJECT ? apply_project(&step, &part->args, reply)
                                            : apply_policy(&step, &part->args)))
            return failed_at(call, part->section);
    return put_changes(reply, call, before) &&
           (count_of(reply, "changes") == 0 || shares_admit(call, NULL, reply)) &&
           put_exceeding(reply, call, NULL, NULL);
}
