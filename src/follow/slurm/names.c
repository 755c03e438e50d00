/* What Slurm's back end adds to the names of holds, since Slurm has nowhere else to keep it:
 *
 *     em4f2a1.class.lab~@prio
 *                      |[the QoS that it is tied to]
 *                      only in a stand-in
 */
#include <string.h>

#include "follow/slurm/slurm.h"

char *name_of_stand_in(const char *name)
{
    int length = (int)strcspn(name, "~@");
    const char *tie = strchr(name, '@');
    return g_strdup_printf("%.*s~%s", length, name, tie ? tie : "");
}

bool name_is_stand_in(const char *name)
{
    return strchr(name, '~') != NULL;
}

const char *name_qos(const char *name)
{
    const char *tie = strchr(name, '@');
    return tie ? tie + 1 : NULL;
}

bool name_is_plain(const char *name)
{
    return *name && *name != '-' &&
           name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.@$")] == '\0';
}

bool name_tie(struct step *step, struct desired_hold *target)
{
    const char *qos = text_of(target->promise, "qos");
    g_autofree char *tie = qos ? g_ascii_strdown(qos, -1) : NULL;
    if (!tie)
        return true;
    if (!name_is_plain(tie)) {
        target->impossible = true;
        return invalid(step->failure, "no QoS can be called %s", quote(qos).text);
    }
    const char *inside = text_of(slurm_of(step)->ties, tie);
    g_autofree char *untied = target->hold->name;
    target->hold->name = g_strconcat(untied, "@", inside ? inside : tie, NULL);
    return true;
}
