#include "follow/desired.h"

#include <string.h>

#include "base/sorted.h"
#include "count/calendar.h"
#include "follow/names.h"
#include "follow/observed.h"

static void destroy_desired(void *item)
{
    struct desired_hold *target = item;
    hold_destroy(target->hold);
    g_ptr_array_unref(target->partitions);
    g_array_unref(target->unheld);
    g_free(target->stem);
    g_free(target->shortfall);
    g_free(target->remark);
    g_free(target->awaiting);
    g_free(target->reason);
    g_free(target);
}

GArray *desired_piece_cores(const struct cluster *cluster, const json_t *promise,
                            const json_t *piece)
{
    const char *hosts = text_of(piece, "nodes");
    g_autoptr(GArray) all =
        cluster_cores_of(cluster, hosts ? hosts : text_of(promise, "pool"), NULL);
    GArray *cores = ranges_new();
    FOR_EACH (const struct range, range, all) {
        for (int64_t number = range->first; number < range->stop; number++) {
            const struct node *node = cluster_node(cluster, number);
            if (!node->pool)
                continue;
            int64_t asked =
                units_for(number_of(piece, "cores") * node->shape.cores, node->pool_cores);
            ranges_append(cores, number, number + 1, MIN(asked, range->each));
        }
    }
    return cores;
}

/* What a piece has of each of these nodes' GPUs or memory. */
static void add_amounts(GArray *amounts, const GArray *cores, int64_t each)
{
    g_autoptr(GArray) more = g_array_copy((GArray *)cores);
    ranges_level(more, each);
    if (each > 0)
        ranges_add(amounts, more);
}

/* What it waits for may come free on any node that it is allowed. */
static void note_awaited(struct desired_holds *desired, const struct step *step,
                         const json_t *promise)
{
    const json_t *pool = json_object_get(step->pools, text_of(promise, "pool"));
    const char *hosts = text_of(promise, "on") ? text_of(promise, "on") : text_of(pool, "hosts");
    g_autoptr(GArray) nodes = hosts ? cluster_cores_of(step->cluster, hosts, NULL) : ranges_new();
    ranges_add(desired->awaited, nodes);
}

static void add_pieces(struct desired_holds *desired, const struct step *step,
                       const json_t *promise)
{
    int64_t now = time_of(step->plan, "now");
    bool collects = flag_of(promise, "first_available") && time_of(promise, "start") <= now &&
                    time_of(promise, "full_at") > now;
    if (collects)
        note_awaited(desired, step, promise);
    for (size_t i = 0; i < count_of(promise, "pieces"); i++) {
        const json_t *piece = item_of(promise, "pieces", i);
        int64_t start = time_of(piece, "start");
        if (start > now && (!step->backend->can.ahead || (collects && text_of(promise, "unit"))))
            continue;
        struct desired_hold *target = g_new(struct desired_hold, 1);
        *target = (struct desired_hold){
            .hold = hold_create(NULL),
            .stem = name_stem(step->backend->tag, text_of(promise, "project"),
                              text_of(promise, "name")),
            .promise = promise,
            .partitions = g_ptr_array_new(),
            .unheld = ranges_new(),
            .run = time_of(piece, "run"),
        };
        target->hold->start = start;
        target->hold->end = time_of(piece, "end");
        target->hold->maintenance = g_str_equal(text_of(promise, "kind"), "outage");
        hold_set_cores(target->hold, desired_piece_cores(step->cluster, promise, piece));
        if (target->hold->cores->len > 0 &&
            cluster_first_node(step->cluster, target->hold->cores)->licence) {
            ranges_add(target->hold->licences, target->hold->cores);
            hold_set_cores(target->hold, ranges_new());
        }
        if (step_pool_holds(step, promise, "gpus"))
            add_amounts(target->hold->gpus, target->hold->cores, number_of(piece, "gpus"));
        add_amounts(step->backend->can.memory ? target->hold->mebibytes : target->unheld,
                    target->hold->cores, number_of(piece, "memory_mib"));
        if (text_of(promise, "partition"))
            g_ptr_array_add(target->partitions, (char *)text_of(promise, "partition"));
        g_ptr_array_add(desired->all, target);
    }
}

