/* `check` and `fit`. */
#include "admit/what_fits.h"
#include "admit/what_if.h"
#include "api/handlers.h"
#include "api/render/promise.h"
#include "api/render/verdict.h"
#include "count/fit.h"

static bool suppose(struct call *call, struct what_if *what_if, const struct args *args,
                    struct verdict *verdict)
{
    g_auto(change_request_t) change = {0};
    if (!change_request_read(call, args, &change))
        return false;
    if (!args->kind.given)
        change.kind = change.name || change.reservation ? KIND_LEASE : KIND_RESERVATION;
    return what_if_add(call, what_if, change, args->kind.given, verdict);
}

static bool has_own_change(const struct args *args)
{
    return args->project || args->name || args->kind.given || args_have_size(args) ||
           args->start.given || args->end.given || args->duration.given;
}

bool run_check(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    if (!pool)
        return false;
    g_autoptr(what_if_t) what_if = what_if_new(pool);
    g_auto(verdict_t) verdict = {0};
    size_t mark = ledger_mark(call->ledger);
    for (size_t i = 0; i < json_array_size(args->changes); i++) {
        struct args change = {0};
        bool ok = fields_read_all(change_fields, json_array_get(args->changes, i), &call->moment,
                                  &change, call->failure) &&
                  suppose(call, what_if, &change, &verdict);
        if (!put_verdict(reply, call, &verdict, ok))
            return failed_in(call->failure, "changes: item %zu", i + 1);
    }
    if (has_own_change(args) && !suppose(call, what_if, args, &verdict))
        return put_verdict(reply, call, &verdict, false);
    struct feasibility found = what_if_judge(call, what_if, &verdict);
    put_text(reply, "pool", args->pool);
    put_verdict(reply, call, &verdict, true);
    put_flag(reply, "feasible", found.feasible);
    put_flag(reply, "admissible", found.admissible);
    ledger_undo_to(call->ledger, mark);
    return true;
}

bool run_fit(struct call *call, const struct args *args, json_t *reply)
{
    if (!args->id.name && args_choose_pool(call, args))
        return fit_in_any_pool(call, args, reply);
    g_auto(change_request_t) request = {0};
    g_auto(verdict_t) verdict = {0};
    struct fit_answer answer = {0};
    if (!change_request_read(call, args, &request))
        return false;
    enum find find = args->find.given ? (enum find)args->find.value : what_is_open(&request);
    static const enum size_unit units[] = {SIZE_NODES, SIZE_CORES, SIZE_MEMORY, SIZE_GPUS};
    enum size_unit unit = args->unit.given ? units[args->unit.value] : SIZE_NOT_GIVEN;
    if (args->unit.given &&
        (request.id || args->slot || (size_is_given(&request.size) && request.size.unit != unit)))
        return invalid(call->failure, "unit is for a new promise whose size is to be found");
    if (!what_fits(call, &request, find, unit, !args->find.given, &answer, &verdict))
        return put_verdict(reply, call, &verdict, false);
    g_autoptr(GArray) options = answer.options;
    g_autoptr(GArray) candidates = answer.candidates;
    put_text(reply, "pool", answer.pool->row.name);
    put_terms(put_object(reply, "asked"), &answer.asked);
    put_unit(reply, &answer.asked);
    if (args->unit.value >= UNIT_MEMORY || args->gpus.given)
        put_text(reply, "unit", unit_names[args->gpus.given ? UNIT_GPUS : args->unit.value]);
    if (args->gpus.given)
        put_in_gpus(json_object_get(reply, "asked"), args->gpus.value);
    struct short_text impossible = why_no_node_holds(answer.pool, &answer.asked);
    if (*impossible.text)
        reply_warn(reply, impossible.text);
    put_text(reply, "find", find_names[find]);
    if (find != FIND_NOTHING)
        (find == FIND_SIZE ? put_number : put_time)(reply, find_names[find], answer.value);
    if (candidates)
        put_hosts(reply, "candidates", answer.pool, candidates);
    json_t *list = options ? put_list(reply, "options") : NULL;
    FOR_EACH (const struct fit_option, option, options) {
        json_t *item = append_object(list);
        put_number(item, "size", option->size);
        put_time(item, "end", option->end);
    }
    return true;
}
