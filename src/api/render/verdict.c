#include "api/render/verdict.h"

#include <inttypes.h>

#include "base/instant.h"
#include "base/size.h"

enum {
    NAMED_IN_MESSAGE = 3
};

void put_short_by(json_t *object, const struct shortfall *shortfall)
{
    put_ratio(object, "short_by", shortfall->short_by, 1);
    if (!g_str_equal(shortfall->unit, "node"))
        put_text(object, "unit", unit_name(shortfall->unit).text);
    if (shortfall->resource != RESOURCE_CORES)
        put_text(object, "resource", resource_names[shortfall->resource]);
}

void put_blockers(json_t *object, struct blockers blockers)
{
    put_sorted(object, "with", blockers.ids);
    if (blockers.more > 0)
        put_number(object, "more", blockers.more);
}

static void put_shortfall(json_t *conflict, const struct shortfall *shortfall)
{
    put_time(conflict, "at", shortfall->at);
    put_short_by(conflict, shortfall);
    if (shortfall->worst.short_by > 0) {
        json_t *worst = put_object(conflict, "worst");
        put_time(worst, "at", shortfall->worst.at);
        put_number(worst, "short_by", shortfall->worst.short_by);
    }
    put_blockers(conflict, shortfall->with);
    if (shortfall->overdue->len > 0)
        put_sorted(conflict, "overdue", shortfall->overdue);
    if (shortfall->stage.given)
        put_number(conflict, "stage", shortfall->stage.value);
    if (shortfall->pool)
        put_text(conflict, "pool", shortfall->pool->row.name);
}

static void put_waiting(json_t *object, const struct offers *offers)
{
    const struct {
        const char *name;
        bool waits;
    } kinds[] = {{"size", offers->waits.size},
                 {"end", offers->waits.end},
                 {"start", offers->waits.start},
                 {"deadline", offers->waits.deadline},
                 {"skip_conflicts", offers->waits.option},
                 {"first_available", offers->waits.option},
                 {"asap", offers->waits.asap},
                 {"waitlist", offers->waits.waitlist}};
    g_autoptr(json_t) names = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const json_t *offer = json_object_get(object, kinds[i].name);
        if (kinds[i].waits && offer && !json_is_null(offer))
            append_text(names, kinds[i].name);
    }
    if (json_array_size(names) > 0)
        json_object_set(object, "need_approval", names);
}

json_t *put_offers(json_t *reply, const struct offers *offers)
{
    json_t *object = put_object(reply, "offers");
    put(object, "size", offers->size == NEVER ? json_null() : json_integer(offers->size));
    put_time(object, "end", offers->end);
    put_time(object, "start", offers->start);
    if (offers->deadline.given)
        put_time(object, "deadline", offers->deadline.value);
    if (*offers->reservation.text)
        put_text(object, "reservation", offers->reservation.text);
    if (*offers->qos)
        put_text(object, "qos", offers->qos);
    if (offers->skips != NEVER) {
        put_flag(object, "skip_conflicts", true);
        put_number(object, "skips", offers->skips);
    }
    const char *const options[] = {offers->asap ? "asap" : NULL,
                                   offers->waitlist ? "waitlist" : NULL,
                                   offers->preemptible ? "preemptible" : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i])
            put_flag(object, options[i], true);
    if (offers->full_at != NEVER) {
        put_flag(object, "first_available", true);
        put_time(object, "full_at", offers->full_at);
    }
    put_waiting(object, offers);
    return object;
}

