#include "follow/desired.h"

#include <string.h>

#include "count/calendar.h"
#include "follow/names.h"
#include "follow/observed.h"

static void destroy_want(void *item)
{
    struct want *want = item;
    hold_destroy(want->hold);
    g_free(want->stem);
    g_free(want->loss);
    g_free(want->remark);
    g_free(want->reason);
    g_free(want);
}

GArray *wants_piece_cores(const struct cluster *cluster, const json_t *promise, const json_t *piece)
{
    const char *hosts = text_of(piece, "nodes");
    g_autoptr(GArray) all =
        cluster_cores_of(cluster, hosts ? hosts : text_of(promise, "pool"), NULL);
    GArray *cores = ranges_new();
    FOR_EACH (const struct range, range, all) {
        for (int64_t number = range->first; number < range->stop; number++) {
            const struct node *node = cluster_node(cluster, number);
            int64_t asked =
                units_for(number_of(piece, "cores") * node->shape.cores, node->pool_cores);
            ranges_append(cores, number, number + 1, MIN(asked, range->each));
        }
    }
    return cores;
}

/* What it waits for may come free on any node that it is allowed. */
static void note_awaited(struct wants *wants, const struct step *step, const json_t *promise)
{
    const json_t *pool = json_object_get(step->pools, text_of(promise, "pool"));
    const char *hosts = text_of(promise, "on") ? text_of(promise, "on") : text_of(pool, "hosts");
    g_autoptr(GArray) nodes = hosts ? cluster_cores_of(step->cluster, hosts, NULL) : ranges_new();
    ranges_add(wants->awaited, nodes);
}

static void add_pieces(struct wants *wants, const struct step *step, const json_t *promise)
{
    int64_t now = time_of(step->plan, "now");
    bool collects = flag_of(promise, "first_available") && time_of(promise, "start") <= now &&
                    time_of(promise, "full_at") > now;
    if (collects)
        note_awaited(wants, step, promise);
    for (size_t i = 0; i < count_of(promise, "pieces"); i++) {
        const json_t *piece = item_of(promise, "pieces", i);
        int64_t start = time_of(piece, "start");
        if (start > now && (!step->backend->plans_ahead || (collects && text_of(promise, "unit"))))
            continue;
        struct want *want = g_new(struct want, 1);
        *want = (struct want){
            .hold = hold_create(NULL),
            .stem = name_stem(step->backend->tag, text_of(promise, "project"),
                              text_of(promise, "name")),
            .promise = promise,
            .run = time_of(piece, "run"),
        };
        want->hold->start = start;
        want->hold->end = time_of(piece, "end");
        want->hold->maintenance = g_str_equal(text_of(promise, "kind"), "outage");
        hold_set_cores(want->hold, wants_piece_cores(step->cluster, promise, piece));
        g_ptr_array_add(wants->all, want);
    }
}

static int compare_times(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* Brings together those that may be one hold, the longest first. */
static int by_run(const void *first, const void *second)
{
    const struct want *a = *(const struct want *const *)first;
    const struct want *b = *(const struct want *const *)second;
    int order = strcmp(a->stem, b->stem);
    order = order ? order : compare_times(a->run, b->run);
    order = order ? order : compare_times(a->hold->start, b->hold->start);
    return order ? order : compare_times(b->hold->end, a->hold->end);
}

static int by_start(const void *first, const void *second)
{
    const struct hold *a = (*(const struct want *const *)first)->hold;
    const struct hold *b = (*(const struct want *const *)second)->hold;
    return a->start != b->start ? compare_times(a->start, b->start) : strcmp(a->name, b->name);
}

static bool same_run(const struct want *a, const struct want *b)
{
    return a->run == b->run && g_str_equal(a->stem, b->stem);
}

static bool same_audience(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"kind", "qos", "users", "groups", "accounts"};
    for (size_t i = 0; a != b && i < G_N_ELEMENTS(keys); i++) {
        const json_t *value = json_object_get(a, keys[i]);
        if (value ? !json_equal(value, json_object_get(b, keys[i]))
                  : json_object_get(b, keys[i]) != NULL)
            return false;
    }
    return true;
}

