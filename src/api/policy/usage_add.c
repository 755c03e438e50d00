/* `usage.add`: metering jobs that came and went without being recorded as leases. */
#include "admit/facts.h"
#include "api/handlers.h"
#include "api/render/reply.h"

/* A promise of some name that was in force at some instant of a job, its ends included. */
struct namesake {
    int64_t start, end;
    enum kind kind;
    bool found;
    int64_t serial;
    struct promise_id holder;
};

static void note_namesake(const struct promise_row *row, void *context)
{
    struct namesake *namesake = context;
    const struct terms *terms = &row->terms;
    bool ran = row->outcome == OUTCOME_EXPIRED || row->outcome == OUTCOME_RELEASED;
    if ((terms_reserve(terms) ? KIND_RESERVATION : terms->kind) != namesake->kind ||
        terms->start > namesake->end ||
        (row->outcome != OUTCOME_OPEN && (!ran || terms->end < namesake->start)))
        return;
    namesake->serial = namesake->found ? MIN(namesake->serial, terms->serial) : terms->serial;
    namesake->found = true;
    g_strlcpy(namesake->holder.text, terms_holder(terms, row->project), sizeof namesake->holder);
}

static bool find_namesake(struct call *call, struct pool *pool, const char *project,
                          const char *name, struct namesake *namesake)
{
    struct promise_ref open = {pool, calendar_find(pool->calendar, project, name)};
    if (open.promise) {
        struct promise_row row = promise_row_of(open);
        note_namesake(&row, namesake);
    }
    return namesake->found ||
           ledger_each_finished(call->ledger, &(struct row_filter){pool->row.name, project, name},
                                note_namesake, namesake, call->failure);
}

static void note_seq(const struct log_row *entry, void *seq)
{
    *(int64_t *)seq = entry->seq;
}

static void note_pool_change(const struct log_row *entry, void *changed)
{
    *(bool *)changed |= !entry->subject.project;
}

/* What another pool has by that name is the job's part in that pool, unless this pool has been made
 * or changed since: a split may have brought the job's nodes here. */
static bool keep_if_before_split(struct call *call, const struct pool *pool,
                                 struct row_filter other, struct namesake *namesake)
{
    struct store *store = ledger_store(call->ledger);
    struct log_filter later = {.subject.pool = pool->row.name};
    namesake->found = namesake->serial <= pool->row.after_serial;
    return namesake->found ||
           (store_each_log_entry(store, &(struct log_filter){.subject = other, .last = 1}, note_seq,
                                 &later.after, call->failure) &&
            (later.after == 0 || store_each_log_entry(store, &later, note_pool_change,
                                                      &namesake->found, call->failure)));
}

static bool find_in_cluster(struct call *call, struct pool *pool, const char *project,
                            const char *name, struct namesake *namesake)
{
    bool ok = find_namesake(call, pool, project, name, namesake);
    g_autoptr(GPtrArray) pools =
        *pool->row.cluster && !namesake->found ? ledger_pools(call->ledger) : NULL;
    for (guint i = 0; ok && pools && !namesake->found && i < pools->len; i++) {
        struct pool *other = pools->pdata[i];
        if (other != pool && g_str_equal(other->row.cluster, pool->row.cluster) &&
            other->row.cores == pool->row.cores)
            ok = call_pool(call, other->row.name) &&
                 find_namesake(call, other, project, name, namesake) &&
                 (!namesake->found ||
                  keep_if_before_split(
                      call, pool, (struct row_filter){other->row.name, project, name}, namesake));
    }
    return ok;
}

static bool add_job(struct call *call, struct pool *pool, const struct args *job, json_t *reply)
{
    struct terms terms = {.kind = KIND_LEASE,
                          .start = job->start.value,
                          .end = job->end.value,
                          .count = job->cores.value,
                          .standing = job->preemptible.value ? STANDING_BORROWED : STANDING_FIRM};
    struct namesake known = {.start = terms.start, .end = terms.end, .kind = KIND_LEASE};
    struct namesake host = {.start = terms.start, .end = terms.end, .kind = KIND_RESERVATION};
    if (terms.end < terms.start || terms.end > call->moment.now)
        return invalid(call->failure, "end: %s is %s", call_when(call, terms.end).text,
                       terms.end < terms.start ? "before the start" : "still to come");
    if ((job->gpus.value > 0 || job->memory.value > 0) && job->cores.value > MAX_PER_NODE)
        return invalid(call->failure, "cores: with gpus or memory, the limit is %d", MAX_PER_NODE);
    struct short_text renamed = short_text_of("%s" LEASE_SUFFIX, job->name);
    if (!find_in_cluster(call, pool, job->project, job->name, &known) ||
        (!known.found && !find_in_cluster(call, pool, job->project, renamed.text, &known)) ||
        (job->reservation.name &&
         !find_in_cluster(call, pool, job->reservation.project, job->reservation.name, &host)))
        return false;
    append_id(json_object_get(reply, known.found ? "known" : "added"), job->project, job->name);
    if (known.found)
        return true;
    struct details *details = ledger_edit_details(call->ledger, &terms);
    details->slot.cores = 1;
    if (job->gpus.value > 0 || job->memory.value > 0) {
        details->slot = (struct shape){job->cores.value, job->memory.value, job->gpus.value};
        terms.count = 1;
    }
    details_set_text(&details->qos, job->qos);
    if (host.found) {
        struct promise_id id;
        promise_id_set(&id, job->reservation.project, job->reservation.name);
        details_set_text(&details->reservation, id.text);
        if (!g_str_equal(host.holder.text, job->project))
            details_set_holder_by_key(details, host.holder.text);
    }
    struct cause cause = call->cause;
    if (job->user)
        cause = (struct cause){cause.action, job->user, cause.user, false};
    ledger_record(call->ledger, pool,
                  &(struct promise_row){pool->row.name, job->project, job->name, terms,
                                        OUTCOME_RELEASED, NULL},
                  &cause);
    return true;
}

bool run_usage_add(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    put_text(reply, "pool", args->pool);
    put_list(reply, "added");
    put_list(reply, "known");
    for (size_t i = 0; pool && i < json_array_size(args->policy.jobs); i++) {
        struct args job = {0};
        if (!fields_read_all(job_fields, json_array_get(args->policy.jobs, i), &call->moment, &job,
                             call->failure) ||
            !add_job(call, pool, &job, reply))
            return failed_in(call->failure, "jobs: item %zu", i + 1);
    }
    return pool != NULL;
}
