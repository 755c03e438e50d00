#include "ledger/partitions.h"

#include <inttypes.h>

#include "base/duration.h"

/* A partition with no longer a limit is for trying things out, and no use to a longer promise. */
#define TRIAL_LIMIT HOUR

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
static bool admits(const struct partition *partition, const char *account)
{
    bool admitted = false;
    for (char **item = partition->accounts; *item; item++) {
        if (**item == '-' && g_ascii_strcasecmp(*item + 1, account) == 0)
            return false;
        admitted |= g_str_equal(*item, "*") || g_ascii_strcasecmp(*item, account) == 0;
    }
    return admitted;
}

/* Users who are listed by name may come under any account of theirs. */
static bool admits_a_user(struct ledger *ledger, const struct partition *partition,
                          const char *list)
{
    struct failure ignored;
    g_auto(GStrv) users = g_strsplit(list, "\n", 0);
    for (char **account = partition->accounts; *account; account++) {
        char *const *members = ledger_members(ledger, *account, &ignored);
        for (char **user = users; members && *user; user++)
            if (g_strv_contains((const char *const *)members, *user))
                return true;
    }
    return false;
}

static bool admits_all(struct ledger *ledger, const struct partition *partition,
                       const char *project, const struct access_lists *lists)
{
    g_auto(GStrv) accounts = g_strsplit(lists->accounts ? lists->accounts : "", "\n", 0);
    bool listed = false;
    for (char **account = accounts; *account; account++) {
        if (!**account || **account == '-')
            continue;
        if (!admits(partition, *account))
            return false;
        listed = true;
    }
    return listed || admits(partition, project) ||
           (lists->users && admits_a_user(ledger, partition, lists->users));
}

static int64_t run_length(const struct terms *terms)
{
    const struct details *details = terms_details(terms);
    int64_t longest = 0;
    FOR_EACH (const struct stage, stage, details->contract.stages)
        longest = MAX(longest, stage->duration);
    if (longest > 0)
        return longest;
    if (details->when.timing == TIMING_SERIES)
        return details->when.length;
    return terms->end == NEVER ? NEVER : terms->end - terms->start;
}

const struct partition *partition_for(struct ledger *ledger, const GArray *partitions,
                                      const char *project, const struct terms *terms,
                                      struct failure *failure)
{
    int64_t length = run_length(terms);
    const struct partition *best = NULL;
    FOR_EACH (const struct partition, partition, partitions)
        if ((!best || MIN(length, partition->max_time) > best->max_time) &&
            admits_all(ledger, partition, project, &terms_details(terms)->access))
            best = partition;
    if (best && (best->max_time >= length || best->max_time > TRIAL_LIMIT))
        return best;
    if (best)
        failure_set(failure, FAILURE_REFUSED,
                    "its jobs could use only the partition %s, which ends them after %s",
                    best->name, duration_text(best->max_time).text);
    else
        failure_set(failure, FAILURE_REFUSED, "its nodes are in no partition that %s may use",
                    terms_details(terms)->access.accounts ? "all those accounts" : project);
    return NULL;
}
