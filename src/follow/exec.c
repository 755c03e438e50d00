/* The back end that speaks the verbs to a program, in the JSON lines of docs/follow-exec.md. */
#include <stdlib.h>

#include "follow/desired.h"
#include "follow/process.h"

enum {
    PROTOCOL = 1
};

struct exec {
    struct backend backend;
    char *program;
    struct dialogue *dialogue; /* NULL until it is needed, and after it has failed */
    json_t *seen;              /* the observation whose nodes have been read, but not its work */
    json_t *usages;            /* how to submit to each hold, by its name */
};

static void destroy(struct backend *backend)
{
    struct exec *exec = (struct exec *)backend;
    dialogue_close(exec->dialogue);
    json_decref(exec->seen);
    g_free(exec->program);
    json_decref(exec->usages);
    g_free(exec);
}

/* Takes over the request. The caller owns the answer, which is NULL unless it is ok. */
static json_t *ask(struct backend *backend, json_t *request, struct failure *failure)
{
    struct exec *exec = (struct exec *)backend;
    char *line = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    exec->dialogue = exec->dialogue ? exec->dialogue : dialogue_open(exec->program, failure);
    g_autofree char *text = exec->dialogue ? dialogue_ask(exec->dialogue, line, failure) : NULL;
    free(line);
    g_autoptr(json_t) answer = text ? json_loads(text_after_bom(text), 0, NULL) : NULL;
    if (flag_of(answer, "ok"))
        return g_steal_pointer(&answer);
    if (json_is_false(json_object_get(answer, "ok"))) {
        int known = text_index(text_of(answer, "error") ? text_of(answer, "error") : "",
                               (const char *const[]){"refused", "unavailable", NULL});
        static const enum failure_code codes[] = {FAILURE_INVALID, FAILURE_REFUSED,
                                                  FAILURE_UNAVAILABLE};
        failure_set(failure, codes[known + 1], "%s",
                    text_of(answer, "message") ? text_of(answer, "message")
                                               : "no, with no message");
        return NULL;
    }
    if (text)
        failure_set(failure, FAILURE_UNAVAILABLE, "its answer is no JSON object with \"ok\": %s",
                    quote(text).text);
    dialogue_close(g_steal_pointer(&exec->dialogue));
    return NULL;
}

static bool tell(struct step *step, json_t *request)
{
    g_autoptr(json_t) answer = ask(step->backend, request, step->failure);
    return answer != NULL;
}

static json_t *observe(struct backend *backend, struct failure *failure)
{
    return ask(backend, json_pack("{ss si}", "verb", "observe", "protocol", PROTOCOL), failure);
}

static bool unpack(const json_t *item, struct failure *failure, const char *format, ...)
{
    json_error_t error;
    va_list values;
    va_start(values, format);
    int status = json_vunpack_ex((json_t *)item, &error, 0, format, values);
    va_end(values);
    return status == 0 || invalid(failure, "%s", error.text);
}

/* A list of names, as one with commas. */
static bool read_labels(struct cluster *cluster, const json_t *item, const char *key,
                        const char **labels, struct failure *failure)
{
    const json_t *value = json_object_get(item, key);
    g_autoptr(GString) list = g_string_new(NULL);
    bool ok = !value || json_is_array(value);
    for (size_t i = 0; ok && i < json_array_size(value); i++) {
        const char *label = json_string_value(json_array_get(value, i));
        ok = label && !strchr(label, ',');
        g_string_append_printf(list, "%s,", ok ? label : "");
    }
    *labels = cluster_list(cluster, list->str);
    return ok || invalid(failure, "%s must be a list of names without commas", key);
}

static bool read_node(struct cluster *cluster, const json_t *item, bool counted_pool,
                      struct failure *failure)
{
    const char *name = NULL;
    json_int_t cores = 1, mebibytes = 0, gpus = 0, count = 0, down = 0;
    int is_down = 0;
    if (!unpack(item, failure, "{ss s?I s?I s?I}", "name", &name, "cores", &cores, "memory_mib",
                &mebibytes, "gpus", &gpus) ||
        !(counted_pool ? unpack(item, failure, "{sI s?I}", "nodes", &count, "down", &down)
                       : unpack(item, failure, "{s?b}", "down", &is_down)))
        return false;
    if (mebibytes < 0 || mebibytes > MAX_MEBIBYTES || gpus < 0 || gpus > MAX_PER_NODE || down < 0 ||
        down > count || (counted_pool && count < 1))
        return invalid(failure, "%s has no likely size", quote(name).text);
    struct node node = {.name = cluster_text(cluster, name),
                        .shape = {cores, mebibytes, gpus},
                        .count = count,
                        .down = down + is_down,
                        .threads = 1,
                        .gpu_model = cluster_text(cluster, text_of(item, "gpu_model"))};
    return read_labels(cluster, item, "features", &node.features, failure) &&
           cluster_add_node(cluster, node, failure);
}

