#include "api/import/cells.h"

#include <string.h>

#include "api/render/reply.h"
#include "base/scan.h"
#include "base/text.h"

static const char *after_separators(const char *at)
{
    while (scan_blanks(&at) || scan_one_of(&at, ",;"))
        continue;
    return at;
}

/* A value may have separators in it, so it runs up to those that come before the next "field=". */
static const char *end_of_pair(const char *at)
{
    while (*at) {
        const char *name = after_separators(at);
        if (name == at) {
            at++;
            continue;
        }
        const char *after = name + strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
        scan_blanks(&after);
        if (*name != '=' && *after == '=')
            break;
        at = name;
    }
    return at;
}

static bool add_pair(json_t *object, const char *pair, struct failure *failure)
{
    g_auto(GStrv) sides = g_strsplit(pair, "=", 2);
    if (g_strv_length(sides) < 2)
        return invalid(failure, "%s is not of the form field=value", quote(pair).text);
    g_autofree char *name = g_ascii_strdown(g_strstrip(sides[0]), -1);
    if (json_object_get(object, name))
        return invalid(failure, "%s is given twice", quote(name).text);
    put_text(object, name, g_strstrip(sides[1]));
    return true;
}

json_t *cell_pairs(const char *text, struct failure *failure)
{
    g_autoptr(json_t) object = json_object();
    for (const char *at = text; *at; at = after_separators(at)) {
        g_autofree char *pair = g_strndup(at, (size_t)(end_of_pair(at) - at));
        if (!add_pair(object, pair, failure))
            return NULL;
        at += strlen(pair);
    }
    return g_steal_pointer(&object);
}

/* With commas or semicolons between them, or else in JSON. */
static json_t *cell_names(const char *text, struct failure *failure)
{
    json_t *list = *text == '[' ? json_loads(text, 0, NULL) : json_array();
    g_auto(GStrv) names = *text == '[' ? NULL : g_strsplit_set(text, ",;\n", 0);
    for (char **name = names; name && *name; name++)
        if (*g_strstrip(*name))
            append_text(list, *name);
    if (!list)
        failure_set(failure, FAILURE_INVALID, "%s is not a list in JSON", quote(text).text);
    return list;
}

struct short_text cell_number(const char *text)
{
    char *end = NULL;
    double number = g_ascii_isdigit(*text) && strpbrk(text, "Ee") && !strpbrk(text, "Xx")
                        ? g_ascii_strtod(text, &end)
                        : 0;
    struct short_text plain = short_text_of("%s", text);
    if (!end || *end || number >= (double)MAX_DECIMAL)
        return plain;
    g_ascii_formatd(plain.text, sizeof plain.text, "%.9f", number);
    size_t length = strlen(plain.text);
    while (plain.text[length - 1] == '0')
        length--;
    plain.text[length - (plain.text[length - 1] == '.')] = '\0';
    return plain;
}

bool cell_check_mark(const struct sheet *sheet, const char *text, struct failure *failure)
{
    const char *at = text;
    int64_t whole = 0;
    if (scan_digits(&at, &whole) > 3 || whole == 0 ||
        !scan_one_of(&at, sheet->separator == ',' ? "," : ".,") ||
        scan_digits(&at, &(int64_t){0}) != 3 || g_ascii_toupper(*at) == 'E')
        return true;
    return invalid(failure,
                   "%s is ambiguous: write thousands with no mark, or put a 0 after the decimals",
                   quote(text).text);
}

static json_t *cell_value(const struct sheet *sheet, const struct field *field, const char *text,
                          struct failure *failure)
{
    if ((field->type == FIELD_DECIMAL || field->type == FIELD_MEMORY) &&
        !cell_check_mark(sheet, text, failure))
        return NULL;
    if (field->type == FIELD_RECORD)
        return cell_pairs(text, failure);
    if (field->type == FIELD_COUNT || field->type == FIELD_DECIMAL ||
        (field->type == FIELD_NODES && strchr(text, '+')))
        return field_from_text(field, cell_number(text).text);
    return field->type == FIELD_LABELS ? cell_names(text, failure) : field_from_text(field, text);
}

