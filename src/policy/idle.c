#include "policy/idle.h"

#include "base/instant.h"
#include "base/sorted.h"

bool idle_applies(const struct terms *terms)
{
    const struct details *details = terms_details(terms);
    return terms->kind == KIND_RESERVATION && !details->exempt && !details->parent &&
           !terms_contract(terms) && (terms->end != NEVER || terms_intermittent(terms));
}

/* When the holder has a lease. */
static GArray *busy_times(const struct calendar *calendar, const struct holder *holder, int64_t now)
{
    GArray *busy = ranges_new();
    FOR_EACH_KEY (const struct promise, promise, holder->lease_set) {
        const struct terms *lease = &promise->terms;
        bool stays = calendar->until_released || lease->until_released;
        struct range run = {lease->start, stays ? MAX(lease->end, now + 1) : lease->end, 1};
        g_array_append_val(busy, run);
    }
    ranges_tidy(busy);
    return busy;
}

struct idle_timer {
    const GArray *busy;    /* a lease restarts it */
    const GArray *stopped; /* while an outage leaves the reservation short; or NULL */
    int64_t length;
};

/* When it would run out, if it started at `from`. */
static int64_t runs_out(struct idle_timer timer, int64_t from)
{
    int64_t left = timer.length;
    for (guint i = timer.stopped ? FIRST_ABOVE(struct range, stop, timer.stopped, from) : 0;
         timer.stopped && i < timer.stopped->len && from != NEVER; i++) {
        const struct range *stop = &g_array_index(timer.stopped, struct range, i);
        if (stop->first - from >= left)
            break;
        left -= MAX(0, stop->first - from);
        from = stop->stop;
    }
    return instant_after(left, from);
}

/* When the timer last restarts before it runs out or `end` comes. A lease that starts at the very
 * instant that it would run out restarts it. */
static int64_t last_restart(struct idle_timer timer, int64_t idle_from, int64_t end)
{
    const GArray *busy = timer.busy;
    for (guint i = FIRST_ABOVE(struct range, stop, busy, idle_from);
         i < busy->len && idle_from < end &&
         g_array_index(busy, struct range, i).first <= runs_out(timer, idle_from);
         i++)
        idle_from = g_array_index(busy, struct range, i).stop;
    return idle_from;
}

/* The timer runs on through occurrences with no break between them. Each does begin, if only for a
 * second, so that what is counted of a series doesn't depend on when it was last looked at. */
static void add_series_forfeits(GArray *forfeits, const GArray *spans, struct idle_timer timer,
                                struct range when)
{
    int64_t idle_from = 0;
    int64_t held_until = 0;
    for (guint i = spans_after(spans, when.first); i < spans->len; i++) {
        const struct span *span = &g_array_index(spans, struct span, i);
        bool adjoins = span->start == held_until;
        if (span->start > instant_after(adjoins ? timer.length : 0, when.stop))
            break;
        idle_from =
            last_restart(timer, adjoins ? idle_from : MAX(when.first, span->start), span->end);
        held_until = MIN(span->end, MAX(runs_out(timer, idle_from), span->start + 1));
        if (held_until < span->end)
            ranges_append(forfeits, held_until, span->end, 1);
    }
}

GArray *idle_forfeits(const struct calendar *calendar, const struct pool_rules *rules,
                      const struct promise *reservation, int64_t now, int64_t until)
{
    const struct terms *terms = &reservation->terms;
    GArray *forfeits = ranges_new();
    if (rules->idle_after == NEVER || !idle_applies(terms))
        return forfeits;
    int64_t since = MAX(rules->idle_since, terms_details(terms)->idle_since);
    g_autoptr(GArray) busy = busy_times(calendar, reservation->holder, now);
    struct idle_timer timer = {busy, terms_details(terms)->lacking, rules->idle_after};
    if (terms_intermittent(terms)) {
        add_series_forfeits(forfeits, terms_details(terms)->when.occurrences, timer,
                            (struct range){since, MAX(now, until), 0});
        return forfeits;
    }
    int64_t due =
        runs_out(timer, last_restart(timer, MAX(since, terms_full_at(terms)), terms->end));
    if (due < terms->end)
        ranges_append(forfeits, due, terms->end, 1);
    return forfeits;
}

int64_t idle_due(const struct calendar *calendar, const struct pool_rules *rules,
                 const struct promise *reservation, int64_t now, int64_t until)
{
    g_autoptr(GArray) forfeits = idle_forfeits(calendar, rules, reservation, now, until);
    return forfeits->len > 0 ? g_array_index(forfeits, struct range, 0).first : NEVER;
}
