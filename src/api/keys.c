#include "api/keys.h"

#include <stdlib.h>

#include "api/render/reply.h"
#include "base/duration.h"
#include "base/text.h"
#include "store/tables/request_keys.h"

#define KEY_LIFE (30 * DAY)

/* A retry comes later, and may order its fields differently. */
static char *digest_of(json_t *request)
{
    g_autoptr(json_t) essence = json_copy(request);
    json_object_del(essence, "now");
    char *text = json_dumps(essence, JSON_COMPACT | JSON_SORT_KEYS);
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    free(text);
    return digest;
}

bool key_recall(struct call *call, const char *key, json_t *request, json_t **reply)
{
    struct key_row row = {.user = call->cause.user, .key = key};
    bool ok = store_read_key(ledger_store(call->ledger), &row, call->failure);
    g_autofree char *first_digest = row.digest;
    g_autofree char *first_reply = row.reply;
    if (!ok || !first_digest)
        return ok;
    g_autofree char *digest = digest_of(request);
    if (!g_str_equal(digest, first_digest))
        return invalid(call->failure, "key: %s was already used for a different request",
                       quote(key).text);
    *reply = json_loads(first_reply, 0, NULL);
    return *reply || failed(call->failure, FAILURE_UNAVAILABLE,
                            "the database is damaged: the reply for this key can't be read");
}

bool key_remember(struct call *call, const char *key, json_t *request, const json_t *reply)
{
    g_autofree char *digest = digest_of(request);
    /* A token's secret is never stored, nor a calendar's. */
    g_autoptr(json_t) kept = json_copy((json_t *)reply);
    if (json_object_get(kept, "token"))
        put(kept, "token", json_null());
    if (g_strcmp0(text_of(request, "op"), "calendar.address") == 0)
        put(kept, "path", json_null());
    struct key_row row = {call->cause.user, key, digest, json_dumps(kept, JSON_COMPACT)};
    struct store *store = ledger_store(call->ledger);
    bool ok = store_forget_keys(store, call->moment.now - KEY_LIFE, call->failure) &&
              store_write_key(store, &row, call->moment.now, call->failure);
    free(row.reply);
    return ok;
}
