/* Choosing what to withdraw. */
#include "plan/check.h"
#include "plan/clashes.h"
#include "plan/conflicts.h"
#include "plan/mend.h"

static int rank(const struct promise *promise, int64_t now)
{
    if (promise->terms.kind == KIND_OUTAGE)
        return 0;
    return terms_running_lease(&promise->terms, now) ? 1 : 2;
}

static int senior_first(const void *first, const void *second, void *now)
{
    const struct promise *a = *(const struct promise *const *)first;
    const struct promise *b = *(const struct promise *const *)second;
    int order = rank(a, *(int64_t *)now) - rank(b, *(int64_t *)now);
    return order ? order : promise_compare(first, second);
}

static GPtrArray *promises_in_conflict(const struct calendar *calendar)
{
    GPtrArray *involved = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) conflicts = conflicts_find(calendar, calendar->now, NEVER);
    FOR_EACH (struct conflict, conflict, conflicts) {
        /* A place depends on what is before and after, too. */
        g_autoptr(GPtrArray) during =
            calendar->constrained > 0 ? calendar_all(calendar)
                                      : calendar_during(calendar, conflict->start, conflict->end);
        for (guint i = 0; i < during->len; i++)
            if (g_hash_table_add(seen, during->pdata[i]))
                g_ptr_array_add(involved, during->pdata[i]);
        if (calendar->constrained > 0)
            break;
    }
    return involved;
}

/* Whether it fits by count beside those that are kept so far. */
static bool fits(const struct calendar *kept, const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    if (!calendar_has(kept, GROUP_FIRST_AVAILABLE) && !terms_details(terms)->first_available) {
        struct ask ask = ask_for(kept, promise_project(promise), terms, NULL, 0);
        return room_admits(&ask, NULL);
    }
    struct edit edit = {promise_project(promise), NULL, *terms};
    struct verdict verdict = check_edits(kept, &edit, 1);
    return verdict.feasible || verdict.admissible;
}

/* Adds the promise if it fits, and has its own place or one that it may move to. */
static bool keep(struct calendar *kept, const struct promise *promise, bool counting_tells)
{
    bool is_fact = promise->terms.kind == KIND_OUTAGE;
    if (!is_fact && !fits(kept, promise))
        return false;
    const struct promise *added =
        calendar_add(kept, promise_project(promise), promise->name, &promise->terms);
    if (is_fact || counting_tells || clashes_none(kept, added))
        return true;
    struct arrangement arrangement = {0};
    mend(kept, added, EFFORT_BRIEF, &arrangement);
    FOR_EACH (struct move, move, arrangement.moves) {
        struct terms terms = move->promise->terms;
        struct details *details = details_copy(terms.details);
        details_set_table(details, DETAIL_PLACEMENT, g_array_ref(move->placement));
        terms.details = details;
        calendar_change(kept, move->promise, &terms);
        details_unref(details);
    }
    arrangement_clear(&arrangement);
    bool sound = clashes_none(kept, added);
    if (!sound)
        calendar_remove(kept, added);
    return sound;
}

/* Admits the promises in conflict to an empty calendar, most senior first. Demand only grows as
 * they are added, so one that is refused would not fit beside the final set either. */
GPtrArray *conflicts_to_withdraw(const struct calendar *calendar)
{
    int64_t now = calendar->now;
    g_autoptr(GPtrArray) involved = promises_in_conflict(calendar);
    g_ptr_array_sort_with_data(involved, senior_first, &now);

    struct calendar *kept = calendar_create_like(calendar);
    for (guint i = 0; i < involved->len; i++)
        if (keep(kept, involved->pdata[i], calendar->constrained == 0))
            involved->pdata[i] = NULL;
    calendar_destroy(kept);

    GPtrArray *withdrawn = g_ptr_array_new();
    for (guint i = involved->len; i-- > 0;)
        if (involved->pdata[i])
            g_ptr_array_add(withdrawn, involved->pdata[i]);
    return withdrawn;
}
