#include "follow/names.h"

#include <string.h>

#include "base/instant.h"

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

enum {
    LONGEST_WORD = 40,
    DIGEST_DIGITS = 12
};

static struct short_text word_for(const char *text)
{
    struct short_text word = short_text_of("%.*s", LONGEST_WORD, text);
    g_strcanon(word.text, WORD_CHARACTERS, '_');
    if (g_str_equal(word.text, text))
        return word;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return short_text_of("%s+%.*s", word.text, DIGEST_DIGITS, digest);
}

char *name_stem(const char *tag, const char *project, const char *name)
{
    return g_strjoin(".", tag, word_for(project).text, word_for(name).text, NULL);
}

char *name_stem_of(const char *name)
{
    size_t length = 0;
    for (int i = 0; i < 3 && (i == 0 || name[length] == '.'); i++) {
        length += i > 0;
        length += strspn(name + length, WORD_CHARACTERS "+");
    }
    return g_strndup(name, length);
}

struct short_text name_stamp(int64_t time)
{
    struct short_text stamp = instant_utc(time);
    char *kept = stamp.text;
    for (const char *at = stamp.text; *at; at++)
        if (!strchr("-:Z", *at))
            *kept++ = *at;
    *kept = '\0';
    return stamp;
}

bool name_is_own(const char *name, const char *tag)
{
    return g_str_has_prefix(name, tag) && name[strlen(tag)] == '.';
}
