#include "admit/checkin.h"

#include "admit/admit.h"
#include "ledger/journal.h"
#include "ledger/notices.h"
#include "model/placement.h"
#include "policy/idle.h"

/* As a reservation's `idle_since`: it has been seen in use, so having no lease doesn't end it. */
#define LEFT_TO_REPORTS MAX_TIME

bool checkin_applies(const struct promise *promise, int64_t now)
{
    const struct terms *terms = &promise->terms;
    return (terms->kind == KIND_LEASE ||
            (terms->kind == KIND_RESERVATION && !terms_details(terms)->parent)) &&
           terms->start <= now &&
           (terms->kind == KIND_LEASE || promise_count_at(promise, now, now + 1).count > 0);
}

/* An occurrence that has been seen in use is kept to its end. */
static void note_use(struct call *call, struct promise_ref ref)
{
    int64_t now = call->moment.now;
    struct terms terms = ref.promise->terms;
    int64_t until = terms_intermittent(&terms) ? promise_count_at(ref.promise, now, NEVER).end
                                               : LEFT_TO_REPORTS;
    if (!idle_applies(&terms) || terms_details(&terms)->idle_since >= until)
        return;
    struct cause using = cause_after(&call->cause, "use");
    ledger_edit_details(call->ledger, &terms)->idle_since = until;
    ledger_change_promise(call->ledger, ref, &terms, &using);
}

/* A reservation goes only after its leases. One that was never seen in use goes by the clock. */
static bool may_reclaim(const struct promise *promise, int64_t now)
{
    const struct terms *terms = &promise->terms;
    if (terms->kind == KIND_LEASE)
        return !terms_details(terms)->exempt;
    return idle_applies(terms) && !terms_intermittent(terms) &&
           terms_details(terms)->idle_since == LEFT_TO_REPORTS &&
           !holder_has_lease_by(promise->holder, now);
}

/* The runs of its nodes are taken as one, which lasts while they all do. A run of ALL_NODES stands
 * alone. A warning counts whichever run it came with. */
static struct idle_run run_of_whole(const struct promise *promise, const GArray *runs,
                                    const struct idle_run *latest)
{
    g_autoptr(GArray) nodes = terms_nodes_at(&promise->terms, latest->seen_at);
    ranges_level(nodes, 1);
    int64_t unreported = latest->node == ALL_NODES ? 0 : ranges_total(nodes);
    struct idle_run whole = *latest;
    FOR_EACH (const struct idle_run, run, runs) {
        whole.due = MAX(whole.due, run->due);
        if (latest->node == ALL_NODES || run->node == ALL_NODES || ranges_at(nodes, run->node) == 0)
            continue;
        unreported--;
        whole.since = MAX(whole.since, run->since);
        whole.seen_at = MIN(whole.seen_at, run->seen_at);
    }
    whole.since = unreported == 0 ? whole.since : NEVER;
    return whole;
}

static struct idle_run *extend_run(GArray *runs, int64_t node, int64_t now)
{
    FOR_EACH (struct idle_run, run, runs) {
        if (run->node == node) {
            run->seen_at = now;
            return run;
        }
    }
    g_array_append_vals(runs, &(struct idle_run){node, now, now, 0}, 1);
    return &g_array_index(runs, struct idle_run, runs->len - 1);
}

/* It is logged, since a request's notices are put in order by its log entries. */
static void warn(struct call *call, struct promise_ref ref, int64_t due)
{
    struct cause warning = cause_after(&call->cause, "warn");
    struct terms terms = ref.promise->terms;
    ledger_change_promise(call->ledger, ref, &terms, &warning);
    struct promise_row row = promise_row_of(ref);
    struct notice notice = notice_about(call->ledger, &row, EVENT_RECLAIMING);
    notice.start = due;
    ledger_notify(call->ledger, ref.pool, &notice, &call->cause);
}

static void reclaim(const struct call *call, struct promise_ref ref)
{
    struct call reclaiming = *call;
    struct terms terms = ref.promise->terms;
    ledger_edit_details(call->ledger, &terms)->reclaimed = true;
    ledger_change_promise(call->ledger, ref, &terms, &call->cause);
    reclaiming.cause.action = ACTION_RECLAIM;
    release(&reclaiming, ref);
}

bool checkin_take(struct call *call, struct promise_ref ref, int64_t node, bool busy,
                  struct checkin_outcome *outcome)
{
    struct store *store = ledger_store(call->ledger);
    const struct pool_rules *rules = &ref.pool->row.rules;
    int64_t serial = ref.promise->terms.serial;
    int64_t now = call->moment.now;
    *outcome = (struct checkin_outcome){NEVER, NEVER, false};
    if (busy)
        note_use(call, ref);
    if (busy || rules->idle_after == NEVER || !may_reclaim(ref.promise, now))
        return call->dry_run || store_end_idle_runs(store, serial, call->failure);
    g_autoptr(GArray) runs =
        store_read_idle_runs(store, serial, now - LONGEST_SILENCE, call->failure);
    if (!runs)
        return false;
    struct idle_run *run = extend_run(runs, node, now);
    struct idle_run whole = run_of_whole(ref.promise, runs, run);
    outcome->idle_since = whole.since;
    if (whole.since != NEVER) {
        int64_t earliest = MAX(whole.since, rules->idle_since) + rules->idle_after;
        int64_t lead = MIN(rules->notice, rules->idle_after);
        /* A warning from before the timer last started no longer counts. */
        if (whole.due < earliest && now >= earliest - lead) {
            whole.due = run->due = now + lead;
            warn(call, ref, whole.due);
        }
        outcome->due = whole.due >= earliest ? whole.due : NEVER;
        outcome->reclaimed = outcome->due <= whole.seen_at;
    }
    if (outcome->reclaimed)
        reclaim(call, ref);
    return call->dry_run || store_write_idle_run(store, serial, run, call->failure);
}
