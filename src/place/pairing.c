#include "place/pairing.h"

/* A pair that is under way, with its lease and its reservation, by kind. */
struct pair {
    int32_t item;
    int32_t sides[2];
};

struct pairing {
    struct schedules *schedules;
    GArray *open; /* struct pair */
    int64_t time;
};

static enum kind other_kind(enum kind kind)
{
    return kind == KIND_LEASE ? KIND_RESERVATION : KIND_LEASE;
}

/* A running reservation that yields may go to a running lease, and nowhere else. */
static bool may_join(const struct pairing *pairing, const struct item *pair,
                     const struct item *item)
{
    if (pair->fixed && item->fixed && pair->node != item->node && !item->yields)
        return false;
    if (pair->fixed)
        return schedules_allow(pairing->schedules, item, pair->node);
    if (item->fixed)
        return !item->yields && schedules_allow(pairing->schedules, pair, item->node);
    return !pair->pin || !item->pin || pair->pin == item->pin;
}

/* The pairs that have only the other kind, and so could take an item of this one. */
struct vacancies {
    GPtrArray *pairs;    /* the longest-lasting first; NULL once taken */
    guint first;         /* none before this is left */
    GHashTable *by_node; /* for a node, the place in `pairs` of one that is on it */
};

static int64_t busy_until(const struct schedules *schedules, const struct pair *pair)
{
    return schedules_item(schedules, MAX(pair->sides[KIND_LEASE], pair->sides[KIND_RESERVATION]))
        ->use.end;
}

static int longest_first(const void *first, const void *second, void *schedules)
{
    int64_t a = busy_until(schedules, *(struct pair *const *)first);
    int64_t b = busy_until(schedules, *(struct pair *const *)second);
    return (a < b) - (a > b);
}

/* They last until a pair is opened or closed. */
static struct vacancies vacancies_for(const struct pairing *pairing, enum kind kind)
{
    struct vacancies vacancies = {g_ptr_array_new(), 0, g_hash_table_new(NULL, NULL)};
    FOR_EACH (struct pair, pair, pairing->open)
        if (pair->sides[kind] == NOWHERE && pair->sides[other_kind(kind)] != NOWHERE)
            g_ptr_array_add(vacancies.pairs, pair);
    g_ptr_array_sort_with_data(vacancies.pairs, longest_first, pairing->schedules);
    for (guint i = vacancies.pairs->len; i-- > 0;) {
        int32_t node =
            schedules_item(pairing->schedules, ((struct pair *)vacancies.pairs->pdata[i])->item)
                ->node;
        if (node != NOWHERE)
            g_hash_table_insert(vacancies.by_node, &pairing->schedules->of_node[node],
                                &vacancies.pairs->pdata[i]);
    }
    return vacancies;
}

static void vacancies_clear(struct vacancies *vacancies)
{
    g_ptr_array_unref(vacancies->pairs);
    g_hash_table_unref(vacancies->by_node);
}

static struct pair *take_if_fit(const struct pairing *pairing, void **place,
                                const struct item *item)
{
    const struct pair *pair = place ? *place : NULL;
    return pair && may_join(pairing, schedules_item(pairing->schedules, pair->item), item)
               ? g_steal_pointer(place)
               : NULL;
}

/* Takes the one on the item's node or else the one that lasts longest; NULL if none will do. */
static struct pair *pair_for(const struct pairing *pairing, struct vacancies *vacancies,
                             const struct item *item, bool same_node)
{
    if (same_node)
        return item->node == NOWHERE
                   ? NULL
                   : take_if_fit(pairing,
                                 g_hash_table_lookup(vacancies->by_node,
                                                     &pairing->schedules->of_node[item->node]),
                                 item);
    GPtrArray *pairs = vacancies->pairs;
    while (vacancies->first < pairs->len && !pairs->pdata[vacancies->first])
        vacancies->first++;
    struct pair *pair = NULL;
    for (guint i = vacancies->first; i < pairs->len && !pair; i++)
        pair = take_if_fit(pairing, &pairs->pdata[i], item);
    return pair;
}

static void join(const struct pairing *pairing, struct pair *pair, int32_t index)
{
    struct item *leader = schedules_item(pairing->schedules, pair->item);
    struct item *item = schedules_item(pairing->schedules, index);
    pair->sides[item->use.kind] = index;
    item->leader = pair->item;
    if (leader->node == NOWHERE || (item->fixed && !leader->fixed))
        leader->node = item->node;
    leader->fixed |= item->fixed;
    leader->pin = leader->pin ? leader->pin : item->pin;
}

