/* From a request to a contract's stages and windows. */
#include <inttypes.h>
#include <string.h>

#include "admit/booking_limits.h"
#include "admit/draft/draft.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/sorted.h"
#include "contracts/contract.h"
#include "contracts/job.h"
#include "ledger/policies.h"
#include "place/series.h"

static bool describes_a_stage(const struct change_request *request)
{
    return size_is_given(&request->size) || request->times.duration.given ||
           request->contract.gang.given;
}

/* Whether the size is only another count of the slots that the stage has. */
static bool recounts(const struct size_request *size, const struct stage *stage)
{
    if (size->unit == SIZE_CORES)
        return shape_equal(stage->slot, (struct shape){.cores = 1});
    if (size->unit == SIZE_GPUS)
        return size->spread && stage->slot.gpus == 1 && size->cores == 0 && size->mebibytes == 0;
    return size->unit == SIZE_SLOTS && size->slot.cores == 0 && stage->slot.cores > 0;
}

/* What is left out stays as `stage` has it. A gang that was the whole stage stays so, and GPUs that
 * were spread stay spread. */
static bool read_stage(struct call *call, const struct stage_request *request, struct pool *pool,
                       struct stage *stage, struct verdict *verdict)
{
    struct booking_part sized = {.pool = pool, .draft.calendar = pool->calendar};
    struct size_request size = request->size;
    size.spread |= size.unit == SIZE_GPUS && stage->slot.gpus == 1 && stage->count > 1;
    bool keeps_slot = recounts(&size, stage);
    if (size_is_given(&request->size) || stage->count == 0) {
        if (!size_read(call, &size, &sized))
            return false;
        stage->gang = stage->gang == stage->count ? sized.draft.terms.count : stage->gang;
        stage->count = sized.draft.terms.count;
        stage->slot = keeps_slot ? stage->slot : terms_details(&sized.draft.terms)->slot;
    }
    int64_t unit = request->size.unit == SIZE_GPUS ? stage_slot(pool->calendar, stage).gpus : 1;
    if (request->gang.value % unit != 0)
        return invalid(call->failure,
                       "gang: its GPUs go in groups of %" PRId64
                       ", so give a multiple of that, or spread",
                       unit);
    stage->gang = request->gang.given ? request->gang.value / unit : stage->gang;
    stage->duration = request->duration.given ? request->duration.value : stage->duration;
    if (stage->duration == 0 || stage->count == 0)
        return invalid(call->failure, "a stage needs a duration, and a size of at least 1");
    if (stage->count % stage->gang != 0)
        return invalid(call->failure,
                       "gang: the stage's size, %" PRId64 ", is no multiple of %" PRId64,
                       stage->count * unit, stage->gang * unit);
    if (keeps_slot || !size_is_given(&request->size))
        return true;
    /* Gangs run apart, so each needs any whole nodes for itself. */
    sized.draft.terms.count = stage->gang;
    scheduler_widen(call, &size, &sized, verdict);
    stage->count = stage->count / stage->gang * sized.draft.terms.count;
    stage->gang = sized.draft.terms.count;
    stage->slot = terms_details(&sized.draft.terms)->slot;
    return true;
}

static bool read_list(struct call *call, const GArray *list, struct pool *pool, GArray *stages,
                      struct verdict *verdict)
{
    FOR_EACH (const struct stage_request, request, list) {
        struct stage stage = {0};
        if (!read_stage(call, request, pool, &stage, verdict))
            return failed_in(call->failure, "stages: item %u", stages->len + 1);
        g_array_append_val(stages, stage);
    }
    return list->len > 0 || invalid(call->failure, "stages: there must be at least one");
}

