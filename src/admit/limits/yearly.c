/* Counting a project's reservations by calendar year. */
#include <inttypes.h>

#include "admit/limits/usage.h"
#include "ledger/cache.h"

/* The first instant of the year in UTC that has `time`, or of a later one. */
static int64_t year_start(int64_t time, int years_later)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(MIN(time, MAX_TIME));
    g_autoptr(GDateTime) first =
        g_date_time_new_utc(g_date_time_get_year(date) + years_later, 1, 1, 0, 0, 0);
    return first ? g_date_time_to_unix(first) : NEVER;
}

/* One name in several pools is one promise, so the starts are counted by time and name. */
struct start_count {
    GHashTable *votes; /* by start and name */
    int64_t count;
    int sign;
};

static void vote(const struct counted_start *counted_start, void *context)
{
    struct start_count *tally = context;
    char *key = g_strdup_printf("%" PRId64 " %s", counted_start->start, counted_start->name);
    int votes = GPOINTER_TO_INT(g_hash_table_lookup(tally->votes, key));
    tally->count += (votes + tally->sign > 0) - (votes > 0);
    g_hash_table_insert(tally->votes, key, GINT_TO_POINTER(votes + tally->sign));
}

static void vote_on(struct start_count *tally, const char *name, const struct terms *terms,
                    struct range year, int sign)
{
    g_autoptr(GArray) starts = booked_starts(terms, year.first, year.stop);
    tally->sign = sign;
    FOR_EACH (int64_t, start, starts)
        vote(&(struct counted_start){NULL, name, *start, NULL}, tally);
}

static struct window count_year(struct ledger *ledger, const struct limit *limit,
                                struct changes changes, int64_t time)
{
    struct range year = {year_start(time, 0), year_start(time, 1), 0};
    struct range to_come = {MAX(year.first, ledger->now + 1), year.stop, 0};
    g_autoptr(GHashTable) votes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct start_count tally = {votes, 0, 1};
    ledger_each_counted_start(ledger,
                              &(struct meter_filter){limit->account, limit->pool, year.first,
                                                     year.stop, limit_user(limit)},
                              vote, &tally);
    int64_t before = tally.count;
    for (const struct usage_change *change = changes.first; change != changes.stop; change++) {
        if (!limit_counts(ledger, limit, change->pool, usage_change_account(change),
                          change->terms ? change->terms : change->was))
            continue;
        vote_on(&tally, change->name, change->was, to_come, -1);
        vote_on(&tally, change->name, change->terms, year, 1);
    }
    return (struct window){year.first, before, tally.count};
}

int64_t limit_starts_in_year(struct ledger *ledger, const struct limit *limit, int64_t time)
{
    return (int64_t)count_year(ledger, limit, (struct changes){NULL, NULL}, time).before;
}

int64_t starts_in_year(struct ledger *ledger, const char *project, const char *pool, int64_t time)
{
    struct limit limit = {.pool = pool};
    g_strlcpy(limit.account, project, sizeof limit.account);
    return limit_starts_in_year(ledger, &limit, time);
}

bool keeps_to_yearly_count(struct ledger *ledger, struct changes changes,
                           struct violation *violation)
{
    for (const struct usage_change *change = changes.first; change != changes.stop; change++) {
        if (!limit_counts(ledger, &violation->limit, change->pool, usage_change_account(change),
                          change->terms))
            continue;
        g_autoptr(GArray) starts =
            booked_starts(change->terms, ledger->now, limits_horizon(ledger));
        violation->end = 0;
        FOR_EACH (int64_t, start, starts) {
            if (*start < violation->end)
                continue;
            violation->index = (size_t)(change - changes.first);
            violation->at = *start;
            violation->end = year_start(*start, 1);
            violation->worst = count_year(ledger, &violation->limit, changes, *start);
            if (violation->worst.after > MAX(violation->worst.before, violation->limit.bound.limit))
                return false;
        }
    }
    return true;
}
