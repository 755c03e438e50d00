#include "formats/sheet.h"

#include <csv.h>
#include <string.h>

#include "base/scan.h"
#include "base/text.h"

enum {
    MOST_TITLE_LINES = 100,
    MOST_CELLS = 1024,
    UNKNOWN = -1,
};

static const char separators[] = ",;\t|";
static const char guarded_starts[] = "=+-@'";

/* Splits text into records, each of which may span lines. */
struct splitter {
    const char *next;
    int line;       /* the number of the last line taken */
    int first_line; /* where the current record began */
    char separator;
    GPtrArray *cells; /* of the current record, without the empty ones at its end */
    guint width;      /* with those */
    bool complete;
};

struct header {
    GPtrArray *headings;
    int column_of[MOST_CELLS];
    guint unused_of[MOST_CELLS]; /* for those that are UNKNOWN, the place among the unused */
};

static char *trimmed_cell(const char *text, size_t length)
{
    g_autofree char *raw = g_strndup(length ? text : "", length);
    const char *start = raw;
    scan_blanks(&start);
    const char *end = raw + length;
    while (end > start && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    if (start[0] == '\'' && end - start > 1 && strchr(guarded_starts, start[1]))
        start++;
    return g_strndup(start, (size_t)(end - start));
}

static void on_cell(void *text, size_t length, void *context)
{
    struct splitter *splitter = context;
    if (splitter->width++ >= MOST_CELLS)
        return;
    char *cell = trimmed_cell(text, length);
    if (!*cell) {
        g_free(cell);
        return;
    }
    while (splitter->cells->len + 1 < splitter->width)
        g_ptr_array_add(splitter->cells, g_strdup(""));
    g_ptr_array_add(splitter->cells, cell);
}

static void on_record_end(int terminator, void *splitter)
{
    (void)terminator;
    ((struct splitter *)splitter)->complete = true;
}

static int is_space(unsigned char c)
{
    return c == ' ';
}

/* Takes one line, with its ending, and returns its length without that. */
static size_t take_line(struct splitter *splitter)
{
    splitter->line++;
    return scan_line(&splitter->next);
}

/* Takes a record of at most `most_lines`. Returns false if its quotes are misplaced or unclosed. */
static bool take_record(struct splitter *splitter, int most_lines)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)splitter->separator);
    csv_set_space_func(&parser, is_space);
    csv_set_blk_size(&parser, 1 << 16);
    g_ptr_array_set_size(splitter->cells, 0);
    splitter->width = 0;
    splitter->complete = false;
    splitter->first_line = splitter->line + 1;
    bool ok = true;
    while (ok && !splitter->complete && *splitter->next && most_lines-- > 0) {
        const char *line = splitter->next;
        size_t length = take_line(splitter);
        ok = csv_parse(&parser, line, length, on_cell, on_record_end, splitter) == length &&
             csv_parse(&parser, "\n", 1, on_cell, on_record_end, splitter) == 1;
    }
    csv_free(&parser);
    return splitter->complete;
}

static struct short_text key_of(const char *heading)
{
    struct short_text key;
    size_t length = 0;
    for (; *heading && length + 1 < sizeof key.text; heading++)
        if (g_ascii_isalnum(*heading))
            key.text[length++] = g_ascii_tolower(*heading);
    key.text[length] = '\0';
    return key;
}

static bool is_key_of(const char *key, const char *heading)
{
    for (; *heading; heading++)
        if (g_ascii_isalnum(*heading) && *heading != *key++)
            return false;
    return *key == '\0';
}

static int column_headed(const struct sheet *sheet, const char *heading)
{
    struct short_text key = key_of(heading);
    for (size_t i = 0; i < sheet->count; i++)
        for (const char *const *known = sheet->columns[i].headings; *known; known++)
            if (is_key_of(key.text, *known))
                return (int)i;
    return UNKNOWN;
}

int sheet_column_like(const struct sheet *sheet, const char *heading)
{
    struct short_text key = key_of(heading);
    struct guess guess = {.typed = key.text};
    int like = UNKNOWN;
    for (size_t i = 0; i < sheet->count; i++) {
        guess_offer(&guess, sheet->columns[i].headings[0]);
        like = guess.best == sheet->columns[i].headings[0] ? (int)i : like;
    }
    return like;
}

static size_t count_headings(const struct sheet *sheet, const GPtrArray *cells)
{
    size_t known = 0;
    for (guint i = 0; i < cells->len; i++)
        known += column_headed(sheet, cells->pdata[i]) != UNKNOWN;
    return known;
}

/* Leaves the splitter before the first of the lines that name the most columns, with the separator
 * that makes it so. Returns how many that is. */
static size_t seek_header(struct splitter *splitter, const struct sheet *sheet)
{
    struct splitter best = *splitter;
    size_t most_known = 0;
    for (; *splitter->next && splitter->line < MOST_TITLE_LINES; take_line(splitter)) {
        for (const char *separator = separators; *separator; separator++) {
            splitter->separator = *separator;
            struct splitter trial = *splitter;
            size_t known = take_record(&trial, 1) ? count_headings(sheet, trial.cells) : 0;
            if (known > most_known) {
                most_known = known;
                best = *splitter;
            }
        }
        if (most_known > sheet->count / 2)
            break;
    }
    *splitter = best;
    return most_known;
}

