/* `fit`: what would be granted, to a new promise or to a change of one. */
#include "plan/fit.h"

#include "base/instant.h"
#include "service/admission.h"
#include "service/handlers.h"
#include "service/reply.h"

enum {
    FIND_NOTHING = -1
};

static bool has_length(const struct args *args)
{
    return args->end.given || args->duration.given;
}

/* Without `find`, it is the one thing that the request leaves open. */
static int sought(const struct args *args)
{
    if (args->find.given)
        return (int)args->find.value;
    if (has_length(args))
        return args->nodes.given ? FIND_START : FIND_SIZE;
    return args->nodes.given || args->id.name ? FIND_END : FIND_NOTHING;
}

static bool propose_new(struct call *call, const struct args *args, int find, GArray *proposals)
{
    if (!args->pool)
        return invalid(call->failure, "give a pool, or the id of a promise");
    struct proposal proposal = {
        .pool = call_pool(call, args->pool),
        .project = args->project ? args->project : "",
        .terms = {.kind = (enum kind)args->kind.value, .nodes = args->nodes.value},
    };
    if (!proposal.pool)
        return false;
    if (!args->nodes.given && (find == FIND_END || find == FIND_START))
        return invalid(call->failure, "nodes is missing, and is needed to find the %s",
                       find_names[find]);
    /* A search for a start may begin long ago: it is the length that counts. */
    struct args times = *args;
    if (find == FIND_START && args->duration.given)
        times.start.value = MAX(args->start.value, call->moment.now);
    if (!call_new_times(call, &times, find == FIND_END || find == FIND_NOTHING, &proposal.terms))
        return false;
    g_array_append_val(proposals, proposal);
    return true;
}

static bool propose_change(struct call *call, const struct args *args, int find, GArray *proposals)
{
    g_autoptr(GArray) parts = call_parts(call, args);
    if (!parts)
        return false;
    if (parts->len > 1 && (find != FIND_END || args->nodes.given))
        return invalid(call->failure, "'%s/%s' is in %u pools; say which pool to ask about",
                       args->id.project, args->id.name, parts->len);
    for (guint i = 0; i < parts->len; i++) {
        struct part part = g_array_index(parts, struct part, i);
        struct proposal proposal = {part.pool, args->id.project, part.promise, part.promise->terms};
        if (find == FIND_START && proposal.terms.start <= call->moment.now)
            return invalid(call->failure, "'%s' has started, so it has no start to find",
                           part.promise->id);
        if (find == FIND_END && args->start.given)
            proposal.terms.end = NEVER;
        if (!call_edit_terms(call, args, &proposal.terms))
            return false;
        g_array_append_val(proposals, proposal);
    }
    return true;
}

static void put_options(json_t *reply, const struct ask *ask, int64_t horizon)
{
    json_t *list = put_list(reply, "options");
    g_autoptr(GArray) options = fit_options(ask, horizon);
    for (guint i = 0; i < options->len; i++) {
        json_t *item = append_object(list);
        put_number(item, "size", g_array_index(options, struct fit_option, i).size);
        put_time(item, "end", g_array_index(options, struct fit_option, i).end);
    }
}

static void put_answer(json_t *reply, const struct call *call, const struct args *args, int find,
                       const GArray *proposals)
{
    const struct proposal *first = &g_array_index(proposals, struct proposal, 0);
    int64_t horizon = instant_horizon(call->moment.now);
    g_autofree struct ask *asks = g_new0(struct ask, proposals->len);
    for (guint i = 0; i < proposals->len; i++)
        asks[i] = proposal_ask(call, &first[i]);

    put_text(reply, "pool", first->pool->row.name);
    put_terms(put_object(reply, "asked"), &first->terms);
    put_text(reply, "find", find == FIND_NOTHING ? NULL : find_names[find]);
    if (find == FIND_SIZE)
        put_number(reply, "size", fit_size(asks));
    if (find == FIND_END)
        put_time(reply, "end", fit_end(asks, proposals->len, horizon));
    if (find == FIND_START)
        put_time(reply, "start",
                 fit_start(asks, 1, asks->start, proposal_length(call, args, first), horizon));
    if (!args->find.given && !args->id.name)
        put_options(reply, asks, horizon);
}

bool run_fit(struct call *call, const struct args *args, json_t *reply)
{
    int find = sought(args);
    struct args known = *args;
    if (find == FIND_END)
        known.end = known.duration = (struct number){0};
    g_autoptr(GArray) proposals = g_array_new(FALSE, FALSE, sizeof(struct proposal));
    if (!(args->id.name ? propose_change : propose_new)(call, &known, find, proposals) ||
        !admit_times(call, &g_array_index(proposals, struct proposal, 0), reply))
        return false;
    put_answer(reply, call, &known, find, proposals);
    return true;
}
