/* Whether a pool could keep all its promises after some changes. They are drafted as requests are,
 * counted together, and then tried for a place. What that does to the ledger is the caller's to
 * undo. */
#ifndef EARMARK_ADMIT_WHAT_IF_H
#define EARMARK_ADMIT_WHAT_IF_H

#include "admit/verdict.h"
#include "count/check.h"

typedef struct what_if what_if_t;

struct what_if *what_if_new(struct pool *pool);
void what_if_free(struct what_if *what_if);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(what_if_t, what_if_free)

/* A change that has the project and name of an unfinished promise, or of an earlier change, edits
 * that. A size of 0 removes it. */
bool what_if_add(struct call *call, struct what_if *what_if, struct change_request change,
                 bool kind_is_given, struct verdict *verdict);

/* The verdict gets the shortfall, if there is one. */
struct feasibility what_if_judge(struct call *call, struct what_if *what_if,
                                 struct verdict *verdict);

#endif
