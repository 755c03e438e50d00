#include "admit/hand_on.h"

#include "admit/admit.h"
#include "admit/decide.h"
#include "admit/offers/trial.h"
#include "admit/queue.h"
#include "contracts/contract.h"
#include "ledger/journal.h"

/* For one handing on. */
enum {
    MOST_WORK = 300000000,
    MOST_FULL_SEARCHES = 4,
    MOST_BRIEF_SEARCHES = 64,
};

struct handing_on {
    struct call call;
    struct failure ignored;
    struct pool *pool;
    struct range freed;
    int searches; /* that failed */
};

/* It is decided under the limits of whoever asked, who is no longer here to be let in. */
static struct call call_for(const struct handing_on *handing, const struct terms *terms,
                            const char *action)
{
    struct call call = handing->call;
    call.role = terms_details(terms)->queue.by_admin ? ROLE_ADMIN : ROLE_UNPRIVILEGED;
    call.for_member = terms->by_member;
    call.cause = cause_after(&call.cause, action);
    return call;
}

static bool keep_guest_confined(struct call *call, struct booking_part *part, void *context)
{
    (void)call;
    (void)context;
    part->confined |= terms_details(&part->draft.terms)->guest != NULL;
    return true;
}

/* A guest may have been taken off the reservation's lists while waiting. Their groups were known
 * only when they asked, so a reservation that lists groups is taken still to admit them. */
static bool guest_is_shut_out(const struct handing_on *handing, const struct promise *waiting)
{
    const struct details *details = terms_details(&waiting->terms);
    const struct promise *host =
        details->guest && details->reservation
            ? calendar_find_id(handing->pool->calendar, details->reservation)
            : NULL;
    struct call guest = handing->call;
    guest.role = ROLE_MEMBER;
    guest.cause.user = details->guest;
    return host && !terms_details(&host->terms)->access.groups &&
           !access_allows(&guest, host, waiting->project);
}

static bool grant(struct handing_on *handing, const struct promise *waiting)
{
    /* The pool may have come to be followed since, and its leases are then the scheduler's. */
    if ((waiting->terms.kind == KIND_LEASE && *handing->pool->row.cluster) ||
        guest_is_shut_out(handing, waiting))
        return false;
    struct call call = call_for(handing, &waiting->terms, ACTION_GRANT);
    const char *reservation = terms_details(&waiting->terms)->reservation;
    struct id host = reservation ? id_of_text(reservation) : (struct id){0};
    g_auto(booking_t)
        booking = {.request = {.pool = handing->pool->row.name,
                               .project = waiting->project,
                               .name = waiting->name,
                               .kind = waiting->terms.kind,
                               .waiting = waiting,
                               .skip_conflicts = terms_details(&waiting->terms)->queue.skips,
                               .reservation = reservation ? &host : NULL,
                               .adjust = keep_guest_confined}};
    enum effort effort = handing->searches < MOST_FULL_SEARCHES    ? EFFORT_FULL
                         : handing->searches < MOST_BRIEF_SEARCHES ? EFFORT_BRIEF
                                                                   : EFFORT_NONE;
    g_auto(verdict_t) verdict = {0};
    const struct booking_part *at_fault = NULL;
    if (!booking_draft(&call, &booking, &verdict))
        return false;
    offers_begin(&booking);
    bool granted = decide(&call, &booking, effort, &verdict, &at_fault);
    offers_end(&booking);
    if (granted)
        apply_part(&call, booking_part(&booking, 0), NULL);
    FOR_EACH (struct booking_part, part, granted ? NULL : booking.parts)
        handing->searches += part->replanned || part->result.obstacle == OBSTACLE_GAVE_UP;
    return granted;
}

static bool move_up(struct handing_on *handing, const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    struct call call = call_for(handing, terms, ACTION_MOVE_UP);
    struct id id = id_of_text(promise->id);
    int64_t from = MAX(call.moment.now, terms->details->queue.not_before);
    if (from >= terms->start)
        return false;
    struct time_request times = {.start = GIVEN(from),
                                 .duration = GIVEN(terms->end - terms->start)};
    g_auto(booking_t) booking = {.request = {.id = &id,
                                             .pool = handing->pool->row.name,
                                             .times = times,
                                             .keeps_turn = true,
                                             .adjust = keep_guest_confined}};
    int64_t start = booking_draft_quietly(&call, &booking)
                        ? queue_earliest_start(&call, &booking, from)
                        : NEVER;
    g_auto(verdict_t) verdict = {0};
    booking.request.times.start.value = start;
    return start < terms->start && admit(&call, &booking.request, &verdict);
}

void queue_move_up(struct call *call, struct promise_ref ref)
{
    struct handing_on handing = {.call = *call, .pool = ref.pool};
    size_t mark = ledger_mark(call->ledger);
    handing.call.failure = &handing.ignored;
    handing.call.terse = handing.call.unexplained = handing.call.approved = true;
    handing.call.force = false;
    if (!move_up(&handing, ref.promise))
        ledger_undo_to(call->ledger, mark);
}

/* Whether it has a window that might start sooner, now that that time is freed. */
static bool could_be_earlier(const struct handing_on *handing, const struct details *contract)
{
    int64_t now = handing->call.moment.now;
    FOR_EACH (const struct span, window, contract->contract.windows) {
        if (window->end <= handing->freed.first || window->start >= handing->freed.stop)
            continue;
        struct span run = contract_run(contract, window);
        int64_t length = run.end - run.start;
        if (run.start != NEVER && run.start > MAX(now, window->start) &&
            run.start + length > handing->freed.first)
            return true;
    }
    return false;
}

