#include "formats/slurm_conf.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/hostlist.h"
#include "base/ranges.h"
#include "base/scan.h"

#define UNREAD_MARK "earmark-unread "

enum {
    MAX_GROUPS = 1000
};

struct slurm_conf_parser {
    struct reading *reading;
    struct slurm_conf *conf;
    struct slurm_node defaults;
    struct origin origin; /* of the line being read */
    GHashTable *groups;   /* what tells a group apart, to its nodes */
    GHashTable *defined;  /* every node's name */
    GArray *down_lines;   /* struct down_line */
    char *unread;         /* the first Include that was not read, to explain a lack of nodes */
    struct failure *failure;
};

/* DownNodes may come before the nodes that it names. */
struct down_line {
    struct origin origin;
    const char *state, *hostlist;
};

const char *slurm_conf_include(const char *line)
{
    static const char *const words[] = {"Include", NULL};
    return scan_word(&line, words) == 0 && scan_blanks(&line) ? line : NULL;
}

void slurm_conf_append_unread(GString *text, const char *path, const char *reason)
{
    g_string_append_printf(text, "Include %s #" UNREAD_MARK "%s\n", path, reason);
}

static void warn_of_include(struct slurm_conf_parser *parser, const char *path, const char *comment)
{
    const char *reason = g_str_has_prefix(comment, UNREAD_MARK) ? comment + strlen(UNREAD_MARK)
                                                                : "only the command opens files";
    g_autofree char *warning =
        g_strdup_printf("the Include %s was not read (%s), so any nodes in it are missing",
                        quote(path).text, reason);
    reading_warn(parser->reading, parser->origin, "%s", warning);
    if (!parser->unread)
        parser->unread = g_strdup_printf("; %s: %s", origin_text(parser->origin).text, warning);
}

static const char *keep_prefix(struct reading *reading, const char *name)
{
    g_autofree char *stem = hostlist_stem(name);
    return reading_keep(reading, stem);
}

static const char *keep_both(struct reading *reading, const char *first, const char *second)
{
    if (!first || !second)
        return first ? first : second;
    g_autofree char *both = g_strconcat(first, ",", second, NULL);
    return reading_keep(reading, both);
}

/* The nodes of the group that such a node belongs in, which is begun if there is none. */
static GPtrArray *group_for(struct slurm_conf_parser *parser, const struct slurm_node *node,
                            struct shape shape, const char *name)
{
    const char *features = keep_both(parser->reading, node->features, node->gpu_types);
    g_autofree char *key = g_strdup_printf("%" PRId64 " %" PRId64 " %" PRId64 " %s", shape.cores,
                                           shape.mebibytes, shape.gpus, features ? features : "");
    GPtrArray *nodes = g_hash_table_lookup(parser->groups, key);
    if (nodes)
        return nodes;
    bool is_mixed = node->gpu_models && strchr(node->gpu_models, ',');
    struct node_type group = {
        .origin = parser->origin,
        .prefix = keep_prefix(parser->reading, name),
        .shape = shape,
        .gpu_model = is_mixed ? NULL : node->gpu_models,
        .labels = keep_both(parser->reading, node->features, is_mixed ? node->gpu_models : NULL),
        .nodes = g_ptr_array_new(),
    };
    g_array_append_val(parser->conf->groups, group);
    g_hash_table_insert(parser->groups, g_steal_pointer(&key), group.nodes);
    return group.nodes;
}

static void note_down(struct slurm_conf_parser *parser, const char *state, const char *hostlist)
{
    struct down_line line = {parser->origin, state, hostlist};
    if (state)
        g_array_append_val(parser->down_lines, line);
}

static bool define_nodes(struct slurm_conf_parser *parser, const char *hostlist,
                         const struct slurm_node *node)
{
    struct shape shape;
    g_autoptr(GPtrArray) names = hostlist_expand(hostlist, parser->failure);
    if (!names || !slurm_node_shape(node, &shape, parser->reading, parser->origin, parser->failure))
        return false;
    if (g_hash_table_size(parser->defined) + names->len > MAX_NAMED_NODES)
        return invalid(parser->failure, "the file has more than the limit of %d nodes",
                       MAX_NAMED_NODES);
    GPtrArray *group = group_for(parser, node, shape, names->pdata[0]);
    if (parser->conf->groups->len > MAX_GROUPS)
        return invalid(parser->failure,
                       "the file has more than the limit of %d kinds of node, each of which would "
                       "be a pool",
                       MAX_GROUPS);
    for (guint i = 0; i < names->len; i++) {
        char *name = (char *)reading_keep(parser->reading, names->pdata[i]);
        if (!g_hash_table_add(parser->defined, name))
            return invalid(parser->failure, "the node %s is defined twice", quote(name).text);
        g_ptr_array_add(group, name);
    }
    note_down(parser, node->down, hostlist);
    return true;
}

