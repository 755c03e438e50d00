/* `verify`: what src/verify finds, as a reply. */
#include "verify/verify.h"

#include "api/handlers.h"
#include "api/render/reply.h"

static void put_checked(json_t *object, const struct checked *checked)
{
    put_number(object, "pools", checked->pools);
    put_number(object, "promises", checked->promises);
    put_number(object, "unfinished", checked->unfinished);
    put_number(object, "log_entries", checked->log_entries);
    put_number(object, "meter_rows", checked->meter_rows);
    put_number(object, "steps", checked->steps);
    put_number(object, "placements", checked->placements);
    put_number(object, "occurrences", checked->occurrences);
}

static void put_findings(json_t *reply, const struct findings *findings)
{
    json_t *list = put_list(reply, "disagreements");
    FOR_EACH (const struct disagreement, disagreement, findings->disagreements) {
        json_t *item = append_object(list);
        put_text(item, "topic", topic_names[disagreement->topic]);
        put_text(item, "pool", disagreement->pool);
        put_text(item, "id", disagreement->id);
        put_text(item, "message", disagreement->message);
    }
    int64_t found = 0;
    for (int i = 0; i < TOPICS; i++)
        found += findings->found[i];
    put_number(reply, "found", found);
    put_checked(put_object(reply, "checked"), &findings->checked);
}

bool run_verify(struct call *call, const struct args *args, json_t *reply)
{
    /* A pool that exists may be too damaged to load, so call_pool() is only for its message. */
    if (args->pool && !ledger_pool(call->ledger, args->pool))
        return call_pool(call, args->pool) != NULL;
    struct findings findings;
    findings_init(&findings, call->moment.zone);
    bool ok = verify_site(call->ledger, args->pool, &findings, call->failure);
    put_findings(reply, &findings);
    findings_clear(&findings);
    return ok;
}
