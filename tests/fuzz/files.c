/* Targets for the readers and writers of files. */
#include <fcntl.h>
#include <string.h>

#include "base/bounds.h"
#include "base/scan.h"
#include "cli/includes.h"
#include "client/config.h"
#include "formats/ics.h"
#include "formats/maui.h"
#include "formats/maui_hosts.h"
#include "formats/scontrol.h"
#include "formats/settings.h"
#include "formats/sheet.h"
#include "formats/slurm_conf.h"
#include "fuzz.h"
#include "replay/replay.h"

static const struct column columns[] = {{{"pool", "type"}}, {{"nodes"}}, {{"note"}}};

static void check_warning(const char *warning)
{
    REQUIRE(g_str_has_prefix(warning, "line") && g_utf8_validate(warning, -1, NULL));
}

/* Each row gains a number in front, lest it be passed over as empty, a comment or a header. */
static char *rewritten(const char *input)
{
    struct failure failure = {0};
    g_auto(sheet_t) sheet = {.columns = columns, .count = G_N_ELEMENTS(columns)};
    if (!accepted(sheet_read(input, &sheet, &failure), &failure))
        return NULL;
    GString *text = g_string_new("pool,nodes,note\n");
    for (guint i = 0; i < sheet.rows->len; i++) {
        const struct sheet_row *row = sheet.rows->pdata[i];
        const char *const *cells = row->cells;
        REQUIRE(row->line > 1);
        sheet_write_row(text, WORDS("1", cells[1] ? cells[1] : "", cells[2] ? cells[2] : ""), 3);
    }
    return g_string_free(text, FALSE);
}

static void fuzz_sheet(const struct input *input)
{
    g_autofree char *once = rewritten(input->text);
    g_autofree char *twice = once ? rewritten(once) : NULL;
    REQUIRE(g_strcmp0(once, twice) == 0);
}

static void check_warnings(struct reading *reading)
{
    g_autoptr(GPtrArray) warnings = reading_warnings(reading);
    for (guint i = 0; i < warnings->len; i++)
        check_warning(warnings->pdata[i]);
}

/* The files that it names are looked for in the scratch folder alone. */
static void check_includes(const struct input *input)
{
    static const char more[] = "NodeName=more CPUs=2\nInclude absent.conf";
    struct failure failure = {0};
    if (strchr(input->text, '/'))
        return;
    g_free(scratch_file("more.conf", more, strlen(more)));
    g_autofree char *path = scratch_file("slurm.conf", input->text, input->size);
    g_autofree char *whole = read_with_includes(path, &failure);
    if (accepted(whole != NULL, &failure) && g_str_has_prefix(input->text, "Include more.conf\n"))
        REQUIRE(strstr(whole, "\nNodeName=more CPUs=2\n"));
}

static void fuzz_slurm_conf(const struct input *input)
{
    struct failure failure = {0};
    g_autoptr(reading_t) reading = reading_create();
    struct slurm_conf conf;
    if (accepted(slurm_conf_read(input->text, reading, &conf, &failure), &failure))
        FOR_EACH (const struct node_type, group, conf.groups)
            REQUIRE(group->nodes->len > 0 && group->shape.cores > 0 &&
                    group->shape.mebibytes >= 0 && group->shape.gpus >= 0);
    check_warnings(reading);
    slurm_conf_clear(&conf);
    check_includes(input);
}

/* Takes over the entries. */
static void check_entries(GPtrArray *entries, struct reading *reading, struct failure *failure)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    for (const char *const *name = WORDS("n1", "n2", "n10", "gpu01"); *name; name++)
        g_ptr_array_add(nodes, (char *)*name);
    if (!accepted(entries != NULL, failure))
        return;
    for (guint i = 0; i < entries->len; i++) {
        const struct entry *entry = entries->pdata[i];
        REQUIRE(entry->start >= 0 && entry->start < entry->end && entry_project(entry));
        if (entry->host_form == HOSTS_MATCHED) {
            g_autoptr(GPtrArray) chosen = maui_hosts_select(entry, nodes, reading, failure);
            accepted(chosen != NULL, failure);
        }
    }
    check_warnings(reading);
    g_ptr_array_unref(entries);
}

