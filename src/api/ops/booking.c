/* Making, changing and releasing promises: who may, and under which name. src/admit decides. */
#include <inttypes.h>

#include "admit/admit.h"
#include "admit/draft/draft.h"
#include "api/followers/followed.h"
#include "api/handlers.h"
#include "api/ops/approval.h"
#include "api/render/promise.h"
#include "api/render/verdict.h"

/* A name that no pool has, since one name in several pools is one promise. */
static bool generate_name(struct call *call, const char *project, const char *stem,
                          struct short_text *name)
{
    for (int64_t number = ledger_site(call->ledger)->last_serial + 1;; number++) {
        *name = short_text_of("%s-%" PRId64, stem, number);
        g_autoptr(GArray) namesakes = ledger_find(call->ledger, project, name->text, call->failure);
        if (!namesakes || namesakes->len == 0)
            return namesakes != NULL;
    }
}

/* The name that was given, which may be NULL, if it is free; or else one that starts with `stem`.
 */
static bool choose_name(struct call *call, const struct pool *pool, const char *project,
                        const char *given, const char *stem, struct short_text *name)
{
    if (!given)
        return generate_name(call, project, stem, name);
    *name = short_text_of("%s", given);
    const struct promise *namesake = pool_find(pool, project, given);
    return namesake
               ? invalid(call->failure,
                         "name: '%s' is in use by an unfinished %s in %s; update that, or choose "
                         "another name",
                         namesake->id, kind_name(namesake->terms.kind), pool->row.name)
               : approval_leaves_name(call, pool, project, given);
}

/* The group may exist only on the cluster's other machines, or only later. */
static void warn_of_unknown_groups(const json_t *groups, json_t *reply)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const char *name = json_string_value(json_array_get(groups, i));
        if (access_group_is_unknown(name + (*name == '-')))
            reply_warn(
                reply,
                short_text_of("groups: this machine has no group %s, so that matches nobody here",
                              quote(name).text)
                    .text);
    }
}

/* `op` is the operation that an approval would run on these fields. */
static bool admit_and_reply(struct call *call, const char *op, const struct args *args,
                            const struct change_request *request, json_t *reply)
{
    g_auto(verdict_t) verdict = {0};
    size_t mark = ledger_mark(call->ledger);
    warn_of_unknown_groups(args->groups, reply);
    if (!put_verdict(reply, call, &verdict, admit(call, request, &verdict)))
        return false;
    struct promise_ref first = g_array_index(verdict.recorded, struct promise_ref, 0);
    /* To YARN's clients a request is either granted or gone. */
    if (verdict.needs_approval && call->yarn)
        return failed(call->failure, FAILURE_REFUSED,
                      "this needs an admin's approval, which YARN's clients can't wait for, so "
                      "nothing was stored; ask for less, or have an admin make it");
    if (verdict.needs_approval)
        return approval_await(call, op, args, first, mark, reply);
    if (verdict.recorded->len == 1) {
        put_open_promise(reply, call, first);
    } else {
        json_t *parts = json_array();
        FOR_EACH (struct promise_ref, ref, verdict.recorded)
            put_open_promise(append_object(parts), call, *ref);
        put_parts(reply, parts);
    }
    return true;
}

bool book(struct call *call, const struct args *args, enum kind kind, json_t *reply)
{
    static const char *const operations[] = {"lease", "reserve", "outage", "contract"};
    const char *project = kind == KIND_OUTAGE ? SITE_PROJECT : args->project;
    struct pool *pool = call_pool(call, args->pool);
    struct short_text name;
    /* Who may lease in a reservation is the reservation's to say. */
    if (!pool || (!args->reservation.name && !call_may_act(call, project, kind)) ||
        !choose_name(call, pool, project, args->name, kind_name(kind), &name))
        return false;
    struct args named = *args;
    g_auto(change_request_t) request = {0};
    named.name = name.text;
    named.kind.value = kind;
    return change_request_read(call, &named, &request) &&
           admit_and_reply(call, operations[kind], &named, &request, reply);
}

