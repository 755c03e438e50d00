/* Making and changing contracts, and refusing them. */
#include <inttypes.h>

#include "api/booking/approval.h"
#include "api/booking/contracts.h"
#include "api/booking/limits.h"
#include "api/booking/proposal.h"
#include "api/booking/qos.h"
#include "api/handlers.h"
#include "api/render/conflict.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "contracts/contract.h"
#include "ledger/policies.h"
#include "place/series.h"

enum {
    FEW_CONTRACTS = 8,
    MOST_LATER_DEADLINES = 28,
};

static bool would_grant(struct call *call, struct contract_change change)
{
    size_t mark = ledger_mark(call->ledger);
    bool granted = replan_contract(call->ledger, &change, &call->cause);
    ledger_undo_to(call->ledger, mark);
    return granted;
}

static bool meets(struct call *call, struct contract_change change, int64_t deadline)
{
    GArray *windows = g_array_copy(terms_details(&change.terms)->contract.windows);
    g_array_index(windows, struct span, 0).end = deadline;
    details_set_array(&ledger_edit_details(call->ledger, &change.terms)->contract.windows, windows);
    return would_grant(call, change);
}

static int contracts_during(const struct calendar *calendar, int64_t start, int64_t end)
{
    g_autoptr(GPtrArray) during = g_ptr_array_new();
    time_index_during(&calendar->time_index, start, end, during);
    int count = 0;
    for (guint i = 0; i < during->len; i++)
        count += terms_contract(&((struct promise *)during->pdata[i])->terms);
    return count;
}

/* The count gives one that moves nothing. Where nodes must be found or limits kept it is tried, and
 * put off if need be. Among few contracts it is then brought forward as far as moving them allows.
 */
static int64_t earliest_deadline(struct call *call, const struct contract_change *change)
{
    const struct calendar *calendar = change->pool->calendar;
    int64_t horizon = instant_horizon(call->moment.now);
    int64_t missed = change->stuck.end;
    if (terms_details(&change->terms)->when.rule || call->terse)
        return NEVER;
    int64_t deadline = replan_earliest_deadline(call->ledger, change, horizon, &call->cause);
    const struct promise *old = change->replaces;
    bool placing =
        contract_needs_places(change) ||
        ledger_governs(call->ledger, old ? old->project : change->project, change->pool->row.name);
    for (int i = 0;
         deadline != NEVER && placing && (deadline <= missed || !meets(call, *change, deadline));
         i++) {
        missed = MAX(missed, deadline);
        deadline = i < MOST_LATER_DEADLINES && missed < horizon
                       ? MIN(horizon, 2 * missed - change->stuck.start)
                       : NEVER;
    }
    if (deadline == NEVER ||
        (!placing && contracts_during(calendar, change->stuck.start, deadline) > FEW_CONTRACTS))
        return deadline;
    for (int64_t next = deadline - 1; missed + 1 < deadline;
         next = missed + (deadline - missed) / 2) {
        if (meets(call, *change, next))
            deadline = next;
        else
            missed = next;
    }
    return deadline;
}

static const struct stage *stage_at_fault(const struct contract_change *change)
{
    return contract_stage(change->terms.details, &change->bottleneck);
}

/* How many of one gang's slots the whole pool has no room for. */
static int64_t beyond_the_pool(const struct contract_change *change)
{
    const struct calendar *calendar = change->pool->calendar;
    const struct stage *stage = stage_at_fault(change);
    return stage->gang -
           shape_slots(calendar->node, stage_slot(calendar, stage)) * change->pool->row.nodes;
}

static void put_bottleneck(json_t *reply, const struct contract_change *change)
{
    const struct calendar *calendar = change->pool->calendar;
    struct details shape = {.slot = stage_at_fault(change)->slot};
    struct terms unit = {.details = &shape};
    g_autoptr(GHashTable) itself = g_hash_table_new(NULL, NULL);
    g_hash_table_add(itself, (void *)(change->promise ? change->promise : change->replaces));
    struct shortage shortage = {
        change->bottleneck.start,
        units_for(change->bottleneck.count, calendar_slot(calendar, &unit).cores)};
    shortage.short_by = MAX(shortage.short_by, beyond_the_pool(change));
    json_t *conflict = put_conflict(reply, calendar, shortage, NULL, itself);
    put_unit(conflict, &unit);
    put_number(conflict, "stage", change->bottleneck.stage);
}

