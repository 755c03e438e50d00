/* YARN's `submit`, `update` and `delete`. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "server/yarn/reservation.h"

/* What is to be booked, and where. */
struct order {
    const char *pool, *project, *id, *user;
    const struct yarn_definition *definition;
    const struct yarn_reservation *replaces; /* an open one, or NULL */
};

static bool read_id(struct yarn_call *call, struct short_text *id)
{
    const char *text = NULL;
    return yarn_read_text(call->body, "reservation-id", &text, call->failure) &&
           yarn_parse_id(text, id, call->failure);
}

static bool is_callers(const struct yarn_call *call, const struct yarn_reservation *reservation)
{
    return g_str_equal(reservation->user, call->http->user) &&
           g_str_equal(text_of(reservation->contract, "project"), call->project);
}

/* An id comes to have several contracts when it is used again, or when someone else copies it. The
 * one meant is the open one, then the caller's own, then the newest. */
static bool outranks(const struct yarn_call *call, const struct yarn_reservation *a,
                     const struct yarn_reservation *b)
{
    if (yarn_is_open(a) != yarn_is_open(b))
        return yarn_is_open(a);
    if (is_callers(call, a) != is_callers(call, b))
        return is_callers(call, a);
    return number_of(a->contract, "serial") > number_of(b->contract, "serial");
}

/* Takes over the query. */
static bool find_among(struct yarn_call *call, json_t *query, struct yarn_reservation *found)
{
    g_autoptr(json_t) promises = yarn_ask_list(call, query);
    for (size_t i = 0; i < json_array_size(promises); i++) {
        g_auto(yarn_reservation_t) next = {0};
        if (!yarn_reservation_of(json_array_get(promises, i), &next) ||
            (found->contract && !outranks(call, &next, found)))
            continue;
        yarn_reservation_clear(found);
        *found = next;
        next = (struct yarn_reservation){0};
    }
    return promises != NULL;
}

/* Only a search by project has an index, so other projects' finished contracts come last, and only
 * if `thorough`. Finding nothing is no failure. */
static bool find(struct yarn_call *call, const char *id, bool thorough,
                 struct yarn_reservation *found)
{
    struct failure ignored;
    if (text_check_name(call->project, &ignored) &&
        !find_among(call,
                    json_pack("{ss ss ss sb}", "op", "list", "name", id, "project", call->project,
                              "all", true),
                    found))
        return false;
    return yarn_is_open(found) || find_among(call,
                                             json_pack("{ss ss sb}", "op", "list", "name", id,
                                                       "all", thorough && !found->contract),
                                             found);
}

static bool find_to_change(struct yarn_call *call, const char *id, struct yarn_reservation *found)
{
    if (!find(call, id, true, found))
        return false;
    if (!found->contract)
        return invalid(call->failure, "reservation-id: %s was never submitted", id);
    return call->http->admin || g_str_equal(found->user, call->http->user) ||
           failed(call->failure, FAILURE_DENIED, "only %s or an admin may change %s",
                  quote(found->user).text, id);
}

static bool check_deadline(struct yarn_call *call, const struct yarn_definition *definition)
{
    return definition->deadline > call->now * MILLISECONDS ||
           invalid(call->failure,
                   "deadline: %" PRId64 " is in the past: it is now %" PRId64
                   ", in milliseconds since 1970",
                   definition->deadline, call->now * MILLISECONDS);
}

/* Version 0.1.0 could leave one waiting for approval, which holds nothing yet. */
static bool check_held(struct yarn_call *call, const json_t *contract)
{
    return !g_str_equal(text_of(contract, "state"), "pending") ||
           failed(call->failure, FAILURE_REFUSED,
                  "'%s' awaits an admin's approval, and holds nothing until then; send the same "
                  "request again to learn whether it has been approved",
                  text_of(contract, "id"));
}

/* A pool that states no memory would have room for no container that has some. */
static bool learn_if_memory_counts(struct yarn_call *call, const char *queue, bool *counts)
{
    g_autoptr(json_t) reply = yarn_ask(call, json_pack("{ss}", "op", "pool.list"));
    for (size_t i = 0; i < count_of(reply, "pools"); i++) {
        const json_t *pool = item_of(reply, "pools", i);
        if (g_str_equal(text_of(pool, "pool"), queue))
            *counts = text_of(pool, "memory") != NULL;
    }
    return reply != NULL;
}

static json_t *request_about(const char *op, const struct yarn_reservation *reservation)
{
    return json_pack("{ss ss ss}", "op", op, "id", text_of(reservation->contract, "id"), "pool",
                     text_of(reservation->contract, "pool"));
}

/* Takes over the request. */
static json_t *replace(struct yarn_call *call, const struct yarn_reservation *old, json_t *request)
{
    g_autoptr(json_t) reply = yarn_ask(call, json_pack("{ss s[oo]}", "op", "atomic", "requests",
                                                       request_about("release", old), request));
    return json_incref(json_array_get(json_object_get(reply, "replies"), 1));
}

