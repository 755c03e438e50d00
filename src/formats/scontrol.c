#include "formats/scontrol.h"

#include <string.h>

#include "base/duration.h"
#include "base/hostlist.h"
#include "base/instant.h"
#include "base/ranges.h"
#include "base/scan.h"
#include "base/when.h"
#include "base/zone.h"

enum key {
    KEY_USERS = LIST_USERS,
    KEY_GROUPS = LIST_GROUPS,
    KEY_ACCOUNTS = LIST_ACCOUNTS,
    KEY_START,
    KEY_END,
    KEY_DURATION,
    KEY_NODES,
    KEY_CORE_COUNT,
    KEY_FLAGS,
    KEY_TRES,
    KEY_NODE_COUNT,
    KEYS,
};

static const char *const keys[] = {"Users",   "Groups",   "Accounts", "StartTime",
                                   "EndTime", "Duration", "Nodes",    "CoreCnt",
                                   "Flags",   "TRES",     "NodeCnt",  NULL};

static const struct repeat {
    const char *flag, *rule;
    int64_t period; /* an occurrence of this length leaves no gaps */
} repeats[] = {
    {"HOURLY", "FREQ=HOURLY", HOUR},
    {"DAILY", "FREQ=DAILY", DAY},
    {"WEEKLY", "FREQ=WEEKLY", WEEK},
    {"WEEKDAY", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", NEVER},
    {"WEEKEND", "FREQ=WEEKLY;BYDAY=SA,SU", NEVER},
};

/* One reservation's settings, as they are gathered. */
struct record {
    struct entry *entry;
    const char *values[KEYS]; /* NULL if missing, and "" for Slurm's ways to say "none" */
    struct origin origins[KEYS];
    const char *node; /* that the next CoreIDs is for */
    const struct repeat *repeat;
    bool maintenance, slides;
};

struct scontrol_parser {
    struct reading *reading;
    GTimeZone *zone;
    struct record record;
    GPtrArray *entries;
    GHashTable *by_name;
    bool recognized; /* the text is scontrol's, even if it has no entries */
    struct failure *failure;
};

static bool has(const struct record *record, enum key key)
{
    return record->values[key] && *record->values[key];
}

/* With SLURM_TIME_FORMAT=relative, a time lacks its year or its time of day. */
static bool is_complete_time(const char *text)
{
    return g_regex_match_simple("^(\\d{9,}$|(?=.*\\d{4}).*\\d:\\d)", text, 0, 0);
}

static bool read_time(struct scontrol_parser *parser, enum key key, int64_t *time)
{
    const struct record *record = &parser->record;
    const char *text = record->values[key];
    if (!is_complete_time(text))
        return invalid_at(parser->failure, record->origins[key],
                          "%s: %s is not a full date and time; run scontrol with "
                          "SLURM_TIME_FORMAT=standard",
                          keys[key], quote(text).text);
    return when_parse(text, 0, parser->zone, time, parser->failure) ||
           failed_in(parser->failure, "%s: %s", origin_text(record->origins[key]).text, keys[key]);
}

/* Old versions print minutes, with the largest 32-bit number for no limit. */
static bool read_duration(struct scontrol_parser *parser, int64_t *length)
{
    const struct record *record = &parser->record;
    const char *text = record->values[KEY_DURATION];
    const char *at = text;
    int64_t minutes = 0;
    if (text_index(text, WORDS("UNLIMITED", "INFINITE")) >= 0)
        *length = NEVER;
    else if (scan_digits(&at, &minutes) && *at == '\0')
        *length = minutes >= UINT32_MAX ? NEVER : minutes * MINUTE;
    else if (!duration_parse(text, length, parser->failure))
        return failed_in(parser->failure, "%s: Duration",
                         origin_text(record->origins[KEY_DURATION]).text);
    return true;
}

static bool read_times(struct scontrol_parser *parser)
{
    const struct record *record = &parser->record;
    struct entry *entry = record->entry;
    int64_t length = 0;
    if (!has(record, KEY_START) || (!has(record, KEY_END) && !has(record, KEY_DURATION)))
        return invalid_at(parser->failure, entry->origin, "%s has no %s", quote(entry->name).text,
                          has(record, KEY_START) ? "EndTime" : "StartTime");
    if (!read_time(parser, KEY_START, &entry->start) ||
        (has(record, KEY_DURATION) && !read_duration(parser, &length)))
        return false;
    entry->end = instant_after(entry->start, length);
    if (length != NEVER && has(record, KEY_END) && !read_time(parser, KEY_END, &entry->end))
        return false;
    if (length == 365 * DAY)
        reading_warn(parser->reading, record->origins[KEY_DURATION],
                     "365 days is how Slurm shows an unlimited duration, but here it ends then");
    return entry->end > entry->start ||
           invalid_at(parser->failure, entry->origin, "%s doesn't end after it starts",
                      quote(entry->name).text);
}

static const struct repeat *find_repeat(const char *flag)
{
    for (size_t i = 0; i < G_N_ELEMENTS(repeats); i++)
        if (g_ascii_strcasecmp(flag, repeats[i].flag) == 0)
            return &repeats[i];
    return NULL;
}

static void read_flag(struct scontrol_parser *parser, const char *flag)
{
    struct record *record = &parser->record;
    struct origin origin = record->origins[KEY_FLAGS];
    int replaces = text_index(flag, WORDS("REPLACE", "REPLACE_DOWN"));
    if (find_repeat(flag) && !record->repeat) {
        record->repeat = find_repeat(flag);
    } else if (replaces >= 0) {
        record->entry->floats = true;
        record->entry->flexible |= replaces == 0;
        reading_warn(parser->reading, origin,
                     "with the flag %s, it keeps its number of nodes in each pool, not their names",
                     flag);
    } else if (g_ascii_strcasecmp(flag, "MAINT") == 0) {
        record->maintenance = true;
    } else if (g_ascii_strcasecmp(flag, "TIME_FLOAT") == 0) {
        record->slides = true;
    } else if (g_ascii_strcasecmp(flag, "OVERLAP") == 0) {
        reading_warn(parser->reading, origin,
                     "the flag OVERLAP is left out: reservations here never share a node or core");
    } else if (text_index(flag, WORDS("SPEC_NODES", "ALL_NODES", "STATIC", "STATIC_ALLOC")) < 0) {
        reading_pass_over(parser->reading, origin,
                          short_text_of("the flag %s", quote(flag).text).text);
    }
}

static GPtrArray *items_of(struct scontrol_parser *parser, enum key key)
{
    const struct record *record = &parser->record;
    return conf_items(parser->reading, has(record, key) ? record->values[key] : "", ",");
}

static void read_flags(struct scontrol_parser *parser)
{
    g_autoptr(GPtrArray) flags = items_of(parser, KEY_FLAGS);
    for (guint i = 0; i < flags->len; i++)
        read_flag(parser, flags->pdata[i]);
}

static bool starts_on_weekend(const struct scontrol_parser *parser)
{
    int64_t day = zone_to_wall(parser->zone, parser->record.entry->start) / DAY;
    return (day + 3) % 7 >= 5; /* 1970 began three days after a Monday */
}

static void apply_repeat(struct scontrol_parser *parser)
{
    const struct repeat *repeat = parser->record.repeat;
    struct entry *entry = parser->record.entry;
    struct origin origin = parser->record.origins[KEY_FLAGS];
    if (!repeat || entry->end == NEVER)
        return;
    int64_t on_wall =
        zone_to_wall(parser->zone, entry->end) - zone_to_wall(parser->zone, entry->start);
    if (MAX(on_wall, entry->end - entry->start) >= repeat->period) {
        entry->end = NEVER;
        reading_warn(parser->reading, origin,
                     "%s leaves no gap between occurrences, so it is imported as endless",
                     repeat->flag);
        return;
    }
    entry->rule = repeat->rule;
    if (repeat->period == NEVER &&
        starts_on_weekend(parser) != g_str_equal(repeat->flag, "WEEKEND"))
        reading_warn(parser->reading, origin,
                     "the occurrence that is shown is on a day that %s skips, and is left out",
                     repeat->flag);
}

/* GPUs may be counted twice: by type, and in all. */
static bool read_resources(struct scontrol_parser *parser)
{
    struct origin origin = parser->record.origins[KEY_TRES];
    g_autoptr(GPtrArray) items = items_of(parser, KEY_TRES);
    int64_t gpus[2] = {0};
    for (guint i = 0; i < items->len; i++) {
        const char *item = items->pdata[i];
        bool is_typed = g_str_has_prefix(item, "gres/gpu:") && strchr(item, '=');
        int64_t count = 0;
        if (is_typed || g_str_has_prefix(item, "gres/gpu=")) {
            if (!conf_number((struct setting){"TRES", strchr(item, '=') + 1}, 0, UINT32_MAX, &count,
                             parser->failure))
                return failed_at(parser->failure, origin);
            gpus[is_typed] += count;
        } else if (!g_str_has_prefix(item, "cpu=") && !g_str_has_prefix(item, "node=")) {
            reading_pass_over(parser->reading, origin,
                              short_text_of("the TRES %s", quote(item).text).text);
        }
    }
    parser->record.entry->gpus = MAX(gpus[0], gpus[1]);
    return true;
}

static bool read_count(struct scontrol_parser *parser, enum key key, int64_t *count)
{
    const struct record *record = &parser->record;
    struct setting setting = {keys[key], record->values[key]};
    return !has(record, key) || conf_number(setting, 0, UINT32_MAX, count, parser->failure) ||
           failed_at(parser->failure, record->origins[key]);
}

static bool read_hosts(struct scontrol_parser *parser)
{
    const struct record *record = &parser->record;
    struct entry *entry = record->entry;
    entry->hosts = record->values[KEY_NODES];
    entry->hosts_origin = record->origins[KEY_NODES];
    if (!entry->hosts)
        return invalid_at(parser->failure, entry->origin, "%s has no Nodes",
                          quote(entry->name).text);
    entry->host_form = g_ascii_strcasecmp(entry->hosts, "ALL") == 0 ? HOSTS_ALL : HOSTS_LISTED;
    if (!reading_count_names(parser->reading, hostlist_count(entry->hosts), parser->failure))
        return failed_at(parser->failure, entry->hosts_origin);
    return read_resources(parser) && read_count(parser, KEY_NODE_COUNT, &entry->stated_nodes) &&
           read_count(parser, KEY_CORE_COUNT, &entry->stated_cores);
}

/* Slurm wants a job to match both its users and its accounts, where here one match is enough. The
 * accounts would then let in all their other members, so the users alone are kept. */
static void read_access(struct scontrol_parser *parser)
{
    struct entry *entry = parser->record.entry;
    for (int list = 0; list < ACCESS_LISTS; list++)
        g_ptr_array_extend_and_steal(entry->access[list], items_of(parser, (enum key)list));
    entry->project = entry_first_admitted(entry, LIST_ACCOUNTS);
    if (!entry->project ||
        !(entry_first_admitted(entry, LIST_USERS) || entry_first_admitted(entry, LIST_GROUPS)))
        return;
    entry_keep_denials(entry, LIST_ACCOUNTS);
    entry->access_differs = true;
    reading_warn(parser->reading, parser->record.origins[KEY_ACCOUNTS],
                 "Slurm wants a job to match both its users and its Accounts; here those users may "
                 "enter under any account");
}

static void apply_maintenance(struct scontrol_parser *parser)
{
    struct entry *entry = parser->record.entry;
    if (!parser->record.maintenance)
        return;
    entry->is_outage = g_hash_table_size(entry->cores_on) == 0;
    reading_warn(parser->reading, parser->record.origins[KEY_FLAGS], "%s",
                 entry->is_outage
                     ? "MAINT makes it an outage, in which nobody may run, whoever it lists"
                     : "a MAINT that has only some cores is an ordinary reservation here");
}

/* Slurm's names are unique, so a repeat is a later listing of the same reservation. */
static void keep_entry(struct scontrol_parser *parser)
{
    struct entry *entry = g_steal_pointer(&parser->record.entry);
    void *place = NULL;
    if (!g_hash_table_lookup_extended(parser->by_name, entry->name, NULL, &place)) {
        g_hash_table_insert(parser->by_name, (char *)entry->name,
                            GUINT_TO_POINTER(parser->entries->len));
        g_ptr_array_add(parser->entries, entry);
        return;
    }
    struct entry *earlier = parser->entries->pdata[GPOINTER_TO_UINT(place)];
    reading_warn(parser->reading, earlier->origin, "%s is listed again later, and the last counts",
                 quote(entry->name).text);
    entry_destroy(earlier);
    parser->entries->pdata[GPOINTER_TO_UINT(place)] = entry;
}

static bool finish_record(struct scontrol_parser *parser)
{
    struct record *record = &parser->record;
    if (!record->entry)
        return true;
    if (!read_times(parser) || !read_hosts(parser))
        return false;
    read_flags(parser);
    if (record->slides || !has(record, KEY_NODES)) {
        reading_warn(parser->reading, record->entry->origin, "%s is left out: %s",
                     quote(record->entry->name).text,
                     record->slides ? "with TIME_FLOAT, its start keeps moving"
                                    : "it has no nodes");
        g_clear_pointer(&record->entry, entry_destroy);
        return true;
    }
    apply_repeat(parser);
    apply_maintenance(parser);
    read_access(parser);
    keep_entry(parser);
    return true;
}

static bool read_core_ids(struct scontrol_parser *parser, struct setting setting,
                          struct origin origin)
{
    struct record *record = &parser->record;
    int64_t cores = 0;
    if (!record->node)
        return invalid(parser->failure, "CoreIDs has no NodeName before it");
    if (!conf_count_cores(setting, 1, &cores, parser->failure))
        return false;
    g_hash_table_insert(record->entry->cores_on, (char *)g_steal_pointer(&record->node),
                        GINT_TO_POINTER(cores));
    reading_warn(parser->reading, origin, "each node's number of cores is kept, but not their IDs");
    return true;
}

static bool gather(struct scontrol_parser *parser, struct setting setting, struct origin origin)
{
    struct record *record = &parser->record;
    int key = text_index(setting.key, keys);
    if (text_index(setting.value, WORDS("(null)", "n/a")) >= 0 ||
        (key == KEY_END && text_index(setting.value, WORDS("Unknown", "None")) >= 0))
        setting.value = "";
    if (key >= 0 && record->values[key])
        return invalid(parser->failure, "%s is given twice for %s; is a ReservationName missing?",
                       keys[key], quote(record->entry->name).text);
    if (key >= 0) {
        record->values[key] = setting.value;
        record->origins[key] = origin;
    } else if (!*setting.value || g_ascii_strcasecmp(setting.key, "State") == 0) {
        return true;
    } else if (g_ascii_strcasecmp(setting.key, "Comment") == 0) {
        record->entry->note = setting.value;
    } else if (g_ascii_strcasecmp(setting.key, "NodeName") == 0) {
        record->node = setting.value;
    } else if (g_ascii_strcasecmp(setting.key, "CoreIDs") == 0) {
        return read_core_ids(parser, setting, origin);
    } else {
        record->entry->access_differs |=
            text_index(setting.key,
                       WORDS("QOS", "AllowedQOS", "AllowedPartition", "AllowedPartitions")) >= 0;
        reading_pass_over(parser->reading, origin, setting.key);
    }
    return true;
}

static bool read_setting(struct scontrol_parser *parser, struct setting setting,
                         struct origin origin)
{
    if (g_ascii_strcasecmp(setting.key, "ReservationName") == 0) {
        if (!finish_record(parser))
            return false;
        parser->record = (struct record){.entry = entry_create(origin, setting.value)};
        parser->recognized = true;
        return true;
    }
    if (!parser->record.entry)
        return invalid_at(parser->failure, origin, "%s comes before any ReservationName",
                          quote(setting.key).text);
    return gather(parser, setting, origin) || failed_at(parser->failure, origin);
}

/* Pasted output may come with prompts and remarks, or with bullets in front. */
static bool read_line(struct scontrol_parser *parser, const struct conf_line *line)
{
    const char *text = line->text + strspn(line->text, "-*>| \t");
    if (g_ascii_strcasecmp(text, "No reservations in the system") == 0) {
        parser->recognized = true;
        return true;
    }
    g_autoptr(GArray) settings = conf_listed_settings(parser->reading, text);
    FOR_EACH (const struct setting, setting, settings) {
        if (!*setting->key) {
            reading_warn(parser->reading, line->origin,
                         "text that is not part of a reservation is left out");
            break;
        }
        if (!read_setting(parser, *setting, line->origin))
            return false;
    }
    return true;
}

static bool parse(struct scontrol_parser *parser, const char *text)
{
    struct conf_cursor cursor = conf_start(parser->reading, text);
    for (struct conf_line line; conf_next_raw(&cursor, &line);)
        if (!read_line(parser, &line))
            return false;
    if (!parser->recognized)
        return invalid(parser->failure, "there is no ReservationName; give the output of "
                                        "'scontrol show reservation'");
    return finish_record(parser);
}

GPtrArray *scontrol_read(const char *text, GTimeZone *zone, struct reading *reading,
                         struct failure *failure)
{
    g_autoptr(GPtrArray) entries = entries_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    struct scontrol_parser parser = {.reading = reading,
                                     .zone = zone,
                                     .entries = entries,
                                     .by_name = by_name,
                                     .failure = failure};
    bool ok = parse(&parser, text);
    entry_destroy(parser.record.entry);
    return ok ? g_steal_pointer(&entries) : NULL;
}