/* Brings together those that may be one hold, the longest first. */
static int by_run(const void *first, const void *second)
{
    const struct desired_hold *a = *(const struct desired_hold *const *)first;
    const struct desired_hold *b = *(const struct desired_hold *const *)second;
    int order = strcmp(a->stem, b->stem);
    order = order ? order : compare_numbers(a->run, b->run);
    order = order ? order : compare_numbers(a->hold->start, b->hold->start);
    return order ? order : compare_numbers(b->hold->end, a->hold->end);
}

static int by_start(const void *first, const void *second)
{
    const struct hold *a = (*(const struct desired_hold *const *)first)->hold;
    const struct hold *b = (*(const struct desired_hold *const *)second)->hold;
    return a->start != b->start ? compare_numbers(a->start, b->start) : strcmp(a->name, b->name);
}

static bool same_run(const struct desired_hold *a, const struct desired_hold *b)
{
    return a->run == b->run && g_str_equal(a->stem, b->stem);
}

/* An owner's QoS is that of its nodes, and licences go along with those. */
static bool same_audience(const struct desired_hold *first, const struct desired_hold *second)
{
    static const char *const keys[] = {"qos", "kind", "users", "groups", "accounts"};
    const json_t *a = first->promise;
    const json_t *b = second->promise;
    bool of_licences = first->hold->cores->len == 0 || second->hold->cores->len == 0;
    for (size_t i = of_licences; a != b && i < G_N_ELEMENTS(keys); i++) {
        const json_t *value = json_object_get(a, keys[i]);
        if (value ? !json_equal(value, json_object_get(b, keys[i]))
                  : json_object_get(b, keys[i]) != NULL)
            return false;
    }
    return true;
}

/* A scheduler takes one model of GPU for a hold of parts of nodes, and wants some on each. */
static bool can_mix(const struct cluster *cluster, const struct desired_hold *a,
                    const struct desired_hold *b)
{
    return a->promise == b->promise || a->hold->gpus->len + b->hold->gpus->len == 0 ||
           a->hold->cores->len == 0 || b->hold->cores->len == 0 ||
           (cluster_fills_nodes(cluster, a->hold->cores) &&
            cluster_fills_nodes(cluster, b->hold->cores));
}

static bool can_join(const struct desired_holds *desired, const struct step *step,
                     const struct desired_hold *longer, const struct desired_hold *target)
{
    if (!same_run(longer, target) || longer->hold->start != target->hold->start ||
        !same_audience(longer, target) || !can_mix(step->cluster, longer, target))
        return false;
    if (target->hold->end == longer->hold->end || !step->backend->can.ahead)
        return true;
    /* Licences that it kept beyond their end might be another's by then. */
    if (target->hold->licences->len > 0)
        return false;
    struct hold tail = {
        .start = target->hold->end, .end = longer->hold->end, .cores = target->hold->cores};
    for (guint i = 0; i < desired->all->len; i++) {
        const struct desired_hold *other = desired->all->pdata[i];
        if (other != longer && holds_overlap(other->hold, &tail, 0))
            return false;
    }
    for (guint i = 0; i < step->cluster->holds->len; i++) {
        const struct hold *other = step->cluster->holds->pdata[i];
        if (!name_is_own(other->name, step->backend->tag) && holds_overlap(other, &tail, 0))
            return false;
    }
    return true;
}

void desired_fall_short(struct desired_hold *target, char *reason)
{
    g_free(target->shortfall);
    target->shortfall = reason;
}

static void give_name(struct desired_holds *desired, const struct step *step,
                      struct desired_hold *target, bool leads)
{
    int64_t now = time_of(step->plan, "now");
    g_autoptr(GString) name = g_string_new(target->stem);
    if (target->run != NEVER)
        g_string_append_printf(name, ".%s", name_stamp(target->run).text);
    if (!leads)
        g_string_append_printf(name, ".%s-%s",
                               target->hold->start > now ? name_stamp(target->hold->start).text
                                                         : "now",
                               name_stamp(target->hold->end).text);
    while (g_hash_table_contains(desired->by_name, name->str))
        g_string_append(name, ".x");
    target->hold->name = g_strdup(name->str);
    g_hash_table_insert(desired->by_name, target->hold->name, target);
}

