/* The Gantt chart: a row for each set of like nodes, or for each promise, under a time axis. */
#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "base/json.h"
#include "base/ranges.h"
#include "cli/views/axis.h"
#include "cli/views/contract.h"
#include "cli/views/details.h"
#include "cli/views/view.h"

enum {
    MOST_LANES = 8, /* for the promises that share a node */
    EMPTY = '.',
    CROWDED = '+',
};

/* Where two fall in one column, the later of these is drawn. */
enum rank {
    RANK_NONE,
    RANK_LOAN,
    RANK_RESERVATION,
    RANK_LEASE,
    RANK_OUTAGE,
    RANKS,
};

static const char plain_marks[] = ".~=#x";
static const char *const letters[RANKS] = {"", "", "abcdefghijklmnopqrstuvwyz",
                                           "ABCDEFGHIJKLMNOPQRSTUVWYZ", ""};
static const enum tone tones[RANKS] = {TONE_PLAIN, TONE_PLAIN, TONE_CALM, TONE_GOOD, TONE_WARNING};

struct figure {
    const json_t *promise;
    enum rank rank;
    char mark;
    double area; /* node-seconds on the chart */
};

struct cell {
    const struct figure *figure;
    char mark;
    enum rank rank;
    int64_t seconds; /* of the column that its promise takes */
};

struct gantt_view {
    const struct view *view;
    struct axis axis;
    int label_width, size_width;
    GArray *figures;   /* in the order of the reply's promises */
    GHashTable *by_id; /* into the figures */
    bool crowded, borrowed;
};

static enum rank rank_of(const json_t *promise)
{
    if (is_contract(promise))
        return RANK_RESERVATION;
    if (flag_of(promise, "preemptible"))
        return RANK_LOAN;
    return (enum rank)text_index(text_of(promise, "kind"),
                                 WORDS("", "", "reservation", "lease", "outage"));
}

static void find_figures(struct gantt_view *chart, const json_t *reply)
{
    for (size_t i = 0; i < count_of(reply, "promises"); i++) {
        const json_t *promise = item_of(reply, "promises", i);
        struct figure figure = {promise, rank_of(promise), plain_marks[rank_of(promise)], 0};
        g_array_append_val(chart->figures, figure);
    }
    FOR_EACH (struct figure, figure, chart->figures)
        g_hash_table_insert(chart->by_id, (char *)text_of(figure->promise, "id"), figure);
    for (size_t i = 0; i < count_of(reply, "rows"); i++) {
        const json_t *row = item_of(reply, "rows", i);
        for (size_t j = 0; text_of(row, "hosts") && j < count_of(row, "bars"); j++) {
            const json_t *bar = item_of(row, "bars", j);
            struct figure *figure = g_hash_table_lookup(chart->by_id, text_of(bar, "id"));
            figure->area += (double)number_of(row, "nodes") *
                            (double)(time_of(bar, "end") - time_of(bar, "start"));
        }
    }
}

static int largest_first(const void *first, const void *second)
{
    const struct figure *a = *(const struct figure *const *)first;
    const struct figure *b = *(const struct figure *const *)second;
    return (a->area < b->area) - (a->area > b->area);
}

static int in_order(const void *first, const void *second)
{
    const struct figure *a = *(const struct figure *const *)first;
    const struct figure *b = *(const struct figure *const *)second;
    return (a > b) - (a < b);
}

/* If there are too few letters, they go to the promises that take most of the chart. */
static void give_letters(struct gantt_view *chart, enum rank rank)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    FOR_EACH (struct figure, figure, chart->figures)
        if (figure->rank == rank && figure->area > 0)
            g_ptr_array_add(chosen, figure);
    g_ptr_array_sort(chosen, largest_first);
    g_ptr_array_set_size(chosen, (int)MIN(chosen->len, strlen(letters[rank])));
    g_ptr_array_sort(chosen, in_order);
    for (guint i = 0; i < chosen->len; i++)
        ((struct figure *)chosen->pdata[i])->mark = letters[rank][i];
}

/* A loan or a part of a node goes in the first lane that has no other promise then, or crowds the
 * last. */
static int lane_for(struct cell lanes[][MOST_COLUMNS], const struct figure *figure, int first,
                    int last)
{
    for (int lane = 0; lane < MOST_LANES; lane++) {
        int column = first;
        while (column <= last &&
               (!lanes[lane][column].mark || lanes[lane][column].figure == figure))
            column++;
        if (column > last)
            return lane;
    }
    return MOST_LANES;
}

