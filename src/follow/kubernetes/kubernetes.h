/* The back end for Kubernetes. Private to src/follow/kubernetes.
 *
 * A taint closes a node from the notice before a hold. Tickets, which are extended resources on the
 * node, let the holder's pods in and no more of them than was promised. A window, which is an
 * annotation of a namespace, says who may ask for those tickets and when. Admission policies hold
 * pods to all that, so the follower takes no part in starting one. A step is:
 *
 *     read the nodes, pods and namespaces            nodes.c, pods.c, protection.c
 *     work out what each node and pod should have    layout.c, victims.c
 *     move promises off pods, and record the pods    steering.c, leases.c, usage.c
 *     write what differs                             policies.c, marks.c, evictions.c
 */
#ifndef EARMARK_FOLLOW_KUBERNETES_KUBERNETES_H
#define EARMARK_FOLLOW_KUBERNETES_KUBERNETES_H

#include "follow/desired.h"
#include "follow/kubernetes/connection.h"
#include "follow/kubernetes/documents.h"
#include "follow/kubernetes/quantity.h"

#define MARK_PREFIX "earmark/"
#define RESERVED_TAINT MARK_PREFIX "reserved"
#define WINDOW_PREFIX MARK_PREFIX "window."
#define LEAVE_BY_ANNOTATION MARK_PREFIX "leave-by"
#define FOLLOWER_ANNOTATION MARK_PREFIX "follower"
#define OPEN_ID "open" /* of the tickets for what is not reserved */

enum {
    HOLDER_PRIORITY = 1000000000,
    USUAL_GRACE_SECONDS = 30,
};

enum restart {
    RESTART_NO,
    RESTART_YES,
    RESTART_UNKNOWN, /* until its Job has been read */
};

struct pod {
    char *uid, *name;
    /* Interned, and NULL where it has none: */
    char *namespace, *node;
    char *owner;       /* "Kind/name" of its controller */
    char *labels;      /* each as "\nkey=value", and then "\n" */
    char *reservation; /* the ID in its tickets' names */

    struct kube_amounts use, tickets;
    int64_t priority, grace;
    int64_t start;
    int64_t end;      /* by its deadline or deletion, or when it finished; or NEVER */
    int64_t leave_by; /* as it has been told, or NEVER */
    enum restart restart;
    bool is_finished, is_deleted, borrows;
    bool is_daemon, is_static, is_of_job;
    bool tolerates;      /* the taint, whatever its value */
    const char *refusal; /* why the guard would turn it away, or NULL; static */

    /* From the last layout: */
    const char *protection; /* why it may not be evicted, or NULL; static */
    int64_t held_until;     /* when its reservation ends on its node, or 0 if it has none there */
    int64_t needed_at;      /* when its room is needed, or NEVER */
    int64_t due;            /* when it has to be gone, which may be later; or NEVER */
    struct desired_hold *cause; /* that needs its room, or NULL */
    bool is_spared;             /* for now, since no holder could start on its node */
};

/* A hold's part of one node. */
struct node_claim {
    struct desired_hold *target;
    int64_t start, end; /* it starts no sooner than now */
    struct kube_amounts promised;
    struct kube_amounts granted; /* less what can't be freed */
    bool whole, lends;
    bool is_usable;   /* it is an outage, or someone can get in; or else it only closes the node */
    bool has_victims; /* it is the cause of an eviction, or would be but for a protection */
};

struct kube_node {
    char *name, *version, *model, *site_taints;
    json_t *taints;
    json_t *tickets; /* numbers, by name; -1 where capacity and allocatable differ */
    char *follower;  /* the tag of the one that tainted it, or NULL */
    struct kube_amounts allocatable;
    int64_t gpus;          /* with those that are unhealthy */
    bool is_unschedulable; /* which one that is down only for a GPU is not */
    bool down, ignored;

    /* From the last layout: */
    GPtrArray *pods;          /* that hold some of its room */
    struct kube_amounts room; /* what DaemonSets and static pods leave */
    GArray *claims;           /* by start */
    struct kube_amounts open; /* what pods with open tickets may have in all */
};

/* When a promise's pods may start: now, or else next. */
struct kube_window {
    int64_t start, end;
    struct desired_hold *first;
    bool is_withheld; /* its tickets would let pods of an earlier run start before it */
};

/* What of the manifests is in the cluster. */
struct kube_policies {
    char *fault;   /* why they don't hold pods to the plan, or NULL */
    char *daemons; /* the namespaces whose DaemonSets the guard lets by; NULL without a guard */
    bool is_missing, is_guarding, mutates;
};

