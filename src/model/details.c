#include "model/details.h"

struct details *details_copy(const struct details *details)
{
    if (!details)
        return g_rc_box_new0(struct details);
    struct details *copy = g_rc_box_dup(sizeof *details, (struct details *)details);
    for (int i = 0; i < DETAIL_TEXTS; i++)
        if (copy->texts[i])
            g_ref_string_acquire(copy->texts[i]);
    for (int i = 0; i < DETAIL_TABLES; i++)
        if (copy->tables[i])
            g_array_ref(copy->tables[i]);
    return copy;
}

const struct details *details_ref(const struct details *details)
{
    return details ? g_rc_box_acquire((struct details *)details) : NULL;
}

static void clear_details(void *details)
{
    for (enum detail_text i = 0; i < DETAIL_TEXTS; i++)
        details_set_text(details, i, NULL);
    for (enum detail_table i = 0; i < DETAIL_TABLES; i++)
        details_set_table(details, i, NULL);
}

void details_unref(const struct details *details)
{
    if (details)
        g_rc_box_release_full((struct details *)details, clear_details);
}

void details_set_text(struct details *details, enum detail_text which, const char *text)
{
    char *old = details->texts[which];
    details->texts[which] = text ? g_ref_string_new(text) : NULL;
    if (old)
        g_ref_string_release(old);
}

void details_set_table(struct details *details, enum detail_table which, GArray *table)
{
    if (details->tables[which])
        g_array_unref(details->tables[which]);
    details->tables[which] = table;
}

GArray *details_new_table(enum detail_table which)
{
    switch (which) {
    case DETAIL_STAGES:
        return g_array_new(FALSE, FALSE, sizeof(struct stage));
    case DETAIL_PLAN:
        return g_array_new(FALSE, FALSE, sizeof(struct wave));
    case DETAIL_WINDOWS:
    case DETAIL_SPANS:
        return g_array_new(FALSE, FALSE, sizeof(struct span));
    case DETAIL_SKIPPED:
        return g_array_new(FALSE, FALSE, sizeof(int64_t));
    case DETAIL_PLACEMENT:
        return g_array_new(FALSE, FALSE, sizeof(struct piece));
    default:
        return ranges_new();
    }
}