static void join(struct desired_hold *host, const struct desired_hold *target)
{
    /* Its name and lists go by a part that has nodes. */
    if (host->hold->cores->len == 0 && target->hold->cores->len > 0)
        host->promise = target->promise;
    g_ptr_array_extend(host->partitions, target->partitions, NULL, NULL);
    ranges_add(host->unheld, target->unheld);
    ranges_add(host->hold->cores, target->hold->cores);
    ranges_add(host->hold->licences, target->hold->licences);
    ranges_add(host->hold->gpus, target->hold->gpus);
    ranges_add(host->hold->mebibytes, target->hold->mebibytes);
}

static void join_pieces(struct desired_holds *desired, const struct step *step)
{
    g_ptr_array_sort(desired->all, by_run);
    for (guint i = 0, lead = 0; i < desired->all->len;) {
        struct desired_hold *target = desired->all->pdata[i];
        lead = same_run(desired->all->pdata[lead], target) ? lead : i;
        guint host = lead;
        while (host < i && !can_join(desired, step, desired->all->pdata[host], target))
            host++;
        if (host == i) {
            give_name(desired, step, target, i++ == lead);
            continue;
        }
        join(desired->all->pdata[host], target);
        g_ptr_array_remove_index(desired->all, i);
    }
    g_ptr_array_sort(desired->all, by_start);
}

/* Where promises are in conflict, the scheduler would refuse the whole hold, or let it block the
 * other. So it does without those nodes. */
static void give_way(const struct step *step, struct desired_hold *target, const struct hold *other,
                     const char *to)
{
    struct hold *hold = target->hold;
    if (!(hold->whole || other->whole) || hold->maintenance || other->maintenance ||
        !holds_overlap(hold, other, step->cluster->now + SLACK_SECONDS))
        return;
    g_autoptr(GArray) lost = g_array_copy(hold->cores);
    ranges_keep(lost, other->cores);
    ranges_drop(hold->cores, lost);
    ranges_drop(hold->gpus, lost);
    ranges_drop(hold->mebibytes, lost);
    g_autofree char *hosts = cluster_hostlist(step->cluster, lost);
    desired_fall_short(target, g_strdup_printf("%s has %s at the same time", to, hosts));
}

static void settle_conflicts(struct desired_holds *desired, const struct step *step)
{
    for (guint i = 0; i < step->cluster->holds->len; i++) {
        const struct hold *hold = step->cluster->holds->pdata[i];
        for (guint j = 0; !name_is_own(hold->name, step->backend->tag) &&
                          !(hold->shares && hold->whole) && j < desired->all->len;
             j++)
            give_way(step, desired->all->pdata[j], hold, hold->name);
    }
    for (guint i = 0; i < desired->all->len; i++) {
        struct desired_hold *first = desired->all->pdata[i];
        for (guint j = i + 1; j < desired->all->len; j++) {
            struct desired_hold *second = desired->all->pdata[j];
            if (second->hold->start >= first->hold->end)
                break;
            if (!ranges_meet(first->hold->cores, second->hold->cores))
                continue;
            bool older = number_of(first->promise, "serial") < number_of(second->promise, "serial");
            const struct desired_hold *senior = older ? first : second;
            give_way(step, older ? second : first, senior->hold, text_of(senior->promise, "id"));
        }
    }
}

/* A hold that can't be opened to anyone still keeps its nodes. */
static bool give_access(struct step *step, struct desired_hold *target)
{
    struct hold *hold = target->hold;
    hold->access = access_from(target->promise);
    if (json_object_size(hold->access) == 0 && !hold->maintenance)
        append_text(put_list(hold->access, "accounts"), text_of(target->promise, "project"));
    if (!step->backend->verbs->restate || step->backend->verbs->restate(step, target))
        return true;
    if (step->failure->code != FAILURE_INVALID)
        return false;
    desired_fall_short(target, g_strdup(step->failure->message));
    target->closed = true;
    step->failure->code = FAILURE_NONE;
    return true;
}

