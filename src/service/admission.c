#include "service/admission.h"

#include <inttypes.h>

#include "base/instant.h"
#include "plan/fit.h"
#include "service/reply.h"
#include "service/shortage.h"

/* The part of a promise that falls short first. */
struct obstacle {
    const struct proposal *part; /* NULL if none does */
    struct shortage shortage;
};

struct ask proposal_ask(const struct call *call, const struct proposal *proposal)
{
    return ask_for(proposal->pool->calendar, proposal->project, &proposal->terms,
                   proposal->replaces, call_headroom(call, proposal->pool));
}

int64_t proposal_length(const struct call *call, const struct args *args,
                        const struct proposal *proposal)
{
    if (args->duration.given)
        return args->duration.value;
    return length_between(MAX(proposal->terms.start, call->moment.now), proposal->terms.end);
}

static bool is_enforced(const struct proposal *part)
{
    return part->terms.kind != KIND_OUTAGE && !part->pool->row.advisory;
}

/* The asks that could refuse the promise. The caller unrefs the array. */
static GArray *binding_asks(const struct call *call, const struct proposal *parts, size_t count)
{
    GArray *asks = g_array_new(FALSE, FALSE, sizeof(struct ask));
    for (size_t i = 0; i < count && !call->force; i++) {
        struct ask ask = proposal_ask(call, &parts[i]);
        if (is_enforced(&parts[i]))
            g_array_append_val(asks, ask);
    }
    return asks;
}

static int64_t offer_end(const struct call *call, const struct proposal *parts, size_t count)
{
    g_autoptr(GArray) asks = binding_asks(call, parts, count);
    int64_t horizon = instant_horizon(call->moment.now);
    int64_t end = MIN(fit_end((struct ask *)(void *)asks->data, asks->len, horizon), horizon);
    for (size_t i = 0; i < count; i++)
        if (end <= MAX(parts[i].terms.start, call->moment.now))
            return NEVER;
    return end;
}

/* Parts can move only if none has started, and all have the same times. */
static int64_t offer_start(const struct call *call, const struct args *args,
                           const struct proposal *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((parts[i].replaces && parts[i].replaces->terms.start <= call->moment.now) ||
            parts[i].terms.start != parts->terms.start || parts[i].terms.end != parts->terms.end)
            return NEVER;
    g_autoptr(GArray) asks = binding_asks(call, parts, count);
    return fit_start((struct ask *)(void *)asks->data, asks->len, parts->terms.start + 1,
                     proposal_length(call, args, parts), instant_horizon(call->moment.now));
}

static int64_t offer_size(const struct call *call, const struct proposal *parts, size_t count)
{
    struct ask ask = proposal_ask(call, parts);
    int64_t size = count == 1 ? fit_size(&ask) : 0;
    return size > 0 ? size : NEVER;
}

/* The name of the time that lies beyond the horizon, or NULL. */
static const char *beyond_horizon(const struct proposal *part, int64_t horizon)
{
    const struct terms *terms = &part->terms;
    const struct terms *old = part->replaces ? &part->replaces->terms : NULL;
    if (terms->start > horizon && (!old || terms->start != old->start))
        return "start";
    if (terms->end > horizon && terms->end != NEVER && (!old || terms->end != old->end))
        return "end";
    return NULL;
}

static bool refuse_horizon(struct call *call, const struct proposal *part, const char *time,
                           struct offers offers, json_t *reply)
{
    put_refusal(reply, "horizon", part->pool, offers);
    return failed(call->failure, FAILURE_REFUSED,
                  "the %s, %s, is beyond the booking horizon of %d years, which is %s", time,
                  call_when(call, *time == 's' ? part->terms.start : part->terms.end).text,
                  HORIZON_YEARS, call_when(call, instant_horizon(call->moment.now)).text);
}

bool admit_times(struct call *call, const struct proposal *proposal, json_t *reply)
{
    const char *time = beyond_horizon(proposal, instant_horizon(call->moment.now));
    return !time || refuse_horizon(call, proposal, time, NO_OFFERS, reply);
}

static void put_obstacle(json_t *reply, struct obstacle obstacle)
{
    g_autoptr(GHashTable) itself = g_hash_table_new(NULL, NULL);
    g_hash_table_add(itself, (void *)obstacle.part->replaces);
    put_conflict(reply, obstacle.part->pool->calendar, obstacle.shortage, itself);
}

static bool admin_would_get(const struct call *call, const struct proposal *parts, size_t count)
{
    g_autoptr(GArray) asks = binding_asks(call, parts, count);
    for (guint i = 0; i < asks->len; i++) {
        struct ask *ask = &g_array_index(asks, struct ask, i);
        ask->headroom = 0;
        if (!room_admits(ask, NULL))
            return false;
    }
    return true;
}

static bool refuse(struct call *call, const struct args *args, const struct proposal *parts,
                   size_t count, struct obstacle obstacle, json_t *reply)
{
    const struct pool *pool = obstacle.part->pool;
    struct offers offers = {offer_size(call, parts, count), offer_end(call, parts, count),
                            offer_start(call, args, parts, count)};
    put_obstacle(reply, obstacle);
    put_refusal(reply, admin_would_get(call, parts, count) ? "headroom" : "capacity", pool, offers);
    put_terms(put_object(reply, "asked"), &obstacle.part->terms);

    int64_t headroom = call_headroom(call, pool);
    struct phrase kept = phrase_of(", with %" PRId64 " kept for admins", headroom);
    g_autofree char *shortage = describe_shortage(call, reply, obstacle.shortage);
    return failed(call->failure, FAILURE_REFUSED, "%s (%s%s) would be %s", pool->row.name,
                  counted(pool->row.nodes, "node").text, headroom ? kept.text : "", shortage);
}

static void note_shortage(struct obstacle *first, const struct proposal *part,
                          struct shortage shortage)
{
    if (!first->part || shortage.at < first->shortage.at)
        *first = (struct obstacle){part, shortage};
}

bool admit(struct call *call, const struct args *args, const struct proposal *parts, size_t count,
           json_t *reply)
{
    struct obstacle any = {0};
    struct obstacle enforced = {0};
    int64_t horizon = instant_horizon(call->moment.now);
    for (const struct proposal *part = parts; part < parts + count; part++) {
        const char *time = beyond_horizon(part, horizon);
        if (time)
            return refuse_horizon(call, part, time,
                                  (struct offers){NEVER, offer_end(call, parts, count), NEVER},
                                  reply);
        struct ask ask = proposal_ask(call, part);
        struct shortage shortage;
        if (room_admits(&ask, &shortage))
            continue;
        note_shortage(&any, part, shortage);
        if (is_enforced(part))
            note_shortage(&enforced, part, shortage);
    }
    if (enforced.part && !call->force)
        return refuse(call, args, parts, count, enforced, reply);
    call->cause.forced = enforced.part != NULL;
    if (any.part) {
        put_obstacle(reply, any);
        if (count > 1)
            put_text(json_object_get(reply, "conflict"), "pool", any.part->pool->row.name);
    }
    return true;
}
