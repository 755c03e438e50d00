/* `atomic`: all of several requests, or none. The refused request's offers hold only for itself, so
 * each is tried on the whole, and adjusted until the whole is granted. */
#include "api/dispatch.h"
#include "api/handlers.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/when.h"

/* What one offer may cost. Effort is counted in requests, or in the changes that they make. */
enum {
    MOST_PASSES = 64,
    MOST_EFFORT = 5 * MAX_ATOMIC_REQUESTS,
    EFFORT_OF_FAILURE = 200,
};

enum {
    MOST_VALUES = 1000000 /* in the answers to its questions */
};

enum offer {
    OFFER_SIZE,
    OFFER_END,
    OFFER_START,
    OFFER_DEADLINE,
    OFFER_RESERVATION,
    OFFER_KINDS,
};

static const char *const offer_names[] = {"size", "end", "start", "deadline", "reservation"};

struct atomic_offers {
    struct call atomic; /* with a failure of its own */
    json_t *requests;
    size_t index;   /* of the refused one */
    bool *together; /* for each request, whether its times go with the refused one's */
    int64_t length; /* of those, or NEVER */
    enum offer offer;
    json_t *value; /* the offer as it stands */
    bool adjusted; /* in this pass */
    size_t effort;
};

static bool run_inner(const struct call *atomic, json_t *request, bool forced, json_t *reply)
{
    struct call call = *atomic;
    struct args args = {0};
    g_autoptr(GTimeZone) zone = NULL;
    const struct operation *operation = dispatch_inner(&call, request, &zone, &args);
    call.force |= forced;
    put_flag(reply, "ok", true);
    return operation && operation->run(&call, &args, reply);
}

/* False unless it is a valid lease or reserve. */
static bool read_booking_times(const struct call *atomic, json_t *request, struct terms *terms)
{
    struct call call = *atomic;
    struct args args = {0};
    g_autoptr(GTimeZone) zone = NULL;
    const struct operation *operation = dispatch_inner(&call, request, &zone, &args);
    return operation && (operation->run == run_lease || operation->run == run_reserve) &&
           call_new_times(&call, &args, false, terms);
}

static void find_companions(struct atomic_offers *search)
{
    struct terms own = {0};
    search->together[search->index] = true;
    if (!read_booking_times(&search->atomic, json_array_get(search->requests, search->index), &own))
        return;
    for (size_t i = 0; i < json_array_size(search->requests); i++) {
        struct terms other = {0};
        search->together[i] =
            read_booking_times(&search->atomic, json_array_get(search->requests, i), &other) &&
            other.start == own.start && other.end == own.end;
    }
}

static int64_t asked_time(const struct call *call, const json_t *refusal, const char *name)
{
    const char *text = json_string_value(json_object_get(json_object_get(refusal, "asked"), name));
    int64_t time = 0;
    return text && when_parse(text, call->moment.now, call->moment.zone, &time, call->failure)
               ? time
               : NEVER;
}

static bool has_value(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return value && !json_is_null(value);
}

static const char *size_field(const json_t *request)
{
    static const char *const names[] = {"nodes", "cores", "slots"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (has_value(request, names[i]))
            return names[i];
    return NULL;
}

/* Whether the offer is for all the requests that have the refused one's times. */
static bool is_common(enum offer offer)
{
    return offer == OFFER_END || offer == OFFER_START;
}

static bool covers(const struct atomic_offers *search, size_t i)
{
    return is_common(search->offer) ? search->together[i] : i == search->index;
}

/* The request as it would be sent back. */
static json_t *amended(const struct atomic_offers *search, size_t i)
{
    json_t *request = json_array_get(search->requests, i);
    if (!covers(search, i))
        return json_incref(request);
    request = json_copy(request);
    json_object_set(request,
                    search->offer == OFFER_SIZE ? size_field(request) : offer_names[search->offer],
                    search->value);
    if (search->offer == OFFER_END)
        json_object_del(request, "duration");
    if (search->offer == OFFER_START && search->length != NEVER &&
        !has_value(request, "duration")) {
        json_object_del(request, "end");
        put_number(request, "duration", search->length);
    }
    return request;
}

static bool attempt(struct atomic_offers *search, json_t *request, bool forced, json_t *reply)
{
    struct ledger *ledger = search->atomic.ledger;
    size_t mark = ledger_mark(ledger);
    bool granted = run_inner(&search->atomic, request, forced, reply);
    search->effort += granted ? MAX(1, ledger_mark(ledger) - mark) : EFFORT_OF_FAILURE;
    if (!granted)
        ledger_undo_to(ledger, mark);
    return granted;
}

/* Carries out a request. If the offer covers its times and it is refused, its own offer is the
 * next to try: nothing short of that can suit them all. */
static bool carry_out(struct atomic_offers *search, size_t i)
{
    for (;;) {
        g_autoptr(json_t) request = amended(search, i);
        g_autoptr(json_t) reply = json_object();
        if (attempt(search, request, false, reply))
            return true;
        const json_t *offers = json_object_get(reply, "offers");
        const char *name = offer_names[search->offer];
        if (search->atomic.failure->code != FAILURE_REFUSED || !is_common(search->offer) ||
            !covers(search, i) || !has_value(offers, name) || search->effort > MOST_EFFORT)
            return false;
        json_decref(search->value);
        search->value = json_incref(json_object_get(offers, name));
        search->adjusted = true;
    }
}

/* Carries out a request as if it never ended, so that it is there wherever the later ones go. */
static bool stretch(struct atomic_offers *search, size_t i)
{
    g_autoptr(json_t) request = amended(search, i);
    g_autoptr(json_t) reply = json_object();
    json_object_del(request, "duration");
    put_text(request, "end", "never");
    return attempt(search, request, true, reply);
}

/* Whether every request was granted. It leaves nothing changed. */
static bool run_pass(struct atomic_offers *search, bool stretched)
{
    struct ledger *ledger = search->atomic.ledger;
    size_t start = ledger_mark(ledger);
    bool granted = true;
    search->adjusted = false;
    for (size_t i = 0; granted && i < json_array_size(search->requests); i++) {
        size_t mark = ledger_mark(ledger);
        granted = carry_out(search, i);
        if (granted && stretched && covers(search, i)) {
            ledger_undo_to(ledger, mark);
            granted = stretch(search, i);
        }
    }
    ledger_undo_to(ledger, start);
    return granted;
}

/* Only a plain pass that adjusts nothing proves an offer. But requests in one pool can chase each
 * other through those, each starting as the other ends, so stretched passes come in between. */
static bool settle(struct atomic_offers *search)
{
    search->effort = 0;
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        bool spent = search->effort > MOST_EFFORT;
        bool stretched = search->offer == OFFER_START && pass % 2 == 1 && !spent;
        bool granted = run_pass(search, stretched);
        if (search->atomic.failure->code == FAILURE_UNAVAILABLE)
            return false;
        if (!stretched && (!search->adjusted || spent))
            return granted && !search->adjusted;
    }
    return false;
}

