/* What surrounds each request: who asks, the transaction, its key, and keeping or undoing it. */
#include "api/session.h"

#include "admit/repair/reminders.h"
#include "api/dispatch.h"
#include "api/handlers.h"
#include "api/keys.h"
#include "api/render/reply.h"
#include "api/serving/tokens.h"
#include "base/duration.h"
#include "base/json.h"

/* A system clock may be corrected by a little without anyone needing to hear of it. */
#define TOLERATED_SKEW MINUTE

static bool finish(struct session *session, struct failure *failure)
{
    bool was_open = session->is_open;
    session->is_open = false;
    if (was_open && !ledger_commit(session->service->ledger, failure))
        return false;
    session->transaction = TRANSACTION_NONE;
    g_hash_table_remove_all(session->proved);
    return true;
}

static void abort_transaction(struct session *session)
{
    if (session->is_open)
        ledger_abort(session->service->ledger);
    session->is_open = false;
    session->transaction = TRANSACTION_NONE;
}

/* A server's next write would log what time did for another request, perhaps in another pool, and
 * so make a slow write stale. */
static void undo_time_in_server(const struct service *service)
{
    if (service->guard)
        ledger_undo_to(service->ledger, 0);
}

/* Reads don't take the write lock until a request needs it. */
static bool enter(struct session *session, enum transaction needed, struct failure *failure)
{
    session->turned_away = needed > session->most;
    if (session->turned_away) {
        *failure = session->trouble;
        return false;
    }
    if (session->transaction >= needed)
        return true;
    struct service *service = session->service;
    if (!finish(session, failure) || !service_open(service, true, failure))
        return false;
    bool writes = needed == TRANSACTION_WRITE;
    session->transaction = needed;
    session->is_open = ledger_begin(service->ledger, service->store, writes, failure);
    if (session->is_open && writes)
        undo_time_in_server(service);
    return session->is_open;
}

/* Its failure is no trouble for the requests that follow, which may create the site. */
static bool find_site(struct session *session, struct failure *failure)
{
    session->turned_away = !service_open(session->service, false, failure);
    return !session->turned_away;
}

static enum transaction needed_for(const struct session *session, bool writes)
{
    return writes && !session->optimistic ? TRANSACTION_WRITE : TRANSACTION_READ;
}

/* One request, once it is understood. */
struct task {
    struct session *session;
    struct request *request;
    struct call *call;
    const struct operation *operation;
    const char *key;
    bool writes, pretended;
    struct budget *used; /* what the handler took */
};

/* Outside a server, nobody waits for a question unless it comes between writes. */
static enum budget_kind budget_kind_of(const struct task *task)
{
    const struct session *session = task->session;
    bool alone = !task->request->caller && session->transaction != TRANSACTION_WRITE;
    return session->budget == BUDGET_BRIEF && alone ? BUDGET_FULL : session->budget;
}

/* The reply is NULL if the budget is exceeded. */
static json_t *run_within(const struct task *task, enum budget_kind kind)
{
    struct call *call = task->call;
    struct budget *budget = ledger_budget(call->ledger);
    *budget = budget_for(kind, call->role, task->operation);
    g_autoptr(json_t) reply = budget_read_request(budget, task->request->body)
                                  ? dispatch_run(call, task->operation, task->request->body)
                                  : NULL;
    bool within = budget_finish(budget, reply);
    *task->used = *budget;
    *budget = BUDGET_UNLIMITED;
    return within ? g_steal_pointer(&reply) : NULL;
}

/* Notes what a later try of a granted write needs to know. */
static bool changes_held_pool(const struct task *task)
{
    struct session *session = task->session;
    const struct pool_guard *guard = session->service->guard;
    session->may_hold =
        task->used->work <= budget_for(BUDGET_HOLDING, task->call->role, task->operation).most_work;
    if (!guard)
        return false;
    g_strfreev(task->request->pools);
    task->request->pools = ledger_changed_pools(task->call->ledger);
    if (session->budget == BUDGET_HOLDING || task->operation->locked)
        return false;
    for (char **pool = task->request->pools; *pool; pool++)
        if (guard->is_held(guard->context, *pool))
            return true;
    return false;
}

/* Runs the handler. NULL if the request is deferred or too large, or the store has failed. */
static json_t *decide(const struct task *task)
{
    struct call *call = task->call;
    struct request *request = task->request;
    enum budget_kind kind = budget_kind_of(task);
    g_autoptr(json_t) reply = run_within(task, kind);
    if (call->failure->code == FAILURE_UNAVAILABLE)
        return NULL;
    if (!reply && kind == BUDGET_FULL)
        budget_explain(task->used, task->operation, call->failure);
    else if (!reply)
        request->deferral = DEFERRAL_BUDGET;
    else if (task->writes && call->failure->code == FAILURE_NONE && changes_held_pool(task))
        request->deferral = DEFERRAL_POOL;
    if (!task->writes || request->deferral || call->failure->code != FAILURE_NONE) {
        ledger_discard(call->ledger);
        if (task->writes)
            undo_time_in_server(task->session->service);
    }
    if (!request->deferral)
        return g_steal_pointer(&reply);
    call->failure->code = FAILURE_NONE;
    return NULL;
}

