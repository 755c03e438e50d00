#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"

enum {
    QUOTED_CHARACTERS = 80,
    LONGEST_GUESS = 64,
};

struct short_text short_text_of(const char *format, ...)
{
    struct short_text short_text;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(short_text.text, sizeof short_text.text, format, arguments);
    va_end(arguments);
    return short_text;
}

static void drop_password_parameters(GString *url, size_t from)
{
    const char *query = strchr(url->str + from, '?');
    if (!query)
        return;
    g_auto(GStrv) parameters = g_strsplit(query + 1, "&", 0);
    g_string_truncate(url, (size_t)(query - url->str));
    const char *joint = "?";
    for (char **parameter = parameters; *parameter; parameter++) {
        if (strstr(*parameter, "password="))
            continue;
        g_string_append(g_string_append(url, joint), *parameter);
        joint = "&";
    }
}

char *text_without_password(const char *text)
{
    const char *scheme_end = strstr(text, "://");
    if (!scheme_end)
        return g_strdup(text);
    GString *url = g_string_new(text);
    size_t user = (size_t)(scheme_end - text) + strlen("://");
    drop_password_parameters(url, user);
    const char *colon = strchr(url->str + user, ':');
    const char *host = colon ? strrchr(colon, '@') : NULL;
    if (host)
        g_string_erase(url, colon - url->str, host - colon);
    return g_string_free(url, FALSE);
}

struct short_text quote(const char *text)
{
    g_autofree char *safe = text_without_password(text);
    g_autofree char *head = g_strndup(safe, sizeof(struct short_text));
    g_autofree char *shown = text_printable(head);
    if (g_utf8_strlen(shown, -1) <= QUOTED_CHARACTERS)
        return short_text_of("'%s'", shown);
    *g_utf8_offset_to_pointer(shown, QUOTED_CHARACTERS) = '\0';
    return short_text_of("'%s...'", shown);
}

struct short_text counted(int64_t count, const char *noun)
{
    return short_text_of("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

/* Besides the control characters: line separators, and those that reorder text on screen. */
static bool steers_terminal(gunichar c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
    GString *shown = g_string_new(NULL);
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(c)) {
            g_string_append_printf(shown, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (steers_terminal(c))
            g_string_append_printf(shown, "\\u%04x", c);
        else
            g_string_append_unichar(shown, c);
        text = g_utf8_next_char(text);
    }
    return g_string_free(shown, FALSE);
}

const char *text_after_bom(const char *text)
{
    return g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
}

bool text_check_decoded(const char *text, struct failure *failure)
{
    return !strstr(text, "\xef\xbf\xbd") ||
           invalid(failure, "%s is not UTF-8 text; save the file as UTF-8", quote(text).text);
}

bool text_check_label(const char *text, struct failure *failure)
{
    size_t length = strlen(text);
    if (length == 0)
        return invalid(failure, "'' is empty");
    if (length > MAX_NAME_BYTES)
        return invalid(failure, "%s is longer than the limit of %d bytes", quote(text).text,
                       MAX_NAME_BYTES);
    if (!g_utf8_validate(text, -1, NULL))
        return invalid(failure, "%s is not UTF-8", quote(text).text);
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        if (steers_terminal(g_utf8_get_char(at)))
            return invalid(failure, "%s contains a control character", quote(text).text);
    if (g_unichar_isspace(g_utf8_get_char(text)) ||
        g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(text + length))))
        return invalid(failure, "%s begins or ends with a blank", quote(text).text);
    return true;
}

bool text_check_name(const char *text, struct failure *failure)
{
    if (strchr(text, '/'))
        return invalid(failure, "%s contains a slash, which separates the parts of an id",
                       quote(text).text);
    return text_check_label(text, failure);
}

int text_index(const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(word, words[i]) == 0)
            return i;
    return -1;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void *text_pack_behind(size_t size, const char **const texts[], size_t count)
{
    size_t total = size;
    for (size_t i = 0; i < count; i++)
        total += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    char *block = g_malloc0(total);
    char *next = block + size;
    for (size_t i = 0; i < count; i++) {
        const char *text = *texts[i];
        if (text) {
            *texts[i] = next;
            next = stpcpy(next, text) + 1;
        }
    }
    return block;
}

void text_sort(GPtrArray *texts)
{
    g_ptr_array_sort(texts, compare_texts);
}

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Edit distance, ignoring case, in which swapping two neighbours is one edit. */
static size_t edits_between(const char *a, size_t rows, const char *b, size_t columns)
{
    uint8_t edits[LONGEST_GUESS + 1][LONGEST_GUESS + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = MIN(best, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[rows][columns];
}

void guess_offer(struct guess *guess, const char *candidate)
{
    size_t typed_length = strlen(guess->typed);
    size_t length = strlen(candidate);
    if (typed_length > LONGEST_GUESS || length > LONGEST_GUESS)
        return;
    size_t distance = edits_between(guess->typed, typed_length, candidate, length);
    bool close = distance <= MIN((typed_length + 1) / 3, 3) ||
                 (typed_length >= 3 && g_str_has_prefix(candidate, guess->typed));
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

struct short_text guess_hint(const struct guess *guess)
{
    return guess->best ? short_text_of("; did you mean '%s'?", guess->best)
                       : (struct short_text){""};
}

bool text_check_mail_address(const char *text, struct failure *failure)
{
    const size_t longest = 254;
    return (strlen(text) <= longest &&
            g_regex_match_simple("\\A[A-Za-z0-9_][A-Za-z0-9_.+='-]*@[A-Za-z0-9][A-Za-z0-9.-]*\\z",
                                 text, 0, 0)) ||
           invalid(failure, "%s is not one plain address, such as ann@example.org",
                   quote(text).text);
}
