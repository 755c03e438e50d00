#include "ledger/partitions.h"

#include <inttypes.h>

static void clear_partition(void *partition)
{
    g_free(((struct partition *)partition)->name);
    g_strfreev(((struct partition *)partition)->accounts);
}

GArray *partitions_parse(const char *text)
{
    GArray *partitions = g_array_new(FALSE, FALSE, sizeof(struct partition));
    g_array_set_clear_func(partitions, clear_partition);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) cells = g_strsplit(*line, "\t", 0);
        if (g_strv_length(cells) < 2)
            continue;
        struct partition partition = {g_strdup(cells[0]), g_ascii_strtoll(cells[1], NULL, 10),
                                      g_strdupv(cells + 2)};
        g_array_append_val(partitions, partition);
    }
    return partitions;
}

void partitions_append(GString *text, const struct partition *partition)
{
    g_string_append_printf(text, "%s\t%" PRId64, partition->name, partition->max_time);
    for (char **account = partition->accounts; *account; account++)
        g_string_append_printf(text, "\t%s", *account);
    g_string_append_c(text, '\n');
}

/* Schedulers fold the case of accounts. */
bool partition_admits(const struct partition *partition, const char *account)
{
    bool admitted = false;
    for (char **item = partition->accounts; *item; item++) {
        if (**item == '-' && g_ascii_strcasecmp(*item + 1, account) == 0)
            return false;
        admitted |= g_str_equal(*item, "*") || g_ascii_strcasecmp(*item, account) == 0;
    }
    return admitted;
}
