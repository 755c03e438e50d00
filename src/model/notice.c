#include "model/notice.h"

#include "base/text.h"

const char *const event_names[] = {
    "awaits_approval", "approved",  "rejected",   "withdrawn", "changed", "lapsed",
    "overdue",         "preempted", "granted",    "moved",     "broken",  "mended",
    "starting",        "ending",    "reclaiming", "reclaimed", NULL,
};

struct notice *notice_copy(const struct notice *notice)
{
    struct notice copy = *notice;
    const char **texts[] = {&copy.pool, &copy.project, &copy.name,
                            &copy.user, &copy.actor,   &copy.why};
    struct notice *whole = text_pack_behind(sizeof copy, texts, G_N_ELEMENTS(texts));
    *whole = copy;
    return whole;
}

int64_t notice_edge(const struct notice *notice)
{
    if (notice->event == EVENT_STARTING || notice->event == EVENT_RECLAIMING)
        return notice->start;
    return notice->event == EVENT_ENDING ? notice->end : 0;
}

int notice_compare(const struct notice *first, const struct notice *second)
{
    const int64_t a[] = {first->time, first->log_seq, first->event, first->serial,
                         notice_edge(first)};
    const int64_t b[] = {second->time, second->log_seq, second->event, second->serial,
                         notice_edge(second)};
    for (size_t i = 0; i < G_N_ELEMENTS(a); i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

bool notice_is_own_doing(const struct notice *notice, const char *user)
{
    return notice->event <= EVENT_CHANGED && g_strcmp0(notice->actor, user) == 0;
}
