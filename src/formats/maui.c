#include "formats/maui.h"

#include <string.h>

#include "base/bounds.h"
#include "base/ranges.h"
#include "base/scan.h"
#include "formats/maui_hosts.h"
#include "formats/maui_times.h"

#define LIST_SEPARATORS ",|: \t"

enum attribute {
    /* The access lists come first. They add up, and the others keep their last value. */
    ATTRIBUTE_NAME = ACCESS_LISTS,
    ATTRIBUTE_PERIOD,
    ATTRIBUTE_DAYS,
    ATTRIBUTE_START,
    ATTRIBUTE_END,
    ATTRIBUTE_WEEK_START,
    ATTRIBUTE_WEEK_END,
    ATTRIBUTE_TASKS,
    ATTRIBUTE_RESOURCES,
    ATTRIBUTE_HOSTS,
    ATTRIBUTE_ACCESS,
    ATTRIBUTE_FLAGS,
    ATTRIBUTE_ROLLBACK,
    ATTRIBUTE_DISABLE,
    ATTRIBUTE_FEATURES,
    ATTRIBUTE_OLD_FEATURES,
    ATTRIBUTES,
};

static const char *const attributes[] = {
    "USERLIST",       "GROUPLIST", "ACCOUNTLIST",  "NAME",       "PERIOD",
    "DAYS",           "STARTTIME", "ENDTIME",      "WSTARTTIME", "WENDTIME",
    "TASKCOUNT",      "RESOURCES", "HOSTLIST",     "ACCESS",     "FLAGS",
    "ROLLBACKOFFSET", "DISABLE",   "NODEFEATURES", "FEATURES",   NULL,
};

static const struct {
    const char *key, *consequence;
    bool admits; /* it has a say in who may enter */
} without_counterpart[] = {
    {"CLASSLIST", ", so no job gets in by its class", true},
    {"QOSLIST", ", so no job gets in by its QOS", true},
    {"TIMELIMIT", ", so no job gets in by being short", true},
    {"MAXTIME", ", so no job gets in by being short", true},
    {"JOBATTRLIST", "", true},
    {"PROCLIMIT", "", true},
    {"DEPTH", ": every occurrence is held, up to the horizon", false},
    {"PARTITION", "", false},
    {"OWNER", "", true},
    {"CHARGEACCOUNT", "", false},
    {"TPN", "", false},
};

/* What all the lines with one index add up to. */
struct maui_reservation {
    struct entry *entry;
    struct maui_value values[ATTRIBUTES];
    bool admits_all;
};

struct maui_parser {
    struct reading *reading;
    int64_t now;
    GTimeZone *zone;
    GPtrArray *standings;
    GHashTable *by_index;
    struct failure *failure;
};

static void standing_free(void *data)
{
    struct maui_reservation *standing = data;
    entry_destroy(standing->entry);
    g_free(standing);
}

static struct maui_reservation *standing_for(struct maui_parser *parser, const char *index,
                                             struct origin origin)
{
    struct maui_reservation *standing = g_hash_table_lookup(parser->by_index, index);
    if (standing)
        return standing;
    standing = g_new0(struct maui_reservation, 1);
    standing->entry = entry_create(origin, reading_keep(parser->reading, index));
    g_ptr_array_add(parser->standings, standing);
    g_hash_table_insert(parser->by_index, (char *)standing->entry->name, standing);
    return standing;
}

/* Marks may stand on either side of a name. Only '!' denies. */
static void add_credential(struct maui_parser *parser, struct maui_reservation *standing,
                           GPtrArray *list, const char *item, struct maui_value value)
{
    static const char *const marks = "!*^~+=-";
    const char *start = item + strspn(item, marks);
    size_t length = strlen(start);
    while (length > 0 && strchr(marks, start[length - 1]))
        length--;
    g_autofree char *name = g_strndup(start, length);
    bool denies = strchr(item, '!');
    bool is_all = text_index(name, WORDS("ALL", "[ALL]")) >= 0;
    standing->admits_all |= is_all && !denies;
    standing->entry->access_differs |= length == 0 || (is_all && denies) || strpbrk(item, "*^~");
    if (length == 0 || (is_all && denies))
        reading_pass_over(parser->reading, value.origin,
                          short_text_of("%s in %s", quote(item).text, value.key).text);
    if (length == 0 || is_all)
        return;
    if (strpbrk(item, "*^~"))
        reading_warn(parser->reading, value.origin,
                     "%s: the mark on %s is left out: here any one match lets a user in", value.key,
                     quote(item).text);
    if (!denies && strchr(start + length, '-'))
        reading_warn(parser->reading, value.origin,
                     "%s: %s lets %s in, as in Maui, but not only as a last resort", value.key,
                     quote(item).text, quote(name).text);
    g_autofree char *signed_name = g_strconcat(denies ? "-" : "", name, NULL);
    g_ptr_array_add(list, (char *)reading_keep(parser->reading, signed_name));
}

