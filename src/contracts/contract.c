#include "contracts/contract.h"

#include <inttypes.h>
#include <string.h>

#include "base/sorted.h"

const char *const mode_names[] = {"all", "any", "order", "order_no_gap", NULL};
const char *const preference_names[] = {"flat", "early", "late", NULL};

GArray *contract_waves(const struct details *contract, int64_t start, int64_t end)
{
    const GArray *plan = contract->contract.plan;
    guint low = FIRST_FROM(struct wave, start, plan, start);
    GArray *waves = waves_new();
    for (; low < plan->len && g_array_index(plan, struct wave, low).start < end; low++)
        g_array_append_val(waves, g_array_index(plan, struct wave, low));
    return waves;
}

struct span contract_run(const struct details *contract, const struct span *window)
{
    g_autoptr(GArray) waves = contract_waves(contract, window->start, window->end);
    struct span run = {.start = NEVER};
    FOR_EACH (struct wave, wave, waves)
        run = (struct span){MIN(run.start, wave->start), MAX(run.end, wave->end), 0, 0};
    return run;
}

struct span contract_next(const struct terms *terms, int64_t time)
{
    const GArray *windows = terms_details(terms)->contract.windows;
    for (guint i = spans_after(windows, time); i < windows->len; i++) {
        struct span run = contract_run(terms->details, &g_array_index(windows, struct span, i));
        if (run.end > time)
            return run;
    }
    return (struct span){NEVER, NEVER, 0, 0};
}

void plan_drop(GArray *plan, int64_t start, int64_t end)
{
    guint kept = 0;
    FOR_EACH (struct wave, wave, plan)
        if (wave->start < start || wave->start >= end)
            g_array_index(plan, struct wave, kept++) = *wave;
    g_array_set_size(plan, kept);
}

static int by_start_and_stage(const void *first, const void *second)
{
    const struct wave *a = first;
    const struct wave *b = second;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (int)(a->stage - b->stage);
}

void contract_set_plan(struct terms *terms, struct details *details, GArray *plan)
{
    guint kept = 0;
    int64_t end = 0;
    g_array_sort(plan, by_start_and_stage);
    FOR_EACH (struct wave, wave, plan) {
        struct wave *last = kept ? &g_array_index(plan, struct wave, kept - 1) : NULL;
        end = MAX(end, wave->end);
        if (last && by_start_and_stage(last, wave) == 0)
            last->count += wave->count;
        else
            g_array_index(plan, struct wave, kept++) = *wave;
    }
    details_set_array(&details->contract.plan, g_array_set_size(plan, kept));
    if (kept > 0 && details->contract.mode == MODE_ANY) {
        const struct stage *chosen = contract_stage(details, &g_array_index(plan, struct wave, 0));
        terms->count = chosen->count;
        details->slot = chosen->slot;
    }
    if (kept > 0)
        terms->start = g_array_index(plan, struct wave, 0).start;
    terms->end = details->when.expanded_until == NEVER ? end : NEVER;
}

static GPtrArray *members_during(const struct calendar *calendar, const struct promise *contract,
                                 enum kind kind, int64_t start, int64_t end)
{
    GPtrArray *members = g_ptr_array_new();
    time_index_during(&calendar->time_index, start, end, members);
    for (guint i = members->len; i-- > 0;) {
        const struct promise *promise = members->pdata[i];
        if (promise == contract || promise->holder != contract->holder ||
            promise->terms.kind != kind)
            g_ptr_array_remove_index_fast(members, i);
    }
    g_ptr_array_sort(members, promise_compare);
    return members;
}

bool contract_is_leased(const struct calendar *calendar, const struct promise *contract,
                        const struct span *window)
{
    g_autoptr(GPtrArray) leases =
        contract->holder->leases > 0
            ? members_during(calendar, contract, KIND_LEASE, window->start, window->end)
            : NULL;
    return leases && leases->len > 0;
}

GPtrArray *contract_members(const struct calendar *calendar, const struct promise *contract,
                            enum kind kind)
{
    bool within = kind == KIND_RESERVATION;
    if (!within && contract->holder->leases == 0)
        return g_ptr_array_new();
    return members_during(calendar, contract, kind, within ? contract->terms.start : 0,
                          within ? contract->terms.end : NEVER);
}

static void clear_child(void *child)
{
    g_array_unref(((struct child_reservation *)child)->spans);
}

/* Dealing is by start and takes in the past, so what has started stays in the child that it is in.
 */
GArray *contract_children(const struct terms *terms, int64_t now)
{
    GArray *children = g_array_new(FALSE, FALSE, sizeof(struct child_reservation));
    g_autoptr(GArray) free_from = g_array_new(FALSE, TRUE, sizeof(int64_t));
    FOR_EACH (const struct wave, wave, terms_details(terms)->contract.plan) {
        struct shape slot = contract_stage(terms->details, wave)->slot;
        guint i = 0;
        while (i < children->len &&
               (g_array_index(free_from, int64_t, i) > wave->start ||
                memcmp(&g_array_index(children, struct child_reservation, i).slot, &slot,
                       sizeof slot) != 0))
            i++;
        if (i == children->len) {
            struct child_reservation child = {.slot = slot, .spans = spans_new()};
            g_snprintf(child.name, sizeof child.name, "/%" PRId64 ".%u", terms->serial, i);
            g_array_append_val(children, child);
            g_array_set_size(free_from, children->len);
        }
        g_array_index(free_from, int64_t, i) = wave->end;
        if (wave->end > now)
            g_array_append_vals(g_array_index(children, struct child_reservation, i).spans,
                                &(struct span){wave->start, wave->end, wave->count, wave->start},
                                1);
    }
    g_array_set_clear_func(children, clear_child);
    return children;
}

GArray *contract_stretches(const struct details *details)
{
    GArray *runs = spans_new();
    FOR_EACH (const struct wave, wave, details->contract.plan) {
        struct span *last = runs->len ? &g_array_index(runs, struct span, runs->len - 1) : NULL;
        if (last && wave->start <= last->end)
            last->end = MAX(last->end, wave->end);
        else
            g_array_append_vals(runs, &(struct span){wave->start, wave->end, 0, wave->start}, 1);
    }
    return runs;
}
