#include "admit/offers/crowded.h"

#include "admit/booking_limits.h"
#include "admit/offers/limited.h"
#include "admit/offers/trial.h"
#include "base/instant.h"
#include "place/openings.h"

enum {
    MANY_PLACED = 2000,
    MOST_SEARCHES = 3,
    MOST_STARTS = 64,
};

/* Room to spare: one node in so many of the pool's, or of the request's if that is less. */
struct slack {
    int64_t of_pool, of_request;
};

/* What a search needs to succeed soon, and what makes one worth its cost unasked. */
static const struct slack needed = {24, 4};
static const struct slack ample = {8, 2};

typedef struct booking variation(const struct call *call, const struct booking *booking,
                                 int64_t value);

static struct booking with_size(const struct call *call G_GNUC_UNUSED,
                                const struct booking *booking, int64_t size)
{
    return booking_sized(booking, size);
}

static struct booking with_end(const struct call *call G_GNUC_UNUSED, const struct booking *booking,
                               int64_t end)
{
    return booking_ending(booking, end);
}

bool booking_is_crowded(const struct booking *booking)
{
    const struct draft *draft = &booking_part(booking, 0)->draft;
    const struct details *details = terms_details(&draft->terms);
    bool many = openings_are_needed(draft->calendar) ||
                (terms_partial(&draft->terms) && draft->calendar->placed >= MANY_PLACED);
    return booking->parts->len == 1 && many && !draft->replaces &&
           details->when.timing == TIMING_ONCE && !details->where.per_node &&
           !details->where.flexible && draft->terms.kind != KIND_OUTAGE;
}

static bool is_granted(struct call *call, struct booking booking, enum effort effort)
{
    size_t mark = ledger_mark(call->ledger);
    bool granted = decide_quietly(call, &booking, effort);
    ledger_undo_to(call->ledger, mark);
    booking_clear(&booking);
    return granted;
}

/* The count's query for `count` slots, with that room to spare. */
static struct count_query query_with_slack(const struct call *call, const struct booking *booking,
                                           int64_t count, struct slack spare)
{
    const struct draft *draft = &booking_part(booking, 0)->draft;
    const struct calendar *calendar = draft->calendar;
    int64_t a_node = MAX(1, shape_slots(calendar->node, calendar_slot(calendar, &draft->terms)));
    int64_t slack = MIN(units_for(ranges_total(calendar->nodes), spare.of_pool),
                        units_for(count, a_node * spare.of_request));
    struct count_query query = part_query(call, booking_part(booking, 0));
    query.headroom = MAX(query.headroom, slack);
    return query;
}

/* A search is made only if the count allows more than is sure even with this slack. Under policy,
 * `fit` comes here for each of its options. */
static struct slack slack_for_search(const struct call *call, const struct booking *booking)
{
    return booking->asks_only && !booking_is_limited(call, booking) ? needed : ample;
}

/* Tries `aim`, and then halves the way between it and `sure`, which is known to be granted. */
static int64_t improve(struct call *call, const struct booking *booking, variation *vary,
                       int64_t sure, int64_t aim)
{
    int64_t next = aim;
    for (int i = 0; i < MOST_SEARCHES && next != sure; i++) {
        *(is_granted(call, vary(call, booking, next), EFFORT_SOME) ? &sure : &aim) = next;
        next = sure == NEVER || aim == NEVER ? sure : sure + (aim - sure) / 2;
    }
    return sure;
}

/* The most that fits until `end`. */
static int64_t size_until(const GArray *options, int64_t end)
{
    FOR_EACH (const struct fit_option, option, options)
        if (option->end >= end)
            return option->size;
    return 0;
}

/* Some slots may be free where they are not to be had, as while a reservation is made steady. */
int64_t crowded_size(struct call *call, const struct booking *booking, int64_t at_most)
{
    struct count_query query =
        query_with_slack(call, booking, at_most, slack_for_search(call, booking));
    g_autoptr(GArray) options = openings_options(&booking_part(booking, 0)->draft, query.end);
    int64_t sure = MIN(at_most, size_until(options, query.end));
    while (sure > 0 && !is_granted(call, booking_sized(booking, sure), EFFORT_BRIEF))
        sure /= 2;
    if (fit_size(&query) <= sure)
        return sure;
    query = query_with_slack(call, booking, at_most, needed);
    return improve(call, booking, with_size, sure, MAX(sure, MIN(at_most, fit_size(&query))));
}

int64_t crowded_end(struct call *call, const struct booking *booking, int64_t at_most)
{
    const struct draft *draft = &booking_part(booking, 0)->draft;
    int64_t horizon = instant_horizon(call->moment.now);
    struct count_query query =
        query_with_slack(call, booking, draft->terms.count, slack_for_search(call, booking));
    g_autoptr(GArray) options = openings_options(draft, at_most);
    int64_t sure = query.start;
    FOR_EACH (struct fit_option, option, options)
        if (option->size >= draft->terms.count)
            sure = option->end == NEVER ? NEVER : MIN(option->end, horizon);
    if (sure > query.start && !is_granted(call, booking_ending(booking, sure), EFFORT_BRIEF))
        sure = query.start;
    if (fit_end(&query, 1, horizon) <= sure)
        return sure;
    query = query_with_slack(call, booking, draft->terms.count, needed);
    return improve(call, booking, with_end, sure,
                   MAX(sure, MIN(at_most, fit_end(&query, 1, horizon))));
}

