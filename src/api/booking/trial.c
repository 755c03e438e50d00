#include "api/booking/trial.h"

#include "api/booking/decision.h"
#include "api/booking/limits.h"
#include "api/render/reply.h"
#include "base/instant.h"

struct plea plea_sized(const struct plea *plea, int64_t count)
{
    struct plea sized = *plea;
    *size_field(&sized.args, &plea_part(plea, 0)->draft.terms) = (struct number){true, count, NULL};
    return sized;
}

struct plea plea_ending(const struct plea *plea, int64_t end)
{
    struct plea ending = *plea;
    ending.args.end = (struct number){true, end, NULL};
    ending.args.duration = (struct number){0};
    return ending;
}

int64_t plea_length(const struct call *call, const struct plea *plea)
{
    const struct terms *terms = &plea_part(plea, 0)->draft.terms;
    if (plea->args.duration.given)
        return plea->args.duration.value;
    return length_between(MAX(terms->start, call->moment.now), terms->end);
}

struct plea plea_starting(const struct call *call, const struct plea *plea, int64_t start)
{
    struct plea starting = plea_ending(plea, instant_after(start, plea_length(call, plea)));
    starting.args.start = (struct number){true, start, NULL};
    return starting;
}

bool plea_propose_quietly(const struct call *call, struct plea *plea)
{
    struct failure ignored = {0};
    struct call quiet = *call;
    quiet.failure = &ignored;
    g_autoptr(json_t) unused = json_object();
    plea->parts = proposals_new();
    return plea_propose(&quiet, plea, unused);
}

bool plea_try(const struct call *call, struct plea *plea, enum effort effort)
{
    struct call deciding = *call;
    bool granted = plea_propose_quietly(call, plea) && plea_is_permitted(call, plea);
    bool replanned = false;
    FOR_EACH (struct proposal, part, plea->parts) {
        granted = granted && (decide(&deciding, part, effort) ||
                              (!plea->asks_only && !proposal_is_enforced(part)));
        replanned |= part->replanned;
    }
    return granted && (!replanned || plea_is_permitted(call, plea));
}