static void put_covered(json_t *offers, const struct atomic_offers *search)
{
    g_autoptr(json_t) covered = json_array();
    for (size_t i = 0; i < json_array_size(search->requests); i++)
        if (search->together[i])
            json_array_append_new(covered, json_integer((json_int_t)i));
    if (json_array_size(covered) > 1 && (has_value(offers, "end") || has_value(offers, "start")))
        json_object_set(offers, "covers", covered);
}

/* The ledger must be as it was before the atomic. If the store fails, so does the call. */
static void revise_offers(struct call *call, json_t *requests, size_t index, json_t *refusal)
{
    struct failure failure = {0};
    g_autofree bool *together = g_new0(bool, json_array_size(requests));
    struct atomic_offers search = {
        .atomic = *call, .requests = requests, .index = index, .together = together};
    search.atomic.failure = &failure;
    search.length = length_between(asked_time(&search.atomic, refusal, "start"),
                                   asked_time(&search.atomic, refusal, "end"));
    find_companions(&search);

    json_t *offers = json_object_get(refusal, "offers");
    if (!size_field(json_array_get(requests, index)))
        put(offers, "size", json_null());
    for (; search.offer < OFFER_KINDS; search.offer++) {
        const char *name = offer_names[search.offer];
        if (!has_value(offers, name))
            continue;
        search.value = json_incref(json_object_get(offers, name));
        json_object_set(offers, name, settle(&search) ? search.value : json_null());
        json_decref(search.value);
        if (failure.code == FAILURE_UNAVAILABLE) {
            *call->failure = failure;
            return;
        }
    }
    put_covered(offers, &search);
}

static size_t count_values(json_t *value)
{
    size_t count = 1;
    for (size_t i = 0; i < json_array_size(value); i++)
        count += count_values(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        count += count_values(json_object_iter_value(at));
    return count;
}

/* A few bytes can ask for the whole calendar, and all the answers are held at once. */
static bool tally_answer(struct call *call, const json_t *request, json_t *reply, size_t *values)
{
    if (operation_find(text_of(request, "op"))->access != ACCESS_WRITE)
        *values += count_values(reply);
    return *values <= MOST_VALUES ||
           invalid(call->failure,
                   "the answers to an atomic's questions may hold %d values in all; ask them "
                   "apart from it",
                   MOST_VALUES);
}

bool run_atomic(struct call *call, const struct args *args, json_t *reply)
{
    size_t mark = ledger_mark(call->ledger);
    g_autoptr(json_t) replies = json_array();
    size_t values = 0;
    for (size_t i = 0; i < json_array_size(args->requests); i++) {
        json_t *request = json_array_get(args->requests, i);
        json_t *inner = append_object(replies);
        if (run_inner(call, request, false, inner) && tally_answer(call, request, inner, &values))
            continue;
        if (call->failure->code == FAILURE_REFUSED && has_value(inner, "offers")) {
            ledger_undo_to(call->ledger, mark);
            revise_offers(call, args->requests, i, inner);
        }
        json_object_update(reply, inner);
        put_number(reply, "index", (int64_t)i);
        return failed_in(call->failure, "request %zu", i + 1);
    }
    json_object_set(reply, "replies", replies);
    return true;
}