static bool can_join(const struct wants *wants, const struct step *step, const struct want *longer,
                     const struct want *want)
{
    if (!same_run(longer, want) || longer->hold->start != want->hold->start ||
        !same_audience(longer->promise, want->promise))
        return false;
    if (want->hold->end == longer->hold->end || !step->backend->plans_ahead)
        return true;
    struct hold tail = {
        .start = want->hold->end, .end = longer->hold->end, .cores = want->hold->cores};
    for (guint i = 0; i < wants->all->len; i++) {
        const struct want *other = wants->all->pdata[i];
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

static void lose(struct want *want, char *reason)
{
    g_free(want->loss);
    want->loss = reason;
}

static void give_name(struct wants *wants, const struct step *step, struct want *want, bool leads)
{
    int64_t now = time_of(step->plan, "now");
    g_autoptr(GString) name = g_string_new(want->stem);
    if (want->run != NEVER)
        g_string_append_printf(name, ".%s", name_stamp(want->run).text);
    if (!leads)
        g_string_append_printf(name, ".%s-%s",
                               want->hold->start > now ? name_stamp(want->hold->start).text : "now",
                               name_stamp(want->hold->end).text);
    const char *qos = text_of(want->promise, "qos");
    g_autofree char *tie = qos ? g_ascii_strdown(qos, -1) : NULL;
    if (tie && !name_is_plain(tie)) {
        lose(want, g_strdup_printf("no QoS can be called %s", quote(qos).text));
        want->impossible = true;
    } else if (tie) {
        g_string_append_printf(name, "@%s",
                               text_of(step->ties, tie) ? text_of(step->ties, tie) : tie);
    }
    while (g_hash_table_contains(wants->by_name, name->str))
        g_string_insert(name, (gssize)strcspn(name->str, "@"), ".x");
    want->hold->name = g_strdup(name->str);
    g_hash_table_insert(wants->by_name, want->hold->name, want);
}

static void join_pieces(struct wants *wants, const struct step *step)
{
    g_ptr_array_sort(wants->all, by_run);
    for (guint i = 0, lead = 0; i < wants->all->len;) {
        struct want *want = wants->all->pdata[i];
        lead = same_run(wants->all->pdata[lead], want) ? lead : i;
        guint host = lead;
        while (host < i && !can_join(wants, step, wants->all->pdata[host], want))
            host++;
        if (host == i) {
            give_name(wants, step, want, i++ == lead);
            continue;
        }
        ranges_add(((struct want *)wants->all->pdata[host])->hold->cores, want->hold->cores);
        g_ptr_array_remove_index(wants->all, i);
    }
    g_ptr_array_sort(wants->all, by_start);
}

/* Where promises are in conflict, the scheduler would refuse the whole hold, or let it block the
 * other. So it does without those nodes. */
static void give_way(const struct step *step, struct want *want, const struct hold *other,
                     const char *to)
{
    struct hold *hold = want->hold;
    if (!(hold->whole || other->whole) || hold->maintenance || other->maintenance ||
        !holds_overlap(hold, other, step->cluster->now + SLACK_SECONDS))
        return;
    g_autoptr(GArray) lost = g_array_copy(hold->cores);
    ranges_keep(lost, other->cores);
    ranges_drop(hold->cores, lost);
    g_autofree char *hosts = cluster_hostlist(step->cluster, lost);
    lose(want, g_strdup_printf("%s has %s at the same time", to, hosts));
}

static void settle_conflicts(struct wants *wants, const struct step *step)
{
    for (guint i = 0; i < step->cluster->holds->len; i++) {
        const struct hold *hold = step->cluster->holds->pdata[i];
        for (guint j = 0; !name_is_own(hold->name, step->backend->tag) &&
                          !(hold->shares && hold->whole) && j < wants->all->len;
             j++)
            give_way(step, wants->all->pdata[j], hold, hold->name);
    }
    for (guint i = 0; i < wants->all->len; i++) {
        struct want *first = wants->all->pdata[i];
        for (guint j = i + 1; j < wants->all->len; j++) {
            struct want *second = wants->all->pdata[j];
            if (second->hold->start >= first->hold->end)
                break;
            if (!ranges_meet(first->hold->cores, second->hold->cores))
                continue;
            bool older = number_of(first->promise, "serial") < number_of(second->promise, "serial");
            const struct want *senior = older ? first : second;
            give_way(step, older ? second : first, senior->hold, text_of(senior->promise, "id"));
        }
    }
}

/* A hold that can't be opened to anyone still keeps its nodes. */
static bool give_access(struct step *step, struct want *want)
{
    struct hold *hold = want->hold;
    hold->access = access_from(want->promise);
    if (json_object_size(hold->access) == 0 && !hold->maintenance)
        append_text(put_list(hold->access, "accounts"), text_of(want->promise, "project"));
    if (!step->backend->verbs->restate || step->backend->verbs->restate(step, hold, &want->remark))
        return true;
    if (step->failure->code != FAILURE_INVALID)
        return false;
    lose(want, g_strdup(step->failure->message));
    want->closed = true;
    step->failure->code = FAILURE_NONE;
    return true;
}

bool wants_draw(struct wants *wants, struct step *step)
{
    *wants = (struct wants){g_ptr_array_new_with_free_func(destroy_want),
                            g_hash_table_new(g_str_hash, g_str_equal), ranges_new()};
    for (size_t i = 0; i < count_of(step->plan, "promises"); i++)
        if (!facts_is_foreign(item_of(step->plan, "promises", i)))
            add_pieces(wants, step, item_of(step->plan, "promises", i));
    join_pieces(wants, step);
    for (guint i = 0; i < wants->all->len; i++) {
        struct want *want = wants->all->pdata[i];
        want->hold->whole = cluster_fills_nodes(step->cluster, want->hold->cores);
        if (!give_access(step, want))
            return false;
    }
    settle_conflicts(wants, step);
    for (guint i = 0; i < wants->all->len; i++) {
        struct want *want = wants->all->pdata[i];
        if (want->hold->cores->len > 0)
            continue;
        if (!want->loss)
            lose(want, g_strdup_printf("%s has none of its nodes", step->backend->title));
        want->impossible = true;
        g_hash_table_remove(wants->by_name, want->hold->name);
    }
    return true;
}

void wants_clear(struct wants *wants)
{
    g_hash_table_unref(wants->by_name);
    g_ptr_array_unref(wants->all);
    g_array_unref(wants->awaited);
}
