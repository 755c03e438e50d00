/* Telling pods to leave, and making them. Every write names the pod's UID, since its name may be
 * another's by then. */
#include "base/instant.h"
#include "follow/kubernetes/kubernetes.h"

static char *path_of(const struct pod *pod, const char *more)
{
    return g_strconcat("/api/v1/namespaces/", pod->namespace, "/pods/", pod->name, more, NULL);
}

static bool post_event(struct step *step, const struct pod *pod, const char *type,
                       const char *reason, const char *message)
{
    struct short_text now = instant_utc(real_now());
    g_autoptr(json_t) reply = kube_write(
        step, "POST", short_text_of("/api/v1/namespaces/%s/events", pod->namespace).text,
        json_pack("{s{ss} ss ss ss s{ss} ss ss si s{ss ss ss ss ss}}", "metadata", "generateName",
                  "earmark-", "type", type, "reason", reason, "message", message, "source",
                  "component", "earmark", "firstTimestamp", now.text, "lastTimestamp", now.text,
                  "count", 1, "involvedObject", "apiVersion", "v1", "kind", "Pod", "namespace",
                  pod->namespace, "name", pod->name, "uid", pod->uid));
    return reply != NULL;
}

static bool annotate(struct step *step, struct pod *pod, int64_t leave_by)
{
    g_autofree char *path = path_of(pod, NULL);
    struct short_text time = instant_utc(leave_by);
    g_autoptr(json_t) reply =
        kube_write(step, "PATCH", path,
                   json_pack("{s{ss s{ss?}}}", "metadata", "uid", pod->uid, "annotations",
                             LEAVE_BY_ANNOTATION, leave_by == NEVER ? NULL : time.text));
    if (reply)
        pod->leave_by = leave_by;
    return reply != NULL;
}

/* The Event comes first, so that a pod with the annotation has had both. A namespace that can take
 * no Event, as when it is being deleted, doesn't keep its pods by that. */
static bool give_notice(struct step *step, struct pod *pod)
{
    struct short_text message = short_text_of(
        "Its room on %s is needed for a reservation or an outage, or its own reservation ends. It "
        "will be evicted so as to be gone by %s.",
        pod->node, instant_utc(pod->due).text);
    if (!post_event(step, pod, "Warning", "Reserved", message.text) &&
        !step_warn_and_go_on(step, short_text_of("an Event in %s", pod->namespace).text))
        return false;
    if (!annotate(step, pod, pod->due))
        return false;
    step_tell(step, "tell pod %s/%s to leave %s by %s", pod->namespace, pod->name, pod->node,
              instant_utc(pod->due).text);
    return true;
}

static bool withdraw_notice(struct step *step, struct pod *pod)
{
    if (!annotate(step, pod, NEVER))
        return false;
    step_tell(step, "let pod %s/%s stay", pod->namespace, pod->name);
    return pod->is_deleted || pod->is_finished ||
           post_event(step, pod, "Normal", "Reprieved", "Its room is no longer needed.");
}

static json_t *delete_options(const struct pod *pod, int64_t grace)
{
    return json_pack("{sI s{ss}}", "gracePeriodSeconds", (json_int_t)grace, "preconditions", "uid",
                     pod->uid);
}

static bool delete_pod(struct step *step, const struct pod *pod, int64_t grace)
{
    g_autofree char *path = path_of(pod, NULL);
    g_autoptr(json_t) reply = kube_write(step, "DELETE", path, delete_options(pod, grace));
    return reply != NULL;
}

/* Only an eviction marks the pod as disrupted, so that is tried first. The server refuses it for a
 * pod whose budget is spent, or that has several. */
static bool evict(struct step *step, struct pod *pod)
{
    const struct kube *kube = kube_of(step);
    int64_t grace = CLAMP(pod->due - real_now() - 1, 1, victim_grace(kube, pod));
    g_autofree char *path = path_of(pod, "/eviction");
    g_autoptr(json_t) reply =
        pod->is_deleted ? NULL
                        : kube_write(step, "POST", path,
                                     json_pack("{ss ss s{ss} so}", "apiVersion", "policy/v1",
                                               "kind", "Eviction", "metadata", "name", pod->name,
                                               "deleteOptions", delete_options(pod, grace)));
    bool may_delete =
        pod->is_deleted || ((kube->settings.evict_budgeted || pod->borrows || pod_is_holder(pod)) &&
                            pod_has_budget(kube, pod) && !step_is_over(step));
    if (!reply && !(may_delete && delete_pod(step, pod, grace)))
        return false;
    step_tell(step, "%s pod %s/%s from %s, with %s of grace", reply ? "evict" : "delete",
              pod->namespace, pod->name, pod->node, counted(grace, "second").text);
    return true;
}

/* Its tickets are gone for good, and its controller can make another only once it is too. */
static bool is_stranded(const struct step *step, const struct pod *pod)
{
    return pod_is_holder(pod) && !pod->node && !pod->is_finished && !pod->is_deleted &&
           !step->undoing && g_str_has_prefix(pod->reservation, step->backend->tag) &&
           !g_hash_table_contains(kube_of(step)->stems, pod->reservation);
}

static bool see_to(struct step *step, struct pod *pod)
{
    if (is_stranded(step, pod)) {
        if (!post_event(step, pod, "Warning", "ReservationOver",
                        "Its reservation ended before it could start.") ||
            !delete_pod(step, pod, 1))
            return false;
        step_tell(step, "delete pod %s/%s, which still waited for %s", pod->namespace, pod->name,
                  pod->reservation);
        return true;
    }
    /* Without the policies the holder could not get in, so nobody is to go for it. */
    bool must_go = pod->due != NEVER && is_within_notice(step, pod->needed_at) &&
                   !kube_of(step)->policies.is_missing;
    if (pod->is_deleted && !step->undoing && (!must_go || pod->end <= pod->due + 1))
        return true;
    if (!must_go)
        return pod->leave_by == NEVER || withdraw_notice(step, pod);
    return (pod->leave_by == pod->due || give_notice(step, pod)) &&
           (!victim_is_due(step, pod) || evict(step, pod));
}

bool evictions_carry_out(struct step *step)
{
    FOR_EACH_VALUE (struct pod, pod, kube_of(step)->pods) {
        if (see_to(step, pod))
            continue;
        if (step->failure->code != FAILURE_NOT_FOUND && pod->cause)
            hold_falls_short(pod->cause,
                             g_strdup_printf("pod %s/%s can't be made to leave: %s", pod->namespace,
                                             pod->name, step->failure->message));
        if (!kube_goes_on(step, short_text_of("pod %s/%s", pod->namespace, pod->name).text))
            return false;
    }
    return true;
}