static void pass_over_attribute(struct maui_parser *parser, struct entry *entry, const char *key,
                                struct origin origin)
{
    struct guess guess = {.typed = key};
    for (size_t i = 0; i < G_N_ELEMENTS(without_counterpart); i++) {
        if (g_ascii_strcasecmp(key, without_counterpart[i].key) == 0) {
            entry->access_differs |= without_counterpart[i].admits;
            reading_warn(parser->reading, origin, "%s has no counterpart here%s",
                         without_counterpart[i].key, without_counterpart[i].consequence);
            return;
        }
    }
    for (size_t i = 0; attributes[i]; i++)
        guess_offer(&guess, attributes[i]);
    reading_warn(parser->reading, origin, "the attribute %s is unknown, and is left out%s",
                 quote(key).text, guess_hint(&guess).text);
}

static void set_attribute(struct maui_parser *parser, struct maui_reservation *standing,
                          struct setting setting, struct origin origin)
{
    int attribute = text_index(setting.key, attributes);
    if (attribute < 0) {
        pass_over_attribute(parser, standing->entry, setting.key, origin);
        return;
    }
    struct maui_value value = {attributes[attribute], setting.value, origin};
    if (attribute < ACCESS_LISTS) {
        g_autoptr(GPtrArray) items = conf_items(parser->reading, value.text, LIST_SEPARATORS);
        for (guint i = 0; i < items->len; i++)
            add_credential(parser, standing, standing->entry->access[attribute], items->pdata[i],
                           value);
        return;
    }
    struct maui_value earlier = standing->values[attribute];
    if (earlier.text && !g_str_equal(earlier.text, value.text))
        reading_warn(parser->reading, earlier.origin,
                     "%s is given again later, and the last counts", value.key);
    standing->values[attribute] = value;
}

/* Maui splits an SRCFG line at blanks, and passes over the words that have no key. */
static void read_attributes(struct maui_parser *parser, struct maui_reservation *standing,
                            const char *text, struct origin origin)
{
    g_autoptr(GArray) settings = conf_settings(parser->reading, text);
    FOR_EACH (struct setting, setting, settings) {
        bool is_used = text_index(setting->key, attributes) >= 0;
        size_t length = *setting->key ? strcspn(setting->value, " \t") : 0;
        const char *rest = setting->value + length;
        if (!scan_end(&rest) && (is_used || !*setting->key))
            reading_warn(parser->reading, origin,
                         "%s is left out, as in Maui: a value ends at the first blank",
                         quote(rest).text);
        g_autofree char *word = g_strndup(setting->value, length);
        setting->value = reading_keep(parser->reading, word);
        if (*setting->key)
            set_attribute(parser, standing, *setting, origin);
    }
}

/* Takes "[index]". The old form may leave out an index of 0. */
static char *scan_index(const char **at)
{
    scan_blanks(at);
    if (!scan_one_of(at, "["))
        return g_strdup("0");
    size_t length = strcspn(*at, "]");
    if ((*at)[length] == '\0' || length == 0)
        return NULL;
    char *index = g_strstrip(g_strndup(*at, length));
    *at += length + 1;
    return index;
}

static bool read_standing_line(struct maui_parser *parser, const struct conf_line *line)
{
    const char *at = line->text + strlen("SR");
    g_autofree char *key = g_strndup(at, strspn(at, G_CSET_A_2_Z G_CSET_a_2_z));
    at += strlen(key);
    g_autofree char *index = scan_index(&at);
    if (!index)
        return invalid_at(parser->failure, line->origin,
                          "%s needs a name in brackets, as in SRCFG[name]", quote(line->text).text);
    struct maui_reservation *standing = standing_for(parser, index, line->origin);
    scan_blanks(&at);
    if (g_ascii_strcasecmp(key, "CFG") == 0)
        read_attributes(parser, standing, at, line->origin);
    else
        set_attribute(parser, standing, (struct setting){key, at}, line->origin);
    return true;
}

