/* Offers for a group of requests, of which all or none are granted. */
#include "admit/offers/offers.h"

/* What one offer may cost. Effort is counted in requests, or in the changes that they make. */
enum {
    MOST_PASSES = 64,
    MOST_EFFORT = 5 * MAX_ATOMIC_REQUESTS,
    EFFORT_OF_FAILURE = 200,
};

struct group_search {
    struct ledger *ledger;
    const struct request_group *group;
    enum offer_kind kind;
    struct offers *offers; /* as they stand */
    bool adjusted;         /* in this pass */
    bool store_failed;
    size_t effort;
};

/* Where the offer is a number; else NULL. */
static int64_t *amount_in(struct offers *offers, enum offer_kind kind)
{
    int64_t *const amounts[OFFER_KINDS] = {&offers->size, &offers->end, &offers->start,
                                           &offers->deadline.value};
    return amounts[kind];
}

static char *text_in(struct offers *offers, enum offer_kind kind)
{
    return kind == OFFER_QOS ? offers->qos : offers->reservation.text;
}

/* Whether the offer is for all the requests that have the refused one's times. */
static bool is_common(enum offer_kind kind)
{
    return kind == OFFER_END || kind == OFFER_START;
}

static bool covers(const struct group_search *search, size_t i)
{
    return is_common(search->kind) ? search->group->together[i] : i == search->group->refused;
}

static enum failure_code attempt(struct group_search *search, size_t i, bool endless,
                                 struct offers *own)
{
    const struct request_group *group = search->group;
    struct taken_offer taken = {search->kind, search->offers, endless};
    size_t mark = ledger_mark(search->ledger);
    *own = no_offers;
    enum failure_code code = group->run(group->context, i, covers(search, i) ? &taken : NULL, own);
    search->effort +=
        code == FAILURE_NONE ? MAX(1, ledger_mark(search->ledger) - mark) : EFFORT_OF_FAILURE;
    search->store_failed |= code == FAILURE_UNAVAILABLE;
    if (code != FAILURE_NONE)
        ledger_undo_to(search->ledger, mark);
    return code;
}

/* Carries out a request. If the offer covers its times and it is refused, its own offer is the
 * next to try: nothing short of that can suit them all. */
static bool carry_out(struct group_search *search, size_t i)
{
    for (;;) {
        struct offers own;
        enum failure_code code = attempt(search, i, false, &own);
        if (code != FAILURE_REFUSED || !is_common(search->kind) || !covers(search, i) ||
            *amount_in(&own, search->kind) == NEVER || search->effort > MOST_EFFORT)
            return code == FAILURE_NONE;
        *amount_in(search->offers, search->kind) = *amount_in(&own, search->kind);
        search->adjusted = true;
    }
}

/* Whether every request was granted. It leaves nothing changed. In a stretched pass each that the
 * offer covers is then made endless, so that it is there wherever the later ones go. */
static bool run_pass(struct group_search *search, bool stretched)
{
    size_t start = ledger_mark(search->ledger);
    bool granted = true;
    search->adjusted = false;
    for (size_t i = 0; granted && i < search->group->count; i++) {
        size_t mark = ledger_mark(search->ledger);
        granted = carry_out(search, i);
        if (granted && stretched && covers(search, i)) {
            struct offers unused;
            ledger_undo_to(search->ledger, mark);
            granted = attempt(search, i, true, &unused) == FAILURE_NONE;
        }
    }
    ledger_undo_to(search->ledger, start);
    return granted;
}

/* Only a plain pass that adjusts nothing proves an offer. But requests in one pool can chase each
 * other through those, each starting as the other ends, so stretched passes come in between. */
static bool settle(struct group_search *search)
{
    for (int pass = 0; pass < MOST_PASSES && !search->store_failed; pass++) {
        bool spent = search->effort > MOST_EFFORT;
        bool stretched = search->kind == OFFER_START && pass % 2 == 1 && !spent;
        bool granted = run_pass(search, stretched);
        if (!stretched && (!search->adjusted || spent))
            return granted && !search->adjusted;
    }
    return false;
}

bool offers_revise(struct ledger *ledger, const struct request_group *group, struct offers *offers)
{
    offers->skips = offers->full_at = NEVER;
    offers->asap = offers->waitlist = offers->preemptible = false;
    for (enum offer_kind kind = 0; kind < OFFER_KINDS; kind++) {
        struct group_search search = {
            .ledger = ledger, .group = group, .kind = kind, .offers = offers};
        int64_t *amount = amount_in(offers, kind);
        bool holds =
            (amount ? *amount != NEVER : *text_in(offers, kind) != '\0') && settle(&search);
        if (search.store_failed)
            return false;
        if (!holds && amount)
            *amount = NEVER;
        else if (!holds)
            *text_in(offers, kind) = '\0';
    }
    return true;
}