/* The first start from `from` on that the query and policy both allow. */
static int64_t allowed_start(const struct call *call, const struct booking *booking,
                             const struct count_query *query, int64_t from)
{
    int64_t length = booking_length(call, booking);
    for (int i = 0; i < MOST_STARTS && from != NEVER; i++) {
        int64_t counted = fit_start(query, 1, from, length, instant_horizon(call->moment.now));
        from = counted == NEVER ? NEVER : permitted_start(call, booking, counted);
        if (from == counted)
            return from;
    }
    return NEVER;
}

static int64_t unmoved_start(struct call *call, const struct booking *booking, int64_t from)
{
    const struct booking_part *part = booking_part(booking, 0);
    struct count_query query = part_query(call, part);
    int64_t length = booking_length(call, booking);
    int64_t latest = instant_horizon(call->moment.now) - (length == NEVER ? 0 : length);
    for (int i = 0; i < MOST_STARTS && from != NEVER; i++) {
        from = openings_start(&part->draft, from, length, latest);
        int64_t allowed = allowed_start(call, booking, &query, from);
        if (allowed == NEVER ||
            is_granted(call, booking_starting(call, booking, allowed), EFFORT_NONE))
            return allowed;
        from = allowed > from ? allowed : calendar_next_end(query.calendar, from, NEVER);
    }
    return NEVER;
}

int64_t crowded_start(struct call *call, const struct booking *booking, int64_t from)
{
    int64_t count = booking_part(booking, 0)->draft.terms.count;
    struct count_query query =
        query_with_slack(call, booking, count, slack_for_search(call, booking));
    int64_t sure = unmoved_start(call, booking, from);
    if (allowed_start(call, booking, &query, from) >= sure)
        return sure;
    query = query_with_slack(call, booking, count, needed);
    return improve(call, booking, booking_starting, sure,
                   MIN(sure, allowed_start(call, booking, &query, from)));
}

/* Adds an option that lasts longer than all the others, in place of those that are no larger. */
static void add_option(GArray *options, struct fit_option option)
{
    while (options->len > 0 &&
           g_array_index(options, struct fit_option, options->len - 1).size <= option.size)
        g_array_set_size(options, options->len - 1);
    if (option.size > 0)
        g_array_append_val(options, option);
}

/* The lesser of two trade-offs at each end or, with `larger`, the greater. */
static GArray *combine(const GArray *one, const GArray *other, bool larger)
{
    GArray *options = g_array_new(FALSE, FALSE, sizeof(struct fit_option));
    for (guint i = 0, j = 0; i < one->len || j < other->len;) {
        const struct fit_option none = {0, NEVER};
        struct fit_option a = i < one->len ? g_array_index(one, struct fit_option, i) : none;
        struct fit_option b = j < other->len ? g_array_index(other, struct fit_option, j) : none;
        int64_t end = MIN(a.end, b.end);
        add_option(options,
                   (struct fit_option){larger ? MAX(a.size, b.size) : MIN(a.size, b.size), end});
        i += a.end == end;
        j += b.end == end;
    }
    return options;
}

/* Keeps the first, the last, and an even choice of those between. */
static void thin_out(GArray *options, guint most)
{
    if (options->len <= most)
        return;
    for (guint i = 1; i < most; i++)
        g_array_index(options, struct fit_option, i) =
            g_array_index(options, struct fit_option, i * (options->len - 1) / (most - 1));
    g_array_set_size(options, most);
}

/* Of the options that the count allows with room to spare, a few of those that would be a gain, as
 * far as they are granted. */
static GArray *searched_options(struct call *call, const struct booking *booking,
                                const GArray *sure)
{
    struct count_query query = query_with_slack(call, booking, MAX_SLOTS, ample);
    GArray *aims = fit_options(&query, instant_horizon(call->moment.now));
    query = query_with_slack(call, booking, MAX_SLOTS, needed);
    for (guint i = aims->len; i-- > 0;) {
        struct fit_option aim = g_array_index(aims, struct fit_option, i);
        if (aim.size <= size_until(sure, aim.end))
            g_array_remove_index(aims, i);
    }
    thin_out(aims, MOST_SEARCHES);
    GArray *options = g_array_new(FALSE, FALSE, sizeof(struct fit_option));
    FOR_EACH (struct fit_option, aim, aims) {
        struct booking ending = booking_ending(booking, aim->end);
        query.end = aim->end;
        aim->size = improve(call, &ending, with_size, size_until(sure, aim->end), fit_size(&query));
        add_option(options, *aim);
    }
    g_array_unref(aims);
    return options;
}

GArray *crowded_options(struct call *call, const struct booking *booking, guint most)
{
    const struct booking_part *part = booking_part(booking, 0);
    struct count_query query = part_query(call, part);
    int64_t horizon = instant_horizon(call->moment.now);
    g_autoptr(GArray) counted = fit_options(&query, horizon);
    g_autoptr(GArray) open = openings_options(&part->draft, NEVER);
    FOR_EACH (struct fit_option, option, open)
        option->end = option->end == NEVER ? NEVER : MIN(option->end, horizon);
    g_autoptr(GArray) sure = combine(counted, open, false);
    g_autoptr(GArray) searched = searched_options(call, booking, sure);
    GArray *options = combine(sure, searched, true);
    thin_out(options, most);
    return options;
}
