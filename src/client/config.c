#include "client/config.h"

#include <errno.h>
#include <string.h>

#include "base/scan.h"
#include "base/text.h"

#define SECTION "[earmark]"
#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

static bool only_comment_left(const char *at)
{
    return scan_end(&at) || scan_one_of(&at, "#;");
}

static char *read_quoted(const char *text, struct failure *failure)
{
    const char *close = strchr(text + 1, text[0]);
    if (close && only_comment_left(close + 1))
        return g_strndup(text + 1, (size_t)(close - text - 1));
    failure_set(failure, FAILURE_INVALID, "db: %s",
                close ? "only a comment may follow the closing quote" : "the quote is not closed");
    return NULL;
}

static char *read_value(const char *text, struct failure *failure)
{
    scan_blanks(&text);
    if (*text == '"' || *text == '\'')
        return read_quoted(text, failure);
    const char *end = text;
    while (!only_comment_left(end))
        end++;
    if (end == text || !scan_one_of(&(const char *){end}, "#;"))
        return g_strndup(text, (size_t)(end - text));
    failure_set(failure, FAILURE_INVALID,
                "db: put a blank before '%c' if it starts a comment, or else the path in quotes",
                *end);
    return NULL;
}

/* The line is not repeated in a message, since it may hold a password. */
static bool read_line(const char *line, char **value, struct failure *failure)
{
    if (only_comment_left(line))
        return true;
    scan_blanks(&line);
    if (*line == '[')
        return (g_str_has_prefix(line, SECTION) && only_comment_left(line + strlen(SECTION))) ||
               invalid(failure, "the section is unknown; settings need no section");
    g_autofree char *key = g_strndup(line, strspn(line, KEY_CHARACTERS));
    line += strlen(key);
    scan_blanks(&line);
    if (!*key || !scan_one_of(&line, "="))
        return invalid(failure, "it is neither a setting, as in 'db = PATH', nor a # comment");
    if (!g_str_equal(key, "db"))
        return invalid(failure, "the setting %s is unknown; the only one is 'db'", quote(key).text);
    if (*value)
        return invalid(failure, "db is set twice");
    *value = read_value(line, failure);
    return *value && (**value || invalid(failure, "db is empty; give a path, or remove the line"));
}

/* A relative path starts from the file's folder, and ~/ from the user's. */
static char *resolve(const char *file, const char *path)
{
    if (strstr(path, "://"))
        return g_strdup(path);
    if (g_str_has_prefix(path, "~/"))
        return g_build_filename(g_get_home_dir(), path + 2, NULL);
    g_autofree char *folder = g_path_get_dirname(file);
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(folder, path, NULL);
}

/* Leaves `*database` NULL if the file is not there or doesn't name one. */
static bool read_conf(const char *file, char **database, struct failure *failure)
{
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_test(file, G_FILE_TEST_EXISTS))
        return true;
    size_t length = 0;
    if (!g_file_get_contents(file, &text, &length, &error))
        return invalid(failure, "%s", error->message);
    if (!g_utf8_validate_len(text, length, NULL))
        return invalid(failure, "it is not UTF-8 text");
    g_auto(GStrv) lines = g_regex_split_simple("\\r\\n?|\\n", text_after_bom(text), 0, 0);
    g_autofree char *value = NULL;
    for (size_t i = 0; lines[i]; i++)
        if (!read_line(lines[i], &value, failure))
            return failed_in(failure, "line %zu", i + 1);
    if (value)
        *database = resolve(file, value);
    return true;
}

static char *own_database(struct failure *failure)
{
    g_autofree char *folder = g_build_filename(g_get_user_data_dir(), "earmark", NULL);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        return g_build_filename(folder, "earmark.db", NULL);
    failure_set(
        failure, FAILURE_UNAVAILABLE,
        "the folder %s can't be made for the database: %s; name one with --db or EARMARK_DB",
        folder, g_strerror(errno));
    return NULL;
}

static char *default_database(struct failure *failure)
{
    const char *variable = g_getenv("EARMARK_DB");
    char *database = variable && *variable ? g_strdup(variable) : NULL;
    g_autofree char *users = g_build_filename(g_get_user_config_dir(), "earmark.conf", NULL);
    const char *files[] = {users, "/etc/earmark.conf"};
    for (size_t i = 0; !database && i < G_N_ELEMENTS(files); i++) {
        if (!read_conf(files[i], &database, failure)) {
            failure_locate(failure, "%s", files[i]);
            return NULL;
        }
    }
    return database ? database : own_database(failure);
}

char *config_database(const char *given, struct failure *failure)
{
    g_autofree char *database = given ? g_strdup(given) : default_database(failure);
    /* A URL may hold a password, so it is not repeated. */
    if (database && (!*database || strstr(database, "://"))) {
        failure_set(failure, FAILURE_INVALID, "db: it must be the path of a file, and is %s",
                    *database ? "a URL" : "empty");
        return NULL;
    }
    /* It stays the same file if the caller changes directory. */
    if (!database || g_path_is_absolute(database))
        return g_steal_pointer(&database);
    g_autofree char *here = g_get_current_dir();
    return g_build_filename(here, database, NULL);
}
