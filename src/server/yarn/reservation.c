#include "server/yarn/reservation.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/json.h"

void yarn_reservation_clear(struct yarn_reservation *reservation)
{
    json_decref(reservation->contract);
    g_free(reservation->user);
    yarn_definition_clear(&reservation->definition);
    *reservation = (struct yarn_reservation){0};
}

static enum failure_code code_of(const json_t *reply)
{
    static const enum failure_code kept[] = {FAILURE_REFUSED, FAILURE_DENIED, FAILURE_UNAVAILABLE};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (g_str_equal(text_of(reply, "error"), failure_code_name(kept[i])))
            return kept[i];
    return FAILURE_INVALID;
}

json_t *yarn_ask(struct yarn_call *call, json_t *request)
{
    call->http->caller.yarn = &call->context;
    g_autoptr(json_t) reply = http_ask(call->http, request);
    call->http->caller.yarn = NULL;
    json_decref(request);
    if (flag_of(reply, "ok"))
        return g_steal_pointer(&reply);
    const char *message = text_of(reply, "message");
    /* The caller knows of no atomic, so "request 2: " would mean nothing. */
    if (json_object_get(reply, "index") && strstr(message, ": "))
        message = strstr(message, ": ") + 2;
    int64_t deadline = time_of(json_object_get(reply, "offers"), "deadline");
    if (deadline == NEVER)
        failure_set(call->failure, code_of(reply), "%s", message);
    else
        failure_set(call->failure, code_of(reply), "%s; a deadline of %" PRId64 " would be met",
                    message, deadline * MILLISECONDS);
    return NULL;
}

json_t *yarn_ask_list(struct yarn_call *call, json_t *request)
{
    g_autoptr(json_t) reply = yarn_ask(call, request);
    json_t *promises = reply ? json_array() : NULL;
    for (size_t i = 0; i < count_of(reply, "promises"); i++) {
        json_t *promise = json_array_get(json_object_get(reply, "promises"), i);
        if (!flag_of(json_object_get(promise, "approval"), "change"))
            json_array_append(promises, promise);
    }
    return promises;
}

/* It is stored, so what it has been must stay readable. */
char *yarn_submission(int64_t accepted_at, const struct yarn_definition *definition)
{
    g_autoptr(json_t) submission = json_object();
    put_number(submission, "acceptance-time", accepted_at);
    yarn_definition_put(submission, definition);
    return json_dumps(submission, JSON_COMPACT);
}

bool yarn_reservation_of(json_t *promise, struct yarn_reservation *reservation)
{
    const char *name = text_of(promise, "name");
    const json_t *origin = json_object_get(promise, "yarn");
    const char *text = text_of(origin, "submission");
    struct failure ignored;
    struct short_text id;
    if (!text || !yarn_parse_id(name, &id, &ignored) || !g_str_equal(id.text, name))
        return false;
    g_autoptr(json_t) submission = json_loads(text, 0, NULL);
    if (!yarn_definition_read(submission, &reservation->definition, &ignored)) {
        yarn_reservation_clear(reservation);
        return false;
    }
    if (flag_of(origin, "outdated"))
        yarn_definition_follow(&reservation->definition, promise);
    reservation->contract = json_incref(promise);
    reservation->user = g_strdup(text_of(origin, "user"));
    reservation->accepted_at = number_of(submission, "acceptance-time");
    return true;
}

static bool is_in_state(const struct yarn_reservation *reservation, const char *state)
{
    return g_strcmp0(text_of(reservation->contract, "state"), state) == 0;
}

bool yarn_is_pending(const struct yarn_reservation *reservation)
{
    return is_in_state(reservation, "pending");
}

bool yarn_is_open(const struct yarn_reservation *reservation)
{
    return is_in_state(reservation, "scheduled") || is_in_state(reservation, "active") ||
           yarn_is_pending(reservation);
}

/* One that was released has in its plan only what it ran until then. */
static bool ran_in_full(const json_t *contract)
{
    size_t stages = count_of(contract, "stages");
    g_autofree int64_t *ran = g_new0(int64_t, stages); /* slot-seconds */
    for (size_t i = 0; i < count_of(contract, "plan"); i++) {
        const json_t *wave = item_of(contract, "plan", i);
        ran[number_of(wave, "stage")] +=
            number_of(wave, "count") * (time_of(wave, "end") - time_of(wave, "start"));
    }
    size_t complete = 0;
    for (size_t i = 0; i < stages; i++) {
        const json_t *stage = item_of(contract, "stages", i);
        int64_t size =
            number_of(stage, "slots") + number_of(stage, "cores") + number_of(stage, "nodes");
        complete += ran[i] / size >= number_of(stage, "duration");
    }
    return complete >= (g_str_equal(text_of(contract, "mode"), "any") ? 1 : stages);
}

bool yarn_is_deleted(const struct yarn_reservation *reservation)
{
    if (is_in_state(reservation, "ended"))
        return reservation->definition.period > 0 || !ran_in_full(reservation->contract);
    return !yarn_is_open(reservation);
}
