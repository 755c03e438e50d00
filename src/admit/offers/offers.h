/* What a refused request could ask for instead. Each offer changes one thing, and would be granted.
 * Finding them changes nothing. */
#ifndef EARMARK_ADMIT_OFFERS_OFFERS_H
#define EARMARK_ADMIT_OFFERS_OFFERS_H

#include "admit/draft/draft.h"

/* Gives the refusal its offers, unless the call is terse. The booking need not have been drafted
 * whole. */
void offers_find(struct call *call, const struct booking *booking, struct verdict *verdict);

/* atomic.c */

enum offer_kind {
    OFFER_SIZE,
    OFFER_END,
    OFFER_START,
    OFFER_DEADLINE,
    OFFER_RESERVATION,
    OFFER_QOS,
    OFFER_KINDS,
};

/* One offer, taken up. */
struct taken_offer {
    enum offer_kind kind;
    const struct offers *offers;
    bool endless; /* it is also to last for ever, by force */
};

/* Requests of which all or none are to be granted. */
struct request_group {
    size_t count;
    size_t refused;       /* the index of the first that was */
    const bool *together; /* for each, whether its times go with the refused one's */
    /* Carries one out, with the offer if that is not NULL. If it is refused, `own` gets its offers.
     */
    enum failure_code (*run)(void *context, size_t index, const struct taken_offer *taken,
                             struct offers *own);
    void *context;
};

/* The refused request's offers hold only for itself. This tries each on the whole group, adjusts it
 * until that is granted, or else drops it. The ledger must be as it was before the group. Returns
 * false if the store failed. */
bool offers_revise(struct ledger *ledger, const struct request_group *group, struct offers *offers);

#endif
