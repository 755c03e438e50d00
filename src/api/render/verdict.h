/* A verdict, as members of a reply and as a sentence. */
#ifndef EARMARK_API_RENDER_VERDICT_H
#define EARMARK_API_RENDER_VERDICT_H

#include "admit/verdict.h"
#include "api/render/reply.h"

/* Sets what there is to say of it, but not the promise itself. A refusal gives the call's failure
 * its message. Returns `granted`, which is what the decision returned. */
bool put_verdict(json_t *reply, struct call *call, const struct verdict *verdict, bool granted);

/* Why not even an empty node of the pool could hold one of these slots, or else "". */
struct short_text why_no_node_holds(const struct pool *pool, const struct terms *terms);

/* Sets `offers`, and returns it. */
json_t *put_offers(json_t *reply, const struct offers *offers);

/* These set `short_by` and `unit`; and `with` and `more`. */
void put_short_by(json_t *object, const struct shortfall *shortfall);
void put_blockers(json_t *object, struct blockers blockers);

/* violation.c: `policy`, with the rule, its limit and the amounts; and the failure's message. */
void put_violation(json_t *reply, const struct call *call, const struct violation *violation);
void word_violation(struct call *call, const struct violation *violation);

#endif
