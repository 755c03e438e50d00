#include "policy/tiers.h"

#include "policy/footprint.h"

struct round {
    const struct tier_input *input;
    struct footprint *taken; /* by the candidates so far */
    struct footprint *cover; /* as reserved, priority reservations less the leases so far */
    GArray *least;           /* the past, and `taken` as it last was */
    GArray *most;            /* the past, and all the candidates */
    struct range pushed;     /* when tested or promoted reservations hold anything */
};

static int rank(const struct tier_candidate *candidate)
{
    return 3 * candidate->leased + (candidate->tested ? 2 : !candidate->priority);
}

static int by_rank(const void *first, const void *second)
{
    return rank(first) - rank(second);
}

static void add_to(struct footprint *footprint, const struct tier_candidate *candidate)
{
    g_array_append_vals(
        footprint_runs(footprint, candidate->pool, candidate->holder, candidate->leased),
        candidate->cores->data, candidate->cores->len);
}

static GArray *with_past(const struct tier_input *input, struct footprint *footprint)
{
    GArray *curve = footprint_curve(footprint);
    return g_array_prepend_vals(curve, input->past->data, input->past->len);
}

/* Whether the curve is within the share in the windows that touch both the candidate and `when`. */
static bool is_within(const struct tier_input *input, const GArray *curve,
                      const struct tier_candidate *candidate, struct range when)
{
    struct range hull = ranges_hull(candidate->cores);
    int64_t start = MAX(hull.first, when.first);
    int64_t end = MIN(MIN(hull.stop, when.stop), input->horizon + 1);
    int64_t length = input->share.window;
    return start - length + 1 >= end ||
           !windows_exceed(input->share, curve, candidate->cores, start, end);
}

/* `taken` lies between the two bounds, so it is summed only where they disagree. */
static bool fits(struct round *round, const struct tier_candidate *candidate, struct range when)
{
    const struct tier_input *input = round->input;
    if (is_within(input, round->most, candidate, when))
        return true;
    if (!is_within(input, round->least, candidate, when))
        return false;
    g_array_unref(round->least);
    round->least = with_past(input, round->taken);
    return is_within(input, round->least, candidate, when);
}

/* Takes the lease out of its holder's priority reservations, and returns whether they had it all.
 */
static bool draw_cover(struct round *round, const struct tier_candidate *lease)
{
    GArray *cover = footprint_runs(round->cover, lease->pool, lease->holder, false);
    if (cover->len == 0)
        return false;
    g_autoptr(GArray) uncovered = g_array_copy(lease->cores);
    ranges_subtract(uncovered, cover);
    ranges_subtract(cover, lease->cores);
    return uncovered->len == 0;
}

static bool is_near(const struct tier_input *input, const struct tier_candidate *candidate,
                    struct range when)
{
    struct range hull = ranges_hull(candidate->cores);
    return when.first < when.stop && hull.first - input->share.window + 1 < when.stop &&
           when.first - input->share.window + 1 < hull.stop;
}

static void take_turn(struct round *round, struct tier_candidate *candidate)
{
    const struct tier_input *input = round->input;
    bool covered = candidate->leased && draw_cover(round, candidate);
    bool had_priority = candidate->priority;
    add_to(round->taken, candidate);
    if (candidate->tested || (!candidate->priority && is_near(input, candidate, input->freed)))
        candidate->priority = covered || fits(round, candidate, (struct range){0, NEVER, 0});
    else if (candidate->leased && is_near(input, candidate, round->pushed))
        candidate->priority =
            covered || (candidate->priority && fits(round, candidate, round->pushed));
    if (candidate->leased)
        return;
    if (candidate->priority)
        ranges_add(footprint_runs(round->cover, candidate->pool, candidate->holder, false),
                   candidate->cores);
    if (candidate->tested || (candidate->priority && !had_priority)) {
        round->pushed.first = MIN(round->pushed.first, ranges_hull(candidate->cores).first);
        round->pushed.stop = MAX(round->pushed.stop, ranges_hull(candidate->cores).stop);
    }
}

void tiers_assign(const struct tier_input *input)
{
    g_autoptr(footprint_t) all = footprint_new();
    g_autoptr(footprint_t) taken = footprint_new();
    g_autoptr(footprint_t) cover = footprint_new();
    g_array_sort(input->candidates, by_rank);
    FOR_EACH (struct tier_candidate, candidate, input->candidates)
        add_to(all, candidate);
    g_autoptr(GArray) most = with_past(input, all);
    struct round round = {input, taken, cover, ranges_new(), most, {NEVER, 0, 0}};
    FOR_EACH (struct tier_candidate, candidate, input->candidates)
        if (candidate->cores->len > 0)
            take_turn(&round, candidate);
    g_array_unref(round.least);
}
