/* What is sent for one of the `deliveries` that notify.claim gives. Private to src/server. */
#ifndef EARMARK_SERVER_DELIVERY_MESSAGE_H
#define EARMARK_SERVER_DELIVERY_MESSAGE_H

#include "base/json.h"

/* The caller frees each. */

/* Headers and body, with CRLF. */
char *message_for_mail(const json_t *delivery, const char *from, int64_t now);

/* JSON, whose `text` is for Slack and Mattermost. */
char *message_for_webhook(const json_t *delivery);

/* The header that signs that body. */
char *message_signature(const json_t *delivery, const char *body, int64_t now);

#endif