static bool observe_nodes(struct backend *backend, struct cluster *cluster, struct failure *failure)
{
    static const char *const lists[] = {"nodes", "pools"};
    struct exec *exec = (struct exec *)backend;
    json_decref(exec->seen);
    exec->seen = observe(backend, failure);
    const char *name = NULL;
    int ahead = 0;
    if (!exec->seen ||
        !unpack(exec->seen, failure, "{ss s?b}", "cluster", &name, "ahead", &ahead) ||
        !text_check_name(name, failure))
        return false;
    g_strlcpy(cluster->name, name, sizeof cluster->name);
    const char *holds = NULL;
    if (!read_labels(cluster, exec->seen, "holds", &holds, failure))
        return false;
    backend->can = (struct capabilities){ahead, list_has(holds, "gpus"), list_has(holds, "memory")};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++)
        for (size_t i = 0; i < count_of(exec->seen, lists[list]); i++)
            if (!read_node(cluster, item_of(exec->seen, lists[list], i), list == 1, failure))
                return failed_in(failure, "%s: item %zu", lists[list], i + 1);
    return true;
}

/* {"n01": 8, "n02": 4}, of the member of a node's shape at this offset. The caller unrefs the
 * ranges. */
static GArray *read_amounts(const struct cluster *cluster, const json_t *item, const char *key,
                            size_t member, struct failure *failure)
{
    json_t *object = json_object_get(item, key);
    g_autoptr(GArray) amounts = ranges_new();
    const char *name = NULL;
    json_t *value = NULL;
    bool ok = json_is_object(object) || (!object && member != offsetof(struct shape, cores)) ||
              invalid(failure, "%s must be an object, such as {\"n01\": 8}", key);
    json_object_foreach (object, name, value) {
        int64_t number = cluster_number(cluster, name);
        int64_t count = json_is_integer(value) ? json_integer_value(value) : -1;
        const struct node *node = number < 0 ? NULL : cluster_node(cluster, number);
        ok = ok && (node || invalid(failure, "there is no node or pool %s", quote(name).text)) &&
             ((count >= 0 &&
               count <= G_STRUCT_MEMBER(int64_t, &node->shape, member) * MAX(node->count, 1)) ||
              invalid(failure, "%s: %s doesn't have that number", key, quote(name).text));
        if (ok && count > 0)
            g_array_append_vals(amounts, &(struct range){number, number + 1, count}, 1);
    }
    ranges_tidy(amounts);
    return ok ? g_steal_pointer(&amounts) : NULL;
}

/* Fills the job's cores, GPUs and memory. Clear it either way. */
static bool read_resources(const struct cluster *cluster, const json_t *item, struct job *job,
                           struct failure *failure)
{
    return (job->cores =
                read_amounts(cluster, item, "cores", offsetof(struct shape, cores), failure)) &&
           (job->gpus =
                read_amounts(cluster, item, "gpus", offsetof(struct shape, gpus), failure)) &&
           (job->mebibytes = read_amounts(cluster, item, "memory_mib",
                                          offsetof(struct shape, mebibytes), failure));
}

/* Each is left as it is if it is missing or null. */
static bool read_times(const json_t *item, int64_t *start, int64_t *end, struct failure *failure)
{
    static const char *const keys[] = {"start", "end"};
    int64_t *times[] = {start, end};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const json_t *value = json_object_get(item, keys[i]);
        if (!value || json_is_null(value))
            continue;
        *times[i] = json_is_integer(value) ? json_integer_value(value) : -1;
        if (*times[i] < 0 || *times[i] > MAX_TIME)
            return invalid(failure, "%s must be in seconds since 1970", keys[i]);
    }
    return true;
}

static bool read_job(struct cluster *cluster, const json_t *item, struct failure *failure)
{
    const char *id = NULL;
    int pending = 0;
    struct job job = {.end = NEVER};
    if (!unpack(item, failure, "{ss s?b}", "id", &id, "pending", &pending) ||
        !text_check_name(id, failure) || !read_times(item, &job.start, &job.end, failure) ||
        (!pending && !read_resources(cluster, item, &job, failure))) {
        job_clear(&job);
        return false;
    }
    job.id = job.name = cluster_text(cluster, id);
    job.user = cluster_text(cluster, text_of(item, "user"));
    job.account = cluster_text(cluster, text_of(item, "project"));
    job.holds = cluster_text(cluster, text_of(item, "reservation"));
    job.running = !pending;
    g_array_append_val(cluster->jobs, job);
    return true;
}