static void fuzz_scontrol(const struct input *input)
{
    struct failure failure = {0};
    g_autoptr(reading_t) reading = reading_create();
    check_entries(scontrol_read(input->text, input->zone, reading, &failure), reading, &failure);
}

static void fuzz_maui(const struct input *input)
{
    struct failure failure = {0};
    g_autoptr(reading_t) reading = reading_create();
    check_entries(maui_read(input->text, NOW, input->zone, reading, &failure), reading, &failure);
}

static void fuzz_swf(const struct input *input)
{
    struct failure failure = {0};
    struct swf_trace trace;
    struct replay_result result;
    g_autofree char *path = scratch_file("trace", input->text, input->size);
    if (!accepted(swf_read(open(path, O_RDONLY), &trace, &failure), &failure))
        return;
    int64_t nodes = CLAMP(trace.max_procs, 1, MAX_NODES);
    if (accepted(replay_run(trace.jobs, nodes, NULL, &result, &failure), &failure))
        REQUIRE(result.jobs + result.skipped == trace.jobs->len && result.wait_p50 >= 0 &&
                result.wait_p50 <= result.wait_max && result.utilisation < 1.000001);
    g_array_unref(trace.jobs);
}

/* earmark only writes iCalendar. No text may add a line of its own, or overrun one. */
static void fuzz_ics(const struct input *input)
{
    g_autoptr(GString) out = g_string_new(NULL);
    ics_text(out, "SUMMARY", input->text);
    g_autoptr(GString) unfolded = g_string_new(NULL);
    for (const char *at = out->str; *at;) {
        const char *line = at;
        size_t length = scan_line(&at);
        bool folded = line != out->str;
        REQUIRE(length <= 75 && at == line + length + 2 && (!folded || *line == ' ') &&
                g_utf8_validate_len(line, length, NULL));
        g_string_append_len(unfolded, line + folded, (gssize)length - folded);
    }
    g_autofree char *value = g_strcompress(unfolded->str + strlen("SUMMARY:"));
    const char *next = value;
    for (const char *at = input->text; *at; at++)
        REQUIRE((g_ascii_iscntrl(*at) && *at != '\n') || *at == *next++);
    REQUIRE(*next == '\0');
}

static void check_setting(const struct section_setting *setting)
{
    struct failure failure = {0};
    if (!text_check_label(setting->value, &failure))
        return;
    g_autoptr(GString) text = g_string_new("[pool]\n");
    settings_append(text, "key", setting->value);
    g_autoptr(GArray) sections = settings_parse(text->str, &failure);
    REQUIRE(sections && sections->len == 1);
    FOR_EACH (const struct section_setting, again,
              g_array_index(sections, struct section, 0).settings)
        REQUIRE(g_str_equal(again->value, setting->value));
}

static void fuzz_site_conf(const struct input *input)
{
    struct failure failure = {0};
    g_autoptr(GArray) sections = settings_parse(input->text, &failure);
    accepted(sections != NULL, &failure);
    FOR_EACH (const struct section, section, sections)
        FOR_EACH (const struct section_setting, setting, section->settings)
            check_setting(setting);
}

/* The scratch folder is XDG_CONFIG_HOME. */
static void fuzz_earmark_conf(const struct input *input)
{
    struct failure failure = {0};
    g_auto(settings_t) settings = {0};
    g_free(scratch_file("earmark.conf", input->text, input->size));
    if (accepted(config_complete(&settings, &failure), &failure))
        REQUIRE(!settings.db || *settings.db);
}

const struct target file_targets[] = {
    {"sheet", fuzz_sheet, .needs_utf8 = true},
    {"slurm-conf", fuzz_slurm_conf, .needs_utf8 = true},
    {"scontrol", fuzz_scontrol, .needs_utf8 = true},
    {"maui", fuzz_maui, .needs_utf8 = true},
    {"swf", .run = fuzz_swf},
    {"ics", fuzz_ics, .needs_utf8 = true},
    {"site-conf", fuzz_site_conf, .needs_utf8 = true},
    {"earmark-conf", .run = fuzz_earmark_conf},
    {0},
};
