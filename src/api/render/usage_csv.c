/* Usage for a spreadsheet. */
#include <string.h>

#include "api/policy/usage.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "base/json.h"
#include "formats/sheet.h"

enum {
    MOST_COLUMNS = 13
};

static struct short_text cell_of(const struct call *call, const json_t *row, const char *column)
{
    const json_t *value = json_object_get(row, column);
    struct short_text cell = {0};
    if (g_str_equal(column, "start") || g_str_equal(column, "end"))
        return instant_local(time_in(value), call->moment.zone);
    if (json_is_number(value))
        g_ascii_formatd(cell.text, sizeof cell.text, g_str_equal(column, "cost") ? "%.2f" : "%.15g",
                        json_number_value(value));
    return cell;
}

void put_usage_csv(json_t *reply, const struct call *call, enum grouping by)
{
    static const char *const layouts[][MOST_COLUMNS + 1] = {
        [BY_PROJECT] = {"start", "end", "project", "used", "idle", "charged", "cost"},
        [BY_USER] = {"start", "end", "project", "user", "used", "idle", "charged", "cost"},
        [BY_PROMISE] = {"start", "end", "project", "id", "pool", "user", "used", "idle", "charged",
                        "cost"},
    };
    static const char *const unless_zero[] = {"gpu_hours", "borrowed", "borrowed_gpu_hours"};
    const json_t *total = json_object_get(reply, "total");
    const char *columns[MOST_COLUMNS];
    size_t count = g_strv_length((char **)layouts[by]);
    memcpy(columns, layouts[by], count * sizeof *columns);
    for (size_t i = 0; i < G_N_ELEMENTS(unless_zero); i++)
        if (json_number_value(json_object_get(total, unless_zero[i])) != 0)
            columns[count++] = unless_zero[i];
    g_autoptr(GString) text = g_string_new(NULL);
    sheet_write_row(text, columns, count);
    for (size_t i = 0; i < count_of(reply, "rows"); i++) {
        const json_t *row = item_of(reply, "rows", i);
        struct short_text made[MOST_COLUMNS];
        const char *cells[MOST_COLUMNS];
        for (size_t j = 0; j < count; j++) {
            made[j] = cell_of(call, row, columns[j]);
            cells[j] = *made[j].text || !text_of(row, columns[j]) ? made[j].text
                                                                  : text_of(row, columns[j]);
        }
        sheet_write_row(text, cells, count);
    }
    json_object_del(reply, "rows");
    put_text(reply, "csv", text->str);
}
