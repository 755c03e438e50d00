/* Usage as a table, and an owner's report. */
#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "cli/views/axis.h"
#include "cli/views/policy.h"

enum {
    CHART_ROWS = 10,
    CHART_COLUMNS = 64,
    LABEL_WIDTH = 9,
};

static struct short_text fixed_cell(const json_t *object, const char *key)
{
    struct short_text cell;
    g_ascii_formatd(cell.text, sizeof cell.text, "%.2f",
                    json_number_value(json_object_get(object, key)));
    return cell;
}

static bool has_any(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key)) > 0;
}

static void add_usage(struct table *table, const char *period, const char *project,
                      const json_t *row, const json_t *total)
{
    table_add(table, WORDS(period, project, text_of(row, "id"), text_of(row, "pool"),
                           text_of(row, "user"), fixed_cell(row, "used").text,
                           fixed_cell(row, "idle").text, fixed_cell(row, "charged").text,
                           has_any(total, "gpu_hours") ? fixed_cell(row, "gpu_hours").text : NULL,
                           has_any(total, "cost") ? fixed_cell(row, "cost").text : NULL,
                           has_any(total, "borrowed") ? fixed_cell(row, "borrowed").text : NULL));
}

static bool is_weighted(const json_t *usage)
{
    const double rounding = 0.001;
    return json_number_value(json_object_get(usage, "charged")) >
           json_number_value(json_object_get(usage, "used")) +
               json_number_value(json_object_get(usage, "idle")) + rounding;
}

void view_usage(const struct view *view, const json_t *reply)
{
    const char *key = json_object_get(reply, "rows") ? "rows" : "projects";
    const char *per = text_of(view->request, "per");
    const json_t *total = json_object_get(reply, "total");
    if (text_of(reply, "csv")) {
        (void)fputs(text_of(reply, "csv"), stdout);
        return;
    }
    if (count_of(reply, key) == 0) {
        say("Nothing was used or reserved%s.",
            json_object_get(view->request, "start") ? " then" : "");
        return;
    }
    say("Core-hours in %s, %s:", scope_of(reply), span_of(view, reply).text);
    bool monthly = per && g_ascii_tolower(*per) == 'm';
    struct table *table =
        table_create(WORDS(monthly ? "MONTH" : "DAY", "PROJECT", "ID", "POOL", "USER", ">USED",
                           ">IDLE", ">CHARGED", ">GPU-HOURS", ">COST", ">BORROWED"));
    for (size_t i = 0; i < count_of(reply, key); i++) {
        const json_t *row = item_of(reply, key, i);
        struct short_text period = {0};
        if (per)
            period = short_text_of("%.*s", monthly ? 7 : 10, time_cell(view, row, "start").text);
        add_usage(table, period.text, text_of(row, "project"), row, total);
    }
    if (count_of(reply, key) > 1)
        add_usage(table, NULL, "(total)", total, total);
    table_finish(table);
    say("IDLE was reserved with no lease in it, and is charged too.");
    if (has_any(total, "borrowed"))
        say("BORROWED was used by preemptible leases, and is free.");
    if (is_weighted(total))
        say("A part of a node is CHARGED by its largest share of the cores, memory or GPUs.");
}

void view_usage_added(const struct view *view, const json_t *reply)
{
    (void)view;
    announce(TONE_GOOD, "Metered", "%s in %s; %zu had been already.",
             counted((int64_t)count_of(reply, "added"), "job").text, text_of(reply, "pool"),
             count_of(reply, "known"));
}

static void say_line(const char *sign, const json_t *budget, const char *key, const char *meaning)
{
    say("  %s %12s  %s", sign, decimal_cell(budget, key, 2).text, meaning);
}

static const char *hours_word(const json_t *budget)
{
    return has_text(budget, "unit", "gpu_hours") ? "GPU-hours" : "core-hours";
}