static const char *reason_of(const struct verdict *verdict)
{
    static const char *const obstacles[] = {
        [OBSTACLE_COUNT] = "capacity",
        [OBSTACLE_CAPACITY] = "capacity",
        [OBSTACLE_NODES_TAKEN] = "nodes_taken",
        [OBSTACLE_GAVE_UP] = "no_placement",
    };
    static const char *const refusals[] = {
        [REFUSAL_START_BEYOND_HORIZON] = "horizon",
        [REFUSAL_END_BEYOND_HORIZON] = "horizon",
        [REFUSAL_FOLLOWED] = "followed",
        [REFUSAL_NO_LENDING] = "lending",
        [REFUSAL_PARTITION] = "partition",
        [REFUSAL_DEADLINE_BEYOND_HORIZON] = "horizon",
        [REFUSAL_GANG_TOO_LARGE] = "capacity",
        [REFUSAL_NO_PLAN] = "no_plan",
        [REFUSAL_NO_PLAN_WITH_NODES] = "no_plan",
        [REFUSAL_OPEN_TO_NOBODY] = "access",
        [REFUSAL_NOT_LISTED] = "access",
        [REFUSAL_GUEST_OFF_NODES] = "access",
        [REFUSAL_QOS_OF_RESERVATION] = "qos",
        [REFUSAL_QOS_OF_LEASE] = "qos",
        [REFUSAL_QOS_OF_POLICY] = "qos",
        [REFUSAL_QOS_UNTIED] = "qos",
        [REFUSAL_POOL_TOO_SMALL] = "capacity",
        [REFUSAL_POOL_NEEDS_NODES] = "nodes_taken",
        [REFUSAL_POOL_IN_USE] = "capacity",
    };
    if (verdict->headroom_only)
        return "headroom";
    if (verdict->refusal == REFUSAL_LIMIT)
        return rule_names[verdict->violation.limit.rule];
    if (verdict->refusal != REFUSAL_SHORTAGE)
        return refusals[verdict->refusal];
    return verdict->obstacle == OBSTACLE_COUNT && verdict->confined
               ? "access"
               : obstacles[verdict->obstacle_for_admin];
}

/* "3 nodes short on <time>, beside a/x and b/y". The caller frees it. */
static char *shortfall_text(const struct call *call, const struct shortfall *shortfall)
{
    const GPtrArray *with = shortfall->with.ids;
    guint named = MIN(with->len, NAMED_IN_MESSAGE);
    int64_t others = with->len - named + shortfall->with.more;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s short on %s",
                    (g_str_equal(shortfall->unit, "MiB")
                         ? amount_text(RESOURCE_MEMORY, (int64_t)shortfall->short_by)
                         : counted((int64_t)shortfall->short_by, shortfall->unit))
                        .text,
                    call_when(call, shortfall->at).text);
    for (guint i = 0; i < named; i++) {
        const char *joint = i + 1 == named && others == 0 ? " and " : ", ";
        g_string_append(text, i == 0 ? ", beside " : joint);
        g_string_append(text, with->pdata[i]);
    }
    if (others > 0)
        g_string_append_printf(text, " and %s", counted(others, "other").text);
    if (shortfall->worst.short_by > 0)
        g_string_append_printf(text, "; at worst it is %" PRId64 " short, on %s",
                               shortfall->worst.short_by,
                               call_when(call, shortfall->worst.at).text);
    if (shortfall->overdue->len > 0)
        g_string_append_printf(text, "; %s is overdue, and keeps its nodes until it is released",
                               (char *)shortfall->overdue->pdata[0]);
    return g_string_free(text, FALSE);
}

/* For a request in GPUs: what comes with them that a node runs out of first, or else GPUs. */
static enum resource scarcest_with_gpus(const struct verdict *verdict)
{
    struct shape node = pool_node(&verdict->pool->row);
    struct shape slot = calendar_slot(verdict->pool->calendar, &verdict->asked);
    int64_t slots = shape_slots(node, slot);
    if (!verdict->in_gpus || slots == shape_slots(node, (struct shape){.gpus = slot.gpus}))
        return RESOURCE_GPUS;
    return slots == node.cores / slot.cores ? RESOURCE_CORES : RESOURCE_MEMORY;
}

/* The end of a sentence, where GPUs that are shown as free can be had only together; or else "". */
static const char *advice_against_spread(const struct verdict *verdict)
{
    const struct pool_row *pool = &verdict->pool->row;
    return terms_details(&verdict->asked)->sizing == SIZING_SPREAD_GPUS &&
                   pool->cores < pool->gpus && !verdict->confined
               ? "; spread GPUs can't share a core, so ask without spread, for whole nodes or for "
                 "one node at a time"
               : "";
}

