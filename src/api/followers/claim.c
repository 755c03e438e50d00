/* `follower.claim`: one follower at a time acts on a cluster. */
#include "api/followers/followed.h"
#include "api/render/reply.h"
#include "base/text.h"
#include "store/tables/followers.h"

bool run_follower_claim(struct call *call, const struct args *args, json_t *reply)
{
    const struct follow_args *claim = &args->follow;
    struct store *store = ledger_store(call->ledger);
    struct follower_row row = {.cluster = claim->cluster, .metered_until = call->clock};
    if (!store_read_follower(store, &row, call->failure))
        return false;
    if (row.expires_at > call->clock && !g_str_equal(row.holder, claim->follower) &&
        g_strcmp0(row.holder, claim->replaces) != 0) {
        put_text(reply, "reason", "followed");
        put_text(reply, "follower", row.holder);
        put_text(reply, "tag", row.tag);
        return failed(call->failure, FAILURE_REFUSED,
                      "%s already has a follower, %s; if that has died, its claim lapses on %s",
                      claim->cluster, row.holder, call_when(call, row.expires_at).text);
    }
    if (!*row.tag)
        g_snprintf(row.tag, sizeof row.tag, "em%05x", g_random_int() & 0xfffffU);
    g_strlcpy(row.holder, claim->follower, sizeof row.holder);
    row.expires_at = call->clock + (claim->resign.value ? 0 : CLAIM_SECONDS);
    if (claim->metered.given)
        row.metered_until = claim->metered.value;
    put_text(reply, "cluster", row.cluster);
    put_text(reply, "follower", row.holder);
    put_text(reply, "tag", row.tag);
    put_time(reply, "end", row.expires_at);
    put_time(reply, "metered", row.metered_until);
    return call->dry_run || store_write_follower(store, &row, call->failure);
}
