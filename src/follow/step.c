#include "follow/step.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "client/client.h"

enum {
    RENEWAL_MICROSECONDS = 5 * G_USEC_PER_SEC
};

static bool blame_scheduler(struct step *step)
{
    step->failure->code = FAILURE_UNAVAILABLE;
    return failed_in(step->failure, "%s", step->backend->title);
}

/* The end stays that far ahead, so that a promise which it reaches has time to move. */
static void assume_ends(const struct step *step)
{
    int64_t limit = step->follower->settings.assumed_limit;
    int64_t stride = MIN(limit, HOUR);
    FOR_EACH (struct job, job, limit > 0 && limit != NEVER ? step->cluster->jobs : NULL) {
        job->unlimited = job->running && job->end == NEVER;
        if (job->unlimited)
            job->end = (step->cluster->now / stride + 1) * stride + limit;
    }
}

bool step_review(struct step *step)
{
    g_array_set_size(step->cluster->jobs, 0);
    g_ptr_array_set_size(step->cluster->holds, 0);
    bool ok = step->backend->verbs->observe_work(step->backend, step->cluster, step->failure);
    step->cluster->now = real_now();
    assume_ends(step);
    return ok || blame_scheduler(step);
}

bool step_open(struct step *step, struct follower *follower, struct failure *failure)
{
    *step = (struct step){
        .follower = follower,
        .backend = follower->backend,
        .cluster = cluster_create(),
        .failure = failure,
        .dry_run = follower->settings.dry_run,
        .dry_writes = json_array(),
        .pools = json_object(),
        .warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return (step->backend->verbs->observe_nodes(step->backend, step->cluster, failure) &&
            (step->cluster->nodes->len > 0 || invalid(failure, "it lists no nodes"))) ||
           blame_scheduler(step);
}

void step_close(struct step *step)
{
    g_hash_table_unref(step->follower->warned);
    step->follower->warned = step->warned;
    cluster_destroy(step->cluster);
    json_decref(step->dry_writes);
    json_decref(step->pools);
    json_decref(step->plan);
    json_decref(step->projects);
}

json_t *follower_send(struct follower *follower, json_t *request)
{
    struct exchange exchange = {.request = request};
    client_answer(follower->earmark, &exchange, 1);
    json_decref(request);
    return exchange.reply;
}

/* Takes over the reply. */
static json_t *checked(struct step *step, json_t *reply)
{
    if (flag_of(reply, "ok"))
        return reply;
    enum failure_code code = FAILURE_REFUSED;
    while (code < FAILURE_UNAVAILABLE &&
           g_strcmp0(text_of(reply, "error"), failure_code_name(code)) != 0)
        code++;
    failure_set(step->failure, code, "%s", text_of(reply, "message"));
    json_decref(reply);
    return NULL;
}

/* Takes over the list, and returns the last one's reply. */
static json_t *send_together(struct step *step, json_t *requests)
{
    g_autoptr(json_t) reply = checked(
        step, follower_send(step->follower, json_pack("{ss so sb}", "op", "atomic", "requests",
                                                      requests, "dry_run", step->dry_run)));
    return json_incref((json_t *)item_of(reply, "replies", count_of(reply, "replies") - 1));
}

json_t *step_ask(struct step *step, json_t *request)
{
    if (json_array_size(step->dry_writes) == 0)
        return checked(step, follower_send(step->follower, request));
    json_t *requests = json_copy(step->dry_writes);
    json_array_append_new(requests, request);
    return send_together(step, requests);
}

json_t *step_write(struct step *step, json_t *requests)
{
    if (!step->dry_run && json_is_object(requests))
        return step_ask(step, requests);
    g_autoptr(json_t) list = json_is_array(requests) ? requests : json_pack("[o]", requests);
    json_t *all = json_copy(step->dry_writes);
    json_array_extend(all, list);
    json_t *reply = send_together(step, all);
    if (reply && step->dry_run)
        json_array_extend(step->dry_writes, list);
    return reply;
}

/* A follower is "host:process:nonce". Only one on this host can be known to have died. */
static bool has_died(const char *holder)
{
    g_auto(GStrv) parts = g_strsplit(holder, ":", 0);
    gint64 pid = 0;
    if (g_strv_length(parts) != 3 || !g_str_equal(parts[0], g_get_host_name()) ||
        !g_ascii_string_to_signed(parts[1], 10, 1, G_MAXINT, &pid, NULL))
        return false;
    g_autofree char *status = NULL;
    g_file_get_contents(short_text_of("/proc/%s/status", parts[1]).text, &status, NULL, NULL);
    return pid == getpid() || (kill((pid_t)pid, 0) != 0 && errno == ESRCH) ||
           (status && strstr(status, "\nState:\tZ"));
}

static json_t *send_claim(const struct step *step, const char *replaces)
{
    json_t *request =
        json_pack("{ss ss ss ss* sb}", "op", "follower.claim", "cluster", step->cluster->name,
                  "follower", step->follower->id, "replaces", replaces, "dry_run", step->dry_run);
    put_number(request, "seen", step->follower->seen);
    if (step->follower->metered)
        put_number(request, "metered", step->follower->metered);
    return follower_send(step->follower, request);
}

bool step_claim(struct step *step)
{
    struct follower *follower = step->follower;
    int64_t asked_at = g_get_monotonic_time();
    if (g_strcmp0(follower->cluster, step->cluster->name) == 0 && follower->claimed_at != 0 &&
        asked_at - follower->claimed_at < RENEWAL_MICROSECONDS)
        return true;
    g_autoptr(json_t) first = send_claim(step, NULL);
    const char *rival = flag_of(first, "ok") ? NULL : text_of(first, "follower");
    /* A dry run takes nothing from its rival. */
    g_autoptr(json_t) reply =
        checked(step, rival && (step->dry_run || has_died(rival)) ? send_claim(step, rival)
                                                                  : json_incref(first));
    if (!reply) {
        /* A refusal would pass for one of the scheduler's, which the step goes on after. */
        if (step->failure->code == FAILURE_REFUSED)
            step->failure->code = FAILURE_DENIED;
        return false;
    }
    g_free(follower->tag);
    g_free(follower->cluster);
    follower->backend->tag = follower->tag = g_strdup(text_of(reply, "tag"));
    follower->cluster = g_strdup(step->cluster->name);
    follower->claimed_at = asked_at;
    follower->metered = time_of(reply, "metered");
    return true;
}

bool step_learn_tag(struct step *step)
{
    struct follower *follower = step->follower;
    g_autoptr(json_t) reply = follower_send(
        follower, json_pack("{ss ss ss sb}", "op", "follower.claim", "cluster", step->cluster->name,
                            "follower", follower->id, "dry_run", true));
    if (!text_of(reply, "tag"))
        return checked(step, g_steal_pointer(&reply)) != NULL;
    g_free(follower->tag);
    follower->backend->tag = follower->tag = g_strdup(text_of(reply, "tag"));
    return true;
}

guint plan_digest(const json_t *plan)
{
    guint digest = 0;
    for (size_t i = 0; i < count_of(plan, "promises"); i++)
        digest += g_str_hash(text_of(item_of(plan, "promises", i), "version"));
    return digest;
}

bool step_read_plan(struct step *step)
{
    json_decref(step->plan);
    step->plan =
        step_ask(step, json_pack("{ss ss}", "op", "follower.plan", "cluster", step->cluster->name));
    /* The plan has what is in force start now, which must not seem to lie ahead. */
    step->cluster->now = real_now();
    step->follower->seq = number_of(step->plan, "seq");
    step->follower->plan_digest = plan_digest(step->plan);
    return step->plan != NULL;
}

bool step_members(struct step *step, const char *project, const json_t **members)
{
    if (!step->projects) {
        g_autoptr(json_t) reply = step_ask(step, json_pack("{ss}", "op", "project.list"));
        step->projects = reply ? json_object() : NULL;
        for (size_t i = 0; i < count_of(reply, "projects"); i++) {
            const json_t *item = item_of(reply, "projects", i);
            json_object_set(step->projects, text_of(item, "project"),
                            json_object_get(item, "members"));
        }
    }
    *members = json_object_get(step->projects, project);
    return step->projects != NULL;
}

bool step_pool_holds(const struct step *step, const json_t *promise, const char *resource)
{
    const json_t *pool = json_object_get(step->pools, text_of(promise, "pool"));
    const json_t *scheduler = json_object_get(pool, "scheduler");
    for (size_t i = 0; i < count_of(scheduler, "whole_nodes_for"); i++)
        if (g_strcmp0(json_string_value(item_of(scheduler, "whole_nodes_for", i)), resource) == 0)
            return false;
    return true;
}

void step_tell(struct step *step, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *change = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *text = g_strconcat(step->dry_run ? "would " : "", change, NULL);
    step->follower->settings.tell(false, text, step->follower->settings.context);
    step->changes++;
}

void step_warn(struct step *step, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = g_strdup_vprintf(format, values);
    va_end(values);
    if (g_hash_table_add(step->warned, text) &&
        !g_hash_table_contains(step->follower->warned, text))
        step->follower->settings.tell(true, text, step->follower->settings.context);
}

bool step_is_over(const struct step *step)
{
    return step->failure->code == FAILURE_UNAVAILABLE || step->failure->code == FAILURE_DENIED;
}

bool step_warn_and_go_on(struct step *step, const char *subject)
{
    if (step_is_over(step))
        return false;
    step_warn(step, "%s: %s", subject, step->failure->message);
    step->failure->code = FAILURE_NONE;
    return true;
}
