#include "follow/status.h"

#include <inttypes.h>

#include "follow/names.h"
#include "follow/observed.h"

/* A promise is in the last of these that any of its holds is in. */
enum enforcement_state {
    STATE_ENFORCED,
    STATE_WAITING,
    STATE_COLLECTING,
    STATE_REFUSED,
};

static const char *const state_names[] = {"enforced", "waiting", "collecting", "refused"};

struct enforcement_status {
    enum enforcement_state state;
    char *reason;
};

/* Takes over the reason. */
static void worsen(struct enforcement_status *status, enum enforcement_state state, char *reason)
{
    if (state <= status->state) {
        g_free(reason);
        return;
    }
    g_free(status->reason);
    *status = (struct enforcement_status){state, reason};
}

/* Takes over its reason. */
static void judge_obstacle(struct enforcement_status *status, struct hold_obstacle obstacle)
{
    if (obstacle.kind != HOLD_UNOBSTRUCTED)
        worsen(status, obstacle.kind == HOLD_OBSTRUCTED_FOR_NOW ? STATE_COLLECTING : STATE_REFUSED,
               obstacle.reason);
    else if (!status->reason)
        status->reason = obstacle.reason;
    else
        g_free(obstacle.reason);
}

static void judge_hold(struct enforcement_status *status, const struct step *step,
                       const struct desired_hold *target)
{
    const struct hold *hold = target->hold;
    const struct hold *has = target->kept ? NULL : cluster_hold(step->cluster, hold->name);
    if (target->shortfall)
        worsen(status, STATE_REFUSED, g_strdup(target->shortfall));
    else if (target->awaiting)
        worsen(status, STATE_COLLECTING, g_strdup(target->awaiting));
    else if (target->kept)
        judge_obstacle(status, obstacle_to(step->cluster, target));
    else if (target->error == FAILURE_REFUSED && hold->gpus->len > 0 && !hold->whole &&
             hold_started(hold, step->cluster->now))
        worsen(status, STATE_COLLECTING,
               g_strdup_printf("it has %" PRId64 " of its %s, and takes the rest as they come free",
                               has ? ranges_total(has->gpus) : 0,
                               counted(ranges_total(hold->gpus), "GPU").text));
    else if (target->error == FAILURE_REFUSED && !hold->whole &&
             hold_started(hold, step->cluster->now))
        worsen(status, STATE_COLLECTING,
               g_strdup_printf("it has %" PRId64 " of its %s, and takes the rest as they come free",
                               has ? ranges_total(has->cores) : 0,
                               counted(ranges_total(hold->cores), "core").text));
    else if (target->reason)
        worsen(status, STATE_REFUSED,
               g_strdup_printf("%s says: %s", step->backend->title, target->reason));
    else
        worsen(status, STATE_WAITING, g_strdup("the follower is at work on it"));
}

/* A promise in a conflict may have no nodes for some of its slots. */
static bool is_placed(const struct step *step, const json_t *promise)
{
    const json_t *run =
        json_object_get(promise, "next") ? json_object_get(promise, "next") : promise;
    const json_t *pool = json_object_get(step->pools, text_of(promise, "pool"));
    int64_t lacking = number_of(run, "cores") + number_of(run, "nodes") * number_of(pool, "cores");
    int64_t first = time_of(item_of(promise, "pieces", 0), "start");
    for (size_t i = 0; i < count_of(promise, "pieces"); i++) {
        const json_t *piece = item_of(promise, "pieces", i);
        if (time_of(piece, "start") != first)
            break;
        g_autoptr(GArray) cores = desired_piece_cores(step->cluster, promise, piece);
        FOR_EACH (const struct range, range, cores)
            lacking -= (range->stop - range->first) * number_of(piece, "cores");
    }
    return lacking <= 0;
}

/* The holds of one name may be in several pools. */
static bool has_only_whole_nodes(const struct step *step, const json_t *promise,
                                 const GPtrArray *holds)
{
    for (guint i = 0; holds && i < holds->len; i++) {
        const struct hold *hold = ((const struct desired_hold *)holds->pdata[i])->hold;
        g_autoptr(GArray) part =
            hold->whole ? NULL
                        : cluster_in_pool(step->cluster, hold->cores, text_of(promise, "pool"));
        if (part && part->len > 0)
            return false;
    }
    return holds != NULL;
}

static void judge_promise(struct enforcement_status *status, const struct step *step,
                          const json_t *promise, const GPtrArray *holds)
{
    int64_t now = time_of(step->plan, "now");
    bool arrives = flag_of(promise, "first_available");
    if (arrives && time_of(promise, "start") <= now && time_of(promise, "full_at") > now)
        worsen(status, STATE_COLLECTING, g_strdup("it takes the rest as they come free"));
    else if (!arrives && !g_str_equal(text_of(promise, "kind"), "contract") &&
             !is_placed(step, promise))
        worsen(status, STATE_REFUSED, g_strdup("some of it has no nodes; see 'earmark conflicts'"));
    else if (!holds)
        worsen(status, STATE_WAITING,
               g_strdup_printf("%s is told only when it starts", step->backend->title));
    for (guint i = 0; holds && i < holds->len; i++)
        judge_hold(status, step, holds->pdata[i]);
    if (!status->reason && holds)
        status->reason = g_strdup(((const struct desired_hold *)holds->pdata[0])->remark);
    if (text_of(promise, "unusable"))
        worsen(status, STATE_REFUSED, g_strdup(text_of(promise, "unusable")));
    const json_t *slot = json_object_get(promise, "slot");
    bool lacks_gpus = number_of(slot, "gpus") > 0 && !step_pool_holds(step, promise, "gpus");
    if ((lacks_gpus || flag_of(promise, "memory_unheld")) &&
        !has_only_whole_nodes(step, promise, holds))
        worsen(status, STATE_REFUSED,
               g_strdup_printf("%s can't hold %s on part of a node, so only its cores are held; "
                               "reserve whole nodes instead",
                               step->backend->title, lacks_gpus ? "GPUs" : "memory"));
}