void desired_init(struct desired_holds *desired)
{
    *desired = (struct desired_holds){g_ptr_array_new_with_free_func(destroy_desired),
                                      g_hash_table_new(g_str_hash, g_str_equal), ranges_new()};
}

bool desired_from_plan(struct desired_holds *desired, struct step *step)
{
    desired_init(desired);
    for (size_t i = 0; i < count_of(step->plan, "promises"); i++)
        if (!observed_is_foreign(item_of(step->plan, "promises", i)))
            add_pieces(desired, step, item_of(step->plan, "promises", i));
    join_pieces(desired, step);
    /* The back end may add to their names. */
    g_hash_table_remove_all(desired->by_name);
    for (guint i = 0; i < desired->all->len; i++) {
        struct desired_hold *target = desired->all->pdata[i];
        target->hold->whole = cluster_fills_nodes(step->cluster, target->hold->cores);
        if (!give_access(step, target))
            return false;
        g_hash_table_insert(desired->by_name, target->hold->name, target);
    }
    settle_conflicts(desired, step);
    for (guint i = 0; i < desired->all->len; i++) {
        struct desired_hold *target = desired->all->pdata[i];
        if (target->hold->cores->len + target->hold->licences->len > 0)
            continue;
        if (!target->shortfall)
            desired_fall_short(target,
                               g_strdup_printf("%s has none of its nodes", step->backend->title));
        target->impossible = true;
        g_hash_table_remove(desired->by_name, target->hold->name);
    }
    return true;
}

void desired_clear(struct desired_holds *desired)
{
    g_hash_table_unref(desired->by_name);
    g_ptr_array_unref(desired->all);
    g_array_unref(desired->awaited);
}

static bool same_times(const struct step *step, const struct hold *has, const struct hold *wanted)
{
    int64_t now = step->cluster->now;
    return !step->backend->can.ahead ||
           (has->end == wanted->end &&
            (has->start == wanted->start || (hold_started(has, now) && hold_started(wanted, now))));
}

static bool same_cores(const struct hold *has, const struct hold *wanted)
{
    if (!has->estimated)
        return ranges_equal(has->cores, wanted->cores);
    g_autoptr(GArray) nodes = g_array_copy(has->cores);
    g_autoptr(GArray) wanted_nodes = g_array_copy(wanted->cores);
    ranges_level(nodes, 1);
    ranges_level(wanted_nodes, 1);
    return ranges_total(has->cores) == ranges_total(wanted->cores) &&
           ranges_equal(nodes, wanted_nodes);
}

static bool same_devices(const struct hold *has, const struct hold *wanted)
{
    return wanted->whole || (ranges_equal(has->gpus, wanted->gpus) &&
                             ranges_equal(has->mebibytes, wanted->mebibytes));
}

bool desired_is_met(const struct step *step, const struct hold *has, const struct hold *wanted)
{
    return !has->clashes && ranges_equal(has->licences, wanted->licences) && !has->altered &&
           same_times(step, has, wanted) && same_cores(has, wanted) && same_devices(has, wanted) &&
           has->whole == wanted->whole && has->shares == wanted->shares &&
           (!has->access || json_equal(has->access, wanted->access));
}

GPtrArray *desired_outdated(const struct step *step, const struct desired_holds *desired)
{
    GPtrArray *holds = g_ptr_array_new();
    for (guint i = 0; i < step->cluster->holds->len; i++) {
        struct hold *hold = step->cluster->holds->pdata[i];
        const struct desired_hold *target = g_hash_table_lookup(desired->by_name, hold->name);
        if (name_is_own(hold->name, step->backend->tag) && !(target && target->kept))
            g_ptr_array_add(holds, hold);
    }
    return holds;
}
