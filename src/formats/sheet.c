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

static int column_headed(const struct sheet_reader *reader, const char *heading)
{
    char key[64];
    size_t length = 0;
    for (; *heading && length + 1 < sizeof key; heading++)
        if (g_ascii_isalnum(*heading))
            key[length++] = g_ascii_tolower(*heading);
    key[length] = '\0';
    for (size_t i = 0; i < reader->count; i++)
        if (text_index(key, reader->columns[i].headings) >= 0)
            return (int)i;
    return UNKNOWN;
}

static size_t count_headings(const struct sheet_reader *reader, const GPtrArray *cells)
{
    size_t known = 0;
    for (guint i = 0; i < cells->len; i++)
        known += column_headed(reader, cells->pdata[i]) != UNKNOWN;
    return known;
}

/* Leaves the splitter before the first of the lines that name the most columns, with the separator
 * that makes it so. Returns how many that is. */
static size_t seek_header(struct splitter *splitter, const struct sheet_reader *reader)
{
    struct splitter best = *splitter;
    size_t most_known = 0;
    for (; *splitter->next && splitter->line < MOST_TITLE_LINES; take_line(splitter)) {
        for (const char *separator = separators; *separator; separator++) {
            splitter->separator = *separator;
            struct splitter trial = *splitter;
            size_t known = take_record(&trial, 1) ? count_headings(reader, trial.cells) : 0;
            if (known > most_known) {
                most_known = known;
                best = *splitter;
            }
        }
        if (most_known > reader->count / 2)
            break;
    }
    *splitter = best;
    return most_known;
}

static int cell_of(const struct header *header, int column, guint from)
{
    for (guint i = from; i < header->headings->len; i++)
        if (header->column_of[i] == column && *(const char *)header->headings->pdata[i])
            return (int)i;
    return UNKNOWN;
}

static bool check_column(const struct header *header, const struct column *column, int index,
                         struct failure *failure)
{
    char **headings = (char **)header->headings->pdata;
    int cell = cell_of(header, index, 0);
    if (cell != UNKNOWN) {
        int again = cell_of(header, index, (guint)cell + 1);
        return again == UNKNOWN ||
               invalid(failure, "the columns %s and %s both give the %s; remove one",
                       quote(headings[cell]).text, quote(headings[again]).text,
                       column->headings[0]);
    }
    if (column->need == COLUMN_REQUIRED)
        return invalid(failure, "the header has no '%s' column", column->headings[0]);
    int stranger = cell_of(header, UNKNOWN, 0);
    return column->need == COLUMN_OPTIONAL || stranger == UNKNOWN ||
           invalid(failure,
                   "the header has no '%s' column, but has the unknown %s; rename or remove that",
                   column->headings[0], quote(headings[stranger]).text);
}

static bool read_header(struct splitter *splitter, const struct sheet_reader *reader,
                        struct header *header, struct failure *failure)
{
    if (seek_header(splitter, reader) < 2)
        return invalid(failure,
                       "no header was found: a line must name the columns, such as '%s' and '%s', "
                       "with commas, semicolons or tabs between them",
                       reader->columns[0].headings[0], reader->columns[1].headings[0]);
    take_record(splitter, 1);
    for (guint i = 0; i < splitter->cells->len; i++) {
        g_ptr_array_add(header->headings, g_strdup(splitter->cells->pdata[i]));
        header->column_of[i] = column_headed(reader, splitter->cells->pdata[i]);
    }
    for (size_t i = 0; i < reader->count; i++)
        if (!check_column(header, &reader->columns[i], (int)i, failure))
            return failed_in(failure, "line %d", splitter->line);
    for (int i = cell_of(header, UNKNOWN, 0); i != UNKNOWN;
         i = cell_of(header, UNKNOWN, (guint)i + 1))
        reader->on_warning(short_text_of("line %d: the column %s is not used", splitter->line,
                                         quote(header->headings->pdata[i]).text)
                               .text,
                           reader->listener);
    return true;
}

static bool repeats_header(const GPtrArray *cells, const struct header *header)
{
    bool same = cells->len == header->headings->len;
    for (guint i = 0; same && i < cells->len; i++)
        same = g_ascii_strcasecmp(cells->pdata[i], header->headings->pdata[i]) == 0;
    return same;
}

static bool read_row(const struct splitter *splitter, const struct sheet_reader *reader,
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
    g_autofree const char **ordered = g_new0(const char *, reader->count);
    for (guint i = 0; i < cells->len; i++)
        if (header->column_of[i] != UNKNOWN && *(const char *)cells->pdata[i])
            ordered[header->column_of[i]] = cells->pdata[i];
    return reader->on_row(ordered, splitter->first_line, reader->context, failure);
}

bool sheet_read(const char *text, const struct sheet_reader *reader, struct failure *failure)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) headings = g_ptr_array_new_with_free_func(g_free);
    struct splitter splitter = {.next = text_after_bom(text), .cells = cells};
    struct header header = {.headings = headings};
    if (!read_header(&splitter, reader, &header, failure))
        return false;
    while (*splitter.next) {
        if (!take_record(&splitter, INT_MAX))
            return invalid(failure, "line %d: a double quote is misplaced, or never closed",
                           splitter.first_line);
        if (!read_row(&splitter, reader, &header, failure))
            return failed_in(failure, "line %d", splitter.first_line);
    }
    return true;
}

void sheet_write_row(GString *out, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool guarded = cells[i][0] && strchr(guarded_starts, cells[i][0]);
        g_autofree char *cell = g_strconcat(guarded ? "'" : "", cells[i], NULL);
        size_t length = strlen(cell);
        size_t at = out->len;
        /* Quoted for any separator that a spreadsheet might split at. */
        if (cell[strcspn(cell, ",;\t|\" \r\n")]) {
            g_string_set_size(out, at + csv_write(NULL, 0, cell, length));
            csv_write(out->str + at, out->len - at, cell, length);
        } else {
            g_string_append(out, cell);
        }
        g_string_append_c(out, i + 1 < count ? ',' : '\n');
    }
}
