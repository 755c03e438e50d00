#include "model/notice.h"

#include <string.h>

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
    size_t size = sizeof copy;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    struct notice *whole = g_malloc(size);
    char *next = (char *)(whole + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *text = *texts[i];
        if (text) {
            *texts[i] = next;
            next = stpcpy(next, text) + 1;
        }
    }
    *whole = copy;
    return whole;
}

int notice_compare(const struct notice *first, const struct notice *second)
{
    const int64_t a[] = {first->time, first->log_seq, first->event, first->serial};
    const int64_t b[] = {second->time, second->log_seq, second->event, second->serial};
    for (size_t i = 0; i < G_N_ELEMENTS(a); i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

bool notice_is_own_doing(const struct notice *notice, const char *user)
{
    return notice->event <= EVENT_CHANGED && g_strcmp0(notice->actor, user) == 0;
}