static bool read_stages(struct call *call, const struct change_request *request, struct pool *pool,
                        struct details *details, struct verdict *verdict)
{
    const GArray *old = details->contract.stages;
    if (request->contract.stages && describes_a_stage(request))
        return invalid(call->failure,
                       "give stages, or the size, duration and gang of a single one, but not both");
    if (!request->contract.stages && !describes_a_stage(request))
        return old || invalid(call->failure, "give a size and a duration, or stages");
    if (!request->contract.stages && old && old->len > 1)
        return invalid(call->failure, "it has %u stages, so give them all again as stages",
                       old->len);
    g_autoptr(GArray) stages = stages_new();
    struct stage_request single = {request->size, request->times.duration, request->contract.gang};
    struct stage only = old ? g_array_index(old, struct stage, 0) : (struct stage){0};
    if (request->contract.stages ? !read_list(call, request->contract.stages, pool, stages, verdict)
                                 : !read_stage(call, &single, pool, &only, verdict))
        return false;
    if (!request->contract.stages)
        g_array_append_val(stages, only);
    int64_t gangs = 0;
    FOR_EACH (struct stage, stage, stages)
        gangs += stage->count / stage->gang;
    details_set_array(&details->contract.stages, g_steal_pointer(&stages));
    return gangs <= MAX_GANGS ||
           invalid(call->failure,
                   "gang: %" PRId64 " gangs are more than the limit of %d; make them larger", gangs,
                   MAX_GANGS);
}

/* The promise's own size is that of its largest stage. */
static void set_size(const struct pool *pool, struct terms *terms, struct details *details)
{
    area most = 0;
    FOR_EACH (const struct stage, stage, details->contract.stages) {
        area weight = (area)stage->count *
                      shape_weight(pool_node(&pool->row), stage_slot(pool->calendar, stage));
        if (weight > most) {
            most = weight;
            terms->count = stage->count;
            details->slot = stage->slot;
            details->sizing =
                shape_equal(stage->slot, pool_core(&pool->row)) ? SIZING_CORES : SIZING_SLOTS;
        }
    }
}

static int64_t least_length(const struct details *details)
{
    const GArray *stages = details->contract.stages;
    g_autofree struct job_stage *tasks = g_new0(struct job_stage, stages->len);
    for (guint i = 0; i < stages->len; i++)
        tasks[i].duration = g_array_index(stages, struct stage, i).duration;
    return job_length(&(struct contract_job){
        .mode = details->contract.mode, .tasks = tasks, .count = (int)stages->len});
}

static bool too_short(struct call *call, const struct details *details, struct span window)
{
    if (window.end <= window.start)
        return invalid(call->failure, "deadline: %s is not after %s, %s",
                       call_when(call, window.end).text,
                       window.start > call->moment.now ? "the arrival" : "now",
                       call_when(call, window.start).text);
    return invalid(
        call->failure, "deadline: the window of %s is too short, since the work takes at least %s",
        duration_text(window.end - window.start).text, duration_text(least_length(details)).text);
}

static bool read_window(struct call *call, const struct change_request *request,
                        struct details *details)
{
    const GArray *old = details->contract.windows;
    struct span window = old ? g_array_index(old, struct span, 0)
                             : (struct span){.start = call->moment.now, .count = 1};
    if (request->skip_conflicts)
        return invalid(call->failure,
                       "skip_conflicts is for a contract that recurs: give repeat too");
    if (request->contract.arrival.given &&
        (request->contract.arrival.value > call->moment.now || window.start > call->moment.now))
        window.start = MAX(request->contract.arrival.value, call->moment.now);
    window.end = request->contract.deadline.given ? request->contract.deadline.value : window.end;
    window.nominal = window.start;
    details->when.expanded_until = NEVER;
    details_set_array(&details->contract.windows, g_array_append_val(spans_new(), window));
    return true;
}

/* A window that has begun to run stays as it is. Of the others, those with too little left are
 * over. */
