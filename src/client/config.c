#include "client/config.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

#define GROUP "earmark"

static bool check_settings(GKeyFile *settings, struct failure *failure)
{
    g_auto(GStrv) groups = g_key_file_get_groups(settings, NULL);
    if (groups[1])
        return invalid(failure, "the section %s is unknown; settings need no section",
                       quote(groups[1]).text);
    g_auto(GStrv) keys = g_key_file_get_keys(settings, GROUP, NULL, NULL);
    for (char **key = keys; *key; key++)
        if (!g_str_equal(*key, "db"))
            return invalid(failure, "the setting %s is unknown; the only one is 'db'",
                           quote(*key).text);
    return true;
}

/* A relative path starts from the file's folder, and ~/ from the user's. */
static char *resolve(const char *file, const char *value)
{
    g_autofree char *unquoted = g_shell_unquote(value, NULL);
    const char *path = unquoted && strchr("\"'", value[0]) ? unquoted : value;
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
    g_autoptr(GKeyFile) settings = g_key_file_new();
    if (!g_file_test(file, G_FILE_TEST_EXISTS))
        return true;
    size_t length = 0;
    if (!g_file_get_contents(file, &text, &length, &error))
        return invalid(failure, "%s", error->message);
    if (!g_utf8_validate_len(text, length, NULL))
        return invalid(failure, "it is not UTF-8 text");
    g_autofree char *grouped = g_strconcat("[" GROUP "]\n", text_after_bom(text), NULL);
    if (!g_key_file_load_from_data(settings, grouped, strlen(grouped), G_KEY_FILE_NONE, &error))
        return invalid(failure, "%s", error->message);
    g_autofree char *value = g_key_file_get_value(settings, GROUP, "db", NULL);
    if (!check_settings(settings, failure))
        return false;
    if (value && *g_strstrip(value))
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