static const char *reason_for(struct call *call, const struct contract_change *change)
{
    struct contract_change unlimited = *change;
    unlimited.headroom = 0;
    if (beyond_the_pool(change) > 0)
        return "capacity";
    return change->headroom > 0 && would_grant(call, unlimited) ? "headroom" : "no_plan";
}

static bool refuse(struct call *call, struct contract_change *change, json_t *reply)
{
    const struct pool *pool = change->pool;
    change->promise = NULL;
    if (change->violated) {
        const struct violation *violation = &change->violation;
        put_violation(reply, call, violation);
        put_violation_conflict(reply, violation, change->pool, &change->terms, change->replaces);
        put_refusal(reply, rule_names[violation->limit.rule], pool, NO_OFFERS);
        put_time(json_object_get(reply, "offers"), "deadline", earliest_deadline(call, change));
        return refuse_violation(call, violation);
    }
    if (change->bottleneck.start == NEVER)
        return invalid(call->failure,
                       "its plan would have more than the limit of %d parts; make the gangs "
                       "larger, or end the series sooner",
                       MAX_WAVES);
    put_bottleneck(reply, change);
    const char *reason = reason_for(call, change);
    put_refusal(reply, reason, pool, NO_OFFERS);
    put_time(json_object_get(reply, "offers"), "deadline", earliest_deadline(call, change));
    g_autofree char *shortage = describe_shortage(call, reply, change->bottleneck.start);
    struct short_text stage = short_text_of("stage %" PRId64, change->bottleneck.stage);
    const char *subject =
        terms_details(&change->terms)->contract.stages->len > 1 ? stage.text : "it";
    if (g_str_equal(reason, "capacity"))
        return failed(call->failure, FAILURE_REFUSED,
                      "one gang is more than the cores, memory and GPUs of all of %s could hold: "
                      "%s would be %s",
                      pool->row.name, subject, shortage);
    return failed(call->failure, FAILURE_REFUSED,
                  "no plan%s in %s meets the deadline, %s: at best %s would be %s",
                  change->lacks_nodes ? " that has nodes" : "", pool->row.name,
                  call_when(call, change->stuck.end).text, subject, shortage);
}

static bool check_horizon(struct call *call, const struct contract_change *change, json_t *reply)
{
    const GArray *windows = terms_details(&change->terms)->contract.windows;
    int64_t horizon = instant_horizon(call->moment.now);
    int64_t deadline = g_array_index(windows, struct span, 0).end;
    if (deadline <= horizon)
        return true;
    put_refusal(reply, "horizon", change->pool, NO_OFFERS);
    bool offered = windows->len == 1 && !terms_details(&change->terms)->when.rule &&
                   g_array_index(windows, struct span, 0).start < horizon &&
                   meets(call, *change, horizon);
    put_time(json_object_get(reply, "offers"), "deadline", offered ? horizon : NEVER);
    return failed(call->failure, FAILURE_REFUSED,
                  "the deadline, %s, is beyond the booking horizon of %d years, which is %s",
                  call_when(call, deadline).text, HORIZON_YEARS, call_when(call, horizon).text);
}

/* Force lifts the limits of policy first, and advisory mode never does. */
static bool record_plan(struct call *call, struct contract_change *change, json_t *reply)
{
    bool advisory = change->pool->row.advisory;
    if (replan_contract(call->ledger, change, &call->cause))
        return true;
    change->unlimited = call->force;
    call->cause.forced = call->force && (change->violated || !advisory);
    if (call->force && change->violated) {
        put_violation(reply, call, &change->violation);
        if (replan_contract(call->ledger, change, &call->cause))
            return true;
    }
    change->regardless = call->force || advisory;
    return (change->regardless && replan_contract(call->ledger, change, &call->cause)) ||
           refuse(call, change, reply);
}

static bool tie_qos(struct call *call, const struct args *args, struct contract_change *change,
                    json_t *reply)
{
    const struct promise *old = change->replaces;
    struct pool *pool = change->pool;
    struct booking_part tied = {
        .pool = pool,
        .draft = {pool->calendar, old ? old->project : args->project, old, change->terms}};
    const char *qos =
        args->qos || old ? args->qos : ledger_tied_qos(call->ledger, args->project, pool->row.name);
    bool ok = qos_settle(call, qos, &tied, reply);
    change->terms = tied.draft.terms;
    return ok;
}

