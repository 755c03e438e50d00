#include "server/yarn/definition.h"

#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/ranges.h"
#include "base/rrule.h"
#include "base/size.h"

#define SHORTEST_PERIOD (HOUR * MILLISECONDS)
#define LONGEST_PERIOD (DAY * MILLISECONDS)

enum {
    LONGEST_NAME = 4096 /* bytes */
};

/* By YARN's number for each interpreter. */
static const char *const modes[] = {"any", "all", "order", "order_no_gap"};

void yarn_definition_clear(struct yarn_definition *definition)
{
    g_free(definition->name);
    g_clear_pointer(&definition->stages, g_array_unref);
    *definition = (struct yarn_definition){0};
}

static bool read_within(const json_t *object, const char *key, int64_t least, int64_t most,
                        int64_t *number, struct failure *failure)
{
    return yarn_read_number(object, key, number, failure) &&
           ((*number >= least && *number <= most) ||
            invalid(failure, "%s: it must be from %" PRId64 " to %" PRId64, key, least, most));
}

/* Of YARN's further types of resource, only GPUs are counted. */
static bool read_gpus(const json_t *capability, int64_t *gpus, struct failure *failure)
{
    g_autoptr(json_t) list =
        yarn_read_list(json_object_get(capability, "resourceInformations"), "resourceInformation");
    *gpus = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (g_strcmp0(text_of(json_array_get(list, i), "name"), YARN_GPUS) == 0)
            return read_within(json_array_get(list, i), "value", 0, MAX_PER_NODE, gpus, failure) ||
                   failed_in(failure, YARN_GPUS);
    return true;
}

static bool read_stage(const json_t *request, struct yarn_stage *stage, struct failure *failure)
{
    const json_t *capability = json_object_get(request, "capability");
    if (!json_is_object(request))
        return invalid(failure, "it must be an object");
    if (!capability || json_is_null(capability))
        return failed(failure, FAILURE_UNAVAILABLE, "capability is missing");
    if (!json_is_object(capability))
        return invalid(failure, "capability: it must be an object with memory and vCores");
    if (!read_within(capability, "memory", 0, INT32_MAX, &stage->memory, failure) ||
        !read_within(capability, "vCores", 0, MAX_PER_NODE, &stage->cores, failure) ||
        !read_gpus(capability, &stage->gpus, failure) ||
        !read_within(request, "num-containers", 1, MAX_SLOTS, &stage->containers, failure) ||
        !read_within(request, "min-concurrency", 1, MAX_SLOTS, &stage->gang, failure) ||
        !read_within(request, "duration", 1, MAX_TIME * MILLISECONDS, &stage->duration, failure))
        return false;
    return stage->containers % stage->gang == 0 ||
           invalid(failure,
                   "num-containers: %" PRId64 " is no multiple of the min-concurrency, %" PRId64,
                   stage->containers, stage->gang);
}

static bool read_requests(const json_t *requests, struct yarn_definition *definition,
                          struct failure *failure)
{
    g_autoptr(json_t) list = yarn_read_list(requests, "reservation-request");
    size_t count = json_array_size(list);
    if (count == 0 || count > MAX_STAGES)
        return invalid(failure,
                       "reservation-requests: it must have from 1 to %d of "
                       "reservation-request",
                       MAX_STAGES);
    if (!yarn_read_number(requests, "reservation-request-interpreter", &definition->interpreter,
                          failure))
        return false;
    if ((uint64_t)definition->interpreter >= G_N_ELEMENTS(modes))
        return failed(failure, FAILURE_UNAVAILABLE,
                      "reservation-request-interpreter: it must be 0 (any), 1 (all), 2 (in order) "
                      "or 3 (in order, with no gap)");
    definition->stages = g_array_new(FALSE, FALSE, sizeof(struct yarn_stage));
    int64_t containers = 0;
    for (size_t i = 0; i < count; i++) {
        struct yarn_stage stage;
        if (!read_stage(json_array_get(list, i), &stage, failure))
            return failed_in(failure, "reservation-request %zu", i + 1);
        g_array_append_val(definition->stages, stage);
        containers += stage.containers;
    }
    return containers <= MAX_SLOTS ||
           invalid(failure, "num-containers: there are more than the limit of %d in all",
                   MAX_SLOTS);
}

static bool check_window(const struct yarn_definition *definition, struct failure *failure)
{
    int64_t period = definition->period;
    if (definition->deadline <= definition->arrival)
        return invalid(failure, "deadline: it must be after the arrival");
    if (period == 0)
        return true;
    if (LONGEST_PERIOD % period != 0 || period % SHORTEST_PERIOD != 0)
        return invalid(failure, "recurrence-expression: it must be 0, or 1, 2, 3, 4, 6, 8, 12 or "
                                "24 hours in milliseconds");
    return definition->deadline - definition->arrival <= period ||
           invalid(failure, "recurrence-expression: it is shorter than the time from the arrival "
                            "to the deadline");
}

bool yarn_definition_read(const json_t *parent, struct yarn_definition *definition,
                          struct failure *failure)
{
    const json_t *object = json_object_get(parent, "reservation-definition");
    const char *name = NULL;
    if (!json_is_object(object))
        return invalid(failure, "reservation-definition: it is missing, or is not an object");
    if (!read_requests(json_object_get(object, "reservation-requests"), definition, failure) ||
        !read_within(object, "arrival", 0, MAX_TIME * MILLISECONDS, &definition->arrival,
                     failure) ||
        !read_within(object, "deadline", 1, INT64_MAX, &definition->deadline, failure) ||
        !read_within(object, "recurrence-expression", 0, LONGEST_PERIOD, &definition->period,
                     failure) ||
        !yarn_read_number(object, "priority", &definition->priority, failure) ||
        !yarn_read_text(object, "reservation-name", &name, failure))
        return false;
    if (name && strlen(name) > LONGEST_NAME)
        return invalid(failure, "reservation-name: it is longer than the limit of %d bytes",
                       LONGEST_NAME);
    definition->name = g_strdup(name);
    return check_window(definition, failure);
}

