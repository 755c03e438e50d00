#include <unistd.h>

#include "follow/observed.h"
#include "follow/reconcile.h"
#include "follow/status.h"

enum {
    /* After a write, so that a stream of them doesn't have the plan read for each. */
    GATHERING_MICROSECONDS = G_USEC_PER_SEC / 10,
    TELLING_SECONDS = 10,
};

struct follower *follower_create(struct earmark *earmark, struct backend *backend,
                                 const struct follow_settings *settings)
{
    struct follower *follower = g_new(struct follower, 1);
    *follower = (struct follower){
        .earmark = earmark,
        .backend = backend,
        .settings = *settings,
        .id = g_strdup_printf("%s:%d:%04x", g_get_host_name(), getpid(), g_random_int() & 0xffffU),
        .synced = json_object(),
        .unsplit = json_object(),
        .backoffs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .warned = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return follower;
}

void follower_destroy(struct follower *follower)
{
    if (follower->cluster && !follower->settings.dry_run)
        json_decref(follower_send(follower, json_pack("{ss ss ss sb sI sI}", "op", "follower.claim",
                                                      "cluster", follower->cluster, "follower",
                                                      follower->id, "resign", true, "metered",
                                                      (json_int_t)follower->metered, "seen",
                                                      (json_int_t)follower->seen)));
    follower->backend->verbs->destroy(follower->backend);
    json_decref(follower->synced);
    json_decref(follower->users);
    json_decref(follower->unsplit);
    g_hash_table_unref(follower->backoffs);
    g_hash_table_unref(follower->warned);
    g_free(follower->id);
    g_free(follower->tag);
    g_free(follower->cluster);
    g_free(follower);
}

static json_t *ask_shares(struct step *step)
{
    return step_ask(step, json_pack("{ss ss}", "op", "shares", "cluster", step->cluster->name));
}

/* This comes before the holds, since a job in a tied one needs its QoS to exist. */
static bool keep_shares(struct step *step)
{
    if (!step->backend->verbs->keep_shares)
        return true;
    g_autoptr(json_t) shares = ask_shares(step);
    if (!shares)
        return step_warn_and_go_on(step, "shares");
    /* Limits have a daemon of their own, and holds must be kept while that is down. */
    if (!step->backend->verbs->keep_shares(step, shares))
        step_warn(step, "the owners' shares can't be kept for now: %s", step->failure->message);
    step->failure->code = FAILURE_NONE;
    return true;
}

static bool check(struct step *step)
{
    g_autoptr(json_t) shares = step_read_plan(step) ? ask_shares(step) : NULL;
    return shares && (!step->backend->verbs->check || step->backend->verbs->check(step, shares));
}

static bool check_once(struct step *step)
{
    bool due = !step->follower->has_checked && step->backend->verbs->check;
    step->follower->has_checked = true;
    return !due || check(step) || step_warn_and_go_on(step, "checking the settings");
}

static bool enforce(struct step *step)
{
    struct desired_holds desired;
    bool ok = desired_from_plan(&desired, step) && reconcile(step, &desired) &&
              status_report(step, &desired);
    desired_clear(&desired);
    return ok;
}

bool follower_step(struct follower *follower, int64_t *changes, struct failure *failure)
{
    struct step step;
    int64_t began = real_now();
    failure->code = FAILURE_NONE;
    bool ok = step_open(&step, follower, failure) && step_claim(&step) && step_review(&step) &&
              observed_record_users(&step) && observed_record(&step) && check_once(&step) &&
              keep_shares(&step) && enforce(&step) && observed_meter(&step);
    if (ok) {
        /* With the next step far off, the claim must tell of this one now. */
        follower->claimed_at = began - follower->seen > TELLING_SECONDS ? 0 : follower->claimed_at;
        follower->seen = began;
        ok = step.dry_run || step_claim(&step);
    }
    if (ok)
        failure->code = FAILURE_NONE;
    *changes = step.changes;
    step_close(&step);
    return ok;
}

bool follower_check(struct follower *follower, int64_t *findings, struct failure *failure)
{
    struct step step;
    failure->code = FAILURE_NONE;
    bool ok = step_open(&step, follower, failure) && step_learn_tag(&step) && check(&step);
    *findings = g_hash_table_size(step.warned);
    step_close(&step);
    return ok;
}

/* With nothing desired, the reconciler moves the jobs out of each hold and removes it. */
static bool remove_holds(struct step *step)
{
    struct desired_holds none;
    desired_init(&none);
    step->undoing = true;
    bool ok = reconcile(step, &none);
    g_autoptr(GPtrArray) left = desired_outdated(step, &none);
    desired_clear(&none);
    return ok && (left->len == 0 ||
                  failed(step->failure, FAILURE_REFUSED, "%s could not be removed; try again",
                         ((const struct hold *)left->pdata[0])->name));
}

static bool undo_shares(struct step *step)
{
    g_autoptr(json_t) shares = ask_shares(step);
    return shares && step->backend->verbs->undo(step, shares);
}

bool follower_undo(struct follower *follower, int64_t *changes, struct failure *failure)
{
    struct step step;
    const struct verbs *verbs = follower->backend->verbs;
    failure->code = FAILURE_NONE;
    bool ok = step_open(&step, follower, failure) && step_claim(&step) && step_review(&step) &&
              step_read_plan(&step) && status_report_undone(&step) && remove_holds(&step) &&
              (!verbs->undo || undo_shares(&step));
    *changes = step.changes;
    step_close(&step);
    return ok;
}

bool follower_await_news(struct follower *follower)
{
    g_autoptr(json_t) reply =
        follower_send(follower, json_pack("{ss sI si si}", "op", "feed", "after",
                                          (json_int_t)follower->seq, "limit", 1, "wait", 1));
    if (flag_of(reply, "ok") && number_of(reply, "seq") == follower->seq)
        return false;
    g_usleep(GATHERING_MICROSECONDS);
    g_autoptr(json_t) plan = follower_send(
        follower, json_pack("{ss ss}", "op", "follower.plan", "cluster", follower->cluster));
    follower->seq = number_of(plan, "seq");
    return !flag_of(plan, "ok") || plan_digest(plan) != follower->plan_digest;
}