/* Takes the write lock for what was decided without it. False if the decision does not stand: the
 * store has failed, it is stale, or `*first` is the reply that the key has got meanwhile. */
static bool validate(const struct task *task, json_t **first)
{
    struct call *call = task->call;
    struct session *session = task->session;
    struct failure outcome = *call->failure;
    call->failure->code = FAILURE_NONE;
    /* A refusal was right when it was made, and changes nothing. */
    if (outcome.code != FAILURE_NONE) {
        if (!enter(session, TRANSACTION_WRITE, call->failure))
            return false;
    } else {
        session->transaction = TRANSACTION_WRITE;
        if (!optimistic_validate(call->ledger, session->optimistic, call->failure) ||
            session->optimistic->stale)
            return false;
    }
    if (task->key && (!key_recall(call, task->key, task->request->body, first) || *first)) {
        /* Undoing would give back serials that are no longer the last. */
        abort_transaction(session);
        return false;
    }
    *call->failure = outcome;
    return true;
}

/* A key is stored with a grant or a refusal. */
static json_t *run_write(const struct task *task)
{
    struct call *call = task->call;
    struct optimistic *optimistic = task->session->optimistic;
    json_t *body = task->request->body;
    json_t *first = NULL;
    if (task->key && (!key_recall(call, task->key, body, &first) || first))
        return first;
    if (optimistic)
        optimistic_begin(call->ledger, optimistic);
    g_autoptr(json_t) reply = decide(task);
    bool granted = call->failure->code == FAILURE_NONE;
    if (!reply || (!granted && !(task->key && call->failure->code == FAILURE_REFUSED)))
        return g_steal_pointer(&reply);
    if (granted)
        notices_after_request(call->ledger, &call->cause);
    if (optimistic && !validate(task, &first))
        return first;
    bool stored = (!granted || ledger_keep(call->ledger, task->pretended, call->failure)) &&
                  (!task->key || key_remember(call, task->key, body, reply));
    return stored ? g_steal_pointer(&reply) : NULL;
}

static json_t *run_read(const struct task *task)
{
    json_t *reply = decide(task);
    if (reply && task->operation->access == ACCESS_WRITE)
        put_flag(reply, "dry_run", true);
    return reply;
}

static void warn_of_skew(const struct call *call, json_t *reply)
{
    g_autofree char *warning = g_strdup_printf(
        "the last write is dated %s, which is ahead of the system clock, and so counts as now; "
        "if that date is wrong, use 'clock reset'",
        call_when(call, call->moment.now).text);
    reply_warn(reply, warning);
}

static void reject_pretence(const struct call *call, const struct envelope *envelope, int64_t now)
{
    struct short_text origin =
        short_text_of("; an earlier request, or --now, set the clock to %s: send "
                      "\"now\": null to go back to the real one",
                      call_when(call, now).text);
    failure_set(call->failure, FAILURE_INVALID,
                "now: this database runs on the real clock, so only questions and dry runs "
                "may pretend another time%s",
                envelope->now.given ? "" : origin.text);
}

/* A token is proved in the transaction that it acts in, so a revoked one never acts again. */
static bool prove(struct session *session, const struct request *request, struct failure *failure)
{
    struct caller *caller = request->caller;
    bool writes = request_writes(request->body);
    if (!enter(session, needed_for(session, writes), failure))
        return false;
    *caller->user = '\0';
    const struct caller *proved = g_hash_table_lookup(session->proved, caller->digest);
    if (proved) {
        g_strlcpy(caller->user, proved->user, sizeof caller->user);
        caller->admin = proved->admin;
        return true;
    }
    return token_prove(session->service->store, caller, failure) &&
           g_hash_table_insert(session->proved, caller->digest, caller);
}

static bool identify(struct session *session, const struct request *request, struct call *call)
{
    const struct caller *caller = request->caller;
    if (caller && *caller->digest && !prove(session, request, call->failure))
        return false;
    call->role = !caller || caller->admin ? ROLE_ADMIN : ROLE_MEMBER;
    call->groups = caller ? caller->groups : NULL;
    call->yarn = caller ? caller->yarn : NULL;
    call->cause.user = caller ? caller->user : g_get_user_name();
    return *call->cause.user || failed(call->failure, FAILURE_DENIED, "there are no credentials");
}