static bool read_windows(struct call *call, const struct change_request *request,
                         struct contract_change *change, struct details *details)
{
    struct change_request pattern = {
        .times = {.start = request->contract.arrival, .end = request->contract.deadline},
        .repeat = request->repeat,
        .expansion = request->expansion};
    int64_t length = least_length(details);
    if (request->contract.deadline.given && !details->when.rule &&
        request->contract.deadline.value - (request->contract.arrival.given
                                                ? request->contract.arrival.value
                                                : call->moment.now) <
            length)
        return too_short(call, details,
                         (struct span){request->contract.arrival.given
                                           ? request->contract.arrival.value
                                           : call->moment.now,
                                       request->contract.deadline.value, 0, 0});
    /* A deadline alone is that of the window that it falls to, and so says how long they all are.
     */
    const struct span *meant = NULL;
    FOR_EACH (const struct span, window,
              request->contract.deadline.given && !request->contract.arrival.given
                  ? details->contract.windows
                  : NULL)
        meant = window->start < request->contract.deadline.value ? window : meant;
    if (meant) {
        details->when.length =
            MAX(1, details->when.length + request->contract.deadline.value - meant->end);
        pattern.times.end.given = false;
    }
    g_autoptr(GArray) fresh = repeat_expand(call, &pattern, details, 1);
    if (!fresh)
        return false;
    if (change->replaces)
        exceptions_keep_skipped(call, change->replaces->terms.details, details, fresh);
    if (request->restore) {
        g_autoptr(GArray) restored = spans_new();
        g_autoptr(GArray) all = repeat_expand(call, &pattern, details, 1);
        if (!all || !exceptions_restore(call, change->replaces->id, request->occurrence.value,
                                        details, all, restored))
            return false;
        g_array_sort(g_array_append_vals(fresh, restored->data, 1), sorted_by_first_member);
    }
    if (!exceptions_leave_out(call, request, details, fresh))
        return false;
    GArray *windows = spans_new();
    FOR_EACH (const struct span, window, details->contract.windows) {
        g_autoptr(GArray) waves =
            contract_waves(details, window->start, MIN(window->end, call->moment.now));
        if (waves->len > 0 || window->end <= call->moment.now) {
            g_array_append_val(windows, *window);
            change->from = MAX(change->from, window->end);
        }
    }
    guint kept = windows->len;
    bool any_too_short = false;
    FOR_EACH (struct span, window, fresh) {
        /* One that a running window overlaps is skipped. */
        if (window->start < change->from && window->start > call->moment.now)
            series_note_skipped(details, window->nominal);
        if (window->start < change->from)
            continue;
        if (window->end - window->start >= length)
            g_array_append_val(windows, *window);
        else
            any_too_short = true;
    }
    details_set_array(&details->contract.windows, windows);
    return windows->len > kept || (change->from > call->moment.now && !any_too_short) ||
           invalid(
               call->failure,
               "repeat: no window from now on lasts the %s that the work takes before its deadline",
               duration_text(length).text);
}

/* Whether the request changes what is to run, and not only when. */
static bool changes_work(const struct details *details, const struct details *old)
{
    const GArray *stages = details->contract.stages;
    const GArray *before = old->contract.stages;
    return details->contract.mode != old->contract.mode || stages->len != before->len ||
           memcmp(stages->data, before->data, stages->len * sizeof(struct stage)) != 0;
}

static bool keep_plan(struct contract_change *change)
{
    change->from = NEVER;
    return true;
}

/* What has run is not run again for the sake of another window or preference. */
static bool stay_running(struct call *call, struct contract_change *change, struct span window)
{
    const struct promise *old = change->replaces;
    if (window.start > old->terms.start)
        return invalid(call->failure,
                       "arrival: '%s' has run since %s, so it can't start later; release it and "
                       "make a new contract",
                       old->id, call_when(call, old->terms.start).text);
    if (window.end < old->terms.end)
        return invalid(call->failure,
                       "deadline: '%s' has started, and its plan ends on %s; release it to end "
                       "sooner, or give the stages that are left",
                       old->id, call_when(call, old->terms.end).text);
    return keep_plan(change);
}

static bool read_once(struct call *call, const struct change_request *request,
                      struct contract_change *change, struct details *details)
{
    const struct terms *old = change->replaces ? &change->replaces->terms : NULL;
    if (!read_window(call, request, details))
        return false;
    struct span window = g_array_index(details->contract.windows, struct span, 0);
    if (old && !changes_work(details, old->details)) {
        if (old->start < call->moment.now)
            return stay_running(call, change, window);
        if (!request->contract.prefer.given && window.start <= old->start && window.end >= old->end)
            return keep_plan(change);
    }
    details_set_array(&details->contract.plan, waves_new());
    window.start = MAX(window.start, call->moment.now);
    return window.end - window.start >= least_length(details) || too_short(call, details, window);
}