void yarn_definition_put(json_t *parent, const struct yarn_definition *definition)
{
    json_t *object = put_object(parent, "reservation-definition");
    yarn_put_number(object, "arrival", definition->arrival);
    yarn_put_number(object, "deadline", definition->deadline);
    g_autoptr(json_t) list = json_array();
    FOR_EACH (const struct yarn_stage, stage, definition->stages) {
        json_t *request = append_object(list);
        yarn_put_resource(request, "capability", stage->memory, stage->cores, stage->gpus);
        yarn_put_number(request, "min-concurrency", stage->gang);
        yarn_put_number(request, "num-containers", stage->containers);
        yarn_put_number(request, "duration", stage->duration);
    }
    json_t *requests = put_object(object, "reservation-requests");
    yarn_put_number(requests, "reservation-request-interpreter", definition->interpreter);
    yarn_put_list(requests, "reservation-request", list);
    if (definition->name)
        put_text(object, "reservation-name", definition->name);
    yarn_put_number(object, "priority", definition->priority);
    yarn_put_number(object, "recurrence-expression", definition->period);
}

bool yarn_definition_equal(const struct yarn_definition *a, const struct yarn_definition *b)
{
    g_autoptr(json_t) first = json_object();
    g_autoptr(json_t) second = json_object();
    yarn_definition_put(first, a);
    yarn_definition_put(second, b);
    return json_equal(first, second);
}

static int64_t seconds_up(int64_t milliseconds)
{
    return (milliseconds + MILLISECONDS - 1) / MILLISECONDS;
}

static void put_stage(json_t *object, const struct yarn_stage *stage, bool counts_memory)
{
    put_number(object, "slots", stage->containers);
    put_number(object, "gang", stage->gang);
    put_number(object, "duration", seconds_up(stage->duration));
    json_t *slot = put_object(object, "slot");
    put_number(slot, "cores", MAX(stage->cores, 1));
    if (stage->gpus > 0)
        put_number(slot, "gpus", stage->gpus);
    if (counts_memory && stage->memory > 0)
        put_text(slot, "memory", short_text_of("%" PRId64 "M", stage->memory).text);
}

json_t *yarn_definition_terms(const struct yarn_definition *definition, int64_t now,
                              bool counts_memory)
{
    json_t *terms = json_object();
    int64_t arrival = seconds_up(definition->arrival);
    int64_t deadline = definition->deadline / MILLISECONDS;
    /* Clients write "no deadline" as the largest number, and any earlier one meets that. */
    if (definition->period == 0 && arrival < instant_horizon(now))
        deadline = MIN(deadline, instant_horizon(now));
    put_number(terms, "arrival", arrival);
    put_number(terms, "deadline", deadline);
    put_text(terms, "tz", "UTC");
    put_text(terms, "mode", modes[definition->interpreter]);
    json_t *stages = put_list(terms, "stages");
    FOR_EACH (const struct yarn_stage, stage, definition->stages)
        put_stage(append_object(stages), stage, counts_memory);
    if (definition->period == LONGEST_PERIOD)
        put_text(terms, "repeat", "FREQ=DAILY");
    else if (definition->period > 0)
        put_text(
            terms, "repeat",
            short_text_of("FREQ=HOURLY;INTERVAL=%" PRId64, definition->period / SHORTEST_PERIOD)
                .text);
    return terms;
}

static struct yarn_stage stage_of(const json_t *stage, const json_t *origin)
{
    const json_t *slot = json_object_get(stage, "slot");
    bool whole = number_of(stage, "nodes") > 0;
    struct yarn_stage made = {
        .memory = whole ? number_of(origin, "node_mebibytes") : 0,
        .cores = whole ? number_of(origin, "node_cores") : MAX(1, number_of(slot, "cores")),
        .containers =
            number_of(stage, "nodes") + number_of(stage, "slots") + number_of(stage, "cores"),
        .gang = number_of(stage, "gang"),
        .duration = number_of(stage, "duration") * MILLISECONDS,
    };
    if (text_of(slot, "memory"))
        memory_parse(text_of(slot, "memory"), &made.memory, &(struct failure){0});
    return made;
}

/* A rule that YARN has no period for is shown a window at a time. */
static int64_t period_of(const char *text)
{
    struct rrule rule;
    if (!text || strstr(text, ";BY") || !rrule_parse(text, &rule, &(struct failure){0}) ||
        rule.frequency > FREQ_WEEKLY)
        return 0;
    const int64_t units[] = {[FREQ_HOURLY] = HOUR, [FREQ_DAILY] = DAY, [FREQ_WEEKLY] = 7 * DAY};
    return units[rule.frequency] * rule.interval * MILLISECONDS;
}

void yarn_definition_follow(struct yarn_definition *definition, const json_t *contract)
{
    definition->arrival = MIN(time_of(contract, "arrival"), MAX_TIME) * MILLISECONDS;
    definition->deadline = MIN(time_of(contract, "deadline"), MAX_TIME) * MILLISECONDS;
    definition->period = period_of(text_of(contract, "repeat"));
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        if (g_str_equal(modes[i], text_of(contract, "mode")))
            definition->interpreter = (int64_t)i;
    g_array_set_size(definition->stages, 0);
    for (size_t i = 0; i < count_of(contract, "stages"); i++) {
        struct yarn_stage stage =
            stage_of(item_of(contract, "stages", i), json_object_get(contract, "yarn"));
        g_array_append_val(definition->stages, stage);
    }
}