/* Applies all but the first setting, which names the nodes. */
static bool apply_settings(struct slurm_conf_parser *parser, const GArray *settings,
                           struct slurm_node *node)
{
    for (guint i = 1; i < settings->len; i++) {
        struct setting setting = g_array_index(settings, struct setting, i);
        if (g_ascii_strcasecmp(setting.key, "NodeName") == 0)
            return invalid(parser->failure, "NodeName is given twice; is there a stray backslash?");
        if (!slurm_node_set(node, setting, parser->reading, parser->origin, parser->failure))
            return false;
    }
    return true;
}

static bool read_nodes(struct slurm_conf_parser *parser, const char *hostlist,
                       const GArray *settings)
{
    if (g_ascii_strcasecmp(hostlist, "DEFAULT") == 0)
        return apply_settings(parser, settings, &parser->defaults);
    struct slurm_node node = parser->defaults;
    return apply_settings(parser, settings, &node) && define_nodes(parser, hostlist, &node);
}

static bool read_down_nodes(struct slurm_conf_parser *parser, const char *hostlist,
                            const GArray *settings)
{
    struct slurm_node node = {.down = "down"};
    if (!apply_settings(parser, settings, &node) ||
        !reading_count_names(parser->reading, hostlist_count(hostlist), parser->failure))
        return false;
    note_down(parser, node.down, hostlist);
    return true;
}

/* A node's size on another line means a mistyped NodeName or a lost backslash. */
static bool pass_over_line(struct slurm_conf_parser *parser, const GArray *settings)
{
    static const char *const groupings[] = {"PartitionName", "NodeSet", NULL};
    FOR_EACH (const struct setting, setting, settings)
        if (slurm_node_is_size(setting->key) || g_ascii_strcasecmp(setting->key, "NodeName") == 0)
            return invalid(parser->failure,
                           "%s is on a line that doesn't start with NodeName; check the backslash "
                           "that continues a line",
                           setting->key);
    bool is_grouping = text_index(g_array_index(settings, struct setting, 0).key, groupings) >= 0;
    reading_warn(parser->reading, parser->origin, "%s",
                 is_grouping
                     ? "partitions and node sets are left out: pools go by shape and features"
                     : "settings that don't define nodes are left out");
    return true;
}

/* A gres.conf has NodeName lines too, which would pass for nodes of one core. */
static bool check_is_slurm_conf(struct slurm_conf_parser *parser, const GArray *settings)
{
    FOR_EACH (const struct setting, setting, settings) {
        if (text_index(setting->key, WORDS("Name", "File", "AutoDetect")) >= 0)
            return invalid(parser->failure,
                           "%s belongs in a gres.conf, which lacks the nodes' cores and memory; "
                           "give slurm.conf, or the output of 'scontrol show node'",
                           setting->key);
        if (g_ascii_strcasecmp(setting->key, "ReservationName") == 0)
            return invalid(parser->failure, "this lists reservations; use 'import scontrol'");
    }
    return true;
}

static bool read_line(struct slurm_conf_parser *parser, const struct conf_line *line)
{
    const char *path = slurm_conf_include(line->text);
    if (path)
        warn_of_include(parser, path, line->comment);
    if (path || !*line->text)
        return true;
    g_autoptr(GArray) settings = conf_settings(parser->reading, line->text);
    struct setting first = g_array_index(settings, struct setting, 0);
    if (!*first.key)
        return invalid(parser->failure, "%s is not a setting of the form Key=value",
                       quote(first.value).text);
    if (!check_is_slurm_conf(parser, settings))
        return false;
    if (g_ascii_strcasecmp(first.key, "NodeName") == 0)
        return read_nodes(parser, first.value, settings);
    if (g_ascii_strcasecmp(first.key, "DownNodes") == 0)
        return read_down_nodes(parser, first.value, settings);
    return pass_over_line(parser, settings);
}

