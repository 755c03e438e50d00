#include "place/pairing.h"

/* A track that is under way, with its lease and its reservation, by kind. */
struct track {
    int32_t unit;
    int32_t sides[2];
};

struct sweep {
    struct lanes *lanes;
    GArray *open; /* struct track */
    int64_t time;
};

static enum kind other_kind(enum kind kind)
{
    return kind == KIND_LEASE ? KIND_RESERVATION : KIND_LEASE;
}

/* A running reservation that yields may go to a running lease, and nowhere else. */
static bool may_join(const struct sweep *sweep, const struct unit *track, const struct unit *unit)
{
    if (track->fixed && unit->fixed && track->node != unit->node && !unit->yields)
        return false;
    if (track->fixed)
        return lanes_allow(sweep->lanes, unit, track->node);
    if (unit->fixed)
        return !unit->yields && lanes_allow(sweep->lanes, track, unit->node);
    return !track->pin || !unit->pin || track->pin == unit->pin;
}

/* The tracks that have only the other kind, and so could take a unit of this one. */
struct vacancies {
    GPtrArray *tracks;   /* the longest-lasting first; NULL once taken */
    guint first;         /* none before this is left */
    GHashTable *by_node; /* for a node, the place in `tracks` of one that is on it */
};

static int64_t busy_until(const struct lanes *lanes, const struct track *track)
{
    return lanes_unit(lanes, MAX(track->sides[KIND_LEASE], track->sides[KIND_RESERVATION]))
        ->use.end;
}

static int longest_first(const void *first, const void *second, void *lanes)
{
    int64_t a = busy_until(lanes, *(struct track *const *)first);
    int64_t b = busy_until(lanes, *(struct track *const *)second);
    return (a < b) - (a > b);
}

/* They last until a track is opened or closed. */
static struct vacancies vacancies_for(const struct sweep *sweep, enum kind kind)
{
    struct vacancies vacancies = {g_ptr_array_new(), 0, g_hash_table_new(NULL, NULL)};
    FOR_EACH (struct track, track, sweep->open)
        if (track->sides[kind] == NOWHERE && track->sides[other_kind(kind)] != NOWHERE)
            g_ptr_array_add(vacancies.tracks, track);
    g_ptr_array_sort_with_data(vacancies.tracks, longest_first, sweep->lanes);
    for (guint i = vacancies.tracks->len; i-- > 0;) {
        int32_t node =
            lanes_unit(sweep->lanes, ((struct track *)vacancies.tracks->pdata[i])->unit)->node;
        if (node != NOWHERE)
            g_hash_table_insert(vacancies.by_node, &sweep->lanes->lanes[node],
                                &vacancies.tracks->pdata[i]);
    }
    return vacancies;
}

static void vacancies_clear(struct vacancies *vacancies)
{
    g_ptr_array_unref(vacancies->tracks);
    g_hash_table_unref(vacancies->by_node);
}

static struct track *take_if_fit(const struct sweep *sweep, void **place, const struct unit *unit)
{
    const struct track *track = place ? *place : NULL;
    return track && may_join(sweep, lanes_unit(sweep->lanes, track->unit), unit)
               ? g_steal_pointer(place)
               : NULL;
}

/* Takes the one on the unit's node or else the one that lasts longest; NULL if none will do. */
static struct track *track_for(const struct sweep *sweep, struct vacancies *vacancies,
                               const struct unit *unit, bool same_node)
{
    if (same_node)
        return unit->node == NOWHERE
                   ? NULL
                   : take_if_fit(
                         sweep,
                         g_hash_table_lookup(vacancies->by_node, &sweep->lanes->lanes[unit->node]),
                         unit);
    GPtrArray *tracks = vacancies->tracks;
    while (vacancies->first < tracks->len && !tracks->pdata[vacancies->first])
        vacancies->first++;
    struct track *track = NULL;
    for (guint i = vacancies->first; i < tracks->len && !track; i++)
        track = take_if_fit(sweep, &tracks->pdata[i], unit);
    return track;
}

static void join(const struct sweep *sweep, struct track *track, int32_t index)
{
    struct unit *leader = lanes_unit(sweep->lanes, track->unit);
    struct unit *unit = lanes_unit(sweep->lanes, index);
    track->sides[unit->use.kind] = index;
    unit->leader = track->unit;
    if (leader->node == NOWHERE || (unit->fixed && !leader->fixed))
        leader->node = unit->node;
    leader->fixed |= unit->fixed;
    leader->pin = leader->pin ? leader->pin : unit->pin;
}