/* The start of a sentence that goes on "2 nodes short on <time>". */
static struct short_text subject_of(const struct call *call, const struct verdict *verdict)
{
    const struct pool_row *pool = &verdict->pool->row;
    const struct terms *terms = &verdict->asked;
    int64_t headroom = call_headroom(call, verdict->pool);
    switch (verdict->obstacle) {
    case OBSTACLE_NODES_TAKEN:
        return short_text_of("%s has enough in number, but %s are taken: it would be", pool->name,
                             terms_details(terms)->where.on ||
                                     terms_running_lease(terms, call->moment.now - 1)
                                 ? "the nodes that it needs"
                                 : "all the nodes that could last throughout");
    case OBSTACLE_GAVE_UP:
        return short_text_of(
            "%s has enough in number, but no way was found to give every promise its "
            "nodes: it would be",
            pool->name);
    case OBSTACLE_CAPACITY:
        return short_text_of(
            "a node of %s has room for %s: it would be", pool->name,
            counted(shape_slots(pool_node(pool), calendar_slot(verdict->pool->calendar, terms)),
                    unit_of(terms))
                .text);
    default:
        if (terms->standing == STANDING_BORROWED)
            return short_text_of("%s has too little idle to lend: it would be", pool->name);
        if (verdict->confined)
            return short_text_of(
                "the lease must stay within its reservation's size and time, which would be");
        if ((verdict->shortfall.resource != RESOURCE_CORES ||
             scarcest_with_gpus(verdict) == RESOURCE_CORES) &&
            !verdict->headroom_only)
            return short_text_of("%s would run out of %s: it would be", pool->name,
                                 resource_words[verdict->shortfall.resource]);
        return short_text_of(
            "%s (%s%s) would be", pool->name,
            (verdict->in_gpus       ? counted(pool->nodes * pool->gpus, "GPU")
             : terms_partial(terms) ? counted(pool->nodes * pool->cores, "core")
                                    : counted(pool->nodes, "node"))
                .text,
            headroom
                ? short_text_of(", with %" PRId64 "%s kept for admins", headroom,
                                terms_partial(terms) || verdict->in_gpus ? " of its nodes" : "")
                      .text
                : "");
    }
}

struct short_text why_no_node_holds(const struct pool *pool, const struct terms *terms)
{
    struct shape slot = calendar_slot(pool->calendar, terms);
    FOR_EACH_RESOURCE (resource) {
        int64_t has = shape_amount(pool_node(&pool->row), resource);
        if (shape_amount(slot, resource) > has && has == 0)
            return short_text_of("%s %s", pool->row.name,
                                 resource == RESOURCE_GPUS ? "has no GPUs"
                                                           : "doesn't state its memory");
        if (shape_amount(slot, resource) > has)
            return short_text_of("in %s a node has %s, and this needs %s on one", pool->row.name,
                                 amount_text(resource, has).text,
                                 amount_text(resource, shape_amount(slot, resource)).text);
    }
    return (struct short_text){0};
}

/* Why the pool could not hold what was asked even if it were empty, or else "". */
static struct short_text why_impossible(const struct verdict *verdict)
{
    const struct pool_row *pool = &verdict->pool->row;
    const struct terms *terms = &verdict->asked;
    struct shape node = pool_node(pool);
    struct shape slot = calendar_slot(verdict->pool->calendar, terms);
    if ((verdict->refusal != REFUSAL_SHORTAGE && verdict->refusal != REFUSAL_GANG_TOO_LARGE) ||
        verdict->confined || terms->count == 0)
        return (struct short_text){0};
    if (shape_slots(node, slot) == 0)
        return why_no_node_holds(verdict->pool, terms);
    int64_t most = pool->nodes * shape_slots(node, slot);
    if (terms->count <= most || terms_contract(terms))
        return (struct short_text){0};
    int64_t each = verdict->in_gpus ? slot.gpus : 1;
    const char *unit = verdict->in_gpus ? "GPU" : unit_of(terms);
    enum resource scarcest = scarcest_with_gpus(verdict);
    if (scarcest != RESOURCE_GPUS)
        return short_text_of("%s has %s, but %s for only %" PRId64
                             " of them, so it would be %s short even when empty",
                             pool->name, counted(pool->nodes * pool->gpus, "GPU").text,
                             resource_words[scarcest], most * each,
                             counted((terms->count - most) * each, unit).text);
    return short_text_of("%s has %s%s in all, so it would be %s short even when empty", pool->name,
                         terms_partial(terms) ? "room for " : "", counted(most * each, unit).text,
                         counted((terms->count - most) * each, unit).text);
}

#define REFUSED(...) failure_set(call->failure, FAILURE_REFUSED, __VA_ARGS__)

