#include "client/config.h"

#include <errno.h>
#include <string.h>

#include "base/scan.h"
#include "base/text.h"
#include "store/store.h"

#define SECTION "[earmark]"
#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

struct client_setting {
    const char *key, *variable;
    size_t offset;
    bool is_path;
};

static const struct client_setting known[] = {
    {"db", "EARMARK_DB", offsetof(struct settings, db), true},
    {"server", "EARMARK_SERVER", offsetof(struct settings, server), false},
    {"token", "EARMARK_TOKEN", offsetof(struct settings, token), false},
    {"ca_file", "EARMARK_CA_FILE", offsetof(struct settings, ca_file), true},
    {"munge_socket", "EARMARK_MUNGE_SOCKET", offsetof(struct settings, munge_socket), true},
    {0},
};

static char **slot_of(struct settings *settings, const struct client_setting *setting)
{
    return (char **)(void *)((char *)settings + setting->offset);
}

void settings_clear(struct settings *settings)
{
    for (const struct client_setting *setting = known; setting->key; setting++)
        g_free(g_steal_pointer(slot_of(settings, setting)));
}

static bool only_comment_left(const char *at)
{
    return scan_end(&at) || scan_one_of(&at, "#;");
}

static char *read_quoted(const char *text, struct failure *failure)
{
    const char *close = strchr(text + 1, text[0]);
    if (close && only_comment_left(close + 1))
        return g_strndup(text + 1, (size_t)(close - text - 1));
    failure_set(failure, FAILURE_INVALID, "%s",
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
                "put a blank before '%c' if it starts a comment, or else the value in quotes",
                *end);
    return NULL;
}

/* The line is not repeated in a message, since it may hold a password. */
static bool read_line(const char *line, struct settings *settings, struct failure *failure)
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
    const struct client_setting *setting = known;
    while (setting->key && !g_str_equal(key, setting->key))
        setting++;
    if (!setting->key)
        return invalid(failure,
                       "the setting %s is unknown; there are db, server, token, ca_file and "
                       "munge_socket",
                       quote(key).text);
    char **value = slot_of(settings, setting);
    if (*value)
        return invalid(failure, "%s is set twice", key);
    *value = read_value(line, failure);
    if (!*value)
        return failed_in(failure, "%s", key);
    return **value || invalid(failure, "%s is empty; give it a value, or remove the line", key);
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

/* A file that is not there sets nothing. */
static bool read_conf(const char *file, struct settings *settings, struct failure *failure)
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
    const char *at = text_after_bom(text);
    for (int number = 1; *at; number++) {
        const char *start = at;
        g_autofree char *line = g_strndup(start, scan_line(&at));
        if (!read_line(line, settings, failure))
            return failed_in(failure, "line %d", number);
    }
    for (const struct client_setting *setting = known; setting->key; setting++) {
        char **value = slot_of(settings, setting);
        g_autofree char *path = setting->is_path ? g_steal_pointer(value) : NULL;
        if (path)
            *value = resolve(file, path);
    }
    return true;
}

static bool is_same_server(const char *a, const char *b)
{
    size_t length = strlen(a) - (g_str_has_suffix(a, "/") ? 1 : 0);
    return strncmp(a, b, length) == 0 && (!b[length] || g_str_equal(b + length, "/"));
}

/* The first source to name a database or a server chooses between them, and a token goes only to
 * the server that it is beside, if it is beside one. */
static void adopt(struct settings *settings, struct settings *source)
{
    if (settings->server && source->server && !is_same_server(settings->server, source->server))
        g_free(g_steal_pointer(&source->token));
    if (settings->db)
        g_free(g_steal_pointer(&source->server));
    for (const struct client_setting *setting = known; setting->key; setting++)
        if (!*slot_of(settings, setting))
            *slot_of(settings, setting) = g_steal_pointer(slot_of(source, setting));
    settings_clear(source);
}

static bool is_set(const char *variable)
{
    const char *value = g_getenv(variable);
    return value && *value;
}

/* With `for_database`, servers count for nothing. */
static bool gather(struct settings *settings, bool for_database, struct failure *failure)
{
    g_auto(settings_t) source = {0};
    for (const struct client_setting *setting = known; setting->key; setting++)
        if (is_set(setting->variable))
            *slot_of(&source, setting) = g_strdup(g_getenv(setting->variable));
    if (!settings->token)
        settings->token = g_steal_pointer(&source.token);
    adopt(settings, &source);
    g_autofree char *users = g_build_filename(g_get_user_config_dir(), "earmark.conf", NULL);
    const char *files[] = {users, "/etc/earmark.conf"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (settings->db && (for_database || !settings->server))
            break;
        if (!read_conf(files[i], &source, failure))
            return failed_in(failure, "%s", files[i]);
        adopt(settings, &source);
    }
    return true;
}

bool config_complete(struct settings *settings, struct failure *failure)
{
    return gather(settings, false, failure);
}

bool config_check_local(struct failure *failure)
{
    g_auto(settings_t) settings = {0};
    if (!config_complete(&settings, failure))
        return false;
    bool has_db = is_set("EARMARK_SERVER") ? is_set("EARMARK_DB") : settings.db != NULL;
    return !settings.server || has_db ||
           invalid(failure, "the server %s is set, but this needs the database itself: give --db",
                   quote(settings.server).text);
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
    g_auto(settings_t) settings = {0};
    if (!gather(&settings, true, failure))
        return NULL;
    return settings.db ? g_steal_pointer(&settings.db) : own_database(failure);
}

char *config_database(const char *given, struct failure *failure)
{
    g_autofree char *database = given ? g_strdup(given) : default_database(failure);
    if (database && !store_check_location(database, failure)) {
        failure_locate(failure, "db");
        return NULL;
    }
    /* It stays the same file if the caller changes directory. */
    if (!database || store_is_url(database) || g_path_is_absolute(database))
        return g_steal_pointer(&database);
    g_autofree char *here = g_get_current_dir();
    return g_build_filename(here, database, NULL);
}
