/* `atomic`: all of several requests, or none. */
#include "admit/offers/offers.h"
#include "api/budgets.h"
#include "api/dispatch.h"
#include "api/handlers.h"
#include "api/render/verdict.h"

enum {
    MOST_VALUES = 1000000 /* in the answers to its questions */
};

/* One of its requests, read. */
struct inner_request {
    const struct operation *operation; /* NULL if it could not be */
    struct call call;
    GTimeZone *zone;
    struct args args;
};

static struct inner_request *read_next(const struct call *atomic, const json_t *requests,
                                       GPtrArray *inners)
{
    struct inner_request *inner = g_new0(struct inner_request, 1);
    inner->call = *atomic;
    inner->operation = dispatch_inner(&inner->call, json_array_get(requests, inners->len),
                                      &inner->zone, &inner->args);
    g_ptr_array_add(inners, inner);
    return inner;
}

static void free_inner(void *inner)
{
    g_clear_pointer(&((struct inner_request *)inner)->zone, g_time_zone_unref);
    g_free(inner);
}

static struct number *size_field(struct args *args)
{
    if (args->nodes.given || args->cores.given)
        return args->nodes.given ? &args->nodes : &args->cores;
    return args->slots.given ? &args->slots : NULL;
}

/* Changes the fields as whoever takes up the offer would. False if the request has no such field.
 */
static bool take_up(const struct taken_offer *taken, const struct operation *operation,
                    struct args *args)
{
    static const char *const fields[OFFER_KINDS] = {"nodes",    "end",         "start",
                                                    "deadline", "reservation", "qos"};
    const struct offers *offers = taken->offers;
    if (!field_find(operation->fields, fields[taken->kind]) ||
        (taken->kind == OFFER_SIZE && !size_field(args)))
        return false;
    if (taken->kind == OFFER_SIZE)
        *size_field(args) = GIVEN(offers->size);
    if (taken->kind == OFFER_START)
        args->start = GIVEN(offers->start);
    if (taken->kind == OFFER_START && offers->length != NEVER && !args->duration.given) {
        args->end = (struct number){0};
        args->duration = GIVEN(offers->length);
    }
    if (taken->kind == OFFER_END || taken->endless) {
        args->end = GIVEN(taken->endless ? NEVER : offers->end);
        args->duration = (struct number){0};
    }
    if (taken->kind == OFFER_DEADLINE)
        args->deadline = offers->deadline;
    if (taken->kind == OFFER_RESERVATION)
        args->reservation = id_of_text(offers->reservation.text);
    if (taken->kind == OFFER_QOS)
        args->qos = offers->qos;
    return true;
}

static enum failure_code run_again(void *inners, size_t index, const struct taken_offer *taken,
                                   struct offers *own)
{
    const struct inner_request *inner = ((GPtrArray *)inners)->pdata[index];
    struct failure failure = {0};
    struct call call = inner->call;
    struct args args = inner->args;
    g_autoptr(json_t) unused = json_object();
    if (!inner->operation || (taken && !take_up(taken, inner->operation, &args)))
        return FAILURE_INVALID;
    call.failure = &failure;
    call.offers = own;
    call.force |= taken && taken->endless;
    return inner->operation->run(&call, &args, unused) ? FAILURE_NONE : failure.code;
}

/* False unless it is a valid lease or reserve. */
static bool read_booking_times(struct inner_request *inner, struct terms *terms)
{
    return inner->operation &&
           (inner->operation->run == run_lease || inner->operation->run == run_reserve) &&
           call_new_times(&inner->call, &inner->args, false, terms);
}

/* For each request, whether its times go with the refused one's. The caller frees it. */
static bool *find_companions(const GPtrArray *inners, size_t refused)
{
    bool *together = g_new0(bool, inners->len);
    struct terms own = {0};
    bool has_times = read_booking_times(inners->pdata[refused], &own);
    for (guint i = 0; i < inners->len; i++) {
        struct terms other = {0};
        together[i] = i == refused || (has_times && read_booking_times(inners->pdata[i], &other) &&
                                       other.start == own.start && other.end == own.end);
    }
    return together;
}

/* The last that has been read was refused. The ledger must be as it was before the atomic. */
static void revise_offers(struct call *call, const json_t *requests, GPtrArray *inners,
                          struct offers *offers, json_t *refusal)
{
    const struct failure first = *call->failure;
    size_t refused = inners->len - 1;
    bool named_reservation = *offers->reservation.text;
    while (inners->len < json_array_size(requests))
        read_next(call, requests, inners);
    g_autofree bool *together = find_companions(inners, refused);
    *call->failure = first;
    if (!offers_revise(call->ledger,
                       &(struct request_group){inners->len, refused, together, run_again, inners},
                       offers))
        failure_set(call->failure, FAILURE_UNAVAILABLE,
                    "the database failed while offers were sought");
    json_t *object = put_offers(refusal, offers);
    if (named_reservation && !*offers->reservation.text)
        put(object, "reservation", json_null());
    g_autoptr(json_t) covered = json_array();
    for (guint i = 0; i < inners->len; i++)
        if (together[i])
            json_array_append_new(covered, json_integer(i));
    if (json_array_size(covered) > 1 && (offers->end != NEVER || offers->start != NEVER))
        json_object_set(object, "covers", covered);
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
static bool tally_answer(struct call *call, const struct operation *operation, json_t *reply,
                         size_t *values)
{
    if (operation->access != ACCESS_WRITE)
        *values += count_values(reply);
    else
        reply_charge(call, reply);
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
    g_autoptr(GPtrArray) inners = g_ptr_array_new_with_free_func(free_inner);
    size_t values = 0;
    for (size_t i = 0; i < json_array_size(args->requests); i++) {
        struct inner_request *inner = read_next(call, args->requests, inners);
        struct call own = inner->call;
        struct offers offers = no_offers;
        json_t *answer = append_object(replies);
        own.offers = &offers;
        put_flag(answer, "ok", true);
        if (inner->operation && inner->operation->run(&own, &inner->args, answer) &&
            tally_answer(call, inner->operation, answer, &values))
            continue;
        if (call->failure->code == FAILURE_REFUSED && json_object_get(answer, "offers")) {
            ledger_undo_to(call->ledger, mark);
            revise_offers(call, args->requests, inners, &offers, answer);
        }
        json_object_update(reply, answer);
        put_number(reply, "index", (int64_t)i);
        return failed_in(call->failure, "request %zu", i + 1);
    }
    json_object_set(reply, "replies", replies);
    return true;
}
