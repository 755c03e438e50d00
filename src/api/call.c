#include "api/call.h"

#include "base/when.h"

#include "api/operations.h"
#include "base/json.h"
#include <inttypes.h>

static struct time_request times_of(const struct args *args)
{
    return (struct time_request){args->start, args->end, args->duration};
}

bool args_have_size(const struct args *args)
{
    return args->nodes.given || args->cores.given || args->gpus.given || args->slots.given ||
           args->slot || args->on || args->per_node || args->add || args->remove;
}

static bool size_request_read(struct call *call, const struct args *args, struct size_request *size)
{
    struct args slot = {0};
    bool gpus = args->gpus.given;
    if (args->nodes.given + (args->cores.given || gpus) + args->slots.given > 1)
        return invalid(call->failure, "give only one of nodes, cores, gpus and slots");
    if (gpus && args->slot)
        return invalid(call->failure, "slot goes with slots; gpus takes cores and memory");
    if (args->memory.given && !gpus)
        return invalid(call->failure,
                       "memory goes with gpus; otherwise give slots, and a slot that has it");
    if (args->spread.value && !gpus && args->unit.value != UNIT_GPUS)
        return invalid(call->failure, "spread goes with gpus");
    if (gpus && args->cores.given && args->cores.value == 0)
        return invalid(call->failure, "cores: GPUs need at least 1");
    if (args->slot &&
        !fields_read_all(slot_fields, args->slot, &call->moment, &slot, call->failure))
        return failed_in(call->failure, "slot");
    *size = (struct size_request){
        .count =
            gpus ? args->gpus.value : args->nodes.value + args->cores.value + args->slots.value,
        .on = node_list_new(args->on),
        .per_node = node_list_new(args->per_node),
        .add = node_list_new(args->add),
        .remove = node_list_new(args->remove),
        .spread = args->spread.value,
        .cores = gpus ? args->cores.value : 0,
        .mebibytes = args->memory.value,
        .reservation = args->reservation.name ? &args->reservation : NULL,
    };
    if (gpus)
        size->unit = SIZE_GPUS;
    else if (args->nodes.given || args->cores.given)
        size->unit = args->nodes.given ? SIZE_NODES : SIZE_CORES;
    else if (args->slots.given)
        size->unit = SIZE_SLOTS;
    if (args->slot)
        size->slot = (struct shape){MAX(slot.cores.value, 1), slot.memory.value, slot.gpus.value};
    return true;
}

static bool read_stages(struct call *call, const json_t *list, GArray *stages)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct args args = {0};
        struct stage_request stage = {0};
        if (!fields_read_all(stage_fields, json_array_get(list, i), &call->moment, &args,
                             call->failure) ||
            !size_request_read(call, &args, &stage.size))
            return failed_in(call->failure, "stages: item %zu", i + 1);
        stage.duration = args.duration;
        stage.gang = args.gang;
        g_array_append_val(stages, stage);
    }
    return true;
}

static char *lines_of(const json_t *names)
{
    GString *text = names ? g_string_new(NULL) : NULL;
    for (size_t i = 0; i < json_array_size(names); i++)
        g_string_append_printf(text, "%s%s", i ? "\n" : "",
                               json_string_value(json_array_get(names, i)));
    return text ? g_string_free(text, FALSE) : NULL;
}

bool call_read_occurrence(struct call *call, const struct args *args, struct number *occurrence)
{
    *occurrence = args->occurrence.given ? args->occurrence : args->id.occurrence;
    return !args->occurrence.given || !args->id.occurrence.given ||
           invalid(call->failure, "occurrence: the id names one already");
}

static bool read_except(struct call *call, const json_t *list, GArray *stretches)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct span stretch = {0};
        if (!when_parse_stretch(json_string_value(json_array_get(list, i)), call->moment.now,
                                call->moment.zone, &stretch.start, &stretch.end, call->failure))
            return failed_in(call->failure, "except");
        if (stretch.start == NEVER)
            return invalid(call->failure, "except: 'never' is no date");
        g_array_append_val(stretches, stretch);
    }
    return true;
}

bool change_request_read(struct call *call, const struct args *args, struct change_request *request)
{
    *request = (struct change_request){
        .id = args->id.name ? &args->id : NULL,
        .pool = args->pool,
        .project = args->project,
        .name = args->name,
        .kind = (enum kind)args->kind.value,
        .times = times_of(args),
        .contract = {args->stages ? g_array_new(FALSE, FALSE, sizeof(struct stage_request)) : NULL,
                     args->gang, args->arrival, args->deadline, args->mode, args->prefer,
                     args->fixed},
        .repeat = args->repeat,
        .qos = args->qos,
        .note = args->note,
        .expansion = g_new0(struct expansion, 1),
        .reservation = args->reservation.name ? &args->reservation : NULL,
        .lists = {lines_of(args->users), lines_of(args->groups), lines_of(args->accounts)},
        .except = json_array_size(args->except) > 0 ? spans_new() : NULL,
        .restore = args->restore.value,
        .exempt = args->policy.exempt,
        .flexible = args->flexible.value,
        .asap = args->asap.value,
        .fixes_start = args->asap.given && !args->asap.value,
        .waitlist = args->waitlist.value,
        .preemptible = args->preemptible.value,
        .lend = args->lend,
        .first_available = args->first_available.value,
        .skip_conflicts = args->skip_conflicts.value,
    };
    if (!call_read_occurrence(call, args, &request->occurrence))
        return false;
    if (request->restore && !request->occurrence.given)
        return invalid(call->failure, "restore: give the occurrence that was skipped");
    return read_except(call, args->except, request->except) &&
           size_request_read(call, args, &request->size) &&
           read_stages(call, args->stages, request->contract.stages);
}

GArray *call_find(struct call *call, const struct args *args)
{
    return call_lookup(call, &args->id, args->pool);
}

GArray *call_parts(struct call *call, const struct args *args)
{
    return call_unfinished(call, &args->id, args->pool);
}

bool call_has_revision(struct call *call, const struct args *args, int64_t revision, json_t *reply)
{
    if (!args->if_revision.given || args->if_revision.value == revision)
        return true;
    put_text(reply, "reason", "changed");
    put_number(reply, "revision", revision);
    return failed(call->failure, FAILURE_REFUSED,
                  "'%s/%s' has changed: its revision is %" PRId64 ", not %" PRId64
                  "; look at it again",
                  args->id.project, args->id.name, revision, args->if_revision.value);
}

int64_t revision_of_parts(const GArray *parts)
{
    int64_t revision = 1;
    FOR_EACH (const struct promise_ref, part, parts)
        revision += part->promise->terms.revision - 1;
    return revision;
}

bool call_read_end(struct call *call, const struct args *args, int64_t start, int64_t *end)
{
    struct time_request times = times_of(args);
    return times_read_end(call, &times, start, end);
}

bool call_new_times(struct call *call, const struct args *args, bool endless, struct terms *terms)
{
    struct time_request times = times_of(args);
    return times_for_new(call, &times, endless, terms);
}

bool call_visible_projects(struct call *call, GHashTable **projects)
{
    *projects = call->role == ROLE_MEMBER ? call_projects(call) : NULL;
    return call->role != ROLE_MEMBER || *projects;
}