/* The refusals that come with a shortfall. */
static void word_shortage(struct call *call, const struct verdict *verdict)
{
    g_autofree char *shortage = shortfall_text(call, &verdict->shortfall);
    const char *pool = verdict->pool->row.name;
    const char *reservation = verdict->offers.reservation.text;
    const GArray *stages = terms_details(&verdict->asked)->contract.stages;
    struct short_text stage = stages && stages->len > 1
                                  ? short_text_of("stage %" PRId64, verdict->shortfall.stage.value)
                                  : short_text_of("it");
    switch (verdict->refusal) {
    case REFUSAL_GANG_TOO_LARGE:
        REFUSED("one gang is more than the cores, memory and GPUs of all of %s could hold: %s "
                "would be %s",
                pool, stage.text, shortage);
        break;
    case REFUSAL_NO_PLAN:
    case REFUSAL_NO_PLAN_WITH_NODES:
        REFUSED("no plan%s in %s meets the deadline, %s: at best %s would be %s",
                verdict->refusal == REFUSAL_NO_PLAN ? "" : " that has nodes", pool,
                call_when(call, verdict->time).text, stage.text, shortage);
        break;
    case REFUSAL_POOL_TOO_SMALL:
        REFUSED("with %s%s, %s would be %s", counted(verdict->count, "node").text,
                verdict->node.cores
                    ? short_text_of(
                          " of %s%s%s and %s", counted(verdict->node.cores, "core").text,
                          verdict->node.mebibytes ? ", " : "",
                          verdict->node.mebibytes ? memory_text(verdict->node.mebibytes).text : "",
                          counted(verdict->node.gpus, "GPU").text)
                          .text
                    : "",
                pool, shortage);
        break;
    case REFUSAL_POOL_NEEDS_NODES:
        REFUSED("without those nodes, %s would be %s", pool, shortage);
        break;
    default:
        REFUSED(
            "%s %s%s%s%s%s", subject_of(call, verdict).text, shortage,
            advice_against_spread(verdict),
            *reservation ? "; it would be granted if it named the reservation " : "", reservation,
            verdict->could_skip ? "; skip_conflicts would leave out the occurrences that don't fit"
                                : "");
    }
}

static void word_horizon(struct call *call, const char *what, int64_t time)
{
    REFUSED("the %s, %s, is beyond the booking horizon of %d years, which is %s", what,
            call_when(call, time).text, HORIZON_YEARS,
            call_when(call, instant_horizon(call->moment.now)).text);
}

static void word_access(struct call *call, const struct verdict *verdict)
{
    struct short_text user = quote(call->cause.user);
    bool member = call->role == ROLE_MEMBER;
    if (verdict->refusal == REFUSAL_NOT_LISTED)
        REFUSED("'%s' is not open to %s%sthe project %s", verdict->reservation,
                member ? user.text : "", member ? ", for " : "", quote(verdict->project).text);
    else if (verdict->refusal == REFUSAL_GUEST_OFF_NODES)
        REFUSED("%s may lease only on the nodes of '%s'", user.text, verdict->reservation);
    else
        REFUSED("nobody could use it: its users, groups and accounts let no one in. To keep nodes "
                "from everybody, record an outage");
}

static void put_qos(json_t *reply, struct call *call, const struct verdict *verdict)
{
    struct short_text qos = verdict->qos ? quote(verdict->qos) : short_text_of("none");
    struct short_text required = quote(verdict->required_qos ? verdict->required_qos : "");
    json_t *policy = put_object(reply, "policy");
    put_text(policy, "rule", "qos");
    put_text(policy, "limit", verdict->required_qos);
    put_text(policy, "used", verdict->qos);
    if (verdict->refusal == REFUSAL_QOS_OF_RESERVATION)
        REFUSED("'%s' is tied to the QoS %s, and this lease has %s", verdict->reservation,
                required.text, qos.text);
    else if (verdict->refusal == REFUSAL_QOS_OF_LEASE)
        REFUSED("'%s' is in '%s' without the QoS %s", verdict->promise, verdict->reservation,
                qos.text);
    else if (verdict->refusal == REFUSAL_QOS_OF_POLICY)
        REFUSED("policy ties every reservation of %s to the QoS %s, not to %s", verdict->project,
                required.text, qos.text);
    else
        REFUSED("'%s' is from before policy tied its project's reservations to the QoS %s, so it "
                "can't grow or move; release it and reserve anew",
                verdict->reservation, required.text);
}