bool run_lease(struct call *call, const struct args *args, json_t *reply)
{
    if (args_choose_pool(call, args))
        return book_in_any_pool(call, run_lease, args, reply);
    struct pool *pool = ledger_pool(call->ledger, args->pool);
    g_auto(verdict_t) verdict = {0};
    if (pool && *pool->row.cluster)
        return put_verdict(reply, call, &verdict, refuse(call, &verdict, REFUSAL_FOLLOWED, pool));
    return book(call, args, KIND_LEASE, reply);
}

bool run_reserve(struct call *call, const struct args *args, json_t *reply)
{
    if (args_choose_pool(call, args))
        return book_in_any_pool(call, run_reserve, args, reply);
    return book(call, args, KIND_RESERVATION, reply);
}

/* One promise, with a part in each pool that has any nodes. */
static bool take_down_site(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) pools = call_pools(call, NULL);
    g_autoptr(json_t) parts = json_array();
    struct short_text name = short_text_of("%s", args->name ? args->name : "");
    if (!pools || (!args->name && !generate_name(call, SITE_PROJECT, "outage", &name)))
        return false;
    for (guint i = 0; i < pools->len; i++) {
        const struct pool *pool = pools->pdata[i];
        const struct node_names *names = pool_node_names(pool);
        if (pool->row.nodes == 0)
            continue;
        g_autofree char *all = names ? node_names_hostlist(names, pool->calendar->nodes) : NULL;
        struct args one = *args;
        one.pool = pool->row.name;
        one.name = name.text;
        one.on = all;
        one.nodes = names ? args->nodes : GIVEN(pool->row.nodes);
        json_t *part = append_object(parts);
        if (!book(call, &one, KIND_OUTAGE, part)) {
            json_object_update(reply, part);
            return false;
        }
        json_t *conflict = json_object_get(part, "conflict");
        if (conflict)
            put_text(conflict, "pool", pool->row.name);
        if (conflict && !json_object_get(reply, "conflict"))
            json_object_set(reply, "conflict", conflict);
    }
    if (json_array_size(parts) == 0)
        return invalid(call->failure, "all_pools: the site has no nodes");
    put_parts(reply, g_steal_pointer(&parts));
    return true;
}

bool run_outage(struct call *call, const struct args *args, json_t *reply)
{
    if (!args->all_pools.value)
        return args->pool ? book(call, args, KIND_OUTAGE, reply)
                          : invalid(call->failure, "pool is missing: give one, or all_pools");
    if (args->pool || args_have_size(args))
        return invalid(call->failure,
                       "all_pools takes every node, so it can't go with pool, nodes or on");
    return take_down_site(call, args, reply);
}

bool run_contract(struct call *call, const struct args *args, json_t *reply)
{
    if (args_choose_pool(call, args))
        return book_in_any_pool(call, run_contract, args, reply);
    return book(call, args, KIND_CONTRACT, reply);
}

/* The parts of the promise, if the caller may change them all. */
static GArray *own_parts(struct call *call, const struct args *args)
{
    g_autoptr(GArray) parts = call_parts(call, args);
    FOR_EACH (struct promise_ref, part, parts)
        if (!call_may_change(call, args->id.project, &part->promise->terms) ||
            !followed_allows_change(call, *part))
            return NULL;
    return g_steal_pointer(&parts);
}

static bool changes_anything(const struct change_request *request)
{
    const struct time_request *times = &request->times;
    return times->start.given || times->end.given || times->duration.given ||
           size_is_given(&request->size) || request_is_for_contract(request) || request->repeat ||
           access_lists_any(&request->lists) || request->qos || request->asap ||
           request->fixes_start || request->lend.given || request->exempt.given || request->note ||
           request->except || request->restore;
}

static bool only_ends_now(const struct call *call, struct change_request request)
{
    bool ends_now = request.times.end.given && request.times.end.value == call->moment.now;
    request.times.end.given = false;
    return ends_now && !changes_anything(&request);
}

