#include "api/serving/tokens.h"

#include <errno.h>
#include <sys/random.h>

#include "api/handlers.h"
#include "api/paging.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/instant.h"
#include "store/tables/tokens.h"

#define USUAL_LIFE (365 * DAY)

enum {
    ID_BYTES = 6,
    SECRET_BYTES = 24,
};

/* Tokens go by the real clock, even where the calendar has a pretended one. */
static int64_t real_now(const struct call *call)
{
    return store_now(ledger_store(call->ledger));
}

static const char *state_of(const struct token_row *token, int64_t now)
{
    if (token->revoked_at != NEVER)
        return "revoked";
    return token->expires_at <= now ? "expired" : "active";
}

static bool is_active(const struct token_row *token, int64_t now)
{
    return g_str_equal(state_of(token, now), "active");
}

/* A secret is too random to be guessed from its digest, so it needs no salt or slow hash. */
void token_present(struct caller *caller, const char *secret)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    g_strlcpy(caller->digest, digest, sizeof caller->digest);
}

struct proof {
    struct caller *caller;
    const char *state;
    int64_t now;
};

static void take_identity(const struct token_row *token, void *context)
{
    struct proof *proof = context;
    proof->state = state_of(token, proof->now);
    if (!is_active(token, proof->now))
        return;
    g_strlcpy(proof->caller->user, token->user, sizeof proof->caller->user);
    proof->caller->admin = token->admin;
}

bool token_prove(struct store *store, struct caller *caller, struct failure *failure)
{
    struct proof proof = {caller, "unknown", store_now(store)};
    return store_find_token(store, caller->digest, take_identity, &proof, failure) &&
           (*caller->user ||
            failed(failure, FAILURE_DENIED, "the token is %s; ask an admin for one", proof.state));
}

struct admin_search {
    int64_t now;
    bool found;
};

static void note_admin(const struct token_row *token, void *context)
{
    struct admin_search *search = context;
    search->found |= token->admin && is_active(token, search->now);
}

bool token_find_admin(struct store *store, const char *user, bool *found, struct failure *failure)
{
    struct admin_search search = {store_now(store), false};
    bool ok = store_each_token(store, NULL, user, note_admin, &search, failure);
    *found = search.found;
    return ok;
}

static void put_token(json_t *object, const struct token_row *token, int64_t now)
{
    put_text(object, "token_id", token->id);
    put_text(object, "user", token->user);
    put_flag(object, "admin", token->admin);
    put_text(object, "label", token->label);
    put_text(object, "state", state_of(token, now));
    put_time(object, "added", token->added_at);
    put_time(object, "expires", token->expires_at);
    if (token->revoked_at != NEVER)
        put_time(object, "revoked", token->revoked_at);
}

bool secret_append(GString *text, size_t count, struct failure *failure)
{
    unsigned char bytes[SECRET_BYTES];
    if (getentropy(bytes, count) != 0)
        return failed(failure, FAILURE_UNAVAILABLE, "the system gives no random bytes: %s",
                      g_strerror(errno));
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return true;
}

static bool read_expiry(struct call *call, const struct args *args, struct token_row *token)
{
    if (args->server.expires.given && args->duration.given)
        return invalid(call->failure, "expires and duration are both given; give one");
    int64_t life = args->duration.given ? args->duration.value : USUAL_LIFE;
    token->expires_at = args->server.expires.given ? args->server.expires.value
                                                   : MIN(token->added_at + life, MAX_TIME);
    return token->expires_at > token->added_at ||
           invalid(call->failure, "expires: %s is in the past",
                   call_when(call, token->expires_at).text);
}

bool run_token_add(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GString) id = g_string_new(NULL);
    g_autoptr(GString) secret = g_string_new(NULL);
    if (!secret_append(id, ID_BYTES, call->failure))
        return false;
    g_string_printf(secret, TOKEN_PREFIX "%s_", id->str);
    struct token_row token = {
        id->str, args->user, args->server.label, args->server.admin.value, real_now(call),
        NEVER,   NEVER};
    if (!read_expiry(call, args, &token) || !secret_append(secret, SECRET_BYTES, call->failure))
        return false;
    struct caller bearer = {0};
    token_present(&bearer, secret->str);
    put_text(reply, "token", call->dry_run ? NULL : secret->str);
    put_token(reply, &token, token.added_at);
    return call->dry_run ||
           store_add_token(ledger_store(call->ledger), &token, bearer.digest, call->failure);
}

/* Narrows `*user` to the caller, unless that is an admin. */
static bool keep_to_own(struct call *call, const char **user)
{
    if (call->role == ROLE_ADMIN)
        return true;
    if (*user && !g_str_equal(*user, call->cause.user))
        return failed(call->failure, FAILURE_DENIED,
                      "only an admin may see or revoke another user's tokens");
    *user = call->cause.user;
    return true;
}

struct token_listing {
    json_t *tokens;
    bool all;
    size_t seen;
    int64_t now;
};

static void list_token(const struct token_row *token, void *context)
{
    struct token_listing *listing = context;
    listing->seen++;
    if (listing->all || is_active(token, listing->now))
        put_token(append_object(listing->tokens), token, listing->now);
}

bool run_token_list(struct call *call, const struct args *args, json_t *reply)
{
    const char *user = args->user;
    struct token_listing listing = {put_list(reply, "tokens"), args->all.value, 0, real_now(call)};
    return keep_to_own(call, &user) &&
           store_each_token(ledger_store(call->ledger), NULL, user, list_token, &listing,
                            call->failure) &&
           page_cut(call, args, reply, "tokens", (const char *[]){"user", "token_id", NULL});
}

bool run_token_revoke(struct call *call, const struct args *args, json_t *reply)
{
    const char *id = args->server.token_id;
    const char *user = args->user;
    if (!id && !user)
        return invalid(call->failure, "give a token_id, or a user to revoke all of theirs");
    struct store *store = ledger_store(call->ledger);
    g_autoptr(json_t) active = json_array();
    struct token_listing listing = {active, false, 0, real_now(call)};
    if (!keep_to_own(call, &user) ||
        !store_each_token(store, id, user, list_token, &listing, call->failure))
        return false;
    /* What was given is not repeated, since it may be the secret itself. */
    if (id && listing.seen == 0)
        return failed(call->failure, FAILURE_NOT_FOUND,
                      "there is no token with that id; 'token list' shows them");
    json_t *revoked = put_list(reply, "revoked");
    for (size_t i = 0; i < json_array_size(active); i++)
        json_array_append(revoked, json_object_get(json_array_get(active, i), "token_id"));
    return call->dry_run || store_revoke_tokens(store, id, user, real_now(call), call->failure);
}

bool run_whoami(struct call *call, const struct args *args, json_t *reply)
{
    (void)args;
    g_autoptr(GHashTable) projects = call_projects(call);
    if (!projects)
        return false;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH_KEY (char, name, projects)
        g_ptr_array_add(names, name);
    put_text(reply, "user", call->cause.user);
    put_flag(reply, "admin", call->role == ROLE_ADMIN);
    put_sorted(reply, "projects", names);
    return true;
}
