#include "ledger/ceilings.h"

#include "ledger/cache.h"
#include "ledger/meter.h"

struct ceiling {
    area sum;
    int64_t request, questions; /* the last that asked, and how often it has */
};

/* No year has more of it than this. */
static area most_in_a_year(const struct pool *pool, const struct terms *terms)
{
    g_autoptr(GArray) runs = ranges_new();
    held_append(held_in(ledger_held(pool, terms), MEASURE_WEIGHT),
                pool->calendar->now - BOOKED_LEAST, NEVER, 1, runs);
    area sum = 0;
    FOR_EACH (const struct range, run, runs)
        sum += (area)run->each * CLAMP(run->stop - run->first, BOOKED_LEAST, BOOKED_YEAR);
    return sum;
}

static area add_up(struct ledger *ledger, const struct pool *pool, const char *account)
{
    struct budget budget = ledger->budget;
    g_autoptr(GPtrArray) promises = calendar_account(pool->calendar, account);
    ledger->budget = budget;
    area sum = 0;
    for (guint i = 0; i < promises->len; i++) {
        const struct terms *terms = &((const struct promise *)promises->pdata[i])->terms;
        sum += terms->by_member ? most_in_a_year(pool, terms) : 0;
    }
    return sum;
}

void ceilings_forget(struct pool *pool)
{
    if (pool->ceilings)
        g_hash_table_unref(g_steal_pointer(&pool->ceilings));
}

/* NULL if there is none that still holds. */
static struct ceiling *find_ceiling(struct pool *pool, const char *account)
{
    if (pool->ceilings_at != pool->calendar->now)
        ceilings_forget(pool);
    return pool->ceilings ? g_hash_table_lookup(pool->ceilings, account) : NULL;
}

static struct ceiling *add_ceiling(struct pool *pool, const char *account)
{
    if (!pool->ceilings)
        pool->ceilings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pool->ceilings_at = pool->calendar->now;
    struct ceiling *ceiling = g_new0(struct ceiling, 1);
    g_hash_table_insert(pool->ceilings, g_strdup(account), ceiling);
    return ceiling;
}

/* Nothing is ever taken off a ceiling, so what earlier requests left of it is trusted only with a
 * request's first question, and only for a yes. */
bool ceiling_is_within(struct ledger *ledger, struct pool *pool, const char *account,
                       const struct terms *terms, area limit)
{
    area room = limit - most_in_a_year(pool, terms);
    struct ceiling *known = find_ceiling(pool, account);
    struct ceiling *ceiling = known ? known : add_ceiling(pool, account);
    ceiling->questions = ceiling->request == ledger->request ? ceiling->questions + 1 : 1;
    ceiling->request = ledger->request;
    if (!known || ceiling->questions == 2 || (ceiling->questions == 1 && ceiling->sum > room))
        ceiling->sum = add_up(ledger, pool, account);
    return ceiling->sum <= room;
}

void ceiling_raise(struct pool *pool, const struct promise_row *row)
{
    if (!pool->ceilings || !row->terms.by_member || row->outcome != OUTCOME_OPEN)
        return;
    struct ceiling *ceiling = find_ceiling(pool, terms_account(&row->terms, row->project));
    if (ceiling)
        ceiling->sum += most_in_a_year(pool, &row->terms);
}
