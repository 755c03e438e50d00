/* Contracts' plans, against their terms and against the children that hold them. */
#include "base/sorted.h"
#include "verify/audit.h"

/* How much of one stage a window's plan has, and when. */
struct stage_progress {
    int64_t count, start, end;
};

/* What is wrong with a wave, or NULL. */
static const char *fault_of_wave(const struct wave *wave, const struct stage *stage,
                                 const struct span *window)
{
    if (wave->end > window->end)
        return "ends after its deadline";
    if (wave->end - wave->start != stage->duration)
        return "does not last its stage's duration";
    return wave->count % stage->gang != 0 ? "splits a gang" : NULL;
}

/* What is wrong with the stages taken together, or NULL. */
static const char *fault_of_stages(const struct details *contract,
                                   const struct stage_progress *progress)
{
    const GArray *stages = contract->contract.stages;
    bool ordered =
        contract->contract.mode == MODE_ORDER || contract->contract.mode == MODE_ORDER_NO_GAP;
    guint run = 0;
    for (guint i = 0; i < stages->len; i++) {
        run += progress[i].count > 0;
        if (progress[i].count != g_array_index(stages, struct stage, i).count &&
            (progress[i].count > 0 || contract->contract.mode != MODE_ANY))
            return "does not have the size of each stage";
        if (ordered && i > 0 && progress[i].start < progress[i - 1].end)
            return "starts a stage before the one before it ends";
    }
    return contract->contract.mode == MODE_ANY && run != 1 ? "does not run exactly one stage"
                                                           : NULL;
}

/* Judges the window's waves, which are those of the plan from `first` up to `stop`. */
static const char *fault_of_window(const struct details *contract, const struct span *window,
                                   guint first, guint stop)
{
    const GArray *stages = contract->contract.stages;
    g_autofree struct stage_progress *progress = g_new0(struct stage_progress, stages->len);
    int64_t busy_until = 0;
    for (guint i = first; i < stop; i++) {
        const struct wave *wave = &g_array_index(contract->contract.plan, struct wave, i);
        const char *fault =
            fault_of_wave(wave, &g_array_index(stages, struct stage, wave->stage), window);
        if (fault)
            return fault;
        if (contract->contract.mode == MODE_ORDER_NO_GAP && i > first && wave->start > busy_until)
            return "has a gap";
        busy_until = MAX(busy_until, wave->end);
        struct stage_progress *stage = &progress[wave->stage];
        *stage = (struct stage_progress){stage->count + wave->count,
                                         stage->count ? stage->start : wave->start,
                                         MAX(stage->end, wave->end)};
    }
    return fault_of_stages(contract, progress);
}

static void check_plan(const struct pool_audit *audit, const struct promise_row *row)
{
    const struct details *contract = row->terms.details;
    const struct promise_history *history = history_of_promise(audit->history, row->terms.serial);
    const GArray *plan = contract->contract.plan;
    const GArray *windows = contract->contract.windows;
    FOR_EACH (const struct span, window, windows) {
        guint first = FIRST_FROM(struct wave, start, plan, window->start);
        guint stop = FIRST_FROM(struct wave, start, plan, window->end);
        /* One that had begun when the terms changed keeps to the old ones. */
        bool older = history && history->edited && first < stop &&
                     g_array_index(plan, struct wave, first).start <= history->edited_at;
        const char *fault = window->end > audit->now && !older
                                ? fault_of_window(contract, window, first, stop)
                                : NULL;
        if (fault)
            findings_add_about(audit->findings, TOPIC_CONTRACTS, row,
                               "its plan for the deadline %s %s",
                               audit_when(audit, window->end).text, fault);
    }
    FOR_EACH (const struct wave, wave, plan) {
        guint index = FIRST_ABOVE(struct span, end, windows, wave->start);
        if (wave->start > MAX(audit->now, history ? history->edited_at : 0) &&
            (index == windows->len ||
             g_array_index(windows, struct span, index).start > wave->start))
            findings_add_about(audit->findings, TOPIC_CONTRACTS, row,
                               "its plan starts work on %s, outside the time from its arrival to "
                               "its deadline",
                               audit_when(audit, wave->start).text);
    }
}

struct holder_check {
    const struct pool_audit *audit;
    const struct promise_row *row;
    bool reported;
};

/* The plan is loaded as if leased, and the children as reserved. */
static void check_total(const struct held_total *total, void *context)
{
    struct holder_check *check = context;
    bool same = true;
    for (int i = 0; i < RESOURCE_TYPES; i++)
        same &= total->used[USE_LEASED][i] == total->used[USE_RESERVED][i];
    if (same || check->reported)
        return;
    check->reported = true;
    findings_add_about(check->audit->findings, TOPIC_CONTRACTS, check->row,
                       "on %s what is kept for it, %s, is not what its plan needs, %s",
                       audit_when(check->audit, total->start).text,
                       counted((int64_t)total->used[USE_RESERVED][RESOURCE_CORES], "core").text,
                       counted((int64_t)total->used[USE_LEASED][RESOURCE_CORES], "core").text);
}

static int by_holder(const void *first, const void *second)
{
    guint a = (*(const struct stored_promise *const *)first)->holder;
    guint b = (*(const struct stored_promise *const *)second)->holder;
    return (a > b) - (a < b);
}

void check_contracts(const struct pool_audit *audit)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (guint i = 0; i < audit->entries->len; i++) {
        struct stored_promise *entry = audit->entries->pdata[i];
        if (terms_contract(&entry->row.terms))
            check_plan(audit, &entry->row);
        if (terms_contract(&entry->row.terms) || terms_details(&entry->row.terms)->parent)
            g_ptr_array_add(members, entry);
    }
    g_ptr_array_sort(members, by_holder);
    g_autoptr(GArray) loads = g_array_new(FALSE, FALSE, sizeof(struct held_amount));
    for (guint i = 0; i < members->len; i++) {
        const struct stored_promise *entry = members->pdata[i];
        enum use use = terms_contract(&entry->row.terms) ? USE_LEASED : USE_RESERVED;
        FOR_EACH (const struct held_span, hold, entry->holds) {
            struct held_amount load = load_of(hold, use, entry->holder, &entry->row);
            g_array_append_val(loads, load);
        }
        if (i + 1 < members->len && by_holder(&members->pdata[i], &members->pdata[i + 1]) == 0)
            continue;
        loads_sweep(loads, audit->now, check_total,
                    &(struct holder_check){audit, &entry->row, false});
        g_array_set_size(loads, 0);
    }
}
