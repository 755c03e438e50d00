/* Amounts of a node's resources, and the ways in which Kubernetes writes them. */
#ifndef EARMARK_FOLLOW_KUBERNETES_QUANTITY_H
#define EARMARK_FOLLOW_KUBERNETES_QUANTITY_H

#include "base/json.h"

enum kube_resource {
    KUBE_MILLICORES,
    KUBE_MEBIBYTES,
    KUBE_GPUS,
    KUBE_RESOURCES
};

struct kube_amounts {
    int64_t of[KUBE_RESOURCES];
};

/* A quantity such as 500m, 3k, 1e9 or 1.5Gi in thousandths, rounded up. It saturates far below
 * the largest number, so that they can be added. NULL, or text that is no quantity, gives 0. */
int64_t quantity_in_thousandths(const char *text);

/* The same in whole units. */
int64_t quantity_in_units(const char *text);

/* What a list of requests comes to, rounded up. */
struct kube_amounts amounts_requested(const json_t *requests);

/* What a node's capacity comes to, rounded down. */
struct kube_amounts amounts_offered(const json_t *capacity);

struct kube_amounts amounts_plus(struct kube_amounts a, struct kube_amounts b);
struct kube_amounts amounts_beyond(struct kube_amounts a, struct kube_amounts b); /* at least 0 */
struct kube_amounts amounts_larger(struct kube_amounts a, struct kube_amounts b);
bool amounts_fit(struct kube_amounts a, struct kube_amounts room);

#endif
