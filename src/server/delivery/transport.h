/* Sending one delivery by SMTP or HTTP. Private to src/server. */
#ifndef EARMARK_SERVER_DELIVERY_TRANSPORT_H
#define EARMARK_SERVER_DELIVERY_TRANSPORT_H

#include <stdatomic.h>

#include "server/server.h"

/* Many threads may send with one. */
struct transport {
    const struct server_settings *settings;
    char *password;
    atomic_bool stopping; /* what is under way gives up within a second */
};

/* Checks the settings for mail, and reads the password. Clear it either way. */
bool transport_init(struct transport *transport, const struct server_settings *settings,
                    struct failure *failure);
void transport_clear(struct transport *transport);

/* Returns once the receiver has taken it, or within DELIVERY_SECONDS. */
bool transport_send(struct transport *transport, const json_t *delivery, struct failure *failure);

#endif