/* Puts `extend` as the end that it gives, or for a series as the length of each occurrence. A
 * change that waits for approval then asks for just that. */
static bool resolve_extension(struct call *call, const GArray *parts, struct args *args)
{
    struct number extension = args->people.extend;
    struct number occurrence;
    if (!extension.given || !call_read_occurrence(call, args, &occurrence))
        return !extension.given;
    if (args->end.given || args->duration.given)
        return invalid(call->failure, "extend can't go with end or duration");
    const struct promise *promise = g_array_index(parts, struct promise_ref, 0).promise;
    const struct terms *terms = &promise->terms;
    const struct when *when = &terms_details(terms)->when;
    args->people.extend = (struct number){0};
    if (terms_contract(terms))
        return invalid(call->failure,
                       "extend: a contract has no end of its own; give a deadline or a duration");
    FOR_EACH (const struct promise_ref, part, parts)
        if (part->promise->terms.end != terms->end)
            return invalid(call->failure, "extend: its parts end at different times; name a pool");
    if (when->rule && !occurrence.given) {
        args->duration = GIVEN(when->length + extension.value);
        return true;
    }
    int64_t end = terms->end;
    if (when->rule) {
        const struct span *span = repeat_find(call, promise, when->occurrences, occurrence.value);
        if (!span)
            return false;
        end = span->end;
    }
    if (end > MAX_TIME - extension.value)
        return invalid(call->failure, "extend: it %s",
                       end == NEVER ? "has no end" : "would end after the year 9999");
    args->end = GIVEN(end + extension.value);
    return true;
}

bool run_update(struct call *call, const struct args *given, json_t *reply)
{
    struct args resolved = *given;
    const struct args *args = &resolved;
    g_autoptr(GArray) own = own_parts(call, args);
    g_auto(change_request_t) request = {0};
    if (!own || !resolve_extension(call, own, &resolved) ||
        !change_request_read(call, args, &request))
        return false;
    if (only_ends_now(call, request)) {
        call->cause.action = "release";
        return run_release(call, args, reply);
    }
    if (!call_has_revision(call, args, revision_of_parts(own), reply))
        return false;
    if (!changes_anything(&request))
        return invalid(call->failure, "nothing is to change: give start, end, duration or a size");
    return approval_supersede(call, own) && admit_and_reply(call, "update", args, &request, reply);
}

static bool release_part(struct call *call, struct promise_ref ref, struct number start,
                         json_t *reply)
{
    g_auto(verdict_t) verdict = {0};
    struct released released;
    if (!put_verdict(reply, call, &verdict, admit_release(call, ref, start, &released, &verdict)))
        return false;
    put_promise(reply, call, &released.promise);
    if (start.given)
        put_one_occurrence(reply, &released.occurrence, released.had_begun ? "ended" : "cancelled");
    return true;
}

bool run_release(struct call *call, const struct args *args, json_t *reply)
{
    struct number occurrence;
    const char *reason = args->policy.reason;
    if (!call_read_occurrence(call, args, &occurrence) || !reason_is_short(call, reason))
        return false;
    if (args->policy.pending_change.value)
        return occurrence.given ? invalid(call->failure, "pending_change can't go with occurrence")
                                : approval_withdraw_change(call, args, reply);
    call->reason = reason && *reason ? reason : NULL;
    g_autoptr(json_t) released = json_array();
    g_autoptr(GArray) open = call_find(call, args);
    if (!open ||
        (open->len > 0 && !call_has_revision(call, args, revision_of_parts(open), reply)) ||
        (!occurrence.given && !approval_withdraw(call, args, open, released, reply)))
        return false;
    g_autoptr(GArray) parts =
        open->len == 0 && json_array_size(released) > 0 ? g_array_ref(open) : own_parts(call, args);
    FOR_EACH (struct promise_ref, part, parts) {
        json_t *item = append_object(released);
        if (!release_part(call, *part, occurrence, item)) {
            json_object_update(reply, item);
            return false;
        }
    }
    if (parts)
        put_parts(reply, g_steal_pointer(&released));
    return parts != NULL;
}