/* `whence` says where the limit comes from, and `use` what the rest is good for. */
static void say_budget(const struct view *view, const json_t *budget, const char *whence,
                       const char *use)
{
    bool averaged = number_of(budget, "window") > 0;
    struct short_text when =
        averaged ? short_text_of("in the last %s", duration_text(number_of(budget, "window")).text)
                 : short_text_of("now");
    say_line(" ", budget, "limit", whence);
    say_line("-", budget, "used", short_text_of("used by leases %s", when.text).text);
    say_line("-", budget, "idle",
             short_text_of("reserved but idle %s, which counts too", when.text).text);
    if (has_any(budget, "promised"))
        say_line("-", budget, "promised",
                 short_text_of("more by %s, when promises make the window fullest",
                               spoken(view, budget, "fullest_at").text)
                     .text);
    say_line("=", budget, "left",
             short_text_of("%s left %s", averaged ? hours_word(budget) : "cores", use).text);
    if (has_any(budget, "over"))
        say("  It is over by %s.", decimal_cell(budget, "over", 2).text);
}

static void say_share(const struct view *view, const json_t *entry)
{
    const json_t *share = json_object_get(entry, "share");
    struct short_text whence = short_text_of("cores owned");
    if (number_of(entry, "window"))
        whence = short_text_of("core-hours owned: %s x %g hours",
                               counted(number_of(entry, "owns_cores"), "core").text,
                               (double)number_of(entry, "window") / (double)HOUR);
    say("It owns %s.", share_text(entry).text);
    say_budget(view, share, whence.text, "at priority; beyond that, work is of tier normal");
    blank_line();
}

/* The mean cores in each column. */
static void average(const json_t *entry, const struct axis *axis, const char *key, double *means)
{
    for (size_t i = 0; i < count_of(entry, "steps"); i++) {
        const json_t *step = item_of(entry, "steps", i);
        int64_t start = time_of(step, "start");
        int64_t end = MIN(time_of(item_of(entry, "steps", i + 1), "start"), time_of(entry, "end"));
        for (int column = axis_column(axis, start);
             column < axis->columns && axis->edges[column] < end; column++) {
            int64_t left = MAX(axis->edges[column], time_of(entry, "start"));
            int64_t right = MIN(axis->edges[column + 1], time_of(entry, "end"));
            means[column] += (double)number_of(step, key) *
                             (double)(MIN(end, right) - MAX(start, left)) / (double)(right - left);
        }
    }
}

/* Whatever is not nothing gets a row. */
static int rows_for(double cores, double top)
{
    return cores > 0 ? MAX(1, (int)(cores / top * CHART_ROWS + 0.5)) : 0;
}

static void print_chart(const struct view *view, const json_t *entry)
{
    struct axis axis;
    double used[MOST_COLUMNS] = {0};
    double idle[MOST_COLUMNS] = {0};
    double owned = (double)number_of(entry, "owns_cores");
    double top = owned;
    axis_init(&axis, time_of(entry, "start"), time_of(entry, "end"),
              CLAMP(terminal_width() - LABEL_WIDTH - 2, 2, CHART_COLUMNS), view->zone);
    average(entry, &axis, "used", used);
    average(entry, &axis, "idle", idle);
    for (int column = 0; column < axis.columns; column++)
        top = MAX(top, used[column] + idle[column]);
    for (int row = CHART_ROWS; row > 0; row--) {
        bool at_share = row == rows_for(owned, top);
        g_autoptr(GString) line = g_string_new(NULL);
        for (int column = 0; column < axis.columns; column++) {
            bool is_used = row <= rows_for(used[column], top);
            bool is_held = row <= rows_for(used[column] + idle[column], top);
            g_string_append(line, is_used ? "#" : is_held ? "=" : at_share ? "-" : " ");
        }
        double label = at_share ? owned : top;
        say("%*s |%s", LABEL_WIDTH,
            at_share || row == CHART_ROWS ? short_text_of("%.*f", label < 10 ? 1 : 0, label).text
                                          : "",
            g_strchomp(line->str));
    }
    g_autoptr(GString) labels = g_string_new(NULL);
    g_autoptr(GString) ruler = g_string_new(NULL);
    axis_draw(&axis, labels, ruler);
    say("%*s +%s", LABEL_WIDTH, "0", ruler->str);
    say("%*s  %s", LABEL_WIDTH, "", labels->str);
    say("Mean cores in each %s: # used, = reserved but idle%s.", duration_text(axis.step).text,
        owned > 0 ? ", - what it owns" : "");
}

