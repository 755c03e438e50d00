#include "api/render/reply.h"

#include "base/instant.h"
#include "base/size.h"

void put_ratio(json_t *object, const char *key, area amount, int64_t unit)
{
    area millionths = (amount * MILLION + (amount < 0 ? -unit : unit) / 2) / unit;
    bool whole = millionths % MILLION == 0 && millionths / MILLION <= INT64_MAX;
    put(object, key,
        whole ? json_integer((json_int_t)(millionths / MILLION))
              : json_real((double)millionths / (double)MILLION));
}

void append_id(json_t *list, const char *project, const char *name)
{
    struct promise_id id;
    promise_id_set(&id, project, name);
    append_text(list, id.text);
}

struct short_text unit_name(const char *unit)
{
    g_autofree char *lower = g_strdelimit(g_ascii_strdown(unit, -1), "-", '_');
    return g_str_equal(unit, "MiB") ? short_text_of("memory") : short_text_of("%ss", lower);
}

const char *const resource_names[] = {"cores", "memory", "gpus"};

void put_unit(json_t *object, const struct terms *terms)
{
    if (terms_partial(terms))
        put_text(object, "unit", unit_name(terms_in_gpus(terms) ? "GPU" : unit_of(terms)).text);
}

void put_size(json_t *object, const struct terms *terms, int64_t count)
{
    if (!terms_partial(terms)) {
        put_number(object, "nodes", count);
        return;
    }
    struct shape shape = terms->details->slot;
    put_unit(object, terms);
    put_number(object, "cores", count * shape.cores);
    if (shape.gpus)
        put_number(object, "gpus", count * shape.gpus);
    if (terms->details->sizing == SIZING_SPREAD_GPUS)
        put_flag(object, "spread", true);
    put_number(object, "slots", count);
    json_t *slot = put_object(object, "slot");
    put_number(slot, "cores", shape.cores);
    if (shape.mebibytes)
        put_text(slot, "memory", memory_text(shape.mebibytes).text);
    if (shape.gpus)
        put_number(slot, "gpus", shape.gpus);
}

void put_in_gpus(json_t *object, int64_t gpus)
{
    put_text(object, "unit", "gpus");
    put_number(object, "gpus", gpus);
}

void put_terms(json_t *object, const struct terms *terms)
{
    put_time(object, "start", terms->start);
    put_time(object, "end", terms->end);
    put_size(object, terms, terms->count);
}

void put_parts(json_t *reply, json_t *parts)
{
    json_object_update(reply, json_array_get(parts, 0));
    int64_t revision = 1;
    for (size_t i = 0; i < json_array_size(parts); i++)
        revision += number_of(json_array_get(parts, i), "revision") - 1;
    put_number(reply, "revision", revision);
    if (json_array_size(parts) > 1)
        put(reply, "parts", parts);
    else
        json_decref(parts);
}

void reply_warn(json_t *reply, const char *warning)
{
    json_t *warnings = json_object_get(reply, "warnings");
    append_text(warnings ? warnings : put_list(reply, "warnings"), warning);
}

json_t *reply_of_failure(const struct failure *failure, json_t *details)
{
    json_t *reply = json_object();
    put_flag(reply, "ok", false);
    put_text(reply, "error", failure_code_name(failure->code));
    put_text(reply, "message", failure->message);
    if (details && failure->code == FAILURE_REFUSED)
        json_object_update_missing(reply, details);
    else if (json_object_get(details, "index"))
        json_object_set(reply, "index", json_object_get(details, "index"));
    return reply;
}
