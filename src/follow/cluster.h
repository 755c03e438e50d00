/* What a scheduler has at one moment, in terms that suit any scheduler.
 *
 * Nodes are numbered as the scheduler lists them. Cores, GPUs and memory are ranges (base/ranges.h)
 * over those numbers, and core IDs are a set of node * MAX_PER_NODE + core. A pool without names is
 * one node that has all its cores.
 */
#ifndef EARMARK_FOLLOW_CLUSTER_H
#define EARMARK_FOLLOW_CLUSTER_H

#include <jansson.h>

#include "base/bounds.h"
#include "base/failure.h"
#include "model/access.h"
#include "model/details.h"

struct node {
    const char *name;
    struct shape shape;
    int64_t count;   /* of the nodes that it stands for, if it is a pool without names; else 0 */
    int64_t down;    /* how many of those, or 1 if it is down itself */
    int64_t threads; /* what the scheduler counts for each core */
    const char *gpu_model;             /* or NULL */
    const char *features, *partitions; /* each sorted, with commas; or NULL */
    bool licence;                      /* it is a pool without names, of licences */
    bool ignored;                      /* it is not followed, and has no pool */
    const char *pool_name; /* for a new pool of such nodes; or NULL, to go by their names */
    const char *pool;      /* earmark's, once that is known */
    int64_t pool_cores, pool_mebibytes, pool_gpus; /* what that takes each node to have */
};

struct job {
    const char *id;   /* as the scheduler takes it */
    const char *name; /* of its lease */
    const char *user, *account, *qos;
    const char *holds;  /* the names of those that it is in or waits for, with commas; or NULL */
    bool running;       /* or else pending */
    const char *reason; /* why it is pending */
    int64_t start, end, limit, threads;
    GArray *cores, *core_ids;            /* NULL if it is pending */
    bool preemptible;                    /* it gives way to any hold's jobs */
    bool would_borrow;                   /* it asks to be that, if it can start no other way */
    bool unlimited;                      /* it has no time limit, and its end is only assumed */
    const char *asked_qos;               /* what a policy calls its QoS, if that is another name */
    GArray *gpus, *mebibytes, *licences; /* NULL if it has none, or that is not known */
};

/* What the scheduler keeps for some and from all others: a reservation, or a queue. */
struct hold {
    char *name;
    int64_t start, end;
    GArray *cores, *core_ids;
    GArray *gpus, *mebibytes; /* those that it holds, unless it is whole; never NULL */
    GArray *licences; /* over the nodes that stand for them. It may have these and no cores. */
    json_t *access;   /* sorted lists of users, groups and accounts; NULL if it is not told */
    const char *rule; /* by which the scheduler repeats it; static */
    bool whole;       /* it has all of each of its nodes */
    bool maintenance;
    bool shares;    /* other holds may overlap it */
    bool estimated; /* only the sum of its cores is known, not how many each node has */
    bool altered;   /* it has a setting that no follower gives */
    bool clashes;   /* its cores are not all its own */
};

struct cluster {
    char name[MAX_NAME_BYTES + 1];
    int64_t now;
    GArray *nodes, *jobs;
    GPtrArray *holds;
    GHashTable *numbers; /* of the nodes, plus 1, by name */
    GStringChunk *texts;
};

/* Clocks and calls are not exact: what starts this soon has as good as started. */
enum {
    SLACK_SECONDS = 2
};

int64_t real_now(void);

struct cluster *cluster_create(void);
void cluster_destroy(struct cluster *cluster);

/* A copy that lasts as long as the cluster. NULL and "" give NULL. */
const char *cluster_text(struct cluster *cluster, const char *text);

/* The same, for a list with commas, which it sorts. */
const char *cluster_list(struct cluster *cluster, const char *list);

/* Fails if its name is taken or is none that a node can have. */
bool cluster_add_node(struct cluster *cluster, struct node node, struct failure *failure);

static inline struct node *cluster_node(const struct cluster *cluster, int64_t number)
{
    return &g_array_index(cluster->nodes, struct node, number);
}

/* There must be one. */
static inline struct node *cluster_first_node(const struct cluster *cluster, const GArray *cores)
{
    return cluster_node(cluster, g_array_index(cores, struct range, 0).first);
}

static inline int64_t node_cores(const struct node *node)
{
    return node->shape.cores * MAX(node->count, 1);
}

/* -1 if there is none. */
int64_t cluster_number(const struct cluster *cluster, const char *name);

/* All the cores of the listed nodes. Given no failure, it passes over those that the cluster
 * lacks. The caller unrefs the ranges. */
GArray *cluster_cores_of(const struct cluster *cluster, const char *hostlist,
                         struct failure *failure);

/* The caller frees each of these texts. */
char *cluster_hostlist(const struct cluster *cluster, const GArray *nodes);

/* "n[1-2]:8,n3:4" */
char *cluster_per_node(const struct cluster *cluster, const GArray *cores);

/* "n1:0-3,8 n2:0-7", for those on these nodes. */
char *cluster_core_ids_text(const struct cluster *cluster, const GArray *ids, const GArray *nodes);

/* The part that is in one of earmark's pools. The caller unrefs it. */
GArray *cluster_in_pool(const struct cluster *cluster, const GArray *cores, const char *pool);

bool cluster_fills_nodes(const struct cluster *cluster, const GArray *cores);

/* `total` cores, as evenly as these nodes' own allow. The caller unrefs the ranges. */
GArray *cores_spread(const GArray *room, int64_t total);

/* How many of the IDs each node has. The caller unrefs the ranges. */
GArray *cores_of_ids(const GArray *ids);

/* NULL if there is none. */
struct hold *cluster_hold(const struct cluster *cluster, const char *name);

/* Frees what a job owns. It suits g_array_set_clear_func(). */
void job_clear(void *item);

/* Whether a list with commas, which may be NULL, has the name. */
bool list_has(const char *list, const char *name);
bool job_names(const struct job *job, const char *hold);

/* The cores of the jobs that are on any of these nodes after `time`, and are in the hold or, given
 * NULL, in none. The caller unrefs the ranges. */
GArray *cluster_busy_cores(const struct cluster *cluster, const GArray *nodes, const char *hold,
                           int64_t time);

/* It has no cores yet, and lasts for ever. */
struct hold *hold_create(const char *name);
struct hold *hold_copy(const struct hold *hold);
void hold_destroy(struct hold *hold);

/* Takes over the cores, and gives up its GPUs and memory on the nodes that it no longer has. */
void hold_set_cores(struct hold *hold, GArray *cores);

static inline bool hold_started(const struct hold *hold, int64_t now)
{
    return hold->start <= now + SLACK_SECONDS;
}

/* Whether they have a node and an instant from `now` on in common. */
bool holds_overlap(const struct hold *a, const struct hold *b, int64_t now);

/* Lists these names, sorted and without repeats, unless there are none. */
void access_put(json_t *access, enum access_list list, GPtrArray *names);

/* The lists that the object has, in that form. The caller owns them. */
json_t *access_from(const json_t *object);

#endif