static bool add_heading(struct sheet *sheet, struct header *header, const char *heading,
                        struct failure *failure)
{
    guint place = header->headings->len;
    int column = column_headed(sheet, heading);
    g_ptr_array_add(header->headings, g_string_chunk_insert(sheet->texts, heading));
    header->column_of[place] = column;
    if (column == UNKNOWN) {
        header->unused_of[place] = sheet->unused->len;
        struct unused_column unused = {header->headings->pdata[place], NULL};
        g_array_append_val(sheet->unused, unused);
        return true;
    }
    sheet->has[column] = true;
    for (guint i = 0; i < place; i++)
        if (header->column_of[i] == column)
            return invalid(failure, "the columns %s and %s both give the %s; remove one",
                           quote(header->headings->pdata[i]).text, quote(heading).text,
                           sheet->columns[column].headings[0]);
    return true;
}

static bool read_header(struct splitter *splitter, struct sheet *sheet, struct header *header,
                        struct failure *failure)
{
    if (seek_header(splitter, sheet) < 2)
        return invalid(failure,
                       "no header was found: a line must name the columns, such as '%s' and '%s', "
                       "with commas, semicolons or tabs between them",
                       sheet->columns[0].headings[0], sheet->columns[1].headings[0]);
    take_record(splitter, 1);
    sheet->separator = splitter->separator;
    sheet->header_line = splitter->line;
    for (guint i = 0; i < splitter->cells->len; i++)
        if (!add_heading(sheet, header, splitter->cells->pdata[i], failure))
            return failed_in(failure, "line %d", splitter->line);
    return true;
}

static bool repeats_header(const GPtrArray *cells, const struct header *header)
{
    bool same = cells->len == header->headings->len;
    for (guint i = 0; same && i < cells->len; i++)
        same = g_ascii_strcasecmp(cells->pdata[i], header->headings->pdata[i]) == 0;
    return same;
}

static bool read_row(const struct splitter *splitter, struct sheet *sheet,
                     const struct header *header, struct failure *failure)
{
    const GPtrArray *cells = splitter->cells;
    if (cells->len == 0 || repeats_header(cells, header) ||
        (cells->len == 1 && *(const char *)cells->pdata[0] == '#'))
        return true;
    if (cells->len > header->headings->len)
        return invalid(failure,
                       "%s lies beyond the header's %u columns; put quotes around a cell that "
                       "contains the separator",
                       quote(cells->pdata[cells->len - 1]).text, header->headings->len);
    struct sheet_row *row = g_malloc0(sizeof *row + sheet->count * sizeof *row->cells);
    row->line = splitter->first_line;
    g_ptr_array_add(sheet->rows, row);
    for (guint i = 0; i < cells->len; i++) {
        bool used = header->column_of[i] != UNKNOWN;
        const char **cell =
            used ? &row->cells[header->column_of[i]]
                 : &g_array_index(sheet->unused, struct unused_column, header->unused_of[i]).first;
        if (used && !text_check_decoded(cells->pdata[i], failure))
            return false;
        if (!*cell && *(const char *)cells->pdata[i])
            *cell = g_string_chunk_insert(sheet->texts, cells->pdata[i]);
    }
    return true;
}

/* It may have any quotes and separators in it. A row may start with a name such as "#1". A sheet
 * that is pasted from a chat ends with a fence. */
static bool is_comment(const struct splitter *splitter)
{
    const char *line = splitter->next;
    return strncmp(line, "# ", 2) == 0 || strncmp(line, "##", 2) == 0 ||
           (strncmp(line, "```", 3) == 0 && strchr("\r\n", line[3]));
}

bool sheet_read(const char *text, struct sheet *sheet, struct failure *failure)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) headings = g_ptr_array_new();
    struct splitter splitter = {.next = text_after_bom(text), .cells = cells};
    struct header header = {.headings = headings};
    sheet->has = g_new0(bool, sheet->count);
    sheet->rows = g_ptr_array_new_with_free_func(g_free);
    sheet->unused = g_array_new(FALSE, FALSE, sizeof(struct unused_column));
    sheet->texts = g_string_chunk_new(4096);
    if (!read_header(&splitter, sheet, &header, failure))
        return false;
    while (*splitter.next) {
        if (is_comment(&splitter)) {
            take_line(&splitter);
            continue;
        }
        if (!take_record(&splitter, INT_MAX))
            return invalid(failure, "line %d: a double quote is misplaced, or never closed",
                           splitter.first_line);
        if (!read_row(&splitter, sheet, &header, failure))
            return failed_in(failure, "line %d", splitter.first_line);
    }
    return true;
}

void sheet_clear(struct sheet *sheet)
{
    g_clear_pointer(&sheet->has, g_free);
    g_clear_pointer(&sheet->rows, g_ptr_array_unref);
    g_clear_pointer(&sheet->unused, g_array_unref);
    g_clear_pointer(&sheet->texts, g_string_chunk_free);
}

void sheet_write_row(GString *out, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool guarded = cells[i][0] && strchr(guarded_starts, cells[i][0]);
        g_autofree char *cell = g_strconcat(guarded ? "'" : "", cells[i], NULL);
        size_t length = strlen(cell);
        size_t at = out->len;
        /* Quoted for any separator that a spreadsheet might split at. */
        if (cell[strcspn(cell, ",;\t|\" \r\n")] || g_str_has_prefix(cell, "##")) {
            g_string_set_size(out, at + csv_write(NULL, 0, cell, length));
            csv_write(out->str + at, out->len - at, cell, length);
        } else {
            g_string_append(out, cell);
        }
        g_string_append_c(out, i + 1 < count ? ',' : '\n');
    }
}