static bool read_recurring(struct call *call, const struct change_request *request,
                           struct contract_change *change, struct details *details)
{
    const struct promise *old = change->replaces;
    bool reworked = old && changes_work(details, old->terms.details);
    if (old && !details->when.rule)
        return invalid(call->failure, "repeat: '%s' was made to run once; make a new contract",
                       old->id);
    bool same_runs = old && !reworked && !request->contract.prefer.given && !request->repeat &&
                     !request->contract.arrival.given && !request->contract.deadline.given;
    if (same_runs && !request->except && !request->restore)
        return keep_plan(change);
    if (!read_windows(call, request, change, details))
        return false;
    if (reworked && change->from > call->moment.now)
        return invalid(call->failure,
                       "'%s' is running; change its stages or mode after %s, or release that "
                       "occurrence first",
                       old->id, call_when(call, change->from).text);
    GArray *plan = contract_waves(details, 0, reworked ? 0 : change->from);
    /* To skip or restore a run leaves the others as they are, even one that is in a conflict. */
    FOR_EACH (const struct span, window, same_runs ? details->contract.windows : NULL) {
        g_autoptr(GArray) waves =
            contract_waves(details, MAX(window->start, change->from), window->end);
        g_array_append_vals(plan, waves->data, waves->len);
    }
    details_set_array(&details->contract.plan, plan);
    return true;
}

static bool contract_read(struct call *call, const struct change_request *request,
                          struct contract_change *change, struct verdict *verdict)
{
    struct terms *terms = &change->terms;
    struct details *details = ledger_edit_details(call->ledger, terms);
    bool recurs = request->repeat || details->when.rule;
    details->contract.mode = request->contract.mode.given ? (enum mode)request->contract.mode.value
                                                          : details->contract.mode;
    details->contract.preference = request->contract.prefer.given
                                       ? (enum preference)request->contract.prefer.value
                                       : details->contract.preference;
    details->contract.fixed =
        request->contract.fixed.given ? request->contract.fixed.value : details->contract.fixed;

    if (!recurs && (request->except || request->restore))
        return invalid(call->failure, "except and restore are for a contract that recurs");
    if (call->yarn) {
        details_set_text(&details->yarn.user, call->yarn->user);
        details_set_text(&details->yarn.submission, call->yarn->submission);
    }
    details->yarn.outdated = details->yarn.user && !call->yarn;
    change->from = call->moment.now;
    change->skip_after = request->skip_conflicts ? -1 : instant_horizon(call->moment.now);
    if (!read_stages(call, request, change->pool, details, verdict))
        return false;
    set_size(change->pool, terms, details);
    return (recurs ? read_recurring : read_once)(call, request, change, details);
}

static bool check_fields(struct call *call, const struct change_request *request,
                         const struct promise *contract)
{
    const struct size_request *size = &request->size;
    return !(request->times.start.given || request->times.end.given ||
             (request->occurrence.given && !request->restore) || size->on || size->per_node ||
             size->add || size->remove || access_lists_any(&request->lists) ||
             request->exempt.given) ||
           invalid(call->failure,
                   "'%s' is a contract, which takes arrival, deadline, mode, prefer, fixed, "
                   "repeat, and stages or a size, duration and gang",
                   contract->id);
}

bool draft_contract(struct call *call, struct booking *booking, struct verdict *verdict)
{
    const struct change_request *request = &booking->request;
    struct booking_part *part = booking_part(booking, 0);
    struct draft *draft = &part->draft;
    struct contract_change *change = &booking->contract;
    const char *qos = request->qos;
    draft->calendar = part->pool->calendar;
    if (draft->replaces && !check_fields(call, request, draft->replaces))
        return false;
    if (!draft->replaces) {
        struct details *details = ledger_edit_details(call->ledger, &draft->terms);
        details_set_reservation_holder(details, draft->project, request->name);
        details->when.timing = TIMING_PLANNED;
        details->queue.by_admin = call->role == ROLE_ADMIN;
        details_set_array(&details->contract.plan, waves_new());
        qos = qos ? qos : ledger_tied_qos(call->ledger, draft->project, part->pool->row.name);
    }
    if (terms_details(&draft->terms)->queue.by_admin && call->role != ROLE_ADMIN)
        ledger_edit_details(call->ledger, &draft->terms)->queue.by_admin = false;
    if (!draft_note(call, request, &draft->terms))
        return false;
    *change = (struct contract_change){.pool = part->pool,
                                       .project = draft->project,
                                       .name = request->name,
                                       .replaces = draft->replaces,
                                       .terms = draft->terms,
                                       .headroom = call_headroom(call, part->pool)};
    if (!contract_read(call, request, change, verdict))
        return false;
    note_who_books(call, part->pool, draft->replaces ? &draft->replaces->terms : NULL,
                   &change->terms);
    draft->terms = change->terms;
    bool ok = booking->request.keeps_turn || qos_settle(call, qos, part, verdict);
    change->terms = draft->terms;
    return ok;
}
