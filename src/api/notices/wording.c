/* Notices in words: what happened, why, and what to do next. */
#include "api/notices/notices.h"

#include "base/instant.h"

struct phrases {
    struct short_text start, end; /* times */
    char *subject;                /* "the lease a/x in p" */
    char *times;                  /* "from ... until ..." */
    char *by;                     /* " by ann", or "" */
    char *why;                    /* ": the reason", or "" */
};

static char *subject_of(const struct notice *notice)
{
    const char *part = notice->aspect == ASPECT_CHANGE ? "A change of the" : "The";
    if (notice->aspect == ASPECT_OCCURRENCE)
        part = notice->kind == KIND_CONTRACT ? "A run of the" : "An occurrence of the";
    return g_strdup_printf("%s %s %s/%s in %s", part, kind_name(notice->kind), notice->project,
                           notice->name, notice->pool);
}

static char *word_conflict(const struct notice *notice, const struct phrases *say)
{
    return g_strdup_printf(
        "%s is in a conflict %s%s%s. %s", say->subject, say->times,
        notice->why ? ", because of " : "", notice->why ? notice->why : "",
        notice->aspect == ASPECT_AT_RISK
            ? "It is at risk: unless that is mended, it is the one to give way. Move it or make it "
              "smaller, or ask an admin."
            : "Others would give way before it, so there is nothing that you need to do.");
}

static char *word(const struct notice *notice, const struct phrases *say)
{
    const char *it = say->subject;
    switch (notice->event) {
    case EVENT_AWAITS_APPROVAL:
        return g_strdup_printf("%s, asked for%s %s, awaits approval. Approve or reject it.", it,
                               say->by, say->times);
    case EVENT_APPROVED:
        return g_strdup_printf("%s was approved%s%s. It is booked %s.", it, say->by, say->why,
                               say->times);
    case EVENT_REJECTED:
        return g_strdup_printf("%s was rejected%s%s. Ask for less, or ask them about it.", it,
                               say->by, say->why);
    case EVENT_WITHDRAWN:
        return g_strdup_printf(
            "%s, booked from %s, was withdrawn%s%s. Book again if you still need it.", it,
            say->start.text, say->by, say->why);
    case EVENT_CHANGED:
        return g_strdup_printf("%s was changed%s%s. It now runs %s; see that it still suits you.",
                               it, say->by, say->why, say->times);
    case EVENT_LAPSED:
        return g_strdup_printf(
            "%s has lapsed: its time came before it was granted. Ask again if you still need it.",
            it);
    case EVENT_OVERDUE:
        return g_strdup_printf(
            "%s is overdue: it was to end %s, and others may be waiting. Release it, or extend it.",
            it, say->end.text);
    case EVENT_PREEMPTED:
        return g_strdup_printf("%s was preempted%s%s, and has ended. Borrow again, or book firmly.",
                               it, notice->why ? " by " : "", notice->why ? notice->why : "");
    case EVENT_GRANTED:
        return g_strdup_printf(
            "%s was granted from the waiting list, %s. Release it if you no longer need it.", it,
            say->times);
    case EVENT_MOVED:
        if (notice->aspect == ASPECT_NODES)
            return g_strdup_printf(
                "%s was moved to other nodes, so that it can be kept. Use %s from now on.", it,
                notice->why);
        return g_strdup_printf(
            "%s was moved, as the room in the pool changed. It now runs %s; plan for that.", it,
            say->times);
    case EVENT_BROKEN:
        return word_conflict(notice, say);
    case EVENT_MENDED:
        return g_strdup_printf(
            "%s is no longer in a conflict. There is nothing that you need to do.", it);
    case EVENT_STARTING:
        return g_strdup_printf("%s starts %s. Release it if you no longer need it.", it,
                               say->start.text);
    case EVENT_ENDING:
        return g_strdup_printf("%s ends %s. Save your work, or extend it.", it, say->end.text);
    case EVENT_RECLAIMING:
        return g_strdup_printf("%s will be taken back %s if it stands idle until then. Use it to "
                               "keep it, or release it.",
                               it, say->start.text);
    case EVENT_RECLAIMED:
        return g_strdup_printf(
            "%s was taken back %s, because it stood idle. Book again if you still need it.", it,
            say->start.text);
    }
    return NULL;
}

char *notice_message(const struct notice *notice, GTimeZone *zone)
{
    struct short_text start = instant_spoken(notice->start, zone);
    struct short_text end = instant_spoken(notice->end, zone);
    g_autofree char *subject = subject_of(notice);
    g_autofree char *times = notice->end == NEVER
                                 ? g_strdup_printf("from %s, with no end", start.text)
                                 : g_strdup_printf("from %s until %s", start.text, end.text);
    g_autofree char *by = notice->actor ? g_strconcat(" by ", notice->actor, NULL) : g_strdup("");
    g_autofree char *why = notice->why ? g_strconcat(": ", notice->why, NULL) : g_strdup("");
    return word(notice, &(struct phrases){start, end, subject, times, by, why});
}
