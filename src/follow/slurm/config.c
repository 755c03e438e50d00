/* Reading what admins set in slurm.conf. */
#include <string.h>
#include <unistd.h>

#include "follow/slurm/slurm.h"

enum {
    TRUSTED_SECONDS = 30
};

const char *slurm_setting(const struct slurm *slurm, const char *key)
{
    const char *value = text_of(slurm->settings, key);
    return value && !g_str_equal(value, "(null)") ? value : "";
}

static bool read_settings(struct slurm *slurm, struct failure *failure)
{
    g_autofree char *text = slurm_read(slurm, WORDS("scontrol", "show", "config"), failure);
    json_decref(slurm->settings);
    slurm->settings = json_object();
    char *rest = text;
    for (char *line = NULL; text && (line = slurm_cut(&rest, "\n"));) {
        char *key = slurm_cut(&line, " = ");
        if (key && g_utf8_validate(key, -1, NULL) && !text_of(slurm->settings, g_strstrip(key)))
            put_text(slurm->settings, key, g_strstrip(line));
    }
    return text && (text_check_name(slurm_setting(slurm, "ClusterName"), failure) ||
                    slurm_not_understood(failure, "scontrol show config", text));
}

static int version_of(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", 0);
    if (g_strv_length(parts) < 2)
        return 0;
    return (int)(100 * CLAMP(slurm_number(parts[0]), 0, 99) + CLAMP(slurm_number(parts[1]), 0, 99));
}

static bool take_settings(struct slurm *slurm, struct failure *failure)
{
    const char *hidden = slurm_setting(slurm, "PrivateData");
    const char *owner = slurm_setting(slurm, "SlurmUser");
    if (*hidden && *owner && !g_str_equal(hidden, "none") && geteuid() != 0 &&
        !g_str_has_suffix(owner, short_text_of("(%u)", geteuid()).text))
        return invalid(failure, "PrivateData may hide jobs from this user; run as root or %s",
                       owner);
    slurm->version = version_of(slurm_setting(slurm, "SLURM_VERSION"));
    slurm->has_accounting = strstr(slurm_setting(slurm, "AccountingStorageType"), "slurmdbd");
    slurm->needs_associations =
        slurm->has_accounting &&
        strstr(slurm_setting(slurm, "AccountingStorageEnforce"), "associations");
    slurm->has_lua = strstr(slurm_setting(slurm, "JobSubmitPlugins"), "lua");
    slurm->counts_memory = strstr(slurm_setting(slurm, "SelectTypeParameters"), "MEMORY");
    return true;
}

/* The lines of `scontrol show WHAT`, by the name that each begins with. The caller owns them. */
static json_t *read_items(struct slurm *slurm, const char *what, const char *key,
                          struct failure *failure)
{
    g_autofree char *text = slurm_read(slurm, WORDS("scontrol", "-a", "-o", "show", what), failure);
    if (!text)
        return NULL;
    json_t *items = json_object();
    char *rest = text;
    for (const char *line = NULL; (line = slurm_cut(&rest, "\n"));) {
        g_autofree char *name = g_str_has_prefix(line, key) ? slurm_value(line, key) : NULL;
        if (name && g_utf8_validate(name, -1, NULL))
            put_text(items, name, line);
    }
    return items;
}

static bool read_partitions(struct slurm *slurm, struct failure *failure)
{
    json_decref(slurm->partition_lines);
    if (!(slurm->partition_lines = read_items(slurm, "partition", "PartitionName", failure)))
        return false;
    for (char **name = slurm->partitions; name && *name; name++)
        if (!text_of(slurm->partition_lines, *name))
            return invalid(failure, "there is no partition %s", quote(*name).text);
    return true;
}

/* Accounting can have licences that slurm.conf doesn't. */
static bool read_licences(struct slurm *slurm, struct failure *failure)
{
    json_decref(slurm->licences);
    slurm->licences = slurm->has_accounting || *slurm_setting(slurm, "Licenses")
                          ? read_items(slurm, "licenses", "LicenseName", failure)
                          : json_object();
    const char *name = NULL;
    json_t *line = NULL;
    json_object_foreach (slurm->licences, name, line)
        put_number(slurm->licences, name, slurm_number_at(json_string_value(line), "Total"));
    return slurm->licences != NULL;
}

bool slurm_configure(struct slurm *slurm, struct failure *failure)
{
    if (real_now() < slurm->configured_at + TRUSTED_SECONDS)
        return true;
    if (!read_settings(slurm, failure) || !take_settings(slurm, failure) ||
        !read_partitions(slurm, failure) || !read_licences(slurm, failure))
        return false;
    slurm->configured_at = real_now();
    return true;
}
