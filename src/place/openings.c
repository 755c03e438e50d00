#include "place/openings.h"

#include "base/duration.h"
#include "base/instant.h"
#include "place/node_load.h"
#include "place/trial.h"

enum {
    MANY_PARTS = 256,
    BATCH_NODES = 32,
    WORK_A_USE = 10,
};

struct opening_sweep {
    const struct witness *witness;
    struct node_use wanted;
    GArray *uses[BATCH_NODES];
    struct node_load load;
    GArray *open;     /* struct range: those of this node that have begun, outermost first */
    GArray *openings; /* struct range, of time */
};

bool openings_are_needed(const struct calendar *calendar)
{
    return g_hash_table_size(calendar->groups[GROUP_PARTIAL]) >= MANY_PARTS;
}

/* The node's free slots go from `*level` to `slots` at `time`. */
static void step_to(struct opening_sweep *sweep, int64_t time, int64_t *level, int64_t slots)
{
    if (slots > *level)
        g_array_append_vals(sweep->open, &(struct range){time, NEVER, slots - *level}, 1);
    while (*level > slots) {
        struct range *last = &g_array_index(sweep->open, struct range, sweep->open->len - 1);
        struct range opening = {last->first, time, MIN(last->each, *level - slots)};
        g_array_append_val(sweep->openings, opening);
        *level -= opening.each;
        last->each -= opening.each;
        g_array_set_size(sweep->open, sweep->open->len - (last->each == 0));
    }
    *level = slots;
}

static void sweep_node(struct opening_sweep *sweep, GArray *uses)
{
    const struct node_use *wanted = &sweep->wanted;
    struct shape node = sweep->witness->calendar->node;
    struct node_load *load = &sweep->load;
    int64_t time = wanted->start;
    int64_t level = 0;
    g_autoptr(GArray) steps = wanted->holder ? free_slots_over_time(uses, wanted, node) : NULL;
    FOR_EACH (struct free_slots, step, steps) {
        step_to(sweep, time, &level, MAX(0, step->slots));
        time = step->end;
    }
    node_load_reset(load);
    node_load_add_uses(load, steps ? NULL : uses, 1);
    for (guint i = node_load_seek(load, time); time < wanted->end;
         time = node_load_step_end(load, i++)) {
        struct shape unused = shape_plus(node, load->steps[i].used, -1);
        step_to(sweep, time, &level,
                shape_within(wanted->slot, unused) ? shape_slots(unused, wanted->slot) : 0);
    }
    step_to(sweep, wanted->end, &level, 0);
    budget_spend(sweep->witness->calendar->budget, WORK_A_USE * (1 + (int64_t)uses->len));
    g_array_set_size(uses, 0);
}

static void sweep_nodes(struct opening_sweep *sweep, struct range nodes)
{
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_find(sweep->witness, (struct piece){sweep->wanted.start, sweep->wanted.end, nodes},
                 allocations);
    FOR_EACH (struct allocation, allocation, allocations) {
        struct piece piece = allocation->piece;
        struct node_use use = witness_use(sweep->witness, allocation->promise, piece.start,
                                          piece.end, piece.nodes.each);
        for (int64_t node = MAX(piece.nodes.first, nodes.first);
             node < MIN(piece.nodes.stop, nodes.stop); node++)
            g_array_append_val(sweep->uses[node - nodes.first], use);
    }
    for (int64_t i = 0; i < nodes.stop - nodes.first; i++)
        sweep_node(sweep, sweep->uses[i]);
}

/* Those within [start, end), as runs of time in no order. */
static GArray *openings_during(const struct draft *draft, int64_t start, int64_t end)
{
    struct draft_trial trial;
    trial_open(&trial, draft);
    g_autoptr(GArray) open = ranges_new();
    struct opening_sweep sweep = {.witness = &trial.witness,
                                  .wanted =
                                      witness_use(&trial.witness, trial.subject, start, end, 1),
                                  .open = open,
                                  .openings = ranges_new()};
    for (int i = 0; i < BATCH_NODES; i++)
        sweep.uses[i] = g_array_new(FALSE, FALSE, sizeof(struct node_use));
    g_autoptr(GArray) allowed = promise_allowed_nodes(draft->calendar, trial.subject);
    FOR_EACH (struct range, range, allowed)
        for (int64_t first = range->first;
             first < range->stop && !budget_exceeded(draft->calendar->budget); first += BATCH_NODES)
            sweep_nodes(&sweep, (struct range){first, MIN(first + BATCH_NODES, range->stop), 1});
    for (int i = 0; i < BATCH_NODES; i++)
        g_array_unref(sweep.uses[i]);
    node_load_clear(&sweep.load);
    trial_close(&trial);
    return sweep.openings;
}

GArray *openings_options(const struct draft *draft, int64_t end)
{
    int64_t start = MAX(draft->terms.start, draft->calendar->now);
    g_autoptr(GArray) openings = openings_during(draft, start, end);
    g_autoptr(GArray) sizes = ranges_new();
    FOR_EACH (struct range, opening, openings)
        if (opening->first == start)
            g_array_append_val(sizes, *opening);
    ranges_tidy(sizes);
    GArray *options = g_array_new(FALSE, FALSE, sizeof(struct fit_option));
    FOR_EACH (struct range, size, sizes)
        g_array_append_vals(options, &(struct fit_option){size->each, size->stop}, 1);
    return options;
}

GArray *openings_lasting(const struct draft *draft)
{
    int64_t start = MAX(draft->terms.start, draft->calendar->now);
    g_autoptr(GArray) openings = openings_during(draft, start, draft->terms.end);
    GArray *sizes = ranges_new();
    FOR_EACH (struct range, opening, openings)
        if (opening->stop == draft->terms.end)
            g_array_append_val(sizes, *opening);
    ranges_tidy(sizes);
    return sizes;
}

/* It looks further ahead only as far as it must, since series go on for years. */
int64_t openings_start(const struct draft *draft, int64_t from, int64_t length, int64_t latest)
{
    for (int64_t ahead = MAX(3 * DAY, MIN(length, MAX_TIME)); from <= latest; ahead *= 4) {
        int64_t last = MIN(from + ahead, latest);
        g_autoptr(GArray) openings = openings_during(draft, from, instant_after(last, length));
        g_autoptr(GArray) sizes = ranges_new();
        FOR_EACH (struct range, opening, openings) {
            if (instant_after(opening->first, length) > opening->stop)
                continue;
            opening->stop = (opening->stop == NEVER ? last : opening->stop - length) + 1;
            if (opening->first < opening->stop)
                g_array_append_val(sizes, *opening);
        }
        ranges_tidy(sizes);
        FOR_EACH (struct range, size, sizes)
            if (size->each >= draft->terms.count)
                return size->first;
        from = last + 1;
    }
    return NEVER;
}