static bool read_line(struct maui_parser *parser, const struct conf_line *line)
{
    if (g_ascii_strncasecmp(line->text, "SR", strlen("SR")) == 0)
        return read_standing_line(parser, line);
    if (*line->text)
        reading_warn(parser->reading, line->origin,
                     "settings that don't define standing reservations are left out");
    else if (g_str_has_prefix(line->comment, "INCLUDE "))
        reading_warn(parser->reading, line->origin,
                     "Moab's #INCLUDE is not followed; import that file too");
    return true;
}

/* PROCS:2, MEM=512 and the like. The default, -1, stands for all of a node's. */
static bool read_resource(struct maui_parser *parser, const char *item, struct maui_value value,
                          struct shape *task)
{
    int64_t *const amounts[] = {&task->cores, &task->mebibytes, &task->gpus};
    const char *at = item;
    int resource = scan_word(&at, WORDS("PROCS", "MEM", "GPUS"));
    if (resource < 0) {
        reading_pass_over(parser->reading, value.origin,
                          short_text_of("the resource %s", quote(item).text).text);
        return true;
    }
    scan_one_of(&at, ":=");
    if (resource == 0 && text_index(at, WORDS("-1", "ALL", "[ALL]")) >= 0)
        return true;
    return conf_number((struct setting){value.key, at}, resource == 0,
                       resource == 1 ? MAX_MEBIBYTES : MAX_PER_NODE, amounts[resource],
                       parser->failure) ||
           failed_at(parser->failure, value.origin);
}

static GPtrArray *items_of(struct maui_parser *parser, struct maui_value value,
                           const char *separators)
{
    return conf_items(parser->reading, value.text ? value.text : "", separators);
}

static bool read_size(struct maui_parser *parser, const struct maui_reservation *standing)
{
    struct entry *entry = standing->entry;
    struct maui_value tasks = standing->values[ATTRIBUTE_TASKS];
    if (tasks.text && !conf_number((struct setting){tasks.key, tasks.text}, 0, MAX_NODES,
                                   &entry->tasks, parser->failure))
        return failed_at(parser->failure, tasks.origin);
    struct maui_value resources = standing->values[ATTRIBUTE_RESOURCES];
    g_autoptr(GPtrArray) items = items_of(parser, resources, ";,+ \t");
    for (guint i = 0; i < items->len; i++)
        if (!read_resource(parser, items->pdata[i], resources, &entry->task))
            return false;
    return true;
}

static void read_hosts(struct maui_parser *parser, const struct maui_reservation *standing)
{
    struct entry *entry = standing->entry;
    struct maui_value hosts = standing->values[ATTRIBUTE_HOSTS];
    g_autoptr(GPtrArray) items = items_of(parser, hosts, ", \t");
    entry->hosts = hosts.text;
    entry->features = standing->values[ATTRIBUTE_FEATURES].text;
    if (!entry->features)
        entry->features = standing->values[ATTRIBUTE_OLD_FEATURES].text;
    entry->hosts_origin = hosts.text ? hosts.origin : entry->origin;
    entry->host_form = items->len > 0 ? HOSTS_MATCHED : HOSTS_ANY;
    for (guint i = 0; i < items->len; i++)
        if (text_index(items->pdata[i], WORDS("ALL", "[ALL]")) >= 0)
            entry->host_form = HOSTS_ALL;
}

static void read_flags(struct maui_parser *parser, const struct maui_reservation *standing)
{
    struct maui_value access = standing->values[ATTRIBUTE_ACCESS];
    if (access.text && g_ascii_strcasecmp(access.text, "DEDICATED") != 0)
        reading_warn(parser->reading, access.origin,
                     "ACCESS: %s is left out: reservations here never share a node or core",
                     quote(access.text).text);
    struct maui_value flags = standing->values[ATTRIBUTE_FLAGS];
    g_autoptr(GPtrArray) items = items_of(parser, flags, LIST_SEPARATORS);
    for (guint i = 0; i < items->len; i++) {
        int flag = text_index(items->pdata[i], WORDS("SPACEFLEX", "DEDICATEDRESOURCE"));
        standing->entry->flexible |= flag == 0;
        if (flag < 0)
            reading_pass_over(parser->reading, flags.origin,
                              short_text_of("the flag %s", quote(items->pdata[i]).text).text);
    }
}