static void open_track(struct sweep *sweep, int32_t index)
{
    struct unit leader = *lanes_unit(sweep->lanes, index);
    leader.promise = NULL;
    leader.use.holder = NULL;
    leader.use.kind = KIND_OUTAGE; /* which offsets nothing */
    struct track track = {lanes_add_unit(sweep->lanes, leader), {NOWHERE, NOWHERE}};
    join(sweep, &track, index);
    g_array_append_val(sweep->open, track);
}

/* They are all of one kind. Those that are on one node already pair up first. */
static void start_units(struct sweep *sweep, const int32_t *first, const int32_t *stop)
{
    struct vacancies vacancies = vacancies_for(sweep, lanes_unit(sweep->lanes, *first)->use.kind);
    for (int same_node = 1; same_node >= 0; same_node--) {
        for (const int32_t *index = first; index < stop; index++) {
            const struct unit *unit = lanes_unit(sweep->lanes, *index);
            struct track *track =
                unit->leader == NOWHERE ? track_for(sweep, &vacancies, unit, same_node) : NULL;
            if (track)
                join(sweep, track, *index);
        }
    }
    vacancies_clear(&vacancies);
    for (const int32_t *index = first; index < stop; index++)
        if (lanes_unit(sweep->lanes, *index)->leader == NOWHERE)
            open_track(sweep, *index);
}

static void hand_over(struct sweep *sweep)
{
    struct vacancies vacancies = vacancies_for(sweep, KIND_RESERVATION);
    FOR_EACH (struct track, idle, sweep->open) {
        if (idle->sides[KIND_LEASE] != NOWHERE || idle->sides[KIND_RESERVATION] == NOWHERE)
            continue;
        struct unit rest = *lanes_unit(sweep->lanes, idle->sides[KIND_RESERVATION]);
        rest.use.start = sweep->time;
        rest.fixed = false;
        struct track *leased = track_for(sweep, &vacancies, &rest, false);
        if (!leased)
            continue;
        lanes_unit(sweep->lanes, idle->sides[KIND_RESERVATION])->use.end = sweep->time;
        idle->sides[KIND_RESERVATION] = NOWHERE;
        join(sweep, leased, lanes_add_unit(sweep->lanes, rest));
    }
    vacancies_clear(&vacancies);
}

/* Ends what is over, closes the tracks that this empties, and returns when the next thing ends. */
static int64_t end_units(struct sweep *sweep)
{
    int64_t next = NEVER;
    guint kept = 0;
    sweep->lanes->work += sweep->open->len;
    FOR_EACH (struct track, track, sweep->open) {
        int64_t last = sweep->time;
        for (int32_t *side = track->sides; side < track->sides + 2; side++) {
            int64_t end = *side == NOWHERE ? 0 : lanes_unit(sweep->lanes, *side)->use.end;
            *side = end > sweep->time ? *side : NOWHERE;
            next = end > sweep->time ? MIN(next, end) : next;
            last = MAX(last, end);
        }
        lanes_unit(sweep->lanes, track->unit)->use.end = last;
        if (last > sweep->time)
            g_array_index(sweep->open, struct track, kept++) = *track;
    }
    g_array_set_size(sweep->open, kept);
    return next;
}

/* At one instant: what is fixed first, and of that the leases, which never yield. */
static int rank(const struct unit *unit)
{
    return (unit->fixed ? 0 : 2) + (unit->use.kind == KIND_LEASE ? 0 : 1);
}

static int by_start_and_rank(const void *first, const void *second, void *lanes)
{
    const struct unit *a = lanes_unit(lanes, *(const int32_t *)first);
    const struct unit *b = lanes_unit(lanes, *(const int32_t *)second);
    if (a->use.start != b->use.start)
        return a->use.start < b->use.start ? -1 : 1;
    return rank(a) - rank(b);
}

void tracks_lay(struct lanes *lanes, GArray *members, bool may_cut)
{
    g_array_sort_with_data(members, by_start_and_rank, lanes);
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct track));
    struct sweep sweep = {lanes, open, 0};
    const int32_t *next = (const int32_t *)(void *)members->data;
    const int32_t *stop = next + members->len;
    while (sweep.time != NEVER) {
        end_units(&sweep);
        while (next < stop && lanes_unit(lanes, *next)->use.start == sweep.time) {
            const int32_t *first = next;
            while (next < stop && by_start_and_rank(first, next, lanes) == 0)
                next++;
            start_units(&sweep, first, next);
        }
        if (may_cut)
            hand_over(&sweep);
        sweep.time = end_units(&sweep);
        if (next < stop)
            sweep.time = MIN(sweep.time, lanes_unit(lanes, *next)->use.start);
    }
}