static void word_refusal(json_t *reply, struct call *call, const struct verdict *verdict)
{
    const struct pool_row *pool = &verdict->pool->row;
    switch (verdict->refusal) {
    case REFUSAL_LIMIT:
        word_violation(call, &verdict->violation);
        break;
    case REFUSAL_START_BEYOND_HORIZON:
        word_horizon(call, "start", verdict->time);
        break;
    case REFUSAL_END_BEYOND_HORIZON:
        word_horizon(call, "end", verdict->time);
        break;
    case REFUSAL_DEADLINE_BEYOND_HORIZON:
        word_horizon(call, "deadline", verdict->time);
        break;
    case REFUSAL_PARTITION:
        REFUSED("in %s, %s; choose another pool", pool->name, verdict->unusable.text);
        break;
    case REFUSAL_NO_LENDING:
        REFUSED("%s takes no preemptible leases; an admin can turn on its lending", pool->name);
        break;
    case REFUSAL_FOLLOWED:
        REFUSED("the leases of %s are the jobs that %s runs, so one made here would hold nothing; "
                "use 'reserve' to set nodes aside, and submit jobs to that",
                pool->name, pool->cluster);
        break;
    case REFUSAL_OPEN_TO_NOBODY:
    case REFUSAL_NOT_LISTED:
    case REFUSAL_GUEST_OFF_NODES:
        word_access(call, verdict);
        break;
    case REFUSAL_QOS_OF_RESERVATION:
    case REFUSAL_QOS_OF_LEASE:
    case REFUSAL_QOS_OF_POLICY:
    case REFUSAL_QOS_UNTIED:
        put_qos(reply, call, verdict);
        break;
    case REFUSAL_POOL_IN_USE:
        REFUSED("%s still has %s, such as %s; release them first, or use force", pool->name,
                counted(verdict->count, "unfinished promise").text, verdict->promise);
        break;
    default:
        word_shortage(call, verdict);
    }
}

static void warn_of_widening(json_t *reply, enum widening widening)
{
    static const char *const warnings[] = {
        [WIDENED_FOR_GPUS] =
            "the scheduler can't hold GPUs on part of a node, so this takes whole nodes",
        [WIDENED_FOR_CORES] =
            "the scheduler can't hold part of a node here, so this takes whole nodes",
        [WIDENED_FOR_MEMORY] =
            "the scheduler can't hold memory on part of a node, so this takes whole nodes",
        [WIDENED_TO_CORES] =
            "the scheduler holds memory only by the core, so this takes more cores",
    };
    if (widening != WIDENED_NOT)
        reply_warn(reply, warnings[widening]);
}

bool put_verdict(json_t *reply, struct call *call, const struct verdict *verdict, bool granted)
{
    warn_of_widening(reply, verdict->widening);
    bool refused = verdict->refusal != REFUSAL_NONE;
    if (!granted && !refused)
        return false;
    if (verdict->violated)
        put_violation(reply, call, &verdict->violation);
    if (verdict->shortfall.with.ids)
        put_shortfall(put_object(reply, "conflict"), &verdict->shortfall);
    else if (refused)
        put(reply, "conflict", json_null());
    if (verdict->preempted && verdict->preempted->len > 0)
        put_sorted(reply, "preempted", verdict->preempted);
    if (verdict->already_leased)
        put_sorted(reply, "already_leased", verdict->already_leased);
    if (!refused)
        return true;
    put_text(reply, "reason", reason_of(verdict));
    put_text(reply, "pool", verdict->pool->row.name);
    put_offers(reply, &verdict->offers);
    if (verdict->shows_asked)
        put_terms(put_object(reply, "asked"), &verdict->asked);
    if (verdict->shows_asked && verdict->in_gpus)
        put_in_gpus(json_object_get(reply, "asked"),
                    verdict->asked.count *
                        calendar_slot(verdict->pool->calendar, &verdict->asked).gpus);
    if (call->offers)
        *call->offers = verdict->offers;
    struct short_text impossible = why_impossible(verdict);
    if (*impossible.text) {
        put_flag(reply, "impossible", true);
        REFUSED("%s%s", impossible.text, advice_against_spread(verdict));
    } else {
        word_refusal(reply, call, verdict);
    }
    return false;
}