static void say_quota(const struct view *view, const json_t *quota)
{
    say_budget(view, quota, short_text_of("%s allowed", hours_word(quota)).text, "to book now");
    blank_line();
}

static void say_entry(const struct view *view, const json_t *entry)
{
    const json_t *quota = json_object_get(entry, "quota");
    const json_t *yearly = json_object_get(entry, "reservations");
    const json_t *usage = json_object_get(entry, "usage");
    if (json_object_get(entry, "share"))
        say_share(view, entry);
    if (json_is_object(quota)) {
        say("Its quota holds for every stretch of %s.",
            duration_text(number_of(quota, "window")).text);
        say_quota(view, quota);
        if (json_object_get(entry, "gpu_quota"))
            say_quota(view, json_object_get(entry, "gpu_quota"));
    }
    if (yearly)
        say("Reservations in %" PRId64 ": %" PRId64 " of %" PRId64 " taken, %" PRId64 " left.",
            number_of(yearly, "year"), number_of(yearly, "used"), number_of(yearly, "limit"),
            number_of(yearly, "left"));
    if (json_is_number(json_object_get(entry, "max_nodes")))
        say("It may hold %s at once.", counted(number_of(entry, "max_nodes"), "node").text);
    if (json_is_number(json_object_get(entry, "max_gpus")))
        say("It may hold %s at once.", counted(number_of(entry, "max_gpus"), "GPU").text);
    if (number_of(entry, "max_duration"))
        say("One promise may last %s.", duration_text(number_of(entry, "max_duration")).text);
    say("In the last %s it used %s core-hours and left %s idle%s%s.",
        duration_text(time_of(entry, "end") - time_of(entry, "start")).text,
        decimal_cell(usage, "used", 2).text, decimal_cell(usage, "idle", 2).text,
        has_any(usage, "cost") ? ", at a cost of " : "",
        has_any(usage, "cost") ? fixed_cell(usage, "cost").text : "");
    if (is_weighted(usage))
        say("With its memory and GPUs, that weighs %s core-hours.",
            decimal_cell(usage, "charged", 2).text);
    if (has_any(usage, "gpu_hours"))
        say("It held GPUs for %s GPU-hours.", decimal_cell(usage, "gpu_hours", 2).text);
    if (has_any(usage, "charged")) {
        blank_line();
        print_chart(view, entry);
    }
}

static void say_section(const struct view *view, const json_t *entry, const char *remark)
{
    blank_line();
    announce(TONE_STRONG, short_text_of("In %s", scope_of(entry)).text, "%s", remark);
    say_entry(view, entry);
}

void view_report(const struct view *view, const json_t *reply)
{
    announce(TONE_STRONG, short_text_of("Report for %s,", text_of(reply, "project")).text,
             "as of %s", spoken(view, reply, "now").text);
    if (count_of(reply, "policies") == 0)
        say_section(view, json_object_get(reply, "recent"),
                    count_of(reply, "user_policies") ? "(no policy binds it as a whole)"
                                                     : "(no policy applies)");
    for (size_t i = 0; i < count_of(reply, "policies"); i++) {
        const json_t *entry = item_of(reply, "policies", i);
        say_section(view, entry, text_of(entry, "project") ? "" : "(by the defaults)");
    }
    for (size_t i = 0; i < count_of(reply, "user_policies"); i++) {
        const json_t *policy = item_of(reply, "user_policies", i);
        blank_line();
        announce(TONE_STRONG, "Each user", "in %s:", scope_of(policy));
        say_limits(policy);
    }
}