/* Whether some window starts sooner, and none starts or ends later. */
static bool is_earlier(const struct details *is, const struct details *was)
{
    bool sooner = false;
    FOR_EACH (const struct span, window, was->contract.windows) {
        struct span before = contract_run(was, window);
        struct span after = contract_run(is, window);
        if (after.start > before.start || after.end > before.end)
            return false;
        sooner |= after.start < before.start;
    }
    return sooner;
}

static bool plan_earlier(struct handing_on *handing, const struct promise *contract)
{
    struct terms was = contract->terms;
    if (!could_be_earlier(handing, was.details) ||
        (!was.details->when.rule && was.start <= handing->call.moment.now))
        return false;
    struct call call = call_for(handing, &was, ACTION_MOVE_UP);
    struct id id = id_of_text(contract->id);
    g_auto(change_request_t) request = {.id = &id,
                                        .pool = handing->pool->row.name,
                                        .contract.prefer = GIVEN(PREFER_EARLY),
                                        .expansion = g_new0(struct expansion, 1),
                                        .keeps_turn = true};
    g_auto(verdict_t) verdict = {0};
    ledger_edit_details(call.ledger, &was);
    return admit(&call, &request, &verdict) && !verdict.shortfall.with.ids &&
           is_earlier(contract->terms.details, was.details);
}

/* Those that wait or want to be early, in no order. The caller unrefs the array. */
static GPtrArray *queue_of(const struct pool *pool)
{
    const struct calendar *calendar = pool->calendar;
    GPtrArray *queue = pool->waiting ? calendar_all(pool->waiting) : g_ptr_array_new();
    FOR_EACH_KEY (struct promise, promise, calendar->groups[GROUP_EARLY])
        if (terms_contract(&promise->terms) ? promise->holder->leases == 0
                                            : promise->terms.start > calendar->now)
            g_ptr_array_add(queue, promise);
    return queue;
}

bool queue_is_covered(const struct ledger *ledger, const struct pool *pool, size_t mark)
{
    g_autoptr(GHashTable) leasing = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) reserving = g_hash_table_new(g_str_hash, g_str_equal);
    bool any = false;
    for (size_t i = mark; i < ledger->journal->len; i++) {
        const struct effect *effect = ledger->journal->pdata[i];
        const struct promise_row *row = &effect->entry.subject;
        const struct terms *was = &effect->entry.was;
        if (effect->type == EFFECT_PROMISE && effect->pool == pool &&
            row->outcome == OUTCOME_OPEN && row->terms.standing == STANDING_FIRM &&
            (was->count == 0 || was->standing == STANDING_WAITING))
            any |= g_hash_table_add(terms_reserve(&row->terms) ? reserving : leasing,
                                    (char *)terms_holder(&row->terms, row->project));
    }
    g_autoptr(GPtrArray) queue = any && pool->calendar ? queue_of(pool) : NULL;
    for (guint i = 0; queue && i < queue->len; i++) {
        const struct promise *promise = queue->pdata[i];
        if (g_hash_table_contains(terms_reserve(&promise->terms) ? leasing : reserving,
                                  promise->holder->name))
            return true;
    }
    return false;
}

/* Returns whether any that was served may have made room for those before it. */
static bool serve_queue(struct handing_on *handing)
{
    struct ledger *ledger = handing->call.ledger;
    g_autoptr(GPtrArray) queue = queue_of(handing->pool);
    g_ptr_array_sort(queue, promise_compare);
    size_t before = ledger_mark(ledger);
    bool moved = false;
    for (guint i = 0; i < queue->len && !budget_exceeded(ledger_budget(ledger)); i++) {
        const struct promise *promise = queue->pdata[i];
        const struct terms was = promise->terms;
        size_t mark = ledger_mark(ledger);
        bool waits = was.standing == STANDING_WAITING;
        bool served = (waits                  ? grant
                       : terms_contract(&was) ? plan_earlier
                                              : move_up)(handing, promise);
        if (!served || budget_exceeded(ledger_budget(ledger))) {
            ledger_undo_to(ledger, mark);
        } else if (!waits) {
            moved = true;
            handing->freed = (struct range){MIN(handing->freed.first, was.start),
                                            MAX(handing->freed.stop, was.end), 0};
        }
    }
    return moved || queue_is_covered(ledger, handing->pool, before);
}

void queue_hand_on(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                   const struct cause *cause)
{
    if (!pool_has_queue(pool))
        return;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    struct handing_on handing = {.pool = pool, .freed = {start, end, 0}};
    handing.call = (struct call){.ledger = ledger,
                                 .moment = {pool->calendar->now, utc},
                                 .terse = true,
                                 .unexplained = true,
                                 .approved = true,
                                 .cause = *cause,
                                 .failure = &handing.ignored};
    struct budget *budget = ledger_budget(ledger);
    struct budget outer = *budget;
    /* Where others wait it stops early, and the whole request is run again where they don't. */
    int64_t most = outer.brief ? budget_cap(&outer, MOST_WORK) : MOST_WORK;
    *budget = BUDGET_UNLIMITED;
    budget->most_work = most;
    while (serve_queue(&handing) && !budget_exceeded(budget))
        continue;
    int64_t spent = budget->work;
    *budget = outer;
    if (outer.brief)
        budget_spend(budget, spent);
}
