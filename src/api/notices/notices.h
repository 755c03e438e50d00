/* Reading notices, and wording them. */
#ifndef EARMARK_API_NOTICES_NOTICES_H
#define EARMARK_API_NOTICES_NOTICES_H

#include "api/call.h"
#include "api/operations.h"
#include "model/notice.h"

handler run_notices, run_checkin, run_calendar_address, run_calendar_read;
handler run_notify_add, run_notify_list, run_notify_remove, run_notify_test, run_notify_claim,
    run_notify_report;

/* Where a server gives a user's calendar. */
#define CALENDAR_PATH "/calendar.ics"

enum {
    DELIVERY_SECONDS = 20 /* the longest that a server tries to send one message */
};

/* Whose notices are wanted. */
struct readership {
    GHashTable *projects; /* a set */
    const char *user;     /* is not told of their own doing; may be NULL */
    bool admin;           /* also gets the projects' `awaits_approval`, */
    bool site_wide;       /* and every other project's */
    /* For what is sent to a user: their own promises count too, and in these projects only those.
     */
    GHashTable *only_own;
    unsigned events; /* a bit for each that is wanted; 0 for all */
};

/* The last second whose notices may be shown. A write that began in the one before now may not have
 * been committed yet, and its notices would come before those that time has brought since. */
int64_t notices_settled_until(const struct call *call);

/* The site's notices of some whole seconds, in order. */
struct notice_page {
    GPtrArray *notices; /* struct notice */
    GArray *seqs;       /* int64_t, of each */
    int64_t end;        /* no notice that is not here has a seq up to this */
    bool more;          /* it stops short of the time that was asked for */
};

/* Reads some thousands, from the second of the seq `after` up to the time `until`. The page starts
 * as zeroes, and is the caller's to clear even after a failure. */
bool notice_page_read(struct call *call, int64_t after, int64_t until, struct notice_page *page);
void notice_page_clear(struct notice_page *page);

typedef struct notice_page notice_page_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(notice_page_t, notice_page_clear)

/* Appends up to `limit` of those after `after` that are for the audience, worded in the zone.
 * Returns the seq to go on from. */
int64_t notice_page_put(const struct notice_page *page, const struct readership *audience,
                        int64_t after, int64_t limit, GTimeZone *zone, json_t *list);

/* wording.c: what happened, why, and what to do next. The caller frees it. */
char *notice_message(const struct notice *notice, GTimeZone *zone);

#endif
