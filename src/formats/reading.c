#include "formats/reading.h"

enum {
    MAX_NAMES_READ = 10000000
};

struct warning {
    char *text;
    GArray *origins;
    guint serial;
};

struct reading {
    GStringChunk *texts;
    GPtrArray *warnings;
    GHashTable *by_text;
    int64_t names;
};

struct short_text origin_text(struct origin origin)
{
    return origin.file ? short_text_of("line %d of %s", origin.line, quote(origin.file).text)
                       : short_text_of("line %d", origin.line);
}

static void warning_free(void *data)
{
    struct warning *warning = data;
    g_free(warning->text);
    g_array_unref(warning->origins);
    g_free(warning);
}

struct reading *reading_create(void)
{
    struct reading *reading = g_new0(struct reading, 1);
    reading->texts = g_string_chunk_new(4096);
    reading->warnings = g_ptr_array_new_with_free_func(warning_free);
    reading->by_text = g_hash_table_new(g_str_hash, g_str_equal);
    return reading;
}

void reading_destroy(struct reading *reading)
{
    g_hash_table_unref(reading->by_text);
    g_ptr_array_unref(reading->warnings);
    g_string_chunk_free(reading->texts);
    g_free(reading);
}

const char *reading_keep(struct reading *reading, const char *text)
{
    return g_string_chunk_insert_const(reading->texts, text);
}

bool reading_count_names(struct reading *reading, int64_t names, struct failure *failure)
{
    reading->names += names;
    return reading->names <= MAX_NAMES_READ ||
           invalid(failure, "the file's lists of nodes come to more than the limit of %d names",
                   MAX_NAMES_READ);
}

void reading_warn(struct reading *reading, struct origin origin, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct warning *warning = g_hash_table_lookup(reading->by_text, text);
    if (!warning) {
        warning = g_new(struct warning, 1);
        *warning = (struct warning){g_steal_pointer(&text),
                                    g_array_new(FALSE, FALSE, sizeof(struct origin)),
                                    reading->warnings->len};
        g_ptr_array_add(reading->warnings, warning);
        g_hash_table_insert(reading->by_text, warning->text, warning);
    }
    g_array_append_val(warning->origins, origin);
}

void reading_pass_over(struct reading *reading, struct origin origin, const char *what)
{
    reading_warn(reading, origin, "%s has no counterpart here, and is left out", what);
}

static int by_position(const void *a, const void *b)
{
    return ((const struct origin *)a)->position - ((const struct origin *)b)->position;
}

static int by_first_origin(const void *a, const void *b)
{
    const struct warning *x = *(const struct warning *const *)a;
    const struct warning *y = *(const struct warning *const *)b;
    int order = by_position(x->origins->data, y->origins->data);
    return order ? order : (int)x->serial - (int)y->serial;
}

static bool continues(const struct origin *previous, const struct origin *next)
{
    return next->file == previous->file && next->line >= previous->line;
}

/* Writes "lines 3-5, 9 of 'x'" for the leading origins that are in one file. Returns the rest. */
static const struct origin *append_lines(GString *text, const struct origin *at,
                                         const struct origin *end)
{
    const struct origin *stop = at + 1;
    while (stop < end && continues(stop - 1, stop))
        stop++;
    g_string_append(text, at->line == stop[-1].line ? "line" : "lines");
    for (const char *separator = " "; at < stop; at++, separator = ", ") {
        int first = at->line;
        while (at + 1 < stop && at[1].line <= at->line + 1)
            at++;
        g_string_append_printf(text, "%s%d", separator, first);
        if (at->line > first)
            g_string_append_printf(text, "-%d", at->line);
    }
    if (stop[-1].file)
        g_string_append_printf(text, " of %s", quote(stop[-1].file).text);
    return stop;
}

static char *warning_text(const struct warning *warning)
{
    GString *text = g_string_new(NULL);
    const struct origin *at = &g_array_index(warning->origins, struct origin, 0);
    const struct origin *end = at + warning->origins->len;
    while (at < end) {
        at = append_lines(text, at, end);
        g_string_append(text, at < end ? " and " : ": ");
    }
    g_string_append(text, warning->text);
    return g_string_free(text, FALSE);
}

GPtrArray *reading_warnings(struct reading *reading)
{
    GPtrArray *warnings = reading->warnings;
    for (guint i = 0; i < warnings->len; i++)
        g_array_sort(((struct warning *)warnings->pdata[i])->origins, by_position);
    g_ptr_array_sort(warnings, by_first_origin);
    GPtrArray *texts = g_ptr_array_new_full(warnings->len, g_free);
    for (guint i = 0; i < warnings->len; i++)
        g_ptr_array_add(texts, warning_text(warnings->pdata[i]));
    return texts;
}
