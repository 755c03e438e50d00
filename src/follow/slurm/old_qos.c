/* The QoS that version 0.1.0 made, of which it kept no record. A site's own can look just the same,
 * so they are told by accounting's log. That version added the owner's QoS if it was missing, then
 * limited it, and then added the companion, all within moments. */
#include <string.h>

#include "follow/slurm/slurm.h"

enum {
    MOMENT_SECONDS = 10
};

/* The last time that a QoS of this name was added, or NULL. */
static const json_t *addition_of(const json_t *additions, const char *name)
{
    const json_t *last = NULL;
    for (size_t i = 0; i < json_array_size(additions); i++)
        if (g_str_equal(text_of(json_array_get(additions, i), "where"), name))
            last = json_array_get(additions, i);
    return last;
}

static int64_t time_of_entry(const json_t *entry)
{
    return slurm_number(text_of(entry, "time"));
}

static bool leads_to(const json_t *entry, const json_t *next)
{
    int64_t gap = time_of_entry(next) - time_of_entry(entry);
    return entry && gap >= 0 && gap <= MOMENT_SECONDS &&
           g_str_equal(text_of(entry, "actor"), text_of(next, "actor"));
}

/* What a QoS was added with, beside the time and the description that come first; or NULL. */
static const char *settings_of(const json_t *addition)
{
    struct short_text usual = short_text_of("description='%s'", text_of(addition, "where"));
    const char *at = strstr(text_of(addition, "info"), usual.text);
    return at ? at + strlen(usual.text) : NULL;
}

static bool was_limited_before(const json_t *changes, const char *name, const json_t *addition)
{
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        if (leads_to(change, addition) && strstr(text_of(change, "info"), "grp_tres") &&
            strstr(text_of(change, "where"), short_text_of("'%s'", name).text))
            return true;
    }
    return false;
}

bool slurm_trace_qos(struct step *step, const char *name, enum old_qos *added)
{
    *added = OLD_QOS_NONE;
    g_autoptr(json_t) additions = slurm_transactions(step, "Add QOS", 0, real_now());
    const json_t *companion = addition_of(additions, short_text_of("%s" INSIDE_SUFFIX, name).text);
    int64_t time = time_of_entry(companion);
    if (time < MOMENT_SECONDS || !settings_of(companion))
        return additions != NULL;
    g_autoptr(json_t) changes = slurm_transactions(step, "Modify QOS", time - MOMENT_SECONDS, time);
    const json_t *own = addition_of(additions, name);
    if (was_limited_before(changes, name, companion))
        *added =
            leads_to(own, companion) && g_strcmp0(settings_of(own), settings_of(companion)) == 0
                ? OLD_QOS_BOTH
                : OLD_QOS_COMPANION;
    return changes != NULL;
}