/* Returns the lane that it is drawn in. */
static int draw_bar(struct gantt_view *chart, struct cell lanes[][MOST_COLUMNS], const json_t *bar)
{
    const struct figure *figure = g_hash_table_lookup(chart->by_id, text_of(bar, "id"));
    int64_t start = time_of(bar, "start");
    int64_t end = time_of(bar, "end");
    int first = axis_column(&chart->axis, start);
    int last = axis_column(&chart->axis, end - 1);
    /* A long bar can share its end columns with its neighbours, and still be seen. */
    int margin = last - first > 1;
    bool shares = json_object_get(bar, "cores") || figure->rank == RANK_LOAN;
    int lane = shares ? lane_for(lanes, figure, first + margin, last - margin) : 0;
    chart->borrowed |= figure->rank == RANK_LOAN;
    chart->crowded |= lane == MOST_LANES;
    for (int column = first; column <= last; column++) {
        const int64_t *edges = &chart->axis.edges[column];
        struct cell drawn = {figure, figure->mark, figure->rank,
                             MIN(end, edges[1]) - MAX(start, edges[0])};
        struct cell *cell = &lanes[lane][column];
        if (lane == MOST_LANES)
            cell->mark = CROWDED;
        else if (drawn.rank > cell->rank ||
                 (drawn.rank == cell->rank && drawn.seconds > cell->seconds))
            *cell = drawn;
    }
    return lane;
}

static void print_lane(const struct gantt_view *chart, const char *label, const char *size,
                       const struct cell *cells)
{
    g_autofree char *fitted = text_fitted(label, chart->label_width);
    printf("%s  %*s  ", fitted, chart->size_width, size);
    enum rank rank = RANK_NONE;
    for (int column = 0; column < chart->axis.columns; column++) {
        if (cells[column].rank != rank)
            (void)fputs(tone_code(stdout, tones[cells[column].rank]), stdout);
        rank = cells[column].rank;
        putchar(cells[column].mark ? cells[column].mark : EMPTY);
    }
    printf("%s\n", rank == RANK_NONE ? "" : tone_code(stdout, TONE_PLAIN));
}

static const char *label_of(const json_t *row)
{
    return text_of(row, text_of(row, "id") ? "id" : "hosts");
}

static struct short_text size_cell(const struct gantt_view *chart, const json_t *row)
{
    if (!text_of(row, "unit"))
        return number_cell(row, "nodes");
    const struct figure *figure = g_hash_table_lookup(chart->by_id, text_of(row, "id"));
    return figure ? promise_size(figure->promise) : size_text(row);
}

/* Whole nodes are drawn first, so that the parts and the loans find their own lanes. */
static void print_row(struct gantt_view *chart, const json_t *row)
{
    struct cell lanes[MOST_LANES + 1][MOST_COLUMNS] = {0};
    int last_lane = 0;
    for (int parts = 0; parts < 2; parts++) {
        for (size_t i = 0; i < count_of(row, "bars"); i++) {
            const json_t *bar = item_of(row, "bars", i);
            int lane =
                (json_object_get(bar, "cores") != NULL) == parts ? draw_bar(chart, lanes, bar) : 0;
            last_lane = MAX(last_lane, lane);
        }
    }
    for (size_t i = 0; i < count_of(row, "loans"); i++) {
        int lane = draw_bar(chart, lanes, item_of(row, "loans", i));
        last_lane = MAX(last_lane, lane);
    }
    const char *hosts = text_of(row, "hosts");
    print_lane(chart, hosts ? hosts_cell(hosts, (size_t)chart->label_width).text : label_of(row),
               size_cell(chart, row).text, lanes[0]);
    for (int lane = 1; lane <= last_lane; lane++)
        print_lane(chart, "", "", lanes[lane]);
}

static void measure_rows(struct gantt_view *chart, const json_t *reply, int width)
{
    for (size_t i = 0; i < count_of(reply, "rows"); i++) {
        const json_t *row = item_of(reply, "rows", i);
        chart->label_width = MAX(chart->label_width, MIN(text_width(label_of(row)), width / 4));
        chart->size_width = MAX(chart->size_width, (int)strlen(size_cell(chart, row).text));
    }
}