static bool carry_out(struct call *call, const struct args *args, struct contract_change *change,
                      json_t *reply)
{
    struct pool *pool = change->pool;
    size_t mark = ledger_mark(call->ledger);
    struct terms was = change->terms;
    if (change->replaces)
        ledger_edit_details(call->ledger, &was);
    change->headroom = call_headroom(call, pool);
    if (!contract_read(call, args, change) || !check_horizon(call, change, reply) ||
        !tie_qos(call, args, change, reply) || !record_plan(call, change, reply))
        return false;
    g_assert(change->promise);
    const struct terms *terms = &change->promise->terms;
    if (terms->end <= call->moment.now)
        return leaves_nothing(call);
    bool disturbs = change->replaces || change->regardless || change->moved_others;
    repair_after_change(call->ledger, pool, call->moment.now, disturbs ? NEVER : call->moment.now,
                        &call->cause);
    if (change->regardless)
        put_first_conflict(reply, pool->calendar, MAX(terms->start, call->moment.now), terms->end,
                           change->promise);
    struct promise_ref part = {pool, change->promise};
    struct args named = *args;
    named.name = change->name;
    if (approval_needed(call, pool, change->replaces ? &was : NULL, terms))
        approval_await(call, change->replaces ? "update" : "contract", &named, part, mark, reply);
    else
        put_open_promise(reply, call, part);
    return true;
}

bool run_contract(struct call *call, const struct args *args, json_t *reply)
{
    struct short_text name;
    struct contract_change change = {
        .pool = call_pool(call, args->pool),
        .project = args->project,
        .name = name.text,
        .terms.kind = KIND_CONTRACT,
    };
    if (!change.pool || !call_may_act(call, args->project, KIND_RESERVATION) ||
        !choose_name(call, change.pool, args->project, args->name, "contract", &name))
        return false;
    struct details *details = ledger_edit_details(call->ledger, &change.terms);
    details_set_holder(details, HOLDER_RESERVATION, args->project, name.text);
    details->when.timing = TIMING_PLANNED;
    details_set_array(&details->contract.plan, waves_new());
    return carry_out(call, args, &change, reply);
}

bool contract_update(struct call *call, const struct args *args, struct promise_ref part,
                     json_t *reply)
{
    if (args->start.given || args->end.given || args->occurrence.given || args->on ||
        args->per_node || args->add || args->remove || args->users || args->groups ||
        args->accounts || args->policy.exempt.given)
        return invalid(call->failure,
                       "'%s' is a contract, which takes arrival, deadline, mode, prefer, fixed, "
                       "repeat, and stages or a size, duration and gang",
                       part.promise->id);
    struct contract_change change = {
        .pool = part.pool, .replaces = part.promise, .terms = part.promise->terms};
    return carry_out(call, args, &change, reply);
}

bool contract_skip(struct call *call, struct promise_ref part, int64_t arrival, json_t *reply)
{
    int64_t now = call->moment.now;
    struct terms terms = part.promise->terms;
    if (!terms_details(&terms)->when.rule)
        return invalid(call->failure, "occurrence: '%s' doesn't recur", part.promise->id);
    struct details *details = ledger_edit_details(call->ledger, &terms);
    g_autoptr(GArray) windows = g_array_copy(details->contract.windows);
    const struct span *found = repeat_find(call, part.promise, windows, arrival);
    if (!found)
        return false;
    struct span window = *found;
    g_autoptr(GArray) begun = contract_waves(details, window.start, MIN(now + 1, window.end));
    GArray *plan = g_array_copy(details->contract.plan);
    plan_drop(plan, MAX(window.start, now), window.end);
    FOR_EACH (struct wave, wave, begun->len ? plan : NULL)
        wave->end = wave->start < now ? MIN(wave->end, now) : wave->end;
    g_array_remove_index(windows, (guint)(found - &g_array_index(windows, struct span, 0)));
    series_note_skipped(details, window.nominal);
    details_set_array(&details->contract.windows, g_steal_pointer(&windows));
    contract_set_plan(&terms, details, plan);
    if (!admit_release(call, part, &terms, reply))
        return false;
    if (terms.end <= now || plan->len == 0) {
        struct promise_row row = release(call, part);
        put_promise(reply, call, &row);
    } else {
        replan_trim_contract(call->ledger, part, &terms, &call->cause);
        repair_after_change(call->ledger, part.pool, window.start, window.end, &call->cause);
        put_open_promise(reply, call, part);
    }
    json_t *occurrence = put_object(reply, "occurrence");
    put_time(occurrence, "start", window.start);
    put_time(occurrence, "end", window.end);
    put_text(occurrence, "state", begun->len ? "ended" : "cancelled");
    return true;
}
