#include "admit/repair/repeats.h"

#include "ledger/journal.h"
#include "ledger/notices.h"

static guint hash_reminder(const void *notice)
{
    int64_t edge = notice_edge(notice);
    return g_int64_hash(&((const struct notice *)notice)->serial) * 31 + g_int64_hash(&edge);
}

static gboolean same_reminder(const void *first, const void *second)
{
    const struct notice *a = first;
    const struct notice *b = second;
    return a->serial == b->serial && a->event == b->event && notice_edge(a) == notice_edge(b);
}

static void note_given(const struct notice *notice, void *given)
{
    g_hash_table_add(given, notice_copy(notice));
}

/* Fills the set with the earlier reminders that one of these could repeat. */
static bool find_given(struct ledger *ledger, const GPtrArray *notices, GHashTable *given,
                       struct failure *failure)
{
    int64_t first = NEVER;
    int64_t last = 0;
    for (guint i = 0; i < notices->len; i++) {
        int64_t edge = notice_edge(notices->pdata[i]);
        first = edge ? MIN(first, edge) : first;
        last = MAX(last, edge);
    }
    if (last == 0)
        return true;
    int64_t before = ((const struct notice *)notices->pdata[0])->time;
    for (guint i = 0; i < ledger->journal->len; i++) {
        const struct notice *notice = ((const struct effect *)ledger->journal->pdata[i])->notice;
        if (notice && notice->time < before && notice_edge(notice) >= first &&
            notice_edge(notice) <= last)
            note_given(notice, given);
    }
    return store_each_reminder(ledger->store, first, last, before, note_given, given, failure);
}

bool repeats_drop(struct ledger *ledger, GPtrArray *notices, struct failure *failure)
{
    g_autoptr(GHashTable) given = g_hash_table_new_full(hash_reminder, same_reminder, g_free, NULL);
    if (!find_given(ledger, notices, given, failure))
        return false;
    budget_spend(ledger_budget(ledger), (int64_t)g_hash_table_size(given) * WORK_A_LOOKUP);
    guint kept = 0;
    for (guint i = 0; i < notices->len; i++) {
        struct notice *notice = g_steal_pointer(&notices->pdata[i]);
        if (notice_edge(notice) && !g_hash_table_add(given, notice_copy(notice)))
            g_free(notice);
        else
            notices->pdata[kept++] = notice;
    }
    g_ptr_array_set_size(notices, (int)kept);
    return true;
}