/* Why the reservation can't be imported, or NULL. */
static const char *obstacle(struct maui_parser *parser, const struct maui_reservation *standing)
{
    const struct entry *entry = standing->entry;
    const char *disable = standing->values[ATTRIBUTE_DISABLE].text;
    const char *rollback = standing->values[ATTRIBUTE_ROLLBACK].text;
    if (disable && text_index(disable, WORDS("TRUE", "ON", "YES", "1")) >= 0)
        return "it is disabled";
    if (rollback && rollback[strspn(rollback, "0:")] != '\0')
        return "with ROLLBACKOFFSET, its start keeps moving";
    if (entry->end <= entry->start)
        return "it doesn't end after it starts, and Maui's times don't wrap around";
    if (entry->host_form == HOSTS_ANY && entry->tasks == 0)
        return "it has neither a TASKCOUNT nor a HOSTLIST";
    if (entry->host_form == HOSTS_MATCHED && !maui_hosts_go_by_name(entry->hosts, parser->reading))
        return "its HOSTLIST chooses nodes by class or position, not by name";
    return NULL;
}

/* In Maui a denial lets everybody else pass its list. Here that takes lists of only denials. */
static void settle_access(struct maui_parser *parser, const struct maui_reservation *standing)
{
    struct entry *entry = standing->entry;
    bool admits = false;
    bool denies = false;
    entry->project = entry_first_admitted(entry, LIST_ACCOUNTS);
    for (int list = 0; list < ACCESS_LISTS; list++) {
        admits |= entry_first_admitted(entry, (enum access_list)list) != NULL;
        for (guint i = 0; i < entry->access[list]->len; i++)
            denies |= *(const char *)entry->access[list]->pdata[i] == '-';
    }
    entry->access_differs |= admits && denies && !standing->admits_all;
    for (int list = 0; standing->admits_all && denies && list < ACCESS_LISTS; list++)
        entry_keep_denials(entry, (enum access_list)list);
    if (standing->admits_all && !denies) {
        entry->access_differs = true;
        reading_warn(parser->reading, entry->origin,
                     "ALL is left out: a reservation that everybody may enter keeps nobody out");
    }
}

static bool finish(struct maui_parser *parser, struct maui_reservation *standing,
                   GPtrArray *entries)
{
    const struct maui_value *values = standing->values;
    struct entry *entry = standing->entry;
    struct maui_times times = {values[ATTRIBUTE_PERIOD],     values[ATTRIBUTE_DAYS],
                               values[ATTRIBUTE_START],      values[ATTRIBUTE_END],
                               values[ATTRIBUTE_WEEK_START], values[ATTRIBUTE_WEEK_END]};
    if (values[ATTRIBUTE_NAME].text)
        entry->name = values[ATTRIBUTE_NAME].text;
    if (!maui_times_apply(&times, parser->now, parser->zone, entry, parser->reading,
                          parser->failure) ||
        !read_size(parser, standing))
        return false;
    read_hosts(parser, standing);
    read_flags(parser, standing);
    const char *reason = obstacle(parser, standing);
    if (reason) {
        reading_warn(parser->reading, entry->origin, "%s is left out: %s", quote(entry->name).text,
                     reason);
        return true;
    }
    settle_access(parser, standing);
    g_ptr_array_add(entries, g_steal_pointer(&standing->entry));
    return true;
}

GPtrArray *maui_read(const char *text, int64_t now, GTimeZone *zone, struct reading *reading,
                     struct failure *failure)
{
    g_autoptr(GPtrArray) standings = g_ptr_array_new_with_free_func(standing_free);
    g_autoptr(GHashTable) by_index = g_hash_table_new(g_str_hash, g_str_equal);
    struct maui_parser parser = {reading, now, zone, standings, by_index, failure};
    struct conf_cursor cursor = conf_start(reading, text);
    for (struct conf_line line; conf_next(&cursor, &line);)
        if (!read_line(&parser, &line))
            return NULL;
    if (standings->len == 0) {
        failure_set(failure, FAILURE_INVALID,
                    "no SRCFG or SRNAME line defines a standing reservation");
        return NULL;
    }
    g_autoptr(GPtrArray) entries = entries_new();
    for (guint i = 0; i < standings->len; i++)
        if (!finish(&parser, standings->pdata[i], entries))
            return NULL;
    return g_steal_pointer(&entries);
}