static void measure(struct gantt_view *chart, const json_t *reply)
{
    int width = terminal_width();
    chart->label_width = (int)strlen("PROMISE");
    chart->size_width = (int)strlen("COUNT");
    measure_rows(chart, reply, width);
    chart->label_width = MIN(chart->label_width, 2 * HOSTS_IN_CELL);
    axis_init(&chart->axis, time_of(reply, "start"), time_of(reply, "end"),
              MAX(width - chart->label_width - chart->size_width - 4, NARROWEST_CHART),
              chart->view->zone);
}

static void print_axis(const struct gantt_view *chart, bool by_node)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    g_autoptr(GString) ruler = g_string_new(NULL);
    axis_draw(&chart->axis, labels, ruler);
    say("%*s%s", chart->label_width + chart->size_width + 4, "", labels->str);
    announce(TONE_STRONG,
             short_text_of("%-*s  %*s ", chart->label_width, by_node ? "NODES" : "PROMISE",
                           chart->size_width, by_node ? "COUNT" : "NODES")
                 .text,
             "%s", ruler->str);
}

static const char *notes_on(const json_t *promise)
{
    if (is_contract(promise))
        return text_of(promise, "repeat") ? "contract; repeats" : "contract";
    return text_of(promise, "repeat") ? "repeats" : "";
}

/* Returns how many leases and reservations on nodes were left without a letter. */
static int64_t print_key(const struct gantt_view *chart)
{
    bool wide = terminal_is_wide();
    struct table *table = NULL;
    int64_t unlettered = 0;
    FOR_EACH (const struct figure, figure, chart->figures) {
        const json_t *promise = figure->promise;
        bool listed = g_ascii_isalpha(figure->mark) && figure->area > 0;
        unlettered += !listed && figure->area > 0;
        if (!listed)
            continue;
        table = table ? table
                      : table_create(WORDS("MARK", "PROMISE", ">SIZE", "START", "END", "NOTES"));
        table_add(table, WORDS(short_text_of("%c", figure->mark).text, text_of(promise, "id"),
                               promise_size(promise).text,
                               wide ? time_cell(chart->view, promise, "start").text : "",
                               wide ? time_cell(chart->view, promise, "end").text : "",
                               notes_on(promise)));
    }
    if (table) {
        table_finish(table);
        blank_line();
    }
    return unlettered;
}

static void print_legend(const struct gantt_view *chart, bool by_node)
{
    blank_line();
    int64_t unlettered = print_key(chart);
    say(by_node ? "Marks: A-Z leased, a-z reserved, x down, . free."
                : "Marks: # leased, = reserved, x down.");
    if (chart->borrowed)
        say("~ is borrowed, until it is needed.");
    if (unlettered > 0)
        say("# and = are %s without a letter; narrow the chart with --on or --end.",
            counted(unlettered, "smaller promise").text);
    if (chart->crowded)
        say("+ is more parts of the node than there are lines for.");
    say("A column is %s, and is marked if any of it is taken.",
        duration_text(chart->axis.step).text);
    if (by_node)
        say("What has not started may be given other nodes, unless it is pinned.");
}

/* The rows of promises come last. Among nodes, they are those that are on none. */
static void print_rows(struct gantt_view *chart, const json_t *reply, bool by_node)
{
    for (size_t i = 0; i < count_of(reply, "rows"); i++) {
        const json_t *row = item_of(reply, "rows", i);
        if (by_node && !text_of(row, "hosts")) {
            say("On no particular node:");
            by_node = false;
        }
        print_row(chart, row);
    }
}

void view_gantt(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "promises") == 0) {
        say("Nothing %sis promised %s %s %s.", text_of(view->request, "cursor") ? "more " : "",
            text_of(view->request, "on") ? "on those nodes of" : "in", text_of(reply, "pool"),
            span_of(view, reply).text);
        return;
    }
    g_autoptr(GArray) figures = g_array_new(FALSE, FALSE, sizeof(struct figure));
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    struct gantt_view chart = {.view = view, .figures = figures, .by_id = by_id};
    bool by_node = has_text(reply, "by", "node");
    find_figures(&chart, reply);
    give_letters(&chart, RANK_LEASE);
    give_letters(&chart, RANK_RESERVATION);
    measure(&chart, reply);
    say("%s, %s:", text_of(reply, "pool"), span_of(view, reply).text);
    print_axis(&chart, by_node);
    print_rows(&chart, reply, by_node);
    print_legend(&chart, by_node);
    if (by_node)
        say_borrowers(view, reply);
}