static void add_core_ids(GArray *ids, const struct hold *hold)
{
    g_array_append_vals(ids, hold->core_ids->data, hold->core_ids->len);
    FOR_EACH (const struct range, range, hold->whole ? hold->cores : NULL)
        for (int64_t node = range->first; node < range->stop; node++)
            g_array_append_vals(
                ids, &(struct range){node * MAX_PER_NODE, node * MAX_PER_NODE + range->each, 1}, 1);
    ranges_tidy(ids);
}

/* Names the holds that can be used now, or else first, and adds the cores of those in force. */
static void put_names(json_t *report, GArray *ids, struct step *step, const GPtrArray *holds)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const struct desired_hold *first = holds->pdata[0];
    for (guint i = 0; i < holds->len; i++) {
        const struct hold *hold = ((const struct desired_hold *)holds->pdata[i])->hold;
        const struct hold *has =
            hold->start == first->hold->start ? cluster_hold(step->cluster, hold->name) : NULL;
        if (has && !list_has(names->str, has->name))
            g_string_append_printf(names, "%s%s", names->len ? "," : "", has->name);
        if (has && hold_started(has, step->cluster->now))
            add_core_ids(ids, has);
    }
    if (names->len == 0)
        return;
    put_text(report, "reservation", names->str);
    g_autofree char *usage = first->hold->maintenance || first->closed
                                 ? NULL
                                 : step->backend->verbs->usage(step, names->str, first);
    if (usage)
        put_text(report, "submit", usage);
}

static char *core_ids_of(const struct step *step, const json_t *promise, const GArray *ids)
{
    const char *hosts = text_of(promise, "placement");
    g_autoptr(GArray) nodes = hosts ? cluster_cores_of(step->cluster, hosts, NULL) : ranges_new();
    if (!text_of(promise, "unit") || nodes->len == 0)
        return NULL;
    const struct node *node = cluster_first_node(step->cluster, nodes);
    return node->pool_cores == node->shape.cores ? cluster_core_ids_text(step->cluster, ids, nodes)
                                                 : NULL;
}

static void add_status(json_t *reports, struct step *step, const json_t *promise,
                       const GPtrArray *holds)
{
    struct enforcement_status status = {0};
    judge_promise(&status, step, promise, holds);
    g_autofree char *reason = status.reason;
    g_autoptr(json_t) report = json_pack("{ss}", "state", state_names[status.state]);
    if (reason)
        put_text(report, "reason", reason);
    if (status.state == STATE_REFUSED)
        step_warn(step, "%s is not enforced: %s", text_of(promise, "id"), reason);
    g_autoptr(GArray) ids = ranges_new();
    if (holds)
        put_names(report, ids, step, holds);
    g_autofree char *core_ids = core_ids_of(step, promise, ids);
    g_autofree char *digest =
        core_ids ? g_compute_checksum_for_string(G_CHECKSUM_SHA1, core_ids, -1) : NULL;
    if (digest)
        put_text(report, "digest", digest);
    if (!json_equal(report, json_object_get(promise, "enforcement")))
        json_array_append_new(reports, json_pack("{ss ss ss sO ss*}", "id", text_of(promise, "id"),
                                                 "pool", text_of(promise, "pool"), "version",
                                                 text_of(promise, "version"), "enforcement", report,
                                                 "core_ids", core_ids));
}

static bool send_reports(struct step *step, json_t *reports)
{
    if (step->dry_run || json_array_size(reports) == 0)
        return true;
    g_autoptr(json_t) reply =
        step_write(step, json_pack("{ss sO}", "op", "follower.report", "marks", reports));
    return reply || step_warn_and_go_on(step, "reporting what is enforced");
}

bool status_report(struct step *step, const struct desired_holds *desired)
{
    g_autoptr(GHashTable) by_stem =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < desired->all->len; i++) {
        struct desired_hold *target = desired->all->pdata[i];
        if (!g_hash_table_contains(by_stem, target->stem))
            g_hash_table_insert(by_stem, target->stem, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_stem, target->stem), target);
    }
    g_autoptr(json_t) reports = json_array();
    for (size_t i = 0; i < count_of(step->plan, "promises"); i++) {
        const json_t *promise = item_of(step->plan, "promises", i);
        g_autofree char *stem =
            name_stem(step->backend->tag, text_of(promise, "project"), text_of(promise, "name"));
        if (!observed_is_foreign(promise))
            add_status(reports, step, promise, g_hash_table_lookup(by_stem, stem));
    }
    return send_reports(step, reports);
}

bool status_report_undone(struct step *step)
{
    g_autoptr(json_t) reports = json_array();
    for (size_t i = 0; i < count_of(step->plan, "promises"); i++) {
        const json_t *promise = item_of(step->plan, "promises", i);
        if (!observed_is_foreign(promise))
            json_array_append_new(reports,
                                  json_pack("{ss ss s{ss ss}}", "id", text_of(promise, "id"),
                                            "pool", text_of(promise, "pool"), "enforcement",
                                            "state", state_names[STATE_REFUSED], "reason",
                                            "the follower has undone all that it made"));
    }
    return send_reports(step, reports);
}
