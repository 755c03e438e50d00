/* A contract's plan, drawn inside its window and listed. */
#include "cli/views/contract.h"

#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "cli/views/axis.h"

enum {
    MOST_ROWS = 20, /* the stages from the last row's on share it */
    WAVES_SHOWN = 8,
    LABEL_WIDTH = 5,
};

struct drawing {
    struct axis axis;
    size_t rows;
    /* For each row, how many more waves touch a column than touch the one before it. */
    int rises[MOST_ROWS][MOST_COLUMNS + 1];
};

static void add_waves(struct drawing *drawing, const json_t *contract)
{
    for (size_t i = 0; i < count_of(contract, "plan"); i++) {
        const json_t *wave = item_of(contract, "plan", i);
        int *rises = drawing->rises[MIN(number_of(wave, "stage"), MOST_ROWS - 1)];
        rises[axis_column(&drawing->axis, time_of(wave, "start"))]++;
        rises[axis_column(&drawing->axis, time_of(wave, "end") - 1) + 1]--;
    }
}

static void print_row(const struct drawing *drawing, size_t row, bool shared)
{
    printf("%-*s  ", LABEL_WIDTH, short_text_of("%zu%s", row, shared ? "+" : "").text);
    int waves = 0;
    for (int column = 0; column < drawing->axis.columns; column++) {
        bool ran = waves > 0;
        waves += drawing->rises[row][column];
        if (ran != (waves > 0))
            (void)fputs(tone_code(stdout, ran ? TONE_PLAIN : TONE_CALM), stdout);
        putchar(waves > 0 ? '#' : '.');
    }
    printf("%s\n", waves > 0 ? tone_code(stdout, TONE_PLAIN) : "");
}

static void print_chart(const struct view *view, const json_t *contract)
{
    size_t stages = count_of(contract, "stages");
    g_autofree struct drawing *drawing = g_new0(struct drawing, 1);
    g_autoptr(GString) labels = g_string_new(NULL);
    g_autoptr(GString) ruler = g_string_new(NULL);
    drawing->rows = MIN(stages, MOST_ROWS);
    axis_init(&drawing->axis, time_of(contract, "arrival"), time_of(contract, "deadline"),
              MAX(terminal_width() - LABEL_WIDTH - 2, NARROWEST_CHART), view->zone);
    add_waves(drawing, contract);
    axis_draw(&drawing->axis, labels, ruler);
    if (labels->len > 0)
        say("%*s%s", LABEL_WIDTH + 2, "", labels->str);
    announce(TONE_STRONG, "STAGE ", "%s", ruler->str);
    for (size_t row = 0; row < drawing->rows; row++)
        print_row(drawing, row, row == MOST_ROWS - 1 && stages > MOST_ROWS);
    say("# runs, . rest of the window; a column is %s.", duration_text(drawing->axis.step).text);
}

static void add_wave(struct table *table, const struct view *view, const json_t *contract,
                     size_t index)
{
    const json_t *wave = item_of(contract, "plan", index);
    const json_t *stage = item_of(contract, "stages", (size_t)number_of(wave, "stage"));
    table_add(table, WORDS(number_cell(wave, "stage").text, time_cell(view, wave, "start").text,
                           terminal_is_wide() ? time_cell(view, wave, "end").text : "",
                           duration_text(time_of(wave, "end") - time_of(wave, "start")).text,
                           stage_amount(stage, number_of(wave, "count")).text));
}

static void print_waves(const struct view *view, const json_t *contract)
{
    size_t count = count_of(contract, "plan");
    struct table *table = table_create(WORDS("STAGE", "START", "END", ">LENGTH", ">SIZE"));
    for (size_t i = 0; i < MIN(count, WAVES_SHOWN) - 1; i++)
        add_wave(table, view, contract, i);
    if (count > WAVES_SHOWN)
        table_add(table, WORDS("...", "", "", "", ""));
    add_wave(table, view, contract, count - 1);
    table_finish(table);
    if (count > WAVES_SHOWN)
        say("That is %d of %zu waves; --json has them all.", WAVES_SHOWN, count);
}

void print_plan(const struct view *view, const json_t *contract)
{
    if (count_of(contract, "plan") == 0 || has_text(contract, "state", "cancelled"))
        return;
    blank_line();
    print_chart(view, contract);
    blank_line();
    print_waves(view, contract);
}
