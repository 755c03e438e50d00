/* A pool's use over time, added up from its rows. */
#include "base/sorted.h"
#include "verify/audit.h"

struct outage_edge {
    int64_t time;
    const GArray *nodes;
    bool starts;
};

static void clear_downtime(void *downtime)
{
    g_array_unref(((struct downtime *)downtime)->nodes);
}

/* A node that several outages name is down once. */
static void add_named_outages(const struct pool_audit *audit, GArray *edges, GArray *loads)
{
    g_autoptr(GArray) named = ranges_new();
    g_autoptr(GArray) downtimes = g_array_new(FALSE, FALSE, sizeof(struct downtime));
    g_array_set_clear_func(downtimes, clear_downtime);
    g_array_sort(edges, sorted_by_first_member);
    FOR_EACH (const struct outage_edge, edge, edges) {
        (edge->starts ? ranges_add : ranges_subtract)(named, edge->nodes);
        if (named->len == 0 || edge + 1 == edge_stop || edge[1].time == edge->time)
            continue;
        struct downtime down = {edge->time, edge[1].time, g_array_copy(named)};
        ranges_level(down.nodes, 1);
        g_array_append_val(downtimes, down);
        struct held_span hold = {down.start, down.end, ranges_total(down.nodes), audit->node};
        struct held_amount load = load_of(&hold, USE_DOWN, 0, NULL);
        g_array_append_val(loads, load);
    }
    take_off_stuck(audit, downtimes, loads);
}

static GArray *loads_of(const struct pool_audit *audit)
{
    GArray *loads = g_array_new(FALSE, FALSE, sizeof(struct held_amount));
    g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(struct outage_edge));
    for (guint i = 0; i < audit->entries->len; i++) {
        const struct stored_promise *entry = audit->entries->pdata[i];
        const struct terms *terms = &entry->row.terms;
        FOR_EACH (const struct held_span, hold, terms_contract(terms) ? NULL : entry->holds) {
            struct held_amount load = load_of(hold, use_of(terms), entry->holder, &entry->row);
            const GArray *on = terms_details(terms)->where.on;
            struct outage_edge ends[] = {{hold->start, on, true}, {hold->end, on, false}};
            if (load.use == USE_DOWN_BY_NAME)
                g_array_append_vals(edges, ends, 2);
            else
                g_array_append_val(loads, load);
            if (terms_first_available(terms) && (!on || ranges_total(on) >= audit->pool->nodes)) {
                load.use = USE_AWAITED;
                load.start = terms->start;
                load.end = hold->start;
                g_array_append_val(loads, load);
            }
        }
    }
    add_named_outages(audit, edges, loads);
    return loads;
}

struct comparison {
    struct pool_audit *audit;
    const struct calendar *calendar;
    enum resource resource;
    bool differs, hidden; /* at the step before, which has been reported */
};

static struct short_text step_short_text(struct calendar_step step)
{
    return short_text_of("%" PRId64 " leased, %" PRId64 " reserved, %" PRId64 " down and %" PRId64
                         " free",
                         step.leased, step.reserved, step.down, step.free);
}

static void compare_use(struct comparison *comparison, const struct held_total *total,
                        struct calendar_step plain)
{
    const struct pool_audit *audit = comparison->audit;
    for (int64_t time = total->start; time < total->end;) {
        struct calendar_step step =
            counter_step_at(&comparison->calendar->counters[comparison->resource], time, 1);
        bool differs = step.leased != plain.leased || step.reserved != plain.reserved ||
                       step.down != plain.down || step.free != plain.free;
        if (differs && !comparison->differs)
            findings_add(audit->findings, TOPIC_ENGINE, audit_subject(audit),
                         "on %s the rows have, of its %s, %s; but the calendar has %s",
                         audit_when(audit, time).text, resource_words[comparison->resource],
                         step_short_text(plain).text, step_short_text(step).text);
        comparison->differs = differs;
        time = step.end;
    }
}

static void compare(const struct held_total *total, void *context)
{
    struct comparison *comparison = context;
    struct pool_audit *audit = comparison->audit;
    enum resource resource = comparison->resource;
    int64_t leased = (int64_t)total->used[USE_LEASED][resource];
    int64_t down = (int64_t)total->used[USE_DOWN][resource];
    int64_t held = (int64_t)total->held[resource];
    int64_t awaited = (int64_t)total->claimed[resource] - held;
    int64_t spare = audit->pool->nodes * shape_amount(audit->node, resource) - down - held;
    audit->findings->checked.steps += resource == RESOURCE_CORES;
    compare_use(comparison, total,
                (struct calendar_step){.leased = leased,
                                       .reserved = held - leased + awaited,
                                       .down = down,
                                       .free = spare - awaited});
    bool hidden = spare < 0 && !trouble_is_known(audit, total->start, total->end, true);
    if (hidden && !comparison->hidden)
        findings_add(audit->findings, TOPIC_CONFLICTS, audit_subject(audit),
                     "on %s it is %s short, and 'conflicts' does not say so",
                     audit_when(audit, total->start).text, amount_text(resource, -spare).text);
    comparison->hidden = hidden;
}

void check_counts(struct pool_audit *audit, const struct calendar *calendar)
{
    g_autoptr(GArray) loads = loads_of(audit);
    FOR_EACH_RESOURCE (resource)
        if (calendar_limits(calendar, calendar->node, resource))
            loads_sweep(loads, audit->now, compare,
                        &(struct comparison){audit, calendar, resource, false, false});
}