static bool read_hold(struct cluster *cluster, const json_t *item, struct failure *failure)
{
    const char *name = NULL;
    __attribute__((cleanup(job_clear))) struct job has = {0};
    if (!unpack(item, failure, "{ss}", "name", &name) ||
        !read_resources(cluster, item, &has, failure))
        return false;
    struct hold *hold = hold_create(name);
    ranges_add(hold->gpus, has.gpus);
    ranges_add(hold->mebibytes, has.mebibytes);
    hold_set_cores(hold, g_steal_pointer(&has.cores));
    hold->whole = cluster_fills_nodes(cluster, hold->cores);
    hold->maintenance = flag_of(item, "maintenance");
    g_autoptr(json_t) access = access_from(item);
    hold->access = json_object_size(access) > 0 ? g_steal_pointer(&access) : NULL;
    g_ptr_array_add(cluster->holds, hold);
    return read_times(item, &hold->start, &hold->end, failure);
}

/* A list that is left out is never taken for an empty one. */
static bool observe_work(struct backend *backend, struct cluster *cluster, struct failure *failure)
{
    struct exec *exec = (struct exec *)backend;
    g_autoptr(json_t) seen = exec->seen ? g_steal_pointer(&exec->seen) : observe(backend, failure);
    if (!seen || !unpack(seen, failure, "{s[*] s[*]}", "jobs", "reservations"))
        return seen && failed_in(failure, "jobs and reservations must both be lists");
    for (size_t i = 0; i < count_of(seen, "jobs"); i++)
        if (!read_job(cluster, item_of(seen, "jobs", i), failure))
            return failed_in(failure, "jobs: item %zu", i + 1);
    json_object_clear(exec->usages);
    for (size_t i = 0; i < count_of(seen, "reservations"); i++) {
        const json_t *item = item_of(seen, "reservations", i);
        if (!read_hold(cluster, item, failure))
            return failed_in(failure, "reservations: item %zu", i + 1);
        put_text(exec->usages, text_of(item, "name"), text_of(item, "submit"));
    }
    return true;
}

static void put_amounts(json_t *request, const char *key, const struct cluster *cluster,
                        const GArray *amounts)
{
    json_t *object = put_object(request, key);
    FOR_EACH (const struct range, range, amounts)
        for (int64_t node = range->first; node < range->stop; node++)
            put_number(object, cluster_node(cluster, node)->name, range->each);
}

static json_t *request_for(const struct cluster *cluster, const char *verb, const struct hold *hold)
{
    json_t *request =
        json_pack("{ss ss sI}", "verb", verb, "name", hold->name, "start", (json_int_t)hold->start);
    put(request, "end", hold->end == NEVER ? json_null() : json_integer(hold->end));
    put_amounts(request, "cores", cluster, hold->cores);
    if (hold->gpus->len > 0)
        put_amounts(request, "gpus", cluster, hold->gpus);
    if (hold->mebibytes->len > 0)
        put_amounts(request, "memory_mib", cluster, hold->mebibytes);
    put_flag(request, "maintenance", hold->maintenance);
    json_object_update(request, hold->access);
    return request;
}

static bool create(struct step *step, const struct hold *hold)
{
    return tell(step, request_for(step->cluster, "create", hold));
}

static bool resize(struct step *step, const struct hold *old, const struct hold *hold)
{
    (void)old;
    return tell(step, request_for(step->cluster, "resize", hold));
}

static bool remove_hold(struct step *step, const struct hold *hold)
{
    return tell(step, json_pack("{ss ss}", "verb", "remove", "name", hold->name));
}

static bool move(struct step *step, const GPtrArray *jobs, const char *holds)
{
    for (guint i = 0; i < jobs->len; i++)
        if (!tell(step, json_pack("{ss ss ss?}", "verb", "move", "job",
                                  ((const struct job *)jobs->pdata[i])->id, "to", holds)))
            return false;
    return true;
}

static char *usage(struct step *step, const char *holds, const struct desired_hold *first)
{
    (void)holds;
    return g_strdup(text_of(((const struct exec *)step->backend)->usages, first->hold->name));
}

struct backend *exec_backend(const char *program)
{
    static const struct verbs verbs = {
        .destroy = destroy,
        .observe_nodes = observe_nodes,
        .observe_work = observe_work,
        .create = create,
        .resize = resize,
        .remove = remove_hold,
        .move = move,
        .usage = usage,
    };
    struct exec *exec = g_new0(struct exec, 1);
    exec->program = g_strdup(program);
    exec->usages = json_object();
    exec->backend = (struct backend){.verbs = &verbs, .title = exec->program};
    return &exec->backend;
}