bool cells_read(struct call *call, const struct sheet *sheet, const char *const *cells,
                const struct field *fields, json_t *row, void *target)
{
    for (size_t i = 0; i < sheet->count; i++) {
        const struct field *field =
            cells[i] ? field_find(fields, sheet->columns[i].headings[0]) : NULL;
        json_t *value = field ? cell_value(sheet, field, cells[i], call->failure) : NULL;
        if (field && !value)
            return failed_in(call->failure, "%s", field->name);
        if (field)
            put(row, field->name, value);
    }
    return fields_read(fields, row, &call->moment, target, call->failure);
}

bool cell_says_total(const char *text)
{
    static const char *const words[] = {"total", "total:", "totals", "grand total", "sum", NULL};
    return text && text_index(text, words) >= 0;
}

void import_warn(struct import *import, int line, const char *warning)
{
    g_autofree char *text = g_strdup_printf("line %d: %s", line, warning);
    reply_warn(import->reply, text);
}

static const char **cell_at(const struct sheet *sheet, guint row, size_t column)
{
    return &((struct sheet_row *)sheet->rows->pdata[row])->cells[column];
}

static char *folded_text(const char *cell)
{
    g_autofree char *normal = g_utf8_normalize(cell, -1, G_NORMALIZE_NFKC);
    char *folded = g_utf8_casefold(normal, -1);
    if (g_str_has_suffix(folded, "."))
        folded[strlen(folded) - 1] = '\0';
    return folded;
}

/* By each cell's folded text, the spelling that the most have, or else the first. */
static GHashTable *usual_spellings(const struct sheet *sheet, size_t column)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; i < sheet->rows->len; i++) {
        const char *cell = *cell_at(sheet, i, column);
        if (!cell)
            continue;
        if (!g_hash_table_contains(counts, cell))
            g_hash_table_insert(counts, (char *)cell, g_new0(guint, 1));
        ++*(guint *)g_hash_table_lookup(counts, cell);
    }
    GHashTable *usual = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < sheet->rows->len; i++) {
        const char *cell = *cell_at(sheet, i, column);
        if (!cell)
            continue;
        g_autofree char *folded = folded_text(cell);
        const char *best = g_hash_table_lookup(usual, folded);
        if (!best || *(guint *)g_hash_table_lookup(counts, cell) >
                         *(guint *)g_hash_table_lookup(counts, best))
            g_hash_table_insert(usual, g_steal_pointer(&folded), (char *)cell);
    }
    return usual;
}

void column_unify_spelling(struct import *import, struct sheet *sheet, size_t column)
{
    g_autoptr(GHashTable) usual = usual_spellings(sheet, column);
    g_autoptr(GHashTable) warned = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sheet->rows->len; i++) {
        const char **cell = cell_at(sheet, i, column);
        if (!*cell)
            continue;
        g_autofree char *folded = folded_text(*cell);
        const char *spelling = g_hash_table_lookup(usual, folded);
        if (!g_str_equal(spelling, *cell) && g_hash_table_add(warned, (char *)*cell))
            import_warn(
                import, ((struct sheet_row *)sheet->rows->pdata[i])->line,
                short_text_of("%s is taken for %s", quote(*cell).text, quote(spelling).text).text);
        *cell = spelling;
    }
}

GArray *columns_with_fields(const struct column *columns, size_t count, const struct field *fields)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct column));
    g_array_append_vals(all, columns, (guint)count);
    for (const struct field *field = fields; field->name; field++) {
        bool is_there = false;
        for (size_t i = 0; i < count; i++)
            is_there |= g_str_equal(columns[i].headings[0], field->name);
        if (!is_there)
            g_array_append_vals(all, &(struct column){{field->name}}, 1);
    }
    return all;
}

bool import_sheet(struct import *import, const char *text, struct sheet *sheet)
{
    if (!sheet_read(text, sheet, import->call->failure))
        return false;
    FOR_EACH (const struct unused_column, unused, sheet->unused)
        if (*unused->heading)
            import_warn(
                import, sheet->header_line,
                short_text_of("the column %s is not used", quote(unused->heading).text).text);
    return true;
}
