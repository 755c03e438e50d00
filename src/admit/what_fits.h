/* What would be granted, to a new promise or to a change of one. */
#ifndef EARMARK_ADMIT_WHAT_FITS_H
#define EARMARK_ADMIT_WHAT_FITS_H

#include "admit/verdict.h"

enum find {
    FIND_SIZE,
    FIND_END,
    FIND_START,
    FIND_NOTHING, /* but the whole trade-off of size and end */
};

/* Indexed by enum find. */
extern const char *const find_names[];

/* The one thing that the request leaves open. */
enum find what_is_open(const struct change_request *request);

/* It starts as zeroes. The caller unrefs the arrays, which may be NULL. */
struct fit_answer {
    struct pool *pool;
    struct terms asked;
    int64_t value;      /* what was to be found, as offers/search.h gives it */
    GArray *options;    /* struct fit_option */
    GArray *candidates; /* the nodes that the answer could be pinned to */
};

/* A size is sought in `unit` or, if that is not given, in what suits the request. */
bool what_fits(struct call *call, const struct change_request *request, enum find find,
               enum size_unit unit, bool with_options, struct fit_answer *answer,
               struct verdict *verdict);

#endif
