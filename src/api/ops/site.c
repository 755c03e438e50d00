/* The site's clock. */
#include "api/handlers.h"
#include "api/render/reply.h"

bool run_clock(struct call *call, const struct args *args, json_t *reply)
{
    (void)args;
    const struct site_row *site = ledger_site(call->ledger);
    put_time(reply, "now", call->moment.now);
    put_time(reply, "last_write", site->last_seq ? site->clock : NEVER);
    put_flag(reply, "test_clock", site->test_clock);
    return true;
}

static void note_revival(const struct promise_row *promise, void *revived)
{
    append_id(revived, promise->project, promise->name);
}

bool run_clock_reset(struct call *call, const struct args *args, json_t *reply)
{
    (void)args;
    put_time(reply, "now", call->clock);
    put_time(reply, "was", call->moment.now);
    json_t *revived = put_list(reply, "revived");
    return call->clock == call->moment.now || clock_reset(call->ledger, call->clock, &call->cause,
                                                          note_revival, revived, call->failure);
}
