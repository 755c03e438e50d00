/* Delivers notices. One thread claims what is due, and each message is sent on a thread of its own,
 * so that a dead receiver holds up no other. Private to src/server. */
#ifndef EARMARK_SERVER_DELIVERY_NOTIFIER_H
#define EARMARK_SERVER_DELIVERY_NOTIFIER_H

#include "server/server.h"
#include "server/workers/dispatcher.h"

struct notifier;

/* NULL if the settings for mail are wrong. */
struct notifier *notifier_create(const struct server_settings *settings, struct failure *failure);

/* The dispatcher must outlast the notifier. */
void notifier_start(struct notifier *notifier, struct dispatcher *dispatcher);

/* What is under way is given up, to be sent again. NULL is allowed. */
void notifier_destroy(struct notifier *notifier);

/* How many messages this server has sent, or with `failed` tried in vain to. */
int64_t notifier_count(struct notifier *notifier, bool failed);

#endif