struct kube {
    struct backend backend;
    struct kubernetes_settings settings;
    struct kube_connection *connection;
    GPtrArray *nodes;   /* numbered as the cluster's are */
    GHashTable *pods;   /* by UID */
    GHashTable *former; /* those of the last listing, during the next */
    struct kube_reader pod_reader;
    int64_t listed_at;
    int64_t step_began;
    json_t *namespaces; /* by name: `exempt`, and earmark's `annotations` */
    json_t *budgets;    /* by namespace: lists of selectors */
    struct kube_policies policies;
    GHashTable *windows; /* by ID, from the last layout */
    GHashTable *stems;   /* of the plan's promises, by ID */
};

static inline struct kube *kube_of(const struct step *step)
{
    return (struct kube *)step->backend;
}

/* pods.c */

void pods_init(struct kube *kube);
bool pods_read(struct kube *kube, struct failure *failure);

/* Whether it is part of what its node costs, and so never recorded or evicted. */
bool pod_is_overhead(const struct pod *pod);

/* Whether it has a reservation's tickets. */
bool pod_is_holder(const struct pod *pod);

/* nodes.c */

void kube_node_destroy(struct kube_node *node);
bool kube_nodes_read(struct kube *kube, struct failure *failure);
void kube_node_update(struct kube_node *node, const json_t *object);

/* Gives each node its pods and its room. */
void kube_nodes_take_pods(struct kube *kube);
bool kube_nodes_describe(struct kube *kube, struct cluster *cluster, struct failure *failure);

/* "earmark/ID.cpu" */
struct short_text ticket_name(const char *id, enum kube_resource resource);

/* The ID in such a name, which the caller frees; or NULL if it is no ticket's. */
char *ticket_id(const char *name, enum kube_resource *resource);

/* protection.c */

/* Reads the namespaces, the disruption budgets and new pods' Jobs. */
bool protections_read(struct kube *kube, struct failure *failure);
bool pod_has_budget(const struct kube *kube, const struct pod *pod);
const char *pod_protection(const struct kube *kube, const struct pod *pod, int64_t now);

/* Why the guard would turn away another like it, or NULL. */
const char *pod_refusal(const struct kube *kube, const struct pod *pod);

/* layout.c */

/* What users put in the label, for a promise with this stem. The caller frees it. */
char *reservation_id(const char *stem);

/* Fills in what the nodes and pods have "from the last layout", which lasts as long as `desired`.
 * Holds that can't be kept fall short. */
void layout_make(struct step *step, struct desired_holds *desired);

/* Whether what starts then is to be closed for, and given notice of, in this step. */
bool is_within_notice(const struct step *step, int64_t start);

/* The tickets that the node should have, as numbers by name. The caller owns them. */
json_t *layout_tickets(const struct step *step, const struct kube_node *node, bool with_open);

/* The value of the taint that it should have, or NULL. */
const char *layout_taint(const struct step *step, const struct kube_node *node);

/* Keeps the first reason that a hold is given, and takes over this one. */
void hold_falls_short(struct desired_hold *target, char *reason);

/* victims.c */

/* Chooses the pods that must go for the node's claims. */
void victims_choose(const struct step *step, struct kube_node *node);

/* The seconds that a pod is given to stop in, if there is time. */
int64_t victim_grace(const struct kube *kube, const struct pod *pod);

/* Whether it is time to stop it. */
bool victim_is_due(const struct step *step, const struct pod *pod);

/* steering.c: has the planner move what would evict pods to nodes where nobody must go. */
bool steering_avoid_victims(struct step *step, bool *moved);

/* leases.c */

void kube_leases_list(struct step *step);

/* The cores of its own lease, and the millicores that it has beyond those. */
int64_t pod_own_cores(const struct pod *pod);
int64_t pod_fraction(const struct pod *pod);

/* The end that is given at that time to the lease of a pod that has none. */
int64_t kube_assumed_end(const struct kube *kube, int64_t now);

/* usage.c: the verb `history`. */
bool kube_usage_list(struct step *step, int64_t since, GArray *jobs);

/* policies.c */

void kube_policies_clear(struct kube_policies *policies);
bool kube_policies_read(struct kube *kube, struct failure *failure);
bool kube_policies_set_guard(struct step *step, bool is_needed);
bool kube_policies_check(struct step *step, const json_t *shares);

/* marks.c */

/* A write, under the claim. A dry run makes none, and gets an empty object. The caller owns it. */
json_t *kube_write(struct step *step, const char *method, const char *path, json_t *body);

/* After a write has failed: whether the step goes on, with a warning. An undo doesn't. */
bool kube_goes_on(struct step *step, const char *subject);

bool kube_marks_write_windows(struct step *step);

/* Sets `*closed` if it has tainted a node, so that the pods there should be read again. */
bool kube_marks_write_nodes(struct step *step, bool *closed);

/* evictions.c: gives and withdraws notice, evicts, and deletes pods that can never start. */
bool evictions_carry_out(struct step *step);

#endif