static bool add_outage(struct slurm_conf_parser *parser, const struct down_line *line,
                       GHashTable *down)
{
    g_autoptr(GPtrArray) names = hostlist_expand(line->hostlist, parser->failure);
    if (!names)
        return false;
    struct node_outage outage = {line->origin, line->state, g_ptr_array_new()};
    g_array_append_val(parser->conf->outages, outage);
    for (guint i = 0; i < names->len; i++) {
        char *name = g_hash_table_lookup(parser->defined, names->pdata[i]);
        if (!name)
            reading_warn(parser->reading, line->origin,
                         "nodes that no NodeName line defines are left out of DownNodes");
        else if (g_hash_table_add(down, name))
            g_ptr_array_add(outage.nodes, name);
    }
    return true;
}

static bool read_conf(struct slurm_conf_parser *parser, const char *text)
{
    struct conf_cursor cursor = conf_start(parser->reading, text);
    for (struct conf_line line; conf_next(&cursor, &line);) {
        parser->origin = line.origin;
        if (!read_line(parser, &line))
            return failed_at(parser->failure, line.origin);
    }
    return true;
}

/* CPUTot is no setting of slurm.conf. */
bool slurm_conf_is_listing(const char *text)
{
    return g_regex_match_simple("^[^#\\n]*\\bCPUTot=\\d", text,
                                G_REGEX_MULTILINE | G_REGEX_CASELESS, 0);
}

/* A node as scontrol lists it, on one line or many. */
struct listed_node {
    const char *name;
    struct slurm_node node;
};

static bool finish_listed(struct slurm_conf_parser *parser, const struct listed_node *listed)
{
    if (listed->name && !listed->node.cpus)
        return invalid_at(parser->failure, parser->origin, "%s has no CPUTot; is it cut short?",
                          quote(listed->name).text);
    return !listed->name || define_nodes(parser, listed->name, &listed->node) ||
           failed_at(parser->failure, parser->origin);
}

/* Pasted output may come with prompts and remarks. */
static bool read_listing(struct slurm_conf_parser *parser, const char *text)
{
    struct conf_cursor cursor = conf_start(parser->reading, text);
    struct listed_node listed = {0};
    for (struct conf_line line; conf_next_raw(&cursor, &line);) {
        g_autoptr(GArray) settings = conf_listed_settings(parser->reading, line.text);
        FOR_EACH (const struct setting, setting, settings) {
            if (!*setting->key && !strstr(line.text, "CPUTot="))
                break;
            if (g_ascii_strcasecmp(setting->key, "NodeName") == 0) {
                if (!finish_listed(parser, &listed))
                    return false;
                listed = (struct listed_node){.name = setting->value};
                parser->origin = line.origin;
            } else if (g_ascii_strcasecmp(setting->key, "CPUTot") == 0 &&
                       (!listed.name || listed.node.cpus)) {
                return invalid_at(parser->failure, line.origin, "CPUTot has no NodeName before it");
            } else if (!slurm_node_set_listed(&listed.node, *setting, parser->reading, line.origin,
                                              parser->failure)) {
                return failed_at(parser->failure, line.origin);
            }
        }
    }
    return finish_listed(parser, &listed);
}

static bool parse(struct slurm_conf_parser *parser, const char *text)
{
    if (!(slurm_conf_is_listing(text) ? read_listing : read_conf)(parser, text))
        return false;
    g_autoptr(GHashTable) down = g_hash_table_new(NULL, NULL);
    FOR_EACH (const struct down_line, line, parser->down_lines)
        if (!add_outage(parser, line, down))
            return failed_at(parser->failure, line->origin);
    return parser->conf->groups->len > 0 ||
           invalid(parser->failure, "no NodeName line defines any node%s",
                   parser->unread ? parser->unread : "");
}

bool slurm_conf_read(const char *text, struct reading *reading, struct slurm_conf *conf,
                     struct failure *failure)
{
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) defined = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) down_lines = g_array_new(FALSE, FALSE, sizeof(struct down_line));
    conf->groups = g_array_new(FALSE, FALSE, sizeof(struct node_type));
    conf->outages = g_array_new(FALSE, FALSE, sizeof(struct node_outage));
    struct slurm_conf_parser parser = {.reading = reading,
                                       .conf = conf,
                                       .groups = groups,
                                       .defined = defined,
                                       .down_lines = down_lines,
                                       .failure = failure};
    bool ok = parse(&parser, text);
    g_free(parser.unread);
    return ok;
}

void slurm_conf_clear(struct slurm_conf *conf)
{
    FOR_EACH (struct node_type, group, conf->groups)
        g_ptr_array_unref(group->nodes);
    FOR_EACH (struct node_outage, outage, conf->outages)
        g_ptr_array_unref(outage->nodes);
    g_array_unref(conf->groups);
    g_array_unref(conf->outages);
}