/* Returns the contract, for the caller to drop. */
static json_t *try_terms(struct yarn_call *call, const struct order *order, json_t *terms)
{
    const struct yarn_reservation *old = order->replaces;
    /* `update` keeps the contract's leases in it. But it can't make a series run once or the
     * reverse, nor postpone what is running; YARN can, so there a new contract takes its place. */
    if (old && !old->definition.period == !order->definition->period) {
        json_t *update = request_about("update", old);
        json_object_update(update, terms);
        json_t *contract = yarn_ask(call, update);
        if (contract || call->failure->code != FAILURE_INVALID)
            return contract;
    }
    json_t *request = json_pack("{ss ss ss ss}", "op", "contract", "pool", order->pool, "project",
                                order->project, "name", order->id);
    json_object_update(request, terms);
    return old ? replace(call, old, request) : yarn_ask(call, request);
}

static bool book(struct yarn_call *call, const struct order *order)
{
    const struct yarn_definition *definition = order->definition;
    bool counts_memory = true;
    if (!learn_if_memory_counts(call, order->pool, &counts_memory))
        return false;
    g_autoptr(json_t) terms = yarn_definition_terms(definition, call->now, counts_memory);
    char *submission = yarn_submission(call->now * MILLISECONDS, definition);
    call->context = (struct yarn_context){order->user, submission, 0};
    g_autoptr(json_t) contract = try_terms(call, order, terms);
    /* Work that fills its window needs the second that rounding took from it. */
    if (!contract && call->failure->code != FAILURE_UNAVAILABLE &&
        definition->arrival % MILLISECONDS != 0) {
        put_number(terms, "arrival", definition->arrival / MILLISECONDS);
        contract = try_terms(call, order, terms);
    }
    call->context = (struct yarn_context){0};
    free(submission);
    return contract != NULL;
}

static bool is_taken(const struct yarn_reservation *found)
{
    return found->contract && !yarn_is_deleted(found);
}

static bool accept_repeat(struct yarn_call *call, const struct order *order,
                          const struct yarn_reservation *first)
{
    const char *pool = text_of(first->contract, "pool");
    if (!call->http->admin && !g_str_equal(first->user, order->user))
        return invalid(call->failure, "reservation-id: %s is in use by another user; use a new id",
                       order->id);
    if (!g_str_equal(pool, order->pool))
        return invalid(call->failure, "reservation-id: %s is in use in the queue %s", order->id,
                       quote(pool).text);
    if (!yarn_definition_equal(&first->definition, order->definition))
        return invalid(call->failure,
                       "reservation-id: %s already exists with a different definition; update "
                       "it, or use a new id",
                       order->id);
    return check_held(call, first->contract);
}

static bool read_queue(struct yarn_call *call, const char **queue)
{
    if (!yarn_read_text(call->body, "queue", queue, call->failure))
        return false;
    if (!*queue)
        return invalid(call->failure, "queue is missing: the name of a pool");
    return text_check_name(*queue, call->failure) || failed_in(call->failure, "queue");
}

bool yarn_submit(struct yarn_call *call)
{
    g_auto(yarn_definition_t) definition = {0};
    g_auto(yarn_reservation_t) found = {0};
    struct short_text id;
    struct order order = {.project = call->project,
                          .id = id.text,
                          .user = call->http->user,
                          .definition = &definition};
    if (!yarn_definition_read(call->body, &definition, call->failure) || !read_id(call, &id) ||
        !read_queue(call, &order.pool) || !check_deadline(call, &definition) ||
        !find(call, id.text, false, &found))
        return false;
    if (is_taken(&found))
        return accept_repeat(call, &order, &found);
    if (book(call, &order))
        return true;
    if (call->failure->code == FAILURE_DENIED) {
        struct failure cause = *call->failure;
        return failed(call->failure, FAILURE_DENIED,
                      "%s; an admin can add them with 'earmark project set'", cause.message);
    }
    /* A retry may have overtaken this request, here or on another server. */
    return call->failure->code == FAILURE_INVALID && find(call, id.text, false, &found) &&
           is_taken(&found) && accept_repeat(call, &order, &found);
}

bool yarn_update(struct yarn_call *call)
{
    g_auto(yarn_definition_t) definition = {0};
    g_auto(yarn_reservation_t) old = {0};
    struct short_text id;
    if (!yarn_definition_read(call->body, &definition, call->failure) || !read_id(call, &id) ||
        !find_to_change(call, id.text, &old) || !check_deadline(call, &definition))
        return false;
    if (is_taken(&old) && yarn_definition_equal(&old.definition, &definition))
        return check_held(call, old.contract);
    return book(call, &(struct order){.pool = text_of(old.contract, "pool"),
                                      .project = text_of(old.contract, "project"),
                                      .id = id.text,
                                      .user = old.user,
                                      .definition = &definition,
                                      .replaces = yarn_is_open(&old) ? &old : NULL});
}

bool yarn_delete(struct yarn_call *call)
{
    g_auto(yarn_reservation_t) old = {0};
    struct short_text id;
    if (!read_id(call, &id) || !find_to_change(call, id.text, &old))
        return false;
    if (yarn_is_deleted(&old))
        return invalid(call->failure, "reservation-id: %s has already been deleted", id.text);
    if (!yarn_is_open(&old))
        return true;
    g_autoptr(json_t) released = yarn_ask(call, request_about("release", &old));
    return released != NULL;
}