static void open_pair(struct pairing *pairing, int32_t index)
{
    struct item leader = *schedules_item(pairing->schedules, index);
    leader.promise = NULL;
    leader.use.holder = NULL;
    leader.use.kind = KIND_OUTAGE; /* which offsets nothing */
    struct pair pair = {schedules_add_item(pairing->schedules, leader), {NOWHERE, NOWHERE}};
    join(pairing, &pair, index);
    g_array_append_val(pairing->open, pair);
}

/* They are all of one kind. Those that are on one node already pair up first. */
static void start_items(struct pairing *pairing, const int32_t *first, const int32_t *stop)
{
    struct vacancies vacancies =
        vacancies_for(pairing, schedules_item(pairing->schedules, *first)->use.kind);
    for (int same_node = 1; same_node >= 0; same_node--) {
        for (const int32_t *index = first; index < stop; index++) {
            const struct item *item = schedules_item(pairing->schedules, *index);
            struct pair *pair =
                item->leader == NOWHERE ? pair_for(pairing, &vacancies, item, same_node) : NULL;
            if (pair)
                join(pairing, pair, *index);
        }
    }
    vacancies_clear(&vacancies);
    for (const int32_t *index = first; index < stop; index++)
        if (schedules_item(pairing->schedules, *index)->leader == NOWHERE)
            open_pair(pairing, *index);
}

static void hand_over(struct pairing *pairing)
{
    struct vacancies vacancies = vacancies_for(pairing, KIND_RESERVATION);
    FOR_EACH (struct pair, idle, pairing->open) {
        if (idle->sides[KIND_LEASE] != NOWHERE || idle->sides[KIND_RESERVATION] == NOWHERE)
            continue;
        struct item rest = *schedules_item(pairing->schedules, idle->sides[KIND_RESERVATION]);
        rest.use.start = pairing->time;
        rest.fixed = false;
        struct pair *leased = pair_for(pairing, &vacancies, &rest, false);
        if (!leased)
            continue;
        schedules_item(pairing->schedules, idle->sides[KIND_RESERVATION])->use.end = pairing->time;
        idle->sides[KIND_RESERVATION] = NOWHERE;
        join(pairing, leased, schedules_add_item(pairing->schedules, rest));
    }
    vacancies_clear(&vacancies);
}

/* Ends what is over, closes the pairs that this empties, and returns when the next thing ends. */
static int64_t end_items(struct pairing *pairing)
{
    int64_t next = NEVER;
    guint kept = 0;
    pairing->schedules->work += pairing->open->len;
    FOR_EACH (struct pair, pair, pairing->open) {
        int64_t last = pairing->time;
        for (int32_t *side = pair->sides; side < pair->sides + 2; side++) {
            int64_t end = *side == NOWHERE ? 0 : schedules_item(pairing->schedules, *side)->use.end;
            *side = end > pairing->time ? *side : NOWHERE;
            next = end > pairing->time ? MIN(next, end) : next;
            last = MAX(last, end);
        }
        schedules_item(pairing->schedules, pair->item)->use.end = last;
        if (last > pairing->time)
            g_array_index(pairing->open, struct pair, kept++) = *pair;
    }
    g_array_set_size(pairing->open, kept);
    return next;
}

/* At one instant: what is fixed first, and of that the leases, which never yield. */
static int rank(const struct item *item)
{
    return (item->fixed ? 0 : 2) + (item->use.kind == KIND_LEASE ? 0 : 1);
}

static int by_start_and_rank(const void *first, const void *second, void *schedules)
{
    const struct item *a = schedules_item(schedules, *(const int32_t *)first);
    const struct item *b = schedules_item(schedules, *(const int32_t *)second);
    if (a->use.start != b->use.start)
        return a->use.start < b->use.start ? -1 : 1;
    return rank(a) - rank(b);
}

void pairs_form(struct schedules *schedules, GArray *members, int64_t handovers_from)
{
    g_array_sort_with_data(members, by_start_and_rank, schedules);
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct pair));
    struct pairing pairing = {schedules, open, 0};
    const int32_t *next = (const int32_t *)(void *)members->data;
    const int32_t *stop = next + members->len;
    while (pairing.time != NEVER) {
        end_items(&pairing);
        while (next < stop && schedules_item(schedules, *next)->use.start == pairing.time) {
            const int32_t *first = next;
            while (next < stop && by_start_and_rank(first, next, schedules) == 0)
                next++;
            start_items(&pairing, first, next);
        }
        if (pairing.time >= handovers_from)
            hand_over(&pairing);
        int64_t next_end = end_items(&pairing);
        pairing.time = pairing.time < handovers_from ? MIN(next_end, handovers_from) : next_end;
        if (next < stop)
            pairing.time = MIN(pairing.time, schedules_item(schedules, *next)->use.start);
    }
}