/* How much work the user has had in this pass. */
static int64_t *work_of(struct session *session, const char *user)
{
    int64_t *work = g_hash_table_lookup(session->work, user);
    if (!work) {
        work = g_new0(int64_t, 1);
        g_hash_table_insert(session->work, g_strdup(user), work);
    }
    return work;
}

/* Returns the reply, or NULL if the call's failure, which may be none, is all there is to say. */
static json_t *carry_out(struct session *session, struct call *call, struct request *request)
{
    struct service *service = session->service;
    json_t *body = request->body;
    struct number earlier_now = service->pretended_now;
    struct envelope envelope = {0};
    if (!identify(session, request, call))
        return NULL;
    int64_t *work = work_of(session, call->cause.user);
    if (*work > WORK_A_TURN) {
        request->deferral = DEFERRAL_TURN;
        return NULL;
    }
    if (!service_read_envelope(service, request, call, &envelope))
        return NULL;
    const struct operation *operation = dispatch_find(body, &envelope, call->failure);
    if (!operation || !dispatch_authorize(call, operation, &envelope))
        return NULL;
    if (operation->access == ACCESS_NONE)
        return dispatch_run(call, operation, body);
    bool writes = operation->access == ACCESS_WRITE && !envelope.dry_run.value;
    if ((operation->needs_site && !find_site(session, call->failure)) ||
        !enter(session, needed_for(session, writes), call->failure))
        return NULL;

    call->ledger = service->ledger;
    const struct site_row *site = ledger_site(call->ledger);
    bool pretended = service->pretended_now.given;
    if (writes && pretended && site->last_seq > 0 && !site->test_clock) {
        reject_pretence(call, &envelope, service->pretended_now.value);
        service->pretended_now = earlier_now;
        return NULL;
    }
    call->clock = service_clock(service);
    call->real_clock = !pretended;
    call->moment.now = ledger_set_now(call->ledger, call->clock);
    struct budget used = {0};
    struct task task = {session, request, call, operation, envelope.key, writes, pretended, &used};
    int64_t began = g_get_monotonic_time();
    json_t *reply = writes ? run_write(&task) : run_read(&task);
    /* No answer depends on whose turn it is, so a server can go by the time that was taken. */
    if (request->caller)
        *work += (g_get_monotonic_time() - began) * WORK_A_MICROSECOND;
    else if (session->transaction == TRANSACTION_WRITE)
        *work += used.work + used.rows * WORK_A_ROW_STORED;
    if (reply && envelope.count_work.value)
        put_number(reply, "work", used.work);
    if (reply && !pretended && site->clock - call->clock > TOLERATED_SKEW)
        warn_of_skew(call, reply);
    return reply;
}

/* Returns false if the store failed, which undoes the writes that were answered in this pass. */
static bool answer_all(struct session *session, struct request *const *requests, size_t count)
{
    struct failure failure;
    for (size_t i = 0; i < count; i++) {
        struct request *request = requests[i];
        if (!request->body)
            continue;
        struct number earlier_now = session->service->pretended_now;
        failure.code = FAILURE_NONE;
        session->turned_away = false;
        request->deferral = DEFERRAL_NONE;
        json_t *reply = carry_out(session, &(struct call){.failure = &failure}, request);
        json_decref(request->reply);
        request->reply = reply || !failure.code ? reply : reply_of_failure(&failure, NULL);
        if (request->caller || !request->reply)
            session->service->pretended_now = earlier_now;
        if (failure.code == FAILURE_UNAVAILABLE && !session->turned_away) {
            session->trouble = failure;
            return false;
        }
        if (request->deferral && !request->caller)
            break;
    }
    return finish(session, &session->trouble);
}

void session_run(struct session *session, struct request *const *requests, size_t count)
{
    struct service *service = session->service;
    struct number first_now = service->pretended_now;
    g_autoptr(GHashTable) proved = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) work = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    session->most = TRANSACTION_WRITE;
    session->proved = proved;
    session->work = work;
    /* After a failure all are answered again, so that each write says that it failed, and no read
     * shows one. If it was a read that failed, the store is not tried again. */
    while (!answer_all(session, requests, count)) {
        if (service->store && store_take_unwritable(service->store))
            for (size_t i = 0; i < count; i++)
                requests[i]->unwritable = true;
        session->optimistic = NULL;
        session->most =
            session->transaction == TRANSACTION_WRITE ? TRANSACTION_READ : TRANSACTION_NONE;
        abort_transaction(session);
        g_hash_table_remove_all(proved);
        g_hash_table_remove_all(work);
        service->pretended_now = first_now;
    }
}
